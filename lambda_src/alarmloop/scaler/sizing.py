"""How many instances the load calls for, and why."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

from alarmloop.durations import format_duration
from alarmloop.scaler.score import SCALE_OUT_AT, Direction, Score, add_up
from alarmloop.scaler.settings import Settings

STUCK_ALARM_ADDS = 3


@dataclass(frozen=True, slots=True)
class SizingMemory:
    direction: Direction = "hold"
    since: float = 0.0
    added_for_alarms: int = 0

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**stored)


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


def advise(settings: Settings, situation: Situation, memory: SizingMemory, now: float) -> Advice:
    score, serving, arriving, _, obstacle = situation
    direction = score.direction(settings.scale_in_threshold)
    if direction != memory.direction:
        memory = SizingMemory(direction, now)
    delay = settings.scale_out_delay if direction == "out" else settings.scale_in_delay
    levels = [(one.signal.slot, one.level) for one in score.slots if one.level is not None]
    level, aim = add_up(levels), (SCALE_OUT_AT + settings.scale_in_threshold) / 2
    size, reason = serving + arriving, f"the score is {score.total:.2f}"
    if direction == "hold" or (direction == "in" and obstacle):
        pass
    elif now - memory.since < delay:
        reason += f"; scaling {direction} in {format_duration(memory.since + delay - now)}"
    elif direction == "in":
        size = min(serving - 1, math.ceil(serving * level / aim)) if levels else serving - 1
        if level * serving >= max(size, 1):
            size = serving
    elif arriving or any(one.signal.behind for one in score.slots):
        reason += "; waiting to see the effect of the last step"
    elif level >= SCALE_OUT_AT:
        size = max(serving + 1, math.ceil(serving * level / aim))
    elif levels and memory.added_for_alarms >= STUCK_ALARM_ADDS:
        reason += "; an alarm is stuck in ALARM while the fleet idles, so no more are added"
    else:
        size += 1
        memory = SizingMemory(direction, memory.since, memory.added_for_alarms + 1)
    return Advice(size, score.total, direction, reason, memory)
