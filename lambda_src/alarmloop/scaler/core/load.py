"""The load behind a score, in instances: the fleet at which the formula would give 1.0.

A score moves with every step, but the load does not. So it can be forecast, and a datapoint from
before a step still tells how many instances are needed.
"""

from collections.abc import Sequence
from typing import NamedTuple

from alarmloop.scaler.core.score import (
    SCALE_OUT_AT,
    Reading,
    Rule,
    Score,
    Signal,
    add_up,
    age_weights,
    span,
)
from alarmloop.scaler.core.slots import BASE_POINTS, Slot

FAIR_SAMPLE = 10  # Instances.
PINNED_AT = 98  # Percent.
# How much more load is assumed behind a metric that can rise no further. If there was none, the
# score lands at 0.71, so a wrong guess is not followed by a step back.
PINNED_FACTOR = 1.4


class Curve(NamedTuple):
    """One slot's share of the score on n instances: work / n - offset, or 0 if that is less."""

    slot: Slot
    work: float
    offset: float

    def share(self, instances: float) -> float:
        return self.work / instances - self.offset


class Load(NamedTuple):
    instances: float = 0.0  # By all readings, weighed as the formula weighs them.
    # A large fleet is polled a share at a time, which blurs `instances` over several periods.
    latest: float = 0.0
    curves: Sequence[Curve] = ()
    pinned: bool = False
    proportional: bool = True  # False where `instances` is a poor guide to a much smaller fleet.
    serving: float = 1.0  # How many carried it.
    at: float = 0.0  # When the newest period began.
    period: float = 0.0  # 0 where every slot is silent, and silence means zero.

    @property
    def assumed(self) -> float:
        return self.latest * PINNED_FACTOR if self.pinned else self.latest

    def score_at(self, instances: float, serving: int) -> float:
        """The formula's score if the load were `instances`."""
        each = instances / max(serving, 1)
        if not (each and self.instances):
            return each
        return add_up([(curve.slot, curve.share(self.instances / each)) for curve in self.curves])


class _Sample(NamedTuple):
    """The age-weighted mean of some of a slot's readings."""

    curve: Curve
    pinned: bool
    serving: float


class _SlotLoad(NamedTuple):
    whole: _Sample
    recent: _Sample  # Of the newest period alone, if that is a fair sample.
    newest: Reading
    proportional: bool


def measure(score: Score, serving: int) -> Load | None:
    """None if no slot has both a baseline and data. Triggered alarms count by their values."""
    signals = [part.signal for part in score.slots if part.level is not None]
    if not signals:
        return None
    slots = [
        _measure(one, one.rule, max(serving, 1)) for one in signals if one.rule and one.readings
    ]
    if not slots:
        return Load()
    curves = [slot.whole.curve for slot in slots]
    return Load(
        instances=_fleet_at_threshold(curves),
        latest=_fleet_at_threshold([slot.recent.curve for slot in slots]),
        curves=curves,
        pinned=any(slot.recent.pinned for slot in slots),
        proportional=all(slot.proportional for slot in slots),
        serving=slots[0].whole.serving,
        at=max(slot.newest.at for slot in slots),
        period=min(slot.newest.period for slot in slots),
    )


def _measure(signal: Signal, rule: Rule, serving: int) -> _SlotLoad:
    readings = list(signal.readings.values())
    newest = max([reading.at for reading in readings])
    fresh = [reading for reading in readings if reading.at == newest]
    whole = recent = _sample(signal, rule, readings, serving)
    if FAIR_SAMPLE <= len(fresh) < len(readings):
        recent = _sample(signal, rule, fresh, serving)
    # Latency stays flat until the fleet is nearly full. Free capacity does not say what is used.
    like_latency = signal.slot.external and signal.slot.divider is not None
    return _SlotLoad(whole, recent, fresh[0], rule.percent or (rule.rises and not like_latency))


def _sample(signal: Signal, rule: Rule, readings: Sequence[Reading], serving: int) -> _Sample:
    slot = signal.slot
    baseline, distance = slot.baseline or 0.0, span(slot, rule) or 1.0
    idle = _idle_value(rule, baseline)
    weights = age_weights(readings)
    work = carriers = 0.0
    for reading, weight in zip(readings, weights, strict=True):
        carried_by = weight * (reading.serving or serving)
        carriers += carried_by
        work += carried_by * (reading.value - idle)

    points, value = slot.points / BASE_POINTS, idle + work / carriers
    if slot.external and not slot.divider:
        # The formula itself shares this one out among the instances.
        curve = Curve(slot, points * (value - baseline) / distance, 0.0)
    else:
        unit = points * (signal.alarms / slot.divider if slot.divider else 1) / distance
        curve = Curve(slot, unit * work / sum(weights), unit * (baseline - idle))
    pinned = rule.percent and rule.rises and value >= PINNED_AT
    return _Sample(curve, pinned, carriers / sum(weights))


def _idle_value(rule: Rule, baseline: float) -> float:
    """Half the fleet doubles a metric's distance from this, not from its baseline."""
    if rule.rises:
        return min(baseline, 0.0)
    return max(baseline, 100.0) if rule.percent else baseline


def _fleet_at_threshold(curves: Sequence[Curve]) -> float:
    """Begins at the neediest slot's own fleet, and adds the slots that score on that many."""
    size = max([0.0] + [work / (SCALE_OUT_AT + offset) for _, work, offset in curves])
    for _ in curves[1:] if size else ():
        highest: dict[str, Curve] = {}
        for curve in sorted(curves, key=lambda one: one.share(size)):
            if curve.share(size) > 0:
                highest[curve.slot.contest] = curve
        offsets = sum(curve.offset for curve in highest.values())
        size = sum(curve.work for curve in highest.values()) / (SCALE_OUT_AT + offsets)
    return round(size, 9)
