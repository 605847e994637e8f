"""A datapoint that may be late, partial or invented can raise the score, but shrinks nothing."""

import pytest

from dev.sim.cloud import AwsError
from tests.aws.scaler.support import acted, external_alarm, fail

JUDGED = {"ComparisonOperator": "GreaterThanThreshold", "Threshold": 100.0, "EvaluationPeriods": 2}
FOR_THE_INSTANCE = [{"Name": "InstanceId", "Value": "__alarmloop_InstanceId__"}]


def changed(answers):
    return [key for action in ("start", "drain", "stop") for key in acted(answers, action)]


def problems(answers):
    return {problem for answer in answers for problem in answer["problems"]}


def stat(name, statistic="Average", namespace="App", dimensions=()):
    metric = {"Namespace": namespace, "MetricName": name, "Dimensions": list(dimensions)}
    query = {"Metric": metric, "Period": 60, "Stat": statistic}
    return {"Id": name.lower(), "MetricStat": query, "ReturnData": False}


class Metric:
    """The one metric behind slot 00: of an alarm of the user's, or of each instance's."""

    def __init__(self, world, managed):
        self.world, self.managed = world, managed
        self.values = {}  # By name: each minute's value, or None for silence.
        self.lags = {}
        world.each_minute.append(self.report)

    def watch(self, expression=None, settings=",BaselineThreshold=0", **alarm):
        if expression:
            dimensions = FOR_THE_INSTANCE if self.managed else ()
            inputs = [stat(name, dimensions=dimensions) for name in self.values]
            alarm["Metrics"] = [{"Id": "e", "Expression": expression}, *inputs]
        else:
            alarm = {"Namespace": "App", "MetricName": "m1", "Period": 60, **alarm}
        if self.managed:
            self.world.deploy({"00": f"file:x{settings}"}, {"00": JUDGED | alarm})
        else:
            self.world.cloudwatch.put_metric_alarm(AlarmName="it", **JUDGED | alarm)
            self.world.deploy({"00": f"alarmname:it{settings},Divider=1"})

    def report(self, minute):
        places = (
            [{"InstanceId": machine.id} for machine in self.world.running] if self.managed else [{}]
        )
        for name, value in self.values.items():
            visible_at = minute + 60 + self.lags[name] if name in self.lags else None
            for place in places if value is not None else ():
                self.world.cloudwatch.publish("App", name, place, minute, value, visible_at)


@pytest.fixture(params=[False, True], ids=["external", "managed"])
def metric(request, world):
    world.add_fleet(8, 4)
    world.tick_drift = 59
    return Metric(world, managed=request.param)


@pytest.mark.parametrize("composite", [False, True])
def test_an_alarm_that_is_deleted_holds_the_fleet_until_it_is_back(world, composite):
    external_alarm(world, "backlog", lambda: 80)
    if composite:
        alarm = {"AlarmName": "backlog", "AlarmRule": "ALARM(x)", "StateValue": "OK"}
        world.cloudwatch.alarms["backlog"] = alarm
    world.deploy({"01": "alarmname:backlog,BaselineThreshold=0,Divider=1"})
    world.add_fleet(6)
    world.cpu = 5
    world.run(1)
    alarm = world.cloudwatch.alarms.pop("backlog")
    mend = fail(world, "DescribeAlarms")
    world.run(1)
    mend()
    answers = world.run(40)

    assert not changed(answers)
    assert any(
        "slot 01: the alarm 'backlog' is gone" in problem for problem in answers[-1]["problems"]
    )
    world.cloudwatch.alarms["backlog"] = alarm
    assert world.run(2)[-1]["problems"] == []


def test_a_slot_that_comes_to_name_an_alarm_that_never_existed_is_ignored(world):
    external_alarm(world, "backlog", lambda: 80)
    world.deploy({"01": "alarmname:backlog,BaselineThreshold=0,Divider=1"})
    world.add_fleet(4)
    world.cpu = 5
    world.run(3)
    del world.cloudwatch.alarms["backlog"]
    world.deploy({"01": "alarmname:planned,BaselineThreshold=0,Divider=1"})

    assert not problems(world.run(20))
    assert len(world.running) == 2


