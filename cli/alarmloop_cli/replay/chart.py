"""The picture of a comparison: red where a policy lags, amber where it wastes."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import dates, rc_context
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from alarmloop.durations import DAY, MINUTE, format_duration
from alarmloop.scaler.core.signals.score import SCALE_OUT_AT
from alarmloop_cli.errors import UserError
from alarmloop_cli.output import printable
from alarmloop_cli.replay.compare import Comparison, Outcome

_MISSING, _SPARE, _USED, _FLEET, _DEMAND = "#d7191c", "#fdd07a", "#e4e7eb", "#14427a", "#5c6670"
_BAND = "#d5ecd4"
_MOST_POINTS = 300  # Across the whole trace.
_CLOSE_UP = 240  # Minutes.
_TOP_SCORE = 1.6
_STYLE: dict[Any, object] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _DEMAND,
    "axes.titlelocation": "left",
    "text.parse_math": False,
}

Series = NDArray[np.float64]


class _View(NamedTuple):
    """A stretch of the trace, with `step` minutes to a point."""

    start: float
    minutes: range

    @property
    def edges(self) -> Series:
        minutes = np.array([*self.minutes, self.minutes.stop], dtype=float)
        return np.asarray((self.start + minutes * MINUTE) / DAY)

    def means(self, values: Sequence[float] | Series) -> Series:
        part = np.asarray(values, dtype=float)[self.minutes.start : self.minutes.stop]
        firsts = np.arange(0, len(part), self.minutes.step)
        return np.asarray(np.add.reduceat(part, firsts) / np.diff([*firsts, len(part)]))


def draw(comparison: Comparison, start: float, title: str, path: Path) -> None:
    demand = np.asarray(comparison.demand, dtype=float)
    whole = _View(start, range(0, len(demand), math.ceil(len(demand) / _MOST_POINTS)))
    close = _View(start, _around_steepest_rise(demand))
    with rc_context(_STYLE):
        figure = Figure(figsize=(12, 8), layout="constrained")
        rows = len(comparison.policies)
        grid = figure.subplots(
            rows + 1, 3, width_ratios=(2.3, 4, 5), height_ratios=[1] * rows + [0.75], sharex="col"
        )
        for row, (name, outcome) in zip(grid, comparison.policies.items(), strict=False):
            _cost(row[0], name, outcome, comparison)
            for axes, view in zip(row[1:], (whole, close), strict=True):
                _fleet(axes, view, demand, outcome.serving)
        _mark_lag(list(grid[:-1, 1]), whole, comparison)
        for column, view in ((1, whole), (2, close)):
            _same_height(list(grid[:-1, column]))
            _score(grid[-1, column], view, comparison)
        for axes in grid[:, 1]:
            axes.axvspan(*close.edges[[0, -1]], facecolor=_FLEET, alpha=0.08, linewidth=0)
        averaged = f", {format_duration(whole.minutes.step * MINUTE)} means"
        grid[0, 1].set_title(f"Instances over the whole trace{averaged}")
        grid[0, 2].set_title("Its steepest rise, minute by minute")
        _legend(grid[-1, 0], comparison.world.shortfall_price)
        figure.suptitle(
            f"{printable(title)}: who lags (red) and who wastes (amber)",
            x=0.005,
            horizontalalignment="left",
            fontsize=13,
            fontweight="bold",
        )
        figure.supxlabel(
            "Simulated; times in UTC. The peers are models of documented rules, "
            "each at its best CPU setting for this trace.",
            fontsize=9,
            color=_DEMAND,
        )
        try:
            figure.savefig(path, dpi=120)
        except OSError as error:
            raise UserError(f"--chart {path}: {error.strerror}") from None


def _around_steepest_rise(demand: Series) -> range:
    half_hour = min(30, len(demand) // 2)
    sums = np.convolve(demand, np.ones(half_hour), "valid")
    steepest = int(np.argmax(sums[half_hour:] - sums[:-half_hour])) + half_hour
    first = max(0, min(steepest - _CLOSE_UP // 4, len(demand) - _CLOSE_UP))
    return range(first, min(first + _CLOSE_UP, len(demand)))


def _cost(axes: Axes, name: str, outcome: Outcome, comparison: Comparison) -> None:
    """Draws a bar of the policy's cost, in its three parts."""
    figures, floor = outcome.figures, comparison.floor
    used = np.minimum(comparison.demand, outcome.serving).sum() / 60
    parts = (used, figures.instance_hours - used, figures.cost - figures.instance_hours)
    left = 0.0
    dearest = max(other.figures.cost for other in comparison.policies.values())
    for hours, colour in zip(parts, (_USED, _SPARE, _MISSING), strict=True):
        axes.barh(0, hours, 0.26, left, color=colour)
        if hours > dearest / 7:
            ink = "white" if colour == _MISSING else "black"
            axes.text(left + hours / 2, 0, f"{hours:,.0f}", ha="center", va="center", color=ink)
        elif colour == _MISSING:
            axes.text(left + hours, 0, f" {hours:,.0f}", va="center", color=colour)
        left += hours
    setting = f" at {outcome.goal}%" if outcome.goal else ""
    axes.text(0, 0.47, name + setting, fontsize=12, fontweight="bold", color=_FLEET)
    axes.text(0, 0.22, f"cost {figures.cost:,.0f}, {figures.cost / floor:.2f} times the floor")
    lagging = f"overloaded {figures.overloaded_minutes:,} min, {figures.starts:,} starts"
    axes.text(0, -0.33, lagging, color=_DEMAND)
    axes.set(xlim=(0, 1.1 * dearest), ylim=(-0.5, 0.75))
    axes.set_axis_off()


