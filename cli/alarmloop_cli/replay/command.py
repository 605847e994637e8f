"""The `alarmloop scaler replay` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from alarmloop.durations import MINUTE, format_duration
from alarmloop_cli.errors import UserError
from alarmloop_cli.output import JsonOption, print_json, say
from alarmloop_cli.replay import options
from alarmloop_cli.replay.loop import World, demand_of
from alarmloop_cli.replay.trace.numbers import Decimal

MAX_FLEET = 10_000
_CHART_FORMATS = (".png", ".svg", ".pdf")
_FILE, _FLEET, _SCALER = "Reading the trace", "The fleet, for every policy", "alarmloop's settings"


def _option(panel: str, text: str, *names: str, **more: Any) -> Any:  # noqa: ANN401
    return typer.Option(*names, help=text, rich_help_panel=panel, **more)


def replay(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="TRACE", help="Total load over time: CSV, or CloudWatch or Prometheus JSON."
        ),
    ],
    as_json: JsonOption = False,
    chart: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the run, as .png, .svg or .pdf.")
    ] = None,
    column: Annotated[
        str | None, _option(_FILE, "Which of several series: a name or a column's number.")
    ] = None,
    decimal: Annotated[
        Decimal | None,
        _option(_FILE, "The decimal mark, where 1,234 could be either.", case_sensitive=False),
    ] = None,
    fleet: Annotated[
        int, _option(_FLEET, "Instances, running or stopped.", min=1, max=MAX_FLEET)
    ] = World.fleet,
    minimum: Annotated[
        int, _option(_FLEET, "The fewest that run.", "--min", min=1)
    ] = World.minimum,
    peak: Annotated[
        float | None,
        _option(
            _FLEET,
            "Instances that the load's 99th percentile needs.",
            show_default="half the fleet",
        ),
    ] = None,
    boot: Annotated[str, _option(_FLEET, "From a start until it serves.")] = f"{World.boot}m",
    drain: Annotated[str, _option(_FLEET, "Paid after it leaves service.")] = f"{World.drain}m",
    lag: Annotated[str, _option(_FLEET, "Until a minute's CPU can be read.")] = f"{World.lag}m",
    period: Annotated[str, _option(_FLEET, "Of the CPU metric.")] = f"{World.period}m",
    target_cpu: Annotated[
        float, _option(_FLEET, "Above this percentage, instances count as missing.")
    ] = World.target_cpu,
    shortfall_price: Annotated[
        float, _option(_FLEET, "What a missing instance costs, in running ones.")
    ] = World.shortfall_price,
    slots: Annotated[
        list[str] | None,
        _option(_SCALER, "A slot, on a built-in CPU alarm.", "--slot", metavar="NN=METASTRING"),
    ] = None,
    assignments: Annotated[
        list[str] | None,
        _option(_SCALER, f"One of {', '.join(options.SETTINGS)}.", "--set", metavar="NAME=VALUE"),
    ] = None,
    ranges: Annotated[
        list[str] | None,
        _option(
            _SCALER, "Try each value, and print the best as tfvars.", "--try", metavar="NAME=A,B,C"
        ),
    ] = None,
    tune: Annotated[
        bool, _option(_SCALER, "Try a range of scale-in thresholds and delays.", "--tune")
    ] = False,
) -> None:
    """Run the scaler and three peers on a recorded load. Needs no AWS."""
    # Imported here, so that the other commands start without them.
    from alarmloop_cli.replay import report
    from alarmloop_cli.replay.compare import compare
    from alarmloop_cli.replay.trace.read import read_trace

    if minimum > fleet:
        raise UserError(f"--min {minimum} is more than --fleet {fleet}")
    world = World(
        fleet=fleet,
        minimum=minimum,
        boot=options.whole_minutes("--boot", boot, 60),
        drain=options.whole_minutes("--drain", drain, 60),
        lag=options.whole_minutes("--lag", lag, 10),
        period=options.whole_minutes("--period", period, 5),
        target_cpu=_within("--target-cpu", target_cpu, 1, 100),
        shortfall_price=_within("--shortfall-price", shortfall_price, 0, 1_000_000),
    )
    peak = fleet / 2 if peak is None else _within("--peak", peak, 0.1, MAX_FLEET)
    settings = options.settings_for(world, slots or [], assignments or [])
    ranges = options.ranges_to_try(ranges or [], assignments or [], tune=tune)
    trials, tried = options.trials(settings, ranges), options.names_in(ranges)
    if chart:
        _check_chart(chart)

    trace = read_trace(file, column, decimal)
    for note in trace.notes:
        say(note, stderr=True)
    if trace.step > MINUTE:
        say(
            f"The rows are {format_duration(trace.step)} apart, and each is held until the next. "
            "That hides shorter bursts and turns ramps into jumps, so a real fleet may be "
            "overloaded more or less often than is shown. Export one-minute data if you can.",
            stderr=True,
        )
    if len(trace.values) <= world.lag + world.period + world.boot:
        raise UserError(f"{file}: the trace ends before an instance could be started and serve")
    with report.showing_progress() as advance:
        comparison = compare(demand_of(trace.values, peak, world), world, trials, advance)

    if as_json:
        print_json(report.as_json(comparison, tried))
    else:
        report.print_comparison(comparison, tuned=bool(tried))
        if tried:
            report.print_trials(comparison, tried)
    if chart:
        from alarmloop_cli.replay.chart import draw

        draw(comparison, trace.start, file.name, chart)


def _within(option: str, value: float, least: float, most: float) -> float:
    if not least <= value <= most:
        raise UserError(f"{option} must be from {least:,} to {most:,}, not {value:g}")
    return value


def _check_chart(path: Path) -> None:
    """Refuses a path that cannot be written, before a run that may be long."""
    if path.suffix.lower() not in _CHART_FORMATS:
        raise UserError(f"--chart {path}: the name must end in {', '.join(_CHART_FORMATS)}")
    if not path.parent.is_dir():
        raise UserError(f"--chart {path}: there is no folder {path.parent}")
