"""The load behind a score, in instances: the fleet at which the formula would give 1.0.

A score moves with every step, but the load does not. So it can be forecast, and a datapoint from
before a step still tells how many instances are needed.
"""

from collections.abc import Sequence
from typing import NamedTuple

from alarmloop.scaler.core.score import (
    HALF_LIFE,
    SCALE_OUT_AT,
    Reading,
    Rule,
    Score,
    Signal,
    add_up,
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


class Load(NamedTuple):
    instances: float = 0.0  # By all readings, weighed as the formula weighs them.
    # A large fleet is polled a share at a time, which blurs `instances` over several periods.
    latest: float = 0.0
    curves: Sequence[Curve] = ()
    pinned: bool = False
    serving: float = 1.0  # How many carried it.
    at: float = 0.0  # When the newest period began.
    period: float = 0.0  # 0 where every slot is silent, and silence means zero.

    @property
    def assumed(self) -> float:
        return self.latest * PINNED_FACTOR if self.pinned else self.latest

    def score_at(self, instances: float, serving: int) -> float:
        """The formula's score if the load were `instances`."""
        each = instances / max(serving, 1)
        if not self.instances:
            return each
        shares = [
            (slot, work * each / self.instances - offset) for slot, work, offset in self.curves
        ]
        return add_up(shares)


class _Sample(NamedTuple):
    """The age-weighted mean of some of a slot's readings."""

    curve: Curve
    pinned: bool
    serving: float


def measure(score: Score, serving: int) -> Load | None:
    """None if no slot has both a baseline and data. Triggered alarms count by their values."""
    signals = [part.signal for part in score.slots if part.level is not None]
    if not signals:
        return None
    whole, recent, newest = [], [], []
    for signal in signals:
        if signal.rule and (readings := list(signal.readings.values())):
            at = max([reading.at for reading in readings])
            fresh = [reading for reading in readings if reading.at == at]
            sample = _sample(signal, signal.rule, readings, at, max(serving, 1))
            whole.append(sample)
            if FAIR_SAMPLE <= len(fresh) < len(readings):
                sample = _sample(signal, signal.rule, fresh, at, max(serving, 1))
            recent.append(sample)
            newest.append(fresh[0])
    if not whole:
        return Load()
    curves = [sample.curve for sample in whole]
    return Load(
        instances=_fleet_at_threshold(curves),
        latest=_fleet_at_threshold([sample.curve for sample in recent]),
        curves=curves,
        pinned=any(sample.pinned for sample in recent),
        serving=whole[0].serving,
        at=max(reading.at for reading in newest),
        period=min(reading.period for reading in newest),
    )


def _sample(
    signal: Signal, rule: Rule, readings: Sequence[Reading], newest: float, serving: int
) -> _Sample:
    slot = signal.slot
    baseline, distance = slot.baseline or 0.0, span(slot, rule) or 1.0
    # Half the fleet doubles a metric's distance from its idle value, not from its baseline.
    idle = min(baseline, 0.0) if rule.rises else max(baseline, 100.0 if rule.percent else baseline)
    weights = work = carriers = 0.0
    for reading in readings:
        weight = 0.5 ** min((newest - reading.at) / HALF_LIFE, 50) if reading.at < newest else 1.0
        carried_by = weight * (reading.serving or serving)
        weights += weight
        carriers += carried_by
        work += carried_by * (reading.value - idle)

    points, value = slot.points / BASE_POINTS, idle + work / carriers
    if slot.external and not slot.divider:
        # The formula itself shares this one out among the instances.
        curve = Curve(slot, points * (value - baseline) / distance, 0.0)
    else:
        unit = points * (signal.alarms / slot.divider if slot.divider else 1) / distance
        curve = Curve(slot, unit * work / weights, unit * (baseline - idle))
    return _Sample(curve, rule.percent and rule.rises and value >= PINNED_AT, carriers / weights)


def _fleet_at_threshold(curves: Sequence[Curve]) -> float:
    """Begins at the neediest slot's own fleet, and adds the slots that score on that many."""
    size = max([0.0] + [work / (SCALE_OUT_AT + offset) for _, work, offset in curves])
    for _ in curves[1:] if size else ():
        highest: dict[str | tuple[str], Curve] = {}
        for curve in sorted(curves, key=lambda one: one.work / size - one.offset):
            if curve.work / size > curve.offset:
                highest[curve.slot.group or (curve.slot.id,)] = curve
        offsets = sum(curve.offset for curve in highest.values())
        size = sum(curve.work for curve in highest.values()) / (SCALE_OUT_AT + offsets)
    return round(size, 9)
