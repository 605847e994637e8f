"""One tick's decision: from the fleet and its signals to actions, each with its reason.

sizing.py says how many instances the load calls for. The bounds are here, the reasons not to scale
in are in guards.py, and actions.py turns the size into actions.
"""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from alarmloop.scaler.core import scale_in, stalls
from alarmloop.scaler.core.actions import Goal, plan
from alarmloop.scaler.core.fleet import Action, Fleet, FleetMemory, Phase
from alarmloop.scaler.core.guards import Block, Guard
from alarmloop.scaler.core.requests import RequestCounts
from alarmloop.scaler.core.score import Score, Signal, score
from alarmloop.scaler.core.settings import Override, Settings
from alarmloop.scaler.core.sizing import Advice, advise
from alarmloop.scaler.core.sizing_memory import Situation, SizingMemory
from alarmloop.scaler.core.transitions import CAPACITY, after_action, awaits_hook, needs_registering

_NO_REQUESTS = RequestCounts()


class Decision(NamedTuple):
    score: Score
    advice: Advice  # Its memory is for the next tick,
    memory: FleetMemory  # and so is this.
    size: int  # How many are wanted, serving or on their way.
    reason: str
    actions: Sequence[Action]
    blocks: Sequence[Block]  # What keeps the fleet from scaling in, or would.
    problems: Sequence[str] = ()  # What keeps it from its right size.


def decide(
    settings: Settings,
    fleet: Fleet,
    signals: Sequence[Signal],
    memory: SizingMemory,
    now: float,
    override: Override | None = None,
    requests: RequestCounts = _NO_REQUESTS,
) -> Decision:
    serving, arriving = len(fleet.serving), fleet.arriving
    scored = score(signals, serving)
    blocks = list(scale_in.fleet_blocks(settings, fleet, scored, now))
    obstacle = blocks[0].text if blocks else ""
    boot_time = median(fleet.memory.boot_times or [0.0])
    situation = Situation(
        scored, serving, arriving, fleet.sizes.changed_at, obstacle, boot_time, requests
    )
    advice = advise(settings, situation, memory, now)
    if override and override.size is None:
        paused = _without_actions(settings, fleet, now)._replace(stall=None)
        return Decision(
            scored, advice, paused, serving + arriving, override.describe(now), (), blocks
        )

    goal = _goal(settings, fleet, situation, advice, blocks, override, now)
    problems = list(advice.problems)
    if goal.maximum is not None and goal.size > goal.maximum:
        if goal.size > serving + arriving:
            problems.append(f"the fleet cannot grow: max_instances is {goal.maximum}")
        reason = f"{goal.reason}; max_instances is the limit"
        goal = goal._replace(size=goal.maximum, reason=reason)
    made = plan(settings, fleet, goal, now)
    problems += stalls.cannot_grow(fleet, goal, made)
    low = advice.score < settings.scale_in_threshold and not override and serving > goal.minimum
    stall = None
    if (low or goal.size < serving) and not settings.in_maintenance(now):
        stall = stalls.stall(fleet, goal, made, now)
    problems += stalls.cannot_shrink(stall, goal, now)
    problems += stalls.cannot_leave(settings, fleet, now)
    if settings.observe_only:
        remembered = _without_actions(settings, fleet, now)
    else:
        remembered = _after_actions(settings, fleet, made.actions, now)
    return Decision(
        scored,
        advice,
        remembered._replace(stall=stall),
        goal.size,
        made.reason,
        made.actions,
        [*goal.blocks, *{block.guard: block for _, block in made.kept}.values()],
        problems,
    )


