"""The load behind a score, in instances: the fleet at which the formula would give 1.0.

A score moves with every step, but the load does not. So it can be forecast, and a datapoint from
before a step still tells how many instances are needed.
"""

from collections.abc import Sequence
from typing import NamedTuple

from alarmloop.scaler.score import HALF_LIFE, SCALE_OUT_AT, Rule, Score, Signal, add_up, span
from alarmloop.scaler.slots import BASE_POINTS, Slot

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
    instances: float = 0.0
    curves: Sequence[Curve] = ()
    pinned: bool = False
    serving: float = 1.0  # How many carried it.
    at: float = 0.0  # When the newest period began.
    period: float = 0.0  # 0 where every slot is silent, and silence means zero.

    @property
    def assumed(self) -> float:
        return self.instances * PINNED_FACTOR if self.pinned else self.instances

    def score_at(self, instances: float, serving: int) -> float:
        """The formula's score if the load were `instances`."""
        each = instances / max(serving, 1)
        if not self.instances:
            return each
        shares = [
            (slot, work * each / self.instances - offset) for slot, work, offset in self.curves
        ]
        return add_up(shares)


def measure(score: Score, serving: int) -> Load | None:
    """None if no slot has both a baseline and data. Triggered alarms count by their values."""
    parts = [part for part in score.slots if part.level is not None]
    if not parts:
        return None
    curves, times, periods, carriers, pinned = [], [], [], [], False
    for part in parts:
        signal, rule = part.signal, part.signal.rule
        if rule and part.value is not None:
            curve, at, period, carried_by = _curve(signal, rule, max(serving, 1))
            curves.append(curve)
            times.append(at)
            periods.append(period)
            carriers.append(carried_by)
            pinned |= rule.percent and rule.rises and part.value >= PINNED_AT
    if not curves:
        return Load()
    instances = _fleet_at_threshold(curves)
    return Load(instances, curves, pinned, carriers[0], max(times), min(periods))


def _curve(signal: Signal, rule: Rule, serving: int) -> tuple[Curve, float, float, float]:
    """With it, the start and length of the newest period, and how many instances served."""
    slot, readings = signal.slot, signal.readings.values()
    baseline, distance = slot.baseline or 0.0, span(slot, rule) or 1.0
    # Half the fleet doubles a metric's distance from its idle value, not from its baseline.
    idle = min(baseline, 0.0) if rule.rises else max(baseline, 100.0 if rule.percent else baseline)
    newest = max([reading.at for reading in readings])
    weights = work = carriers = period = 0.0
    for value, at, spacing, then, _ in readings:
        if at < newest:
            weight = 0.5 ** min((newest - at) / HALF_LIFE, 50)
        else:
            weight, period = 1.0, spacing
        carried_by = weight * (then or serving)
        weights += weight
        carriers += carried_by
        work += carried_by * (value - idle)

    points = slot.points / BASE_POINTS
    if slot.external and not slot.divider:
        # The formula itself shares this one out among the instances.
        curve = Curve(slot, points * (work / carriers + idle - baseline) / distance, 0.0)
    else:
        unit = points * (signal.alarms / slot.divider if slot.divider else 1) / distance
        curve = Curve(slot, unit * work / weights, unit * (baseline - idle))
    return curve, newest, period, carriers / weights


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
