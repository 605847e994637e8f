"""A metric that reports nothing may be idle, or late. Only CPU can tell which."""

from collections.abc import Collection, Sequence
from statistics import fmean

from alarmloop.scaler.core.fleet.selection import IDLE_CPU
from alarmloop.scaler.core.signals.score import Signal


def unconfirmed(signals: Sequence[Signal]) -> list[Signal]:
    """Returns the silent slots on which a scale-in would rest."""
    heard = [signal for signal in signals if signal.readings and not signal.silent]
    if any(signal.rule and signal.rule.measures_work for signal in heard):
        return []
    # Beside a slot that has data, one without a baseline says nothing of the load.
    return [
        signal
        for signal in signals
        if signal.silent and (signal.slot.baseline is not None or not heard)
    ]


def checked(signal: Signal, cpu: Collection[float], cpu_fault: str) -> Signal:
    """Returns the signal as blind, unless the instances are idle."""
    if cpu and fmean(cpu) <= IDLE_CPU:
        return signal
    why = f"CPU is at {fmean(cpu):.0f}%" if cpu else "no CPU datapoint shows that the fleet is idle"
    fault = f"it has no data, but {why}" + (f" ({cpu_fault})" if cpu_fault else "")
    return signal._replace(fault=signal.fault or fault)
