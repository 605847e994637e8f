"""Loads and metrics that mislead, and the size that the deployed handler gives the fleet."""

import math
import random

import pytest

from dev.sim.scaler.traffic import carry
from tests.aws.scaler.support import MEMORY_SLOT, acted, external_alarm, report_per_instance

LATENCY = "alarmname:latency,BaselineThreshold=0.2,Divider=1"


def slow_fleet(world, running, stopped, slots=None):
    """Five-minute metrics and a ten-minute boot."""
    world.deploy(slots, warmup=600)
    world.add_fleet(running, stopped, detailed_monitoring=False)
    world.add_group()


def problems(carried):
    return " ".join(carried.answers[-1]["problems"])


@pytest.mark.parametrize(
    ("serving", "load", "minutes"), [(21, 14, 10), (21, 14, 15), (4, 2.8, 10), (7, 5.2, 12)]
)
def test_a_dip_overloads_no_minute(world, serving, load, minutes):
    world.add_fleet(serving, 9)
    world.add_group()
    carried = carry(world, [load] * 10 + [load / 20] * minutes + [load] * 15)

    assert carried.overloaded_minutes == 0
    assert max(carried.running) <= serving + 2


def test_a_fall_that_lasts_is_believed(world):
    world.add_fleet(9)
    carried = carry(world, [6] * 10 + [0.3] * 50)

    assert carried.running[-1] == 2


@pytest.mark.parametrize(("minutes", "forecast"), [(45, True), (48, False), (101, True)])
def test_after_a_long_dip_the_fleet_returns_in_one_step(world, minutes, forecast):
    slow_fleet(world, 21, 9)
    world.deploy(warmup=600, forecast=forecast)
    carried = carry(world, [14] * 20 + [0.7] * minutes + [14] * 40)

    assert min(carried.running) < 12
    assert carried.overloaded_minutes <= 24
    assert 21 <= max(carried.running) <= 23


def test_high_latency_does_not_slow_the_return_after_a_dip(world):
    def latency():
        return 3 if world.load > len(world.serving) else 0.2

    external_alarm(world, "latency", latency, Threshold=1.0)
    world.deploy({"01": LATENCY})
    world.add_fleet(21, 9)
    carried = carry(world, [14] * 10 + [0.7] * 70 + [14] * 5)

    assert carried.running[79] < 7
    assert carried.running[-1] >= 21


@pytest.mark.parametrize(("total", "running"), [(25, 3), (30, 3), (180, 2)])
def test_a_total_in_alarm_gets_its_need_and_a_problem_that_names_the_cure(world, total, running):
    external_alarm(world, "jobs", lambda: total, Threshold=10.0)
    world.deploy({"00": "alarmname:jobs,BaselineThreshold=0"})
    world.add_fleet(running, 25)
    carried = carry(world, [0.1] * 40)

    assert total / 10 <= carried.running[-1] == max(carried.running) <= total / 10 + 3
    assert "slot 00" in problems(carried)
    assert "PerInstance" in problems(carried)


@pytest.mark.parametrize("messages", [1, 9])
@pytest.mark.parametrize("setting", ["BaselineThreshold=0", "PerInstance=10"])
def test_a_few_messages_start_one_instance_which_stays(world, messages, setting):
    external_alarm(world, "jobs", lambda: messages, Threshold=10.0)
    world.deploy({"00": f"alarmname:jobs,{setting}"}, min_instances=0)
    world.add_fleet(0, 4)
    carried = carry(world, [0.01] * 30)

    assert carried.starts == 1
    assert set(carried.running[4:]) == {1}
    assert max(answer["score"] for answer in carried.answers) > 1


def test_a_queue_is_followed_exactly_and_at_once(world):
    queue = world.sqs.create("jobs")
    world.deploy({"00": "sqs:jobs,PerInstance=1"}, min_instances=0)
    world.add_fleet(0, 20)
    sizes = []
    for added in (1, 12, 0, 2):
        for _ in range(added):
            queue.send("job")
        sizes += carry(world, [0] * 8).running

    assert sizes == [1] * 8 + [13] * 16 + [15] * 8


@pytest.mark.parametrize(("cpu", "left"), [(2, 0), (30, 1)])
def test_idle_cpu_beside_an_empty_queue_does_not_keep_the_last_instance(world, cpu, left):
    world.sqs.create("jobs")
    world.deploy({"01": "sqs:jobs,PerInstance=1"}, min_instances=0)
    world.add_fleet(1)
    world.cpu = cpu
    world.run(15)

    assert len(world.running) == left


