"""A month of the scaler with default settings, from an hour of the handler's own calls."""

import random

from dev.bench.report import Figure, report
from dev.sim import prices
from dev.sim.cloud import Cloud
from dev.sim.scaler.meter import CALL_SECONDS, MEMORY_MB, metered_tick
from dev.sim.scaler.world import MONDAY, World

CLONESQUAD = {10: 22, 100: 59, 1000: 432}  # USD a month, calculated from its source.
HEALTH_ALARMS = 3
LOG_BYTES_A_TICK = 1200  # Lambda's own lines and the tick's, beside its metrics.


def monthly_cost(size: int) -> dict[str, float]:
    with Cloud(MONDAY, latency=CALL_SECONDS) as cloud:
        world, dice = World(cloud), random.Random(size)
        world.add_fleet(size)
        world.add_group()

        def vary(_: float) -> None:
            world.cpu_of = {machine.id: dice.uniform(55, 65) for machine in world.fleet}

        world.cpu = 60
        world.each_minute.append(vary)
        world.run(60)  # Until every alarm exists.
        table, cloudwatch = world.dynamodb, world.cloudwatch
        cloud.calls.clear()
        table.write_units = table.read_units = cloudwatch.metrics_fetched = 0
        ticks = [metered_tick(world) for _ in range(60)]

    calls = sum(
        count
        for (service, operation), count in cloud.calls.items()
        if service == "cloudwatch" and operation != "GetMetricData"
    )
    gb_seconds = sum(tick.lambda_seconds for tick in ticks) * MEMORY_MB / 1024
    log_gb = len(ticks) * (len(world.output) + LOG_BYTES_A_TICK) / 1e9
    hourly = {
        "metrics fetched": cloudwatch.metrics_fetched * prices.METRIC_FETCHED,
        "Lambda": gb_seconds * prices.LAMBDA_GB_SECOND + len(ticks) * prices.LAMBDA_REQUEST,
        "other": calls * prices.CLOUDWATCH_CALL
        + table.write_units * prices.DYNAMODB_WRITE_UNIT
        + table.read_units * prices.DYNAMODB_READ_UNIT
        + log_gb * prices.LOG_GB,
    }
    metrics = sum(len(line["_aws"]["CloudWatchMetrics"][0]["Metrics"]) for line in world.emitted)
    return {
        "alarms": (len(world.managed_alarms) + HEALTH_ALARMS) * prices.ALARM_MONTH,
        "own metrics": metrics * prices.CUSTOM_METRIC_MONTH,
        **{item: cost * prices.HOURS_A_MONTH for item, cost in hourly.items()},
    }


def main() -> None:
    figures = []
    for size, theirs in CLONESQUAD.items():
        costs = monthly_cost(size)
        total, parts = sum(costs.values()), (f"{item} {cost:.2f}" for item, cost in costs.items())
        figures.append(
            Figure(
                f"{size:,} instances",
                f"${total:.2f} ({', '.join(parts)})",
                f"${theirs / 2:.2f}, half of CloneSquad's",
                total <= theirs / 2,
            )
        )
    report("The scaler's cost a month", figures)


if __name__ == "__main__":
    main()
