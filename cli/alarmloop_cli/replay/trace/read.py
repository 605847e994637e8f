"""From a file to one value a minute."""

import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from alarmloop.durations import DAY, MINUTE, format_duration
from alarmloop_cli.errors import UserError
from alarmloop_cli.replay.trace.columns import Floats, Integers, read_columns
from alarmloop_cli.replay.trace.metrics_json import json_rows
from alarmloop_cli.replay.trace.numbers import Decimal, is_missing
from alarmloop_cli.replay.trace.rows import Row, Scan, quoted, row_at
from alarmloop_cli.replay.trace.table import table_rows
from alarmloop_cli.text_file import MB, read_text

MAX_BYTES = 50 * MB
MAX_DAYS = 500  # CloudWatch keeps 455.

_JSON = re.compile(r"\s*(?:\{|\[\s*[\[\]{])")  # A log's line may begin with a time in brackets.


@dataclass(frozen=True)
class Trace:
    start: float
    values: Sequence[float]  # One a minute.
    notes: list[str]
    step: float  # The median number of seconds between rows.


def read_trace(path: Path, column: str | None = None, decimal: Decimal | None = None) -> Trace:
    empty: set[int] = set()

    def filled() -> Iterator[Row]:
        for row in scan():
            if is_missing(row.value):
                empty.add(row.number)
            else:
                yield row

    try:
        scan, implied = _open(path, column)
        if not any(filled()):
            raise UserError("there are no datapoints")
        trace = _by_minute(filled, *read_columns(filled, decimal or implied))
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    if empty:
        trace.notes.append(f"Rows without a load are gaps: {len(empty)}, from row {min(empty)} on.")
    return trace


def _open(path: Path, column: str | None) -> tuple[Scan, Decimal | None]:
    if path.suffix.lower() in (".numbers", ".ods", ".xls", ".xlsx"):
        raise UserError("a workbook cannot be read: save its sheet as CSV")
    text = read_text(path, MAX_BYTES)
    if path.suffix.lower() == ".json" or _JSON.match(text):
        return json_rows(text, column), Decimal.POINT
    return table_rows(text, column)


def _by_minute(scan: Scan, row_numbers: Integers, times: Floats, loads: Floats) -> Trace:
    """Returns the mean of each minute's rows. A minute with none holds the value before."""
    times, kept, same_time = np.unique(times, return_index=True, return_inverse=True)
    for at in np.flatnonzero(~np.isclose(loads, loads[kept][same_time], rtol=1e-9, atol=0))[:1]:
        first, second = row_at(scan, kept[same_time[at]]), row_at(scan, at)
        raise UserError(
            f"rows {first.number} and {second.number} give {quoted(second.time)} two loads, "
            f"{first.value} and {second.value}: keep one series, in UTC if the clocks went back"
        )
    if len(times) < 2:
        raise UserError(f"row {row_numbers[0]} has the only time; a trace needs at least two")
    start, gaps = float(times[0]), np.diff(times)
    step, at = float(np.median(gaps)), gaps.argmax()
    before, after = row_numbers[kept[at : at + 2]]
    where = f"{format_duration(gaps[at])} between rows {before} and {after}"
    if times[-1] - start > MAX_DAYS * DAY:
        raise UserError(f"a trace may span {MAX_DAYS} days at most; the longest gap is {where}")
    long_gap = gaps[at] > 5 * max(step, MINUTE)
    notes = [f"The last value is held over gaps; the longest is {where}."] if long_gap else []

    # Rows that are a minute or more apart may be a few seconds early.
    origin = start - MINUTE / 2 if step > 0.9 * MINUTE else start - start % MINUTE
    minutes, minute_of = np.unique(((times - origin) // MINUTE).astype(int), return_inverse=True)
    means = np.bincount(minute_of, loads[kept]) / np.bincount(minute_of)
    held = means.repeat(np.diff(minutes, append=minutes[-1] + 1))
    return Trace(start, array("d", held.tobytes()), notes, step)
