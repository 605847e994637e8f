"""What format 3 had stored at 12:24. Never edit the sample: add another format's.

Its timers are of both engines, since the engine changed from sqs to step_functions at 12:14.
"""

import json
from pathlib import Path

import pytest

from dev.sim.reminder.cloudwatch import CPU_BY_HOST, HOME
from dev.sim.reminder.config import MAIN, STATE_MACHINE_ARN, inhibition, selector, topic
from dev.sim.reminder.sns import PagerDuty
from dev.sim.reminder.stack import ENGINES, simulated
from tests.aws.ackpage.conftest import Site
from tests.aws.reminder.conftest import START
from tests.aws.reminder.test_upgrades import as_item
from tests.aws.reminder.world import facts, moment

SAMPLE = Path(__file__).parents[2] / "fixtures/reminder/format_3.json"
BROKEN, MAIL = topic("broken"), topic("mail")
SETTINGS = {
    "message_format": "auto",
    "inhibitions": [inhibition(selector(["network"]), selector(prefixes=["web"]))],
    "rules": [
        (selector(tags={"team": "db"}), {"group_by": ["team"]}),
        (selector(["flapping"]), {"flap_window": "30m"}),
        (selector(["slow"]), {"notify_after": "15m"}),
        (selector(["refused"]), {"to": BROKEN}),
        (selector(prefixes=["disk"]), {"to": MAIL, "message_format": "text", "group_by": []}),
    ],
}
GROUP = "team=db (alarmloop/main)"


def before_the_upgrade(world):
    """Ana acknowledged "hosts", snoozed "snoozed" until 12:35 and silenced "silenced" until 12:40.

    BROKEN failed from 12:11, MAIL from 12:19, and DynamoDB from 12:20:30.
    """
    for name in ("db-1", "db-2", "db-3"):
        world.cloudwatch.create(name, tags={"team": "db"})
    world.cloudwatch.create("hosts", definition=CPU_BY_HOST)
    world.fire("11:55", "gone")
    world.cloudwatch.set_contributor("hosts", "a", "ALARM")
    for name in ("db-1", "db-2", "disk-1", "disk-2", "flapping", "hosts", "network", "refused"):
        world.fire("12:00", name)
    for name in ("silenced", "snoozed", "web"):
        world.fire("12:01", name)
    for name in ("flapping", "gone"):
        world.clear("12:04", name)
    world.cloudwatch.set_contributor("hosts", "b", "ALARM")
    world.fire("12:15", "slow")
    world.fire("12:18", "db-3")
    world.fire("12:20:35", "unrecorded")
    world.until("12:24")


@pytest.fixture(scope="module")
def stored():
    return json.loads(SAMPLE.read_text())


@pytest.fixture(params=ENGINES)
def upgraded(request, stored):
    with simulated(START) as stack:
        world = Site(stack, request.param)
        before_the_upgrade(world)
        for table in ("ledger", "history", "outbox"):
            for item in stored[table]:
                getattr(world.tables, table).put_item(Item=as_item(item))
        for message in stored["messages"]:
            world.queue.put(json.dumps(message["body"]), message["delay"], message["id"])
        for name, data in stored["executions"].items():
            world.states.start_execution(STATE_MACHINE_ARN, name, json.dumps(data))
        for arn, names in stored["open_incidents"].items():
            world.subscribe(PagerDuty(open_incidents=set(names)), arn)
        world.apply(**SETTINGS)
        yield world
        assert not world.queue.dead_letters


def test_each_episode_is_where_it_was(upgraded):
    rows = {row["alarm"]: row for row in upgraded.command("status")["episodes"]}

    assert {name: row["sent"] for name, row in rows.items()} == {
        **dict.fromkeys(["silenced", "slow", "web"], 0),
        **dict.fromkeys(["db-3", "flapping", "snoozed"], 1),
        **dict.fromkeys(["disk-1", "disk-2", "hosts", "refused"], 2),
        **dict.fromkeys(["db-1", "db-2", "network"], 3),
    }
    assert rows["hosts"]["acknowledgement"]["note"] == "on it"
    assert rows["web"]["source"]["alarm"] == "network"
    assert rows["refused"]["destinations"][0]["failing_since"] < moment("12:21")


def test_each_wait_ends_on_time_and_nothing_is_announced_twice(upgraded):
    upgraded.fire("12:26", "flapping")
    for name, time in {"slow": "12:30", "snoozed": "12:35", "silenced": "12:40"}.items():
        upgraded.expect(time, name=name, until=moment(time) + 30, late=15)

    def numbers(name):
        return [facts(message)["number"] for message in upgraded.sends(name=name)]

    assert (numbers("network"), numbers("flapping")) == ([4, 5], [2, 3])
    assert (numbers("unrecorded")[0], numbers("hosts"), numbers("web")) == (2, [], [])
    assert upgraded.sns.subscribers[MAIN][0].pages == ["slow", "silenced"]


def test_what_waited_in_an_outbox_is_sent(upgraded):
    upgraded.until("12:29")

    (message,) = upgraded.sends(MAIL)
    assert "2 still firing" in message.subject


def test_only_a_contributor_that_was_not_known_is_news(upgraded):
    upgraded.until("12:36")
    upgraded.cloudwatch.set_contributor("hosts", "c", "ALARM")
    upgraded.expect("12:36", name="hosts", until="12:38")

    (message,) = upgraded.sends(name="hosts")
    assert "host=c (new); host=b; host=a" in message.bodies["email"]


def test_a_source_holds_new_targets_and_frees_those_that_it_held(upgraded):
    upgraded.fire("12:25", "web-2")
    upgraded.clear("12:28", "network")
    for name in ("web", "web-2"):
        upgraded.expect("12:33", name=name, until="12:35")  # They get five minutes to clear too.


def test_every_open_incident_is_closed_under_its_own_name_and_not_before(upgraded, stored):
    (pager,), (refusing,) = (upgraded.sns.subscribers[arn] for arn in (MAIN, BROKEN))
    later = f"{GROUP} since 2027-01-04 12:18:05Z"
    for name in ("db-1", "db-3"):
        upgraded.clear("12:25", name)
    upgraded.until("12:29")
    assert set(stored["open_incidents"][MAIN]) - pager.open_incidents == {later}

    for name in list(upgraded.cloudwatch.alarms[HOME]):
        upgraded.clear("12:29", name)
    upgraded.until("12:45")
    assert (pager.open_incidents, refusing.open_incidents) == (set(), set())
    assert {key for key, _ in upgraded.tables.outbox.items} <= {"sources", "targets"}


def test_the_links_in_earlier_messages_still_work(upgraded, stored):
    assert "on it" in upgraded.open("12:25", stored["alarm_link"]).text
    assert sorted(upgraded.open("12:25", stored["group_link"]).ticked) == ["disk-1", "disk-2"]


def test_the_history_keeps_what_was_filed_and_gets_what_was_not(upgraded):
    upgraded.clear("12:25", "db-1")
    upgraded.until("12:35")
    history = upgraded.command("history", cursor="history:")
    numbers = [
        entry["number"]
        for log in history["logs"]
        for entry in log["entries"]
        if log.get("alarm") == "db-1" and entry["number"]
    ]

    assert sorted(numbers) == [1, 2, 3]
    assert {"gone", "db-1"} <= {episode["alarm"] for episode in history["episodes"]}
