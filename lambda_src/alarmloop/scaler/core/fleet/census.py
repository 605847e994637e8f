"""Sorts the instances that are seen into a Fleet, and brings its memory up to date."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from statistics import median

from alarmloop.durations import DAY, HOUR, MINUTE
from alarmloop.scaler.core.fleet import hooks
from alarmloop.scaler.core.fleet.model import (
    ARRIVING,
    CAPACITY,
    UNREGISTERED,
    Event,
    EventKind,
    Fleet,
    FleetMemory,
    HookRun,
    Instance,
    InstanceRecord,
    Patching,
    Phase,
    Records,
)
from alarmloop.scaler.core.fleet.phases import Change, advance, enter, mark_unhealthy
from alarmloop.scaler.core.fleet.weights import Unit, Weights
from alarmloop.scaler.core.settings import Mode, Settings

ZONE_FAILURE_LASTS = HOUR
PATCHING_LASTS = 30 * MINUTE  # After a maintenance window, the size from before it is known.
SET_ASIDE_FOR = 30 * DAY
# A before_serving is overdue after twice the usual time from the end of a warm-up to service.
OVERDUE_AT_FIRST, OVERDUE_AT_LEAST = 10 * MINUTE, 5 * MINUTE

_BOOT_TIMES_KEPT = 9
# Looking an enum's member up is slow, and a replay does so for each instance in each minute.
_STOPPED, _SERVING, _PHASES = Phase.STOPPED, Phase.SERVING, tuple(Phase)


def take_census(
    settings: Settings,
    mode: Mode,
    instances: Sequence[Instance],
    earlier: FleetMemory,
    now: float,
    bystanders: Sequence[Instance] = (),
    evenly: bool | None = None,
) -> Fleet:
    """Returns the fleet. `bystanders` are excluded from it, but take a share of its load.

    `evenly` is how the target groups say that they spread the load, if they do say.
    """
    records: dict[str, InstanceRecord] = {}
    changes: dict[str, Change] = {}
    for instance in instances:
        record = earlier.records.get(instance.id) or _returning(instance, earlier)
        if record is None or not _at_rest(instance, record):
            change = advance(settings, instance, record, now)
            changes[instance.id] = _overdue(settings, change, earlier, now)
            record = changes[instance.id].record
        records[instance.id] = record

    # Patching makes instances look unhealthy, so a maintenance window suspends that judgement.
    ailments = {
        key: change.ailment
        for key, change in changes.items()
        if change.ailment and not mode.maintenance
    }
    # Unhealthy instances stop counting, unless that would leave none. Then the fault is more
    # likely in what they share, and a load balancer sends traffic to all of them.
    all_unhealthy = bool(ailments) and all(
        key in ailments for key, record in records.items() if record.phase is _SERVING
    )
    verdicts = {}
    for key, ailment in ailments.items():
        if not all_unhealthy:
            verdicts[key] = mark_unhealthy(key, records[key], ailment, now)
            records[key] = verdicts[key].record
        elif records[key].phase is not _SERVING:
            records[key] = enter(records[key], _SERVING, now)

    news = [*changes.items(), *verdicts.items()]
    events = [change.event for _, change in news if change.event]
    dropped = [(key, change.dropped_from) for key, change in news]
    # An instance that is no longer seen was terminated, or has left the fleet.
    dropped += [
        (key, earlier.records[key].phase) for key in earlier.records.keys() - records.keys()
    ]
    if all_unhealthy and not earlier.all_unhealthy:
        # One more is started, to find out whether the fault is shared.
        dropped.append((min(ailments), _SERVING))
        events.append(Event(EventKind.UNHEALTHY, tuple(ailments), "all look unhealthy at once"))

    phases: dict[Phase, list[Instance]] = {phase: [] for phase in _PHASES}
    for instance in instances:
        phases[records[instance.id].phase].append(instance)
    weights = _weigh(settings, instances, bystanders, evenly, earlier.weights)
    fleet = Fleet(
        earlier._replace(records=records, weights=weights, all_unhealthy=all_unhealthy),
        phases,
        lost=[earlier.weights.of(key) for key, phase in dropped if phase is _SERVING],
        failed_starts=[earlier.weights.of(key) for key, phase in dropped if phase in ARRIVING],
        events=events,
    )
    to_cancel = {**earlier.to_cancel, **_given_up(fleet, earlier, changes)}
    return fleet._replace(memory=_remember(mode, fleet, earlier, now)._replace(to_cancel=to_cancel))


def emptied_groups(fleet: Fleet, now: float) -> list[str]:
    """Returns the groups that lack most of the instances that belong in them."""
    expected = fleet.having(Phase.SERVING, Phase.WITHDRAWN) + [
        instance
        for instance in fleet.phases[Phase.WARMING]
        if (record := fleet.records[instance.id]).outside_start and record.may_join(now)
    ]

    def missing_from(group: str) -> int:
        return sum(instance.groups[group] in UNREGISTERED for instance in expected)

    groups = expected[0].groups if expected else ()
    return [group for group in groups if 2 * missing_from(group) > len(expected)]


def _weigh(
    settings: Settings,
    instances: Sequence[Instance],
    bystanders: Sequence[Instance],
    evenly: bool | None,
    earlier: Weights,
) -> Weights:
    by_vcpus = settings.counts_vcpus

    def weight_of(instance: Instance) -> float:
        if not instance.type:
            return earlier.of(instance.id) * earlier.unit.weight
        return instance.weight or (instance.vcpus if by_vcpus else 1)

    known = {instance.id: weight for instance in instances if (weight := weight_of(instance))}
    beside = [weight for instance in bystanders if (weight := weight_of(instance))]
    unit = min([*known.values(), *beside], default=1) if by_vcpus else 1
    in_vcpus = by_vcpus and not any(instance.weight for instance in instances)
    exponent = earlier.exponent if by_vcpus else None
    # Workers take what they can carry. Of others, CPU is believed before a target group's word.
    balanced = any(instance.groups for instance in instances)
    if settings.has_queue or not (by_vcpus or balanced):
        evenly = False
    elif exponent is not None or evenly is None:
        evenly = earlier.even or not earlier.mixed
    return Weights(
        Unit(unit, "vCPUs" if in_vcpus else "units"),
        {key: weight / unit for key, weight in known.items() if weight != unit},
        even=evenly,
        exponent=exponent,
        bystander=min(beside, default=0) / unit,
    )


def _at_rest(instance: Instance, record: InstanceRecord) -> bool:
    """Returns True where `advance` would change nothing, as it would for most instances."""
    if record.phase is _STOPPED:
        return instance.state == "stopped" and not (instance.hibernated or record.resumes)
    return (
        record.phase is _SERVING
        and instance.state == "running"
        and instance.launched_at <= record.since
        and not (instance.impaired or instance.unrouted or record.hook)
        and record.groups == len(instance.groups)
        and instance.ready_in_all_groups
    )


def _returning(instance: Instance, earlier: FleetMemory) -> InstanceRecord | None:
    """Returns a record that was set aside. Someone may have started its worker again since."""
    record = earlier.set_aside.get(instance.id)
    if record and record.hook and not (instance.command and instance.command.state == "running"):
        return record._replace(hook=record.hook._replace(state="due"))
    return record


def _overdue(settings: Settings, change: Change, earlier: FleetMemory, now: float) -> Change:
    """Returns it as no longer on its way, if its before_serving runs far longer than usual."""
    record, run = change.record, change.record.hook
    if not (record.phase is Phase.WARMING and run and run.state in hooks.AWAITED):
        return change
    times = earlier.resume_times if record.resumes else earlier.boot_times
    waited = 0 if record.resumes else settings.warmup
    allowed = 2 * (median(times) - waited) if times else OVERDUE_AT_FIRST
    if now - run.requested_at < max(allowed, OVERDUE_AT_LEAST):
        return change
    return Change(record._replace(phase=Phase.OVERDUE), dropped_from=Phase.WARMING)


def _given_up(fleet: Fleet, earlier: FleetMemory, changed: Collection[str]) -> dict[str, HookRun]:
    runs = {}
    for instance in (instance for instance in fleet.instances if instance.id in changed):
        before = earlier.records.get(instance.id) or earlier.set_aside.get(instance.id)
        run = before.hook if before else None
        if run and hooks.given_up(run, fleet.records[instance.id].hook, instance.command):
            runs[instance.id] = run
    return runs


def _remember(mode: Mode, fleet: Fleet, earlier: FleetMemory, now: float) -> FleetMemory:
    """Returns the fleet's memory, with its new size and with what its starts have shown."""
    serving, sizes = fleet.serving, earlier.counts.sizes
    changed_at = now
    if not sizes:
        changed_at = max((fleet.records[instance.id].since for instance in serving), default=now)
    grew = bool(sizes) and len(serving) > sizes[-1][1]
    return fleet.memory.resized(changed_at)._replace(
        zones_failed_at={} if mode.maintenance else _zone_failures(fleet, now),
        boot_times=_with_starts(earlier.boot_times, fleet, earlier.records, resumed=False),
        resume_times=_with_starts(earlier.resume_times, fleet, earlier.records, resumed=True),
        failed_starts=len(fleet.failed_starts) + (0 if grew else earlier.failed_starts),
        set_aside=_set_aside(fleet, earlier, now),
        patching=_patching(mode, fleet, now),
    )


