"""The load to plan for by the time an instance started now would serve.

It is a linear regression on the recent load, fitted as the data comes. It aims not at the mean but
at a high quantile, since a missing instance costs far more than a spare one. So it runs ahead of
ramps and of hourly and daily patterns, and keeps room for bursts instead of chasing them.

The constants were chosen on four public traces and on made-up loads. dev/bench/constants.py shows
how much each matters.
"""

import math
from typing import NamedTuple

from alarmloop.durations import DAY, HOUR, MINUTE
from alarmloop.scaler.core.sizing.load import Work

EXCEEDED = 1 / 6  # How often the load may come out above the forecast.
SPANS = (5 * MINUTE, 30 * MINUTE, 2 * HOUR)  # Of the moving averages. The first is the level.
LEARNING_RATE = 0.003  # For each minute of data.
MEMORY = 180  # Datapoints, for the deviation and for the size of each input.
JUMP = 4  # A load this many deviations above its forecast is a new load rather than noise,
LEAST_JUMP = 0.1  # if it is also above it by this share.
JUMP_TAKES = 10 * MINUTE  # It may be the foot of a ramp, which is taken to be this old,
JUMP_HEADROOM = 0.4  # and is extended by at most this share of the load.
REPEATS = 4  # In a cycle, the newest hour or day weighs one in this many.
STEADY_WITHIN = 0.02
SETTLED_WITHIN = 0.1  # In its place, once a load has been steady for an hour.
STEADY_AFTER = 3  # Horizons.
_CHECKS_PER_HORIZON = 6  # Bounds what is stored, however long an instance takes to boot.


class Cycle(NamedTuple):
    """The usual load at each time of the hour, or of the day."""

    length: float  # In seconds.
    usual: tuple[float | None, ...]  # For each equal part of it.
    # The present load joins the pattern only once its part is over.
    part: int = 0
    total: float = 0.0
    datapoints: int = 0

    def rise(self, start: float, end: float) -> float:
        """Returns by how much the load usually rises between the two moments, or 0 if unknown."""
        before, after = self.usual[self._part(start)], self.usual[self._part(end)]
        return 0.0 if before is None or after is None else after - before

    def with_load(self, moment: float, load: float) -> "Cycle":
        length, usual, part, total, count = self
        if self._part(moment) == part:
            return Cycle(length, usual, part, round(total + load, 3), count + 1)
        if count:
            mean, before = total / count, usual[part]
            blended = mean if before is None else before + (mean - before) / REPEATS
            usual = (*usual[:part], round(blended, 2), *usual[part + 1 :])
        return Cycle(length, usual, self._part(moment), round(load, 3), 1)

    def _part(self, moment: float) -> int:
        return int(moment % self.length * len(self.usual) / self.length)


class Inputs(NamedTuple):
    """What a forecast adds to the level, each with a weight. The defaults are the first weights."""

    newest: float = 0.5  # The newest datapoint, less the level.
    recent: float = 0.0  # The second average, less the level.
    earlier: float = 0.0  # The slowest average, less the level.
    deviation: float = 1.0
    hourly: float = 0.0  # The usual rise over the horizon, at this time of the hour.
    daily: float = 0.5  # The usual rise over the horizon, at this time of the day.


class Prediction(NamedTuple):
    due: float
    level: float
    inputs: tuple[float, ...]

    def value(self, weights: tuple[float, ...]) -> float:
        pairs = zip(weights, self.inputs, strict=True)
        return max(0.0, self.level + sum([weight * value for weight, value in pairs]))


class Forecast(NamedTuple):
    """What has been learnt. It is stored as Learnt: a new name here or in its parts discards it."""

    expected: float = 0.0
    headroom: float = 0.0  # What a scale-in leaves above that, so that noise does not undo it.
    horizon: float = 0.0

    at: float = 0.0  # The newest datapoint learnt from.
    datapoints: int = 0
    averages: tuple[float, ...] = (0.0,) * len(SPANS)
    deviation: float = 0.0  # The mean distance of a datapoint from the level.
    steady_load: float = 0.0
    changed_at: float = 0.0  # When the load last left it. 0 if it never has.
    hourly: Cycle = Cycle(HOUR, (None,) * 12)
    daily: Cycle = Cycle(DAY, (None,) * 96)  # In UTC, and the same on every day of the week.
    weights: tuple[float, ...] = Inputs()
    squares: tuple[float, ...] = (0.0,) * len(Inputs())  # The mean square of each input.
    unchecked: tuple[Prediction, ...] = ()


