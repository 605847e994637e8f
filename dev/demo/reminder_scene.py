"""An alarm fires; one engine's reminders are acknowledged, the other's run until it clears."""

import time
from collections.abc import Callable, Mapping
from typing import Any

import boto3

from dev.demo.screen import Timeline, expect, wait_for
from dev.pilot import Inbox

INTERVAL = 10  # As in examples/demo.


def play(alarm: str, topic_arns: Mapping[str, str]) -> None:
    inboxes = {engine: Inbox(arn) for engine, arn in topic_arns.items()}
    timeline = Timeline(f"Reminder: both engines watch one alarm, and repeat every {INTERVAL}s")

    def count(engine: str, state: str = "ALARM") -> int:
        return sum(one.attributes["state"] == state for one in inboxes[engine].received)

    def watch(what: str, reached: Callable[[], bool]) -> None:
        def check() -> bool:
            for engine, inbox in inboxes.items():
                for notification in inbox.collect():
                    timeline.show(engine, notification.subject)
            return reached()

        wait_for(what, check, seconds=6 * INTERVAL, pause=0.3)

    def set_state(state: str, reason: str, style: str) -> None:
        timeline.show("CloudWatch", f"{alarm} goes to {state}", style)
        cloudwatch: Any = boto3.client("cloudwatch")
        cloudwatch.set_alarm_state(AlarmName=alarm, StateValue=state, StateReason=reason)

    set_state("ALARM", "12 errors in 10 seconds", "bold red")
    watch("three notifications from each engine", lambda: min(map(count, inboxes)) >= 3)
    timeline.command("reminder", "ack", alarm, "--name", "sqs", "--note", "investigating")
    acknowledged = count("sqs") + len(inboxes["sqs"].collect())
    expect(alarm in timeline.command("reminder", "status", "--name", "step_functions"), "a status")
    watch("the other engine to go on", lambda: count("step_functions") >= acknowledged + 1)
    why = timeline.command("reminder", "why", alarm, "--name", "sqs")
    expect("investigating" in why, "`why` to show the acknowledgement")

    set_state("OK", "no errors in 10 seconds", "bold green")
    watch("word that it cleared", lambda: all(count(engine, "OK") for engine in inboxes))
    sent, quiet_until = count("step_functions"), time.monotonic() + 1.5 * INTERVAL
    watch("a quiet spell", lambda: time.monotonic() > quiet_until)
    expect(count("sqs") == acknowledged, "no reminder after the acknowledgement")
    expect(count("step_functions") == sent, "no reminder after the alarm cleared")
    timeline.show("", "no more reminders", "green")
