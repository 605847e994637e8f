"""Every floor and ceiling on the fleet's size, in one list whose order is the precedence.

A recommendation passes them from the top down, so a later limit overrules an earlier one. The list
asks how much capacity, then how many instances, and then how many of those in this tick. Each key
is the code that `status` shows, and docs/limits.md is tested against the list.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from alarmloop.durations import MINUTE, format_duration
from alarmloop.scaler.core.conditions import Blocks, Condition, Finding
from alarmloop.scaler.core.fleet.actions import Guards
from alarmloop.scaler.core.fleet.model import CAPACITY, Fleet, Phase
from alarmloop.scaler.core.fleet.selection import instances_for
from alarmloop.scaler.core.recent import Recent
from alarmloop.scaler.core.settings import Mode, Settings
from alarmloop.scaler.core.signals.datapoints import LONGEST_LAG
from alarmloop.scaler.core.sizing.demand import Capacity, Demand, SizingMemory
from alarmloop.scaler.core.sizing.recommend import Basis, with_headroom

ALARM_CLEARS_WITHIN = 5 * MINUTE
CAUTIOUS_STEP = 0.25  # Of the fleet: the largest scale-in, on a metric such as latency.
DIP_LASTS = 15 * MINUTE  # For this long, the fleet stays able to take the earlier load back.
DIP_SHARE = 0.8  # Of that load. Under the default alarm, it would return at 94% CPU.
RATE_WINDOW = 10 * MINUTE  # In this time, a scale-in takes at most max_scale_in_percent,
RATE_AT_LEAST = 2  # or this many of the smallest instances if that is more.

_WAITING = "waiting to see the effect of the last step"


class Limit(NamedTuple):
    words: str
    at_least: float = -math.inf
    at_most: float = math.inf


Limits = Mapping[str, Limit | None]  # By code, in order. None where a limit does not apply now.


class Applied(NamedTuple):
    """A limit that has had its say in a size."""

    code: str
    words: str
    asked: float  # The size before it.


class Size(NamedTuple):
    value: float
    applied: tuple[Applied, ...] = ()  # The last one is the reason for the value.

    def within(self, limits: Limits) -> "Size":
        value, applied = self
        for code, limit in limits.items():
            if limit is None:
                continue
            bounded = min(max(value, limit.at_least), limit.at_most)
            fixes = limit.at_least == limit.at_most
            # A floor that would hold the size by itself is named too: it may outlast the others.
            holds = limit.at_least == value and any(earlier.asked < value for earlier in applied)
            if fixes and bounded != value:
                applied = ()  # It leaves no choice, so nothing earlier counts.
            if fixes or holds or bounded != value:
                applied = (*applied, Applied(code, limit.words, value))
            value = bounded
        return Size(value, applied)

    def limited_by(self, code: str) -> Applied | None:
        return next((limit for limit in self.applied if limit.code == code), None)


def on_capacity(
    settings: Settings,
    demand: Demand,
    basis: Basis,
    capacity: Capacity,
    recent: Recent,
    memory: SizingMemory,
    now: float,
) -> Limits:
    """Returns the limits that come from what the signals can and cannot show."""
    growing = demand.direction == "out"
    # Where nothing waits and nothing runs, there is no load to be careful of.
    shrinking = demand.direction == "in" and basis is not Basis.IDLENESS
    return {
        "doubling": _doubling(demand, capacity) if growing else None,
        "stuck_alarm": _stuck_alarm(demand, capacity) if basis is Basis.ALARMS else None,
        "last_step": _last_step(demand, basis, capacity, recent, memory, now) if growing else None,
        "symptom": _symptom(demand, capacity, recent, memory, now) if growing else None,
        "after_dip": _after_dip(demand, capacity, recent, now) if growing else None,
        "surge": _surge(demand, capacity, memory, now) if growing else None,
        "steep_metric": _steep_metric(settings, demand, capacity) if shrinking else None,
        "dip_reserve": _dip_reserve(settings, capacity, recent, now) if shrinking else None,
        "undone_scale_in": _undone_scale_in(capacity, memory, now) if shrinking else None,
        "delay": _delay(settings, capacity, memory, now),
    }


def on_health(
    settings: Settings, demand: Demand, capacity: Capacity, fleet: Fleet, guards: Guards
) -> Limits:
    """Returns the limits on capacity that come from what is wrong with the fleet."""
    low, guard = demand.score < settings.scale_in_threshold, guards.first_to_block(Blocks.SCORE)
    return {
        "guard": _exactly(capacity.total, _no_scale_in(guard)) if guard and low else None,
        "replacement": _replacement(settings, demand, capacity, fleet),
    }


def on_instances(
    settings: Settings, mode: Mode, demand: Demand, fleet: Fleet, pace: Limit | None, now: float
) -> Limits:
    """Returns the limits that come from the settings and the operator. `pace` is `rate_limit`'s."""
    pin, pause = mode.pin, mode.pause
    pace = pace and Limit(pace.words, at_least=instances_for(mode, fleet, pace.at_least, now))
    least, most = settings.min_instances, settings.max_instances
    scheduled = Limit(f"the scheduled minimum is {mode.minimum}", at_least=mode.minimum)
    return {
        "last_instance": None if mode.minimum else _last_instance(demand, fleet),
        "schedule": scheduled if mode.minimum > least else None,
        "pin": _exactly(pin.size or 0, pin.describe(now)) if pin else None,
        "min_instances": Limit(f"min_instances is {least}", at_least=least),
        "rate_limit": pace,
        "max_instances": None if most is None else Limit(f"max_instances is {most}", at_most=most),
        "maintenance": _maintenance(fleet) if mode.maintenance and not pin else None,
        "pause": _exactly(fleet.size, pause.describe(now)) if pause else None,
    }


