"""One tick's decision: from the fleet and its signals to actions, each with its reason.

sizing.py says how many instances the load calls for. The bounds and safety rules are here.
"""

from collections.abc import Sequence
from typing import NamedTuple

from alarmloop.scaler.core import choice
from alarmloop.scaler.core.fleet import Action, Fleet, Instance, Kind, Phase, Roster
from alarmloop.scaler.core.lifecycle import intend, needs_registering, stand_by
from alarmloop.scaler.core.score import Score, Signal, score
from alarmloop.scaler.core.settings import Override, Settings
from alarmloop.scaler.core.sizing import Advice, Situation, SizingMemory, advise


class Decision(NamedTuple):
    score: Score
    advice: Advice  # Its memory is for the next tick,
    roster: Roster  # and so is this.
    size: int  # How many are wanted, serving or on their way.
    reason: str
    actions: Sequence[Action]


class _Move(NamedTuple):
    """One instance's part in an action."""

    kind: Kind
    instance: str
    reason: str


def decide(
    settings: Settings,
    fleet: Fleet,
    signals: Sequence[Signal],
    memory: SizingMemory,
    now: float,
    override: Override | None = None,
) -> Decision:
    serving, arriving = len(fleet.serving), fleet.arriving
    scored = score(signals, serving)
    obstacle = _obstacle(fleet, scored)
    situation = Situation(scored, serving, arriving, fleet.sizes.changed_at, obstacle)
    advice = advise(settings, situation, memory, now)

    if override and override.size is None:
        return Decision(
            scored, advice, stand_by(fleet, now), serving + arriving, override.describe(now), ()
        )
    if override and override.size is not None:
        minimum = settings.min_instances
        size, reason = max(override.size, minimum), override.describe(now)
    else:
        minimum = settings.minimum_at(now)
        size, reason = _by_load(settings, fleet, situation, advice, minimum)
    if settings.max_instances is not None and size > settings.max_instances:
        size, reason = settings.max_instances, f"{reason}; max_instances is the limit"

    actions, reason = _resize(settings, fleet, size, reason, now)
    actions += _move_along(settings, fleet, actions, minimum, now)
    roster = stand_by(fleet, now) if settings.observe_only else intend(fleet, actions, now)
    return Decision(scored, advice, roster, size, reason, actions)


def _obstacle(fleet: Fleet, scored: Score) -> str:
    """Why a low score must not shrink the fleet now."""
    if danger := _danger(fleet):
        return danger
    for part in scored.slots:
        if part.blind:
            return f"slot {part.signal.slot.id}: {part.note}"
    if scored.blind:
        return "no slot has an alarm"
    if fleet.arriving or fleet.lost:
        return "instances are still on their way"
    for part in scored.slots:
        if part.signal.behind:
            return f"slot {part.signal.slot.id}: {part.signal.behind}"
    return ""


def _danger(fleet: Fleet) -> str:
    """Why nothing may be drained or stopped, whoever asks."""
    if fleet.all_unhealthy:
        return "all instances look unhealthy at once"
    return fleet.faults[0] if fleet.faults else ""


def _out_of_rotation(fleet: Fleet) -> str:
    """A deployment may have taken some out, and a step in could then take all the others."""
    for one in fleet.serving:
        if one.groups and set(one.groups.values()) != {"ready"}:
            return f"{one.id} is not taking traffic from every target group"
    return ""


def _by_load(
    settings: Settings, fleet: Fleet, situation: Situation, advice: Advice, minimum: int
) -> tuple[int, str]:
    capacity = situation.serving + situation.arriving
    size, reason = advice.size, advice.reason
    if advice.score >= settings.scale_in_threshold:
        size = max(size, capacity)
    elif situation.obstacle:
        size, reason = max(size, capacity), f"{reason}; no step in: {situation.obstacle}"
    owed = _replacements(settings, fleet, advice)
    if owed and size < capacity + owed:
        size, reason = capacity + owed, f"to replace {owed} that dropped out"
    if size < minimum:
        floor = "min_instances" if minimum == settings.min_instances else "the scheduled minimum"
        size, reason = minimum, f"{reason}; {floor} is {minimum}"
    elif size == 0 and _needs_a_lookout(fleet, situation.score):
        size, reason = 1, f"{reason}; the last instance stays, as only its metrics show the load"
    return size, reason


def _replacements(settings: Settings, fleet: Fleet, advice: Advice) -> int:
    """None where the rest have room to spare, or a shared fault would start the whole fleet."""
    dropped_out = fleet.lost + fleet.no_shows
    if advice.direction != "in" or fleet.all_unhealthy:
        return dropped_out
    serving = len(fleet.serving)
    load = advice.score * (serving + fleet.lost)
    return 0 if load < settings.scale_in_threshold * (serving + fleet.arriving) else dropped_out


def _needs_a_lookout(fleet: Fleet, scored: Score) -> bool:
    """The fleet has been in use, and no alarm from outside it could call it back."""
    signals = (part.signal for part in scored.slots)
    if any(one.slot.external and (one.rule or one.fault) for one in signals):
        return False
    return fleet.arriving > 0 or any(serving for _, serving in fleet.sizes.changes)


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
    if danger := _danger(fleet) or _out_of_rotation(fleet):
        return [], f"{reason}; no step in: {danger}"
    step = min(surplus, settings.max_step_in or surplus)
    chosen = choice.to_drain(fleet, step, now)
    if len(chosen) < step:
        reason += f"; {len(fleet.serving) - len(chosen)} serving instances cannot be stopped"
    return [Action(Kind.DRAIN, chosen, reason)] if chosen else [], reason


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
    if not _danger(fleet):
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
