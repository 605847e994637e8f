"""CSV and its relatives: find the separator, where the data begins, and the two columns."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import islice, zip_longest
from statistics import fmean, mode
from typing import NamedTuple

from alarmloop_cli.errors import UserError
from alarmloop_cli.replay.trace import times
from alarmloop_cli.replay.trace.numbers import Decimal, is_missing, looks_like_number
from alarmloop_cli.replay.trace.rows import Row, Scan, choose_series, is_named, quoted, which_series

# The comma comes late, since a file with another separator may have commas in its numbers.
_SEPARATORS = "\t;|, "
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 2000, 100_000
_BEGINS_WITH_TIME = re.compile(r'[\s"]*\d\d?:\d\d')
_A_DAY = re.compile(  # A date in numbers, epoch seconds, or a month's name.
    r"\d([-/.]) ?\d\d?\1 ?\d|\d{8}|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE
)
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d")
_TIME_HEADING = re.compile(r"time|date|epoch|^ts$", re.IGNORECASE)
_REMARK = re.compile(r"#|(?:grand )?(?:total|sum|average|mean|min|max|count)", re.IGNORECASE)


class _Line(NamedTuple):
    number: int
    cells: list[str]

    def cell(self, *columns: int) -> str:
        return " ".join([self.cells[at] for at in columns if at < len(self.cells)])


class _Layout(NamedTuple):
    separator: str
    headings: list[_Line]  # Every line above the data: titles, a header, CloudWatch's labels.
    data: list[_Line]  # A sample.
    time: list[int]  # One column, or a date and a time of day.
    numeric: list[int]
    series: list[int]  # Those whose heading says that they name each row's series.

    def names(self, column: int) -> list[str]:
        above = [line.cell(column) for line in reversed(self.headings)]
        return [name for name in above[:1] if name] + [str(column + 1)] + above[1:]


def table_rows(text: str, column: str | None) -> tuple[Scan, Decimal | None]:
    """Returns the chosen series' rows, and the decimal mark if the file's form suggests one."""
    data = text.encode()  # A StringIO would take four bytes for each character.
    _refuse_bare_times(text)
    layout = next(filter(None, (_layout(data, separator) for separator in _SEPARATORS)), None)
    if layout is None:
        raise UserError("no rows with both a time and a load, such as 2026-01-31 14:05,120")
    value, label = _choose(layout, column)
    headings = {tuple(line.cells) for line in layout.headings}
    width = max([mode(len(line.cells) for line in layout.data), *map(len, headings)])
    texts = [at for at in range(width) if at not in layout.time + layout.numeric]

    def scan(label: str | None = label) -> Iterator[Row]:
        for line in _lines(data, layout.separator):
            time = line.cell(*layout.time).strip()
            if tuple(line.cells) in headings or _is_remark(line, time):
                continue
            if len(line.cells) > width:
                raise _too_wide(line)
            labels = tuple(filter(None, map(line.cell, texts)))
            if is_named(labels, label):
                yield Row(line.number, time, line.cell(value), labels, line.cell(*layout.series))

    if label and not any(scan()):
        named = dict.fromkeys(row.labels for row in scan(None) if row.labels)
        raise which_series([*named] or [layout.names(value)], label)
    # Nobody groups thousands with points in a file that commas separate.
    plain = layout.separator == "," and not any("," in line.cell(value) for line in layout.data)
    return scan, Decimal.POINT if plain else None


def _refuse_bare_times(text: str) -> None:
    """Raises if most rows have a time of day and no date, as those of `sar` do."""
    lines = list(filter(str.strip, text[:_SAMPLE_CHARACTERS].splitlines()))
    undated = [line for line in lines if _BEGINS_WITH_TIME.match(line) and not _A_DAY.search(line)]
    if 2 * len(undated) > len(lines):
        raise UserError(
            "the rows have times of day but no dates: write each as 2026-01-31 14:05 "
            "(for sar, `sadf -d` does that)"
        )


def _lines(data: bytes, separator: str) -> Iterator[_Line]:
    file = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
    first = 1
    try:
        for record in reader:
            cells = [" ".join(unicodedata.normalize("NFKC", cell).split()) for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield _Line(first, cells)
            first = reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"row {first}: cannot be read as CSV ({error})") from None


def _layout(data: bytes, separator: str) -> _Layout | None:
    sample = list(islice(_lines(data, separator), _SAMPLE_LINES))
    wide = [line for line in sample if len(line.cells) > 1]
    body = [line for line in wide if any(map(looks_like_number, line.cells))]
    # A separator that splits only a title is not the file's.
    if not body or len(wide) * 20 < len(sample):
        return None
    time = _columns(body, times.looks_like_date)[:1]
    if time and not any(":" in line.cell(time[0]) for line in body):
        time += _columns(body, _TIME_OF_DAY.match)[:1]
    time = time or _epoch_column(wide, body)
    numeric = [at for at in _columns(body, looks_like_number) if at not in time]
    if not time or not numeric:
        return None
    start = _first_data(sample, body[len(body) // 2].cell(time[0]), time[0])
    numeric = [at for at in _columns(sample[start:], looks_like_number) if at in numeric] or numeric
    series = _columns(sample[:start][-1:], lambda heading: heading.lower() == "series")
    numeric = [at for at in numeric if at not in series] or numeric
    return _Layout(separator, sample[:start], sample[start:], time, numeric, series)


def _first_data(sample: list[_Line], typical: str, column: int) -> int:
    """Returns where the data begins. A title may hold a date, but not one that begins alike."""
    for at, line in enumerate(sample):
        cell = line.cell(column)
        if times.looks_like_date(typical) and typical[0].isalpha():
            alike = times.looks_like_date(cell) and len(cell) < len(typical) + 8
        else:
            alike = cell[:1].isdigit()
        has_value = any(map(looks_like_number, line.cells[:column] + line.cells[column + 1 :]))
        if alike and (has_value or len(cell) == len(typical)):
            return at
    return 0


def _columns(lines: list[_Line], fits: Callable[[str], object]) -> list[int]:
    """Returns the columns in which at least half of the filled cells fit."""
    columns = enumerate(zip_longest(*(line.cells for line in lines), fillvalue=""))
    filled = {at: [cell for cell in cells if not is_missing(cell)] for at, cells in columns}
    return [
        at for at, cells in filled.items() if cells and fmean(map(bool, map(fits, cells))) >= 0.5
    ]


def _epoch_column(wide: list[_Line], body: list[_Line]) -> list[int]:
    columns = _columns(body, times.EPOCH.fullmatch)
    named = [at for at in columns if any(_TIME_HEADING.search(line.cell(at)) for line in wide)]
    recent = _columns(body, re.compile(r"1\d{9}(\d{3})*").fullmatch)
    return ([at for at in named if at in recent] or named or recent or columns)[:1]


def _choose(layout: _Layout, wanted: str | None) -> tuple[int, str | None]:
    """Returns the column of values, and the part of `wanted` that names a series among the rows."""
    columns = layout.numeric
    if layout.headings and len(layout.headings[-1].cells) > max(layout.time[-1], columns[0]):
        header = layout.headings[-1]
        for line in layout.data:
            if len(line.cells) > len(header.cells) and looks_like_number(line.cells[-1]):
                raise _too_wide(line)
        # A data frame saves its row numbers in a first column without a name.
        columns = [at for at in columns if at > 0 or header.cell(at)] or columns
    names = [layout.names(at) for at in columns]
    heading, _, label = (wanted or "").partition(",")
    for column, rest in ((wanted, None), (heading, label)):
        if any(is_named(known, column) for known in names):
            return columns[choose_series(names, column)], rest
    return columns[choose_series(names, wanted if names[1:] else None)], wanted


def _is_remark(line: _Line, time: str) -> bool:
    """Returns whether it is a comment, a total, a rule of dashes or a footer."""
    if line.cells[0].startswith("#") or _REMARK.match(time or line.cells[0]):
        return True
    timed = time[:1].isdigit() or times.looks_like_date(time)
    return not timed and not any(map(looks_like_number, line.cells))


def _too_wide(line: _Line) -> UserError:
    return UserError(
        f"row {line.number}: {quoted(','.join(line.cells))} has more cells than the others or "
        "the header; a number with a comma needs quotes, or semicolons between the cells"
    )
