"""The closed loop: a fleet under a load, one step a minute, sized by a policy on late metrics."""

import math
from array import array
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from alarmloop_cli.errors import UserError

DATAPOINTS_TO_ALARM = 2
_PROGRESS_STEP = 1000


@dataclass(frozen=True)
class World:
    """What is the same for every policy. Times are in minutes."""

    fleet: int = 60
    minimum: int = 2
    boot: int = 3
    drain: int = 2
    lag: int = 2
    period: int = 1
    target_cpu: float = 75  # Demand is the fleet that keeps CPU here.
    shortfall_price: float = 10  # Of a missing instance, in paid ones.


class Datapoint(NamedTuple):
    """The mean of one metric period."""

    minute: int  # When the period began.
    cpu: float
    serving: float


class Policy(Protocol):
    def size(self, minute: int, newest: Datapoint, serving: int, booting: int) -> int:
        """Returns how many instances should serve or boot."""


@dataclass(frozen=True)
class Run:
    serving: Sequence[int]  # For each minute.
    instance_hours: float
    shortfall_hours: float
    starts: int
    cost: float


def demand_of(values: Sequence[float], peak: float, world: World) -> Sequence[float]:
    """Returns the trace in instances, scaled so that its 99th percentile needs `peak` of them."""
    p99 = sorted(values)[int(0.99 * (len(values) - 1))]
    if p99 == 0:
        raise UserError("the load is zero for 99% of the trace, which leaves nothing to scale by")
    busy = world.target_cpu / 100
    return array("d", (value * (peak * busy) / p99 / busy for value in values))


def floor_hours(demand: Sequence[float], world: World) -> float:
    """Returns what a fleet would cost that always had just enough instances."""
    return sum(max(world.minimum, math.ceil(needed)) for needed in demand) / 60


def simulate(
    demand: Sequence[float],
    world: World,
    policy: Policy,
    advance: Callable[[int], object] = lambda minutes: None,
) -> Run:
    serving = min(world.fleet, max(world.minimum, math.ceil(demand[0])))
    booting = draining = paid = starts = 0
    shortfall = 0.0
    booted: dict[int, int] = {}  # By the minute in which they begin to serve.
    drained: dict[int, int] = {}  # By the minute in which they stop.
    history = array("i")
    metrics = _Metrics(world)
    for minute, needed in enumerate(demand):
        arrived = booted.pop(minute, 0)
        serving += arrived
        booting -= arrived
        draining -= drained.pop(minute, 0)

        newest = metrics.newest(minute)
        if newest:
            size = max(world.minimum, policy.size(minute, newest, serving, booting))
            change = min(size, world.fleet - draining) - serving - booting
            if change > 0:
                booted[minute + world.boot] = change
                booting += change
                starts += change
            elif change < 0 and not booting:
                drained[minute + world.drain] = -change
                serving += change
                draining -= change

        metrics.record(minute, min(100, world.target_cpu * needed / serving), serving)
        history.append(serving)
        paid += serving + booting + draining
        if needed > serving:
            shortfall += needed - serving
        if minute % _PROGRESS_STEP == _PROGRESS_STEP - 1:
            advance(_PROGRESS_STEP)
    advance(len(demand) % _PROGRESS_STEP)
    cost = (paid + world.shortfall_price * shortfall) / 60
    return Run(history, paid / 60, shortfall / 60, starts, cost)


class _Metrics:
    """CloudWatch as a policy sees it: averaged over a period, and late."""

    def __init__(self, world: World) -> None:
        self._period = world.period
        self._delay = world.period - 1 + world.lag
        self._cpu = self._serving = 0.0
        self._unseen: deque[Datapoint] = deque()
        self._newest: Datapoint | None = None

    def record(self, minute: int, cpu: float, serving: int) -> None:
        self._cpu += cpu
        self._serving += serving
        period = self._period
        if (minute + 1) % period == 0:
            point = Datapoint(minute + 1 - period, self._cpu / period, self._serving / period)
            self._unseen.append(point)
            self._cpu = self._serving = 0.0

    def newest(self, minute: int) -> Datapoint | None:
        if self._unseen and self._unseen[0].minute + self._delay <= minute:
            self._newest = self._unseen.popleft()
        return self._newest
