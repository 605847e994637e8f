"""An alarm's stays in ALARM: which are new problems, and when each problem is over."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from alarmloop.durations import HOUR, MINUTE
from dev.soak.reminder.excuses import Excuses
from dev.soak.reminder.plan import ALARM, DELETED, END, INSTALL, NO_DATA, OK, Alarm, Change
from dev.soak.reminder.spans import Spans
from dev.soak.reminder.truth.eras import Eras

QUIET = 15 * MINUTE  # A sparse alarm is over after this, and an answer outlasts a gap this long.
_SAME_TROUBLE = HOUR  # For an alarm that lost its data. It is also how far back "sparse" looks.
_NEWLY_CREATED = 2 * MINUTE
MARGIN = 30  # A gap this close to one of those limits may fall on either side.


class _Reading(NamedTuple):
    """One way in which the rules may apply to a stay. There are several only near a limit."""

    sparse: bool
    flap_window: int
    fires_without_data: bool


@dataclass(eq=False)
class Stay:
    start: float
    gap: Sequence[Change]  # The states from its end until the next stay.
    next_start: float
    readings: list[_Reading]
    previous: "Stay | None"
    # It may pass unseen if it is not watched, or if its event is lost and no sweep finds it.
    seen: bool

    @property
    def end(self) -> float:
        return self.gap[0].at

    @property
    def well_at(self) -> float:
        """When the alarm is next OK or deleted, if that is before the next stay."""
        return next((change.at for change in self.gap if change.state != NO_DATA), math.inf)

    @property
    def maybe_over_at(self) -> float:
        """An OK before this is early."""
        return min(self._over_at(reading, -MARGIN) for reading in self.readings)

    @property
    def surely_over_at(self) -> float:
        return max(self._over_at(reading, MARGIN) for reading in self.readings)

    @property
    def is_new(self) -> bool:
        """It is surely a new problem."""
        previous = self.previous
        return not previous or not any(
            previous._goes_on(reading, MARGIN) for reading in previous.readings
        )

    @property
    def is_return(self) -> bool:
        """It is surely the same problem as the stay before."""
        previous = self.previous
        return (
            previous is not None
            and previous.seen
            and all(previous._goes_on(reading, -MARGIN) for reading in previous.readings)
        )

    @property
    def keeps_answers(self) -> bool:
        """An acknowledgement of the stay before surely covers this one."""
        if not (previous := self.previous):
            return False
        flap_window = min(reading.flap_window for reading in previous.readings)
        window = max(flap_window, QUIET if math.isinf(previous.well_at) else 0)
        return self.start - previous.end < window - MARGIN

    @property
    def maybe_new_at(self) -> float:
        """The start of the earliest stay that may belong to the same problem."""
        return self.start if self.is_new or not self.previous else self.previous.maybe_new_at

    @property
    def surely_begun_at(self) -> float:
        """The start of the earliest stay that surely belongs to the same problem."""
        return self.previous.surely_begun_at if self.previous and self.is_return else self.start

    def lacks_data_until(self, *, surely: bool) -> float:
        """Returns until when nobody knows that it is well, as its data stopped while it fired."""
        lost = (not reading.sparse for reading in self.readings)
        return min(self.well_at, self.next_start) if (all if surely else any)(lost) else self.end

    def _over_at(self, reading: _Reading, margin: int) -> float:
        cleared_at = self.well_at
        deleted = any(change.state == DELETED for change in self.gap)
        if reading.flap_window and margin > 0:
            cleared_at += reading.flap_window + margin
        elif reading.flap_window and not deleted:
            cleared_at = max(cleared_at, self.end + reading.flap_window + margin)
        if reading.sparse:
            return min(cleared_at, self.end + max(QUIET, reading.flap_window) + margin)
        return cleared_at

    def _goes_on(self, reading: _Reading, margin: int) -> bool:
        """Returns whether the next stay is the same problem."""
        if self._over_at(reading, margin) <= self.next_start:
            return False
        if reading.sparse or not math.isinf(self.well_at):
            return True
        still_firing = reading.fires_without_data and margin > 0
        return still_firing or self.next_start - self.end < _SAME_TROUBLE + margin


class Stays:
    def __init__(self, alarm: Alarm, eras: Eras, excuses: Excuses) -> None:
        self._alarm, self._eras, self._excuses = alarm, eras, excuses
        self._stays: list[Stay] = []
        self._without_data = alarm.during(NO_DATA) | Spans(
            [(alarm.created_at, alarm.changes[0].at)]
        )
        self._without_data -= Spans([(-math.inf, alarm.created_at + _NEWLY_CREATED)])
        entries = [change.at for change in alarm.changes if change.state == ALARM]
        for start, next_start in zip(entries, [*entries[1:], math.inf], strict=False):
            gap = [change for change in alarm.changes if start < change.at < next_start]
            previous = self._stays[-1] if self._stays else None
            flap_windows, without_data = self._rules(start, gap, next_start)
            options = product(self._sparseness(start, previous), flap_windows, without_data)
            readings = [_Reading(*option) for option in options]
            seen = self._is_seen(start, gap[0].at, next_start)
            self._stays.append(Stay(start, gap, next_start, readings, previous, seen))

    def __iter__(self) -> Iterator[Stay]:
        return iter(self._stays)

    def latest(self, moment: float) -> Stay | None:
        """Returns the last one that had begun by then."""
        return next((stay for stay in reversed(self._stays) if stay.start <= moment), None)

    def since(self, first: Stay) -> list[Stay]:
        return self._stays[self._stays.index(first) :]

    def _rules(
        self, start: float, gap: list[Change], next_start: float
    ) -> tuple[set[int], set[bool]]:
        """Returns each `flap_window` and `when_data_is_lost` that may apply to it."""
        eras = self._eras.around(start, min(next_start, gap[-1].at + QUIET))
        flap_windows = {era.route.flap_window for era in eras}
        if not all(era.watched for era in eras):
            flap_windows.add(0)
        until_next = self._eras.around(start, min(next_start, END))
        return flap_windows, {era.route.fires_without_data for era in until_next}

    def _sparseness(self, start: float, previous: Stay | None) -> set[bool]:
        """Returns whether it is sparse: both answers, if that is in doubt."""
        own = {
            self._without_data.touches(start - _SAME_TROUBLE + margin, start)
            for margin in (-MARGIN, MARGIN)
        }
        if not previous and not self._alarm.during(OK).touches(-math.inf, start):
            own.add(True)  # It fired without ever having been OK, however soon after its creation.
        if not previous:
            return own
        watched = self._eras.during(lambda era: era.watched)
        followed = previous.seen and watched.lasts_until(max(previous.start, INSTALL)) > start
        answers = set() if followed else own.copy()
        for reading, margin in product(previous.readings, (-MARGIN, MARGIN)):
            if not previous._goes_on(reading, margin):
                answers |= own
            elif any(change.state == OK for change in previous.gap):  # Within a flap window.
                answers |= own | {reading.sparse}
            else:
                answers.add(reading.sparse)
        return answers

    def _is_seen(self, start: float, end: float, next_start: float) -> bool:
        found_at = self._excuses.noticed(start)
        known = self._excuses.event_came(self._alarm, start) < next_start or found_at < end
        return known and all(era.watched for era in self._eras.around(start, start + MINUTE))
