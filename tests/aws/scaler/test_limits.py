"""The status names the limits on the fleet's size, of which a later overrules an earlier."""

import pytest

from alarmloop.scaler.core.sizing.limits import Limit, Size
from tests.aws.scaler.support import acted

ALWAYS = {"days": list(range(7)), "start_minute": 0, "end_minute": 0, "time_zone": "UTC"}
AT_LEAST_9 = [{"window": ALWAYS, "min_instances": 9}]
AT_LEAST_10 = [{"window": ALWAYS, "min_instances": 10}]


def codes(answer):
    return [limit["code"] for limit in answer["limited_by"]]


@pytest.mark.parametrize(
    ("cpu", "settings", "expected", "wanted"),
    [
        (60, {}, [], 8),
        (90, {}, [], 10),
        (10, {}, ["delay"], 8),
        (10, {"scale_in_delay": 0}, ["rate_limit"], 6),
        (10, {"scale_in_delay": 0, "min_instances": 7}, ["min_instances"], 7),
        (10, {"scale_in_delay": 0, "max_step_in": 1}, ["rate_limit", "max_step_in"], 6),
        (10, {"min_instances": 8}, ["delay", "min_instances"], 8),
        (10, {"scale_in_delay": 0, "max_instances": 3}, ["rate_limit", "max_instances"], 3),
        (90, {"max_instances": 9}, ["max_instances"], 9),
        (90, {"max_step_out": 1}, ["max_step_out"], 10),
        (None, {}, ["guard"], 8),
        (60, {"schedules": AT_LEAST_9}, ["schedule"], 9),
        (60, {"schedules": [*AT_LEAST_10, *AT_LEAST_9]}, ["schedule"], 10),
        (90, {"max_instances": 9, "maintenance_windows": [ALWAYS]}, ["maintenance"], 12),
    ],
)
def test_the_limits_that_applied_are_listed_and_the_last_is_in_the_reason(
    world, cpu, settings, expected, wanted
):
    world.deploy(**settings)
    world.add_fleet(8, 4)
    world.cpu = cpu
    world.pass_minute()
    status = world.command("status")

    assert (codes(status), status["wanted"]) == (expected, wanted)
    assert all(limit["reason"] in status["reason"] for limit in status["limited_by"][-1:])


def test_a_pin_overrules_the_schedule_and_the_rate_limit_but_not_a_later_minimum(world):
    world.deploy(schedules=AT_LEAST_9)
    world.add_fleet(12)
    world.command("pin", size=2)
    assert codes(world.command("status")) == ["pin"]

    world.deploy(schedules=AT_LEAST_9, min_instances=3)
    (answer,) = world.run(1)
    assert codes(answer) == ["pin", "min_instances"]
    assert len(acted([answer], "drain")) == 9


@pytest.mark.parametrize(("command", "arguments"), [("pin", {"size": 3}), ("pause", {})])
def test_a_maintenance_window_starts_nothing_under_a_pin_or_a_pause(world, command, arguments):
    world.deploy(maintenance_windows=[ALWAYS])
    world.add_fleet(3, 5)
    world.command(command, **arguments)
    assert not acted(world.run(2), "start")
    world.command("resume")
    assert len(acted(world.run(1), "start")) == 5


def test_a_guard_that_holds_up_a_pin_leaves_the_wanted_size_as_it_is(world):
    world.deploy(maintenance_windows=[ALWAYS])
    world.add_fleet(4)
    world.command("pin", size=2)
    (answer,) = world.run(1)

    assert (codes(answer), answer["wanted"], answer["actions"]) == (["pin", "pin_guard"], 2, [])


def test_instances_that_run_but_do_not_serve_leave_less_room_under_the_maximum(world):
    world.deploy(max_instances=5)
    fleet = world.add_fleet(5, 4)
    world.add_group()
    world.cpu = 95
    for machine in fleet[:2]:
        machine.failing_health_checks = True
    answers = world.run(2)

    assert not acted(answers, "start")
    assert codes(answers[-1])[-1] == "max_running"
    assert "the fleet cannot grow: max_instances is 5" in answers[-1]["problems"]


def test_a_ceiling_of_zero_is_not_named_where_none_is_wanted():
    assert Size(0).within({"max_running": Limit("no room", at_most=0)}) == Size(0)
