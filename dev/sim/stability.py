"""Whether the scaler settles: the load steps up, then down, and each level lasts four hours."""

import random
from itertools import pairwise
from typing import NamedTuple

from alarmloop_cli.replay.deployed import Deployed
from alarmloop_cli.replay.loop import World, simulate
from alarmloop_cli.replay.options import settings_for

WORLDS = {
    "defaults": World(),
    "5-minute metrics": World(period=5),
    "10-minute boot": World(boot=10),
    "5-minute metrics, 5 late, 10-minute boot": World(period=5, lag=5, boot=10),
    "fleet of 3": World(fleet=3, minimum=1),
    "fleet of 1,000": World(fleet=1000),
}
_LEVELS = (0.2, 0.55, 0.15)  # Of the fleet.
_MINUTES = 240


class Response(NamedTuple):
    reversals: int  # Changes of direction while the load stayed at one level.
    catch_up: int  # Minutes from the step up until the fleet was large enough.


def step_response(world: World, noise: float) -> Response:
    chance = random.Random(1)
    demand = [
        level * world.fleet * chance.gauss(1, noise) for level in _LEVELS for _ in range(_MINUTES)
    ]
    serving = simulate(demand, world, Deployed(settings_for(world, [], []), world)).serving
    reversals = 0
    for first in range(0, len(demand), _MINUTES):
        sizes = serving[first : first + _MINUTES]
        grew = [after > before for before, after in pairwise(sizes) if after != before]
        reversals += sum(a != b for a, b in pairwise(grew))
    short = [size < _LEVELS[1] * world.fleet for size in serving[_MINUTES : 2 * _MINUTES]]
    return Response(reversals, sum(short))
