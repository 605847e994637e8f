"""The size of a step in the direction that the score gives.

It comes from the load, so that a late datapoint asks again for the same fleet rather than for
another step.
"""

import math
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from alarmloop.durations import MINUTE, format_duration
from alarmloop.scaler.core.datapoints import LONGEST_LAG
from alarmloop.scaler.core.load import Load
from alarmloop.scaler.core.recent import Recent
from alarmloop.scaler.core.settings import Settings
from alarmloop.scaler.core.sizing_memory import Situation, SizingMemory
from alarmloop.scaler.core.stuck_alarms import Stuck
from alarmloop.scaler.core.symptoms import Symptom

PLAIN_HEADROOM = 0.2  # Where no forecast applies, a step aims for the middle of the band.
CAUTIOUS_STEP = 0.25  # Of the fleet: the largest scale-in, on a metric such as latency.
IDLE_BELOW = 0.1  # Of one instance: what it uses with nothing to do.
DIP_LASTS = 15 * MINUTE  # For this long, the fleet stays able to take the earlier load back.
DIP_SHARE = 0.8  # Of that load. Under the default alarm, it would return at 94% CPU.
ALARM_STEP = 0.25  # Of the instances in ALARM, where no value tells the need.
ALARM_CLEARS_WITHIN = 5 * MINUTE

_WAITING = "waiting to see the effect of the last step"
_SIZE = attrgetter("size")


class Outlook(NamedTuple):
    """The work to plan for, in instances."""

    expected: float
    headroom: float
    source: str


class Step(NamedTuple):
    size: int
    why: str = ""


class Facts(NamedTuple):
    """All that a step is sized from."""

    settings: Settings
    situation: Situation
    load: Load | None
    outlook: Outlook | None
    stuck: Stuck | None
    memory: SizingMemory
    now: float


def step_for(facts: Facts) -> Step:
    settings, situation, memory = facts.settings, facts.situation, facts.memory
    direction, capacity = memory.direction, situation.serving + situation.arriving
    if direction == "hold" or (direction == "in" and (situation.obstacle or not capacity)):
        return Step(capacity)
    delay = settings.scale_in_delay if direction == "in" else settings.scale_out_delay
    if (wait := memory.since + delay - facts.now) > 0:
        return Step(capacity, f"waiting {format_duration(wait)} before scaling {direction}")
    if direction == "in":
        step = max(_scale_in(facts), key=_SIZE)
        return step._replace(size=min(step.size, situation.serving))
    step = _scale_out(facts)
    if memory.symptom:
        step = min(step, _symptom_limit(facts, memory.symptom), key=_SIZE)
    if facts.load and facts.load.work and facts.load.work.pinned:
        step = max(step, _after_dip(memory.recent), key=_SIZE)
    return step._replace(size=max(step.size, capacity))


def _scale_in(facts: Facts) -> list[Step]:
    """Each size that a scale-in must leave. The largest holds."""
    load, memory, now, serving = facts.load, facts.memory, facts.now, facts.situation.serving
    if load and load.totals == 0 and memory.highest < IDLE_BELOW:
        return [Step(0, "nothing waits, and the instances are idle")]
    one_fewer = Step(max(0, serving - 1), "no slot has a baseline, so one instance at a time")
    floors = list(_left_for_load(facts, load)) if load else [one_fewer]
    if facts.settings.max_step_in is None:
        size = math.ceil(DIP_SHARE * memory.recent.loads.since(now - DIP_LASTS))
        floors.append(Step(size, f"{size} stay, in case the fall is only a dip"))
    if memory.floor:
        wait = format_duration(memory.floor_until - now)
        floors.append(Step(memory.floor, f"fewer than {memory.floor} are tried again in {wait}"))
    return floors


def _left_for_load(facts: Facts, load: Load) -> Iterator[Step]:
    settings, situation, outlook = facts.settings, facts.situation, facts.outlook
    serving, highest = situation.serving, facts.memory.highest
    least = situation.enough_for(highest, load, settings)
    too_close = "one instance fewer would bring it too close to 1.0"
    yield Step(least, too_close if least >= serving > 0 else f"the load needs {least}")
    if load.exact:
        return
    if outlook:
        size = math.ceil(load.with_work(outlook.expected + outlook.headroom))
        yield Step(size, f"the load needs {least} now, and {size} by the {outlook.source}")
    else:
        size = math.ceil(highest * (1 + PLAIN_HEADROOM))
        yield Step(size, f"the load needs {size}")
    if not load.proportional:
        slack = 1 - situation.score.total / settings.scale_in_threshold
        step = max(2, math.ceil(serving * CAUTIOUS_STEP * slack))
        yield Step(serving - step, f"{step} fewer, as its metric may rise steeply")


