"""The fleet's size in each minute of a few made-up days, as it was recorded.

A change that is meant to move these sizes records them again, with
`python -m tests.unit.replay.test_recorded_sizes`, and says why in its commit.
"""

import json
from itertools import groupby
from pathlib import Path

import pytest

from alarmloop_cli.replay.deployed import Deployed
from alarmloop_cli.replay.loop import World, demand_of, simulate
from alarmloop_cli.replay.options import settings_for
from dev.sim import loads

RECORDING = Path(__file__).parents[2] / "fixtures/replay/sizes.json"
SLOW = World(period=5, boot=10, drain=5)
CASES = {
    "web shop": (loads.web_shop, World(), []),
    "spikes": (loads.spikes, World(), []),
    "steps, slow fleet": (loads.steps, SLOW, []),
    "hourly job, slow fleet": (loads.hourly_job, SLOW, []),
    "ramps, no forecast": (loads.ramps, World(), ["forecast=false"]),
    "bursts, capped steps": (loads.bursts, World(), ["max_step_in=3", "max_step_out=5"]),
}


def replayed(name):
    """Returns the day as runs of "size x minutes"."""
    shape, world, assignments = CASES[name]
    demand = demand_of(loads.generate(shape, days=1), 30, world)
    run = simulate(demand, world, Deployed(settings_for(world, [], assignments), world))
    return [f"{size}x{len(list(minutes))}" for size, minutes in groupby(run.serving)]


@pytest.mark.parametrize("name", CASES)
def test_each_minute_has_the_recorded_size(name):
    assert replayed(name) == json.loads(RECORDING.read_text())[name].split()


if __name__ == "__main__":
    days = {name: " ".join(replayed(name)) for name in CASES}
    RECORDING.write_text(json.dumps(days, indent=2) + "\n")
