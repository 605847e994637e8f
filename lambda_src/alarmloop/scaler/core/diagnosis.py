"""Finds which conditions hold: the guards before a tick plans, and the problems after it."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from statistics import median_low
from typing import NamedTuple

from alarmloop.durations import MINUTE, format_duration
from alarmloop.scaler.core.conditions import (
    AFTER_15M,
    NEVER,
    Condition,
    Finding,
    and_more,
    dated,
    problems,
)
from alarmloop.scaler.core.fleet import hooks
from alarmloop.scaler.core.fleet.actions import Guards, Plan
from alarmloop.scaler.core.fleet.census import emptied_groups
from alarmloop.scaler.core.fleet.model import (
    ARRIVING,
    ActionKind,
    Fleet,
    Instance,
    InstanceRecord,
    Phase,
    Stall,
    StopChecks,
    group_name,
)
from alarmloop.scaler.core.fleet.selection import IDLE_CPU
from alarmloop.scaler.core.settings import Mode, Settings
from alarmloop.scaler.core.signals.datapoints import LONGEST_LAG
from alarmloop.scaler.core.signals.score import Messages, Score
from alarmloop.scaler.core.sizing.demand import Demand
from alarmloop.scaler.core.sizing.limits import Size
from alarmloop.scaler.core.sizing.symptoms import GROWTH_LIMIT

MOST_FAILED_HOOKS = 2  # A broken before_stop would otherwise take every worker out of service.
MOST_FAILED_STARTS = 2  # In a row. One alone may have had a fault of its own.
CLEARLY_BUSIER = 1.5  # Times the CPU of the others, with IDLE_CPU on top.
CHECKS_HOLD_FOR = 20 * MINUTE  # Longer than late data keeps a tick from checking again.
NEXT_STEP_WITHIN = 20 * MINUTE  # The rate limit and the reserve for dips hold a step no longer.

_NOT_STOPPED = tuple(phase for phase in Phase if phase is not Phase.STOPPED)


class Diagnosis(NamedTuple):
    guards: Guards  # With the rate limit, if it applied.
    problems: list[str]
    stall: Stall | None
    found_at: Mapping[str, float]
    mending: list[str]  # Those of the problems that need nobody's attention.


def find_guards(settings: Settings, mode: Mode, fleet: Fleet, score: Score, now: float) -> Guards:
    # A drain ends requests. It proves nothing of the jobs that an instance takes from a queue.
    if settings.has_queue:
        finished = _messages(score) == Messages()  # None waiting, in flight or delayed.
        otherwise = ". Otherwise its queue must be empty, as a target group does not wait for jobs"
    else:
        finished = fleet.balanced
        otherwise = ". If all its work is requests, you can put the fleet in a target group instead"
    proven = finished or bool(settings.hooks.before_stop)
    by_instance: dict[str, Finding] = {}
    if not (proven or settings.allow_undrained_stops):
        on = (instance.id for instance in fleet.instances if instance.state == "running")
        by_instance = {key: Condition.UNDRAINED.found(otherwise, instance=key) for key in on}
    elif not proven and mode.follows_score:
        by_instance = _busy(fleet, score, now)
    records, checks = fleet.records, fleet.checks
    for instance in fleet.having(*_NOT_STOPPED):
        if guard := _instance_guard(settings, instance, records[instance.id], checks, now):
            by_instance[instance.id] = guard
    return Guards(list(_fleet_guards(settings, mode, fleet, score)), by_instance)


def diagnose(
    settings: Settings,
    mode: Mode,
    fleet: Fleet,
    demand: Demand,
    wanted: Size,
    guards: Guards,
    plan: Plan,
    now: float,
) -> Diagnosis:
    if limit := wanted.limited_by("rate_limit"):
        rate_limit = Finding(Condition.RATE_LIMIT, limit.words)
        guards = guards._replace(of_fleet=[*guards.of_fleet, rate_limit])
    findings = [*guards.of_fleet, *_of_fleet(fleet, guards, now), *_of_slots(fleet, demand.formula)]
    if not mode.pause:
        findings += [*demand.findings, *_of_growth(settings, fleet, wanted, plan)]
    if not (mode.pause or mode.maintenance or settings.observe_only):
        findings += _of_departures(settings, fleet, guards, demand.formula)
    if mode.follows_score and not settings.observe_only:
        findings += _of_surplus(settings, mode, fleet, demand, guards, wanted, plan, now)
    findings, found_at = dated(findings, fleet.memory.found_at, now)

    serving = len(fleet.serving)
    low = mode.follows_score and demand.score < settings.scale_in_threshold
    would_shrink = wanted.value < serving or (low and serving > mode.minimum)
    stall = None
    if would_shrink and not mode.maintenance:
        stall = _follow_stall(settings, fleet, guards, plan, now)
    surplus = (finding for finding in findings if finding.condition is Condition.OVERSIZED)
    descending = serving < fleet.counts.size_before and demand.direction == "in"
    stepped_lately = now - fleet.counts.changed_at < NEXT_STEP_WITHIN
    mending = problems(surplus, now) if descending and stepped_lately else []
    if stall is None:
        return Diagnosis(guards, problems(findings, now), None, found_at, mending)
    lasting = [*problems(findings, now, stall.checked_at), *stall.problems]
    return Diagnosis(guards, list(dict.fromkeys(lasting)), stall, found_at, mending)


def _fleet_guards(settings: Settings, mode: Mode, fleet: Fleet, score: Score) -> Iterator[Finding]:
    """Yields the gravest first."""
    if mode.maintenance:
        yield Condition.MAINTENANCE.found()
    if fleet.memory.all_unhealthy:
        yield Condition.ALL_UNHEALTHY.found()
    yield from fleet.failed_reads
    yield from _failed_checks(settings, fleet.checks)
    runs = [fleet.records[instance.id].hook for instance in fleet.phases[Phase.FINISHING]]
    if (failing := sum(map(hooks.stop_hook_failing, runs))) >= MOST_FAILED_HOOKS:
        yield Condition.HOOKS_FAILING.found(failing)
    for part in score.slots:
        # With no instance serving, a per-instance slot has nothing to report on.
        if part.blind and (part.signal.alarms or part.signal.fault):
            yield Condition.BLIND.found(part.signal.slot.id, part.note)
    if not any(part.signal.rule or part.blind for part in score.slots):
        yield Condition.NO_ALARM.found()
    if fleet.arriving or fleet.lost:
        yield Condition.STARTING.found()
    yield from (part.signal.doubt for part in score.slots if part.signal.doubt)
    # A deployment may have taken some out, and a scale-in could then take all the others.
    for instance in fleet.having(Phase.WITHDRAWN, Phase.SERVING):
        if not instance.ready_in_all_groups:
            withdrawn = fleet.records[instance.id].phase is Phase.WITHDRAWN
            why = ", as something else deregistered it" if withdrawn else ""
            yield Condition.OUT_OF_ROTATION.found(instance.id, why)
            break


def _messages(score: Score) -> Messages | None:
    """Returns what the fleet's queues hold together, or None unless each has been read."""
    queues = [part.signal.queue for part in score.slots if part.signal.slot.head == "sqs"]
    read = [queue for queue in queues if queue is not None]
    return Messages(*map(sum, zip(*read, strict=True))) if read and read == queues else None


