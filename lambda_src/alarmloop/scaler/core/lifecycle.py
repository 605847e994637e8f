"""Each instance's phase, from what is seen of it and what was last asked of it.

stopped -> booting -> warming -> serving -> draining -> stopping -> stopped

What is about to be asked is recorded first, so that the next tick can finish it.
"""

from collections.abc import Sequence

from alarmloop.durations import HOUR, MINUTE
from alarmloop.scaler.core.fleet import Action, Fleet, Instance, Kind, Phase, Record, Roster
from alarmloop.scaler.core.settings import Settings

EC2_LAG = 45  # For this long after a start or stop, EC2 may still show the old state.
JOIN_TIMEOUT = 10 * MINUTE  # After its warm-up, an instance has this long to pass health checks.
FIRST_BACKOFF = 5 * MINUTE
LONGEST_BACKOFF = HOUR
STOP_BACKOFF = 6 * HOUR  # Each try drains the instance for nothing, so tries are rare.
REPLACE_AGAIN_AFTER = HOUR  # Or one instance with flapping health would start all the others.

_STOPPED, _SERVING = Phase.STOPPED, Phase.SERVING  # Looking a member up is slow.
_PHASES = tuple(Phase)
_ARRIVING = (Phase.BOOTING, Phase.WARMING)
_CAPACITY = (*_ARRIVING, Phase.SERVING)


def survey(
    settings: Settings,
    instances: Sequence[Instance],
    roster: Roster,
    now: float,
    faults: Sequence[str] = (),
) -> Fleet:
    fleet = Fleet({}, {phase: [] for phase in _PHASES}, roster.sizes, faults)
    records, phases, known = fleet.records, fleet.phases, roster.records
    sick: list[tuple[Instance, Record, str]] = []
    for instance in instances:
        record = known.get(instance.id)
        if record is None or not _unchanged(instance, record):
            record = _advance(fleet, instance, record, settings.warmup, now)
            if ailment := _ailment(instance, record, now):
                sick.append((instance, record, ailment))
                continue
            if record.phase is Phase.UNHEALTHY:
                record = _enter(record, _SERVING, now)
        records[instance.id] = record
        phases[record.phase].append(instance)
    if sick:
        _set_aside(fleet, sick, roster.all_unhealthy, now)
    serving = phases[_SERVING]
    changed = now
    if not roster.sizes.changes:
        changed = max((records[instance.id].since for instance in serving), default=now)
    fleet.sizes = roster.sizes.noting(len(serving), changed)
    return fleet


def intend(fleet: Fleet, actions: Sequence[Action], now: float) -> Roster:
    """The roster to store before the actions are carried out."""
    records = dict(fleet.records) if actions else fleet.records
    serving = len(fleet.serving)
    for action in actions:
        for instance in action.instances:
            record = records[instance]
            if action.kind is Kind.DRAIN and record.phase is _SERVING:
                serving -= 1
            records[instance] = asked(record, action.kind, now)
    return Roster(records, fleet.sizes.noting(serving, now), fleet.all_unhealthy)


def stand_by(fleet: Fleet, now: float) -> Roster:
    """The roster to store when nothing may be done. Waiting for us is no instance's fault."""
    records = dict(fleet.records)
    for instance in fleet.phases[Phase.WARMING]:
        record = records[instance.id]
        if needs_registering(instance, record, now):
            records[instance.id] = record._replace(since=now)
    return Roster(records, fleet.sizes, fleet.all_unhealthy)


def needs_registering(instance: Instance, record: Record, now: float) -> bool:
    memberships = instance.groups.values()
    # A warming one that still shows as draining was recalled; a serving one, taken out by hand.
    recalled = record.phase is Phase.WARMING and "draining" in memberships
    return record.since <= now and (recalled or "absent" in memberships)


def asked(record: Record, kind: Kind, now: float) -> Record:
    match kind, record.phase:
        case Kind.START, _:
            return _enter(record, Phase.BOOTING, now)
        case Kind.RECALL, _:
            return record._replace(phase=Phase.WARMING, since=now)
        case Kind.DRAIN, Phase.SERVING:
            return _enter(record, Phase.DRAINING, now)
        case Kind.DRAIN, Phase.UNHEALTHY:
            return record._replace(phase=Phase.RETIRING, since=now)
        case Kind.STOP, _:
            return record._replace(phase=Phase.STOPPING, since=now)
    return record


def start_failed(record: Record, reason: str, now: float) -> Record:
    backoff = min(FIRST_BACKOFF << min(record.failures, 10), LONGEST_BACKOFF)
    return Record(_STOPPED, now, reason, record.failures + 1, now + backoff)


def stop_failed(record: Record, reason: str, now: float) -> Record:
    """It stays on, so the next tick recalls it and drains another."""
    return record._replace(phase=Phase.DRAINING, problem=reason, backoff_until=now + STOP_BACKOFF)


def _unchanged(instance: Instance, record: Record) -> bool:
    """The common case, kept quick."""
    if record.phase is _STOPPED:
        return instance.state == "stopped"
    return (
        record.phase is _SERVING
        and instance.state == "running"
        and instance.launched_at <= record.since
        and not instance.impaired
        and not (instance.groups and "unhealthy" in instance.groups.values())
    )


