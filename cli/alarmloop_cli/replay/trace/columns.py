"""Rows as arrays. One series, one order of day and month and one decimal mark hold for a file."""

from collections import defaultdict
from itertools import count

import numpy as np
from numpy.typing import NDArray

from alarmloop.durations import DAY
from alarmloop_cli.errors import UserError
from alarmloop_cli.replay.trace import times
from alarmloop_cli.replay.trace.numbers import Decimal, read_number
from alarmloop_cli.replay.trace.rows import Scan, quoted, row_at, which_series

Floats = NDArray[np.float64]
Integers = NDArray[np.int32]

_SPREADSHEET_EPOCH = 25569  # 1970-01-01 in a spreadsheet's count of days.


def read_columns(scan: Scan, decimal: Decimal | None) -> tuple[Integers, Floats, Floats]:
    """Returns row numbers, times and loads. Of all ways to read a cell, the file settles one."""
    first = row_at(scan, 0).time
    epochs = times.EPOCH.fullmatch(first) and not times.looks_like_date(first)
    read_time = times.read_epoch if epochs else times.read_date
    ids: dict[object, int] = defaultdict(count().__next__)  # Of labels and of units.
    cells = np.fromiter(
        (
            (row.number, read_time(row.time), value, ids[unit], ids[row.series], ids[row.labels])
            for row in scan()
            for unit, value in [read_number(row.value)]
        ),
        dtype="i4,3f8,2f8,i4,i4,i4",
    )
    row_numbers, readings, values, units, series, labels = (cells[f"f{at}"] for at in range(6))
    seconds = _seconds(scan, readings.T)
    if np.ptp(series) or _interleaved(seconds, labels):
        raise which_series(list(dict.fromkeys(row.labels for row in scan())))
    loads = _loads(scan, values.T, units, decimal)
    return row_numbers, _from_epochs(scan, seconds) if epochs else seconds, loads


def _seconds(scan: Scan, readings: Floats) -> Floats:
    """Returns the reading that leaves no hole: in the wrong one, 01/02 is a month from 02/02."""
    problem = "is not a date and time, or not like those before it; 2026-01-31 14:05 always works"
    valid = _fitting(scan, readings, "{time} " + problem)
    best = min(valid, key=np.ptp)
    for rival in (reading for reading in valid if np.ptp(reading) == np.ptp(best)):
        problem = "may have the day or the month first: write the dates as 2026-01-31"
        _refuse(scan, best - best[0] != rival - rival[0], "{time} " + problem)
    return best


def _from_epochs(scan: Scan, epochs: Floats) -> Floats:
    low, high = epochs.min(), epochs.max()
    if 25_000 < low <= high < 80_000 and (epochs % 1).any():
        return np.round((epochs - _SPREADSHEET_EPOCH) * DAY)
    counting = high < 1e8 and high - low < 2 * len(np.unique(epochs)) - 2
    problem = "count rows, not time: the file needs a column of dates or epoch seconds"
    _refuse(scan, np.bool_(counting), "{time} and the rows after it " + problem)
    # Milli-, micro- or nanoseconds.
    return epochs / next(1000.0**power for power in count() if high <= 1e11 * 1000**power)


def _interleaved(seconds: Floats, labels: Integers) -> bool:
    """Returns whether the labels name several series, and are not remarks such as weekdays.

    Remarks take turns. A series has rows of the others between its own closest rows.
    """
    commonest = labels == np.bincount(labels).argmax()
    own, others = np.unique(seconds[commonest]), np.sort(seconds[~commonest])
    steps, between = np.diff(own), np.diff(np.searchsorted(others, own))
    return bool(between[steps < 1.5 * steps.min(initial=np.inf)].any())


def _loads(scan: Scan, readings: Floats, units: Integers, decimal: Decimal | None) -> Floats:
    _refuse(scan, np.isnan(readings).all(axis=0), "the load {value} is not a number")
    _refuse(scan, units != units[0], "{value} is in another unit than the rows before it")
    allowed = readings[[list(Decimal).index(decimal)]] if decimal else readings
    problem = "{value} uses its points or commas unlike --decimal or the rows before it"
    valid = _fitting(scan, allowed, problem)
    loads, other = valid[0], valid[-1]
    _refuse(scan, loads < 0, "the load {value} is negative")
    _refuse(scan, loads >= 1e100, "the load {value} is too large")
    # Only a trace's shape counts, so readings that differ by a constant factor are alike.
    if not np.allclose(loads * other.max(), other * loads.max(), rtol=1e-9, atol=0):
        fix = "say which mark is the decimal one, with --decimal point or --decimal comma"
        _refuse(scan, loads != other, "{value} may have decimals or thousands: " + fix)
    return loads


def _fitting(scan: Scan, readings: Floats, problem: str) -> list[Floats]:
    """Returns the ways of reading that fit every row."""
    _refuse(scan, np.logical_or.accumulate(np.isnan(readings), axis=1).all(axis=0), problem)
    return [reading for reading in readings if not np.isnan(reading).any()]


def _refuse(scan: Scan, wrong: NDArray[np.bool_] | np.bool_, problem: str) -> None:
    """Raises for the first row that is wrong, if any is."""
    if wrong.any():
        row = row_at(scan, int(wrong.argmax()))
        cause = problem.format(time=quoted(row.time), value=quoted(row.value))
        raise UserError(f"row {row.number}: {cause}")
