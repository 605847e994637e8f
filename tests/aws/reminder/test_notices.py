"""What each kind of subscriber is told when something other than a plain repeat happens."""

import re
import shlex

import pytest

from dev.sim.reminder.config import MAIN, destination
from dev.sim.reminder.sns import AmazonQ, PagerDuty, Subscriber
from tests.aws.reminder.world import PAGER


def lose_data(world, **options):
    world.apply(**options)
    world.set("11:55", "OK")
    world.fire()
    return world.set("12:08", "INSUFFICIENT_DATA")


@pytest.mark.parametrize("message_format", ["auto", "cloudwatch"])
def test_lost_data_is_told_to_people_and_not_to_a_pager(world, message_format):
    pager, email = world.sns.subscribers[MAIN] = [PagerDuty(), Subscriber("email")]
    lose_data(world, message_format=message_format)
    world.until("12:45")
    assert (len(pager.received), pager.open_incidents) == (1, {"cpu"})
    assert email.received[1].body.splitlines()[:2] == [
        'NO DATA: "cpu" (fired for 8m)',
        "It has not cleared, but its data has stopped. No reminder follows while it has none.",
    ]
    assert "alarmloop reminder ack cpu" in email.received[1].body
    world.clear("12:46")
    world.until("12:47")
    assert (len(email.received), pager.open_incidents) == (3, set())


def test_with_auto_lost_data_reaches_slack_and_a_queue_and_names_the_escalation(world):
    slack, queue = world.sns.subscribers[MAIN] = [AmazonQ(), Subscriber("sqs")]
    event = lose_data(world, message_format="auto", escalations=[destination(PAGER, "auto", "30m")])
    world.until("12:45")
    assert queue.received[1].body == event
    assert "Only an escalation follows" in slack.received[1].json["content"]["description"]
    (page,) = world.sends(PAGER)
    assert "No data since 2027-01-04T12:08:00Z" in page.bodies["https"]
    assert "No reminder follows" in page.bodies["email"]


def test_a_repeat_without_data_says_so(world):
    lose_data(world, message_format="text", when_data_is_lost="continue")
    world.until("12:12")
    assert world.sends()[1].subject == 'ALARM: "cpu" (2 of 3, no data, firing 10m)'
    assert "The next reminder is due in 10m." in world.sends()[1].body


@pytest.mark.parametrize("message_format", ["text", "chatbot"])
@pytest.mark.parametrize(
    ("timeout", "until"), [("0s", "it clears and fires again"), ("2h", "2027-01-04T14:05")]
)
def test_an_acknowledgement_is_told_with_its_name_note_and_end(
    world, message_format, timeout, until
):
    world.apply(message_format=message_format, ack_timeout=timeout)
    world.fire()
    world.until("12:05")
    world.command("ack", alarm="cpu", by="arn:aws:iam::123456789012:user/ana", note="failing over")
    world.until("12:30")
    _, notice = world.sns.deliveries
    assert notice.subject == 'ACKNOWLEDGED: "cpu" (by ana, firing 5m)'
    assert "failing over" in notice.body
    assert f"No reminders until {until}" in notice.body
    assert "reminder ack" not in notice.body


def test_an_unrecorded_notification_offers_no_acknowledgement(world):
    page = {"base_url": "https://page.example/", "valid_for": 3600}
    world.apply(message_format="auto", ack_link=page)
    for operation in ("BatchGetItem", "GetItem", "UpdateItem"):
        world.fail(operation, "11:59", "13:00")
    world.fire()
    world.until("12:06")
    (message,) = world.sends()
    assert '"unrecorded": true' in message.bodies["https"]
    assert "Unrecorded: DynamoDB" in message.bodies["email"]
    assert not re.search("reminder ack|page.example|next reminder|last", message.bodies["email"])


@pytest.mark.parametrize("message_format", ["auto", "cloudwatch", "chatbot", "text", "event"])
def test_a_groups_command_acknowledges_its_alarms(world, message_format):
    world.apply(message_format=message_format, group_by=["team"])
    for number in range(4):
        world.cloudwatch.create(f"db-{number}", tags={"team": "db"})
        world.fire(f"12:00:{10 * number:02}", f"db-{number}")
    world.until("12:02")
    message = world.sends()[-1]
    assert "team=db" in message.subject
    assert all(f"db-{number}" in message.body for number in range(4))
    command = re.search(r"alarmloop reminder ack --message \w+", message.body)[0]
    world.command("ack_message", message=shlex.split(command)[-1], by="ana")
    world.until("12:30")
    assert world.sends()[-1] == message


def test_with_auto_a_group_is_one_incident_that_slack_sees_too(world):
    pager, slack = world.sns.subscribers[MAIN] = [PagerDuty(), AmazonQ()]
    world.apply(message_format="auto", group_by=[])
    for name in ("cpu", "disk"):
        world.fire(name=name)
    world.clear("12:03", "cpu")
    world.until("12:15")
    assert pager.open_incidents == {"all alarms (alarmloop/main)"}
    world.clear("12:16", "disk")
    world.until("12:18")
    assert (len(pager.pages), pager.open_incidents) == (1, set())
    assert not slack.dropped


def test_the_reminder_after_an_acknowledgement_lapses_has_its_name_and_note(sqs_world):
    sqs_world.apply(message_format="text", ack_timeout="30m")
    sqs_world.fire()
    sqs_world.ask("12:05", "ack", note="failing over")
    sqs_world.until("12:37")
    assert "by ana has lapsed. Their note: failing over" in sqs_world.sends()[-1].body


def test_a_flapping_alarm_says_how_often_it_has_fired_and_offers_a_snooze(sqs_world):
    sqs_world.apply(message_format="text")
    for hour in (12, 13, 14):
        sqs_world.fire(f"{hour}:00")
        sqs_world.clear(f"{hour}:05")
    first, _, third = sqs_world.sends()
    assert "snooze" not in first.body
    assert "fired 3 times since 2027-01-04T12:00:00Z" in third.body
    assert "alarmloop reminder snooze cpu --for 4h" in third.body
