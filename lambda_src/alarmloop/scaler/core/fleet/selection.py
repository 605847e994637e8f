"""Which instances to start, recall or drain, keeping the availability zones level."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from alarmloop.scaler.core.fleet.model import CAPACITY, Fleet, Instance, Phase, Records

TRIAL_STARTS = 3  # At a time, in a zone where no instance is seen to pass health checks.
IDLE_CPU = 10  # Percent.

# A start that falls back to `stopped` gives its reason with the prefix "Server.".
_NO_CAPACITY = {
    "InsufficientCapacity",
    "InsufficientCapacityOnHost",
    "InsufficientHostCapacity",
    "InsufficientInstanceCapacity",
    "InsufficientReservedInstanceCapacity",
    "Server.InsufficientInstanceCapacity",
}


def spares(fleet: Fleet, records: Records, now: float) -> list[Instance]:
    """Returns the instances that can be started, those that failed least and rested longest first.

    `records` may be ahead of the fleet, by what this tick has already asked for.
    """
    startable = [
        instance
        for instance in fleet.phases[Phase.STOPPED]
        if (record := records[instance.id]).phase is Phase.STOPPED
        and max(record.backoff_until, record.left_alone_until) <= now
    ]
    return sorted(
        startable, key=lambda spare: (records[spare.id].failed_starts, records[spare.id].since)
    )


def to_start(fleet: Fleet, records: Records, count: int, now: float) -> tuple[str, ...]:
    """Returns spares of the emptiest zones. Those that may bring no capacity come last."""
    some_routed = not all(instance.unrouted for instance in fleet.instances)
    proven_zones = {instance.zone for instance in fleet.serving if instance.groups}
    sold_out = _sold_out(fleet, records, now)
    active = _active_by_zone(fleet, records)
    if_started = active.copy()
    likely: list[Instance] = []
    doubtful: list[Instance] = []
    for spare in spares(fleet, records, now):
        if_started[spare.zone] += 1
        unproven = bool(proven_zones) and spare.zone not in proven_zones
        past_trial = unproven and if_started[spare.zone] > TRIAL_STARTS
        zone_failed = spare.zone in fleet.memory.zones_failed_at
        if (spare.unrouted and some_routed) or (past_trial and zone_failed):
            continue
        in_doubt = past_trial or zone_failed or (spare.zone, spare.type) in sold_out
        (doubtful if in_doubt else likely).append(spare)
    return _level([likely, doubtful], active, count, +1)


def to_recall(fleet: Fleet, count: int) -> tuple[str, ...]:
    draining = fleet.phases[Phase.DRAINING]
    return _level([draining], _active_by_zone(fleet, fleet.records), count, +1) if draining else ()


def to_drain(
    fleet: Fleet, candidates: Sequence[Instance], count: int, first: Collection[str]
) -> tuple[str, ...]:
    """Returns `first`, then the idlest where CPU was read, then the fullest zone's oldest."""
    cpu = fleet.serving_cpu
    idlest = min(cpu.values(), default=0.0)
    tiers: defaultdict[float, list[Instance]] = defaultdict(list)
    for instance in sorted(candidates, key=lambda instance: fleet.records[instance.id].since):
        busyness = (cpu.get(instance.id, 100) - idlest) // IDLE_CPU
        tiers[-1 if instance.id in first else busyness].append(instance)
    idlest_first = [tiers[busyness] for busyness in sorted(tiers)]
    return _level(idlest_first, _active_by_zone(fleet, fleet.records), count, -1)


def _sold_out(fleet: Fleet, records: Records, now: float) -> set[tuple[str, str]]:
    """Returns each (zone, type) of which EC2 has lately had no capacity."""
    return {
        (instance.zone, instance.type)
        for instance in fleet.phases[Phase.STOPPED]
        if (record := records[instance.id]).backoff_until > now
        and record.failure
        and record.failure.code in _NO_CAPACITY
    }


def _active_by_zone(fleet: Fleet, records: Records) -> Counter[str]:
    return Counter(
        [instance.zone for instance in fleet.instances if records[instance.id].phase in CAPACITY]
    )


def _level(
    tiers: Iterable[Sequence[Instance]], active: Mapping[str, int], count: int, change: int
) -> tuple[str, ...]:
    """Returns up to `count` ids, tier by tier, each from the zone that most needs the change.

    Between zones that need it equally, the instance that is earlier in its tier is taken.
    """
    sizes = Counter(active)
    chosen: list[str] = []
    for tier in tiers:
        queues: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
        for rank, instance in reversed(list(enumerate(tier))):
            queues[instance.zone].append((rank, instance.id))
        while queues and len(chosen) < count:
            zone = min(queues, key=lambda zone: (change * sizes[zone], queues[zone][-1]))
            chosen.append(queues[zone].pop()[1])
            sizes[zone] += change
            if not queues[zone]:
                del queues[zone]
    return tuple(chosen)