def _failed_checks(settings: Settings, checks: StopChecks) -> list[Finding]:
    if checks.cpu_fault and settings.allow_undrained_stops and not settings.hooks.before_stop:
        return [*checks.failed_reads, Condition.CPU_UNREAD.found(checks.cpu_fault)]
    return list(checks.failed_reads)


def _instance_guard(
    settings: Settings, instance: Instance, record: InstanceRecord, checks: StopChecks, now: float
) -> Finding | None:
    """Returns why an instance must not be stopped, whoever asks."""
    key = instance.id
    grace_ends = instance.launched_at + settings.outside_start_grace if record.outside_start else 0
    if (grace_left := max(grace_ends, record.left_alone_until) - now) > 0:
        return Condition.OUTSIDE_START.found(format_duration(grace_left), instance=key)
    if instance.protected:
        return Condition.PROTECTED.found(instance=key)
    if record.backoff_until > now:
        why = record.failure.words if record.failure else "it is tried again later"
        return Condition.STOP_REFUSED.found(why, instance=key)
    if record.hook and hooks.stop_hook_refused(record.hook):
        return Condition.HOOK_REFUSED.found(record.hook.detail, instance=key)
    if instance.state != "running":
        return None
    if key in checks.other_groups:
        return Condition.OTHER_GROUP.found(checks.other_groups[key], instance=key)
    if key in checks.classic_balancers:
        return Condition.CLASSIC_BALANCER.found(checks.classic_balancers[key], instance=key)
    if key in checks.ecs_clusters:
        return Condition.ECS_NODE.found(checks.ecs_clusters[key], instance=key)
    if instance.type in checks.types_with_disks:
        return Condition.INSTANCE_STORE.found(instance=key)
    return None


