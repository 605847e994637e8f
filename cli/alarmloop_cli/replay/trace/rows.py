"""What every kind of file is reduced to before its dates and numbers are read."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from alarmloop_cli.errors import UserError


class Row(NamedTuple):
    number: int
    time: str
    value: str
    labels: tuple[str, ...] = ()  # Its other cells of text, which may name its series.
    series: str = ""  # The cell that names its series, if a heading says which.


# Only numbers are kept of a large file, so a message scans it again for the row to quote.
Scan = Callable[[], Iterator[Row]]


def row_at(scan: Scan, index: int) -> Row:
    return next(islice(scan(), index, None))


def quoted(cell: str) -> str:
    return repr(cell if len(cell) <= 60 else cell[:60] + "...")


def choose_series(series: Sequence[Sequence[str]], wanted: str | None) -> int:
    """Returns the index of the series that holds the load. Each comes with all the names it has."""
    found = [at for at, names in enumerate(series) if is_named(names, wanted)]
    found = [at for at in found if series[at][0] == wanted] or found
    if len(found) != 1:
        raise which_series(series, None if found else wanted)
    return found[0]


def which_series(series: Sequence[Sequence[str]], unknown: str | None = None) -> UserError:
    problem = f"no series is named {unknown!r}" if unknown else "there are several series"
    choices = ", ".join(" or ".join(map(quoted, names[:2])) for names in series[:10])
    return UserError(f"{problem}: choose the load with --column, from {choices}")


def is_named(names: Sequence[str], wanted: str | None) -> bool:
    """Returns whether `wanted` is one of the names, or several with commas between."""
    known, key = {name.casefold() for name in names}, (wanted or "").strip().casefold()
    return not key or key in known or known.issuperset(map(str.strip, key.split(",")))