def _fleet(axes: Axes, view: _View, demand: Series, serving: Sequence[int]) -> None:
    # Averaged after the split, or the idling around a burst would cancel its shortfall.
    used, fleet, edges = view.means(np.minimum(demand, serving)), view.means(serving), view.edges
    missing = view.means(np.maximum(demand - np.asarray(serving), 0))
    axes.stairs(used, edges, fill=True, color=_USED)
    axes.stairs(fleet, edges, baseline=used, fill=True, color=_SPARE)
    axes.stairs(view.means(demand), edges, baseline=None, color=_DEMAND, linewidth=0.5)
    axes.stairs(fleet + missing, edges, baseline=fleet, fill=True, color=_MISSING)
    axes.stairs(fleet, edges, baseline=None, color=_FLEET, linewidth=1.1)
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))


def _mark_lag(column: list[Axes], view: _View, comparison: Comparison) -> None:
    """Draws the shortfall, which means would hide, as a strip: the darker, the larger."""
    gaps = [
        view.means(np.maximum(np.subtract(comparison.demand, outcome.serving), 0))
        for outcome in comparison.policies.values()
    ]
    darkest = max(float(np.percentile(gaps, 97)), 0.1)
    shades = LinearSegmentedColormap.from_list("lag", ["white", _MISSING])
    for axes, gap in zip(column, gaps, strict=True):
        strip = axes.inset_axes((0, 0, 1, 0.08))
        strip.pcolormesh(view.edges, (0, 1), [gap], cmap=shades, vmin=0, vmax=darkest)
        strip.set_axis_off()


def _same_height(column: list[Axes]) -> None:
    top = max(axes.get_ylim()[1] for axes in column)
    for axes in column:
        axes.set_ylim(-0.1 * top, top)


def _score(axes: Axes, view: _View, comparison: Comparison) -> None:
    """Draws the score, cut off at the top because an alarm on every instance scores in the tens."""
    threshold, edges = comparison.settings.scale_in_threshold, view.edges
    scores = view.means(np.minimum(comparison.scores, _TOP_SCORE))
    axes.axhspan(threshold, SCALE_OUT_AT, color=_BAND, linewidth=0)
    axes.stairs(scores, edges, baseline=None, color=_FLEET, linewidth=0.8)
    axes.set_title("alarmloop's score: out above the green band, in below it", fontsize=9)
    ticks = {0: "0", threshold: f"{threshold:g}", SCALE_OUT_AT: "1", _TOP_SCORE: f"{_TOP_SCORE}+"}
    axes.set_yticks(list(ticks), ticks.values())
    axes.set(xlim=edges[[0, -1]], ylim=(0, _TOP_SCORE * 1.03))
    locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    formatter = dates.ConciseDateFormatter(locator)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_formatter(formatter)


def _legend(axes: Axes, shortfall_price: float) -> None:
    handles = [
        Patch(color=_MISSING, label=f"missing, at {shortfall_price:g} times the price"),
        Patch(color=_SPARE, label="paid for, but not needed"),
        Patch(color=_USED, label="in use"),
        Line2D([], [], color=_FLEET, label="serving"),
        Line2D([], [], color=_DEMAND, linewidth=0.7, label="demand"),
    ]
    axes.legend(handles=handles, loc="center left", frameon=False, borderaxespad=0, borderpad=0)
    axes.set_axis_off()
