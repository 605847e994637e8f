"""Which of a metric's datapoints are complete.

CloudWatch marks none of them. A period goes on filling after it has ended, and metric math invents
a value where an input is late. Such a datapoint may raise a reading, but never lowers it.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from alarmloop.durations import MINUTE

BASIC_MONITORING_PERIOD = 5 * MINUTE
LONGEST_LAG = 15 * MINUTE  # Under basic monitoring the newest datapoint can be ten minutes old.
FILLS_FOR = 2 * MINUTE  # After its end, as a load balancer's minute does.
FILLS_FOR_AT_FIRST = 5 * MINUTE  # Until a slot's own datapoints have shown otherwise.
LONGEST_BOOT = 15 * MINUTE  # Allowed for, where no health check tells when a boot has ended.

_REVISED_BY = 0.05  # A datapoint that changes by more was not complete.
_FORGOTTEN = 5  # Seconds of a learnt filling time, each time that new data does not confirm it.

Datapoints = Sequence[tuple[float, float]]  # (period start, value), newest first.


class Series(NamedTuple):
    """What CloudWatch returned for one alarm."""

    datapoints: Datapoints = ()
    period: float = MINUTE  # As it was asked for.
    inputs: Sequence[float] = ()  # For metric math: when each one's newest period began, or 0.

    @property
    def spacing(self) -> float:
        """How far apart its datapoints really are."""
        gaps = [newer[0] - older[0] for newer, older in pairwise(self.datapoints[:4])]
        return max(self.period, min([*gaps, BASIC_MONITORING_PERIOD]) if gaps else 0)

    def reported(self, now: float) -> float:
        """Returns the start of the newest period that is not invented for a late input."""
        return min([self.datapoints[0][0], *self._live_inputs(now)])

    def invented(self, now: float) -> bool:
        """Returns whether it is metric math over inputs that have all fallen silent."""
        return bool(self.inputs) and not self._live_inputs(now)

    def has_a_past(self, now: float) -> bool:
        """Returns whether it is long enough to show how it fills. Metric math may invent a past."""
        return not self.inputs and self.datapoints[-1][0] <= now - LONGEST_LAG

    def complete(self, fills_for: float, now: float) -> float:
        """Returns the start of the newest complete period. Late data fills that much later."""
        newest, spacing = self.reported(now), self.spacing
        unfinished = fills_for + max(0, newest + spacing - now) if fills_for else 0
        return newest - math.ceil(unfinished / spacing) * spacing

    def _live_inputs(self, now: float) -> list[float]:
        return [at for at in self.inputs if at + 2 * self.period >= now - LONGEST_LAG]


class Filling(NamedTuple):
    """How long a slot's datapoints were seen to go on changing, from the polls of one alarm."""

    seconds: float = 0.0
    key: str = ""
    ended: tuple[tuple[float, float], ...] = ()  # The datapoints of that alarm's last poll.
    until: float = 0.0  # How far the data of that poll went.

    def after(self, key: str, series: Series, now: float) -> "Filling":
        values, spacing = dict(series.datapoints), series.spacing
        waits = [
            self.until - (at + spacing) + min(spacing, MINUTE)
            for at, value in (self.ended if key == self.key else ())
            if not math.isclose(value, values.get(at, value), rel_tol=_REVISED_BY)
        ]
        until = min(now, series.reported(now) + spacing)
        remembered = self.seconds - _FORGOTTEN if until > self.until else self.seconds
        seconds = min(max([0, remembered, *waits]), LONGEST_LAG)
        ended = tuple((at, value) for at, value in series.datapoints if at + spacing <= until)
        return Filling(seconds, key, ended, until)
