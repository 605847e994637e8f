"""What a pager that merges by name makes of the reminder: who is woken, and what stays open."""

import pytest

from alarmloop.durations import DAY, HOUR
from dev.sim.reminder.config import MAIN, destination, selector, topic
from dev.sim.reminder.sns import PagerDuty
from tests.aws.reminder.world import PAGER, moment

NO_DATA = "INSUFFICIENT_DATA"
GROUP = "team=db (alarmloop/main)"
ABROAD = ("210987654321", "us-east-1")
MEMBERS = [
    {"account": ABROAD[0], "regions": [ABROAD[1]], "role_arn": f"arn:aws:iam::{ABROAD[0]}:role/r"}
]
USUAL = {"message_format": "auto", "interval": "1h", "limit": "auto"}


@pytest.fixture
def pager(world):
    return world.subscribe(PagerDuty())


def start(world, *names, **options):
    world.cloudwatch.trusting_accounts.add(ABROAD[0])
    for name in names:
        world.cloudwatch.create(name, tags={"team": "db"})
        world.clear(world.cloud.now, name)
    world.apply(**USUAL | options)


@pytest.mark.parametrize("group_by", [None, ["team"]])
@pytest.mark.parametrize("ok_first", [False, True])
def test_an_error_count_pages_for_each_burst_and_closes_each(world, pager, ok_first, group_by):
    world.cloudwatch.create("errors")
    start(world, group_by=group_by, escalations=[destination(PAGER, "auto", "15m")])
    for count, day in enumerate((0, 1, 2), start=1):
        fires_at = moment("14:00") + day * DAY
        if ok_first:
            world.clear(fires_at - 300, "errors")
        world.fire(fires_at, "errors")
        world.set(fires_at + 180, NO_DATA, "errors")
        world.until(fires_at + 20 * 60)
        assert (len(pager.pages), pager.open_incidents) == (count, set())
    assert not world.sends(PAGER)
    assert not world.messages("NO DATA")


def test_a_dead_host_does_not_swallow_its_teams_next_problem(world, pager):
    start(world, "host", "database", "replica", group_by=["team"])
    world.fire("14:00", "host")
    world.set("14:05", NO_DATA, "host")
    world.fire("18:00", "database")
    world.fire("18:14", "replica")
    world.clear("18:20", "database")
    world.until("18:30")
    assert pager.pages == [GROUP, f"{GROUP} since 2027-01-04 18:00:05Z"]
    assert pager.open_incidents == set(pager.pages)
    world.clear("18:30", "replica")
    world.until("18:32")
    assert pager.open_incidents == {GROUP}
    world.clear("19:00", "host")
    world.until("19:02")
    assert not pager.open_incidents


def test_a_page_that_a_silence_put_off_is_a_new_incident(world, pager):
    start(world, "cpu", "disk", group_by=["team"])
    world.fire("12:00", "cpu")
    world.ask("12:01", "snooze", "disk", duration="3h")
    world.fire("12:05", "disk")
    world.until("15:05")
    assert len(pager.pages) == len(pager.open_incidents) == 2


@pytest.mark.parametrize("group_by", [None, ["team"]])
@pytest.mark.parametrize(("away", "pages"), [(HOUR / 2, 1), (5 * HOUR, 2)])
def test_a_host_that_comes_back_red_much_later_is_a_new_problem(
    world, pager, group_by, away, pages
):
    start(world, "cpu", group_by=group_by)
    world.fire("14:00")
    world.set("14:05", NO_DATA)
    world.fire(moment("14:05") + away)
    world.until(world.cloud.now + 120)
    assert (len(pager.pages), len(pager.open_incidents)) == (pages, 1)


@pytest.mark.parametrize("group_by", [None, ["team"]])
@pytest.mark.parametrize("service", ["sns", "dynamodb"])
def test_an_ok_that_an_outage_held_up_goes_before_the_next_page(world, pager, service, group_by):
    start(world, "cpu", group_by=group_by)
    world.fire("12:00")
    world.outage(service, "12:10", "13:00")
    world.clear("12:15")
    world.fire("12:45")
    world.until("13:10")
    assert (len(pager.pages), len(pager.open_incidents)) == (2, 1)
    world.clear("13:10")
    world.until("13:15")
    assert not pager.open_incidents


def test_an_alarm_that_is_watched_again_while_it_fires_keeps_its_incident(world, pager):
    start(world, "cpu")
    world.fire("12:00")
    for time, exclude in (("12:10", selector(["cpu"])), ("12:40", None)):
        world.until(time)
        world.apply(**USUAL, exclude=exclude)
    world.until("13:00")
    assert (pager.pages, pager.open_incidents) == (["cpu"], {"cpu"})


@pytest.mark.parametrize(("extra_topics", "left_open"), [([MAIN], set()), ([], {"cpu"})])
def test_a_topic_that_is_no_longer_used_gets_its_ok_only_as_an_extra_topic(
    sqs_world, extra_topics, left_open
):
    pager = sqs_world.subscribe(PagerDuty())
    start(sqs_world)
    sqs_world.fire()
    sqs_world.until("12:05")
    start(sqs_world, to=PAGER, extra_topics=extra_topics)
    sqs_world.clear("12:10")
    sqs_world.until("12:15")
    assert pager.open_incidents == left_open