def _advance(
    fleet: Fleet, instance: Instance, record: Record | None, warmup: float, now: float
) -> Record:
    if instance.state in ("stopped", "stopping"):
        return _while_off(fleet, instance, record or Record(_STOPPED, 0.0), now)
    if record is None:
        return _first_seen(instance, warmup, now)
    if record.phase is _STOPPED:
        # Someone else started it, at some time since it was last seen off.
        started = instance.launched_at if instance.launched_at >= record.since else now
        record = Record(Phase.BOOTING, started)
    elif instance.launched_at > record.since and record.phase not in _ARRIVING:
        record = Record(Phase.BOOTING, instance.launched_at)
    if record.phase in _ARRIVING:
        return _while_arriving(instance, record, warmup, now)
    if record.phase is Phase.STOPPING and now - record.since > EC2_LAG:
        # The call to stop it was never made, or did not get through.
        return record._replace(phase=Phase.RETIRING if record.problem else Phase.DRAINING)
    return record


def _first_seen(instance: Instance, warmup: float, now: float) -> Record:
    warm_at = instance.launched_at + warmup
    memberships = instance.groups.values()
    takes_traffic = not memberships or "ready" in memberships or "unhealthy" in memberships
    if instance.state == "running" and warm_at <= now and takes_traffic:
        return Record(_SERVING, warm_at)
    # One that has long been on, but is in no group yet, still gets its full time to join.
    record = Record(Phase.BOOTING, max(instance.launched_at, now - warmup))
    return _while_arriving(instance, record, warmup, now)


def _while_arriving(instance: Instance, record: Record, warmup: float, now: float) -> Record:
    if instance.state == "pending":
        return record
    if record.phase is Phase.BOOTING:
        # From here on, `since` is when the warm-up ends.
        warm_at = max(record.since, instance.launched_at) + warmup
        record = record._replace(phase=Phase.WARMING, since=warm_at)
    elif instance.launched_at + warmup > record.since:
        record = record._replace(since=instance.launched_at + warmup)
    joined = all(membership == "ready" for membership in instance.groups.values())
    if now < record.since or not joined or instance.impaired:
        return record
    since = now if instance.groups else record.since
    if record.failures:
        return Record(_SERVING, since)
    return record._replace(phase=_SERVING, since=since)


def _while_off(fleet: Fleet, instance: Instance, record: Record, now: float) -> Record:
    phase = _STOPPED if instance.state == "stopped" else Phase.STOPPING
    if record.phase is Phase.BOOTING and now - record.since <= EC2_LAG:
        fell_back = instance.failure and instance.launched_at >= int(record.since)
        if not fell_back:
            return record
    if record.phase in _CAPACITY and instance.failure:
        kind = Kind.UNHEALTHY if record.phase is _SERVING else Kind.START_FAILED
        fleet.news.append(Action(kind, (instance.id,), instance.failure))
        _note_loss(fleet, record)
        return start_failed(record, instance.failure, now)._replace(phase=phase)
    if record.phase is Phase.BOOTING:
        _note_loss(fleet, record)  # The call to start it was never made, or did not get through.
    if record.phase is phase:
        return record
    if record.failures:
        return record._replace(phase=phase, since=now)
    return Record(phase, now)


def _ailment(instance: Instance, record: Record, now: float) -> str:
    """What is wrong with an instance that should be serving by now."""
    overdue = record.phase is Phase.WARMING and now - record.since >= JOIN_TIMEOUT
    if record.phase not in (_SERVING, Phase.UNHEALTHY) and not overdue:
        return ""
    if instance.impaired:
        return "its EC2 status checks fail"
    for group, membership in instance.groups.items():
        if membership == "unhealthy" or (overdue and membership == "initial"):
            return f"it is not healthy in {group_name(group)}"
        if overdue and membership == "absent":
            return f"it could not be registered in {group_name(group)}"
    known_well = instance.impaired is False and set(instance.groups.values()) <= {"ready"}
    return record.problem if record.phase is Phase.UNHEALTHY and not known_well else ""


def _set_aside(
    fleet: Fleet, sick: Sequence[tuple[Instance, Record, str]], were_all: bool, now: float
) -> None:
    """Unhealthy instances stop counting, unless that would leave none.

    Then the fault is more likely in what they share, and a load balancer sends traffic to all
    of them. One more is started, to find out.
    """
    fleet.all_unhealthy = not fleet.serving
    if fleet.all_unhealthy and not were_all:
        fleet.lost += 1
        everyone = tuple(instance.id for instance, _, _ in sick)
        fleet.news.append(Action(Kind.UNHEALTHY, everyone, "all look unhealthy at once"))
    for instance, record, ailment in sick:
        if fleet.all_unhealthy:
            updated = record if record.phase is _SERVING else _enter(record, _SERVING, now)
        elif record.phase is Phase.UNHEALTHY:
            updated = record._replace(problem=ailment)
        else:
            fleet.news.append(Action(Kind.UNHEALTHY, (instance.id,), ailment))
            updated = record._replace(phase=Phase.UNHEALTHY, since=now, problem=ailment)
            if now - record.replaced_at >= REPLACE_AGAIN_AFTER:
                _note_loss(fleet, record)
                updated = updated._replace(replaced_at=now)
        fleet.records[instance.id] = updated
        fleet.phases[updated.phase].append(instance)


def _note_loss(fleet: Fleet, record: Record) -> None:
    if record.phase is _SERVING:
        fleet.lost += 1
    else:
        fleet.no_shows += 1


def _enter(record: Record, phase: Phase, now: float) -> Record:
    return record._replace(phase=phase, since=now, problem="")


def group_name(arn: str) -> str:
    return arn.split("/")[1] if "/" in arn else arn
