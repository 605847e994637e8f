"""One tick's decision: from the fleet and its signals to actions, each with its reason.

sizing.py says how many instances the load calls for. The bounds and the reasons not to shrink are
here, and moves.py turns the size into actions.
"""

from collections.abc import Sequence
from typing import NamedTuple

from alarmloop.scaler.core.fleet import Action, Fleet, Phase, Roster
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

    actions: list[Action] = []
    if not _settled(fleet, size, now):
        from alarmloop.scaler.core.moves import plan  # Most cold starts need not compile it.

        actions, reason = plan(settings, fleet, size, minimum, reason, now)
    roster = stand_by(fleet, now) if settings.observe_only else intend(fleet, actions, now)
    return Decision(scored, advice, roster, size, reason, actions)


def _obstacle(fleet: Fleet, scored: Score) -> str:
    """Why a low score must not shrink the fleet now."""
    if fleet.danger:
        return fleet.danger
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


def _settled(fleet: Fleet, size: int, now: float) -> bool:
    """It has the size that is wanted, and each instance is either off or fully in service."""
    serving, records = fleet.serving, fleet.records
    if not size == len(serving) == len(records) - len(fleet.phases[Phase.STOPPED]):
        return False
    return not any(one.groups and needs_registering(one, records[one.id], now) for one in serving)