def test_an_alarm_abroad_keeps_its_bare_name_where_its_own_action_pages(sqs_world):
    pager = sqs_world.subscribe(PagerDuty())
    sqs_world.cloudwatch.create("api-5xx", ABROAD).record["AlarmActions"] = [MAIN]
    start(sqs_world, members=MEMBERS)
    sqs_world.fire("12:00", "api-5xx", where=ABROAD)
    sqs_world.until("12:01")
    assert sqs_world.sends()
    assert pager.pages == ["api-5xx"]


def test_one_name_in_two_accounts_is_two_incidents(world, pager):
    start(world, members=MEMBERS)
    world.fire("12:00", "api-5xx")
    world.fire("12:01", "api-5xx", where=ABROAD)
    world.clear("12:05", "api-5xx")
    world.until("12:10")
    assert pager.open_incidents == {"api-5xx (210987654321/us-east-1)"}
    world.clear("12:10", "api-5xx", where=ABROAD)
    world.until("12:11")
    assert (len(pager.pages), pager.open_incidents) == (2, set())


CHANGES = {
    "retagged": lambda world, _: world.alarm().tags.update(team="web"),
    "deleted": lambda world, _: world.cloudwatch.alarms["123456789012", "us-east-1"].pop("cpu"),
    "excluded": lambda world, options: world.apply(**options, exclude=selector(["cpu"])),
    "regrouped": lambda world, options: world.apply(**options | {"group_by": []}),
    "moved": lambda world, options: world.apply(**options, rules=[(selector(), {"to": PAGER})]),
    "reformatted": lambda world, options: world.apply(**options | {"message_format": "text"}),
}


@pytest.mark.parametrize("group_by", [None, ["team"]])
@pytest.mark.parametrize("change", CHANGES)
def test_a_page_sent_without_dynamodb_is_closed_under_its_name(world, pager, change, group_by):
    start(world, "cpu", group_by=group_by)
    world.outage("dynamodb", "11:59", "12:20")
    world.fire("12:00")
    world.until("12:10")
    CHANGES[change](world, USUAL | {"group_by": group_by})
    if change != "deleted":
        world.until("13:30")
        assert len(pager.open_incidents) == 1
        world.clear("13:30")
    world.until("13:45")
    assert (len(pager.pages), pager.open_incidents) == (1, set())


@pytest.mark.parametrize("seconds", range(0, 20, 4))
def test_a_group_stays_open_for_an_alarm_that_fired_without_dynamodb(world, pager, seconds):
    start(world, "a", "b", "c", group_by=["team"])
    world.fire("12:00", "a")
    world.outage("dynamodb", "12:02", moment("12:20") + seconds)
    world.clear("12:03", "a")
    world.fire("12:04", "c")
    world.fire("12:05:07", "b")
    world.clear("12:08", "c")
    for second in range(0, 1200, 2):
        world.until(moment("12:10") + second)
        assert pager.open_incidents - {GROUP}
    assert len(pager.open_incidents) == 1
    world.clear("12:30", "b")
    world.until("12:33")
    assert (len(pager.pages), pager.open_incidents) == (2, set())


@pytest.mark.parametrize("group_by", [None, ["team"]])
def test_with_no_record_anywhere_a_page_comes_a_few_times_and_is_closed(world, pager, group_by):
    start(world, "cpu", group_by=group_by)
    world.outage("dynamodb", "11:59", "12:30")
    world.fail("SendMessageBatch", "11:59", "12:30")
    world.fire("12:00")
    world.clear("12:50")
    world.until("13:00")
    assert len(world.sends()) <= 4
    assert (len(pager.pages), pager.open_incidents) == (1, set())


@pytest.mark.parametrize("seconds", range(0, 20, 5))
def test_blips_during_an_outage_wake_people_once_more_at_most(world, pager, seconds):
    start(world, "cpu")
    world.outage("dynamodb", "11:59", moment("12:30") + seconds)
    for minute in range(7):
        world.fire(moment("12:00") + 67 * minute)
        world.clear(world.cloud.now + 6)
    world.until("12:40")
    assert len(pager.pages) <= 2
    assert not pager.open_incidents


@pytest.mark.parametrize("seconds", range(0, 20, 5))
def test_a_host_that_dies_twice_during_an_outage_keeps_its_incident(world, pager, seconds):
    start(world, "cpu")
    world.outage("dynamodb", "13:59", moment("14:20") + seconds)
    world.fire("14:00")
    world.set("14:05", NO_DATA)
    world.fire("14:07:09")
    world.set("14:15", NO_DATA)
    world.until("15:00")
    assert (pager.pages, pager.open_incidents) == (["cpu"], {"cpu"})


