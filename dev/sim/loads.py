"""Made-up loads, one value a minute, of the kinds that a scaler meets."""

import math
import random
from collections.abc import Callable, Iterator
from itertools import count, islice
from typing import NamedTuple

_DAY = 24 * 60

Shape = Callable[[random.Random], Iterator[float]]


def _bump(hour: float, centre: float, width: float) -> float:
    distance = (hour - centre + 12) % 24 - 12
    return math.exp(-((distance / width) ** 2))


def _daily(minute: int) -> float:
    """Returns a lunch peak and an evening peak."""
    return 150 + 520 * _bump(minute / 60, 12, 3.5) + 700 * _bump(minute / 60, 20, 2.5)


def web_shop(chance: random.Random) -> Iterator[float]:
    """Yields a daily cycle with slow drift and noise, and a newsletter on every third day."""
    drift = 0.0
    for minute in count():
        hours = max(0, minute % (3 * _DAY) - 41 * 60) / 60
        newsletter = 1000 * (1 - math.exp(-hours * 4)) * math.exp(-hours * 1.2)
        drift = 0.98 * drift + chance.gauss(0, 0.012)
        yield (_daily(minute) + newsletter) * math.exp(drift + chance.gauss(0, 0.17))


def smooth_day(chance: random.Random) -> Iterator[float]:
    for minute in count():
        yield _daily(minute) * chance.gauss(1, 0.02)


def steps(chance: random.Random) -> Iterator[float]:
    while True:
        level = chance.uniform(100, 1000)
        for _ in range(chance.randint(30, 240)):
            yield level * chance.gauss(1, 0.04)


def ramps(chance: random.Random) -> Iterator[float]:
    level = 500.0
    while True:
        goal, minutes = chance.uniform(50, 1000), chance.randint(20, 120)
        for minute in range(minutes):
            yield (level + (goal - level) * minute / minutes) * chance.gauss(1, 0.03)
        level = goal


def spikes(chance: random.Random) -> Iterator[float]:
    """Yields a daily cycle with about three spikes a day, each fading within the hour."""
    crowd = 0.0
    for minute in count():
        crowd = 0.95 * crowd + (chance.expovariate(1 / 1500) if chance.random() < 0.002 else 0)
        yield (_daily(minute) + crowd) * chance.lognormvariate(0, 0.08)


def bursts(chance: random.Random) -> Iterator[float]:
    """Yields loads of which no five minutes tell anything about the next."""
    while True:
        yield from [chance.expovariate(1 / 300)] * 5


def hourly_job(chance: random.Random) -> Iterator[float]:
    for minute in count():
        yield (900 if minute % 60 < 10 else 300) * chance.gauss(1, 0.05)


SHAPES: tuple[Shape, ...] = (web_shop, smooth_day, steps, ramps, spikes, bursts, hourly_job)


def generate(shape: Shape, days: int, seed: int = 1) -> list[float]:
    return list(islice(shape(random.Random(seed)), days * _DAY))


class Day(NamedTuple):
    loads: list[float]  # In instances at 100% CPU.
    requests: list[float]


def office_day(seed: int) -> Day:
    """Returns a load from 2.25 to 15 between 07:00 and 09:00, and back between 18:00 and 20:00.

    It has 5% noise, and the load of one request drifts by a fifth over the day.
    """
    chance, day = random.Random(seed), Day([], [])
    for minute in range(_DAY):
        risen = max(0.0, min(1.0, (minute / 60 - 7) / 2, (20 - minute / 60) / 2))
        day.loads.append((2.25 + 12.75 * risen) * chance.gauss(1, 0.05))
        day.requests.append(1000 * day.loads[-1] / (1 + 0.1 * math.cos(math.tau * minute / _DAY)))
    return day
