"""Alarms that share messages, and the rate limit, which both go through a topic's outbox."""

import re
from collections import Counter
from itertools import pairwise

import pytest

from alarmloop.reminder import outbox
from dev.sim.reminder.config import MAIN, destination, selector, topic
from dev.sim.reminder.sns import AmazonQ, PagerDuty
from tests.aws.reminder.world import PAGER, moment

NOON = moment("12:00")


def names(count, prefix="db"):
    return [f"{prefix}-{number:03}" for number in range(count)]


def cascade(world, alarms, state="ALARM", start="12:00", seconds=40):
    for number, name in enumerate(alarms):
        world.set(moment(start) + number * seconds / len(alarms), state, name)


def named(message):
    return set(re.findall(r"\b[a-z]+-\d{3}\b", message.body))


def counts(world):
    return Counter(row["sent"] for row in world.command("status")["episodes"])


@pytest.mark.parametrize("message_format", ["text", "chatbot"])
def test_forty_alarms_in_forty_seconds_take_nine_messages_at_most(world, message_format):
    world.apply(message_format=message_format, limit="auto")
    cascade(world, names(40))
    world.until("12:01:30")
    assert world.sns.deliveries[0].at < NOON + 10
    assert set().union(*map(named, world.sns.deliveries)) == set(names(40))
    world.until("12:54")
    assert counts(world) == {6: 40}
    cascade(world, names(40), "OK", "12:55")
    world.until("13:00")
    assert len(world.sns.deliveries) <= 9
    assert world.sns.deliveries[-1].subject.startswith("OK: ")
    world.until("13:10")
    assert not world.tables.outbox.items
    assert not world.queue.messages


@pytest.mark.parametrize(("count", "seconds"), [(2, 200), (30, 280), (120, 100)])
def test_the_repeats_of_a_slower_cascade_share_one_message_an_interval(world, count, seconds):
    world.apply(message_format="text", limit=None)
    cascade(world, names(count), seconds=seconds)
    world.until("13:09")
    times = [message.at for message in world.sns.deliveries]
    assert sum(at > moment("12:09") for at in times) == 6
    assert max(later - earlier for earlier, later in pairwise(times)) < 630
    assert counts(world) == {7: count}


def test_an_alarm_on_its_own_keeps_its_time_and_its_message(world):
    world.apply(message_format="text")
    world.fire()
    world.clear("12:25")
    world.fire("12:25:20")
    world.expect("12:00", "12:10", "12:20", "12:25:20", "12:35:20", "12:45:20", late=10, name="cpu")
    assert len(world.notices()) == 1


def test_each_alarm_keeps_its_own_limit_and_escalation(world):
    critical = {"limit": 5, "escalations": [destination(PAGER, "cloudwatch", "20m")]}
    world.apply(message_format="text", limit=2, rules=[(selector(["db-001"]), critical)])
    cascade(world, names(4))
    world.until("14:00")
    assert counts(world) == {2: 3, 5: 1}
    assert [message.json["AlarmName"] for message in world.sends(PAGER)] == ["db-001"] * 3


def test_an_acknowledgement_reaches_a_repeat_that_is_waiting_for_its_group(world):
    world.apply(message_format="text", limit=2)
    cascade(world, names(2), seconds=1)
    world.ask("12:09", "ack", "db-001")  # Its notice goes just before the repeat is due.
    assert "group" in world.ask("12:10:15", "why", "db-000")["status"]
    world.ask("12:10:15", "ack", "db-000")
    world.until("13:00")
    assert counts(world) == {1: 2}


@pytest.mark.parametrize(
    ("news_at", "next_at", "outlook"), [("12:28", "13:00", "32m"), ("12:32", "13:32", "1h")]
)
def test_a_repeat_joins_a_message_only_in_the_second_half_of_its_interval(
    world, news_at, next_at, outlook
):
    world.apply(message_format="text", interval="1h")
    world.fire("12:00", "db-000")
    world.fire(news_at, "db-001")
    world.expect("12:00", news_at, next_at, until="13:35", late=10)
    assert f"due in about {outlook}." in world.sends()[1].body


