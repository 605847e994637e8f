"""A stop needs evidence that nothing is lost: no traffic, no work, no local data."""

import pytest

from alarmloop.scaler.services import elb
from dev.sim.scaler.world import FLEET_TAGS, MONDAY
from tests.aws.scaler.support import (
    acted,
    always_a_problem,
    external_alarm,
    fail,
    history,
    ids,
    row,
)


def test_a_tagged_group_in_a_peered_vpc_is_drained_first(world):
    world.add_fleet(6)
    group = world.add_group(target_type="ip", vpc="peer")
    world.cpu = 10
    for _ in range(12):
        world.run(1)
        assert group.members(world.cloud.now) <= ids(world.running)

    assert len(world.running) == 4


def in_a_peered_group(world):
    world.add_group("peered", tagged=False, target_type="ip", vpc="peer")


def behind_a_classic_balancer(world):
    world.classic_elb.balancers["old"] = world.fleet


def with_trait(name, value):
    return lambda world: [setattr(machine, name, value) for machine in world.fleet]


@pytest.mark.parametrize("detailed", [True, False], ids=["detailed", "basic"])
@pytest.mark.parametrize(
    ("arrange", "code", "words"),
    [
        (in_a_peered_group, "other_group", "it is in peered"),
        (behind_a_classic_balancer, "classic_balancer", "behind old"),
        (with_trait("type", "m6id.large"), "instance_store", "allow_instance_store_loss"),
    ],
)
def test_what_a_stop_would_harm_is_kept_and_is_a_problem(world, arrange, code, words, detailed):
    world.add_fleet(6, detailed_monitoring=detailed)
    arrange(world)
    world.cpu = 10
    answers = world.run(30)

    assert not any(answer["actions"] for answer in answers)
    assert always_a_problem(answers[15:], words)
    assert code in {guard["code"] for answer in answers for guard in answer["scale_in_blocked_by"]}
    world.command("pin", size=2)
    assert not acted(world.run(2), "drain")


def test_ecs_nodes_are_neither_started_nor_counted(world):
    world.deploy(min_instances=3)
    nodes = world.add_fleet(2, 2, ecs_cluster="shop")
    plain = world.add_fleet(2, 1)
    world.cpu = 10
    answers = world.run(10)

    assert ids(world.running) == ids(nodes[:2] + plain)
    assert answers[-1]["serving"] == 3
    assert row(world, nodes[0])["note"] == "it belongs to the ECS cluster shop"


def test_an_instance_that_has_just_joined_an_ecs_cluster_is_not_stopped(world):
    world.add_fleet(4, has_profile=True)
    world.cpu = 10
    world.run(1)
    with_trait("ecs_cluster", "shop")(world)
    answers = world.run(20)

    assert not any(answer["actions"] for answer in answers)
    assert always_a_problem(answers[5:10], "ECS cluster shop")
    assert always_a_problem(answers[-1:], "all that do are excluded")


def test_instance_store_may_be_given_up(world):
    world.deploy(allow_instance_store_loss=True)
    world.add_fleet(4, type="i4i.large")
    world.cpu = 10

    assert len(acted(world.run(8), "stop")) == 2


@pytest.mark.parametrize("operation", ["DescribeInstanceTypes", "DescribeLoadBalancers"])
def test_a_check_that_cannot_be_made_keeps_every_instance(world, operation):
    world.add_fleet(4)
    world.cpu = 10
    fail(world, operation, "AccessDenied")
    answers = world.run(10)

    assert not acted(answers, "drain")
    assert always_a_problem(answers[5:], "AccessDenied")


def test_past_the_limit_on_other_groups_nothing_is_stopped(world, monkeypatch):
    monkeypatch.setattr(elb, "MOST_GROUPS", 2)
    for number in range(3):
        world.add_group(f"other-{number}", tagged=False)
    world.add_fleet(3)
    world.command("pin", size=2)
    answers = world.run(3)
    assert not acted(answers, "drain")
    assert always_a_problem(answers, "there are 3, and the limit is 2")


def test_many_other_groups_are_read_within_the_accounts_rate(world):
    world.cloud.latency = 0.01
    for number in range(120):
        world.add_group(f"other-{number}", tagged=False)
    world.add_fleet(3)
    world.command("pin", size=2)

    assert acted(world.run(1), "drain")
    assert world.cloud.quotas["elbv2", "DescribeTargetHealth"].refused == 0


@pytest.mark.parametrize("busy", range(4))
@pytest.mark.parametrize("cpu", [70, 25])
def test_the_idlest_go_first_and_a_clearly_busier_one_stays(world, busy, cpu):
    world.deploy(min_instances=1)
    working = world.add_fleet(4)[busy]
    world.cpu, world.cpu_of = 2, {working.id: cpu}

    assert len(acted(world.run(20), "stop")) >= 2
    assert working in world.running