def on_step(settings: Settings, mode: Mode, fleet: Fleet, guards: Guards) -> Limits:
    """Returns the limits on how far one tick goes towards the size that is wanted."""
    serving, guard = len(fleet.serving), guards.first_to_block(Blocks.PIN)
    up, down = settings.max_step_out, settings.max_step_in
    return {
        "max_step_out": Limit(f"max_step_out is {up}", at_most=fleet.size + up) if up else None,
        "max_running": None if mode.maximum is None else _max_running(mode.maximum, fleet),
        "max_step_in": Limit(f"max_step_in is {down}", at_least=serving - down) if down else None,
        "pin_guard": Limit(_no_scale_in(guard), at_least=serving) if guard else None,
    }


def rate_limit(
    settings: Settings, mode: Mode, capacity: Capacity, fleet: Fleet, needed: float, now: float
) -> Limit | None:
    """Returns a floor on capacity, if the need is no higher. `on_instances` gives it its rank."""
    if mode.pin or not _paced(settings, balanced=capacity.balanced):
        return None
    largest = max(fleet.recent.sizes_since(now - RATE_WINDOW))
    share = int(largest * settings.max_scale_in_percent / 100)
    allowed = max(RATE_AT_LEAST * capacity.smallest, capacity.step, share)
    least = largest - allowed
    if patching := fleet.memory.patching:  # What a window has added was never needed for load.
        least = min(least, patching.size_before)
    amount = capacity.unit.words(allowed) if capacity.unit.name else f"{allowed:g} instances"
    limit = _on_shrinking(capacity, least, Condition.RATE_LIMIT.words.format(amount))
    return limit if limit.at_least >= needed else None


def _doubling(demand: Demand, capacity: Capacity) -> Limit:
    """Returns a ceiling on one step. A modest shortage can raise latency many times over."""
    most = max(2 * capacity.serving, capacity.serving + 4, _totals(demand))
    return _on_growth(capacity, most, f"one step goes no further than {capacity.unit.words(most)}")


def _stuck_alarm(demand: Demand, capacity: Capacity) -> Limit | None:
    if demand.stuck is None:
        return None
    most, finding = demand.stuck
    return _on_growth(capacity, most, f"at most {capacity.unit.words(most)}, as {finding.words}")


