"""The `alarmloop scaler replay` command."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from alarmloop import clock
from alarmloop.durations import MINUTE, format_duration
from alarmloop_cli import times
from alarmloop_cli.cost.prices import NO_PRICE, PriceOption, basis, read_price
from alarmloop_cli.deployment import ProfileOption, RegionOption, aws_session
from alarmloop_cli.errors import UserError
from alarmloop_cli.output import JsonOption, print_json, say
from alarmloop_cli.replay import options, parameters
from alarmloop_cli.replay.loop import World, demand_of
from alarmloop_cli.replay.parameters import DEFAULT_SINCE, MAX_FLEET
from alarmloop_cli.replay.trace.numbers import Decimal
from alarmloop_cli.tags import tag_pairs

if TYPE_CHECKING:
    from alarmloop_cli.replay.trace.read import Trace

_CHART_FORMATS = (".png", ".svg", ".pdf")


def replay(
    file: parameters.TraceFile = None,
    tags: parameters.Tags = None,
    since: parameters.Since = None,
    column: parameters.Column = None,
    decimal: parameters.DecimalMark = None,
    fleet: parameters.Fleet = None,
    peak: parameters.Peak = None,
    minimum: parameters.Minimum = None,
    boot: parameters.Boot = f"{World.boot}m",
    drain: parameters.Drain = f"{World.drain}m",
    lag: parameters.Lag = f"{World.lag}m",
    period: parameters.Period = None,
    target_cpu: parameters.TargetCpu = World.target_cpu,
    shortfall_price: parameters.ShortfallPrice = World.shortfall_price,
    assignments: parameters.Assignments = None,
    slots: parameters.Slots = None,
    ranges: parameters.Ranges = None,
    tune: parameters.Tune = False,
    price: PriceOption = None,
    chart: parameters.Chart = None,
    as_json: JsonOption = False,
    profile: ProfileOption = None,
    region: RegionOption = None,
) -> None:
    """Show what the scaler would save, on past load.

    It runs the load through the deployed decisions, minute by minute. Beside them run models of EC2
    target tracking, the Kubernetes HPA and CloneSquad, each at its best CPU goal. It needs no
    deployment, and changes nothing.

    Examples:
      alarmloop scaler replay --tag role=web
      alarmloop scaler replay requests.csv --fleet 20 --price 0.096 --chart run.png
      alarmloop scaler replay --tag role=web --try cpu_target=60,70,80

    Trace files:
      A trace is the total load in any unit, such as requests, or CPU summed over
      the fleet. Each value holds until the next, so export idle minutes as 0.
      Times are dates or epoch numbers, in UTC unless they have a zone. A file of
      up to 50 MB and 500 days can be:
      - CSV with a time and a value, as from the CloudWatch console or Grafana.
      - JSON from `aws cloudwatch get-metric-data` or `get-metric-statistics`.
      - JSON from a Prometheus range query.

    Settings for --set and --try:
      cpu_target, scale_in_threshold, scale_in_delay, scale_out_delay,
      max_scale_in_percent, max_step_in, max_step_out, forecast and
      time_for_full_metric_refresh.

    Keys of --json:
      floor               Instance-hours of a fleet that always has just enough.
      always_on_usd       With a price: the whole fleet, never stopped.
      own_bill_usd        With a price: what alarmloop itself costs.
      fleet               With --tag: its types, and the hours that it ran.
      trials, tfvars      With --try or --tune: each trial, and the cheapest.
      policies            For each policy, the figures below.

    Figures:
      instance_hours      Hours paid: serving, booting and draining.
      usd                 With a price: what those hours cost.
      shortfall_hours     Hours missing: demand above the serving fleet.
      cost                Hours paid, plus hours missing at --shortfall-price.
      cost_over_floor     That cost, divided by the floor.
      overloaded_minutes  Minutes in which over 1% of the load found no CPU.
      alarm_minutes       Minutes in ALARM, for 2 of 2 datapoints at --target-cpu.
      starts              Instances started.
      under_accuracy      Mean instances missing, and over_accuracy those spare.
                          With _percent, they are relative to demand.
      under_timeshare     Percent of the time with too few, and over_timeshare
                          with too many.
      jitter              Instances added or removed in an hour, beyond demand's.
      goal                The CPU goal at which a model was cheapest.
    """
    # Imported here, so that the other commands start without them.
    from alarmloop_cli.progress import showing_progress
    from alarmloop_cli.replay import report
    from alarmloop_cli.replay.answer import Answer
    from alarmloop_cli.replay.compare import compare
    from alarmloop_cli.replay.fleet import complete_until, read_fleet

    if bool(file) == bool(tags):
        raise UserError("give either --tag KEY=VALUE, for a fleet in your account, or a TRACE file")
    of_file = {"--fleet": fleet, "--peak": peak, "--column": column, "--decimal": decimal}
    _refuse(of_file if tags else {"--since": since}, "a TRACE file" if tags else "--tag")
    world = World(
        boot=options.whole_minutes("--boot", boot, 60),
        drain=options.whole_minutes("--drain", drain, 60),
        lag=options.whole_minutes("--lag", lag, 10),
        period=options.whole_minutes("--period", period, 5) if period else World.period,
        target_cpu=_within("--target-cpu", target_cpu, 1, 100),
        shortfall_price=_within("--shortfall-price", shortfall_price, 0, 1_000_000),
    )
    hourly = read_price(price)
    ranges = options.ranges_to_try(ranges or [], assignments or [], tune=tune)
    trials = options.trials(options.settings_for(world, slots or [], assignments or []), ranges)
    if chart:
        _check_chart(chart)

    if file:
        world = _sized(world, fleet or World.fleet, minimum)
        busiest = world.fleet / 2 if peak is None else _within("--peak", peak, 0.1, MAX_FLEET)
        real, trace = None, _read_file(file, column, decimal)
        demand = demand_of(trace.values, busiest, world)
        notes = [
            basis(hourly) if hourly else NO_PRICE,
            f"The load is scaled so that its peak needs {busiest:g} of the {world.fleet} "
            "instances. --peak and --fleet set these.",
        ]
    else:
        start = times.moment(since or DEFAULT_SINCE, "--since", complete_until(clock.now()))
        real = read_fleet(aws_session(profile, region), tag_pairs(tags or ()), start, hourly)
        world = _sized(world, len(real.instances), minimum)
        world = replace(world, minimum=real.floor(world.minimum))
        world = world if period else replace(world, period=real.period)
        trace, demand = real.trace, [load * 100 / world.target_cpu for load in real.trace.values]
        notes, hourly = [*([basis(hourly)] if real.price else []), *trace.notes], real.price
    if len(demand) <= world.lag + world.period + world.boot:
        raise UserError(
            f"{file or '--since'}: the trace ends before an instance could be started and serve"
        )
    trials = [settings._replace(min_instances=world.minimum) for settings in trials]
    with showing_progress("Replaying") as advance:
        answer = Answer(compare(demand, world, trials, advance), hourly, real)

    tried = options.names_in(ranges)
    if as_json:
        print_json(report.as_json(answer, tried))
    else:
        timing = (
            f"A boot takes {world.boot}m and a drain {world.drain}m. --boot and --drain set these."
        )
        report.print_comparison(answer, [*notes, timing])
        if tried:
            report.print_trials(answer, tried)
    if chart:
        from alarmloop_cli.replay.chart import draw

        draw(answer.comparison, trace.start, file.name if file else " ".join(tags or ()), chart)


def _refuse(given: Mapping[str, object], belongs_to: str) -> None:
    for option, value in given.items():
        if value is not None:
            raise UserError(f"{option} is only for a replay of {belongs_to}")


def _sized(world: World, fleet: int, minimum: int | None) -> World:
    if minimum and minimum > fleet:
        raise UserError(f"--min {minimum} is more than the fleet, which has {fleet}")
    return replace(world, fleet=fleet, minimum=minimum or min(World.minimum, fleet))


def _read_file(file: Path, column: str | None, decimal: Decimal | None) -> "Trace":
    from alarmloop_cli.replay.trace.read import read_trace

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
    return trace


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
