"""A tick's memory, time and CPU at 100 and at 1,000 instances, with five per-instance slots.

Time in Lambda is calculated, as dev/sim/scaler/meter.py says. The fleet is steady, so no tick makes
the checks before a stop.
"""

import random
import resource
import sys
from statistics import fmean

from dev.bench.report import Figure, report
from dev.sim.cloud import Cloud
from dev.sim.scaler.meter import CALL_SECONDS, MEMORY_MB, Usage, metered_tick
from dev.sim.scaler.world import MONDAY, TIMEOUT, World, module_config

SLOTS = ("00", "01", "02", "03", "04")
TICKS = 30  # Two rounds of the full listing of alarms.


def run(size: int) -> tuple[list[Usage], list[Usage], int]:
    """Returns the ticks while alarms are being created, those after, and the state's size."""
    with Cloud(MONDAY, latency=CALL_SECONDS) as cloud:
        world, dice = World(cloud), random.Random(size)
        cpu = module_config()["alarm_files"]["00"]
        world.deploy(
            dict.fromkeys(SLOTS, "file:metric.yaml,Points=200,BaselineThreshold=0"),
            {slot: cpu | {"Namespace": "App", "MetricName": slot} for slot in SLOTS},
        )
        world.add_fleet(size)
        world.add_group()

        def publish(minute: float) -> None:
            for machine in world.fleet:
                for slot in SLOTS:
                    where = {"InstanceId": machine.id}
                    world.cloudwatch.publish("App", slot, where, minute, dice.uniform(50, 70))

        world.each_minute.append(publish)
        world.run(1)  # Makes the clients, as the first tick of a Lambda instance does.
        first = []
        while len(world.managed_alarms) < size * len(SLOTS):
            first.append(metered_tick(world))
        steady = [metered_tick(world) for _ in range(TICKS)]
        return first, steady, len(world.dynamodb.items["state", "state"]["packed"]["B"])


def main() -> None:
    _, small, _ = run(100)
    first, large, state_bytes = run(1000)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (1024**2 if sys.platform == "darwin" else 1024)
    ratio = fmean(usage.cpu for usage in large) / fmean(usage.cpu for usage in small)
    longest = max(usage.lambda_seconds for usage in first + large)
    figures = [
        Figure(
            "Peak memory, the fakes included",
            f"{megabytes:.0f} MB",
            f"{MEMORY_MB} MB",
            megabytes <= MEMORY_MB,
        ),
        Figure(
            "Longest tick in Lambda, calculated",
            f"{longest:.1f} s",
            f"{TIMEOUT / 4:.0f} s, a quarter of the timeout",
            longest <= TIMEOUT / 4,
        ),
        Figure(
            "Mean tick in Lambda, calculated",
            f"{fmean(usage.lambda_seconds for usage in large):.1f} s",
        ),
        Figure(
            "CPU against a tick at 100 instances", f"{ratio:.1f} times", "12 times", ratio <= 12
        ),
        Figure("Stored state", f"{state_bytes / 1024:.0f} KB", "400 KB", state_bytes < 400 * 1024),
        Figure("Ticks until all 5,000 alarms exist", str(len(first) + 1)),
    ]
    report("A scaler tick at 1,000 instances and five slots", figures)


if __name__ == "__main__":
    main()
