"""The load to expect by the time an instance started now would serve, and the room to leave.

Simple guesses compete: moving averages from the last datapoint to a slow mean, trends, and the
daily pattern. Each is checked when its time comes, and those that have missed least decide. So a
ramp is run ahead of, and bursts that pass before an instance can boot are not chased.
"""

import math
from collections.abc import Mapping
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
LEAST_SURPRISE = 0.1  # Of the load, however smooth it has been.
STEADY_WITHIN = 0.02
STEADY_AFTER = 3  # Horizons.
_CHECKS_PER_HORIZON = 6  # Bounds the stored guesses, however long an instance takes to boot.


class Outlook(NamedTuple):
    expected: float
    headroom: float


class Prediction(NamedTuple):
    due: float
    expected: float
    guesses: tuple[float, ...]  # What it was blended from.


class Accuracy(NamedTuple):
    """How predictions have compared with the load that came."""

    misses: tuple[float, ...] = (0.0,) * len(SPANS + TRENDS + DAILY)  # Mean squares, by guess.
    under: float = 0.0  # The mean under-forecast, in units of _noise().
    surprised: bool = False  # The newest datapoint is far above what noise explains.


class Peaks(NamedTuple):
    """The highest load in each of two stretches of PEAK_MEMORY."""

    current: float = 0.0
    previous: float = 0.0


class Calm(NamedTuple):
    """The level at which the load has stayed."""

    since: float = 0.0  # 0 if it has never been at another.
    load: float = 0.0
    serving: float = 1.0


class History(NamedTuple):
    """All that is kept of past load."""

    at: float = 0.0  # The newest datapoint learned from.
    datapoints: int = 0
    horizon: float = 0.0  # From a datapoint's start until an instance that it starts serves.
    averages: tuple[float, ...] = ()
    daily: Daily = Daily()
    daily_averages: tuple[float, ...] = ()  # What `averages` would be on a usual day.
    expected: float = 0.0
    unchecked: tuple[Prediction, ...] = ()
    accuracy: Accuracy = Accuracy()
    peaks: Peaks = Peaks()
    calm: Calm = Calm()

    @property
    def outlook(self) -> Outlook | None:
        """None while the newest datapoint is the best guide: on steady load, and after a jump."""
        steady = not self.calm.since or self.at - self.calm.since >= STEADY_AFTER * self.horizon
        if steady or self.accuracy.surprised:
            return None
        headroom = HEADROOM * self.accuracy.under * _noise(self.expected)
        return Outlook(self.expected, max(0.0, min(headroom, max(self.peaks) - self.expected)))

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        plain = cls(**{name: _frozen(value) for name, value in stored.items()})
        return plain._replace(
            daily=Daily(*plain.daily),
            unchecked=tuple(Prediction(*one) for one in plain.unchecked),
            accuracy=Accuracy(*plain.accuracy),
            peaks=Peaks(*plain.peaks),
            calm=Calm(*plain.calm),
        )


def learn(history: History, load: Load, warmup: float, now: float) -> History:
    """Takes in the newest datapoint. One that was seen before changes nothing."""
    if not load.period or (history.datapoints and load.at <= history.at):
        return history
    value, count = load.assumed, history.datapoints + 1
    horizon = warmup + max(load.period, now - load.at)
    elapsed = (load.at - history.at) / load.period
    weights = [min(1.0, max(elapsed / span, 1 / count)) for span in SPANS]
    averages = _averaged(history.averages, value, weights)
    daily = history.daily.noting(load.at, value)
    usual = daily.at(load.at)
    daily_averages = () if usual is None else _averaged(history.daily_averages, usual, weights)

    accuracy = _check(history, load, horizon)
    guesses = [
        *averages,
        *_by_trend(averages, horizon / load.period, load.latest * PINNED_FACTOR),
        *_by_day(averages, daily_averages, daily.at(load.at + horizon)),
    ]
    expected = _blend(guesses, accuracy.misses)

    unchecked = [one for one in history.unchecked if one.due > load.at + load.period / 2]
    due = load.at + horizon
    if not unchecked or due - unchecked[-1].due >= horizon / _CHECKS_PER_HORIZON:
        unchecked.append(Prediction(due, expected, tuple(guesses)))
    return History(
        at=load.at,
        datapoints=count,
        horizon=horizon,
        averages=averages,
        daily=daily,
        daily_averages=daily_averages,
        expected=expected,
        unchecked=tuple(unchecked),
        accuracy=accuracy,
        peaks=_peaks(history.peaks, value, count),
        calm=_calm(history, load),
    )


def _averaged(averages: tuple[float, ...], value: float, weights: list[float]) -> tuple[float, ...]:
    pairs = zip(averages or (value,) * len(SPANS), weights, strict=True)
    return tuple([average + (value - average) * weight for average, weight in pairs])


def _check(history: History, load: Load, horizon: float) -> Accuracy:
    """Holds the guesses made for this moment against the load that came."""
    earliest, latest = load.at - horizon, load.at + load.period / 2
    ripe = [one for one in history.unchecked if earliest <= one.due <= latest]
    expected = ripe[-1].expected if ripe else history.expected
    misses, under, _ = history.accuracy
    noise = _noise(expected)
    ordinary = max(SURPRISE * under, LEAST_SURPRISE * max(expected, 1.0) / noise)
    surprised = (load.latest - expected) / noise > ordinary
    if not ripe:
        return Accuracy(misses, under, surprised)
    value, weight = load.assumed, 1 / min(history.datapoints, MEMORY)
    pairs = zip(misses, ripe[-1].guesses, strict=True)
    misses = tuple([miss + ((value - guess) ** 2 - miss) * weight for miss, guess in pairs])
    # Capped, or one jump would pass for noise and be paid for in headroom for hours.
    shortfall = min(max(0.0, value - expected) / noise, ordinary)
    return Accuracy(misses, under + (shortfall - under) * weight, surprised)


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


def _peaks(peaks: Peaks, value: float, datapoints: int) -> Peaks:
    if datapoints % PEAK_MEMORY == 0:
        return Peaks(value, peaks.current)
    return Peaks(max(peaks.current, value), peaks.previous)


def _calm(history: History, load: Load) -> Calm:
    calm = history.calm
    if not history.datapoints:
        return Calm(0.0, load.instances, load.serving)
    if math.isclose(load.instances, calm.load, rel_tol=STEADY_WITHIN):
        return calm
    # Memory, say, may stay as it is whatever the fleet's size. That is steady too.
    each, each_before = load.instances / load.serving, calm.load / calm.serving
    unmoved = math.isclose(each, each_before, rel_tol=STEADY_WITHIN) and not load.pinned
    return Calm(calm.since if unmoved else load.at, load.instances, load.serving)


def _frozen(value: Any) -> Any:  # noqa: ANN401
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value
