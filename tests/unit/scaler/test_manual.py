"""The manual's tables say what the code's tables say."""

import re

from alarmloop.scaler.core import conditions
from alarmloop.scaler.core.conditions import Condition
from alarmloop.scaler.core.fleet.actions import Guards
from alarmloop.scaler.core.fleet.census import take_census
from alarmloop.scaler.core.fleet.model import FleetMemory
from alarmloop.scaler.core.settings import Mode, Settings
from alarmloop.scaler.core.signals.score import score
from alarmloop.scaler.core.sizing import limits
from alarmloop.scaler.core.sizing.demand import Capacity, Demand, SizingMemory
from alarmloop.scaler.core.sizing.recommend import Basis
from tests.support.manual import DOCS

PATIENCE = {
    conditions.AT_ONCE: "At once",
    conditions.STALLED: "In a stall",
    conditions.STALLED_2H: "In a long stall",
    conditions.NEVER: "Never",
}


def rows(page, heading):
    """Returns the cells of each row under that heading whose first cell is a code."""
    text = (DOCS / page).read_text()
    section = text.partition(f"# {heading}\n")[2].partition("\n## ")[0]
    found = re.findall(r"^\| `(\w+)` \|(.*)\|$", section, re.MULTILINE)
    return [[code, *map(str.strip, cells.split("|"))] for code, cells in found]


def test_each_guard_is_listed_with_what_it_blocks_and_when_it_is_a_problem():
    listed = [(code, *cells) for code, _, *cells in rows("limits.md", "Guards and problems")]

    assert listed == [
        (condition.code, condition.blocks.name.capitalize(), PATIENCE[condition.patience])
        for condition in Condition
        if condition.blocks
    ]


def test_the_limits_are_listed_in_their_order_of_precedence():
    settings, guards = Settings(), Guards((), {})
    mode, demand = Mode.at(settings, None, 0), Demand(score([], 0), None, None, 0, "hold", "")
    fleet = take_census(settings, mode, [], FleetMemory(), 0)
    capacity, memory = Capacity(0, 0), SizingMemory()
    in_order = [
        *limits.on_capacity(settings, demand, Basis.LOAD, capacity, fleet.recent, memory, 0),
        *limits.on_health(settings, demand, capacity, fleet, guards),
        *limits.on_instances(settings, mode, demand, fleet, None, 0),
        *limits.on_step(settings, mode, fleet, guards),
    ]

    assert [code for code, *_ in rows("limits.md", "Limits on the fleet's size")] == in_order
