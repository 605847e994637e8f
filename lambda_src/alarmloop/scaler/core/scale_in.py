"""Which of the guards apply now, to the fleet and to each instance."""

from collections.abc import Iterator
from statistics import median_low

from alarmloop.durations import MINUTE, format_duration
from alarmloop.scaler.core.datapoints import LONGEST_LAG
from alarmloop.scaler.core.fleet import Fleet, Instance, Phase
from alarmloop.scaler.core.guards import Block, Guard
from alarmloop.scaler.core.score import Score
from alarmloop.scaler.core.settings import Settings

# Unless max_step_in is set, a scale-in takes at most this share of the fleet in this time.
LIMIT_SHARE, LIMIT_WINDOW = 0.25, 10 * MINUTE
LIMIT_AT_LEAST = 2
IDLE_CPU = 10  # Percent.
CLEARLY_BUSIER = 1.5  # Times the CPU of the others, with IDLE_CPU on top.
MOST_FAILED_HOOKS = 2  # A broken before_stop would otherwise take every worker out of service.


def fleet_blocks(settings: Settings, fleet: Fleet, score: Score, now: float) -> Iterator[Block]:
    """The gravest first."""
    if settings.in_maintenance(now):
        yield Guard.MAINTENANCE.because()
    if fleet.memory.all_unhealthy:
        yield Guard.ALL_UNHEALTHY.because()
    yield from fleet.faults
    yield from fleet.checks.faults
    runs = [fleet.records[one.id].hook for one in fleet.phases[Phase.FINISHING]]
    if (failed := sum(bool(run and run.keeps_running) for run in runs)) >= MOST_FAILED_HOOKS:
        yield Guard.HOOKS_FAILING.because(failed)
    for part in score.slots:
        if part.blind:
            yield Guard.BLIND.because(part.signal.slot.id, part.note)
    if not any(part.signal.rule or part.blind for part in score.slots):
        yield Guard.NO_ALARM.because()
    if fleet.arriving or fleet.lost:
        yield Guard.STARTING.because()
    yield from (part.signal.behind for part in score.slots if part.signal.behind)
    # A deployment may have taken some out, and a scale-in could then take all the others.
    for one in fleet.serving:
        if one.groups and set(one.groups.values()) != {"ready"}:
            yield Guard.OUT_OF_ROTATION.because(one.id)
            break


def rate_limit(fleet: Fleet, now: float) -> tuple[int, Block]:
    """The fewest instances that a scale-in may leave now. A fall in load may be a passing fault."""
    recent = fleet.sizes.highest(now - LIMIT_WINDOW)
    allowed = max(LIMIT_AT_LEAST, int(recent * LIMIT_SHARE))
    return min(recent - allowed, len(fleet.serving)), Guard.RATE_LIMIT.because(allowed)


def instance_block(settings: Settings, fleet: Fleet, one: Instance, now: float) -> Block | None:
    """Why a running instance must not be stopped, whoever asks."""
    record = fleet.records[one.id]
    if record.outside_start and (left := one.launched_at + settings.outside_start_grace - now) > 0:
        return Guard.OUTSIDE_START.because(format_duration(left))
    if one.protected:
        return Guard.PROTECTED.because()
    if record.backoff_until > now:
        return Guard.STOP_REFUSED.because(record.problem or "it is tried again later")
    if record.hook and (record.hook.name, record.hook.state) == ("before_stop", "refused"):
        return Guard.HOOK_REFUSED.because(record.hook.detail)
    return fleet.checks.blocks.get(one.id)


def serving_cpu(fleet: Fleet) -> dict[str, float]:
    """A datapoint from before an instance began to serve shows its boot, not its work."""
    found = fleet.checks.cpu or {}
    return {key: cpu for key, (at, cpu) in found.items() if at >= fleet.records[key].since}


def busy_blocks(settings: Settings, fleet: Fleet, score: Score, now: float) -> dict[str, Block]:
    """With neither a load balancer nor a hook, only CPU can tell that a stop would end no job."""
    if fleet.checks.cpu is None or settings.hooks.before_stop:
        return {}
    cpu = serving_cpu(fleet)
    if _sees_work_in_progress(score):
        # Load that is spread evenly will move to the rest. The busiest is judged by the others.
        others = sorted(cpu.values())[:-1]
        limit, unknown = IDLE_CPU + CLEARLY_BUSIER * median_low(others or [0.0]), {}
    else:
        limit = IDLE_CPU
        unknown = {
            one.id: Guard.CPU_PENDING.because()
            for one in fleet.serving
            if one.id not in cpu and now - fleet.records[one.id].since < LONGEST_LAG
        }
    return unknown | {key: Guard.BUSY.because(one) for key, one in cpu.items() if one > limit}


def _sees_work_in_progress(score: Score) -> bool:
    """A total such as visible messages says nothing of the jobs that workers already hold."""
    return any(
        not part.signal.slot.total or (part.signal.slot.per_instance and part.share)
        for part in score.slots
    )
