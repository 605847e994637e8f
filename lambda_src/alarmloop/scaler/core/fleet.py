"""The words for a fleet: what is seen of an instance, what is remembered, and what is done."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from types import MappingProxyType
from typing import Literal, NamedTuple

from alarmloop.durations import HOUR
from alarmloop.scaler.core.guards import Block

_CHANGES_KEPT = 30

# An instance's place in one target group. `ready` is registered, with no failing health check.
Membership = Literal["absent", "initial", "ready", "unhealthy", "draining", "unknown"]


HookName = Literal["before_serving", "before_stop"]
CommandState = Literal["waiting", "running", "succeeded", "timed_out", "failed"]


class Command(NamedTuple):
    """What Systems Manager says of a hook that was sent to an instance."""

    state: CommandState | Literal["unlisted"]
    detail: str = ""


class Instance(NamedTuple):
    """One instance, as it is now."""

    id: str
    zone: str
    state: str  # pending, running, stopping or stopped
    launched_at: float = 0.0  # Its latest start.
    groups: Mapping[str, Membership] = MappingProxyType({})  # The fleet's target groups, by ARN.
    impaired: bool | None = False  # None if its status checks could not be read.
    unrouted: bool = False  # A load balancer has not enabled its zone, or has shifted away from it.
    type: str = ""
    failure: str = ""  # Why it is off, if no one asked for that.
    protected: bool = False
    command: Command | None = None  # None if no hook is awaited, or it could not be read.


class Phase(StrEnum):
    STOPPED = "stopped"
    BOOTING = "booting"
    WARMING = "warming"
    SERVING = "serving"
    UNHEALTHY = "unhealthy"
    DRAINING = "draining"
    RETIRING = "retiring"  # Draining because it is unhealthy, so never recalled for load.
    FINISHING = "finishing"  # Its before_stop hook was sent, so it is never recalled either.
    STOPPING = "stopping"


class HookRun(NamedTuple):
    """One run of a hook on one instance."""

    name: HookName
    document: str
    # `requested` is stored before the call, and `sent` or `refused` after it.
    state: Literal["due", "requested", "sent", "refused"] | CommandState
    since: float
    requested_at: int = 0  # Tells its command from those of earlier runs.
    detail: str = ""
    timeout: float = HOUR  # As it was at the request: an apply does not cut a run short.

    @property
    def keeps_running(self) -> bool:
        """Its before_stop has failed, and has not ended well since."""
        return self.name == "before_stop" and bool(self.detail)


class InstanceRecord(NamedTuple):
    """What is remembered of one instance."""

    phase: Phase
    since: float
    problem: str = ""
    failures: int = 0  # Failed starts in a row.
    backoff_until: float = 0.0  # Until then it is not started if off, nor stopped if on.
    replaced_at: float = 0.0  # When another was last started in its place.
    started_at: float = 0.0  # When the scaler last asked EC2 to start it.
    outside_start: bool = False  # Something else launched or started it.
    hook: HookRun | None = None


class ActionKind(StrEnum):
    START = "start"
    BEFORE_SERVING = "before_serving"
    REGISTER = "register"
    RECALL = "recall"
    DRAIN = "drain"
    BEFORE_STOP = "before_stop"
    STOP = "stop"
    # These are only reported, not carried out.
    START_FAILED = "start_failed"
    STOP_FAILED = "stop_failed"
    HOOK_SUCCEEDED = "hook_succeeded"
    HOOK_FAILED = "hook_failed"
    UNHEALTHY = "unhealthy"
    PIN = "pin"
    PAUSE = "pause"
    RESUME = "resume"


class Action(NamedTuple):
    kind: ActionKind
    instances: tuple[str, ...]
    reason: str


class Sizes(NamedTuple):
    """The recent changes in the number of serving instances, as (when, to how many)."""

    changes: tuple[tuple[float, int], ...] = ()

    @property
    def changed_at(self) -> float:
        return self.changes[-1][0]

    def noting(self, serving: int, now: float) -> "Sizes":
        if self.changes and self.changes[-1][1] == serving:
            return self
        return Sizes((*self.changes[-_CHANGES_KEPT:], (now, serving)))

    def highest(self, since: float) -> int:
        highest = 0
        for moment, serving in reversed(self.changes):
            highest = max(highest, serving)
            if moment <= since:
                break
        return highest

    def mean(self, start: float, end: float) -> float:
        total, until = 0.0, end
        for moment, serving in reversed(self.changes):
            if moment <= start:
                break
            if moment < until:
                total += serving * (until - moment)
                until = moment
        return (total + serving * (until - start)) / (end - start)


class Stall(NamedTuple):
    """The fleet would scale in, but guards keep it from that."""

    since: float
    # When a tick last got past the guards of the whole fleet, and the problems that it met then.
    checked_at: float
    problems: tuple[str, ...] = ()


class FleetMemory(NamedTuple):
    """What one tick hands the next about the fleet."""

    records: Mapping[str, InstanceRecord] = MappingProxyType({})
    sizes: Sizes = Sizes()
    all_unhealthy: bool = False
    zones_failed_at: Mapping[str, float] = MappingProxyType({})
    boot_times: tuple[float, ...] = ()  # Of the last few starts: seconds until it served.
    stall: Stall | None = None
    failed_starts: int = 0  # Since the fleet last grew.


class StopChecks(NamedTuple):
    """What is read only when an instance is to go, by instance."""

    blocks: Mapping[str, Block] = MappingProxyType({})
    faults: Sequence[Block] = ()  # Of the whole fleet.
    # (period start, percent). None unless read, as it is where no load balancer drains the work.
    cpu: Mapping[str, tuple[float, float]] | None = None


class Fleet(NamedTuple):
    """The instances, sorted by phase."""

    memory: FleetMemory  # Brought up to date with what is seen.
    phases: Mapping[Phase, list[Instance]]
    faults: Sequence[Block] = ()  # Reads that failed. Nothing is drained or stopped past one.
    lost: int = 0  # How many have just dropped out of service.
    failed_starts: int = 0  # How many were started, and have just turned out not to be coming.
    events: Sequence[Action] = ()  # What befell instances since the last tick.
    checks: StopChecks = StopChecks()

    @property
    def records(self) -> Mapping[str, InstanceRecord]:
        return self.memory.records

    @property
    def sizes(self) -> Sizes:
        return self.memory.sizes

    @property
    def instances(self) -> list[Instance]:
        return [one for members in self.phases.values() for one in members]

    @property
    def serving(self) -> list[Instance]:
        return self.phases[Phase.SERVING]

    @property
    def arriving(self) -> int:
        """Capacity that is already ordered."""
        return len(self.phases[Phase.BOOTING]) + len(self.phases[Phase.WARMING])

    @property
    def running(self) -> int:
        """What max_instances bounds: all that is on, whether it serves or not."""
        off = len(self.phases[Phase.STOPPED])
        off += sum(one.state == "stopping" for one in self.phases[Phase.STOPPING])
        return len(self.records) - off
