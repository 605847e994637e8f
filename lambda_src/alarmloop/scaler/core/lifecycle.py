"""Sorts the instances that are seen into a Fleet, and brings its memory up to date."""

from collections.abc import Mapping, Sequence

from alarmloop.scaler.core import transitions, zones
from alarmloop.scaler.core.fleet import (
    Action,
    ActionKind,
    Fleet,
    FleetMemory,
    Instance,
    InstanceRecord,
    Phase,
)
from alarmloop.scaler.core.guards import Block
from alarmloop.scaler.core.settings import Settings
from alarmloop.scaler.core.transitions import Change

_BOOT_TIMES_KEPT = 9
_STOPPED, _SERVING = Phase.STOPPED, Phase.SERVING  # Looking a member up is slow.
_PHASES = tuple(Phase)


def classify(
    settings: Settings,
    instances: Sequence[Instance],
    memory: FleetMemory,
    now: float,
    faults: Sequence[Block] = (),
) -> Fleet:
    known, judged = memory.records, not settings.in_maintenance(now)
    records: dict[str, InstanceRecord] = {}
    changes: list[Change] = []
    unhealthy: dict[str, str] = {}
    for instance in instances:
        record = known.get(instance.id)
        if record is None or not _unchanged(instance, record):
            changes.append(transitions.advance(settings, instance, record, now))
            record = changes[-1].record
            problem = transitions.health_problem(instance, record, now)
            if problem and judged:
                unhealthy[instance.id] = problem
            elif record.phase is Phase.UNHEALTHY and not problem:
                record = transitions.enter(record, _SERVING, now)
        records[instance.id] = record

    # Unhealthy instances stop counting, unless that would leave none. Then the fault is more
    # likely in what they share, and a load balancer sends traffic to all of them.
    all_unhealthy = bool(unhealthy) and not any(
        record.phase is _SERVING and key not in unhealthy for key, record in records.items()
    )
    for key, problem in unhealthy.items():
        if not all_unhealthy:
            changes.append(transitions.mark_unhealthy(key, records[key], problem, now))
            records[key] = changes[-1].record
        elif records[key].phase is not _SERVING:
            records[key] = transitions.enter(records[key], _SERVING, now)
    dropped = [change.dropped_from for change in changes if change.dropped_from]
    events = [change.event for change in changes if change.event]
    if all_unhealthy and not memory.all_unhealthy:
        dropped.append(_SERVING)  # So one more is started, to find out.
        events.append(Action(ActionKind.UNHEALTHY, tuple(unhealthy), "all look unhealthy at once"))
    # These were terminated, or have left the fleet.
    gone = (known[key].phase for key in known.keys() - records.keys())
    dropped += [phase for phase in gone if phase in transitions.CAPACITY]

    phases: dict[Phase, list[Instance]] = {phase: [] for phase in _PHASES}
    for instance in instances:
        phases[records[instance.id].phase].append(instance)
    serving, changed = phases[_SERVING], now
    if not memory.sizes.changes:
        changed = max((records[instance.id].since for instance in serving), default=now)
    booted = _boot_times(serving, known, records) if changes and not all_unhealthy else []
    grew = bool(memory.sizes.changes) and len(serving) > memory.sizes.changes[-1][1]
    lost = dropped.count(_SERVING)
    failed_starts = len(dropped) - lost
    memory = FleetMemory(
        records,
        memory.sizes.noting(len(serving), changed),
        all_unhealthy,
        zones.failures(memory.zones_failed_at, phases, records, now) if judged else {},
        (*memory.boot_times, *booted)[-_BOOT_TIMES_KEPT:],
        memory.stall,
        failed_starts + (0 if grew else memory.failed_starts),
    )
    return Fleet(memory, phases, faults, lost, failed_starts, events)


def _unchanged(instance: Instance, record: InstanceRecord) -> bool:
    """The common case, kept quick."""
    if record.phase is _STOPPED:
        return instance.state == "stopped"
    return (
        record.phase is _SERVING
        and instance.state == "running"
        and instance.launched_at <= record.since
        and not (instance.impaired or instance.unrouted or record.hook)
        and not (instance.groups and "unhealthy" in instance.groups.values())
    )


def _boot_times(
    serving: Sequence[Instance],
    before: Mapping[str, InstanceRecord],
    records: Mapping[str, InstanceRecord],
) -> list[float]:
    return [
        record.since - one.launched_at
        for one in serving
        if (record := records[one.id]).started_at and before[one.id].phase in transitions.ARRIVING
    ]
