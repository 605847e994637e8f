"""The metrics behind the health alarms, which must neither stay silent nor cry wolf."""

import pytest

from dev.sim.reminder.config import selector
from tests.aws.reminder.world import SWEEP, moment

OTHER = "210987654321"
MEMBER = {"account": OTHER, "regions": ["eu-west-1"], "role_arn": f"arn:aws:iam::{OTHER}:role/r"}


@pytest.mark.parametrize("refused", ["DescribeAlarms", "GetItem"])
def test_rights_that_arrive_late_raise_no_health_alarm(sqs_world, refused):
    world, installed_at = sqs_world, sqs_world.cloud.now
    world.fail(refused, installed_at, installed_at + 20, "AccessDenied")
    world.apply()
    world.until("12:30")
    assert world.metric_times("Firing")[0] < installed_at + 10
    assert not world.metric_times("Failures")


@pytest.mark.parametrize("joins", [True, False])
def test_a_member_has_until_the_next_sweep_to_create_its_role(sqs_world, joins):
    world = sqs_world
    world.apply(members=[MEMBER])
    world.until("11:55")
    world.apply(members=[MEMBER])
    if joins:
        world.cloudwatch.trusting_accounts.add(OTHER)
    world.until("12:00")
    assert len(world.metric_times("Failures")) == (0 if joins else 1)


@pytest.mark.parametrize("by_tag", [True, False])
def test_unreadable_tags_are_a_failure_where_they_choose_the_alarms(sqs_world, by_tag):
    world = sqs_world
    world.apply(include=selector(tags={"team": "db"}) if by_tag else None)
    world.fail("ListTagsForResource", "11:00", "14:00", "AccessDenied")
    world.cloudwatch.create("cpu", tags={"team": "db"})
    world.fire(lost=True)
    world.until(moment("12:00") + 2 * SWEEP)
    assert bool(world.metric_times("Failures")) == by_tag
    assert any("tags" in warning for warning in world.command("status")["warnings"])


@pytest.mark.parametrize("broken", [True, False])
def test_a_queue_that_nothing_serves_is_a_failure_though_the_sweep_runs(sqs_world, broken):
    world = sqs_world
    for number in range(50):  # A backlog that takes several sweeps is no failure.
        world.fire("11:53", f"old-{number}")
    world.until("11:54")
    world.apply()
    if broken:
        world.mapping.invoke = lambda event: None
    world.fire()
    warnings = world.ask("12:05", "status")["warnings"]
    assert any("queue" in warning for warning in warnings) == broken
    assert bool(world.metric_times("Failures")) == broken


def test_a_reminder_that_is_long_overdue_is_a_failure(world):
    world.apply()
    world.fire()
    world.until("12:05")
    world.mapping.invoke = lambda event: None
    world.until("12:18")
    assert not world.metric_times("Failures")
    world.until(moment("12:19") + SWEEP)
    assert world.metric_times("Failures")