def _last_step(
    demand: Demand,
    basis: Basis,
    capacity: Capacity,
    recent: Recent,
    memory: SizingMemory,
    now: float,
) -> Limit | None:
    """Returns a hold on a step that no load has sized, until the last can show its effect."""
    if basis is Basis.ALARMS:
        clears_at = recent.changed_at + ALARM_CLEARS_WITHIN
        clears_at += demand.load.period if demand.load else 0
        waiting = memory.since < recent.changed_at and now < clears_at
    else:
        signals = (part.signal for part in demand.formula.slots)
        waiting = basis is Basis.SCORE and any(signal.doubt or signal.fault for signal in signals)
    return _on_growth(capacity, capacity.serving, _WAITING) if waiting else None


def _symptom(
    demand: Demand, capacity: Capacity, recent: Recent, memory: SizingMemory, now: float
) -> Limit | None:
    """Returns a ceiling on growth for a symptom, until more instances are seen to help."""
    if (symptom := memory.symptom) is None:
        return None
    # The first step is taken at once. A later one waits for data, as long as data can be late.
    if capacity.arriving:
        waiting = symptom.since < now
    else:
        stepped_lately = recent.changed_at > max(symptom.since, now - LONGEST_LAG)
        waiting = stepped_lately and not demand.measured_on(capacity, recent)
    if waiting:
        most, words = capacity.serving, _WAITING
    elif capacity.serving < memory.floor:
        most, words = memory.floor, "back to {size}, as the last scale-in went too far"
    else:
        most, words = symptom.limit, "at most {size}, until more instances lower slot {slot}"
    if (certain := _work_and_totals(demand)) > most:
        most, words = certain, "only the {size} needed apart from slot {slot}"
    words = words.format(size=capacity.unit.words(most), slot=symptom.slot)
    return _on_growth(capacity, most, words)


def _totals(demand: Demand) -> int:
    return math.ceil(demand.load.totals or 0) if demand.load else 0


def _work_and_totals(demand: Demand) -> int:
    """Returns the capacity that is needed whatever the symptoms do."""
    if (load := demand.load) is None:
        return 0
    expected = demand.outlook.expected if demand.outlook else 0.0
    work = max(expected, load.work.assumed) if load.work else 0.0
    return math.ceil(work + (load.totals or 0))


def _after_dip(demand: Demand, capacity: Capacity, recent: Recent, now: float) -> Limit | None:
    """Returns a floor at the recent size. Saturated CPU hides the need, and a dip may be over."""
    if not (demand.load and demand.load.work and demand.load.work.saturated):
        return None
    size = min(recent.largest_size(now), math.ceil(with_headroom(recent.peak_load())))
    words = f"the instances are full, so back to the recent {capacity.unit.words(size)}"
    return Limit(words, at_least=size)


def _surge(demand: Demand, capacity: Capacity, memory: SizingMemory, now: float) -> Limit | None:
    limit = memory.surge.limit(now, balanced=capacity.balanced) if memory.surge else None
    if limit is None:
        return None
    most = max(limit[0], _totals(demand))
    return _on_growth(capacity, most, f"at most {capacity.unit.words(most)}, until {limit[1]}")


def _steep_metric(settings: Settings, demand: Demand, capacity: Capacity) -> Limit | None:
    """Returns a floor that keeps steps small, as latency stays low until the fleet is full."""
    if demand.load is None or demand.load.exact or demand.load.proportional:
        return None
    slack = 1 - demand.formula.total / settings.scale_in_threshold
    step = max(2, capacity.step, math.ceil(capacity.serving * CAUTIOUS_STEP * slack))
    words = f"{capacity.unit.words(step)} fewer, as its metric may rise steeply"
    return _on_shrinking(capacity, capacity.serving - step, words)


