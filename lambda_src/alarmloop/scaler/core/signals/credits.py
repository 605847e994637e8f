"""Burstable instances. Without credits, CPU is held at a baseline: a full instance looks idle."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from alarmloop.scaler.core.conditions import Condition
from alarmloop.scaler.core.fleet.model import Instance
from alarmloop.scaler.core.signals.datapoints import (
    BASIC_MONITORING_PERIOD,
    LONGEST_LAG,
    Datapoints,
)
from alarmloop.scaler.core.signals.score import Signal

_LOWEST_HELD, _HIGHEST_HELD = 4, 45  # Percent of CPU. The types' baselines are from 5 to 40.
_EMPTY = 2  # Credits.
_EARNING = 0.2  # Between two datapoints. The smallest type earns 0.25 when it is idle.


class Credits(NamedTuple):
    """What is known of one instance's balance."""

    watched_since: float
    read_at: float = 0.0
    doubtful: bool = False  # Figures come minutes late, and CPU falls as soon as the credits end.
    spent: bool = False

    def due(self, now: float) -> bool:
        """Returns whether to read its balance now. EC2 reports one every five minutes."""
        return self.doubtful or now - self.read_at >= BASIC_MONITORING_PERIOD

    def after(self, balances: Datapoints, now: float) -> "Credits":
        since = self.watched_since
        if len(balances) < 2:
            expected = now - since < LONGEST_LAG and (not balances or balances[0][1] < _EMPTY)
            return Credits(since, now, doubtful=expected)
        (at, balance), (before, earlier) = balances[:2]
        if balance - earlier >= _EARNING:
            return Credits(since, now)
        if balance < _EMPTY:
            return Credits(since, now, spent=True)
        spending = (earlier - balance) / (at - before)
        left = balance - spending * (now + BASIC_MONITORING_PERIOD - at)  # At the next reading.
        return Credits(since, now, doubtful=left < _EMPTY)


def to_watch(
    cpu: Signal, serving: Sequence[Instance], earlier: Mapping[str, Credits], now: float
) -> dict[str, Credits]:
    """Returns what is known of each burstable instance whose CPU may be held at its baseline."""
    return {
        instance.id: earlier.get(instance.id, Credits(now))
        for instance in serving
        if re.match(r"t\d", instance.type)
        and (reading := cpu.readings.get(instance.id))
        and _LOWEST_HELD <= reading.value <= _HIGHEST_HELD
    }


def with_credits(cpu: Signal, credits: Mapping[str, Credits]) -> Signal:
    """Returns the signal with those that are out of credits at 100%, and in doubt if any may be."""
    held = [key for key, known in credits.items() if known.spent or known.doubtful]
    if not held:
        return cpu
    full = {key: cpu.readings[key]._replace(value=100.0) for key in held if credits[key].spent}
    return cpu._replace(
        readings={**cpu.readings, **full},
        doubt=Condition.CPU_CREDITS.found(cpu.slot.id, held[0]),
        out_of_credits=list(full),
    )
