"""The table that every benchmark ends with."""

from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table


class Figure(NamedTuple):
    name: str
    measured: str
    target: str = ""
    met: bool | None = None


def report(title: str, figures: list[Figure]) -> None:
    table = Table("Figure", "Measured", "Target", "", title=title, box=box.MARKDOWN)
    for figure in figures:
        verdict = {True: "met", False: "MISSED", None: ""}[figure.met]
        table.add_row(figure.name, figure.measured, figure.target, verdict)
    Console(markup=False, width=140).print(table)
