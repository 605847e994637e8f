"""A comparison as tables or JSON, and the progress on the way to it."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict

from rich.progress import Progress

from alarmloop.durations import MINUTE, format_duration
from alarmloop_cli.output import console, print_table, say
from alarmloop_cli.replay.compare import Comparison
from alarmloop_cli.replay.options import in_terraform, tfvars

_TRIALS_SHOWN = 15
_SECONDS_BETWEEN_LINES = 5


def as_json(comparison: Comparison, tried: Sequence[str]) -> dict[str, object]:
    policies = {
        name: asdict(outcome.figures) | ({"goal": outcome.goal} if outcome.goal else {})
        for name, outcome in comparison.policies.items()
    }
    document: dict[str, object] = {"floor": comparison.floor, "policies": policies}
    if tried:
        document["trials"] = [
            {"settings": {name: in_terraform(settings, name) for name in tried}} | asdict(figures)
            for settings, figures in comparison.trials
        ]
        document["tfvars"] = tfvars(comparison.settings, tried)
    return document


def print_comparison(comparison: Comparison, *, tuned: bool) -> None:
    world, outcomes = comparison.world, comparison.policies.values()
    say(
        f"{format_duration(len(comparison.demand) * MINUTE)} of load on up to {world.fleet} "
        f"instances. Just enough of them would cost {comparison.floor:,.0f} hours: the floor."
    )
    say()
    lines = {
        "Minutes overloaded": "{overloaded_minutes:,}",
        "Cost": "{cost:,.0f}",
        "Cost / floor": "{cost_over_floor:.2f}",
        "Hours paid": "{instance_hours:,.0f}",
        "Hours missing": "{shortfall_hours:,.1f}",
        "Starts": "{starts:,}",
        "Minutes in ALARM": "{alarm_minutes:,}",
        "Time with too few": "{under_timeshare:.1f}%",
        "Time with too many": "{over_timeshare:.1f}%",
        "Mean instances missing": "{under_accuracy:,.2f}",
        "Mean instances spare": "{over_accuracy:,.2f}",
        "Jitter an hour": "{jitter:+,.1f}",
    }
    rows = [
        [label, *(form.format(**asdict(outcome.figures)) for outcome in outcomes)]
        for label, form in lines.items()
    ]
    ours = "best trial" if tuned else "as set"
    goals = (f"{outcome.goal}% CPU" if outcome.goal else ours for outcome in outcomes)
    rows.append(["Setting", *goals])
    print_table(["", *comparison.policies], rows, right=list(comparison.policies))
    say()
    say("A minute is overloaded when over 1% of its load finds no CPU.")
    say(f"Cost is the instance-hours paid, plus {world.shortfall_price:g} for each hour missing.")
    say("The peers are models of documented rules, each at its best setting for this trace.")


def print_trials(comparison: Comparison, tried: Sequence[str]) -> None:
    rows = [
        [
            *(json.dumps(in_terraform(settings, name)).strip('"') for name in tried),
            f"{figures.cost:,.0f}",
            f"{figures.cost_over_floor:.3f}",
            f"{figures.overloaded_minutes:,}",
            f"{figures.starts:,}",
        ]
        for settings, figures in comparison.trials[:_TRIALS_SHOWN]
    ]
    headers = [*tried, "Cost", "Cost / floor", "Overloaded", "Starts"]
    say()
    print_table(headers, rows, right=headers)
    say()
    say(f"# The cheapest of {len(comparison.trials)} trials, for terraform.tfvars")
    for line in tfvars(comparison.settings, tried).splitlines():
        say(line)


@contextmanager
def showing_progress() -> Iterator[Callable[[float], None]]:
    """Yields a function that advances a bar on a terminal, or logs a line now and then."""
    screen = console(stderr=True)
    last_line = time.monotonic()
    with Progress(console=screen, transient=True, disable=not screen.is_terminal) as bar:
        task = bar.add_task("Replaying", total=1)

        def advance(fraction: float) -> None:
            nonlocal last_line
            bar.advance(task, fraction)
            if bar.disable and time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
                last_line = time.monotonic()
                say(f"Replaying: {bar.tasks[0].percentage:.0f}%", stderr=True)

        yield advance
