"""How the scaler compares with tuned peers, whether it settles, and how a replay scales.

The scaler has no request counts here. Five of the public traces have rows five minutes apart, which
hide shorter bursts.

One rule was made after the held-out traces had been seen: a scale_in_threshold above 0.91 narrows
the margin that a scale-in leaves. It bears only on the case TIGHT.

Run as `python -m dev.bench.scaling [FOLDER OF TRACES]`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from alarmloop.scaler.core.settings import Settings
from alarmloop_cli.replay.compare import compare
from alarmloop_cli.replay.figures import Figures
from alarmloop_cli.replay.loop import World, demand_of
from alarmloop_cli.replay.options import settings_for
from alarmloop_cli.replay.peers import PEERS
from alarmloop_cli.replay.trace.read import read_trace
from dev.bench.report import Figure, report
from dev.example_trace import web_shop_csv
from dev.sim.loads import SHAPES, generate, web_shop
from dev.sim.stability import WORLDS, step_response

_DEFAULT_FOLDER = Path(__file__).resolve().parents[3] / "shared" / "scaler" / "traces"
_SOURCES = """\
No traces in {folder}.
Give a folder of timestamp,value files. docs/benchmarks.md says where the public ones come from.
"""
_CHOSEN_ON = ("asg", "azure", "elb", "nasa")  # The other traces had no say in any constant.


class Case(NamedTuple):
    name: str
    world: World
    assignments: tuple[str, ...]
    target: float  # For the mean cost over the floor.
    worst_target: float | None = None  # For the cost over each trace's best peer.

    @property
    def settings(self) -> Settings:
        return settings_for(self.world, [], self.assignments)

    def demand(self, values: Sequence[float]) -> Sequence[float]:
        return demand_of(values, self.world.fleet / 2, self.world)


FAST = Case("Fast", World(), (), 1.51)
TIGHT = Case("Fast, scale_in_threshold = 0.95", World(), ("scale_in_threshold=0.95",), 1.45, 1.02)
SLOW = Case("Slow", World(period=5, boot=10, drain=5), (), 1.62)


class _Result(NamedTuple):
    ours: Figures
    peers: dict[str, Figures]  # Each at its best setting.

    @property
    def best_peer(self) -> Figures:
        return min(self.peers.values(), key=lambda figures: figures.cost)


def public_traces(description: str | None) -> dict[str, Sequence[float]]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", nargs="?", type=Path, default=_DEFAULT_FOLDER)
    folder = parser.parse_args().folder
    paths = sorted(folder.glob("*.csv"))
    if not paths:
        print(_SOURCES.format(folder=folder))
    return {path.stem: read_trace(path).values for path in paths}


def _results(case: Case, traces: Mapping[str, Sequence[float]]) -> dict[str, _Result]:
    results = {}
    for name, values in traces.items():
        policies = compare(case.demand(values), case.world, [case.settings]).policies
        peers = {peer: policies[peer].figures for peer in PEERS}
        results[name] = _Result(policies["alarmloop"].figures, peers)
    return results


def _mean(figures: Iterable[Figures]) -> float:
    return geometric_mean(run.cost_over_floor for run in figures)


def _means(name: str, results: Collection[_Result]) -> Figure:
    ours, best = (
        _mean(result.ours for result in results),
        _mean(result.best_peer for result in results),
    )
    peers = [_mean(result.peers[peer] for result in results) for peer in PEERS]
    theirs = ", ".join(f"{mean:.3f}" for mean in peers)
    measured = f"{ours:.3f}; best peers {best:.3f}; each {theirs}"
    return Figure(name, measured, "under each peer", ours < min(peers))


def _each_trace(results: Mapping[str, _Result], most: float | None = None) -> Iterator[Figure]:
    for name, result in results.items():
        ours, peer = result.ours, result.best_peer
        yield Figure(
            f"  {name}",
            f"{ours.cost_over_floor:.3f} / {peer.cost_over_floor:.3f} = {ours.cost / peer.cost:.3f}"
            f"; overloaded {ours.overloaded_minutes:,} / {peer.overloaded_minutes:,} min",
            f"<= {most}" if most else "",
            ours.cost <= most * peer.cost if most else None,
        )


def _on_traces(case: Case, traces: Mapping[str, Sequence[float]]) -> list[Figure]:
    results = _results(case, traces)
    mean = _mean(result.ours for result in results.values())
    starts = sum(result.ours.starts for result in results.values())
    share = starts / sum(result.peers["hpa"].starts for result in results.values())
    held_out = [result for name, result in results.items() if not name.startswith(_CHOSEN_ON)]
    chosen_on = [result for name, result in results.items() if name.startswith(_CHOSEN_ON)]
    parts = {"all": list(results.values()), "chosen on": chosen_on, "held out": held_out}
    return [
        Figure(case.name, f"{mean:.3f}", f"<= {case.target}", mean <= case.target),
        *(_means(f"  mean: {name}", part) for name, part in parts.items() if part),
        Figure("  starts / the tuned HPA's", f"{share:.2f}", "< 0.60", share < 0.6),
        *_each_trace(results, case.worst_target),
    ]


def _on_made_up_loads() -> list[Figure]:
    results = _results(FAST, {shape.__name__: generate(shape, days=4, seed=2) for shape in SHAPES})
    return [_means("Made-up loads, fast", results.values()), *_each_trace(results)]


def _stability() -> list[Figure]:
    figures = []
    for name, world in WORLDS.items():
        responses = [step_response(world, noise) for noise in (0, 0.03)]
        reversals = sum(response.reversals for response in responses)
        measured = (
            f"{reversals} (caught up in {max(response.catch_up for response in responses)} min)"
        )
        figures.append(Figure(f"Reversals: {name}", measured, "0", reversals == 0))
    return figures


def _seconds_and_megabytes(lines: Iterable[str]) -> tuple[float, float]:
    """Returns the whole command's memory and its CPU time, which other work hardly changes."""
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as trace:
        trace.writelines(lines)
        trace.flush()
        program = Path(sys.executable).with_name("alarmloop")
        command = [str(program), "scaler", "replay", trace.name, "--json"]
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise SystemExit("the replay failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e3
    )


