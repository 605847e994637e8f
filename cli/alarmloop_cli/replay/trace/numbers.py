"""Load values, with a decimal point or comma. One convention holds for a whole file."""

import math
import re
from collections.abc import Sequence
from enum import StrEnum

from alarmloop_cli.errors import UserError
from alarmloop_cli.replay.trace.rows import Row, quoted


class Decimal(StrEnum):
    POINT = "point"
    COMMA = "comma"


_NO_VALUE = {"", "-", "--", "na", "n/a", "#n/a", "nan", "null", "none"}
_GROUPING = re.compile(r"(?<=\d)[ '\u2019](?=\d{3}(?!\d))")
_NUMBER_AND_UNIT = re.compile(r"([-+]?[\d.,]*\d\.?(?:[eE][-+]?\d+)?) ?(%|[A-Za-z][A-Za-z/ ]*)?")
_SPELLING = {
    Decimal.POINT: re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:,\d{3})+|\d*)(?:\.\d*)?(?:[eE].*)?"),
    Decimal.COMMA: re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d*)(?:,\d*)?(?:[eE].*)?"),
}
_TO_PYTHON = {
    Decimal.POINT: str.maketrans("", "", ","),
    Decimal.COMMA: str.maketrans(",", ".", "."),
}


def is_missing(cell: str) -> bool:
    return cell.casefold() in _NO_VALUE


def looks_like_number(cell: str) -> bool:
    return _split(cell) is not None


def read_values(rows: Sequence[Row], decimal: Decimal | None) -> list[float]:
    digits = _without_units(rows)
    conventions = [decimal] if decimal else list(Decimal)
    readings = [_read_while_valid(digits, convention) for convention in conventions]
    values = max(readings, key=len)
    if len(values) < len(rows):
        row = rows[len(values)]
        raise UserError(
            f"row {row.number}: {quoted(row.value)} uses its points or commas "
            "unlike --decimal or the rows before it"
        )
    for row, value in zip(rows, values, strict=True):
        if not 0 <= value < 1e100:
            problem = "is negative" if value < 0 else "is too large"
            raise UserError(f"row {row.number}: the load {quoted(row.value)} {problem}")
    if len(readings[0]) == len(readings[-1]):
        _refuse_if_unlike(rows, readings[0], readings[-1])
    return values


def _split(cell: str) -> re.Match[str] | None:
    return _NUMBER_AND_UNIT.fullmatch(_GROUPING.sub("", cell))


def _without_units(rows: Sequence[Row]) -> list[str]:
    digits: list[str] = []
    first_unit = None
    for row in rows:
        found = _split(row.value)
        if found is None:
            raise UserError(f"row {row.number}: the load {quoted(row.value)} is not a number")
        if not digits:
            first_unit = found[2]
        if found[2] != first_unit:
            raise UserError(
                f"row {row.number}: {quoted(row.value)} is in another unit than "
                f"{quoted(rows[0].value)} in row {rows[0].number}"
            )
        digits.append(found[1])
    return digits


def _read_while_valid(digits: list[str], decimal: Decimal) -> list[float]:
    values = []
    for text in digits:
        if not _SPELLING[decimal].fullmatch(text):
            break
        values.append(float(text.translate(_TO_PYTHON[decimal])))
    return values


def _refuse_if_unlike(rows: Sequence[Row], one: list[float], other: list[float]) -> None:
    """Only a trace's shape counts, so readings that differ by a constant factor are alike."""
    factors = [a / b for a, b in zip(one, other, strict=True) if b]
    if all(math.isclose(factor, factors[0]) for factor in factors):
        return
    row = next(row for row, a, b in zip(rows, one, other, strict=True) if a != b)
    raise UserError(
        f"row {row.number}: {quoted(row.value)} may have decimals or thousands: "
        "say which mark is the decimal one, with --decimal point or --decimal comma"
    )
