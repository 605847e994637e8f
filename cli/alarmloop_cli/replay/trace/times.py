"""Times in their many spellings, as epoch seconds. A time without a zone is taken as UTC."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cache

from dateutil import parser

from alarmloop.durations import DAY, HOUR, MINUTE
from alarmloop_cli.errors import UserError
from alarmloop_cli.replay.trace.rows import Row, quoted

_DATE = re.compile(
    r"\d{1,4}([-/.]) ?\d{1,2}\1 ?\d{1,4}"
    r"|\d[a-z.]*[-/ ]+[a-z]{3,9}[-/., ]+\d\d|[a-z]{3,9}[-/. ]+\d{1,2}[a-z]*[-/, ]+\d\d"
    r"|^(?:19|20)\d{6}(?:T\d{4,6}Z?|\d{4}|\d{6})$",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?(?: ?([ap])\.?m\.?)?", re.IGNORECASE)
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?:[eE]\+?\d\d?)?")
_ZONE_HOURS = {
    "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
    "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "AEST": 10, "AEDT": 11,
}  # fmt: skip
_SPREADSHEET_EPOCH = 25569  # 1970-01-01 in a spreadsheet's count of days.
_NO_DEFAULT = datetime(1, 1, 1, tzinfo=UTC)


def looks_like_date(cell: str) -> bool:
    return len(cell) < 80 and _DATE.search(cell) is not None


def looks_like_clock(cell: str) -> bool:
    return _CLOCK.match(cell) is not None


def looks_like_epoch(cell: str) -> bool:
    return len(cell) < 30 and _NUMBER.fullmatch(cell) is not None


def read_times(rows: Sequence[Row]) -> list[float]:
    if looks_like_epoch(rows[0].time) and not looks_like_date(rows[0].time):
        return _read_epochs(rows)
    year_first = all(re.match(r"\d{4}", row.time) for row in rows)
    orders = ["ymd"] if year_first else ["mdy", "dmy", "ymd"]
    readings = [_read_while_valid(rows, order) for order in orders]
    complete = [times for times in readings if len(times) == len(rows)]
    if not complete:
        raise _not_a_time(rows[max(map(len, readings))], rows)
    return _shortest(complete, rows)


def _not_a_time(row: Row, rows: Sequence[Row]) -> UserError:
    like = "" if row is rows[0] else f" like {quoted(rows[0].time)} in row {rows[0].number}"
    return UserError(
        f"row {row.number}: {quoted(row.time)} is not a date and time{like}; "
        "2026-01-31 14:05 and 2026-01-31T14:05+01:00 always work"
    )


def _read_epochs(rows: Sequence[Row]) -> list[float]:
    for row in rows:
        if not looks_like_epoch(row.time):
            raise _not_a_time(row, rows)
    numbers = [float(row.time.replace(",", ".")) for row in rows]
    low, high = min(numbers), max(numbers)
    if 25_000 < low <= high < 80_000 and any(number % 1 for number in numbers):
        return [round((number - _SPREADSHEET_EPOCH) * DAY) for number in numbers]
    if high < 1e8 and high - low < 2 * len(set(numbers)) - 2:
        raise UserError(
            f"row {rows[0].number}: {quoted(rows[0].time)} and the rows after it count rows, "
            "not time: the file needs a column of dates or epoch seconds"
        )
    per_second = 1
    while high / per_second > 1e11:  # Milli-, micro- or nanoseconds.
        per_second *= 1000
    return [number / per_second for number in numbers]


def _read_while_valid(rows: Sequence[Row], order: str) -> list[float]:
    # dateutil is slow, so it reads each day once and the time of day is added to that.
    midnight = cache(lambda text: _parse(text, order))
    times = []
    for row in rows:
        try:
            times.append(_read_time(row.time, midnight))
        except (ValueError, OverflowError):
            break
    return times


def _read_time(text: str, parse: Callable[[str], float]) -> float:
    # In a web server's log a colon joins the year to the hour.
    text = re.sub(r"(?<=/\d{4}):", " ", text)
    clock = _CLOCK.search(text)
    if clock is None:
        return parse(text)
    hour, minute = int(clock[1]), int(clock[2])
    second = float((clock[3] or "0").replace(",", "."))
    if hour > (12 if clock[4] else 23) or minute > 59 or second >= 61:
        raise ValueError(text)
    if clock[4]:
        hour = hour % 12 + (12 if clock[4] in "pP" else 0)
    day = parse(f"{text[: clock.start()]}00:00{text[clock.end() :]}")
    return day + hour * HOUR + minute * MINUTE + second


def _parse(text: str, order: str) -> float:
    if not looks_like_date(text):
        raise ValueError(text)
    # dateutil reads "GMT+1" as POSIX does, with the sign reversed; people do not.
    text = re.sub(r"(?:GMT|UTC)(?=[-+]\d)", "", text)
    moment = parser.parse(
        text,
        default=_NO_DEFAULT,
        dayfirst=order == "dmy" and not re.match(r"\d{4}", text),
        yearfirst=order == "ymd",
        tzinfos=_zone_offset,
    )
    # It also swaps day and month where only that fits, which would mix two orders in one file.
    numeric = re.search(r"(?<!\d)(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{2,4})", text)
    fields = dict(zip(order, numeric.group(1, 3, 4), strict=True)) if numeric else None
    if fields and (int(fields["m"]), int(fields["d"])) != (moment.month, moment.day):
        raise ValueError(text)
    if moment.year == _NO_DEFAULT.year:
        raise ValueError(text)
    return moment.timestamp()


def _zone_offset(name: str | None, offset: int | None) -> int:
    if offset is None and name and name not in _ZONE_HOURS:
        raise ValueError(name)
    return _ZONE_HOURS.get(name or "", 0) * HOUR if offset is None else offset


def _shortest(readings: list[list[float]], rows: Sequence[Row]) -> list[float]:
    """Read in the wrong order, 01/02 and 02/02 are a month apart: the right one leaves no hole."""
    span = min(max(times) - min(times) for times in readings)
    best, *rivals = (times for times in readings if max(times) - min(times) == span)
    for rival in rivals:
        for row, ours, theirs in zip(rows, best, rival, strict=True):
            if ours - best[0] != theirs - rival[0]:
                raise UserError(
                    f"row {row.number}: {quoted(row.time)} may have the day or the month first: "
                    "write the dates as 2026-01-31"
                )
    return best
