"""Each tutorial is followed in the simulation, and must show what the command prints."""

import re
import shlex

import pytest

from alarmloop_cli import output
from dev.sim.loads import generate, smooth_day
from dev.sim.reminder.config import destination, selector, topic
from dev.sim.reminder.sns import AmazonQ, PagerDuty
from dev.sim.scaler.pricing import FakePricing
from dev.sim.scaler.world import TOPIC
from tests.support.manual import DOCS, shows, transcript


@pytest.fixture(autouse=True)
def terminal(monkeypatch):
    monkeypatch.setattr(output, "_PIPED_WIDTH", 110)


class Tutorial:
    def __init__(self, page, run):
        self._text, self._run = (DOCS / page).read_text(), run
        self.steps = transcript(self._text)

    def setting(self, name):
        return re.search(rf'\b{name} += \[?"?([^"\s,\]]+)', self._text)[1]

    def follow(self, command):
        words, shown = self.steps.pop(0)
        assert words.split()[1] == command
        result = self._run(*shlex.split(words))
        assert result.code == 0, result.err
        assert shows(shown, result.out), result.out


def test_your_first_reminder(reminder, run):
    page, stack = Tutorial("first-reminder.md", run), reminder
    chat, pager, alarm = topic("alarms-chat"), topic("alarms-pager"), page.setting("alarm_name")
    slack, pagerduty = AmazonQ(), PagerDuty()
    stack.sns.subscribers |= {chat: [slack], pager: [pagerduty]}
    stack.account.names = ["alarmloop"]
    stack.apply(
        to=chat,
        include=selector(names=[page.setting("alarm_names")]),
        message_format=page.setting("message_format"),
        interval=page.setting("interval"),
        escalations=[destination(pager, "auto", page.setting("after"))],
        health_topic=pager,
    )
    page.follow("test")
    assert len(slack.received) == 1

    stack.cloudwatch.set_state(alarm, "ALARM")
    stack.wait(7)
    page.follow("why")
    assert (len(slack.received), pagerduty.pages) == (3, [])
    stack.wait(4)
    assert pagerduty.open_incidents == {alarm}

    page.follow("ack")
    stack.wait(20)
    assert "ACKNOWLEDGED" in slack.received[-1].subject
    assert pagerduty.open_incidents == {alarm}

    stack.cloudwatch.delete(alarm)
    stack.wait(6)
    page.follow("history")
    assert (pagerduty.open_incidents, page.steps) == (set(), [])


def test_your_first_fleet(fleet):
    page = Tutorial("first-fleet.md", lambda _, *words: fleet.command(*words))
    world = fleet.world
    world.ec2.machines.clear()
    world.fleet.clear()
    for machine in world.add_fleet(8):
        machine.tags = {"role": "web"}
    group = world.add_group()
    world.cloud.add("pricing", FakePricing(world.cloud))
    world.cloudwatch.kept_for = float("inf")
    fleet.instances.described[world.fleet[0].id] = {
        "NetworkInterfaces": [{"Association": {"IpOwnerId": "amazon", "PublicIp": "192.0.2.1"}}]
    }
    day = generate(smooth_day, days=1)
    for load in day + day[:15]:
        world.load = 5 * load / max(day)
        world.pass_minute()
    page.follow("doctor")
    world.cloud.add("cloudwatch", world.cloudwatch)  # The doctor's fake has no load.
    page.follow("replay")

    def apply(**settings):
        config = {"fleet_tags": {"role": "web"}, "target_group_arns": [group.arn]}
        minimum = int(page.setting("min_instances"))
        world.deploy(config=config | {"health_topic_arn": TOPIC}, min_instances=minimum, **settings)
        world.account.names = ["web"]

    world.load = 2
    apply(observe_only=True)
    world.run(15)
    page.follow("status")
    assert len(world.serving) == 8

    apply()
    world.run(60)
    page.follow("history")
    assert len(world.running) == 4

    page.follow("pin")
    world.run(10)
    assert (len(world.serving), page.steps) == (8, [])
