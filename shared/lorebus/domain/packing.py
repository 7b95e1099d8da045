"""Keep dead memories and the ids of events in little room.

Years of history are mostly those two, and as plain objects they would take eight times as much. A
view's file holds them in the same form, so opening it unpacks only what is alive.
"""

import hashlib
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta

import msgspec
from msgspec.structs import replace

from lorebus.domain.expiry import Activity, Status, live_revisions, status
from lorebus.domain.retractions import FINGERPRINT_CHARS, fingerprint
from lorebus.domain.state import INSTRUCTION, Conflict, MemoryState, Revision

# A reader whose clock is behind by less than this never finds a live memory packed.
CLOCK_SLACK = timedelta(days=1)
ID_BUCKETS = 16_384

_END_OF_TIME = datetime.max.replace(tzinfo=UTC)
_decode = msgspec.msgpack.Decoder(MemoryState).decode


class Packed(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A compressed memory, with all that a ledger asks of it while it is dead."""

    id: str
    ordinal: int
    words: tuple[str, ...]
    merged_into: str | None
    forgotten_for: tuple[tuple[str, str], ...]
    is_rule: bool
    # The status that it comes to if nothing more happens, and its last renewal.
    final_status: Status
    renewed_at: datetime
    digest: bytes
    data: bytes

    @classmethod
    def of(cls, memory: MemoryState) -> "Packed":
        return cls(
            memory.id,
            memory.ordinal,
            tuple(dict.fromkeys(key for each in memory.revisions for key in words_of(each))),
            memory.merged_into.memory_id if memory.merged_into else None,
            forgotten_for(memory),
            memory.is_rule,
            status(memory, _END_OF_TIME),
            max(each.renewed_at for each in memory.revisions),
            _digest_of(memory),
            zlib.compress(msgspec.msgpack.encode(memory), level=1),
        )

    def unpack(self) -> MemoryState:
        return _decode(zlib.decompress(self.data))

    def is_dead(self, expired_if_renewed_by: datetime) -> bool:
        if self.final_status == "expired":
            return self.renewed_at <= expired_if_renewed_by
        return self.final_status in ("forgotten", "superseded")


def words_of(revision: Revision) -> set[str]:
    """Return the short hashes by which it is found: of its fact, and of that with its globs."""
    if revision.paths or revision.happened_at:
        return {fingerprint(revision.fact), revision.text_key[:FINGERPRINT_CHARS]}
    return {fingerprint(revision.fact)}


def forgotten_for(memory: MemoryState) -> tuple[tuple[str, str], ...]:
    """Return each author whose words another forgot, with the id of that event."""
    if (forgetting := memory.forgetting) is None:
        return ()
    # A rule goes when its file drops it, whoever notices that.
    authors = {each.author for each in memory.revisions if each.origin != INSTRUCTION}
    return tuple((each, forgetting.event_id) for each in sorted(authors - {forgetting.author}))


class Memories(Mapping[str, MemoryState]):
    """Memories by id. Packing one changes nothing but the time that a look takes."""

    def __init__(self, activity: Activity) -> None:
        self.activity = activity
        self._open: dict[str, MemoryState] = {}
        self._packed: dict[str, Packed] = {}
        # No packed memory is live at this time or later.
        self._dead_by: datetime | None = None

    def __getitem__(self, memory_id: str) -> MemoryState:
        return self._open.get(memory_id) or self._packed[memory_id].unpack()

    def __contains__(self, memory_id: object) -> bool:
        return memory_id in self._open or memory_id in self._packed

    def __iter__(self) -> Iterator[str]:
        return iter([*self._packed, *self._open])

    def __len__(self) -> int:
        return len(self._open) + len(self._packed)

    def changeable(self, memory_id: str) -> MemoryState | None:
        """Look one up for an event. None can change a forgotten memory, so that stays packed."""
        if memory := self._open.get(memory_id):
            return memory
        packed = self._packed.get(memory_id)
        if packed is None or (packed.final_status == "forgotten" and not packed.merged_into):
            return None
        return packed.unpack()

    def put(self, memory: MemoryState) -> None:
        self._packed.pop(memory.id, None)
        self._open[memory.id] = memory

    def put_dead(self, memory: Packed, dead_by: datetime) -> None:
        self._open.pop(memory.id, None)
        self._packed[memory.id] = memory
        if self._dead_by is None or self._dead_by < dead_by:
            self._dead_by = dead_by

    def pop(self, memory_id: str) -> MemoryState | None:
        packed = self._packed.pop(memory_id, None)
        return packed.unpack() if packed else self._open.pop(memory_id, None)

    def as_kept(self) -> list[MemoryState | Packed]:
        return [*self._packed.values(), *self._open.values()]

    def copy(self) -> "Memories":
        other = Memories(Activity(self.activity.spans))
        other._open, other._packed = dict(self._open), dict(self._packed)
        other._dead_by = self._dead_by
        return other

    def is_packed(self, memory_id: str) -> bool:
        return memory_id in self._packed

    def packed_among(self, memory_ids: Iterable[str]) -> dict[str, Packed]:
        return {each: self._packed[each] for each in memory_ids if each in self._packed}

    def live(self, now: datetime) -> list[MemoryState]:
        candidates = self.values() if self._may_hide_live(now) else self._open.values()
        return [each for each in candidates if self._is_live(each, now)]

    def enforced(self, now: datetime) -> list[MemoryState]:
        """Return the live sync rules and conventions."""
        rules = (m for m in self._open.values() if m.revisions[-1].is_enforced)
        return [each for each in rules if self._is_live(each, now)]

    def dead_rules(self, now: datetime) -> list[MemoryState]:
        """Return the rules that are no longer live, without unpacking any other memory."""
        packed = (self[memory_id] for memory_id, each in self._packed.items() if each.is_rule)
        rules = (*packed, *(each for each in self._open.values() if each.is_rule))
        return [each for each in rules if not self._is_live(each, now)]

    def statuses(self, now: datetime) -> Counter[str]:
        if self._may_hide_live(now):
            return Counter(self._status(each, now) for each in self.values())
        found: Counter[str] = Counter(each.final_status for each in self._packed.values())
        return found + Counter(self._status(each, now) for each in self._open.values())

    def pack_dead(self, now: datetime) -> None:
        by = now - CLOCK_SLACK
        expired = self.activity.expired_if_renewed_by(by)
        for memory in list(self._open.values()):
            is_recent = memory.revisions[-1].renewed_at > expired
            if (memory.forgotten or memory.merged_into) or not (
                is_recent or self._is_live(memory, by)
            ):
                self.put_dead(Packed.of(memory), by)

    def unpack_live(self, now: datetime) -> list[str]:
        """Unpack the memories that are live after all, as when a clock was wrong.

        Return their ids.
        """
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

    def __init__(self, groups: Iterable[tuple[int, str]] = ()) -> None:
        """Start from buckets, each with some of its ids as lines."""
        self._buckets = ["\n"] * ID_BUCKETS
        for bucket, lines in groups:
            self._buckets[bucket] += lines + "\n"

    def __contains__(self, event_id: str) -> bool:
        return f"\n{event_id}\n" in self._buckets[bucket_of(event_id)]

    def add(self, event_id: str) -> bool:
        """Return whether it is new."""
        bucket = bucket_of(event_id)
        if is_new := f"\n{event_id}\n" not in (known := self._buckets[bucket]):
            self._buckets[bucket] = f"{known}{event_id}\n"
        return is_new

    def discard(self, event_id: str) -> None:
        bucket = bucket_of(event_id)
        self._buckets[bucket] = self._buckets[bucket].replace(f"\n{event_id}\n", "\n")

    def copy(self) -> "EventIds":
        other = EventIds()
        other._buckets = list(self._buckets)
        return other


def bucket_of(event_id: str) -> int:
    return zlib.crc32(event_id.encode()) % ID_BUCKETS


def digest(memories: Iterable[MemoryState | Packed], conflicts: Iterable[Conflict]) -> str:
    """Hash the surviving state, without positions, counts or caches."""
    parts = [each.digest if isinstance(each, Packed) else _digest_of(each) for each in memories]
    return hashlib.sha256(b"".join(sorted([*parts, *map(_hashed, conflicts)]))).hexdigest()


def _digest_of(memory: MemoryState) -> bytes:
    revisions = tuple(replace(each, uses=0, task_uses=0, used_at=None) for each in memory.revisions)
    return _hashed(replace(memory, revisions=revisions, ordinal=0))


def _hashed(state: MemoryState | Conflict) -> bytes:
    return hashlib.sha256(msgspec.json.encode(state)).digest()