def _dip_reserve(
    settings: Settings, capacity: Capacity, recent: Recent, now: float
) -> Limit | None:
    """Returns a floor just after a fall in load, which may be a fault upstream that soon ends."""
    if not _paced(settings, balanced=capacity.balanced):
        return None
    size = min(math.ceil(DIP_SHARE * recent.peak_load(now - DIP_LASTS)), capacity.serving)
    words = f"at least {capacity.unit.words(size)}, in case the fall is only a dip"
    return _on_shrinking(capacity, size, words)


def _undone_scale_in(capacity: Capacity, memory: SizingMemory, now: float) -> Limit | None:
    if not memory.floor:
        return None
    wait = format_duration(memory.floor_until - now)
    words = f"a size below {capacity.unit.words(memory.floor)} is tried again in {wait}"
    return _on_shrinking(capacity, memory.floor, words)


def _delay(
    settings: Settings, capacity: Capacity, memory: SizingMemory, now: float
) -> Limit | None:
    delays = {"in": settings.scale_in_delay, "out": settings.scale_out_delay}
    if memory.direction == "hold" or (wait := memory.since + delays[memory.direction] - now) <= 0:
        return None
    words = f"waiting {format_duration(wait)} before scaling {memory.direction}"
    return _exactly(capacity.total, words)


def _replacement(
    settings: Settings, demand: Demand, capacity: Capacity, fleet: Fleet
) -> Limit | None:
    """Returns a floor that replaces those that just dropped out, unless the rest have room.

    Without that exception, a fault that they share would start the whole fleet.
    """
    if not (dropped_out := [*fleet.lost, *fleet.failed_starts]):
        return None
    load = demand.score * fleet.capacity(Phase.SERVING, plus=fleet.lost)
    roomy = demand.direction == "in" and load < settings.scale_in_threshold * capacity.total
    if roomy and not fleet.memory.all_unhealthy:
        return None
    before = fleet.capacity(*CAPACITY, plus=dropped_out)
    return Limit(f"to replace {len(dropped_out)} that dropped out", at_least=before)


def _last_instance(demand: Demand, fleet: Fleet) -> Limit | None:
    """Returns a floor of one for a fleet in use, unless a signal from outside can call it back."""
    signals = (part.signal for part in demand.formula.slots)
    if any(signal.slot.external and (signal.rule or signal.fault) for signal in signals):
        return None
    if not (fleet.arriving or any(serving for _, serving in fleet.recent.sizes)):
        return None
    return Limit("the last instance stays, as only its metrics show the load", at_least=1)


def _paced(settings: Settings, *, balanced: bool) -> bool:
    """Returns False for queue workers: if their load returns, it waits in the queue."""
    only_queues = all(slot.head == "sqs" for slot in settings.slots)
    workers = only_queues if balanced else settings.has_queue
    return settings.max_scale_in_percent < 100 and not workers


def _maintenance(fleet: Fleet) -> Limit:
    """Returns a size of every instance that can be started or recalled, for patching."""
    available = fleet.having(*CAPACITY, Phase.DRAINING, Phase.STOPPED)
    return _exactly(len(available), Condition.MAINTENANCE.words)


def _max_running(maximum: int, fleet: Fleet) -> Limit:
    """Returns a ceiling on starts. Instances that are on but cannot serve count as running."""
    room = len(fleet.phases[Phase.DRAINING]) + max(0, maximum - fleet.running)
    return Limit(Condition.AT_MAXIMUM.words.format(maximum), at_most=fleet.size + room)


def _on_growth(capacity: Capacity, most: float, words: str) -> Limit:
    """Returns a ceiling that can stop a scale-out, but never turns it into a scale-in."""
    return Limit(words, at_most=max(most, capacity.total))


def _on_shrinking(capacity: Capacity, least: float, words: str) -> Limit:
    """Returns a floor that can stop a scale-in, but never turns it into a scale-out."""
    return Limit(words, at_least=min(least, capacity.serving, capacity.total))


def _exactly(size: float, words: str) -> Limit:
    return Limit(words, at_least=size, at_most=size)


def _no_scale_in(guard: Finding) -> str:
    return f"no scale-in: {guard.words}"
