"""From episodes to the report's figures."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

RANKED = 10


@dataclass(frozen=True)
class Episode:
    id: str
    alarm: str
    arn: str
    started_at: float
    ended_at: float | None
    outcome: str | None
    acknowledged_at: float | None
    acknowledged_by: str | None
    sent: int

    @classmethod
    def from_json(cls, row: Mapping[str, Any]) -> Self:
        fields = {name: row[name] for name in cls.__dataclass_fields__ if name != "id"}
        return cls(id=row["episode"], **fields)

    def unanswered(self, now: float) -> float:
        ends = (self.acknowledged_at, self.ended_at, now)
        return max(0, min(end for end in ends if end is not None) - self.started_at)


@dataclass(frozen=True)
class Spread:
    """Seconds. Both are None when nothing was measured."""

    count: int
    median: float | None
    p90: float | None

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        if not values:
            return cls(0, None, None)
        nearest_rank = sorted(values)[math.ceil(len(values) * 9 / 10) - 1]
        return cls(len(values), statistics.median(values), nearest_rank)


@dataclass(frozen=True)
class Tally:
    episodes: int
    open: int
    notifications: int
    to_acknowledge: Spread
    to_clear: Spread
    longest_unanswered: float

    @classmethod
    def of(cls, episodes: Sequence[Episode], now: float) -> Self:
        return cls(
            len(episodes),
            sum(one.ended_at is None for one in episodes),
            sum(one.sent for one in episodes),
            Spread.of(times_to_acknowledge(episodes)),
            Spread.of(times_to_clear(episodes)),
            max((one.unanswered(now) for one in episodes), default=0),
        )


@dataclass(frozen=True)
class Alarm:
    name: str
    arn: str
    label: str  # The name, with its account and region if another alarm shares it.
    tally: Tally


@dataclass(frozen=True)
class Report:
    name: str
    since: float
    until: float
    total: Tally
    noisiest: list[Alarm]
    longest_ignored: list[Alarm]
    alarms: list[Alarm]
    episodes: list[Episode]


def times_to_acknowledge(episodes: Iterable[Episode]) -> list[float]:
    return [one.acknowledged_at - one.started_at for one in episodes if one.acknowledged_at]


def times_to_clear(episodes: Iterable[Episode]) -> list[float]:
    return [one.ended_at - one.started_at for one in episodes if one.ended_at]


def build_report(name: str, found: Iterable[Episode], since: float, now: float) -> Report:
    # An episode that ends between two pages is listed twice; the later copy is the whole one.
    episodes = sorted(
        {(one.arn, one.id): one for one in found}.values(), key=lambda one: one.started_at
    )
    by_arn: defaultdict[str, list[Episode]] = defaultdict(list)
    for episode in episodes:
        by_arn[episode.arn].append(episode)
    namesakes = Counter(own[0].alarm for own in by_arn.values())
    alarms = [
        Alarm(own[0].alarm, arn, _label(own[0], namesakes[own[0].alarm] > 1), Tally.of(own, now))
        for arn, own in by_arn.items()
    ]
    alarms.sort(key=lambda one: (-one.tally.notifications, -one.tally.episodes, one.arn))
    ignored = sorted(alarms, key=lambda one: -one.tally.longest_unanswered)
    total = Tally.of(episodes, now)
    return Report(name, since, now, total, alarms[:RANKED], ignored[:RANKED], alarms, episodes)


def _label(episode: Episode, shared_name: bool) -> str:
    region, account = episode.arn.split(":")[3:5]
    return f"{episode.alarm} ({account}, {region})" if shared_name else episode.alarm