def learn(old: Forecast, work: Work, horizon: float, recent_high: float = 0.0) -> Forecast:
    """Returns the forecast after the newest datapoint. One seen before changes nothing."""
    if old.datapoints and work.at <= old.at:
        return old
    new = _observe(old, work)
    # Under basic monitoring, each instance may begin its periods at a minute of its own.
    elapsed = min(work.period, work.at - old.at)
    now_due = [past for past in old.unchecked if -work.period <= past.due - work.at <= elapsed / 2]
    if now_due:
        new = new._replace(weights=_corrected(old, now_due[-1], work.assumed, elapsed))

    prediction = _predict(new, work, horizon)
    unchecked = [past for past in old.unchecked if past.due - work.at > elapsed / 2]
    if not unchecked or prediction.due - unchecked[-1].due >= horizon / _CHECKS_PER_HORIZON:
        unchecked.append(prediction)
    promised = now_due[-1].value(old.weights) if now_due else old.expected
    expected = prediction.value(new.weights)
    if old.datapoints and work.latest - promised > max(JUMP * old.deviation, LEAST_JUMP * promised):
        rise = work.latest - max(promised, recent_high)  # The end of a dip is no ramp.
        further = min(rise * horizon / JUMP_TAKES, work.latest * JUMP_HEADROOM)
        expected = max(expected, work.latest + further, work.assumed)
    return new._replace(
        # With a saturated metric the load is a guess already, and is given no more room.
        expected=min(expected, work.assumed) if work.saturated else expected,
        headroom=Inputs(*prediction.inputs).deviation,
        horizon=round(horizon),
        squares=tuple(
            _mean(square, value * value, new.datapoints)
            for square, value in zip(old.squares, prediction.inputs, strict=True)
        ),
        unchecked=tuple(unchecked),
    )


def _observe(old: Forecast, work: Work) -> Forecast:
    load, count = work.assumed, old.datapoints + 1
    elapsed = max(work.at - old.at, MINUTE)  # Whoever pays for shorter periods wants more speed.
    # What the scaler's own steps do to the measure is no change of load.
    blurred = work.resized or (work.shared and old.steady_load / 2 <= work.latest < old.steady_load)
    within = SETTLED_WITHIN if 0 < old.changed_at <= work.at - HOUR else STEADY_WITHIN
    moved = not (blurred or math.isclose(work.latest, old.steady_load, rel_tol=within))
    return old._replace(
        at=work.at,
        datapoints=count,
        averages=tuple(
            average + (load - average) * min(1.0, max(elapsed / span, 1 / count))
            for average, span in zip(old.averages, SPANS, strict=True)
        ),
        deviation=_mean(old.deviation, abs(load - old.averages[0]), count) if count > 1 else 0.0,
        steady_load=work.latest if moved else old.steady_load,
        changed_at=work.at if moved and count > 1 else old.changed_at,
        hourly=old.hourly.with_load(work.at, load),
        daily=old.daily.with_load(work.at, load),
    )


def _predict(known: Forecast, work: Work, horizon: float) -> Prediction:
    """Returns the inputs for one horizon ahead. On steady load, only the two cycles count."""
    due, load = work.at + horizon, work.assumed
    steady = not known.changed_at or work.at - known.changed_at >= STEADY_AFTER * horizon
    level, recent, earlier = (load,) * len(SPANS) if steady else known.averages
    # An hour without a change disproves an hourly pattern, such as one that a single step left.
    hourly = work.at - known.changed_at < HOUR
    inputs = Inputs(
        newest=load - level,
        recent=recent - level,
        earlier=earlier - level,
        deviation=0.0 if steady else known.deviation,
        hourly=known.hourly.rise(work.at, due) if hourly else 0.0,
        daily=known.daily.rise(work.at, due),
    )
    return Prediction(due, level, tuple([round(value, 3) for value in inputs]))


def _corrected(old: Forecast, past: Prediction, load: float, elapsed: float) -> tuple[float, ...]:
    """Returns the weights after one step of quantile regression, which outliers cannot upset."""
    gradient = 1 - EXCEEDED if load > past.value(old.weights) else -EXCEEDED
    step = LEARNING_RATE * elapsed / MINUTE * gradient
    return tuple(
        weight + step * value / math.sqrt(square) if square else weight
        for weight, value, square in zip(old.weights, past.inputs, old.squares, strict=True)
    )


def _mean(mean: float, value: float, datapoints: int) -> float:
    return mean + (value - mean) / min(datapoints, MEMORY)
