"""Which instances to start or drain, keeping the availability zones level."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from alarmloop.scaler.core.fleet import Fleet, Instance, InstanceRecord, Phase
from alarmloop.scaler.core.scale_in import IDLE_CPU, serving_cpu
from alarmloop.scaler.core.transitions import CAPACITY

TRIAL_STARTS = 3  # At a time, in a zone where no instance is seen to pass health checks.


def startable(fleet: Fleet, records: Mapping[str, InstanceRecord], now: float) -> list[Instance]:
    """Those that have failed least and rested longest come first.

    `records` may be ahead of the fleet, by what this tick has already asked for.
    """
    spares = [
        one
        for one in fleet.phases[Phase.STOPPED]
        if records[one.id].phase is Phase.STOPPED and records[one.id].backoff_until <= now
    ]
    return sorted(spares, key=lambda one: (records[one.id].failures, records[one.id].since))


def to_start(
    fleet: Fleet, records: Mapping[str, InstanceRecord], count: int, now: float
) -> tuple[str, ...]:
    """Returns spares of the emptiest zones, with those that may bring no capacity last."""
    some_routed = not all(instance.unrouted for instance in fleet.instances)
    proven = {instance.zone for instance in fleet.serving if instance.groups}
    # EC2 runs short of one type in one zone at a time.
    sold_out = {
        (one.zone, one.type)
        for one in fleet.phases[Phase.STOPPED]
        if records[one.id].backoff_until > now and "Capacity" in records[one.id].problem
    }
    active = _active(fleet, records)
    ordered = active.copy()
    likely: list[Instance] = []
    doubtful: list[Instance] = []
    for spare in startable(fleet, records, now):
        ordered[spare.zone] += 1
        untried = proven and spare.zone not in proven and ordered[spare.zone] > TRIAL_STARTS
        failed = spare.zone in fleet.memory.zones_failed_at
        if (spare.unrouted and some_routed) or (untried and failed):
            continue
        last = untried or failed or (spare.zone, spare.type) in sold_out
        (doubtful if last else likely).append(spare)
    return _level([likely, doubtful], active, count, +1)


def to_recall(fleet: Fleet, count: int) -> tuple[str, ...]:
    return _level([fleet.phases[Phase.DRAINING]], _active(fleet, fleet.records), count, +1)


def to_drain(fleet: Fleet, candidates: Sequence[Instance], count: int) -> tuple[str, ...]:
    """The idlest, where CPU was read. Among equals, the longest serving of the fullest zone."""
    cpu = serving_cpu(fleet)
    idlest = min(cpu.values(), default=0.0)
    tiers: defaultdict[float, list[Instance]] = defaultdict(list)
    for one in sorted(candidates, key=lambda one: fleet.records[one.id].since):
        tiers[(cpu.get(one.id, 100) - idlest) // IDLE_CPU].append(one)
    return _level([tiers[key] for key in sorted(tiers)], _active(fleet, fleet.records), count, -1)


def _active(fleet: Fleet, records: Mapping[str, InstanceRecord]) -> Counter[str]:
    return Counter([one.zone for one in fleet.instances if records[one.id].phase in CAPACITY])


def _level(
    tiers: Iterable[Sequence[Instance]], active: Mapping[str, int], count: int, change: int
) -> tuple[str, ...]:
    """Tier by tier, picks from the zone that most needs the change; on a tie, the earlier one."""
    sizes = Counter(active)
    chosen: list[str] = []
    for tier in tiers:
        queues: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
        for rank, one in reversed(list(enumerate(tier))):
            queues[one.zone].append((rank, one.id))
        while queues and len(chosen) < count:
            zone = min(queues, key=lambda zone: (change * sizes[zone], queues[zone][-1]))
            chosen.append(queues[zone].pop()[1])
            sizes[zone] += change
            if not queues[zone]:
                del queues[zone]
    return tuple(chosen)
