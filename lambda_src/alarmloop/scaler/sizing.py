"""How many instances the load calls for, and why.

The score gives the direction. The size comes from the load, so that a late datapoint asks again
for the same fleet rather than for another step.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from alarmloop.durations import MINUTE, format_duration
from alarmloop.scaler.forecast import History, Outlook, learn
from alarmloop.scaler.load import Load, measure
from alarmloop.scaler.score import Direction, Score
from alarmloop.scaler.settings import Settings

STEP_IN_MARGIN = 1.1  # So a step in leaves a score of 0.91 at most.
PLAIN_HEADROOM = 0.2  # Without a forecast, steps aim for the middle of the band.
LASTING_AFTER = 2  # Horizons. An overload that lasts this long is no burst.
ALARM_STEP = 0.25  # Of the instances in ALARM, where no value tells the need.
STUCK_ALARM_SPARES = 2  # Added for stuck alarms, besides one for each.
ALARM_CLEARS_WITHIN = 5 * MINUTE


class SizingMemory(NamedTuple):
    direction: Direction = "hold"
    since: float = 0.0
    highest: float = 0.0  # The highest load since then.
    added_for_alarms: int = 0
    history: History = History()

    def to_json(self) -> dict[str, Any]:
        return {**self._asdict(), "history": self.history._asdict()}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{**stored, "history": History.from_json(stored.get("history", {}))})


class Situation(NamedTuple):
    score: Score
    serving: int
    arriving: int  # Booting and warming: capacity that is already ordered.
    changed_at: float  # When the number of serving instances last changed.
    obstacle: str  # Why the fleet may not shrink now, if it may not.


class Advice(NamedTuple):
    size: int  # Serving plus arriving, before bounds and caps on a step.
    score: float  # The higher of the formula's and the forecast's.
    direction: Direction
    reason: str
    memory: SizingMemory


class _Step(NamedTuple):
    size: int
    why: str = ""
    for_alarms: int = 0


def advise(settings: Settings, situation: Situation, memory: SizingMemory, now: float) -> Advice:
    formula, serving, arriving, changed_at, obstacle = situation
    load = measure(formula, serving)
    history, outlook = History(), None
    if settings.forecast:
        history = learn(memory.history, load, settings.warmup, now) if load else memory.history
        outlook = history.outlook if load and load.period else None

    score, reason = formula.total, f"the score is {formula.total:.2f}"
    if load and outlook and (ahead := load.score_at(outlook.expected, serving)) > score:
        score, reason = ahead, f"the score is {ahead:.2f} by the forecast, {score:.2f} now"
    direction = Score(score, formula.slots, formula.blind).direction(settings.scale_in_threshold)

    _, since, highest, added, _ = memory
    if direction != memory.direction:
        since, highest, added = now, 0.0, 0
    elif direction == "in" and changed_at > since:
        since, highest = changed_at, 0.0
    memory = SizingMemory(
        direction, since, max(highest, load.instances if load else 0.0), added, history
    )

    wait = (
        since - now + (settings.scale_in_delay if direction == "in" else settings.scale_out_delay)
    )
    if direction == "hold" or (direction == "in" and obstacle):
        step = _Step(serving + arriving)
    elif wait > 0:
        step = _Step(serving + arriving, f"scaling {direction} in {format_duration(wait)}")
    elif direction == "in":
        step = _step_in(settings, serving, load, outlook, memory.highest)
    else:
        step = _step_out(settings, situation, load, outlook, memory, now)
    if step.for_alarms:
        memory = memory._replace(added_for_alarms=added + step.for_alarms)
    return Advice(step.size, score, direction, "; ".join(filter(None, (reason, step.why))), memory)


def _step_in(
    settings: Settings, serving: int, load: Load | None, outlook: Outlook | None, highest: float
) -> _Step:
    if load is None:
        return _Step(max(0, serving - 1), "no slot has a baseline, so one instance at a time")
    expected, headroom = outlook or (highest, 0.0)
    if not settings.forecast:
        headroom = highest * PLAIN_HEADROOM
    least = math.ceil(max(highest, expected) * STEP_IN_MARGIN)
    size = min(serving, max(least, math.ceil(expected + headroom)))
    if size > least and outlook:
        return _Step(size, f"the load needs {least}, and {size - least} more are kept for bursts")
    if size == serving > 0:
        return _Step(size, "one instance fewer would bring it too close to 1.0")
    return _Step(size, f"the load needs {size}")


def _step_out(
    settings: Settings,
    situation: Situation,
    load: Load | None,
    outlook: Outlook | None,
    memory: SizingMemory,
    now: float,
) -> _Step:
    formula, serving, arriving, changed_at, _ = situation
    capacity = serving + arriving
    overloaded = load is not None and load.instances >= max(serving, 1)
    up_to_date = load is not None and load.all_since >= changed_at
    if load and (overloaded or (outlook and outlook.expected >= serving)):
        lasting = up_to_date and now - memory.since >= LASTING_AFTER * memory.history.horizon
        wanted = math.floor(_need(settings, load, outlook, lasting)) + 1
        # Latency or a queue can stand at many times its threshold for a modest shortage.
        size = min(wanted, max(2 * serving, serving + 4))
        if size > capacity:
            return _Step(size, f"the load needs {wanted}")
    if arriving:
        return _Step(capacity, f"{arriving} already on their way")
    if not (overloaded and up_to_date) and _settling(situation, load, memory, now):
        return _Step(capacity, "waiting to see the effect of the last step")
    if overloaded or not any(part.signal.triggered for part in formula.slots):
        return _Step(capacity + 1, "one more, as the load is not expected to last")
    return _step_for_alarms(formula, serving, memory.added_for_alarms)


def _need(settings: Settings, load: Load, outlook: Outlook | None, lasting: bool) -> float:
    if not settings.forecast:
        return max(load.assumed, load.instances * (1 + PLAIN_HEADROOM))
    if outlook is None:
        return load.assumed
    # A start is paid for while it boots, so it buys half the headroom that a step in keeps.
    need = outlook.expected + outlook.headroom / 2
    return max(need, load.assumed) if lasting else need


def _settling(situation: Situation, load: Load | None, memory: SizingMemory, now: float) -> bool:
    """The score may still describe the fleet as it was before its size last changed."""
    signals = [part.signal for part in situation.score.slots]
    if not any(signal.triggered for signal in signals):
        return any(signal.behind for signal in signals)
    # An alarm that fired after the change is news. An earlier one needs time to clear.
    patience = ALARM_CLEARS_WITHIN + (load.period if load else 0.0)
    return memory.since < situation.changed_at > now - patience or (
        memory.added_for_alarms > 0 and now - memory.since < patience
    )


def _step_for_alarms(formula: Score, serving: int, added: int) -> _Step:
    """Alarms are in ALARM, but no value shows that the fleet is short, or by how much."""
    signals = [part.signal for part in formula.slots if part.signal.triggered]
    alarmed = len({instance for signal in signals for instance in signal.triggered})
    if any(signal.slot.external for signal in signals):
        alarmed = max(serving, 1)
    step = math.ceil(alarmed * ALARM_STEP)
    if 2 * alarmed > serving:
        return _Step(serving + step, "growing while alarms stay in ALARM", step)
    step = min(step, alarmed + STUCK_ALARM_SPARES - added)
    if step > 0:
        return _Step(serving + step, f"{alarmed} of {serving} instances in ALARM", step)
    why = (
        f"{alarmed} of {serving} instances stuck in ALARM while the others cope: no more are added"
    )
    return _Step(serving, why)