def _every_second(days: int) -> Iterator[str]:
    start = datetime(2026, 3, 2, tzinfo=UTC)
    for minute, load in enumerate(generate(web_shop, days)):
        for second in range(minute * 60, minute * 60 + 60):
            yield f"{start + timedelta(seconds=second):%Y-%m-%d %H:%M:%S},{load:07.2f}\n"


def _speed() -> list[Figure]:
    seconds, megabytes = _seconds_and_megabytes([web_shop_csv(30)])
    dense_seconds, dense_megabytes = _seconds_and_megabytes(_every_second(20))
    long_seconds, long_megabytes = _seconds_and_megabytes([web_shop_csv(300)])
    slower, larger = long_seconds / seconds, long_megabytes / megabytes
    return [
        Figure("30 days with peers: CPU time", f"{seconds:.1f} s", "< 30 s", seconds < 30),
        Figure("30 days with peers: memory", f"{megabytes:.0f} MB", "< 300 MB", megabytes < 300),
        Figure("300 days / 30 days: time", f"{slower:.1f}", "<= 12", slower <= 12),
        Figure("300 days / 30 days: memory", f"{larger:.1f}"),
        Figure("20 days by the second, 48 MB", f"{dense_seconds:.0f} s, {dense_megabytes:.0f} MB"),
    ]


def main() -> None:
    speed = _speed()  # First: a child's peak memory starts from its parent's.
    traces = public_traces(__doc__)
    figures = [
        figure for case in (FAST, TIGHT, SLOW) if traces for figure in _on_traces(case, traces)
    ]
    report(
        f"Cost / floor, ours and the best peer's (each peer: {', '.join(PEERS)})",
        figures + _on_made_up_loads() + _stability() + speed,
    )


if __name__ == "__main__":
    main()
