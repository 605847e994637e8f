"""What `history` and `report` read, with 45,000 episodes of 500 alarms over 90 days.

A report also reads the period before its own. Memory is that of the command and the simulation.
"""

import io
import json
import random
import resource
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest.mock import patch

import boto3
from typer.testing import CliRunner

from alarmloop.durations import DAY, HOUR, MINUTE
from alarmloop.reminder.core.alarm import Definition, Kind, State, Transition
from alarmloop.reminder.core.episode import Episode
from alarmloop.reminder.core.history import EntryKind, HistoryEntry, Log, Summary
from alarmloop.reminder.handler import load_settings
from alarmloop.reminder.services.dynamodb import history
from alarmloop_cli.deployment import Deployment
from alarmloop_cli.reminder.commands import app
from dev.bench.report import Figure, report
from dev.sim.reminder.config import MAIN
from dev.sim.reminder.stack import Stack, simulated
from dev.sim.scaler.world import MONDAY

EPISODES, ALARMS, DAYS = 45_000, 500, 90
# From the smallest to the largest, since only the peak of memory so far can be measured.
COMMANDS = [
    "history alarm-7 --since 1h",
    "history alarm-7 --since 60d",
    "history --since 1h",
    "history --since 61d --until 60d",
    "report --since 7d --by team",
    "report --since 30d --by team",
    "report --since 90d --by team",
]


class Direct(Deployment):
    """Invokes the simulated function, and counts how often."""

    stack: Stack
    invocations = 0

    def _invoke(self, command: str, payload: bytes) -> Any:  # noqa: ANN401
        self.invocations += 1
        return {"Payload": io.StringIO(json.dumps(self.stack.invoke(json.loads(payload))))}


def fill(stack: Stack) -> None:
    """Saves each episode as the function does when one ends."""
    settings, dice = load_settings(), random.Random(0)
    for number in range(EPISODES):
        stack.cloud.run_until(MONDAY + (number + 1) * DAYS * DAY / EPISODES)
        alarm, end = dice.randrange(ALARMS), stack.cloud.now
        start = end - min(dice.lognormvariate(7, 1.5), 20 * DAY)
        name, arn = f"{number:012x}", settings.home.arn(f"alarm-{alarm}")
        times = range(int(start), int(end), HOUR)[:20]
        log = tuple(
            HistoryEntry(at, EntryKind.NOTIFICATION, name, MAIN, count)
            for count, at in enumerate(times, 1)
        )
        answered_at = min(end, start + dice.uniform(1, 30) * MINUTE)
        summary = Summary(name, arn, start, len(log), end, State.OK, answered_at, "ana")
        episode = Episode(
            *(name, arn, "", start, Transition(State.ALARM, start, ""), Definition(Kind.METRIC)),
            tags={"team": f"team-{alarm % 8}", "env": "production"},
            history_pending=(summary._replace(clock=(int(start),)),),
            log=log,
        )
        history.save_pending(settings, episode)
        cleared = HistoryEntry(end, EntryKind.NOTICE, name, MAIN, note="cleared")
        history.save_log(settings, Log(arn, (cleared,)))


def peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1024**2 if sys.platform == "darwin" else 1024)


def measure(stack: Stack, command: str, folder: Path, baseline: float) -> Figure:
    deployment, table = Direct(boto3.Session(), "bench", ""), stack.tables.history
    deployment.stack, table.items_read = stack, 0
    output = folder / ("out.html" if command.startswith("report") else "out.csv")
    with (
        patch("alarmloop_cli.report.command.find", return_value=deployment),
        patch("alarmloop_cli.reminder.history.find", return_value=deployment),
    ):
        result = CliRunner().invoke(app, [*command.split(), "--output", str(output)])
    assert result.exit_code == 0, result
    return Figure(
        command,
        f"{deployment.invocations} invocations, {table.items_read:,} items read, "
        f"{peak_megabytes() - baseline:.0f} MB more memory",
    )


def main() -> None:
    with simulated(MONDAY) as stack, tempfile.TemporaryDirectory() as folder:
        stack.sweep_every = DAYS * DAY
        stack.apply()
        fill(stack)
        baseline = peak_megabytes()
        figures = [measure(stack, command, Path(folder), baseline) for command in COMMANDS]
        report(f"A history table of {len(stack.tables.history.items):,} items", figures)


if __name__ == "__main__":
    main()