def test_a_busy_instance_does_not_go_in_place_of_idle_ones_that_must_stay(world):
    working, *idle = world.add_fleet(4)
    for machine in idle:
        machine.tags["alarmloop:protected"] = "true"
    world.cpu, world.cpu_of = 2, {working.id: 50}
    answers = world.run(125)

    assert not acted(answers, "drain")
    assert not answers[60]["problems"]
    assert always_a_problem(answers[-1:], "50% CPU")


def test_an_evenly_loaded_fleet_still_shrinks(world):
    world.add_fleet(8)
    world.load = 2.4
    world.run(30)

    assert len(world.running) <= 5


@pytest.mark.parametrize("detailed", [True, False], ids=["detailed", "basic"])
@pytest.mark.parametrize("slot", ["BaselineThreshold=0", "PerInstance=1"])
@pytest.mark.parametrize("jobs", [1, 3])
def test_jobs_that_a_slot_on_visible_messages_cannot_see_are_done_once(world, jobs, slot, detailed):
    world.deploy({"00": f"alarmname:visible,{slot}"}, min_instances=0)
    world.add_fleet(0, 4, detailed_monitoring=detailed)
    waiting, minutes_left = [40] * jobs, {}

    def work(_):
        for machine in world.serving:
            if not minutes_left.get(machine.id) and waiting:
                minutes_left[machine.id] = waiting.pop()
            elif minutes_left.get(machine.id):
                minutes_left[machine.id] -= 1
        world.cpu_of = {key: 60 for key, left in minutes_left.items() if left}
        assert world.cpu_of.keys() <= ids(world.running), "a job was killed"

    world.cpu = 2
    world.each_minute.append(work)
    external_alarm(world, "visible", lambda: len(waiting), Threshold=1)
    world.run(45 * jobs + 40)

    assert (waiting, world.cpu_of, world.running) == ([], {}, [])


@pytest.mark.parametrize("grouped", [True, False])
@pytest.mark.parametrize("how", ["launched", "woken"])
def test_what_something_else_started_is_left_on_for_a_while(world, how, grouped):
    working = world.add_fleet(2, 10 if how == "woken" else 0)[:2]
    if grouped:
        world.add_group(delay=30)
    world.load = 0.8
    world.run(3)
    if how == "launched":
        world.fleet += [world.ec2.add("a", FLEET_TAGS, running=False) for _ in range(10)]
    for machine in world.fleet[2:]:
        machine.start(world.cloud.now + 1)
        machine.failing_health_checks = how == "launched"  # Its user data takes 20 minutes.
    answers = world.run(20)
    assert "left on for" in row(world, world.fleet[-1])["note"]
    for machine in world.fleet:
        machine.failing_health_checks = False
    answers += world.run(9)

    assert not acted(answers, "drain")
    assert ids(working) <= ids(world.serving)
    assert acted(world.run(10), "stop")


def test_a_protected_instance_counts_and_serves_but_is_not_stopped(world):
    protected = world.add_fleet(4)[0]
    protected.tags["Alarmloop:Protected "] = "yes"
    world.add_group(delay=30)
    world.cpu = 5
    answers = world.run(20)

    assert protected in world.serving
    assert len(world.running) == 2
    assert not answers[-1]["problems"]


def test_an_instance_that_is_protected_in_mid_drain_goes_back_to_work(world):
    world.add_fleet(3)
    world.add_group()
    world.command("pin", size=2)
    (leaving,) = (world.ec2.machines[key] for key in acted(world.run(1), "drain"))
    leaving.tags["alarmloop:protected"] = ""
    world.run(15)

    assert leaving in world.serving
    assert len(world.running) == 2


def maintenance(**dates):
    days = list(range(7))
    return [{"days": days, "start_minute": 10, "end_minute": 70, "time_zone": "UTC", **dates}]


def test_a_maintenance_window_starts_all_and_judges_none(world):
    world.deploy(maintenance_windows=maintenance(dates=["2026-01-05"]), max_instances=4)
    fleet = world.add_fleet(2, 6)
    world.add_group(delay=30)
    world.load = 0.5
    world.run(15)
    assert world.running == fleet

    fleet[0].impaired = fleet[3].failing_health_checks = True
    answers = world.run(50)
    fleet[0].impaired = fleet[3].failing_health_checks = False
    assert not any(answer["actions"] or answer["problems"] for answer in answers)
    assert not history(world, "unhealthy")

    world.run(8)
    assert world.cloud.now > MONDAY + 70 * 60
    assert len(world.running) <= 4


def test_a_maintenance_window_binds_a_pin_and_skips_its_holidays(world):
    world.deploy(maintenance_windows=maintenance())
    world.add_fleet(4)
    world.run(11)
    world.command("pin", size=2)
    assert "a maintenance window is open" in world.run(1)[0]["reason"]
    assert len(world.serving) == 4

    world.deploy(maintenance_windows=maintenance(except_dates=["2026-01-05"]))
    assert acted(world.run(1), "drain")


def test_an_unhealthy_instance_that_must_not_be_stopped_is_a_problem(world):
    world.add_fleet(3, type="i4i.large")[0].impaired = True
    world.cpu = 60

    assert always_a_problem(world.run(20)[12:], "cannot serve, and is not stopped")