def _goal(
    settings: Settings,
    fleet: Fleet,
    situation: Situation,
    advice: Advice,
    blocks: Sequence[Block],
    override: Override | None,
    now: float,
) -> Goal:
    minimum, maximum = settings.min_instances, settings.max_instances
    if override and override.size is not None:
        size, reason = max(override.size, minimum), override.describe(now)
        return Goal(size, reason, minimum, maximum, blocks, {})
    if settings.in_maintenance(now):
        size = sum(len(fleet.phases[phase]) for phase in (*CAPACITY, Phase.DRAINING, Phase.STOPPED))
        return Goal(size, Guard.MAINTENANCE.words, minimum, None, blocks, {})
    minimum = settings.minimum_at(now)
    size, reason = _by_load(settings, fleet, situation, advice, minimum)
    fewest, limit = scale_in.rate_limit(fleet, now)
    if size < fewest and settings.max_step_in is None:
        size, reason, blocks = fewest, f"{reason}; {limit.text}", [*blocks, limit]
    busy = scale_in.busy_blocks(settings, fleet, situation.score, now)
    return Goal(size, reason, minimum, maximum, blocks, busy)


def _by_load(
    settings: Settings, fleet: Fleet, situation: Situation, advice: Advice, minimum: int
) -> tuple[int, str]:
    capacity = situation.serving + situation.arriving
    size, reason = advice.size, advice.reason
    if advice.score >= settings.scale_in_threshold:
        size = max(size, capacity)
    elif situation.obstacle:
        size, reason = max(size, capacity), f"{reason}; no scale-in: {situation.obstacle}"
    replacements = _replacements(settings, fleet, advice)
    if replacements and size < capacity + replacements:
        size, reason = capacity + replacements, f"to replace {replacements} that dropped out"
    if size < minimum:
        floor = "min_instances" if minimum == settings.min_instances else "the scheduled minimum"
        size, reason = minimum, f"{reason}; {floor} is {minimum}"
    elif size == 0 and _only_instances_show_load(fleet, situation.score):
        size, reason = 1, f"{reason}; the last instance stays, as only its metrics show the load"
    return size, reason


def _replacements(settings: Settings, fleet: Fleet, advice: Advice) -> int:
    """None where the rest have room to spare, or a shared fault would start the whole fleet."""
    dropped_out = fleet.lost + fleet.failed_starts
    if advice.direction != "in" or fleet.memory.all_unhealthy:
        return dropped_out
    serving = len(fleet.serving)
    load = advice.score * (serving + fleet.lost)
    return 0 if load < settings.scale_in_threshold * (serving + fleet.arriving) else dropped_out


def _only_instances_show_load(fleet: Fleet, scored: Score) -> bool:
    """The fleet has been in use, and no alarm from outside it could call it back."""
    signals = (part.signal for part in scored.slots)
    if any(one.slot.external and (one.rule or one.fault) for one in signals):
        return False
    return fleet.arriving > 0 or any(serving for _, serving in fleet.sizes.changes)


def _after_actions(
    settings: Settings, fleet: Fleet, actions: Sequence[Action], now: float
) -> FleetMemory:
    """What to store before the actions are carried out."""
    if not actions:
        return fleet.memory
    records = dict(fleet.records)
    for action in actions:
        for key in action.instances:
            records[key] = after_action(settings, records[key], action.kind, now)
    serving = sum(records[one.id].phase is Phase.SERVING for one in fleet.serving)
    return fleet.memory._replace(records=records, sizes=fleet.sizes.noting(serving, now))


def _without_actions(settings: Settings, fleet: Fleet, now: float) -> FleetMemory:
    """What to store when nothing may be done. Waiting for the scaler is no instance's fault."""
    records = dict(fleet.records)
    for one in fleet.phases[Phase.WARMING]:
        record = records[one.id]
        if needs_registering(one, record, now) or (awaits_hook(record) and record.since <= now):
            # An observer's before_serving would be due for ever, and the instance never count.
            unsent = settings.observe_only and record.hook and record.hook.state == "due"
            hook = None if unsent else record.hook
            records[one.id] = record._replace(since=now, started_at=0.0, hook=hook)
    return fleet.memory._replace(records=records)
