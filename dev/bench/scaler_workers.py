"""Queue workers over a working day, through the deployed handler and under target tracking."""

import logging
import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from alarmloop.durations import MINUTE
from dev.bench.report import Figure, report
from dev.sim.cloud import Cloud
from dev.sim.scaler.sqs import Queue
from dev.sim.scaler.workers import BEFORE_STOP, Workers, random_jobs
from dev.sim.scaler.world import MONDAY, World

SEEDS = range(5)
WORKERS, JOBS_AN_HOUR, DAY_HOURS = 20, 24, 10
EVENING_HOURS, NIGHT_HOURS = 2, 2
IN_TIME = 6 * MINUTE

Policy = Callable[[World, Queue], Callable[[], object]]  # Gives what to do each minute.


class Day(NamedTuple):
    jobs: int
    killed: int
    in_time: int
    paid_seconds: float
    work_seconds: float
    on_at_night: int


def scaler(**settings: object) -> Policy:
    def deploy(world: World, _: Queue) -> Callable[[], object]:
        world.deploy({"00": "sqs:jobs,PerInstance=1"}, min_instances=0, **settings)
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


def run_day(policy: Policy, seed: int) -> Day:
    with Cloud(MONDAY, latency=0.05) as cloud:
        world = World(cloud)
        world.add_fleet(0, WORKERS, detailed_monitoring=False)
        queue = world.sqs.create("jobs")
        jobs = random_jobs(seed, cloud.now, DAY_HOURS, JOBS_AN_HOUR)
        workers, act = Workers(world, queue, jobs), policy(world, queue)
        running = []
        for _ in range((DAY_HOURS + EVENING_HOURS + NIGHT_HOURS) * 60):
            world.pass_minute()
            act()
            running.append(len(world.running))
    return Day(
        jobs=len(jobs),
        killed=workers.killed,
        in_time=sum(workers.waits.get(job, math.inf) <= IN_TIME for job in jobs),
        paid_seconds=workers.paid_seconds,
        work_seconds=sum(job.seconds for job in jobs),
        on_at_night=max(running[-NIGHT_HOURS * 60 :]),
    )


def figures(name: str, days: list[Day], *, has_targets: bool) -> list[Figure]:
    total = Day(*map(sum, zip(*days, strict=True)))
    in_time = [day.in_time / day.jobs for day in days]
    paid = [day.paid_seconds / day.work_seconds for day in days]
    share, ratio = total.in_time / total.jobs, total.paid_seconds / total.work_seconds
    night = max(day.on_at_night for day in days)
    rows = [
        ("jobs killed", f"{total.killed} of {total.jobs:,}", "0", not total.killed),
        ("started in 6 minutes", f"{share:.1%} (worst {min(in_time):.1%})", "95%", share >= 0.95),
        (
            "paid hours for an hour's work",
            f"{ratio:.2f} (worst {max(paid):.2f})",
            "1.45",
            ratio <= 1.45,
        ),
        ("instances on at night", str(night), "0", not night),
    ]
    return [
        Figure(f"{name}: {what}", measured, *((target, met) if has_targets else ()))
        for what, measured, target, met in rows
    ]


def main() -> None:
    logging.disable()
    rows = []
    for number, (name, policy) in enumerate(POLICIES.items()):
        rows += figures(name, [run_day(policy, seed) for seed in SEEDS], has_targets=number == 0)
    report(f"{WORKERS} queue workers, {len(SEEDS)} days", rows)


if __name__ == "__main__":
    main()