@pytest.mark.parametrize(
    ("slot", "serving", "noise"),
    [(LATENCY, 4, 0), (LATENCY, 7, 0.05), ("alarmname:latency", 4, 0)],
)
def test_a_slow_database_at_most_triples_the_fleet(world, slot, serving, noise):
    latency, chance = [0.3], random.Random(1)
    external_alarm(world, "latency", lambda: latency[0] * chance.gauss(1, noise), Threshold=1.0)
    world.deploy({"01": slot}, min_instances=serving)
    world.add_fleet(serving, 26)
    load = 0.07 * serving
    carry(world, [load] * 5)
    latency[0] = 3
    slow = carry(world, [load] * 90)
    latency[0] = 0.3
    after = carry(world, [load] * 70)

    assert serving < max(slow.running) <= 3 * serving
    assert "slot 01 stays high" in problems(slow)
    assert (after.running[-1], problems(after)) == (serving, "")


def test_memory_that_stays_as_it_is_at_most_triples_the_fleet(world):
    report_per_instance(world, 64)
    world.deploy({"01": MEMORY_SLOT})
    world.add_fleet(4, 26)
    carried = carry(world, [1] * 90)

    assert max(carried.running) == 12
    assert "slot 01 stays high" in problems(carried)


def test_on_a_slow_fleet_the_problem_does_not_wait_for_the_limit(world):
    report_per_instance(world, 64)
    slow_fleet(world, 4, 26, {"01": MEMORY_SLOT})

    assert "slot 01 stays high" in problems(carry(world, [1] * 45))


def test_a_metric_that_more_instances_do_lower_may_grow_the_fleet_tenfold(world):
    def per_instance():
        return 100 * world.load / len(world.serving)

    external_alarm(world, "connections", per_instance)
    world.deploy({"00": "alarmname:connections,BaselineThreshold=0,Divider=1"})
    world.add_fleet(2, 28)
    carried = carry(world, [min(20, 1.5 + minute / 4) for minute in range(90)])

    assert carried.running[-1] > 20
    assert not any(answer["problems"] for answer in carried.answers)


def test_cpu_grows_the_fleet_however_high_a_symptom_stays(world):
    external_alarm(world, "latency", lambda: 3, Threshold=1.0)
    world.deploy({"01": LATENCY})
    world.add_fleet(2, 28)

    assert carry(world, [15] * 30).running[-1] >= 20


def test_latency_alone_does_not_hunt(world):
    serving, load = 20, 10

    def latency():
        return 0.2 if load < 0.9 * len(world.serving) else 3

    external_alarm(world, "latency", latency, Threshold=1.0)
    world.deploy({"00": LATENCY})
    world.add_fleet(serving, 20)
    world.add_group(delay=30)
    carried = carry(world, [load] * 480)

    assert carried.starts <= serving
    assert carried.running[-1] <= math.ceil(1.5 * load)


@pytest.mark.parametrize("points", [1001, 700])
def test_an_instance_stuck_in_alarm_adds_few_and_is_a_problem(world, points):
    slot = f"internal:ec2.scaleup.alarm-cpu-gt-75pc.yaml,Points={points},BaselineThreshold=0"
    world.deploy({"00": slot})
    stuck = world.add_fleet(6, 10)[0]
    world.cpu_of[stuck.id] = 100
    carried = carry(world, [0.6] * 45)

    assert max(carried.running) <= 9
    assert f"stuck in ALARM on {stuck.id}" in problems(carried)
    del world.cpu_of[stuck.id]
    assert problems(carry(world, [0.6] * 5)) == ""


def test_a_surge_is_a_problem_only_while_it_outruns_the_fleet(world):
    slow_fleet(world, 3, 27)
    carried = carry(world, [2] * 15 + [14] * 80)

    assert carried.running[-1] >= 19
    assert not any(answer["problems"] for answer in carried.answers[15:33] + carried.answers[-10:])
    assert "the load outruns it" in carried.answers[44]["problems"][0]


def test_an_alarm_grows_the_fleet_at_once_and_again_while_cpu_is_silent(world):
    external_alarm(world, "errors", lambda: 0)
    world.deploy({"01": "alarmname:errors"})
    world.add_fleet(6, 6)
    world.cpu = 10
    while not acted(world.run(1), "drain"):
        pass
    world.cpu = None
    world.cloudwatch.held["errors"] = "ALARM"

    assert world.run(1)[0]["wanted"] > 4
    assert world.run(25)[-1]["serving"] > 6
