"""The load balancers' request counts, on their way to the decision."""

import pytest

from alarmloop.scaler import tick
from alarmloop.scaler.core.sizing.requests import RequestCounts
from tests.aws.scaler.support import acted, fail


@pytest.fixture
def counts(world, monkeypatch):
    """What each tick read."""
    read, found = tick.read_slots, []

    def spy(*arguments):
        reads = read(*arguments)
        found.append(reads.requests)
        return reads

    monkeypatch.setattr(tick, "read_slots", spy)
    world.add_fleet(4)
    world.cpu = 60
    return found


def add_group(world, name, count, **traits):
    group = world.add_group(name, **traits)

    def report(minute):
        world.cloudwatch.publish_requests(group.balancer_arn, group.arn, minute, count)

    world.each_minute.append(report)


def test_the_fleets_groups_add_up_and_the_newest_minutes_are_not_taken_for_whole(world, counts):
    add_group(world, "shop", 1000)
    add_group(world, "admin", 20)
    add_group(world, "idle", 0)
    add_group(world, "stranger", 5000, tagged=False)
    world.run(6)

    assert [count for _, count in counts[-1].minutes] == [1020] * 4 + [510] * 2
    assert [count for _, count in counts[-1].complete] == [1020] * 4


def test_a_read_that_fails_gives_no_counts(world, counts):
    add_group(world, "shop", 1000)
    world.run(3)
    fail(world, "GetMetricData")
    world.run(1)

    assert counts[-2].minutes
    assert counts[-1] == RequestCounts()


def test_an_idle_balancer_is_no_problem_and_keeps_no_instance(world, counts):
    add_group(world, "shop", 0)
    world.cpu = 2
    answers = world.run(6)

    assert acted(answers, "drain")
    assert answers[-1]["problems"] == []


@pytest.mark.parametrize(("forecast", "fetched"), [(True, 5), (False, 4)])
def test_a_group_costs_one_metric_a_tick_and_none_without_a_forecast(
    world, counts, forecast, fetched
):
    world.deploy(forecast=forecast)
    add_group(world, "shop", 1000)
    world.run(1)

    assert world.cloudwatch.metrics_fetched == fetched
