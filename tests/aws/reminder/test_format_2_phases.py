"""Episodes in every phase, as format 2 left them at 12:22:30. Never edit the sample."""

import json
from pathlib import Path

import pytest

from dev.sim.reminder.config import MAIN, selector, topic
from dev.sim.reminder.sns import PagerDuty
from tests.aws.reminder.test_upgrades import as_item
from tests.aws.reminder.world import facts, moment

SAMPLE = Path(__file__).parents[2] / "fixtures/reminder/format_2_phases.json"
BROKEN = topic("broken")
GROUP = "team=db (alarmloop/main)"
SETTINGS = {
    "message_format": "auto",
    "limit": None,
    "rules": [
        (selector(tags={"team": "db"}), {"group_by": ["team"]}),
        (selector(["flapping"]), {"flap_window": "30m"}),
        (selector(["refused"]), {"to": BROKEN}),
    ],
}


def before_the_upgrade(world):
    """BROKEN failed from 12:11, CloudWatch from 12:18, and DynamoDB from 12:21."""
    for name in ("db-1", "db-2"):
        world.cloudwatch.create(name, tags={"team": "db"})
    world.set("11:55", "OK", "lost")
    for name in ("db-1", "db-2", "flapping", "lost", "refused", "sparse"):
        world.fire("12:00", name)
    world.set("12:01", "INSUFFICIENT_DATA", "sparse")
    world.set("12:03", "INSUFFICIENT_DATA", "lost")
    world.clear("12:04", "flapping")
    world.fire("12:09", "unconfirmed")
    world.clear("12:15", "refused")
    world.fire("12:21", "unrecorded")
    world.until("12:22:30")


@pytest.fixture
def upgraded(world):
    stored = json.loads(SAMPLE.read_text())
    before_the_upgrade(world)
    for table in ("ledger", "history", "outbox"):
        for item in stored[table]:
            getattr(world.tables, table).put_item(Item=as_item(item))
    for message in stored["messages"]:
        world.queue.put(json.dumps(message["body"]), message_id=message["id"])
    for arn, names in stored["open_incidents"].items():
        world.sns.subscribers[arn] = [PagerDuty(open_incidents=set(names))]
    world.apply(**SETTINGS)
    return world


def test_each_episode_is_where_it_was(upgraded):
    upgraded.fail("DescribeAlarms", "12:00", "13:00", "AccessDenied")
    rows = {row["alarm"]: row for row in upgraded.command("status")["episodes"]}
    assert {name: (row["sent"], row["status"][:26]) for name, row in rows.items()} == {
        "db-1": (2, "waiting for CloudWatch: it"),
        "db-2": (2, "waiting for CloudWatch: it"),
        "flapping": (1, "it left ALARM for OK, and "),
        "lost": (1, "its data stopped while it "),
        "refused": (2, "sending to arn:aws:sns:us-"),
        "sparse": (1, "a notification is due: it "),
        "unconfirmed": (1, "waiting for CloudWatch: it"),
    }
    assert rows["refused"]["destinations"][0]["failing_since"] < moment("12:16")
    upgraded.expect("12:24", name="unconfirmed", until="12:30")


def test_counts_go_on_and_nothing_is_announced_twice(upgraded):
    upgraded.fire("12:25", "flapping")
    upgraded.until("12:34")
    numbers = {
        name: [facts(message)["number"] for message in upgraded.sends(name=name)]
        for name in ("flapping", "lost", "sparse", "unconfirmed", "unrecorded")
    }
    assert numbers == {
        "flapping": [2],
        "lost": [],
        "sparse": [],
        "unconfirmed": [2, 3],
        "unrecorded": [2],
    }
    assert not upgraded.messages("NO DATA")
    assert not upgraded.sns.subscribers[MAIN][0].pages


def test_every_open_incident_is_closed_under_its_own_name_and_not_before(upgraded):
    (pager,), (refusing,) = (upgraded.sns.subscribers[arn] for arn in (MAIN, BROKEN))
    lone = {"flapping", "lost", "sparse", "unconfirmed", "unrecorded"}
    upgraded.clear("12:23", "db-1")
    upgraded.until("12:26")
    assert (pager.open_incidents, refusing.open_incidents) == ({GROUP, *lone}, set())
    for name in ("db-2", *lone):
        upgraded.clear("12:27", name)
    upgraded.until("12:45")
    assert (pager.open_incidents, pager.pages) == (set(), [])
    assert not upgraded.tables.outbox.items
    assert not upgraded.queue.dead_letters


def test_what_was_sent_before_the_upgrade_reaches_the_history(upgraded):
    upgraded.clear("12:35", "db-1")
    upgraded.until("12:45")
    logs = upgraded.command("history", alarm="db-1", cursor="history:")["logs"]
    numbers = [entry["number"] for log in logs for entry in log["entries"] if entry["number"]]
    assert sorted(numbers) == [1, 2, 3, 4]
