"""Times in their many spellings, as epoch seconds. A time without a zone is taken as UTC."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from math import nan

from dateutil import parser

from alarmloop.durations import HOUR, MINUTE

_DATE = re.compile(
    r"\d{1,4}([-/.]) ?\d{1,2}\1 ?\d{1,4}"
    r"|\d[a-z.]*[-/ ]+[a-z]{3,9}[-/., ]+\d\d|[a-z]{3,9}[-/. ]+\d{1,2}[a-z]*[-/, ]+\d\d"
    r"|^(?:19|20)\d{6}(?:T\d{4,6}Z?|\d{4}|\d{6})$",
    re.IGNORECASE,
)
_PAST_THE_HOUR = re.compile(r"(?<=\d)(?<!\+\d\d):([0-5]\d)(?::((?:[0-5]\d|60)(?:[.,]\d+)?))?")
# What dateutil refuses or misreads: a web log's colon, Kibana's @, a zone's long name, "GMT" in
# "GMT+1", where it reverses the sign.
_MISREAD = re.compile(r"(?<=/\d{4}):|@|\([a-zA-Z ]{6,40}\)|(?:GMT|UTC)(?=[-+]\d)")
EPOCH = re.compile(r"(?!.{30})\d+(?:[.,]\d+)?(?:[eE]\+?\d\d?)?")
_ZONE_HOURS = {
    "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
    "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "AEST": 10, "AEDT": 11,
}  # fmt: skip
_ORDERS = ("mdy", "dmy", "ymd")
_NO_DEFAULT = datetime(1, 1, 1, tzinfo=UTC)


def looks_like_date(cell: str) -> bool:
    return len(cell) < 80 and _DATE.search(cell) is not None


def read_epoch(cell: str) -> float:
    return float(cell.replace(",", ".")) if EPOCH.fullmatch(cell) else nan


def read_date(cell: str) -> list[float]:
    """Returns the time in each order of day, month and year: NaN where that one does not fit."""
    text = _MISREAD.sub(" ", cell)
    past = _PAST_THE_HOUR.search(text)
    if past is None:
        return _in_each_order(text)
    seconds = int(past[1]) * MINUTE + read_epoch(past[2] or "0")
    on_the_hour = f"{text[: past.start()]}:00{text[past.end() :]}"
    return [hour + seconds for hour in _in_each_order(on_the_hour)]


@lru_cache(maxsize=2**14)  # dateutil is slow, so it reads each hour once.
def _in_each_order(text: str) -> list[float]:
    if text[:4].isdigit():
        return [_parse(text, "ymd")] * len(_ORDERS)
    return [_parse(text, order) for order in _ORDERS]


def _parse(text: str, order: str) -> float:
    if not looks_like_date(text):
        return nan
    hints = parser.parserinfo(dayfirst=order == "dmy", yearfirst=order == "ymd")
    try:
        moment = parser.parse(text, hints, default=_NO_DEFAULT, tzinfos=_zone_offset)
        seconds = moment.timestamp()
    except (ValueError, OverflowError):
        return nan
    # It also swaps day and month where only that fits, which would mix two orders in one file.
    numeric = re.search(r"(?<!\d)(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{2,4})", text)
    fields = dict(zip(order, numeric.group(1, 3, 4), strict=True)) if numeric else None
    swapped = fields and (int(fields["m"]), int(fields["d"])) != (moment.month, moment.day)
    return nan if swapped or moment.year == _NO_DEFAULT.year else seconds


def _zone_offset(name: str | None, offset: int | None) -> int:
    if offset is None and name and name not in _ZONE_HOURS:
        raise ValueError(name)
    return _ZONE_HOURS.get(name or "", 0) * HOUR if offset is None else offset
