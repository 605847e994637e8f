"""From a file to one value a minute."""

import math
import statistics
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path

from alarmloop.durations import DAY, MINUTE, format_duration
from alarmloop_cli.errors import UserError
from alarmloop_cli.replay.trace.cloudwatch import cloudwatch_rows
from alarmloop_cli.replay.trace.numbers import Decimal, is_missing, read_values
from alarmloop_cli.replay.trace.rows import Row, quoted
from alarmloop_cli.replay.trace.table import table_rows
from alarmloop_cli.replay.trace.times import read_times
from alarmloop_cli.text_file import MB, read_text

MAX_BYTES = 50 * MB
MAX_DAYS = 500  # CloudWatch keeps 455.
_WORKBOOKS = (".numbers", ".ods", ".xls", ".xlsx")


@dataclass(frozen=True)
class Trace:
    start: float
    values: Sequence[float]  # One a minute.
    notes: list[str]


def read_trace(path: Path, column: str | None = None, decimal: Decimal | None = None) -> Trace:
    try:
        if path.suffix.lower() in _WORKBOOKS:
            raise UserError("a workbook cannot be read: save its sheet as CSV")
        text = read_text(path, MAX_BYTES)
        implied: Decimal | None
        if path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
            rows, implied = cloudwatch_rows(text, column), Decimal.POINT
        else:
            rows, implied = table_rows(text, column)
        empty = [row.number for row in rows if is_missing(row.value)]
        rows = [row for row in rows if not is_missing(row.value)]
        if not rows:
            raise UserError("there are no datapoints")
        trace = _by_minute(rows, read_times(rows), read_values(rows, decimal or implied))
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    if empty:
        trace.notes.append(f"Rows without a load are gaps: {len(empty)}, from row {empty[0]} on.")
    return trace


def _by_minute(rows: list[Row], times: list[float], values: list[float]) -> Trace:
    """A value holds until the next row. Rows within one minute are averaged."""
    order = _in_order(rows, times, values)
    if len(order) < 2:
        raise UserError(f"row {rows[0].number} has the only time; a trace needs at least two")
    start = times[order[0]]
    step = statistics.median(times[b] - times[a] for a, b in pairwise(order))
    before, after = max(pairwise(order), key=lambda pair: times[pair[1]] - times[pair[0]])
    gap = times[after] - times[before]
    where = f"{format_duration(gap)} between rows {rows[before].number} and {rows[after].number}"
    if times[order[-1]] - start > MAX_DAYS * DAY:
        raise UserError(f"a trace may span {MAX_DAYS} days at most; the longest gap is {where}")

    # Rows that are a minute or more apart may be a few seconds early.
    origin = start - MINUTE / 2 if step > 0.9 * MINUTE else start - start % MINUTE
    minutes = array("d")
    for minute, group in groupby(order, lambda at: int((times[at] - origin) // MINUTE)):
        minutes.extend(minutes[-1:] * (minute - len(minutes)))
        minutes.append(statistics.fmean([values[at] for at in group]))
    long_gap = gap > 5 * max(step, MINUTE)
    notes = [f"The last value is held over gaps; the longest is {where}."] if long_gap else []
    return Trace(start, minutes, notes)


def _in_order(rows: list[Row], times: list[float], values: list[float]) -> list[int]:
    """Indexes by time, without repeats."""
    order: list[int] = []
    for at in sorted(range(len(rows)), key=times.__getitem__):
        if not order or times[at] != times[order[-1]]:
            order.append(at)
        elif not math.isclose(values[at], values[order[-1]]):
            first, second = rows[order[-1]], rows[at]
            raise UserError(
                f"rows {first.number} and {second.number} give {quoted(second.time)} two loads, "
                f"{first.value} and {second.value}: keep one series, in UTC if the clocks went back"
            )
    return order