def _scale_out(facts: Facts) -> Step:
    situation, load = facts.situation, facts.load
    serving, capacity = situation.serving, situation.serving + situation.arriving
    if load and (step := _for_load(facts, load)).size > capacity:
        return step
    if situation.arriving:
        return Step(capacity, f"{situation.arriving} already on their way")
    if load and _overloaded(situation, load):
        return Step(capacity + 1, "one more, as the load is not expected to last")
    if any(part.signal.triggered for part in situation.score.slots):
        return _for_alarms(facts)
    if load and load.exact:
        return Step(serving, f"the load needs {serving}")
    stale = any(part.signal.behind or part.signal.fault for part in situation.score.slots)
    return Step(serving, _WAITING) if stale else Step(serving + 1)


def _for_load(facts: Facts, load: Load) -> Step:
    serving = facts.situation.serving
    if load.exact:
        return Step(math.ceil(load.instances), f"the load needs {math.ceil(load.instances)}")
    expected = load.with_work(facts.outlook.expected) if facts.outlook else 0.0
    if max(load.instances, expected) < serving:
        return Step(serving)
    wanted = math.floor(max(expected, _present_need(facts, load))) + 1
    # Latency can stand at many times its threshold for a modest shortage.
    size = min(wanted, max(2 * serving, serving + 4, math.ceil(load.totals or 0)))
    return Step(size, f"the load needs {wanted}")


def _after_dip(recent: Recent) -> Step:
    """Pinned CPU hides the size of the overload, and the best guess is that a dip is over."""
    needed = math.ceil(recent.loads.since(0) * (1 + PLAIN_HEADROOM))
    size = min(int(recent.sizes.since(0)), needed)
    return Step(size, f"the instances are full, so back to the recent {size}")


def _present_need(facts: Facts, load: Load) -> float:
    """0 where the forecast takes the present load for a burst."""
    if facts.outlook and not facts.memory.symptom:
        return 0.0
    present = load.with_work(load.work.assumed) if load.work else load.latest
    return max(present, load.instances * (1 + PLAIN_HEADROOM))


def _overloaded(situation: Situation, load: Load) -> bool:
    """It was measured on the fleet at its present size."""
    measured = (load.work or load).at >= situation.changed_at
    return measured and load.instances >= situation.serving and not load.exact


def _for_alarms(facts: Facts) -> Step:
    """Alarms fire, but no fresh value shows that the fleet is short, or by how much."""
    situation, stuck = facts.situation, facts.stuck
    serving, changed_at = situation.serving, situation.changed_at
    firing = [part.signal for part in situation.score.slots if part.signal.triggered]
    alarmed = len({instance for signal in firing for instance in signal.triggered})
    if any(signal.slot.external for signal in firing):
        alarmed = max(serving, 1)
    if stuck and stuck.limit <= serving:
        return Step(serving, f"no more are added, as {stuck.words}")
    period = facts.load.period if facts.load else 0.0
    if facts.memory.since < changed_at and facts.now - changed_at < ALARM_CLEARS_WITHIN + period:
        return Step(serving, _WAITING)
    size = serving + math.ceil(alarmed * ALARM_STEP)
    return Step(min(size, stuck.limit) if stuck else size, "growing while alarms stay in ALARM")


def _symptom_limit(facts: Facts, symptom: Symptom) -> Step:
    situation, load, floor = facts.situation, facts.load, facts.memory.floor
    if _awaits_last_step(facts, symptom):
        limit = Step(situation.serving, _WAITING)
    elif situation.serving < floor:
        limit = Step(floor, f"back to {floor}, as the last scale-in went too far")
    else:
        why = f"at most {symptom.limit}, until more instances lower slot {symptom.slot}"
        limit = Step(symptom.limit, why)
    if load:
        # Whatever the symptom does, work and totals get what they need.
        expected = facts.outlook.expected if facts.outlook else 0.0
        work = max(expected, load.work.assumed) if load.work else 0.0
        if (size := math.ceil(work + (load.totals or 0))) > limit.size:
            return Step(size, f"the load needs {size}")
    return limit


def _awaits_last_step(facts: Facts, symptom: Symptom) -> bool:
    """The first step is taken at once. A later one waits for data, as long as data can be late."""
    situation, now = facts.situation, facts.now
    if situation.arriving:
        return symptom.since < now
    stepped_lately = situation.changed_at > max(symptom.since, now - LONGEST_LAG)
    return stepped_lately and not situation.shown_by(facts.load)
