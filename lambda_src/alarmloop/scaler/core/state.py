"""What one tick leaves for the next, and the form in which it is stored."""

import lzma
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple, Self

from alarmloop import records
from alarmloop.scaler.core import migrations
from alarmloop.scaler.core.fleet.model import FleetMemory
from alarmloop.scaler.core.recent import Recent
from alarmloop.scaler.core.signals.readings import SignalMemory
from alarmloop.scaler.core.sizing.demand import SizingMemory

MAX_BYTES = 380 * 1024  # DynamoDB's limit is 400, for an item that also holds the override.


class HistoryEntry(NamedTuple):
    """One line of the history: an action or an event."""

    id: str  # Sorts by time.
    at: float
    action: str
    instances: list[str]
    reason: str
    observed_only: bool = False


class Registration(NamedTuple):
    """How an instance was last registered in a target group."""

    port: int
    address: str = ""  # Empty for the primary one.
    quic_server_id: str = ""


# By group and instance, where that is more than the group's own port.
Registrations = dict[str, dict[str, list[Registration]]]


class EcsNodes(NamedTuple):
    """The instances with the fleet's tags that ECS knows, each with its cluster."""

    clusters: Mapping[str, str] = MappingProxyType({})
    read_at: float = 0.0


@dataclass(slots=True)
class State:
    fleet: FleetMemory = field(default_factory=FleetMemory)
    signals: SignalMemory = field(default_factory=SignalMemory)
    sizing: SizingMemory = field(default_factory=SizingMemory)
    slots_digest: str = ""  # Of the slots by which the remembered loads were measured.
    registrations: Registrations = field(default_factory=dict)
    zones: dict[str, list[str]] = field(default_factory=dict)  # The instances last seen in each.
    ecs_nodes: EcsNodes = field(default_factory=EcsNodes)
    last_actions: list[str] = field(default_factory=list)  # Digests, to tell a repeat.
    history_pending: list[HistoryEntry] = field(default_factory=list)
    publish_pending: list[HistoryEntry] = field(default_factory=list)
    start_refusal: str = ""  # The code of the error that has lately denied all starts.
    problems: list[str] = field(default_factory=list)  # The last tick's calls that failed.
    ticked_at: float | None = None

    def use_slots(self, digest: str) -> None:
        """Forgets the past load if the slots have changed: they measure it on another scale."""
        if digest != self.slots_digest:
            self.slots_digest, self.sizing = digest, SizingMemory()
            self.fleet = self.fleet._replace(recent=Recent(self.fleet.recent.sizes))

    def pack(self) -> bytes:
        """Returns the stored form. If it would not fit, the largest caches are dropped first."""
        # zlib's window is too short to see that each slot repeats the same instance ids.
        packed = lzma.compress(records.dumps(self).encode(), preset=1)
        caches = dict(self.signals.caches)
        if len(packed) <= MAX_BYTES or not caches:
            return packed
        del caches[max(caches, key=lambda key: len(caches[key].polled_at))]
        self.signals = self.signals._replace(caches=caches)
        return self.pack()

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        return records.loads(cls, lzma.decompress(packed), migrations.OF_STATE)
