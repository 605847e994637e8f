"""What one tick leaves for the next, and the form in which it is stored."""

import json
import lzma
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from alarmloop.scaler.core.fleet import Phase, Record, Roster, Sizes
from alarmloop.scaler.core.polling import SlotCache
from alarmloop.scaler.core.score import Reading
from alarmloop.scaler.core.sizing import SizingMemory

FORMAT = 1


class Entry(NamedTuple):
    """One line of the history."""

    id: str  # Sorts by time.
    at: float
    action: str
    instances: list[str]
    reason: str
    observed_only: bool = False


@dataclass(slots=True)
class State:
    roster: Roster = field(default_factory=Roster)
    sizing: SizingMemory = field(default_factory=SizingMemory)
    slots_digest: str = ""  # Of the slots from which `sizing` has learned.
    caches: dict[str, SlotCache] = field(default_factory=dict)
    alarms: set[str] = field(default_factory=set)  # The managed alarms thought to exist,
    alarms_listed_at: float = 0.0  # and when that was last checked.
    ports: dict[str, dict[str, list[int]]] = field(default_factory=dict)
    last_actions: list[str] = field(default_factory=list)  # Digests, to tell a repeat.
    unrecorded: list[Entry] = field(default_factory=list)
    unsent: list[Entry] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # What the last tick could not do.
    ticked_at: float | None = None

    def pack(self) -> bytes:
        document = {name: getattr(self, name) for name in _PLAIN} | {
            "format": FORMAT,
            "records": dict(self.roster.records),
            "sizes": self.roster.sizes.changes,
            "all_unhealthy": self.roster.all_unhealthy,
            "sizing": self.sizing.to_json(),
            "caches": {key: _pack_cache(cache) for key, cache in self.caches.items()},
            "alarms": sorted(self.alarms),
            "unrecorded": self.unrecorded,
            "unsent": self.unsent,
        }
        # zlib's window is too short to see that each slot repeats the same instance ids.
        return lzma.compress(json.dumps(document, separators=(",", ":")).encode(), preset=1)

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        document = json.loads(lzma.decompress(packed))
        if document["format"] > FORMAT:
            raise ValueError(f"the state has format {document['format']}, from a newer alarmloop")
        records = {
            key: Record(Phase(phase), *rest) for key, (phase, *rest) in document["records"].items()
        }
        sizes = Sizes(tuple(map(tuple, document["sizes"])))
        return cls(
            **{name: document[name] for name in _PLAIN},
            roster=Roster(records, sizes, document["all_unhealthy"]),
            sizing=SizingMemory.from_json(document["sizing"]),
            caches={key: _unpack_cache(*cache) for key, cache in document["caches"].items()},
            alarms=set(document["alarms"]),
            unrecorded=[Entry(*entry) for entry in document["unrecorded"]],
            unsent=[Entry(*entry) for entry in document["unsent"]],
        )


_PLAIN = ("alarms_listed_at", "slots_digest", "ports", "last_actions", "problems", "ticked_at")


def _pack_cache(cache: SlotCache) -> list[Any]:
    # In columns, so that the ids, which are the same in every slot, compress to almost nothing.
    keys = sorted(cache.polled_at)
    polled_at = [cache.polled_at[key] for key in keys]
    readings = [cache.readings.get(key) for key in keys]
    return [keys, polled_at, readings, cache.newest, cache.advanced_at]


def _unpack_cache(
    keys: list[str], polled_at: list[float], readings: list[Any], newest: float, advanced_at: float
) -> SlotCache:
    found = {key: Reading(*one) for key, one in zip(keys, readings, strict=True) if one}
    return SlotCache(found, dict(zip(keys, polled_at, strict=True)), newest, advanced_at)
