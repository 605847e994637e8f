"""Load values, with a decimal point or comma."""

import re
from enum import StrEnum
from math import nan


class Decimal(StrEnum):
    POINT = "point"
    COMMA = "comma"


_NO_VALUE = {"", "-", "--", "na", "n/a", "#n/a", "nan", "null", "none"}
_GROUPING = re.compile(r"(?<=\d)[ '\u2019](?=\d{3}(?!\d))")
_TIMES = {"k ": 1e3, "K": 1e3, "Mil": 1e6, "M": 1e6, "Bil": 1e9, "B": 1e9}  # As Grafana has them.
_NUMBER = re.compile(
    r"([-+]?[\d.,]*\d\.?(?:[eE][-+]?\d+)?) ?"
    rf"(?:({'|'.join(_TIMES)})\b ?)?(%|[A-Za-z][A-Za-z/ ]*|/[a-z]+)?"
)
_WITH_POINT = re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:,\d{3})+|\d*)(?:\.\d*)?(?:[eE].*)?")
_SWAP_MARKS = str.maketrans(",.", ".,")


def is_missing(cell: str) -> bool:
    return cell.casefold() in _NO_VALUE


def looks_like_number(cell: str) -> bool:
    return _NUMBER.fullmatch(_GROUPING.sub("", cell)) is not None


def read_number(cell: str) -> tuple[str | None, list[float]]:
    """Returns its unit, and its value with each Decimal: NaN where that one does not fit."""
    found = _NUMBER.fullmatch(_GROUPING.sub("", cell))
    if found is None:
        return None, [nan, nan]
    digits, times, unit = found.groups()
    return unit, [
        float(text.replace(",", "")) * _TIMES.get(times, 1) if _WITH_POINT.fullmatch(text) else nan
        for text in (digits, digits.translate(_SWAP_MARKS))
    ]
