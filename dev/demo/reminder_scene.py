"""One alarm is repeated until it clears; then come a silence, and a cascade of alarms."""

import re
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import boto3

from dev.demo.screen import Timeline, expect, wait_for
from dev.pilot import Inbox

INTERVAL = 10  # As in examples/demo.


class Scene:
    """A timeline of what the topics of some engines receive."""

    def __init__(self, title: str, topic_arns: Mapping[str, str]) -> None:
        self.inboxes = {engine: Inbox(arn) for engine, arn in topic_arns.items()}
        self.timeline = Timeline(title)

    def count(self, engine: str, state: str = "ALARM") -> int:
        return sum(message.subject.startswith(state) for message in self.inboxes[engine].received)

    def set_state(self, alarm: str, state: str) -> None:
        style = "bold red" if state == "ALARM" else "bold green"
        self.timeline.show("CloudWatch", f"{alarm} goes to {state}", style)
        cloudwatch: Any = boto3.client("cloudwatch")
        cloudwatch.set_alarm_state(AlarmName=alarm, StateValue=state, StateReason="A demo.")

    def watch(self, what: str, reached: Callable[[], object]) -> None:
        def check() -> object:
            for engine, inbox in self.inboxes.items():
                for notification in inbox.collect():
                    self.timeline.show(engine, notification.subject)
            return reached()

        wait_for(what, check, seconds=12 * INTERVAL, pause=0.3)

    def watch_a_while(self) -> None:
        until = time.monotonic() + 1.5 * INTERVAL
        self.watch("time to pass", lambda: time.monotonic() > until)


def play(alarms: Sequence[str], topic_arns: Mapping[str, str]) -> None:
    checkout, *database = alarms
    title = f"Reminder: both engines watch one alarm, and repeat every {INTERVAL}s"
    _repeats(Scene(title, topic_arns), checkout)
    one_engine = {"sqs": topic_arns["sqs"]}
    _silence(Scene("A silence: a release is announced ahead of time", one_engine), checkout)
    _cascade(Scene("A cascade: one fault fires five alarms", one_engine), database)


def _repeats(scene: Scene, alarm: str) -> None:
    command, count = scene.timeline.command, scene.count
    scene.set_state(alarm, "ALARM")
    scene.watch("three from each engine", lambda: min(map(count, scene.inboxes)) >= 3)
    command("reminder", "ack", alarm, "--name", "sqs", "--note", "investigating")
    acknowledged = count("sqs") + len(scene.inboxes["sqs"].collect())
    scene.watch("the other engine to go on", lambda: count("step_functions") > acknowledged)
    status = command("reminder", "status", "--name", "sqs")
    expect("investigating" in status, "the status to show the acknowledgement")

    scene.set_state(alarm, "OK")
    scene.watch(
        "word that it cleared", lambda: all(count(engine, "OK") for engine in scene.inboxes)
    )
    sent = count("step_functions")
    scene.watch_a_while()
    expect(count("sqs") == acknowledged, "no reminder after the acknowledgement")
    expect(count("step_functions") == sent, "no reminder after the alarm cleared")
    scene.timeline.show("", "no more reminders", "green")


def _silence(scene: Scene, alarm: str) -> None:
    held = ("--prefix", "checkout-", "--for", "30s", "--note", "release")
    scene.timeline.command("reminder", "silence", *held, "--name", "sqs")
    scene.set_state(alarm, "ALARM")
    scene.watch_a_while()
    expect(scene.count("sqs") == 0, "no notification during the silence")
    scene.timeline.show("", "silence, until it ends", "green")
    scene.watch("a notification once it has ended", lambda: scene.count("sqs"))
    scene.set_state(alarm, "OK")
    scene.watch("word that it cleared", lambda: scene.count("sqs", "OK"))


def _cascade(scene: Scene, alarms: Sequence[str]) -> None:
    received = scene.inboxes["sqs"].received
    scene.set_state(alarms[0], "ALARM")
    scene.watch("the first alarm, at once", lambda: received)
    for alarm in alarms[1:]:
        scene.set_state(alarm, "ALARM")
    scene.watch(
        "one message for the rest", lambda: all(alarm in received[-1].body for alarm in alarms)
    )
    expect(len(received) == 2, "two messages in all")
    (message,) = re.findall(r"--message (\w+)", received[-1].body)
    answer = scene.timeline.command("reminder", "ack", "--message", message, "--name", "sqs")
    expect(all(alarm in answer for alarm in alarms), "one command to acknowledge them all")
