"""Turns a capacity into instances: which to start, recall or drain, keeping the zones level."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from statistics import median

from alarmloop.scaler.core.fleet.model import CAPACITY, Fleet, Instance, Phase
from alarmloop.scaler.core.settings import Mode, Settings

TRIAL_STARTS = 3  # At a time, in a zone where no instance is seen to pass health checks.
IDLE_CPU = 10  # Percent.
# Within this share above the need, one large instance is started rather than several small ones.
# A larger share would save starts, but cost more.
OVERSHOOT = 0.1

# A start that falls back to `stopped` gives its reason with the prefix "Server.".
_NO_CAPACITY = {
    "InsufficientCapacity",
    "InsufficientCapacityOnHost",
    "InsufficientHostCapacity",
    "InsufficientInstanceCapacity",
    "InsufficientReservedInstanceCapacity",
    "Server.InsufficientInstanceCapacity",
}

_Ranked = Sequence[tuple[tuple[float, ...], Instance]]  # Each with its tier. The lowest goes first.


def instances_for(mode: Mode, fleet: Fleet, capacity: float, now: float) -> int:
    """Returns how many must serve or be on their way, even if too few can be started."""
    if not fleet.weights.mixed:
        return math.ceil(capacity)
    present, serving = fleet.capacity(*CAPACITY), fleet.serving
    if capacity == present:
        return fleet.size
    if capacity < present:
        return len(serving) - len(to_drain(mode, fleet, serving, capacity, 0, len(serving)))
    added = to_add(mode, fleet, capacity, 0, len(fleet.records), now)
    lacking = capacity - fleet.weights.capacity(instance.id for instance in _active(fleet) + added)
    return fleet.size + len(added) + max(0, math.ceil(lacking))


def time_to_serve(settings: Settings, fleet: Fleet, now: float) -> float:
    """Returns how long the instance that would be started next is expected to take."""
    if fleet.memory.resume_times:
        off = [pair for pair in _candidates(fleet, now) if pair[1].state == "stopped"]
        if off and fleet.records[min(off, key=lambda pair: pair[0])[1].id].resumes:
            return median(fleet.memory.resume_times)
    return max(settings.warmup, median(fleet.memory.boot_times or [0]))


def startable(fleet: Fleet, now: float) -> list[Instance]:
    """Returns those that can be started, those that failed least and rested longest first."""
    records = fleet.records
    stopped = [
        instance
        for instance in fleet.phases[Phase.STOPPED]
        if (record := records[instance.id]).phase is Phase.STOPPED
        and max(record.backoff_until, record.left_alone_until) <= now
    ]
    return sorted(
        stopped, key=lambda found: (records[found.id].failed_starts, records[found.id].since)
    )


def to_add(
    mode: Mode, fleet: Fleet, capacity: float, least: int, most: int, now: float
) -> list[Instance]:
    """Returns from `least` to `most` to recall or start, which reach the capacity if any do."""
    weights, candidates = fleet.weights, _candidates(fleet, now)
    active = [weights.of(instance.id) for instance in _active(fleet)]
    room = math.inf if _largest_serve(mode, fleet) else capacity * (1 + OVERSHOOT) - sum(active)
    # Where load is spread evenly, a smaller size comes in only if enough of it make up for that.
    smallest = min(active, default=math.inf) if weights.even else 0
    floors = {0.0, *(min(weights.of(instance.id), smallest) for _, instance in candidates)}
    options = []
    for floor in sorted(floors, reverse=True):
        large = [pair for pair in candidates if weights.of(pair[1].id) >= floor]
        order = list(islice(_level(fleet, large, room, +1), most))
        reached = weights.capacities(active + [weights.of(instance.id) for instance in order])
        options += [
            ((min(count, least), min(total, capacity)), order, count)
            for count, total in enumerate(reached[len(active) :])
        ]
    _, order, count = max(options, key=lambda option: option[0])  # The first of the best.
    return order[:count]


def to_drain(
    mode: Mode,
    fleet: Fleet,
    candidates: Sequence[Instance],
    capacity: float,
    least: int,
    most: int,
    first: Collection[str] = (),
) -> list[Instance]:
    """Returns as many as leave the capacity, from `least` to `most`.

    `first` go first, then the lowest priority, the idlest where CPU was read, and the oldest.
    But if `least` of those would leave too little, the smallest go.
    """
    weights, cpu = fleet.weights, fleet.serving_cpu
    idlest = min(cpu.values(), default=0.0)

    def tier(instance: Instance) -> tuple[float, ...]:
        if instance.id in first:
            return 0, instance.priority
        return 1, instance.priority, (cpu.get(instance.id, 100) - idlest) // IDLE_CPU

    oldest_first = sorted(candidates, key=lambda instance: fleet.records[instance.id].since)
    ranked = [(tier(instance), instance) for instance in oldest_first]
    room = 0 if _largest_serve(mode, fleet) else fleet.capacity(Phase.SERVING) - capacity
    order = list(islice(_level(fleet, ranked, room, -1), max(most, 0)))
    if weights.mixed and least > 0 and left_after(fleet, order[:least])[-1] < capacity:
        unranked = [((), instance) for _, instance in sorted(ranked, key=lambda pair: pair[0])]
        order = list(islice(_level(fleet, unranked, 0, -1), max(most, 0)))
    safe = [count for count, left in enumerate(left_after(fleet, order)) if left >= capacity]
    return order[: max(0, least, *safe)]


def left_after(fleet: Fleet, order: Sequence[Instance]) -> list[float]:
    """Returns the capacity that serves now, after the first has left, after the second, and on."""
    leaving = {instance.id for instance in order}
    last_first = [instance.id for instance in fleet.serving if instance.id not in leaving]
    last_first += [instance.id for instance in reversed(order)]
    return fleet.weights.capacities(map(fleet.weights.of, last_first))[::-1][: len(order) + 1]


def _largest_serve(mode: Mode, fleet: Fleet) -> bool:
    """Returns True where a small instance would hold the others back, or use up a scarce place."""
    capped = mode.maximum is not None and mode.maximum < len(fleet.records)
    return fleet.weights.even or capped or mode.pin is not None


def _candidates(fleet: Fleet, now: float) -> _Ranked:
    """Returns those that drain, then those that are off. Any that may not serve come last."""
    some_routed = not all(instance.unrouted for instance in fleet.instances)
    proven_zones = {instance.zone for instance in fleet.serving if instance.groups}
    sold_out = _sold_out(fleet, now)
    if_started = Counter(instance.zone for instance in _active(fleet))

    def order(instance: Instance) -> tuple[float, bool]:
        return -instance.priority, not fleet.records[instance.id].resumes

    ranked = [((0, *order(instance)), instance) for instance in fleet.phases[Phase.DRAINING]]
    for instance in sorted(startable(fleet, now), key=order):
        if_started[instance.zone] += 1
        unproven = bool(proven_zones) and instance.zone not in proven_zones
        past_trial = unproven and if_started[instance.zone] > TRIAL_STARTS
        zone_failed = instance.zone in fleet.memory.zones_failed_at
        if (instance.unrouted and some_routed) or (past_trial and zone_failed):
            continue
        in_doubt = past_trial or zone_failed or (instance.zone, instance.type) in sold_out
        ranked.append(((2 if in_doubt else 1, *order(instance)), instance))
    return ranked


def _sold_out(fleet: Fleet, now: float) -> set[tuple[str, str]]:
    """Returns each (zone, type) of which EC2 has lately had no capacity."""
    return {
        (instance.zone, instance.type)
        for instance in fleet.phases[Phase.STOPPED]
        if (record := fleet.records[instance.id]).backoff_until > now
        and record.failure
        and record.failure.code in _NO_CAPACITY
    }


def _active(fleet: Fleet) -> list[Instance]:
    """Returns those that serve or are on their way. The records may be ahead of the phases."""
    records = fleet.records
    return [instance for instance in fleet.instances if records[instance.id].phase in CAPACITY]


def _level(fleet: Fleet, ranked: _Ranked, room: float, change: int) -> Iterator[Instance]:
    """Yields tier by tier, each from the zone that most needs the change.

    There it takes the largest that fits into what is left of `room`, and of equals the earliest.
    If none fits in any zone, it takes the smallest. But no size is a reason to serve from one zone.
    """
    zones: defaultdict[str, float] = defaultdict(float)
    counts: Counter[str] = Counter()
    for instance in _active(fleet):
        zones[instance.zone] += fleet.weights.of(instance.id)
        counts[instance.zone] += 1
    tiers: Mapping[tuple[float, ...], dict[tuple[str, float], list[int]]] = defaultdict(dict)
    for place, (tier, instance) in reversed(list(enumerate(ranked))):
        tiers[tier].setdefault((instance.zone, fleet.weights.of(instance.id)), []).append(place)

    def rank(zone: str, weight: float, place: int) -> tuple[float, ...]:
        leaves_one_zone = counts[zone] + change == 0 and len(+counts) <= 2
        return leaves_one_zone, max(weight, room), change * zones[zone], -weight, place

    for _, pools in sorted(tiers.items()):
        while pools:
            _, (zone, weight) = min(
                (rank(*pool, places[-1]), pool) for pool, places in pools.items()
            )
            yield ranked[pools[zone, weight].pop()][1]
            zones[zone] += change * weight
            counts[zone] += change
            room -= weight
            if not pools[zone, weight]:
                del pools[zone, weight]
