"""Compact containers for what only grows: memories that are long dead, and the ids of events.

Years of history are mostly those two. As plain objects they would take eight times the room.
"""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec

from lorebus.domain.expiry import Activity, Status, live_revisions, status
from lorebus.domain.state import MemoryState

# A reader whose clock is behind by less than this never finds a live memory packed.
CLOCK_SLACK = timedelta(days=1)
ID_BUCKETS = 16_384

_decode = msgspec.msgpack.Decoder(MemoryState).decode


class _Packed(NamedTuple):
    status: Status
    is_rule: bool
    data: bytes


class Memories(Mapping[str, MemoryState]):
    """By id. Packing changes nothing but the time that a look takes."""

    def __init__(self, activity: Activity) -> None:
        self.activity = activity
        self._open: dict[str, MemoryState] = {}
        self._packed: dict[str, _Packed] = {}
        # No packed memory is live at this time or later.
        self._dead_by: datetime | None = None

    def __getitem__(self, memory_id: str) -> MemoryState:
        return self._open.get(memory_id) or _decode(zlib.decompress(self._packed[memory_id].data))

    def __contains__(self, memory_id: object) -> bool:
        return memory_id in self._open or memory_id in self._packed

    def __iter__(self) -> Iterator[str]:
        return iter([*self._packed, *self._open])

    def __len__(self) -> int:
        return len(self._open) + len(self._packed)

    def put(self, memory: MemoryState) -> None:
        self._packed.pop(memory.id, None)
        self._open[memory.id] = memory

    def copy(self) -> "Memories":
        other = Memories(Activity(self.activity.spans))
        other._open, other._packed = dict(self._open), dict(self._packed)
        other._dead_by = self._dead_by
        return other

    def is_packed(self, memory_id: str) -> bool:
        return memory_id in self._packed

    def live(self, now: datetime) -> list[MemoryState]:
        candidates = self.values() if self._may_hide_live(now) else self._open.values()
        return [each for each in candidates if self._is_live(each, now)]

    def dead_rules(self, now: datetime) -> list[MemoryState]:
        """No other memory is unpacked for this."""
        packed = (self[memory_id] for memory_id, each in self._packed.items() if each.is_rule)
        rules = (*packed, *(each for each in self._open.values() if each.is_rule))
        return [each for each in rules if not self._is_live(each, now)]

    def statuses(self, now: datetime) -> Counter[str]:
        if self._may_hide_live(now):
            return Counter(self._status(each, now) for each in self.values())
        found: Counter[str] = Counter(each.status for each in self._packed.values())
        return found + Counter(self._status(each, now) for each in self._open.values())

    def pack_dead(self, now: datetime, among: Iterable[MemoryState] | None = None) -> None:
        by = now - CLOCK_SLACK
        for memory in list(self._open.values() if among is None else among):
            if not self._is_live(memory, by):
                data = zlib.compress(msgspec.msgpack.encode(memory), level=1)
                self._packed[memory.id] = _Packed(self._status(memory, by), memory.is_rule, data)
                del self._open[memory.id]
                self._dead_by = max(by, self._dead_by or by)

    def unpack_live(self, now: datetime) -> list[str]:
        """After a clock was wrong. Return the ids."""
        if not self._may_hide_live(now):
            return []
        woken = [each for each in self.live(now) if self.is_packed(each.id)]
        for memory in woken:
            self.put(memory)
        self._dead_by = now
        return [each.id for each in woken]

    def _is_live(self, memory: MemoryState, now: datetime) -> bool:
        return bool(live_revisions(self.activity.with_pauses(memory, now), now))

    def _status(self, memory: MemoryState, now: datetime) -> Status:
        return status(self.activity.with_pauses(memory, now), now)

    def _may_hide_live(self, now: datetime) -> bool:
        return self._dead_by is not None and now < self._dead_by


class EventIds:
    """A set of ids, kept as a few thousand strings. No id has a line break."""

    def __init__(self, ids: Iterable[str] = ()) -> None:
        self._buckets: dict[int, str] = {}
        for each in ids:
            self.add(each)

    def __contains__(self, event_id: str) -> bool:
        return f"\n{event_id}\n" in self._buckets.get(hash(event_id) % ID_BUCKETS, "")

    def add(self, event_id: str) -> None:
        bucket = hash(event_id) % ID_BUCKETS
        self._buckets[bucket] = self._buckets.get(bucket, "\n") + event_id + "\n"

    def copy(self) -> "EventIds":
        other = EventIds()
        other._buckets = dict(self._buckets)
        return other