@pytest.mark.parametrize("pause", ["snooze", "mute rule"])
def test_a_paused_alarms_repeat_joins_no_message(world, pause):
    world.apply(message_format="text", interval="1h")
    world.fire("12:00", "db-000")
    if pause == "snooze":
        world.ask("12:20", "snooze", "db-000", duration="2h")
    else:
        world.until("12:20")
        world.cloudwatch.mute_rules = {"patching": ["db-000"]}
    world.fire("12:40", "db-001")
    world.until("12:45")
    assert counts(world) == {1: 2}
    assert re.search(r"db-000 .*(snoozed by ana|muted by)", world.sends()[-1].body)


def test_a_faster_neighbour_does_not_use_up_an_alarms_reminders_early(world):
    world.apply(
        message_format="text",
        interval="1h",
        limit=4,
        rules=[(selector(["db-001"]), {"interval": "5m", "limit": None})],
    )
    cascade(world, names(2), seconds=1)
    sent = [world.ask(time, "why", "db-000")["episode"]["sent"] for time in ("14:25", "14:40")]
    assert sent == [3, 4]


def test_a_groups_next_reminder_allows_for_the_quiet_hours_of_all_its_alarms(sqs_world):
    lunch = {"days": [0], "start_minute": 12 * 60 + 45, "end_minute": 14 * 60, "time_zone": "UTC"}
    sqs_world.apply(message_format="text", interval="1h", quiet_hours=[lunch])
    sqs_world.fire("12:00", "db-000")
    sqs_world.fire("12:20", "db-001")
    sqs_world.expect("12:00", "12:20", "14:00", until="14:10")
    assert "due in about 1h40m." in sqs_world.sends()[1].body


def test_good_news_brings_no_repeat_forward(world):
    world.apply(message_format="text", interval="1h")
    cascade(world, names(2), seconds=1)
    world.clear("12:40", "db-001")
    world.until("12:55")
    assert world.sns.deliveries[-1].subject.startswith("UPDATE")
    assert counts(world) == {1: 1}


def test_every_repeat_that_joined_a_message_is_in_the_history(world):
    world.apply(message_format="text", limit=4)
    cascade(world, names(6), seconds=240)
    world.until("13:00")
    for log in world.command("history")["logs"]:
        assert [entry["number"] for entry in log["entries"]] == [1, 2, 3, 4]
    assert counts(world) == {4: 6}


def test_a_group_keeps_an_interval_that_is_shorter_than_its_wait(world):
    world.apply(message_format="text", interval="20s", limit=None)
    cascade(world, names(2), seconds=1)
    world.until("12:10")
    times = [message.at for message in world.sends() if message.at > moment("12:01")]
    assert max(later - earlier for earlier, later in pairwise(times)) < 30


def test_a_repeat_that_a_pause_held_up_does_not_wait_for_the_others(world):
    world.apply(message_format="text", interval="1h")
    cascade(world, names(2), seconds=3000)
    world.ask("12:40", "snooze", "db-000", duration="25m")
    world.expect("12:00", "12:25", "13:05", until="13:10", late=10)


def test_a_cascade_is_one_thread_and_later_trouble_is_not_hidden_in_it(world):
    world.apply(message_format="chatbot", interval="1h")
    cascade(world, names(5))
    world.fire("12:30", "web-000")
    world.until("13:40")
    first, *later = [message.json["metadata"]["threadId"] for message in world.sends()]
    assert later[0] == first != later[1] == later[2]


def test_a_pager_has_one_incident_for_each_group_until_its_last_alarm_clears(world):
    world.sns.subscribers[MAIN] = [pager := PagerDuty()]
    world.apply(message_format="auto", group_by=["team"])
    for team in ("db", "web"):
        for name in names(5, team):
            world.cloudwatch.create(name, tags={"team": team})
    cascade(world, names(5) + names(5, "web"))
    cascade(world, names(4), "OK", "12:05")
    world.until("12:14")
    assert len(pager.pages) == len(pager.open_incidents) == 2
    world.ask("12:14", "ack", "db-004")
    world.clear("12:15", "db-004")
    world.until("12:15:10")
    assert ["team=web" in name for name in pager.open_incidents] == [True]
    world.fire("12:16", "db-000")
    world.until("12:17")
    assert len(pager.pages) == 3


