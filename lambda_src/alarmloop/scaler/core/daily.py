"""The usual load at each time of day."""

from typing import NamedTuple

from alarmloop.durations import DAY

PARTS = 96  # Quarter hours.
DAYS = 3  # The newest day weighs one in this many.


class Daily(NamedTuple):
    usual: tuple[float | None, ...] = (None,) * PARTS
    # Today's load joins the pattern only once its part of the day is over.
    part: int = 0
    total: float = 0.0
    datapoints: int = 0

    def at(self, moment: float) -> float | None:
        return self.usual[_part(moment)]

    def noting(self, moment: float, load: float) -> "Daily":
        usual, part, total, count = self
        if _part(moment) == part:
            return Daily(usual, part, total + load, count + 1)
        if count:
            today, before = total / count, usual[part]
            blended = today if before is None else before + (today - before) / DAYS
            usual = (*usual[:part], round(blended, 2), *usual[part + 1 :])
        return Daily(usual, _part(moment), load, 1)


def _part(moment: float) -> int:
    return int(moment % DAY * PARTS / DAY)
