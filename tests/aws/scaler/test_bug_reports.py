"""Faults that users have publicly reported of other scalers, each with its right outcome."""

import pytest

from dev.sim.scaler.world import MONDAY, TOPIC
from tests.aws.scaler.support import (
    MEMORY_SLOT,
    acted,
    external_alarm,
    fail,
    history,
    ids,
    report_per_instance,
    row,
)


@pytest.mark.parametrize("cpu", [60, 10])
def test_silence_is_not_read_as_no_load(world, cpu):
    world.add_fleet(6)
    world.cpu = cpu
    world.run(2)
    world.cpu = None
    world.run(30)

    assert len(world.running) == 6
    assert world.emitted[0]["Problems"] == 1
    assert world.command("status")["problems"] == ["slot 00: no data"]


def test_silence_means_no_load_where_the_alarm_says_so(world):
    world.deploy({"01": "alarmname:latency,BaselineThreshold=0,Divider=1"})
    external_alarm(world, "latency", TreatMissingData="notBreaching")
    world.add_fleet(6)
    world.cpu = 2
    world.run(30)

    assert len(world.running) == 2


@pytest.mark.parametrize(("arrived", "expected"), [((0, 5, 10), 910), ((0, 10), 900)])
def test_a_sum_that_is_still_filling_is_not_used(world, arrived, expected):
    world.deploy({"00": "alarmname:requests,BaselineThreshold=0,Divider=1"})
    external_alarm(world, "requests", Statistic="Sum", Period=300, Threshold=1000.0)
    five_to_eleven = MONDAY + 10 * 3600 + 55 * 60
    for minutes in arrived:
        value = {0: 900, 5: 910, 10: 150}[minutes]
        world.cloudwatch.publish("App", "requests", {}, five_to_eleven + minutes * 60, value)
    world.add_fleet(2)
    world.cloud.now = five_to_eleven + 11 * 60

    assert world.command("status")["slots"][0]["value"] == expected


def test_a_slot_with_the_wrong_dimensions_is_named_and_others_still_scale_out(world):
    world.deploy({"01": MEMORY_SLOT})
    report_per_instance(world, 50, ImageId="ami-1")
    world.add_fleet(2, 4)
    world.cpu = 90
    (answer,) = world.run(1)

    assert acted([answer], "start")
    assert answer["problems"] == ["slot 01: no data"]


@pytest.mark.parametrize("detailed", [True, False])
def test_boot_cpu_causes_no_further_start(world, detailed):
    world.deploy(min_instances=2, scale_in_delay=3600)
    third = world.add_fleet(2, 4, detailed_monitoring=detailed)[2]
    world.cpu = 40
    world.run(11)
    third.start(world.cloud.now)
    world.cloudwatch.held[third.id] = "ALARM"
    answers = world.run(4)
    del world.cloudwatch.held[third.id]
    answers += world.run(15)

    assert not acted(answers, "start")
    assert row(world, third)["phase"] == "serving"


def test_the_first_tick_to_see_a_high_datapoint_starts_an_instance(world):
    world.deploy(min_instances=4)
    world.add_fleet(4, 4)
    world.cpu = 40
    world.run(20)
    world.cpu = 80

    assert acted(world.run(1), "start")
    assert {alarm["StateValue"] for alarm in world.managed_alarms} == {"OK"}


def test_both_delays_can_be_set(world):
    world.deploy(scale_out_delay=180, scale_in_delay=1200, forecast=False)
    world.add_fleet(4, 4)
    world.load = 3.4
    assert not acted(world.run(3), "start")
    assert acted(world.run(2), "start")

    world.run(10)
    world.load = 0.4
    assert not acted(world.run(20), "drain")
    assert acted(world.run(2), "drain")


def test_an_instance_is_stopped_only_after_it_has_left_both_groups(world):
    world.add_fleet(3)
    quick, slow = world.add_group("quick", delay=30), world.add_group("slow", delay=300)
    world.command("pin", size=2)
    (leaving,) = acted(world.run(1), "drain")

    assert not acted(world.run(4), "stop")
    assert leaving not in quick.members(world.cloud.now)
    assert leaving in slow.members(world.cloud.now)
    assert acted(world.run(2), "stop") == [leaving]


@pytest.mark.parametrize(("cpu", "memory"), [(10, 64), (70, 10)])
def test_two_metrics_do_not_fight(world, cpu, memory):
    world.deploy({"01": MEMORY_SLOT})
    report_per_instance(world, memory)
    world.add_fleet(4)
    world.cpu = cpu

    assert not acted(world.run(60), "drain")


def test_throttled_reads_never_shrink_and_an_alarm_still_grows(world):
    fleet = world.add_fleet(6, 6)
    world.cpu = 10
    world.run(1)
    fail(world, "GetMetricData")
    assert not acted(world.run(10), "drain")

    world.cloudwatch.held[fleet[0].id] = "ALARM"
    assert acted(world.run(1), "start")


@pytest.mark.parametrize(
    "code", ["InsufficientInstanceCapacity", "IncorrectSpotRequestState", "InvalidParameterValue"]
)
def test_one_bad_instance_does_not_fail_the_batch(world, code):
    world.deploy(min_instances=3)
    bad, *good = world.add_fleet(0, 5)
    for machine in world.fleet:
        machine.zone = "a"
    bad.start_error = code
    world.run(1)

    assert len(world.running) == 3
    assert ids(world.running) <= ids(good)
    assert "not tried again for" in row(world, bad)["note"]
    assert code in history(world, "start_failed")[0]["reason"]


def test_a_start_that_falls_back_is_reported_and_another_is_tried(world):
    world.deploy(min_instances=0)
    first, encrypted, other = world.add_fleet(1, 2)
    encrypted.falls_back = "Client.InternalError: Client error on launch"
    world.load = 0.8
    assert acted(world.run(1), "start") == [encrypted.id]
    world.load = 0.6
    (answer,) = world.run(1)

    assert answer["arriving"] == 0
    assert world.running == [first, other]
    assert world.emitted[0]["FailedStarts"] == 1
    assert history(world, "start_failed")[0]["reason"] == encrypted.falls_back


def test_the_first_run_completes_and_stops_nothing(world):
    world.add_fleet(5)
    answer = world.invoke()

    assert answer["ran"]
    assert answer["actions"] == []
    assert len(world.managed_alarms) == 5


def test_25_groups_and_600_instances_stay_within_every_limit(world):
    world.deploy(time_for_full_metric_refresh=60)
    world.add_fleet(599, 1)
    groups = [world.add_group(f"web{number}") for number in range(25)]
    world.cpu = 60
    world.command("pin", size=600)
    answers = world.run(6)
    status = world.command("status")

    assert not any(answer["problems"] for answer in answers)
    assert not any(quota.refused for quota in world.cloud.quotas.values())
    assert (status["serving"], status["slots"][0]["with_data"]) == (600, 599)
    assert all(group.members(world.cloud.now) == ids(world.fleet) for group in groups)


def test_a_tick_sends_nothing_that_would_invoke_it_again(world):
    world.deploy(config={"sns_topic_arn": TOPIC})
    world.add_fleet(0, 3)
    world.run(5)

    services = {service for service, _ in world.cloud.calls}
    assert services == {"cloudwatch", "dynamodb", "ec2", "elbv2", "sns"}
    assert {message["TopicArn"] for message in world.sns.published} == {TOPIC}
