"""From the size that is wanted to what is done now, and to which instances."""

from collections.abc import Sequence
from typing import NamedTuple

from alarmloop.scaler.core import choice
from alarmloop.scaler.core.fleet import Action, Fleet, Instance, Kind, Phase
from alarmloop.scaler.core.lifecycle import needs_registering
from alarmloop.scaler.core.settings import Settings


class _Move(NamedTuple):
    """One instance's part in an action."""

    kind: Kind
    instance: str
    reason: str


def plan(
    settings: Settings, fleet: Fleet, size: int, minimum: int, reason: str, now: float
) -> tuple[list[Action], str]:
    """The actions, and `reason` with whatever keeps the fleet from that size."""
    actions, reason = _resize(settings, fleet, size, reason, now)
    return actions + _move_along(settings, fleet, actions, minimum, now), reason


def _resize(
    settings: Settings, fleet: Fleet, size: int, reason: str, now: float
) -> tuple[list[Action], str]:
    missing = size - len(fleet.serving) - fleet.arriving
    if missing > 0:
        return _grow(settings, fleet, missing, reason, now)
    # Counted from those that serve, so that no one leaves for capacity that is only promised.
    surplus = len(fleet.serving) - size
    if surplus <= 0:
        return [], reason
    if danger := fleet.danger or _out_of_rotation(fleet):
        return [], f"{reason}; no step in: {danger}"
    step = min(surplus, settings.max_step_in or surplus)
    chosen = choice.to_drain(fleet, step, now)
    if len(chosen) < step:
        reason += f"; {len(fleet.serving) - len(chosen)} serving instances cannot be stopped"
    return [Action(Kind.DRAIN, chosen, reason)] if chosen else [], reason


def _out_of_rotation(fleet: Fleet) -> str:
    """A deployment may have taken some out, and a step in could then take all the others."""
    for one in fleet.serving:
        if one.groups and set(one.groups.values()) != {"ready"}:
            return f"{one.id} is not taking traffic from every target group"
    return ""


def _grow(
    settings: Settings, fleet: Fleet, missing: int, reason: str, now: float
) -> tuple[list[Action], str]:
    step = min(missing, settings.max_step_out or missing)
    recalled = choice.to_recall(fleet, step) if fleet.phases[Phase.DRAINING] else ()
    wanted = room = step - len(recalled)
    if settings.max_instances is not None:
        room = min(wanted, settings.max_instances - fleet.running)
    started = choice.to_start(fleet, fleet.records, room, now) if room > 0 else ()
    if len(started) < room:
        reason += f"; {room - len(started)} more are needed than can be started"
    elif room < wanted:
        reason += "; max_instances are already running"
    steps = ((Kind.RECALL, recalled), (Kind.START, started))
    return [Action(kind, chosen, reason) for kind, chosen in steps if chosen], reason


def _move_along(
    settings: Settings, fleet: Fleet, taken: Sequence[Action], minimum: int, now: float
) -> list[Action]:
    """Each instance's next step on the way it is already going."""
    phases, records = fleet.phases, fleet.records
    moves: list[_Move] = []
    if not fleet.danger:
        leaving = phases[Phase.DRAINING] + phases[Phase.RETIRING]
        moves += [move for one in leaving if (move := _leave(one, fleet, now))]
        growing = any(action.kind is not Kind.DRAIN for action in taken)
        if phases[Phase.UNHEALTHY] and not growing:
            moves += _retire(settings, fleet, minimum, now)
    moves += [
        _Move(Kind.REGISTER, one.id, "it is warm, and not yet in every target group")
        for phase in (Phase.WARMING, Phase.SERVING, Phase.UNHEALTHY)
        for one in phases[phase]
        if one.groups and needs_registering(one, records[one.id], now)
    ]
    busy = {instance for action in taken for instance in action.instances}
    grouped: dict[tuple[Kind, str], list[str]] = {}
    for kind, instance, reason in moves:
        if instance not in busy:
            busy.add(instance)
            grouped.setdefault((kind, reason), []).append(instance)
    return [Action(kind, tuple(ids), reason) for (kind, reason), ids in grouped.items()]


def _leave(instance: Instance, fleet: Fleet, now: float) -> _Move | None:
    if why := choice.why_kept(instance, fleet.records[instance.id], now):
        return _Move(Kind.RECALL, instance.id, f"it cannot be stopped: {why}")
    memberships = set(instance.groups.values()) - {"absent"}
    if not memberships:
        return _Move(Kind.STOP, instance.id, "it has drained")
    if memberships != {"draining"}:
        return _Move(Kind.DRAIN, instance.id, "it is still registered")
    return None


def _retire(settings: Settings, fleet: Fleet, minimum: int, now: float) -> list[_Move]:
    """An unhealthy instance goes once its replacement serves, or to make room for one."""
    unhealthy, retiring = fleet.phases[Phase.UNHEALTHY], fleet.phases[Phase.RETIRING]
    serving = len(fleet.serving)
    no_room = settings.max_instances is not None and fleet.running >= settings.max_instances
    kept = max(fleet.arriving, 0 if no_room else minimum - serving)
    count = max(0, len(unhealthy) - kept)
    if serving < max(minimum, len(unhealthy) + len(retiring)):
        # They are most of the fleet, and may still be doing some of its work.
        count = 0 if retiring else min(count, 1)
    overdue = [
        _Move(Kind.DRAIN, one.id, record.problem)
        for one in unhealthy
        if now - (record := fleet.records[one.id]).since >= settings.unhealthy_grace
        and not choice.why_kept(one, record, now)
    ]
    return overdue[: min(count, settings.max_step_in or count)]
