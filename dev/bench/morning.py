"""The morning rise on EC2's default metrics, through the deployed handler.

Run as `python -m dev.bench.morning`.
"""

import logging
from statistics import fmean
from typing import NamedTuple

from dev.bench.report import Figure, report
from dev.sim.cloud import Cloud
from dev.sim.loads import office_day
from dev.sim.scaler.traffic import carry
from dev.sim.scaler.world import MONDAY, World

_DAYS, _RUNS = 3, 4


class Days(NamedTuple):
    overloaded: list[int]  # Minutes, on each day.
    hours: float

    def __str__(self) -> str:
        minutes = f"mean {fmean(self.overloaded):.1f}, worst {max(self.overloaded)}"
        return f"{minutes} min; {self.hours:.0f} h"


def _run(first_seed: int, *, forecast: bool, counted: bool) -> Days:
    with Cloud(MONDAY, latency=0.05) as cloud:
        world = World(cloud)
        world.deploy(warmup=600, forecast=forecast)
        world.add_fleet(4, 26, detailed_monitoring=False)
        world.add_group()
        days = [office_day(first_seed + day) for day in range(_DAYS)]
        carried = [carry(world, day.loads, day.requests if counted else ()) for day in days]
    return Days([day.overloaded_minutes for day in carried], sum(day.hours for day in carried))


def _runs(*, forecast: bool, counted: bool) -> Days:
    runs = [_run(_DAYS * run, forecast=forecast, counted=counted) for run in range(_RUNS)]
    return Days([day for run in runs for day in run.overloaded], fmean(run.hours for run in runs))


def main() -> None:
    logging.disable()
    plain = _runs(forecast=False, counted=False)
    by_cpu = _runs(forecast=True, counted=False)
    counted = _runs(forecast=True, counted=True)
    worst, dearer = max(counted.overloaded), counted.hours / plain.hours
    beaten = sum(by_cpu.overloaded) < sum(plain.overloaded)
    figures = [
        Figure("forecast = false", str(plain)),
        Figure("The forecast, on CPU alone", str(by_cpu), "fewer minutes", beaten),
        Figure("With request counts", str(counted), "<= 5 min a day", worst <= 5),
        Figure("  hours / those of forecast = false", f"{dearer:.3f}", "<= 1.05", dearer <= 1.05),
    ]
    report(f"Overloaded minutes a day in {_RUNS} runs, and hours paid in each", figures)


if __name__ == "__main__":
    main()
