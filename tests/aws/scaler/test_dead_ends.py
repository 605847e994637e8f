"""Fleets that could stay too large or too small for ever, or lose instances that they need."""

import random

import pytest

from alarmloop.scaler.core.signals.slots import DEFAULT_SLOT
from dev.sim.cloud import AwsError
from tests.aws.scaler.support import acted, external_alarm, history, ids, row


def test_a_load_that_once_kept_the_last_spare_does_not_keep_it_for_ever(world):
    world.add_fleet(3)
    world.cpu = 48  # Low, but too much for two.
    assert not acted(world.run(10), "drain")
    world.cpu = 5
    world.run(10)

    assert len(world.running) == 2


def test_a_scale_in_leaves_room_for_the_points_of_a_lesser_alarm(world):
    external_alarm(world, "errors", lambda: 200)
    world.deploy({"01": "alarmname:errors,Points=500"})
    world.add_fleet(30)
    world.load = 3
    answers = world.run(40)

    assert acted(answers, "drain")
    assert max(answer["score"] for answer in answers) < 1


def test_a_large_fleet_does_not_scale_in_when_the_share_just_polled_is_busy(world):
    world.tick_drift = 0
    world.add_fleet(100)
    world.cpu = 60
    world.run(6)
    world.deploy(scale_in_delay=330)
    world.cpu = 10
    assert any("waiting 30s before scaling in" in world.run(1)[0]["reason"] for _ in range(15))
    world.cpu = 85

    assert not acted(world.run(1), "drain")


@pytest.mark.parametrize("healthy", [1, 2])
def test_spares_that_never_pass_their_health_checks_do_not_pile_up(world, healthy):
    world.add_fleet(healthy)
    world.add_fleet(0, 20, failing_health_checks=True)
    world.add_group(delay=30)
    world.load = 0.8 * healthy
    world.run(150)

    assert len(world.running) <= healthy + 4


@pytest.mark.parametrize("fault", [{"failing_health_checks": True}, {"falls_back": "Server.Oops"}])
def test_spares_that_never_arrive_are_not_replaced_once_the_load_has_gone(world, fault):
    world.add_fleet(4)
    world.add_fleet(0, 70, **fault)
    world.add_group(delay=30)
    world.load = 3.2
    assert acted(world.run(2), "start")
    world.load = 0.2
    world.run(40)

    assert len(world.running) == 2


def test_health_checks_that_fail_at_random_do_not_start_the_whole_fleet(world):
    fleet = world.add_fleet(4, 36)
    world.add_group()
    world.load, dice, most = 2.4, random.Random(1), 0
    for _ in range(180):
        for machine in fleet:
            machine.failing_health_checks = dice.random() < 0.2
        world.run(1)
        most = max(most, len(world.running))

    assert most <= 16


def test_a_fleet_that_only_its_instances_can_show_comes_back_from_a_pin_at_zero(world):
    world.deploy(min_instances=0)
    world.add_fleet(3)
    world.load = 1
    world.command("pin", size=0, duration="5m")
    sizes = [answer["serving"] for answer in world.run(30)]

    assert (min(sizes), sizes[-1]) == (0, 2)


def test_an_instance_that_cannot_be_registered_does_not_pass_for_capacity(world):
    world.add_fleet(2, 2)
    group = world.add_group()
    world.load = 1.6
    (refused,) = acted(world.run(1), "start")

    def refuse(call):
        if call.operation == "RegisterTargets" and refused in str(call):
            raise AwsError("InvalidTarget")

    world.cloud.before.append(refuse)
    world.run(30)

    assert len(group.members(world.cloud.now, "healthy")) == 3
    assert history(world, "unhealthy")[0]["reason"] == "it could not be registered in web"


def test_a_pause_does_not_use_up_the_time_to_pass_health_checks(world):
    world.add_fleet(2, 3)
    group = world.add_group()
    world.load = 1.6
    (started,) = acted(world.run(1), "start")
    world.command("pause", duration="30m")
    world.run(29)
    world.command("resume")
    assert acted([world.invoke()], "register") == [started]

    assert not acted([world.invoke(), *world.run(2)], "start")  # The first sees it `initial`.
    assert started in group.members(world.cloud.now, "healthy")
    assert not history(world, "unhealthy")


@pytest.mark.parametrize(
    ("reason", "shrinks"), [("Elb.InternalError", False), ("Target.HealthCheckDisabled", True)]
)
def test_health_that_the_load_balancer_cannot_tell_is_not_taken_for_good(world, reason, shrinks):
    world.add_fleet(4)
    group = world.add_group()
    world.cpu = 60
    world.run(2)
    group.health = lambda *_: {"State": "unavailable", "Reason": reason}
    world.cpu = 5

    assert bool(acted(world.run(10), "drain")) == shrinks


@pytest.mark.parametrize(
    ("baseline", "alarm", "value"),
    [
        (20, {}, lambda serving: 10 / max(0.02, 1 - 10 / serving)),
        (60, {"ComparisonOperator": "LessThanThreshold", "Threshold": 20}, lambda n: 100 - 800 / n),
    ],
    ids=["latency", "free workers"],
)
def test_a_metric_that_hides_the_load_does_not_cause_a_plunge(world, baseline, alarm, value):
    """Ten instances are needed, which the metric shows only when few more than that are left."""
    external_alarm(world, "app", lambda: value(len(world.serving)), **alarm)
    world.deploy({"00": "ignore:", "01": f"alarmname:app,BaselineThreshold={baseline},Divider=1"})
    world.add_fleet(30)

    assert 10 <= min(answer["serving"] for answer in world.run(120)) < 15


def test_when_most_are_unhealthy_and_none_can_replace_them_they_go_one_at_a_time(world):
    fleet = world.add_fleet(10)
    world.add_group()
    world.cpu = 60
    world.run(2)
    for machine in fleet[2:]:
        machine.impaired = True

    assert len(acted(world.run(14), "drain")) == 1


def test_a_mended_slot_is_not_forecast_from_its_mistaken_past(world):
    world.deploy({"00": DEFAULT_SLOT.replace("1001", "10010")}, observe_only=True)
    world.add_fleet(4, 20)
    dice = random.Random(1)
    for _ in range(90):
        world.cpu = dice.gauss(55, 4)
        world.run(1)
    world.deploy()

    assert not acted(world.run(10), "start")


def test_an_instance_that_is_excluded_in_mid_drain_is_left_on_and_can_come_back(world):
    world.add_fleet(3)
    group = world.add_group(delay=120)
    world.command("pin", size=2)
    (leaving,) = (world.ec2.machines[key] for key in acted(world.run(1), "drain"))
    leaving.tags["alarmloop:excluded"] = "true"
    assert not acted(world.run(10), "stop")
    assert row(world, leaving)["phase"] == "excluded"
    world.command("resume")
    del leaving.tags["alarmloop:excluded"]
    world.run(3)

    assert group.members(world.cloud.now, "healthy") == ids(world.fleet)
