"""Both engines watch the same alarms, so each test covers the two at once."""

import json
import os
import re
import urllib.request
from urllib.parse import urlsplit

import boto3
import pytest

from dev.pilot import alarmloop
from tests.support.e2e import REMINDERS, SANDBOX, ask, eventually


@pytest.fixture
def names(stack):
    """Each reminder's `name`."""
    tags = {
        key: boto3.client("lambda").list_tags(Resource=one["function_arn"])["Tags"]
        for key, one in stack["reminders"].items()
    }
    return {key: one["alarmloop:name"] for key, one in tags.items()}


def test_the_event_repeats_until_the_alarm_clears_or_goes_or_the_limit_is_reached(alarms):
    odd = alarms.fire('watched/db "primary" > 90% & 遅延 🔥')
    starved, deleted = alarms.fire("watched/starved"), alarms.fire("watched/deleted")
    limited, weekly = alarms.fire("watched/limited"), alarms.fire("watched/weekly")
    alarms.wait_for(odd, 4)
    alarms.set(odd, "OK")
    alarms.set(starved, "INSUFFICIENT_DATA")
    alarms.delete(deleted)
    alarms.assert_quiet(odd, starved, deleted, limited, weekly)
    for reminder in REMINDERS:
        bodies = {one.body for one in alarms.heard(odd, reminder)}
        assert [json.loads(body)["detail"]["alarmName"] for body in bodies] == [odd]
        assert alarms.numbers(odd, reminder)[:4] == [1, 2, 3, 4]
        assert alarms.numbers(limited, reminder) == [1, 2, 3]
        assert alarms.numbers(weekly, reminder) == [1]


def test_alarms_are_chosen_by_prefix_and_by_tag(alarms, name):
    tagged, other = alarms.fire("tagged", remind=name), alarms.fire("other")
    composite = alarms.composite("watched/composite", other)
    alarms.wait_for(tagged, 2)
    alarms.wait_for(composite, 2)
    assert not any(alarms.heard(other, topic) for topic in REMINDERS)


def test_an_example_works_from_an_archive(thorough, alarms):
    example = alarms.fire("example")
    alarms.wait_for(example, 1, topics=["examples"])
    assert alarms.numbers(example, "examples") == [1]


@pytest.mark.parametrize("reminder", REMINDERS)
def test_a_pager_joins_and_hears_the_all_clear(alarms, reminder):
    alarm = alarms.fire(f"watched/escalated-{reminder}")
    alarms.wait_for(alarm, 1, topics=["escalation"])
    alarms.set(alarm, "OK")

    def states():
        return [json.loads(one.body)["NewStateValue"] for one in alarms.heard(alarm, "escalation")]

    eventually(lambda: "OK" in states())
    assert states()[0] == "ALARM"


def test_the_command_silences_explains_and_reports(alarms, names):
    alarm = alarms.fire("watched/answered")
    alarms.wait_for(alarm, 1)
    first, second = (("--name", names[reminder]) for reminder in REMINDERS)
    ask("reminder", "ack", alarm, "--note", "mine", *first)
    ask("reminder", "snooze", alarm, "--for", "1h", *second)
    alarms.assert_quiet(alarm)

    (episode,) = (
        one for one in ask("reminder", "status", *first)["episodes"] if one["alarm"] == alarm
    )
    assert episode["answer"]["by"] == boto3.client("sts").get_caller_identity()["Arn"]
    assert "snoozed" in ask("reminder", "why", alarm, *second)["status"]
    assert ask("reminder", "report", *first)["total"]["to_acknowledge"]["count"] == 1

    sent = len(alarms.heard(alarm, "second"))
    ask("reminder", "resume", alarm, *second)
    alarms.wait_for(alarm, sent + 1, topics=["second"])


def test_a_test_message_reaches_every_topic(inboxes, names):
    results = ask("reminder", "test", "--name", names["first"])["destinations"]
    assert [one["error"] for one in results] == [None, None]
    for topic in ("first", "escalation"):
        eventually(lambda t=topic: any("TEST" in one.subject for one in inboxes[t].collect()))


def test_the_command_asks_which_deployment(names):
    done = alarmloop("reminder", "status")
    assert done.returncode == 1
    assert all(name in done.stderr for name in names.values())


def test_a_link_acknowledges_only_by_its_button(alarms, names):
    alarm = alarms.fire("watched/text")
    alarms.wait_for(alarm, 1, topics=["first"])
    link = re.search(r"http\S+lambda-url\S+", alarms.heard(alarm, "first")[0].body)[0]
    if not SANDBOX:  # MiniStack's host names do not resolve; it takes the same id in a path.
        parts = urlsplit(link)
        identity = parts.hostname.split(".")[0]
        link = f"{os.environ['AWS_ENDPOINT_URL']}/_aws/lambda-url/{identity}/?{parts.query}"

    def answer():
        return ask("reminder", "why", alarm, "--name", names["first"])["episode"]["answer"]

    with urllib.request.urlopen(link) as page:
        assert alarm in page.read().decode()
    assert answer() is None
    with urllib.request.urlopen(link, b"choice=ack&who=On+call") as page:
        assert "Acknowledged by On call" in page.read().decode()
    assert answer()["by"] == "On call (by link)"


def test_nothing_was_dead_lettered(stack):
    for reminder in stack["reminders"].values():
        attributes = boto3.client("sqs").get_queue_attributes(
            QueueUrl=reminder["dead_letter_queue_url"],
            AttributeNames=["ApproximateNumberOfMessages"],
        )["Attributes"]
        assert attributes["ApproximateNumberOfMessages"] == "0"
