"""Each slot and each instance as plain JSON, for `scaler status` and `scaler score`."""

from collections.abc import Iterator, Sequence

from alarmloop.durations import format_duration
from alarmloop.scaler.core.choice import why_kept
from alarmloop.scaler.core.fleet import Fleet, Instance, Phase, Record
from alarmloop.scaler.core.lifecycle import group_name
from alarmloop.scaler.core.report import Json
from alarmloop.scaler.core.score import Score, Signal
from alarmloop.scaler.core.settings import Settings
from alarmloop.scaler.core.slots import BASE_POINTS

# What an instance of that phase waits to be, in each target group.
_AWAITED = {Phase.WARMING: "ready", Phase.DRAINING: "absent", Phase.RETIRING: "absent"}


def slots(score: Score) -> list[Json]:
    return [
        {
            "slot": part.signal.slot.id,
            "source": f"{part.signal.slot.head}:{part.signal.slot.target}",
            "value": part.value,
            "threshold": part.signal.rule.threshold if part.signal.rule else None,
            "alarms": part.signal.alarms,
            "with_data": len(part.signal.readings),
            "triggered": len(part.signal.triggered),
            "points": round(part.share * BASE_POINTS, 6),
            "share": round(part.share, 9) if score.counts(part) else 0.0,
            "note": part.note or ("" if score.counts(part) else "another of its group is higher"),
        }
        for part in score.slots
    ]


def instances(fleet: Fleet, now: float) -> list[Json]:
    return [
        {
            "id": one.id,
            "zone": one.zone,
            "phase": phase.value,
            "since": _since(one, fleet.records[one.id], now),
            "note": _note(one, fleet.records[one.id], now),
        }
        for phase, members in fleet.phases.items()
        for one in members
    ]


def excluded(instance: Instance, why: str) -> Json:
    return {
        "id": instance.id,
        "zone": instance.zone,
        "phase": "excluded",
        "since": None,
        "note": why,
    }


def snapshot(settings: Settings, fleet: Fleet, signals: Sequence[Signal], now: float) -> Json:
    """The live fleet, as `alarmloop scaler score` reads it."""
    return {
        "slots": {slot.id: slot.text for slot in settings.slots},
        "serving_instances": len(fleet.serving),
        "scale_in_threshold": settings.scale_in_threshold,
        "alarms": [row for signal in signals for row in _alarm_rows(signal, fleet, now)],
    }


def _alarm_rows(signal: Signal, fleet: Fleet, now: float) -> Iterator[Json]:
    slot, rule = signal.slot, signal.rule
    if rule is None:
        return
    for key in [slot.target] if slot.external else [one.id for one in fleet.serving]:
        reading = signal.readings.get(key)
        quiet = "OK" if reading or signal.evaluated else "INSUFFICIENT_DATA"
        yield {
            **({"alarm_name": key} if slot.external else {"slot": slot.id, "instance": key}),
            "state": "ALARM" if key in signal.triggered else quiet,
            "comparison": "GreaterThanThreshold" if rule.rises else "LessThanThreshold",
            "threshold": rule.threshold,
            "value": reading.value if reading else None,
            "age_s": max(0, int(now) - reading.at) if reading else None,
            **({"treat_missing_data": "notBreaching"} if rule.missing_is_zero else {}),
        }


def _since(instance: Instance, record: Record, now: float) -> float | None:
    if record.phase is Phase.WARMING and record.since > now:
        return instance.launched_at
    return record.since or None


def _note(instance: Instance, record: Record, now: float) -> str:
    if record.phase is Phase.STOPPED:
        left = record.backoff_until - now
        wait = f"not tried again for {format_duration(left)}: " if left > 0 else ""
        return wait + record.problem
    if record.phase is Phase.WARMING and record.since > now:
        return f"warm in {format_duration(record.since - now)}"
    notes = [record.problem] if record.phase in (Phase.UNHEALTHY, Phase.RETIRING) else []
    notes += [
        f"{membership} in {group_name(group) or 'its target groups'}"
        for group, membership in instance.groups.items()
        if membership != _AWAITED.get(record.phase, membership)
    ]
    if instance.unrouted:
        notes.append(f"a load balancer sends no traffic to {instance.zone}")
    if why := why_kept(instance, record, now):
        notes.append(f"it is not stopped: {why}")
    return "; ".join(notes)