@pytest.mark.parametrize("minutes_late", [4, 13])
def test_late_data_is_not_silence_though_the_alarm_takes_it_so(world, metric, minutes_late):
    metric.values = {"m1": 80}
    metric.watch(Statistic="Average", TreatMissingData="notBreaching")
    world.run(5)
    world.cloudwatch.delay = minutes_late * 60
    answers = world.run(25)

    assert not changed(answers)
    assert not problems(answers)


@pytest.mark.parametrize(("cpu", "is_idle"), [(3, True), (40, False), (None, False)])
@pytest.mark.parametrize("expression", [None, "FILL(m1, 0)"])
def test_silence_is_idleness_only_after_15_minutes_and_if_cpu_agrees(
    world, metric, expression, cpu, is_idle
):
    metric.values, world.cpu = {"m1": 80}, cpu
    plain = {"Statistic": "Sum", "TreatMissingData": "notBreaching"}
    metric.watch(expression, **({} if expression else plain))
    world.run(8)
    metric.values["m1"] = None
    waiting, idle = world.run(15), world.run(12)

    assert {round(answer["formula_score"], 2) for answer in waiting} == {0.8}
    assert not changed(waiting)
    assert bool(acted(idle, "drain")) is is_idle
    assert bool(problems(waiting + idle)) is not is_idle


def test_an_alarm_that_late_data_has_cleared_is_no_reason_to_shrink(world, metric):
    metric.values, metric.lags = {"m1": 150}, {"m1": 360}
    metric.watch(settings="", Statistic="Average", TreatMissingData="notBreaching")
    for _ in range(8):
        world.pass_minute()

    assert not acted(world.run(25), "drain")
    assert {alarm["StateValue"] for alarm in world.cloudwatch.alarms.values()} == {"OK"}


@pytest.mark.parametrize("lag", [70, 400])
@pytest.mark.parametrize(
    ("expression", "values"),
    [
        ("FILL(m1, 0)", {"m1": 80}),
        ("m1 + m2", {"m1": 70, "m2": 10}),
        ("m2 - m1", {"m1": 70, "m2": 150}),
    ],
)
def test_what_metric_math_makes_of_a_late_input_changes_nothing(
    world, metric, expression, values, lag
):
    metric.values = values
    metric.watch(expression, EvaluationPeriods=10)
    world.run(4)
    metric.lags = {"m1": lag}
    answers = world.run(20)

    assert not changed(answers)
    assert {round(answer["formula_score"], 2) for answer in answers} == {0.8}


def test_an_input_whose_first_datapoint_is_still_on_its_way_is_waited_for(world, metric):
    metric.values, metric.lags = {"m1": 70, "m2": 10}, {"m1": 400}
    metric.watch("m1 + m2")

    assert not changed(world.run(20))


def test_an_input_that_cloudwatch_could_not_read_leaves_the_slot_blind(world, metric):
    def get_metric_data(**request):
        response = answer(**request)
        for result in response["MetricDataResults"]:
            if result["Id"].endswith("m1"):
                result["StatusCode"] = "InternalError"
        return response

    answer, world.cloudwatch.get_metric_data = world.cloudwatch.get_metric_data, get_metric_data
    metric.values = {"m1": 0, "m2": 10}
    metric.watch("m1 + m2")
    answers = world.run(6)

    assert not changed(answers)
    assert problems(answers) == {"slot 00: CloudWatch answered InternalError for its metric"}


