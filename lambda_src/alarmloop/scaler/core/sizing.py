"""How many instances the load calls for, and why. The score gives the direction."""

from typing import NamedTuple

from alarmloop.durations import MINUTE
from alarmloop.scaler.core.forecast import learn
from alarmloop.scaler.core.load import Load, measure
from alarmloop.scaler.core.request_load import learn_requests, load_by_requests
from alarmloop.scaler.core.score import SCALE_OUT_AT, Direction
from alarmloop.scaler.core.settings import Settings
from alarmloop.scaler.core.sizing_memory import (
    Situation,
    SizingMemory,
    remember_direction,
    remember_sizes,
)
from alarmloop.scaler.core.steps import Facts, Outlook, step_for
from alarmloop.scaler.core.stuck_alarms import stuck_alarms

PROBLEM_AFTER = 15 * MINUTE


class Advice(NamedTuple):
    size: int  # Serving plus arriving, before bounds and caps on a step.
    score: float  # The formula's, or the forecast's where that calls for a scale-out.
    direction: Direction
    reason: str
    memory: SizingMemory
    problems: tuple[str, ...] = ()  # What a person should look into.


def advise(settings: Settings, situation: Situation, memory: SizingMemory, now: float) -> Advice:
    formula, serving = situation.score, situation.serving
    load = measure(formula, serving)
    work = load.work if load else None
    boot_time = max(settings.warmup, situation.boot_time)
    outlook = None
    if settings.forecast and work:
        # From the start of a datapoint's period until an instance that it starts takes traffic.
        horizon = max(work.period, now - work.at) + boot_time
        memory = memory._replace(
            forecast=learn(memory.forecast, work, horizon, memory.recent.loads.since(0)),
            requests=learn_requests(memory.requests, work, situation.requests),
        )
        by_requests = load_by_requests(memory.requests, work, situation.requests, now + boot_time)
        expected, headroom = memory.forecast.expected, memory.forecast.headroom
        source = "request counts" if by_requests > expected else "forecast"
        outlook = Outlook(max(expected, by_requests), headroom, source)

    score, reason = _score(situation, load, outlook)
    direction = formula._replace(total=score).direction(settings.scale_in_threshold)
    memory = remember_direction(settings, memory, direction, situation, load, now)
    memory = remember_sizes(memory, situation, load, now)
    stuck = stuck_alarms(formula, load, serving, memory.fewest) if direction != "in" else None
    memory = memory._replace(stuck_since=(memory.stuck_since or now) if stuck else None)

    facts = Facts(settings, situation, load, outlook, stuck, memory, now)
    size, why = step_for(facts)
    reason = f"{reason}; {why}" if why else reason
    return Advice(size, score, direction, reason, memory, _problems(facts))


def _score(situation: Situation, load: Load | None, outlook: Outlook | None) -> tuple[float, str]:
    formula, serving = situation.score.total, situation.serving
    if load and load.instances and not serving and 0 < formula <= SCALE_OUT_AT:
        return SCALE_OUT_AT + formula, "there is load, and no instance serves"
    if load and outlook and serving and not load.exact:
        ahead = load.with_work(outlook.expected) / serving
        if ahead >= SCALE_OUT_AT > formula:
            return ahead, f"the score is {ahead:.2f} by the {outlook.source}, {formula:.2f} now"
    return formula, f"the score is {formula:.2f}"


def _problems(facts: Facts) -> tuple[str, ...]:
    memory, now = facts.memory, facts.now
    if facts.stuck and memory.stuck_since and now - memory.stuck_since >= PROBLEM_AFTER:
        return (facts.stuck.words,)
    symptom = memory.symptom
    if not symptom or symptom.size <= symptom.first_size or now - symptom.since < PROBLEM_AFTER:
        return ()
    high_for = now - max(symptom.since, memory.since) if memory.direction == "out" else 0
    if not symptom.doubled_in_vain and high_for < 2 * PROBLEM_AFTER:
        return ()
    return (
        f"slot {symptom.slot} stays high although the fleet has grown from "
        f"{symptom.first_size} to {symptom.size}: more instances do not seem to help",
    )
