"""What subscribers receive, checked where possible against payloads that AWS really sent."""

import html
import json
import re
import subprocess
from datetime import datetime

import pytest

from dev.sim.reminder.cloudwatch import HOME
from dev.sim.reminder.config import destination, topic
from tests.aws.reminder.alarm_kinds import KINDS

FORMATS = ("event", "cloudwatch", "chatbot", "text")
PAGE = {"base_url": "https://page.example/", "valid_for": 3600}


def first_message(world, message_format, name="cpu", **options):
    world.apply(message_format=message_format, **options)
    world.fire(name=name)
    world.until("12:01")
    return world.sns.deliveries[0]


def paths(value, path=""):
    if isinstance(value, dict):
        return {path}.union(*(paths(inner, f"{path}.{key}") for key, inner in value.items()))
    return {path}.union(*(paths(one, path) for one in value)) if isinstance(value, list) else {path}


def test_every_published_event_is_announced_or_ignored(sqs_world, shared):
    world = sqs_world
    world.apply(escalations=[destination(topic(name), name) for name in FORMATS[1:]])
    files = sorted((shared / "reminder/samples").glob("event-*.json"))
    assert files
    for file in files:
        text = file.read_text()
        event, state = json.loads(text), json.loads(text)["detail"]["state"]
        world.tables.ledger.items.clear()
        world.sns.deliveries.clear()
        world.queue.put(text)
        world.until(world.cloud.now + 10)
        entry = (
            event["detail-type"] == "CloudWatch Alarm State Change" and state["value"] == "ALARM"
        )
        announced = entry and "actionsSuppressedBy" not in state
        assert len(world.messages("ALARM: ", topic("text"))) == announced, file.name
        assert [one.body for one in world.sends()] == [text] * announced
    assert not world.log.problems


@pytest.mark.parametrize(
    ("sample", "kind"),
    [
        ("metric-2026", "metric"),
        ("metric-alarm", "metric"),
        ("legacy-2016", "metric"),
        ("ok-quoted-description", "metric"),
        ("metric-math-alarm", "math"),
        ("anomaly-ok", "anomaly"),
        ("composite-alarm", "composite"),
    ],
)
def test_the_cloudwatch_format_has_every_field_of_a_real_payload(sqs_world, shared, sample, kind):
    real = json.loads((shared / f"reminder/samples/sns-{sample}.json").read_text())
    child = {"arn": "arn:web", "state": {"value": "ALARM", "timestamp": "2027-01-04T12:00:00Z"}}
    reason = {"StateReasonData": json.dumps({"triggeringAlarms": [child]})}
    sqs_world.apply(message_format="cloudwatch")
    sqs_world.cloudwatch.create("cpu", definition=KINDS[kind][0] | reason)
    sqs_world.fire(lost=True)
    sqs_world.until("12:05")
    assert paths(real) <= paths(sqs_world.sends()[0].json)


def test_the_cloudwatch_format_spells_things_as_cloudwatch_does(sqs_world):
    sqs_world.apply(message_format="cloudwatch")
    sqs_world.fire(where=(HOME[0], "eu-west-1"))
    sqs_world.until("12:11")
    first, second = sqs_world.sends()
    assert first.subject == 'ALARM: "cpu" in EU (Ireland)'
    assert second.subject == 'ALARM: "cpu" in EU (Ireland) (2 of 3, firing 10m)'
    assert second.json["NewStateReason"].endswith("(2 of 3, firing 10m)")
    assert second.json["StateChangeTime"] == "2027-01-04T12:00:00.000+0000"
    assert second.json["AlarmDescription"] is None
    assert second.json["Trigger"] == {
        "MetricName": "CPUUtilization",
        "Namespace": "AWS/EC2",
        "StatisticType": "Statistic",
        "Statistic": "AVERAGE",
        "Unit": None,
        "Dimensions": [{"value": "i-0abc", "name": "InstanceId"}],
        "Period": 300,
        "EvaluationPeriods": 1,
        "ComparisonOperator": "GreaterThanThreshold",
        "Threshold": 90.0,
        "TreatMissingData": "",
        "EvaluateLowSampleCountPercentile": "",
    }
    assert set(second.bodies) == {"default", "email", "sms"}


def test_an_alarm_that_the_sweep_finds_gets_an_event_of_the_same_shape(sqs_world):
    sqs_world.apply()
    real = json.loads(sqs_world.fire(lost=True))
    sqs_world.until("12:05")
    rebuilt = sqs_world.sends()[0].json
    assert paths(rebuilt) == paths(real)
    assert rebuilt["detail"]["previousState"]["value"] == "INSUFFICIENT_DATA"
    assert datetime.fromisoformat(rebuilt["time"]) == datetime.fromisoformat(real["time"])


@pytest.mark.parametrize("message_format", FORMATS[1:])
def test_a_message_for_people_says_how_to_stop_it(sqs_world, message_format):
    message = first_message(sqs_world, message_format, ack_link=PAGE)
    for words in (
        "alarmloop reminder ack cpu",
        "https://page.example/?alarm=",
        "#alarmsV2:alarm/cpu",
    ):
        assert words in message.bodies.get("email", message.body)


@pytest.mark.parametrize("message_format", FORMATS[1:])
@pytest.mark.parametrize(
    "name", ["a`; echo b `c", "$(echo b) 'x' > 9 & !y", "`遅` \\n 'x' !", "no\u00a0break", "--help"]
)
def test_a_name_stays_one_argument_of_the_command(sqs_world, name, message_format):
    message = first_message(sqs_world, message_format, name)
    shown = message.bodies.get("email", message.body)
    if message_format == "chatbot":
        shown = html.unescape(message.json["content"]["description"])
    command = re.search("alarmloop reminder ack .* --region us-east-1", shown)[0]
    script = f'alarmloop() {{ printf %s "$3"; }}; {command}'
    argument = subprocess.check_output(["bash", "-c", script], encoding="utf-8")
    assert not argument.startswith("-")
    assert sqs_world.ask("12:02", "ack", argument)["alarm"] == name


def test_a_name_is_no_markup_in_chat(sqs_world):
    content = first_message(sqs_world, "chatbot", "<!channel> @here `[x](http://y)`").json[
        "content"
    ]
    assert not any(live in content["title"] for live in ("<", "@here", "]("))
    assert "<" not in content["description"]
    assert all(line.count("`") in (0, 2) for line in content["description"].splitlines())


def test_long_names_and_rules_fit_each_limit(sqs_world):
    name = "遅&" * 127
    definition = {"AlarmRule": "ALARM(a<b) OR " * 700, "AlarmDescription": "&" * 1024}
    sqs_world.cloudwatch.create(name, definition=definition)
    first_message(sqs_world, "chatbot", name, escalations=[destination(topic("sms"), "text")])
    chat, text = sqs_world.sns.deliveries
    assert len(chat.json["content"]["title"]) <= 250
    assert len(chat.json["content"]["description"]) <= 8000
    assert text.bodies["sms"].isascii()
    assert len(text.bodies["sms"]) <= 140
    assert "1 of 3" in text.bodies["sms"]


def test_a_topic_in_another_region_and_account(sqs_world):
    far = topic("far", "ap-southeast-2", "210987654321")
    assert first_message(sqs_world, "event", to=far).topic == far
