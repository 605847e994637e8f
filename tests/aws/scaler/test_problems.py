"""What keeps the fleet from its size is a problem at every tick, and nothing else is one."""

import math

import pytest

from dev.sim.scaler.ec2 import Change
from tests.aws.scaler.support import acted, always_a_problem, fail, history, row


def problems(answers):
    return {problem for answer in answers for problem in answer["problems"]}


@pytest.mark.parametrize("operation", ["DescribeInstanceTypes", "DescribeLoadBalancers"])
def test_a_check_before_a_stop_that_keeps_failing_is_a_problem_between_datapoints_too(
    world, operation
):
    world.add_fleet(5)
    world.cpu = 10
    fail(world, operation, "AccessDenied")
    answers = world.run(30)[5:]

    assert always_a_problem(answers, "AccessDenied")
    assert {
        sum("AccessDenied" in problem for problem in answer["problems"]) for answer in answers
    } == {1}


def test_protected_instances_are_no_problem_however_long_they_stay(world):
    for machine in world.add_fleet(3):
        machine.tags["alarmloop:protected"] = "true"
    world.cpu = 10

    assert not [problem for problem in problems(world.run(140)) if "scale in" in problem]


def test_a_problem_ends_with_its_cause_though_another_guard_holds(world):
    fleet = world.add_fleet(6, 1)
    group = world.add_group(delay=30)
    world.deploy(warmup=900)
    fleet[6].start(world.cloud.now)
    world.cpu = 10
    world.run(2)
    world.elb.deregister_targets(group.arn, [{"Id": fleet[0].id}])
    assert always_a_problem(world.run(1), "as something else deregistered it")

    world.elb.register_targets(group.arn, [{"Id": fleet[0].id}])
    assert not problems(world.run(6)[2:])


@pytest.mark.parametrize("fault", ["health checks", "before_serving"])
def test_starts_that_keep_bringing_no_capacity_are_a_problem(world, fault):
    world.deploy(hooks={"before_serving": "ready"}, min_instances=4)
    world.ssm.scripts["ready"] = lambda _: (240, fault != "before_serving")
    world.cpu = 60
    world.add_fleet(3)
    spares = world.add_fleet(0, 18, failing_health_checks=fault == "health checks")
    world.add_group(delay=30)
    assert always_a_problem(world.run(60)[45:], "the fleet cannot grow")

    world.ssm.scripts.clear()
    for machine in spares:
        machine.failing_health_checks = False
    assert not problems(world.run(20)[-3:])


def test_a_start_that_stays_pending_is_replaced_and_may_still_come_up(world):
    world.deploy(min_instances=3)
    world.add_fleet(2, 2)
    world.cpu = 60
    (stuck,) = (world.ec2.machines[key] for key in acted(world.run(1), "start"))
    stuck.changes.pop()

    assert world.run(20)[-1]["serving"] == 3
    assert "pending" in history(world, "start_failed")[0]["reason"]
    stuck.changes.append(Change(world.cloud.now, "running", stuck.changes[-1].launched_at))
    world.run(5)
    assert row(world, stuck)["phase"] == "serving"


def test_a_drain_that_never_ends_is_a_problem(world):
    world.add_fleet(3)
    world.add_group(delay=math.inf)
    world.cpu = 10
    (leaving,) = (world.ec2.machines[key] for key in acted(world.run(5), "drain"))
    answers = world.run(125)

    assert always_a_problem(answers[-3:], f"{leaving.id} has been draining for over 2h")
    assert leaving in world.running


@pytest.mark.parametrize("held", [False, True])
def test_a_surplus_is_listed_but_counts_for_the_alarm_only_once_it_stops_falling(world, held):
    world.add_fleet(30)
    world.add_group()
    world.load = 18
    world.run(20)
    world.load = 1.5
    world.run(8)
    if held:
        for machine in world.fleet:
            machine.type = "m6id.large"
    listed, counted = [], []
    for _ in range(45):
        listed += world.run(1)
        counted.append(world.emitted[0]["Problems"])

    assert always_a_problem(listed[15:], "over three times")
    assert counted[-1] == len(listed[-1]["problems"]) if held else not any(counted)