def test_an_input_that_is_rarely_reported_hides_neither_a_rise_nor_a_fall(world, metric):
    metric.values = {"m1": 70, "m2": 10}
    metric.watch("m1 + m2", EvaluationPeriods=10)
    world.run(4)
    metric.values["m2"] = None
    world.run(4)
    metric.values["m1"] = 95
    assert world.run(2)[-1]["formula_score"] == 0.95

    metric.values["m1"] = 20
    assert acted(world.run(20), "drain")


@pytest.mark.parametrize(
    ("period", "fills_for", "delay"), [(60, 120, 0), (60, 120, 300), (60, 290, 0), (300, 120, 0)]
)
def test_a_sum_that_is_still_filling_changes_nothing(world, metric, period, fills_for, delay):
    world.cloudwatch.fills_for, world.cloudwatch.delay = fills_for, delay
    metric.values = {"m1": 80 * 60 / period}
    metric.watch(Statistic="Sum", Period=period)
    answers = world.run(30)

    assert not acted(answers, "drain")
    assert not changed(answers[12:])
    assert {round(answer["formula_score"], 2) for answer in answers[12:]} == {0.8}
    assert not problems(answers[12:])


@pytest.mark.parametrize(("fills_for", "silent_minutes"), [(420, 0), (720, 0), (290, 20)])
def test_a_new_sum_that_fills_slowly_drains_nothing(world, metric, fills_for, silent_minutes):
    world.cloudwatch.fills_for = fills_for
    metric.watch(Statistic="Sum")
    world.run(silent_minutes)
    metric.values = {"m1": 80}
    answers = world.run(30)

    assert not acted(answers, "drain")
    assert round(answers[-1]["formula_score"], 2) == 0.8


def test_the_past_that_fill_invents_does_not_make_a_new_sum_whole(world):
    world.add_fleet(8, 4)
    world.cloudwatch.fills_for = 420
    metric = Metric(world, managed=False)
    metric.values = {"m1": 80}
    queries = [{"Id": "e", "Expression": "FILL(m1, 0)"}, stat("m1", "Sum")]
    world.cloudwatch.put_metric_alarm(AlarmName="it", Metrics=queries, **JUDGED)
    world.deploy({"00": "alarmname:it,BaselineThreshold=0,Divider=1"})

    assert not acted(world.run(30), "drain")


def test_a_sum_with_a_past_scales_in_without_that_wait(world, metric):
    metric.values = {"m1": 20}
    metric.watch(Statistic="Sum")
    for _ in range(20):
        world.pass_minute()

    assert acted(world.run(6), "drain")


def test_a_partial_sum_raises_the_score_at_once_and_a_whole_one_lowers_it(world, metric):
    metric.values = {"m1": 70}
    metric.watch(Statistic="Sum")
    world.run(6)
    metric.values["m1"] = 180
    assert world.run(1)[0]["formula_score"] == 0.9

    metric.values["m1"] = 20
    assert world.run(7)[-1]["formula_score"] < 0.3


def test_a_partial_sum_does_not_look_like_overload_to_a_less_than_alarm(world, metric):
    metric.values = {"m1": 120}
    less = {"ComparisonOperator": "LessThanThreshold", "EvaluationPeriods": 5}
    metric.watch(settings=",BaselineThreshold=200", Statistic="Sum", **less)
    answers = world.run(15)

    assert not changed(answers)
    assert answers[-1]["formula_score"] == 0.8


def test_a_percentile_is_neither_the_mean_nor_the_maximum(world, metric):
    def report(minute):
        for metric.values["m1"] in [10] * 17 + [40, 80, 500]:
            metric.report(minute)

    world.each_minute[:] = [report]
    metric.watch(ExtendedStatistic="p95")

    assert world.run(5)[-1]["formula_score"] == 0.8


