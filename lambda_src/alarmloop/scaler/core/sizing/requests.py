"""The load that a load balancer's request counts foretell.

The counts are minutes newer than basic monitoring's CPU, and do not stop at 100%. What a request
weighs is learnt by holding each datapoint of the load against the requests of the same minutes.
"""

import math
from statistics import fmean, linear_regression
from typing import NamedTuple

from alarmloop.durations import MINUTE
from alarmloop.scaler.core.sizing.load import Work

MEMORY = 20 * MINUTE  # For the load of a request, and for a miss.
LARGEST_MISS = 0.3  # Of the load. Beyond it, requests do not predict the load.
TREND_OVER = 10 * MINUTE
FRESH_FOR = 5 * MINUTE
NOISE = 2  # Standard errors. A rise within them is not followed.
LARGEST_RISE = 0.5  # Above the measured load: the new requests may be cheap ones.


class RequestCounts(NamedTuple):
    """A minute that is missing was idle, or is late: a load balancer never reports a zero."""

    minutes: tuple[tuple[float, float], ...] = ()  # (start, count), oldest first.
    complete_before: float = 0.0  # The count of a minute that begins later may still grow.

    @property
    def complete(self) -> list[tuple[float, float]]:
        return [minute for minute in self.minutes if minute[0] < self.complete_before]

    def newest(self, now: float) -> float:
        """Returns the highest count of the last few minutes, or 0 if they have none."""
        return max([0.0, *(count for start, count in self.minutes if start >= now - FRESH_FOR)])


class Sample(NamedTuple):
    at: float
    period: float
    load: float


class RequestLoad(NamedTuple):
    """What a request weighs. It is stored as Learnt, so a new name here discards that."""

    # Two moving averages over the same minutes. Their ratio is the load of one request a minute.
    load: float = 0.0
    requests: float = 0.0
    miss: float = 2 * LARGEST_MISS  # The worst lately. It fades, so trust is earned over time.
    at: float = 0.0  # The newest datapoint that was taken in.
    waiting: Sample | None = None  # A datapoint whose minutes are not all counted yet.


def learn_requests(known: RequestLoad, work: Work, counts: RequestCounts) -> RequestLoad:
    if not counts.minutes:
        return known
    if not known.waiting and work.at > known.at and not work.saturated:
        known = known._replace(waiting=Sample(work.at, work.period, work.latest))
    if not known.waiting:
        return known
    at, period, load = known.waiting
    if at + period - MINUTE >= counts.complete_before:
        return known
    during = [count for start, count in counts.minutes if at - MINUTE < start < at + period]
    if not during:
        return known._replace(at=at, waiting=None)
    requests = fmean(during)
    if not known.requests:
        return RequestLoad(load, requests, at=at)
    weight = min(1.0, (at - known.at) / MEMORY)
    # Less than an instance's worth is mostly what an idle fleet uses.
    miss = abs(requests * known.load / known.requests - load) / max(load, 1.0)
    return RequestLoad(
        load=known.load + (load - known.load) * weight,
        requests=known.requests + (requests - known.requests) * weight,
        miss=max(min(miss, 1.0), known.miss * math.exp(-weight)),
        at=at,
    )


def load_by_requests(known: RequestLoad, work: Work, counts: RequestCounts, when: float) -> float:
    """Returns the load at `when`, or 0 while requests do not predict it."""
    if known.miss > LARGEST_MISS or not known.requests:
        return 0.0
    load = _requests_at(counts, when) * known.load / known.requests
    return load if work.saturated else min(load, (1 + LARGEST_RISE) * work.latest)


def _requests_at(counts: RequestCounts, when: float) -> float:
    """Returns the count by the recent trend, or the newest count if that stands out above it."""
    recent = [
        minute for minute in counts.complete if minute[0] >= counts.complete_before - TREND_OVER
    ]
    if len(recent) < TREND_OVER / MINUTE / 2:
        return 0.0
    times, values = zip(*recent, strict=True)
    slope, intercept = linear_regression(times, values)
    misses = [value - intercept - slope * time for time, value in recent]
    noise = NOISE * math.hypot(*misses) / math.sqrt(len(recent) - 2)
    middle = fmean(times)
    sure_slope = slope - noise / math.hypot(*[time - middle for time in times])
    by_trend = intercept + slope * times[-1] + max(0.0, sure_slope) * (when - times[-1])
    # A count that is still filling is a lower bound.
    newest = max(count for start, count in counts.minutes if start >= times[-1])
    return max(by_trend, newest - noise)
