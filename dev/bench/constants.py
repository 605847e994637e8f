"""How much the scaler's cost depends on its constants: each is changed by a third, up and down.

Two days of each trace say little about the daily pattern. A replay has no request counts and no
symptoms, so their constants are not varied.

It takes about 12 minutes, so `make bench` runs it only by name.
Run as `python -m dev.bench.constants [FOLDER OF TRACES]`.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from statistics import geometric_mean
from types import ModuleType
from unittest.mock import patch

from alarmloop.scaler.core import recent
from alarmloop.scaler.core.sizing import demand, forecast, limits, load, recommend
from alarmloop_cli.replay import deployed
from alarmloop_cli.replay.loop import floor_hours, simulate
from dev.bench.report import Figure, report
from dev.bench.scaling import FAST, SLOW, Case, public_traces

_MINUTES = 2 * 24 * 60  # Of each trace.
_FACTORS = (2 / 3, 4 / 3)
# Those that bear on a fleet that is scaled by CPU alone.
_CONSTANTS = {
    forecast: "EXCEEDED LEARNING_RATE MEMORY JUMP LEAST_JUMP JUMP_HEADROOM STEADY_WITHIN"
    " STEADY_AFTER JUMP_TAKES REPEATS",
    load: "HIDDEN_LOAD",
    recent: "REMEMBERED_FOR SUSTAINED_OVER",
    demand: "MARGIN",
    recommend: "PLAIN_HEADROOM",
    limits: "DIP_LASTS DIP_SHARE",
}

Change = Callable[[float], AbstractContextManager[object]]


def _scaled(values: Sequence[float], which: int, factor: float) -> tuple[float, ...]:
    return tuple(value * factor if index == which else value for index, value in enumerate(values))


def _constant(module: ModuleType, name: str, factor: float) -> AbstractContextManager[object]:
    return patch.object(module, name, getattr(module, name) * factor)


def _span(which: int, factor: float) -> AbstractContextManager[object]:
    return patch.object(forecast, "SPANS", _scaled(forecast.SPANS, which, factor))


def _first_weight(which: int, factor: float) -> AbstractContextManager[object]:
    first = forecast.Forecast(weights=_scaled(forecast.Inputs(), which, factor))
    return patch.object(deployed, "SizingMemory", partial(demand.SizingMemory, forecast=first))


def _changes() -> Iterator[tuple[str, Change]]:
    for module, names in _CONSTANTS.items():
        for name in names.split():
            yield name, partial(_constant, module, name)
    for which in range(len(forecast.SPANS)):
        yield f"SPANS[{which}]", partial(_span, which)
    for which, (name, weight) in enumerate(forecast.Inputs()._asdict().items()):
        if weight:
            yield f"The first weight of {name}", partial(_first_weight, which)


def _mean_cost(case: Case, traces: Sequence[Sequence[float]]) -> float:
    world, demands = case.world, [case.demand(values)[:_MINUTES] for values in traces]
    return geometric_mean(
        simulate(needed, world, deployed.Deployed(case.settings, world)).cost
        / floor_hours(needed, world)
        for needed in demands
    )


def main() -> None:
    traces = list(public_traces(__doc__).values())
    if not traces:
        return
    usual = {case: _mean_cost(case, traces) for case in (FAST, SLOW)}
    figures = []
    for name, change in _changes():
        moves = []
        for factor in _FACTORS:
            with change(factor):
                moves += [_mean_cost(case, traces) / cost - 1 for case, cost in usual.items()]
        measured = ", ".join(f"{move:+.1%}" for move in moves)
        figures.append(Figure(name, measured, "within 2%", max(map(abs, moves)) < 0.02))
    report("The mean cost with a third less (fast, slow) and a third more (fast, slow)", figures)


if __name__ == "__main__":
    main()