def test_a_group_is_not_counted_as_told_while_sns_is_down(world):
    world.apply(message_format="text")
    world.fail("Publish", "11:59", "12:30", "KMSAccessDenied")
    cascade(world, names(5))
    rows = world.ask("12:29", "status", alarm=None)["episodes"]
    assert [(row["sent"], "KMSAccessDenied" in row["status"]) for row in rows] == [(0, True)] * 5
    assert world.metric_times("Failures")[0] < moment("12:04")
    world.expect("12:30", "12:40", "12:50", late=80)
    assert counts(world) == {3: 5}


@pytest.mark.parametrize("during", ["UpdateItem", "BatchWriteItem", "Query", "Publish"])
def test_a_crash_loses_no_member(world, during):
    world.apply(message_format="text", limit=1)
    world.crash_after(during, "12:00")
    cascade(world, names(10))
    world.until("12:05")
    assert set().union(*map(named, world.sends())) == set(names(10))
    assert counts(world) == {1: 10}


@pytest.mark.parametrize("options", [{"group_by": ["host"]}, {"grouping": False}])
def test_amazon_q_never_gets_more_than_ten_a_second(world, options):
    world.sns.subscribers[MAIN] = [chat := AmazonQ()]
    world.apply(message_format="chatbot", limit=1, **options)
    for name in names(200):
        world.cloudwatch.create(name, tags={"host": name})
    cascade(world, names(200), seconds=2)
    world.until("12:01")
    assert (len(chat.received), len(chat.dropped)) == (200, 0)


def test_one_topics_backlog_does_not_delay_anothers(world):
    world.apply(messages_per_minute=5, rules=[(selector(["page"]), {"to": PAGER})])
    cascade(world, names(80), seconds=1)
    world.fire("12:01", "page")
    world.expect("12:01", to=PAGER, until="12:05", late=10)
    times = [message.at for message in world.sends()]
    assert all(later - earlier >= 60 for earlier, later in zip(times, times[5:], strict=False))
    assert len(times) == 25


def test_a_digest_names_what_waits_and_each_is_still_sent(world):
    world.apply(messages_per_minute=10, limit=1)
    cascade(world, names(70), seconds=1)
    world.until("12:02")
    (digest,) = world.messages("alarmloop: ")
    assert "60 waiting" in digest.subject
    assert len(named(digest)) == 50
    assert sum("rate limit" in row["status"] for row in world.command("status")["episodes"]) == 50
    world.until("12:10")
    assert world.numbers() == [1] * 70


def test_an_alarm_that_fires_again_while_it_waits_is_announced_once(sqs_world):
    sqs_world.apply(messages_per_minute=1, limit=1)
    for name in names(5):
        sqs_world.fire(name=name)
    sqs_world.fire("12:00:20")
    sqs_world.fire("12:00:40", "later")
    sqs_world.clear("12:01")
    sqs_world.fire("12:02")
    sqs_world.until("12:10")
    assert [sent.attributes["alarm_name"] for sent in sqs_world.sends()][5:] == ["cpu", "later"]


def test_a_group_message_counts_once_towards_the_rate_limit(world):
    fifo = topic("main.fifo")
    world.apply(to=fifo, messages_per_minute=1, group_by=[], limit=1)
    cascade(world, names(40))
    world.until("12:01:30")
    assert len(world.sends(fifo)) == 2
    assert counts(world) == {1: 40}


