"""How the scaler compares with tuned peers, whether it settles, and how a replay scales.

Run as `python -m dev.bench.scaling [FOLDER OF TRACES]`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

from alarmloop.scaler.core.settings import Settings
from alarmloop_cli.replay.compare import Comparison, compare
from alarmloop_cli.replay.loop import World, demand_of
from alarmloop_cli.replay.peers import PEERS
from alarmloop_cli.replay.trace.read import read_trace
from dev.bench.report import Figure, report
from dev.example_trace import web_shop_csv
from dev.sim.loads import SHAPES, generate
from dev.sim.stability import WORLDS, step_response

_DEFAULT_FOLDER = Path(__file__).resolve().parents[3] / "shared" / "scaler" / "traces"
_SOURCES = """\
No traces in {folder}, so only made-up loads are compared.
Give a folder of timestamp,value files. The published figures use these public ones:
  azure_vm_cpu_5min.csv  column cpu_usage of the Azure V2 aggregate in
                         github.com/alejandrofdez-us/DataCenter-Traces-Datasets
  elb_requests_5min.csv  data/realAWSCloudwatch/elb_request_count_8c0756.csv
                         in github.com/numenta/NAB
  nasa_http_1min.csv     NASA-HTTP, 6 to 15 July 1995, summed by the minute, from
                         github.com/reconfigurable-ml-pipeline/web-service-datasets
"""
_POLICIES = ("alarmloop", *PEERS)


def _compare(values: Sequence[float]) -> Comparison:
    world = World()
    return compare(demand_of(values, world.fleet / 2, world), world, [Settings()])


def _mean(comparisons: Sequence[Comparison], policy: str) -> float:
    return geometric_mean(one.policies[policy].figures.cost_over_floor for one in comparisons)


def _against_peers(name: str, comparisons: Sequence[Comparison]) -> Figure:
    ours, *peers = (_mean(comparisons, policy) for policy in _POLICIES)
    theirs = ", ".join(f"{mean:.3f}" for mean in peers)
    return Figure(
        f"{name}: mean cost / floor of each peer", theirs, f"> {ours:.3f}", ours < min(peers)
    )


def _on_traces(paths: Sequence[Path]) -> list[Figure]:
    comparisons = [_compare(read_trace(path).values) for path in paths]
    mean = _mean(comparisons, "alarmloop")
    figures = [
        Figure("Traces: mean cost / floor", f"{mean:.3f}", "<= 1.72", mean <= 1.72),
        _against_peers("Traces", comparisons),
    ]
    for path, comparison in zip(paths, comparisons, strict=True):
        ours, *peers = (comparison.policies[policy] for policy in _POLICIES)
        cost, starts = ours.figures.cost, ours.figures.starts
        ratio = cost / min(peer.figures.cost for peer in peers)
        most = max(50, int(1.5 * comparison.policies["target_tracking"].figures.starts))
        theirs = ", ".join(f"{peer.figures.cost:,.0f} ({peer.goal})" for peer in peers)
        figures += [
            Figure(f"{path.stem}: cost (floor)", f"{cost:,.0f} ({comparison.floor:,.0f})"),
            Figure("  each peer's cost (CPU setting)", theirs),
            Figure("  cost / best peer's", f"{ratio:.3f}", "<= 1.15", ratio <= 1.15),
            Figure("  starts", f"{starts:,}", f"<= {most:,}", starts <= most),
        ]
    return figures


def _on_made_up_loads() -> list[Figure]:
    comparisons = [_compare(generate(shape, days=4, seed=2)) for shape in SHAPES]
    figures = [
        Figure("Made-up loads: mean cost / floor", f"{_mean(comparisons, 'alarmloop'):.3f}"),
        _against_peers("Made-up loads", comparisons),
    ]
    for shape, comparison in zip(SHAPES, comparisons, strict=True):
        ours, *peers = (comparison.policies[policy].figures.cost for policy in _POLICIES)
        figures.append(
            Figure(f"  {shape.__name__}: cost / best peer's", f"{ours / min(peers):.3f}")
        )
    return figures


def _stability() -> list[Figure]:
    figures = []
    for name, world in WORLDS.items():
        responses = [step_response(world, noise) for noise in (0, 0.03)]
        reversals = sum(one.reversals for one in responses)
        measured = f"{reversals} (caught up in {max(one.catch_up for one in responses)} min)"
        figures.append(Figure(f"Reversals: {name}", measured, "0", reversals == 0))
    return figures


def _seconds_and_megabytes(days: int) -> tuple[float, float]:
    """Of the whole command. CPU time, which other work on the machine hardly changes."""
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "trace.csv"
        trace.write_text(web_shop_csv(days))
        program = Path(sys.executable).with_name("alarmloop")
        command = [str(program), "scaler", "replay", str(trace), "--json"]
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise SystemExit(f"the replay of {days} days failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e3
    )


def _speed() -> list[Figure]:
    seconds, megabytes = _seconds_and_megabytes(30)
    long_seconds, long_megabytes = _seconds_and_megabytes(300)
    slower, larger = long_seconds / seconds, long_megabytes / megabytes
    return [
        Figure("30 days with peers: CPU time", f"{seconds:.1f} s", "< 30 s", seconds < 30),
        Figure("30 days with peers: memory", f"{megabytes:.0f} MB", "< 300 MB", megabytes < 300),
        Figure("300 days / 30 days: time", f"{slower:.1f}", "<= 12", slower <= 12),
        Figure("300 days / 30 days: memory", f"{larger:.1f}"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=_DEFAULT_FOLDER)
    folder = parser.parse_args().folder
    paths = sorted(folder.glob("*.csv"))
    if not paths:
        print(_SOURCES.format(folder=folder))
    speed = _speed()  # First: a child's peak memory starts from its parent's.
    figures = (_on_traces(paths) if paths else []) + _on_made_up_loads() + _stability() + speed
    report(f"Scaling (peers in the order {', '.join(PEERS)})", figures)


if __name__ == "__main__":
    main()