def _set_aside(fleet: Fleet, earlier: FleetMemory, now: float) -> Records:
    known = {**earlier.set_aside, **earlier.records}
    return {
        key: known[key]
        for key in known.keys() - fleet.records.keys()
        if known[key].phase is Phase.FINISHING and now - known[key].since < SET_ASIDE_FOR
    }


def _patching(mode: Mode, fleet: Fleet, now: float) -> Patching | None:
    last = fleet.memory.patching
    if last and now - last.open_at >= PATCHING_LASTS:
        last = None
    if not mode.maintenance:
        return last
    return Patching(last.size_before if last else fleet.capacity(*CAPACITY), now)


def _with_starts(
    times: Sequence[float], fleet: Fleet, earlier: Records, *, resumed: bool
) -> tuple[float, ...]:
    """Adds how long each took that the scaler started, and that has just begun to serve."""
    records = fleet.records
    new = [
        record.since - instance.launched_at
        for instance in (() if fleet.memory.all_unhealthy else fleet.serving)
        if (record := records[instance.id]).started_at
        and earlier[instance.id].phase in (*ARRIVING, Phase.OVERDUE)
        and earlier[instance.id].resumes == resumed
    ]
    return (*times, *new)[-_BOOT_TIMES_KEPT:]


def _zone_failures(fleet: Fleet, now: float) -> Mapping[str, float]:
    """Returns when most of a zone's instances last failed, until one begins to serve there."""
    failures = [
        (instance.zone, at)
        for instance in fleet.having(Phase.UNHEALTHY, Phase.RETIRING, Phase.WARMING)
        if (at := _failing_since(instance, fleet.records[instance.id], now)) is not None
    ]
    failed_at = dict(fleet.memory.zones_failed_at)
    if not (failures or failed_at):
        return failed_at
    serving = Counter(instance.zone for instance in fleet.serving)
    mostly_failing = Counter(zone for zone, _ in failures) - serving
    for zone, at in failures:
        if zone in mostly_failing:
            failed_at[zone] = max(at, failed_at.get(zone, 0.0))
    for instance in fleet.serving:
        if fleet.records[instance.id].since > failed_at.get(instance.zone, now):
            del failed_at[instance.zone]
    return {zone: at for zone, at in failed_at.items() if now - at < ZONE_FAILURE_LASTS}


def _failing_since(instance: Instance, record: InstanceRecord, now: float) -> float | None:
    if record.phase is Phase.WARMING:
        fails_checks = instance.impaired or "unhealthy" in instance.groups.values()
        return record.warm_at if fails_checks and record.warm_at <= now else None
    return record.since if record.phase is Phase.UNHEALTHY or instance.state == "pending" else None