def test_an_alarm_in_two_incidents_keeps_both_open(world, pager):
    start(world, "cpu", "disk", group_by=["team"], flap_window="10m")
    world.fire("12:00")
    world.outage("dynamodb", "12:30", "12:40")
    world.clear("12:31")
    world.fire("12:32")
    world.fire("12:33", "disk")
    world.clear("12:45", "disk")
    world.clear("13:15")
    assert len(pager.open_incidents) == 2
    world.until("13:30")
    assert (len(pager.pages), pager.open_incidents) == (2, set())


def test_with_no_record_anywhere_a_second_firing_gets_its_own_incident(world, pager):
    start(world, "cpu")
    world.outage("dynamodb", "11:59", "12:20")
    world.fail("SendMessageBatch", "11:59", "12:20")
    world.fire("12:00")
    world.clear("12:02")
    world.fire("12:04")
    world.until("12:35")
    assert (len(pager.pages), pager.open_incidents) == (2, {"cpu"})


def test_a_groups_incident_is_closed_though_a_crash_hid_its_page(world, pager):
    start(world, "old", "cpu", group_by=["team"])
    world.fire("12:00", "old")
    world.crash_after("Publish", "12:30")
    world.fire("12:30")
    world.clear("12:30:30", "old")
    world.clear("12:40")
    world.until("12:45")
    assert (len(pager.pages), pager.open_incidents) == (2, set())


def test_an_acknowledged_warning_that_turns_critical_reaches_the_critical_topic(world):
    retag_acknowledged(world, {"escalations": [destination(PAGER, "auto")]})
    world.expect("12:32:30", "13:32:30", to=PAGER, until="13:40")
    world.ask("13:40", "ack")
    world.expect("12:32:30", "13:32:30", to=PAGER)
    world.expect("12:00")


@pytest.mark.parametrize("actions", [[], ["arn:aws:automate:us-east-1:ec2:reboot"]])
def test_skip_first_skips_nothing_for_an_alarm_that_tells_nobody(world, actions):
    start(world, "cpu", skip_first=True)
    world.alarm().record["AlarmActions"] = actions
    world.fire("12:00")
    world.expect("12:00", "13:00", until="13:30")


def test_skip_first_closes_what_the_alarms_own_action_opened(world, pager):
    start(world, "cpu", skip_first=True, group_by=["team"])
    world.alarm().record["AlarmActions"] = [MAIN]
    pager.open_incidents.add("cpu")
    world.fire("12:00")
    world.clear("12:20")
    world.until("12:21")
    assert not world.sends()
    assert not pager.open_incidents


def test_skip_first_pages_if_a_missed_firing_left_its_incident_open(world, pager):
    start(world, "cpu", skip_first=True)
    world.alarm().record["AlarmActions"] = [MAIN]
    pager.open_incidents.add("cpu")
    missed = world.fire("12:00", lost=True)
    world.clear("12:01", lost=True)
    world.fire("12:02")
    world.queue.put(missed, delay=60)
    world.until("12:05")
    assert (pager.pages, pager.open_incidents) == (["cpu"], {"cpu"})


def test_an_ok_that_comes_late_shows_that_a_return_was_a_new_problem(world, pager):
    start(world, "cpu")
    world.fire("14:00")
    late = world.clear("14:02", lost=True)
    world.set("14:02:10", NO_DATA, lost=True)
    world.fire("14:02:20")
    world.queue.put(late, delay=120)
    world.until("14:06")
    assert (len(pager.pages), pager.open_incidents) == (2, {"cpu"})


def test_an_ok_that_a_read_overtook_still_ends_its_episode(world, pager):
    start(world, "cpu", limit=1)
    world.fire("14:00")
    world.set("14:02", NO_DATA)
    late = [world.clear("14:03", lost=True), world.fire("14:03:50", lost=True)]
    world.fail("DescribeAlarmHistory", "14:03", "14:10")
    for event in reversed(late):
        world.queue.put(event, delay=60)
    world.until("14:10")
    assert len(pager.pages) == 2


def retag_acknowledged(world, critical, **options):
    start(world, "cpu", rules=[(selector(tags={"severity": "critical"}), critical)], **options)
    world.fire("12:00")
    world.ask("12:05", "ack")
    world.until("12:30")
    world.alarm().tags["severity"] = "critical"


def test_an_acknowledgement_does_not_cover_an_escalation_that_becomes_the_main_topic(world):
    critical = {"to": PAGER, "escalations": []}
    retag_acknowledged(world, critical, escalations=[destination(PAGER, "auto", "4h")])
    world.expect("12:32:30", to=PAGER, until="13:00")


def test_a_new_route_keeps_its_delays_and_is_not_told_of_the_old_acknowledgement(world):
    escalations = [destination(PAGER, "auto", "20m")]
    chat = topic("chat")
    retag_acknowledged(world, {"to": chat, "message_format": "text", "escalations": escalations})
    world.expect("12:52:30", to=PAGER, until="13:00")
    assert [message.subject[:5] for message in world.messages("", chat)] == ["ALARM"]
