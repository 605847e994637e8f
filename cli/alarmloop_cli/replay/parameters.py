"""The argument and options of `alarmloop scaler replay`, as `--help` describes them."""

from pathlib import Path
from typing import Annotated, Any

import typer

from alarmloop_cli import times
from alarmloop_cli.replay.loop import World
from alarmloop_cli.replay.options import MAX_TRIALS
from alarmloop_cli.replay.trace.numbers import Decimal

MAX_FLEET = 10_000
DEFAULT_SINCE = "14d"
_TAG, _FILE = "A fleet in your account", "A trace file"
_FLEET, _SCALER = "The fleet, for every policy", "alarmloop's settings"


def _option(heading: str, spelling: str, text: str, **more: Any) -> Any:  # noqa: ANN401
    name, _, metavar = spelling.partition(" ")
    return typer.Option(name, metavar=metavar or None, help=text, rich_help_panel=heading, **more)


TraceFile = Annotated[
    Path | None,
    typer.Argument(metavar="TRACE", help="A file of load over time, in place of --tag."),
]
Chart = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Draw the run, as .png, .svg or .pdf.")
]

Tags = Annotated[
    list[str] | None,
    _option(_TAG, "--tag KEY=VALUE", "The instances with this tag. Repeat it to require more."),
]
Since = Annotated[
    str | None,
    _option(
        _TAG,
        "--since TIME",
        f"The start, up to 63d back: {times.PAST_FORMS}",
        show_default=DEFAULT_SINCE,
    ),
]

Column = Annotated[
    str | None,
    _option(
        _FILE,
        "--column NAME",
        "Which of several series: a heading, a column's number, a CloudWatch Id or label, or "
        "Prometheus labels, as in job=web,code=200.",
    ),
]
DecimalMark = Annotated[
    Decimal | None,
    _option(
        _FILE,
        "--decimal point|comma",
        "The decimal mark, if 1,234 could be either.",
        case_sensitive=False,
    ),
]
Fleet = Annotated[
    int | None,
    _option(
        _FILE,
        "--fleet N",
        "Instances, running or stopped.",
        min=1,
        max=MAX_FLEET,
        show_default=str(World.fleet),
    ),
]
Peak = Annotated[
    float | None,
    _option(
        _FILE,
        "--peak N",
        "Scale the load so that its 99th percentile needs this many instances.",
        show_default="half the fleet",
    ),
]

Minimum = Annotated[
    int | None,
    _option(_FLEET, "--min N", "The fewest that run.", min=1, show_default=str(World.minimum)),
]
Boot = Annotated[
    str,
    _option(
        _FLEET, "--boot DURATION", "From a start until it serves, 1m to 60m. It is also the warmup."
    ),
]
Drain = Annotated[
    str, _option(_FLEET, "--drain DURATION", "Paid for after it leaves service, 1m to 60m.")
]
Lag = Annotated[
    str, _option(_FLEET, "--lag DURATION", "Until a minute's CPU can be read, 1m to 10m.")
]
Period = Annotated[
    str | None,
    _option(
        _FLEET,
        "--period DURATION",
        "The CPU metric's period, 1m to 5m.",
        show_default=f"the fleet's own, or {World.period}m",
    ),
]
TargetCpu = Annotated[
    float,
    _option(
        _FLEET,
        "--target-cpu PERCENT",
        "Demand is the fleet that keeps CPU here, 1 to 100. It does not set cpu_target.",
    ),
]
ShortfallPrice = Annotated[
    float, _option(_FLEET, "--shortfall-price N", "What a missing instance costs, in running ones.")
]

Assignments = Annotated[
    list[str] | None,
    _option(_SCALER, "--set NAME=VALUE", "Change one of the settings below. Repeat it for more."),
]
Slots = Annotated[
    list[str] | None,
    _option(_SCALER, "--slot NN=TEXT", "Set a slot, on a built-in CPU alarm file."),
]
Ranges = Annotated[
    list[str] | None,
    _option(
        _SCALER,
        "--try NAME=A,B,C",
        f"Run each value, and print the cheapest as tfvars. Repeat it for up to {MAX_TRIALS} "
        "combinations.",
    ),
]
Tune = Annotated[
    bool, _option(_SCALER, "--tune", "Try a range of scale_in_threshold and scale_in_delay.")
]
