"""Queue workers over a working day, through the deployed handler and under target tracking.

Paid hours run from a start until the instance has stopped. The queue is kinder than SQS: its counts
are exact, and a killed job returns at once. A job's wait runs to its last start.
"""

import logging
import math
import operator
from collections import deque
from collections.abc import Callable
from functools import reduce
from statistics import fmean, quantiles
from typing import NamedTuple

from alarmloop.durations import HOUR, MINUTE
from dev.bench.report import Figure, report
from dev.sim.cloud import Cloud
from dev.sim.scaler.sqs import Queue
from dev.sim.scaler.workers import BEFORE_STOP, Job, Workers, burst_of_jobs, random_jobs
from dev.sim.scaler.world import MONDAY, World

SEEDS = range(5)
DAY_HOURS, NIGHT_HOURS = 10, 2
IN_TIME, AT_ONCE = 6 * MINUTE, 10

Policy = Callable[[World, Queue], Callable[[], object]]  # Gives what to do each minute.


class Shape(NamedTuple):
    name: str
    workers: int
    jobs: Callable[[int], list[Job]]  # Of one day, by seed.
    evening_hours: int  # From the last arrival until all should be off.
    paid_at_most: float | None = None  # With the hook.


def _bursts(seed: int) -> list[Job]:
    hours = range(0, DAY_HOURS, 2)
    starts = {hour: MONDAY + hour * HOUR + 10 * MINUTE + 13 * seed for hour in hours}
    return [
        job for hour in hours for job in burst_of_jobs(10 * seed + hour, starts[hour], 40, (3, 12))
    ]


SHAPES = (
    Shape("Steady", 20, lambda seed: random_jobs(seed, MONDAY, DAY_HOURS, 24), 2, 1.45),
    Shape("Bursts", 40, _bursts, 0, 2.3),
    Shape("Renders", 30, lambda seed: random_jobs(seed, MONDAY, DAY_HOURS, 8, (5, 180)), 4),
)


class Day(NamedTuple):
    jobs: int
    killed: int
    in_time: int
    waits: list[float]
    paid_seconds: float
    work_seconds: float
    on_at_night: int


def scaler(spare: int = 0, **settings: object) -> Policy:
    def deploy(world: World, _: Queue) -> Callable[[], object]:
        world.deploy({"00": f"sqs:jobs,PerInstance=1,Spare={spare}"}, min_instances=0, **settings)
        return world.invoke

    return deploy


def target_tracking(world: World, queue: Queue) -> Callable[[], object]:
    """Returns a policy of one message for each instance, which stops the oldest, busy or not."""
    seen: deque[int] = deque([0] * 17, maxlen=17)  # The newest two have not reached CloudWatch.

    def step() -> None:
        seen.append(queue.waiting + queue.in_flight)
        backlog, now, running = list(seen)[:-2], world.cloud.now, world.running
        if min(backlog[-3:]) > len(running):
            stopped = [machine for machine in world.fleet if machine.at(now).state == "stopped"]
            for machine in stopped[: backlog[-1] - len(running)]:
                machine.start(now)
        elif max(backlog) < 0.7 * len(running) and len(world.serving) == len(running):
            oldest = sorted(running, key=lambda machine: machine.at(now).launched_at)
            for machine in oldest[: len(running) - backlog[-1]]:
                machine.stop(now)

    return step


POLICIES = {
    "With before_stop": scaler(hooks={"before_stop": BEFORE_STOP}),
    "Without a hook": scaler(),
    "Target tracking (a model)": target_tracking,
}


def run_day(policy: Policy, seed: int, shape: Shape = SHAPES[0]) -> Day:
    with Cloud(MONDAY, latency=0.05) as cloud:
        world = World(cloud)
        world.add_fleet(0, shape.workers, detailed_monitoring=False)
        queue = world.sqs.create("jobs")
        jobs = shape.jobs(seed)
        workers, act = Workers(world, queue, jobs), policy(world, queue)
        running = []
        for _ in range((DAY_HOURS + shape.evening_hours + NIGHT_HOURS) * 60):
            world.pass_minute()
            act()
            running.append(len(world.running))
    return Day(
        jobs=len(jobs),
        killed=workers.killed,
        in_time=sum(workers.waits.get(job, math.inf) <= IN_TIME for job in jobs),
        waits=list(workers.waits.values()),
        paid_seconds=workers.paid_seconds,
        work_seconds=sum(job.seconds for job in jobs),
        on_at_night=max(running[-NIGHT_HOURS * 60 :]),
    )


def _sum(days: list[Day]) -> Day:
    return Day(*(reduce(operator.add, values) for values in zip(*days, strict=True)))


def spare_figures() -> list[Figure]:
    rows = []
    for spare in (0, 2):
        policy = scaler(spare, hooks={"before_stop": BEFORE_STOP})
        total = _sum([run_day(policy, seed) for seed in SEEDS])
        at_once = fmean(wait <= AT_ONCE for wait in total.waits)
        waits = f"mean {fmean(total.waits):.0f} s, p95 {quantiles(total.waits, n=20)[-1]:.0f} s"
        paid = f"{total.paid_seconds / total.work_seconds:.2f} paid hours for an hour's work"
        measured = f"{at_once:.0%} at once; {waits}; {paid}; {total.killed} killed"
        rows.append(Figure(f"Spare={spare}", measured))
    return rows


def figures(name: str, shape: Shape, days: list[Day]) -> list[Figure]:
    total = _sum(days)
    share, ratio = total.in_time / total.jobs, total.paid_seconds / total.work_seconds
    worst = max(day.paid_seconds / day.work_seconds for day in days)
    night, most = max(day.on_at_night for day in days), shape.paid_at_most
    ours, hooked = POLICIES[name] is not target_tracking, "before_stop" in name
    rows = [
        ("jobs killed", f"{total.killed} of {total.jobs:,}", ours and ("0", not total.killed)),
        ("started in 6 minutes", f"{share:.1%}", hooked and ("95%", share >= 0.95)),
        (
            "paid hours for an hour's work",
            f"{ratio:.2f} (worst {worst:.2f})",
            hooked and most and (str(most), ratio <= most),
        ),
        ("instances on at night", str(night), ours and ("0", not night)),
    ]
    return [Figure(f"{name}: {what}", measured, *(target or ())) for what, measured, target in rows]


def main() -> None:
    logging.disable()
    for shape in SHAPES:
        rows = []
        for name, policy in POLICIES.items():
            rows += figures(name, shape, [run_day(policy, seed, shape) for seed in SEEDS])
        report(f"{shape.name}: {shape.workers} queue workers, {len(SEEDS)} days", rows)
    report("Steady, with before_stop: how long jobs wait", spare_figures())


if __name__ == "__main__":
    main()
