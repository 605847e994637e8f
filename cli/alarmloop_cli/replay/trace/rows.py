"""What every kind of file is reduced to before its dates and numbers are read."""

from typing import NamedTuple

from alarmloop_cli.errors import UserError


class Row(NamedTuple):
    number: int
    time: str
    value: str


def quoted(cell: str) -> str:
    return repr(cell if len(cell) <= 40 else cell[:40] + "...")


def choose_series(series: list[list[str]], wanted: str | None) -> int:
    """The index of the series that holds the load. Each comes with all the names it has."""
    if wanted is None:
        found = list(range(len(series)))
    else:
        key = wanted.strip().casefold()
        found = [at for at, names in enumerate(series) if key in map(str.casefold, names)]
    if len(found) == 1:
        return found[0]
    problem = "there are several series" if found else f"no series is named {wanted!r}"
    choices = ", ".join(" or ".join(map(quoted, names[:2])) for names in series[:10])
    raise UserError(f"{problem}: choose the load with --column, from {choices}")