@pytest.mark.parametrize("cleared_at", ["12:05", "12:15"])
def test_a_pagers_group_gets_its_ok_when_its_last_alarm_is_a_sparse_one(world, cleared_at):
    world.sns.subscribers[MAIN] = [pager := PagerDuty()]
    world.apply(message_format="auto", group_by=[])
    world.set("11:55", "OK")
    world.fire()
    world.fire("12:01", "errors")
    world.cloud.at(moment(cleared_at), lambda: world.cloudwatch.set_state("cpu", "OK"))
    world.set("12:08", "INSUFFICIENT_DATA", "errors")
    world.until("12:22")
    assert pager.open_incidents
    world.fire("12:25", "disk")
    world.until("12:26")
    assert len(pager.pages) == 2


@pytest.mark.parametrize("options", [{"group_by": []}, {"messages_per_minute": 5}])
def test_a_pager_gets_its_ok_if_a_crash_and_an_answer_follow_the_page(world, options):
    world.sns.subscribers[MAIN] = [pager := PagerDuty()]
    world.apply(message_format="auto", **options)
    world.crash_after("Publish", "12:00")
    world.fire()
    world.ask("12:01", "ack")
    world.clear("12:30")
    world.until("12:31")
    assert (len(pager.pages), pager.open_incidents) == (1, set())


def test_an_ok_does_not_overtake_a_page_that_waits_for_the_rate_limit(world):
    world.sns.subscribers[MAIN] = [pager := PagerDuty()]
    world.apply(message_format="auto", messages_per_minute=1)
    cascade(world, names(3), seconds=1)
    cascade(world, names(3), "OK", "12:00:20", seconds=1)
    world.until("12:10")
    assert sorted(name for name in pager.pages if name in names(3)) == names(3)
    assert pager.open_incidents.isdisjoint(names(3))


def test_an_incident_that_opens_after_grouping_is_turned_off_closes_under_its_own_name(world):
    world.sns.subscribers[MAIN] = [pager := PagerDuty()]
    world.apply(message_format="event", group_by=[])
    world.fire()
    world.until("12:05")
    world.apply(message_format="auto")
    world.clear("12:25")
    world.until("12:30")
    assert (pager.pages, pager.open_incidents) == (["cpu"], set())


@pytest.mark.parametrize(
    ("prefix", "duration", "until"),
    [
        ("db", None, "they clear and fire again"),
        ("db-00", "20m", "2027-01-04T12:25:00Z"),
        ("db-001", None, "they clear"),
    ],
)
def test_a_groups_notice_says_how_long_an_acknowledgement_lasts(sqs_world, prefix, duration, until):
    sqs_world.apply(message_format="text")
    cascade(sqs_world, names(3))
    sqs_world.ask("12:05", "ack_matching", selector={"prefixes": [prefix]}, duration=duration)
    sqs_world.until("12:07")
    (notice,) = sqs_world.messages("ACKNOWLEDGED")
    assert f"until {until}" in notice.body
    assert ("To stop these reminders" in notice.body) == ("still firing" in notice.subject)


def test_a_rate_limit_paces_the_default_format_for_amazon_q(sqs_world):
    sqs_world.sns.subscribers[MAIN] = [chat := AmazonQ()]
    sqs_world.apply(message_format="auto", messages_per_minute=60)
    cascade(sqs_world, names(40), seconds=1)
    sqs_world.until("12:01")
    assert (len(chat.received), len(chat.dropped)) == (40, 0)


def test_a_group_too_large_to_read_is_counted_and_stays_open(sqs_world, monkeypatch):
    monkeypatch.setattr(outbox, "_MOST_READ", 10)
    pager = sqs_world.subscribe(PagerDuty())
    sqs_world.apply(message_format="auto", interval="4h", group_by=[])
    for number in range(25):
        sqs_world.fire(name=f"alarm-{number:02}")
    sqs_world.until("12:03")
    assert any("(10 new, 15 still firing)" in sent.subject for sent in sqs_world.sends())
    assert {row["sent"] for row in sqs_world.command("status")["episodes"]} == {1}
    for number in range(24):
        sqs_world.clear("12:10", f"alarm-{number:02}")
    sqs_world.clear("12:20", "alarm-24")
    assert len(pager.open_incidents) == 1
    sqs_world.until("12:22")
    assert (len(pager.pages), pager.open_incidents) == (1, set())
