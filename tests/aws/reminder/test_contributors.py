"""An alarm over many time series names those in ALARM, and one that joins them is news."""

import pytest

from dev.sim.reminder.cloudwatch import CPU_BY_HOST, HOME
from dev.sim.reminder.sns import PagerDuty
from tests.aws.reminder.test_incidents import ABROAD, MEMBERS
from tests.aws.reminder.world import moment


def start(world, where=HOME, definition=CPU_BY_HOST, **options):
    world.cloudwatch.trusting_accounts.add(ABROAD[0])
    world.cloudwatch.create("cpu", where, definition=definition)
    world.apply(**{"message_format": "text", "interval": "4h", "limit": "auto"} | options)
    host(world, "12:00", "a", where=where)
    return world.fire(where=where)


def host(world, time, name, state="ALARM", **options):
    world.until(time)
    world.cloudwatch.set_contributor("cpu", name, state, **options)


@pytest.mark.parametrize("where", [HOME, ABROAD])
def test_a_second_host_is_news_even_after_an_acknowledgement(world, where):
    start(world, where, members=MEMBERS)
    world.ask("12:05", "ack")
    host(world, "12:30", "b", where=where)
    world.ask("12:40", "ack")
    world.expect("12:00", "12:30", until="18:00", late=10)
    first, second = world.sends()
    assert "Contributors (1): host=a." in first.body
    assert "Contributors (2): host=b (new); host=a." in second.body
    assert "new contributor" in second.subject
    assert world.command("why", alarm="cpu")["episode"]["contributors"] == ["host=b", "host=a"]


def test_an_acknowledgement_does_not_hide_one_that_waits_for_its_message(world):
    start(world)
    host(world, "12:00:20", "b")
    world.ask("12:00:40", "ack")
    world.expect("12:00", "12:01", until="18:00", late=15)


def test_the_sweep_finds_one_whose_event_was_lost(world):
    start(world)
    world.ask("12:05", "ack")
    host(world, "12:30", "b", lost=True)
    world.expect("12:00", "12:32:30", until="13:00", late=10)


def test_many_at_once_share_a_message_that_counts_those_it_cannot_name(world):
    start(world)
    for number in range(250):
        host(world, "12:30", f"web-{number:03}")
    world.expect("12:00", "12:30", until="13:00", late=10)
    assert "Contributors (251): host=web-000 (new); " in world.sends()[1].body
    assert "; and 231 more." in world.sends()[1].body


def test_hosts_that_come_and_go_in_thousands_fit_in_the_ledger(sqs_world):
    start(sqs_world)
    for minute in range(1, 8):
        sqs_world.until(moment("12:00") + 120 * minute)
        pods = (f"pod-{minute}-{number}" for number in range(2500))
        sqs_world.alarm().contributors = dict.fromkeys(pods, sqs_world.cloud.now)
        sqs_world.cloudwatch.set_contributor("cpu", f"pod-{minute}", "ALARM")
    sqs_world.until("12:16")
    assert len(sqs_world.sends()) == 8
    assert not sqs_world.log.problems


def test_a_trickle_takes_a_message_a_minute_at_most(world):
    start(world)
    for number in range(18):
        host(world, moment("12:30") + 10 * number, f"web-{number}")
    world.expect("12:00", "12:30", "12:31", "12:32", "12:33", until="13:00", late=30)


def test_one_that_flaps_is_news_again_only_after_an_hour(world):
    start(world)
    host(world, "12:10", "b")
    world.ask("12:15", "ack")
    for recovers, fails in (("12:20", "12:40"), ("12:50", "14:00")):
        host(world, recovers, "b", "OK")
        host(world, fails, "b")
    world.expect("12:00", "12:10", "14:00", until="15:00", late=10)


def test_news_passes_the_limit_but_waits_out_a_snooze(world):
    start(world, limit=1)
    world.ask("12:05", "snooze", duration="1h")
    host(world, "12:30", "b")
    world.expect("12:00", "13:05", late=10)


@pytest.mark.parametrize("messages_per_minute", [None, 10])
def test_a_pager_is_woken_for_one_that_joins_much_later(world, messages_per_minute):
    pager = world.subscribe(PagerDuty())
    start(world, message_format="auto", messages_per_minute=messages_per_minute)
    for time, name in (("12:05", "b"), ("13:00", "c"), ("13:05", "d")):
        host(world, time, name)
    world.clear("14:00")
    assert pager.pages == sorted(pager.open_incidents) == ["cpu", "cpu since 2027-01-04 13:00:05Z"]
    world.until("14:02")
    assert not pager.open_incidents


@pytest.mark.parametrize(("group_by", "incidents"), [(None, 10), ([], 1)])
def test_contributors_open_ten_incidents_at_most_and_none_in_a_group(
    sqs_world, group_by, incidents
):
    pager = sqs_world.subscribe(PagerDuty())
    start(sqs_world, message_format="auto", group_by=group_by)
    for number in range(1, 12):
        host(sqs_world, moment("12:00") + 16 * 60 * number, f"web-{number}")
    sqs_world.clear("15:00")
    sqs_world.until("15:10")
    assert (len(sqs_world.sends()), len(pager.pages)) == (12, incidents)
    assert not pager.open_incidents


def test_a_contributors_event_that_comes_first_does_not_replace_the_alarms(world):
    world.cloudwatch.create("cpu", definition=CPU_BY_HOST)
    world.apply(limit=1)
    event = world.fire(lost=True)
    host(world, "12:00", "a")
    world.queue.put(event, delay=20)
    world.until("12:05")
    assert [message.body for message in world.sends()] == [event]


def test_without_the_permission_a_contributors_event_will_do(world):
    world.fail("DescribeAlarmContributors", "11:00", "13:00", "AccessDenied")
    start(world)
    world.ask("12:05", "ack")
    assert any("contributors" in warning for warning in world.command("status")["warnings"])
    host(world, "12:30", "b")
    world.expect("12:00", "12:30", until="14:00")
    assert "host=b (new)" in world.sends()[1].body


LOGS = {"QueryString": "filter level = 'error'", "AggregationExpression": "count(*)"}


@pytest.mark.parametrize(
    ("definition", "is_named"),
    [
        ({"EvaluationCriteria": {"PromQLCriteria": {"Query": "up == 0"}}}, True),
        (
            {"ScheduledQueryConfiguration": LOGS | {"AggregationExpression": "count(*) by host"}},
            True,
        ),
        ({"ScheduledQueryConfiguration": LOGS}, False),
        ({"Metrics": [{"Id": "q1", "Expression": 'SELECT MAX(x) FROM "y"'}]}, False),
    ],
)
def test_only_alarms_over_many_series_are_asked(sqs_world, definition, is_named):
    start(sqs_world, definition=definition)
    sqs_world.until("12:01")
    assert ("host=a" in sqs_world.sends()[0].body) is is_named