def _busy(fleet: Fleet, score: Score, now: float) -> dict[str, Finding]:
    """Returns those that CPU shows to be at work, where the user allows a stop without proof."""
    if fleet.checks.cpu is None:
        return {}
    cpu, guards = fleet.serving_cpu, {}
    if _sees_work_in_progress(score):
        # Load that is spread evenly will move to the rest. The busiest is compared with the others.
        others = sorted(cpu.values())[:-1]
        busy_above = IDLE_CPU + CLEARLY_BUSIER * median_low(others or [0.0])
    else:
        busy_above = IDLE_CPU
        for key in (instance.id for instance in fleet.serving):
            if key not in cpu and now - fleet.records[key].since < LONGEST_LAG:
                guards[key] = Condition.CPU_PENDING.found(instance=key)
    for key, percent in cpu.items():
        if percent > busy_above:
            guards[key] = Condition.BUSY.found(percent, instance=key)
    return guards


def _sees_work_in_progress(score: Score) -> bool:
    """Returns False if all slots are totals, such as visible messages, that miss running jobs."""
    return any(
        not part.signal.slot.total or (part.signal.slot.per_instance and part.share)
        for part in score.slots
    )


def _of_fleet(fleet: Fleet, guards: Guards, now: float) -> Iterator[Finding]:
    """Yields what is wrong with the fleet, whatever size it should have."""
    for arn in fleet.missing_groups:
        yield Condition.GROUP_MISSING.found(arn)
    for arn in emptied_groups(fleet, now):
        yield Condition.GROUP_EMPTIED.found(group_name(arn))
    if not fleet.records:
        yield Condition.NO_INSTANCES.found()
    for instance in fleet.instances:
        for words in instance.bad_tags:
            yield Condition.BAD_TAG.found(instance.id, words, instance=instance.id)
    for key, record in fleet.records.items():
        if (run := record.hook) and hooks.stop_hook_refused(run):
            yield Condition.HOOK_REFUSED.found(run.detail, instance=key)
        elif run and hooks.stop_hook_failing(run):
            yield Condition.HOOK_FAILED.found(key, hooks.describe(run), instance=key)
    for instance in fleet.having(Phase.UNHEALTHY, Phase.RETIRING, Phase.FINISHING):
        guard = guards.by_instance.get(instance.id)
        # The first of these two ends by itself, and the second is a problem already.
        if guard and guard.condition not in (Condition.OUTSIDE_START, Condition.HOOK_REFUSED):
            yield Condition.STRANDED.found(instance.id, guard.words, instance=instance.id)


def _of_slots(fleet: Fleet, score: Score) -> Iterator[Finding]:
    for part in score.slots:
        if spent := part.signal.out_of_credits:
            yield Condition.OUT_OF_CREDITS.found(part.signal.slot.id, and_more(spent))
    if (messages := _messages(score)) and messages.waiting:
        # PerInstance may count those that wait, so a worker need hold only one for each slot.
        each = min(1, *(part.signal.slot.per_instance or 1 for part in score.slots))
        if messages.in_flight < int(each * fleet.capacity(Phase.SERVING, Phase.FINISHING)):
            yield Condition.QUEUE_UNTAKEN.found(*messages[:2], len(fleet.serving))


