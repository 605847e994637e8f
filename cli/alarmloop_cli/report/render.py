"""Turns a template that extends base.html into a page, and a drawing into a chart for it."""

import io
from collections.abc import Callable

import jinja2
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from alarmloop.durations import format_duration
from alarmloop_cli.output import printable, utc

BLUE, GREY = "#1558b0", "#aab3c2"


def render(template: str, **values: object) -> str:
    """Returns the page. Templates are named from the package's root, as "report/base.html" is."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("alarmloop_cli", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.filters["utc"] = utc
    templates.filters["span"] = lambda value: "-" if value is None else format_duration(value)
    return templates.get_template(template).render(values)


def chart(draw: Callable[[Axes], None], size: tuple[float, float] = (5.4, 2.9)) -> Markup:
    """Returns SVG, which a page takes unescaped: keep users' text out of it."""
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    draw(axes)
    text = io.StringIO()
    figure.savefig(
        text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
    )
    return Markup("<svg" + text.getvalue().partition("<svg")[2])