@pytest.mark.parametrize("detailed", [True, False])
@pytest.mark.parametrize("math", [False, True])
def test_a_per_minute_sum_scores_the_same_under_basic_monitoring(world, math, detailed):
    def report(minute):
        minutes = 1 if detailed else 5
        for machine in world.running if (minute // 60 + 1) % minutes == 0 else ():
            start, place = minute + 60 - minutes * 60, {"InstanceId": machine.id}
            world.cloudwatch.publish("AWS/EC2", "NetworkIn", place, start, 80 * minutes, minute)

    alarm = {"Namespace": "AWS/EC2", "MetricName": "NetworkIn", "Statistic": "Sum", "Period": 60}
    if math:
        network_in = stat("NetworkIn", "Sum", "AWS/EC2", FOR_THE_INSTANCE)
        alarm = {"Metrics": [network_in, {"Id": "e", "Expression": "networkin * 1"}]}
    alarm |= JUDGED | {"EvaluationPeriods": 1}
    world.deploy({"00": "file:x,BaselineThreshold=0"}, {"00": alarm})
    world.add_fleet(4, 4, detailed_monitoring=detailed)
    world.each_minute.append(report)
    answers = world.run(20)

    assert not changed(answers)
    assert max(answer["formula_score"] for answer in answers) == pytest.approx(0.8)


def report_credits(world, balance):
    """`balance` is a function of the minutes since now. Each figure is five minutes late."""
    began = world.cloud.now

    def report(minute):
        for machine in world.running if minute % 300 == 0 else ():
            place, left = {"InstanceId": machine.id}, max(0, balance((minute - began) / 60))
            world.cloudwatch.publish(
                "AWS/EC2", "CPUCreditBalance", place, minute, left, minute + 300
            )

    world.each_minute.append(report)


def test_instances_that_are_out_of_cpu_credits_count_as_full(world):
    world.add_fleet(10, 10, type="t3.medium")
    report_credits(world, lambda _: 0)
    world.cpu = 20
    answers = world.run(14)

    assert not acted(answers, "drain")
    assert acted(answers, "start")
    assert any("CPU credits have run out" in problem for problem in problems(answers))


def test_credits_that_have_run_out_since_their_last_figure_are_no_reason_to_shrink(world):
    world.add_fleet(6, 2, type="t3a.large")
    report_credits(world, lambda minutes: 21 - minutes)
    world.cpu = 70
    world.run(21)
    world.cpu = 30
    answers = world.run(20)

    assert not acted(answers, "drain")
    assert acted(answers, "start")


@pytest.mark.parametrize(
    ("balance", "mode"),
    [
        (lambda _: 200, "standard"),
        (lambda minutes: minutes / 10, "standard"),
        (lambda _: 0, "unlimited"),
        (None, "standard"),
    ],
    ids=["plenty", "earning", "unlimited", "unreported"],
)
def test_burstable_instances_that_are_idle_are_scaled_in(world, balance, mode):
    world.add_fleet(4, 2, type="t4g.small", cpu_credits=mode)
    if balance:
        report_credits(world, balance)
    world.cpu = 10
    answers = world.run(25)

    assert len(world.running) == 2
    assert not acted(answers, "start")
    assert not problems(answers)


def test_credits_that_cannot_be_read_are_no_reason_to_shrink(world):
    def refuse(call):
        if "CPUCreditBalance" in str(call.params):
            raise AwsError("Throttling")

    world.cloud.before.append(refuse)
    world.add_fleet(4, type="t3.medium")
    world.cpu = 20
    answers = world.run(20)

    assert not changed(answers)
    assert "could not be read: Throttling" in answers[-1]["problems"][0]


def test_credits_are_read_every_five_minutes_and_only_where_they_may_matter(world):
    world.deploy(min_instances=6)
    burstable = world.add_fleet(3, type="t3.medium")
    world.add_fleet(3, type="trn1.2xlarge")
    report_credits(world, lambda _: 500)
    world.cpu, world.cpu_of = 10, {burstable[0].id: 60}
    world.run(20)
    world.cloudwatch.metrics_fetched = 0
    world.run(10)

    assert world.cloudwatch.metrics_fetched == 6 * 10 + 2 * 2