def _of_growth(settings: Settings, fleet: Fleet, wanted: Size, plan: Plan) -> Iterator[Finding]:
    """Yields what keeps the fleet from growing."""
    capped = wanted.limited_by("max_running") or wanted.limited_by("max_instances")
    if capped and capped.asked > fleet.size:
        yield Condition.AT_MAXIMUM.found(settings.max_instances)
    doubtful = _last_resorts(fleet)
    if plan.shortage:
        yield plan.shortage
    elif doubtful and wanted.value > fleet.size - len(doubtful):
        yield Condition.ZONE_FAILING.found(doubtful[0])
    elif fleet.memory.failed_starts >= MOST_FAILED_STARTS and wanted.value > len(fleet.serving):
        yield Condition.STARTS_FAILING.found(fleet.memory.failed_starts)


def _last_resorts(fleet: Fleet) -> list[str]:
    """Returns the zone of each instance that was started in a failed zone, for want of others."""
    failed_at = fleet.memory.zones_failed_at
    # Once these fail their own checks, the zone's failure is newer than their start.
    known = Condition.ZONE_FAILING.code in fleet.memory.found_at
    return [
        instance.zone
        for instance in fleet.having(*ARRIVING)
        if instance.zone in failed_at
        and (known or fleet.records[instance.id].started_at >= failed_at[instance.zone])
    ]


def _of_departures(
    settings: Settings, fleet: Fleet, guards: Guards, score: Score
) -> Iterator[Finding]:
    """Yields each instance that should soon be off. A deregistration delay is an hour at most."""
    phases = [Phase.DRAINING, Phase.RETIRING, Phase.STOPPING]
    if not (settings.hooks.timeout or (_messages(score) or Messages()).in_flight):
        phases.append(Phase.FINISHING)  # No timeout will end its hook, and no job explains it.
    for instance in fleet.having(*phases):
        key, record = instance.id, fleet.records[instance.id]
        if key not in guards.by_instance:
            yield Condition.SLOW_TO_LEAVE.found(key, record.phase, instance=key, since=record.since)


def _of_surplus(
    settings: Settings,
    mode: Mode,
    fleet: Fleet,
    demand: Demand,
    guards: Guards,
    wanted: Size,
    plan: Plan,
    now: float,
) -> Iterator[Finding]:
    """Yields a finding if far more run than are needed, unless that is the user's own choice."""
    long_delay = settings.scale_in_delay >= AFTER_15M.seconds and wanted.limited_by("delay")
    if demand.load is None or long_delay or settings.scale_in_threshold < 1 / GROWTH_LIMIT:
        return
    # A worker is needed until its job ends, however many jobs PerInstance would fit on one.
    in_flight = (_messages(demand.formula) or Messages()).in_flight
    at_work = min(len(fleet.phases[Phase.FINISHING]), in_flight)
    on = fleet.having(*_NOT_STOPPED)
    each = fleet.capacity(*_NOT_STOPPED) / len(on) if on else 1
    need = max(math.ceil(demand.load.instances / each), at_work, mode.minimum, 1)
    chosen = sum(guard.condition.patience is NEVER for guard in guards.by_instance.values())
    if fleet.running - chosen > GROWTH_LIMIT * need:
        counts = Counter(fleet.records[instance.id].phase for instance in on)
        phases = ", ".join(f"{count} {phase}" for phase, count in counts.items())
        since = fleet.memory.found_at.get(Condition.OVERSIZED.code, demand.as_of(now))
        yield Condition.OVERSIZED.found(need, phases, plan.reason, since=since)


def _follow_stall(
    settings: Settings, fleet: Fleet, guards: Guards, plan: Plan, now: float
) -> Stall | None:
    """Returns the stall of a fleet that would scale in, or None if no guard holds it up.

    The checks before a stop are read only by a tick that gets past the guards of the whole fleet.
    What they found is remembered, because the alarm for problems fires only if every tick has one.
    """
    if not (guards.of_fleet or plan.kept) or plan.includes(ActionKind.DRAIN):
        return None
    earlier = fleet.memory.stall or Stall(now, now)
    if checked := [*plan.kept, *_failed_checks(settings, fleet.checks)]:
        return Stall(earlier.since, now, tuple(problems(checked, now, earlier.since)))
    return earlier if now - earlier.checked_at < CHECKS_HOLD_FOR else earlier._replace(problems=())
