"""Sorts the instances that are seen into a Fleet, and brings its memory up to date."""

from collections import Counter
from collections.abc import Mapping, Sequence

from alarmloop.durations import HOUR
from alarmloop.scaler.core.fleet.model import (
    ARRIVING,
    Event,
    EventKind,
    Fleet,
    FleetMemory,
    Instance,
    InstanceRecord,
    Phase,
    Records,
)
from alarmloop.scaler.core.fleet.phases import Change, advance, enter, mark_unhealthy
from alarmloop.scaler.core.settings import Mode, Settings

ZONE_FAILURE_LASTS = HOUR

_BOOT_TIMES_KEPT = 9
# Looking an enum's member up is slow, and a replay does so for each instance in each minute.
_STOPPED, _SERVING, _PHASES = Phase.STOPPED, Phase.SERVING, tuple(Phase)


def take_census(
    settings: Settings, mode: Mode, instances: Sequence[Instance], earlier: FleetMemory, now: float
) -> Fleet:
    records: dict[str, InstanceRecord] = {}
    changes: dict[str, Change] = {}
    for instance in instances:
        record = earlier.records.get(instance.id)
        if record is None or not _at_rest(instance, record):
            changes[instance.id] = advance(settings, mode, instance, record, now)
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
    verdicts = []
    for key, ailment in ailments.items():
        if not all_unhealthy:
            verdicts.append(mark_unhealthy(key, records[key], ailment, now))
            records[key] = verdicts[-1].record
        elif records[key].phase is not _SERVING:
            records[key] = enter(records[key], _SERVING, now)

    events = [change.event for change in (*changes.values(), *verdicts) if change.event]
    dropped = [change.dropped_from for change in (*changes.values(), *verdicts)]
    # An instance that is no longer seen was terminated, or has left the fleet.
    dropped += [earlier.records[key].phase for key in earlier.records.keys() - records.keys()]
    if all_unhealthy and not earlier.all_unhealthy:
        dropped.append(_SERVING)  # One more is started, to find out whether the fault is shared.
        events.append(Event(EventKind.UNHEALTHY, tuple(ailments), "all look unhealthy at once"))

    phases: dict[Phase, list[Instance]] = {phase: [] for phase in _PHASES}
    for instance in instances:
        phases[records[instance.id].phase].append(instance)
    fleet = Fleet(
        earlier._replace(records=records, all_unhealthy=all_unhealthy),
        phases,
        lost=dropped.count(_SERVING),
        failed_starts=sum(phase in ARRIVING for phase in dropped),
        events=events,
    )
    return fleet._replace(memory=_remember(mode, fleet, earlier, now))


def emptied_groups(fleet: Fleet, now: float) -> list[str]:
    """Returns the groups that have lost most of their targets: more than a deployment takes."""
    expected = fleet.serving + [
        instance
        for instance in fleet.phases[Phase.WARMING]
        if (record := fleet.records[instance.id]).outside_start and record.may_join(now)
    ]

    def missing_from(group: str) -> int:
        return sum(instance.groups[group] in ("absent", "draining") for instance in expected)

    groups = expected[0].groups if expected else ()
    return [group for group in groups if 2 * missing_from(group) > len(expected)]


def _at_rest(instance: Instance, record: InstanceRecord) -> bool:
    """Returns True where `advance` would change nothing, as it would for most instances."""
    if record.phase is _STOPPED:
        return instance.state == "stopped"
    return (
        record.phase is _SERVING
        and instance.state == "running"
        and instance.launched_at <= record.since
        and not (instance.impaired or instance.unrouted or record.hook)
        and not (instance.groups and "unhealthy" in instance.groups.values())
    )


def _remember(mode: Mode, fleet: Fleet, earlier: FleetMemory, now: float) -> FleetMemory:
    """Returns the fleet's memory, with its new size and with what its starts have shown."""
    serving, sizes = fleet.serving, earlier.recent.sizes
    changed_at = now
    if not sizes:
        changed_at = max((fleet.records[instance.id].since for instance in serving), default=now)
    grew = bool(sizes) and len(serving) > sizes[-1][1]
    booted = [] if fleet.memory.all_unhealthy else _boot_times(fleet, earlier.records)
    return fleet.memory._replace(
        recent=earlier.recent.with_size(len(serving), changed_at),
        zones_failed_at={} if mode.maintenance else _zone_failures(fleet, now),
        boot_times=(*earlier.boot_times, *booted)[-_BOOT_TIMES_KEPT:],
        failed_starts=fleet.failed_starts + (0 if grew else earlier.failed_starts),
    )


def _boot_times(fleet: Fleet, earlier: Records) -> list[float]:
    """Returns how long each took that the scaler started, and that has just begun to serve."""
    records = fleet.records
    return [
        record.since - instance.launched_at
        for instance in fleet.serving
        if (record := records[instance.id]).started_at and earlier[instance.id].phase in ARRIVING
    ]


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
