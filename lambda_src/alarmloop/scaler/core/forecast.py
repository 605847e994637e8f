"""The load to expect by the time an instance started now would serve, and the room to leave.

Simple guesses compete: moving averages from the last datapoint to a slow mean, trends, and the
daily pattern. Each is checked when its time comes, and those that have missed least decide. So a
ramp is run ahead of, and bursts that pass before an instance can boot are not chased.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from alarmloop.scaler.core.daily import Daily
from alarmloop.scaler.core.load import PINNED_FACTOR, Load

# Spans and memories are counted in datapoints, so they suit any metric period.
SPANS = (1, 3, 9, 27, 81, 243)
TRENDS = ((1, 2), (3, 4))  # Each is the slope between two of those averages.
DAILY = (4, 5)  # Each is one of those averages, moved as the load usually moves by then.
MEMORY = 720
PEAK_MEMORY = 120
SELECTIVITY = 15  # A guess whose squared misses are 5% larger has half the say.
HEADROOM = 3.5  # In mean under-forecasts. Ordinary noise then stays below it nine times in ten.
SURPRISE = 12  # A rise of this many is a new load rather than noise.
STEADY_WITHIN = 0.02
STEADY_AFTER = 3  # Horizons.
_CHECKS_PER_HORIZON = 6  # Bounds the stored guesses, however long an instance takes to boot.


class Outlook(NamedTuple):
    expected: float
    headroom: float


@dataclass(frozen=True, slots=True)
class History:
    """All that is kept of past load."""

    at: float = 0.0  # The newest datapoint learned from.
    count: int = 0
    horizon: float = 0.0  # From a datapoint's start until an instance that it starts serves.
    averages: tuple[float, ...] = ()
    daily: Daily = field(default_factory=Daily)
    daily_averages: tuple[float, ...] = ()  # What `averages` would be on a usual day.
    misses: tuple[float, ...] = (0.0,) * len(SPANS + TRENDS + DAILY)  # Mean squares, by guess.
    unchecked: tuple[tuple[float, ...], ...] = ()  # (when it is due, the forecast, *its guesses)
    expected: float = 0.0
    under: float = 0.0  # The mean under-forecast, in units of _noise().
    surprised: bool = False
    peaks: tuple[float, ...] = (0.0, 0.0)  # Of this stretch of PEAK_MEMORY, and of the last.
    calm: tuple[float, ...] = (0.0, 0.0, 1.0)  # Since when, at what load, on how many instances.

    @property
    def outlook(self) -> Outlook | None:
        """None while the newest datapoint is the best guide: on steady load, and after a jump."""
        since = self.calm[0]
        if self.surprised or not since or self.at - since >= STEADY_AFTER * self.horizon:
            return None
        headroom = HEADROOM * self.under * _noise(self.expected)
        return Outlook(self.expected, max(0.0, min(headroom, max(self.peaks) - self.expected)))

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        fields = {name: _frozen(value) for name, value in stored.items()}
        return cls(**{**fields, "daily": Daily(*fields.get("daily", ()))})


def learn(history: History, load: Load, warmup: float, now: float) -> History:
    """Takes in the newest datapoint. One that was seen before changes nothing."""
    if not load.period or (history.count and load.at <= history.at):
        return history
    value, count = load.assumed, history.count + 1
    horizon = warmup + max(load.period, now - load.at)
    elapsed = (load.at - history.at) / load.period
    weights = [min(1.0, max(elapsed / span, 1 / count)) for span in SPANS]
    averages = _averaged(history.averages, value, weights)
    daily = history.daily.noting(load.at, value)
    usual = daily.at(load.at)
    daily_averages = () if usual is None else _averaged(history.daily_averages, usual, weights)

    misses, under, surprised = _check(history, load, horizon)
    guesses = [
        *averages,
        *_by_trend(averages, horizon / load.period, load.latest * PINNED_FACTOR),
        *_by_day(averages, daily_averages, daily.at(load.at + horizon)),
    ]
    expected = _blend(guesses, misses)

    unchecked = [one for one in history.unchecked if one[0] > load.at + load.period / 2]
    due = load.at + horizon
    if not unchecked or due - unchecked[-1][0] >= horizon / _CHECKS_PER_HORIZON:
        unchecked.append((due, expected, *guesses))
    peak, former_peak = history.peaks
    return History(
        at=load.at,
        count=count,
        horizon=horizon,
        averages=averages,
        daily=daily,
        daily_averages=daily_averages,
        misses=misses,
        unchecked=tuple(unchecked),
        expected=expected,
        under=under,
        surprised=surprised,
        peaks=(max(peak, value), former_peak) if count % PEAK_MEMORY else (value, peak),
        calm=_calm(history, load),
    )


def _averaged(averages: tuple[float, ...], value: float, weights: list[float]) -> tuple[float, ...]:
    pairs = zip(averages or (value,) * len(SPANS), weights, strict=True)
    return tuple([average + (value - average) * weight for average, weight in pairs])


def _check(history: History, load: Load, horizon: float) -> tuple[tuple[float, ...], float, bool]:
    """Holds the guesses made for this moment against the load that came."""
    earliest, latest = load.at - horizon, load.at + load.period / 2
    ripe = [one for one in history.unchecked if earliest <= one[0] <= latest]
    _, expected, *guesses = ripe[-1] if ripe else (0.0, history.expected)
    noise = _noise(expected)
    ordinary = max(SURPRISE * history.under, 0.1 * max(expected, 1.0) / noise)
    surprised = (load.latest - expected) / noise > ordinary
    if not ripe:
        return history.misses, history.under, surprised
    value, weight = load.assumed, 1 / min(history.count, MEMORY)
    misses = [
        miss + ((value - guess) ** 2 - miss) * weight
        for miss, guess in zip(history.misses, guesses, strict=True)
    ]
    # Capped, or one jump would pass for noise and be paid for in headroom for hours.
    shortfall = min(max(0.0, value - expected) / noise, ordinary)
    return tuple(misses), history.under + (shortfall - history.under) * weight, surprised


def _by_trend(averages: tuple[float, ...], datapoints_ahead: float, most: float) -> list[float]:
    """A jump looks like a steep ramp at first, so no trend is followed beyond `most`."""
    guesses = []
    for fast, slow in TRENDS:
        # On a ramp, a moving average trails by its span less one.
        slope = (averages[fast] - averages[slow]) / (SPANS[slow] - SPANS[fast])
        guess = averages[fast] + slope * (SPANS[fast] - 1 + datapoints_ahead)
        guesses.append(max(0.0, min(guess, max(most, averages[fast]))))
    return guesses


def _by_day(
    averages: tuple[float, ...], daily_averages: tuple[float, ...], usual_then: float | None
) -> list[float]:
    if usual_then is None or not daily_averages:
        return [averages[which] for which in DAILY]
    return [max(0.0, averages[which] + usual_then - daily_averages[which]) for which in DAILY]


def _blend(guesses: list[float], misses: tuple[float, ...]) -> float:
    least = min(misses) + 1e-9
    weights = [(least / (miss + 1e-9)) ** SELECTIVITY for miss in misses]
    return sum([a * b for a, b in zip(guesses, weights, strict=True)]) / sum(weights)


def _noise(load: float) -> float:
    """Noise grows with load: as its square root if requests are independent, less in bursts."""
    return math.pow(max(load, 1.0), 0.25)


def _calm(history: History, load: Load) -> tuple[float, ...]:
    since, anchor, serving = history.calm
    if history.count and math.isclose(load.instances, anchor, rel_tol=STEADY_WITHIN):
        return history.calm
    # Memory, say, may stay as it is whatever the fleet's size. That is steady too.
    unmoved = math.isclose(load.instances / load.serving, anchor / serving, rel_tol=STEADY_WITHIN)
    if history.count and (load.pinned or not unmoved):
        since = load.at
    return since, load.instances, load.serving


def _frozen(value: Any) -> Any:  # noqa: ANN401
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value
