"""One repository's memories and conflicts, and the ways to find them. `Ledger` changes them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime

import msgspec

from lorebus.domain.events import MemoryErased
from lorebus.domain.expiry import Activity, Span, is_live
from lorebus.domain.retractions import fingerprint
from lorebus.domain.shelves import Memories
from lorebus.domain.state import Conflict, Entry, MemoryState, Revision, RevisionRef, Side


class Changes(msgspec.Struct):
    """The newest state of whatever some events touched, by id."""

    memories: dict[str, MemoryState] = {}
    conflicts: dict[str, Conflict] = {}
    has_retractions: bool = False


class Register:
    def __init__(
        self,
        memories: Iterable[MemoryState],
        conflicts: Iterable[Conflict],
        strays: Iterable[str],
        now: datetime | None,
        active: Iterable[Span],
    ) -> None:
        self.memories = Memories(Activity(active))
        self.conflicts: dict[str, Conflict] = {}
        # Only in a fork: the memories that queued writes have changed.
        self.queued: set[str] = set()
        # Ids that events have named, although there was no such memory. Those hold text too.
        self._strays = set(strays)
        self._merged: set[str] = set()
        self._first_said: dict[str, tuple[str, ...]] = {}
        self._by_text: defaultdict[str, list[RevisionRef]] = defaultdict(list)
        self._conflicts_of: defaultdict[str, list[str]] = defaultdict(list)
        self._uncompared: list[RevisionRef] = []
        self._changes = Changes()
        for memory in memories:
            self._put(memory)
            self._changes.memories.clear()
            if now:
                self.memories.pack_dead(now, [memory])
        for conflict in conflicts:
            self._put_conflict(conflict)
        self.take_changes()

    def survivor(self, memory_id: str) -> MemoryState | None:
        """The memory with this id, or the one that it was merged into."""
        memory = self.memories.get(memory_id)
        while memory and memory.merged_into:
            memory = self.memories[memory.merged_into.memory_id]
        return memory

    def family(self, memory_id: str) -> list[MemoryState]:
        """A memory and all that were merged with it, the survivor first."""
        if (survivor := self.survivor(memory_id)) is None:
            return []
        own = (each for each in self._merged if (s := self.survivor(each)) and s.id == survivor.id)
        return [survivor, *(self.memories[each] for each in sorted(own))]

    def saying(self, key: str, now: datetime) -> Iterator[Side]:
        """The live revisions with this text, in an order that a reload of the view keeps."""
        found = filter(None, (self.find(ref) for ref in self._by_text.get(key, ())))
        live = [side for side in found if self.is_live(*side, now)]
        return iter(sorted(live, key=lambda pair: (pair[1].stale, pair[1].created_at, pair[1].id)))

    def find(self, ref: RevisionRef) -> Side | None:
        memory = self.memories.get(ref.memory_id)
        revision = memory.revision(ref.revision_id) if memory else None
        return (memory, revision) if memory and revision else None

    @property
    def activity(self) -> Activity:
        return self.memories.activity

    def is_live(self, memory: MemoryState, revision: Revision, now: datetime) -> bool:
        memory = self.activity.with_pauses(memory, now)
        return is_live(memory, memory.revisions[revision.number - 1], now)

    def is_open(self, conflict: Conflict, now: datetime) -> bool:
        sides = (self.find(side) for side in conflict.sides)
        return not conflict.resolved and all(side and self.is_live(*side, now) for side in sides)

    def entry(self, memory: MemoryState, now: datetime) -> Entry:
        conflicts = (self.conflicts[each] for each in sorted(self._conflicts_of.get(memory.id, ())))
        still_open = tuple(each for each in conflicts if self.is_open(each, now))
        return Entry(self.activity.with_pauses(memory, now), still_open, memory.id in self.queued)

    def rivals(self, entry: Entry, now: datetime) -> list[Entry]:
        ids = {side.memory_id for each in entry.conflicts for side in each.sides}
        return [self.entry(self.memories[each], now) for each in sorted(ids - {entry.memory.id})]

    def take_uncompared(self, now: datetime, most: int) -> list[Side]:
        """Live revisions that their writer did not compare with the others, each once."""
        taken: list[Side] = []
        while self._uncompared and len(taken) < most:
            if (side := self.find(self._uncompared.pop())) and self.is_live(*side, now):
                taken.append(side)
        return taken

    def take_changes(self) -> Changes:
        """What changed since the last call."""
        changes, self._changes = self._changes, Changes()
        return changes

    def note_mention(self, memory_ids: Iterable[str]) -> None:
        for memory_id in memory_ids:
            if memory_id not in self.memories:
                self._strays.add(memory_id)

    def reached_by(self, tombstone: MemoryErased) -> set[str]:
        """The ids that have events here which it may erase."""
        said = (each for text in tombstone.fingerprints for each in self._first_said.get(text, ()))
        is_known = tombstone.memory_id in self.memories or tombstone.memory_id in self._strays
        return set(said).difference(tombstone.spared).union([tombstone.memory_id] * is_known)

    def _surviving(self, ref: RevisionRef) -> Side | None:
        side = self.find(ref)
        while side and side[0].merged_into:
            side = self.find(side[0].merged_into)
        return side

    def _put(self, memory: MemoryState) -> None:
        known = self.memories.get(memory.id)
        if known is None:
            self._strays.discard(memory.id)
            said = fingerprint(memory.revisions[0].fact)
            self._first_said[said] = (*self._first_said.get(said, ()), memory.id)
        if memory.merged_into:
            self._merged.add(memory.id)
        else:
            for revision in memory.revisions[len(known.revisions) if known else 0 :]:
                ref = RevisionRef(memory.id, revision.id)
                self._by_text[revision.text_key].append(ref)
                if revision.uncompared and memory.mergeable:
                    self._uncompared.append(ref)
        self.memories.put(memory)
        self._changes.memories[memory.id] = memory

    def _put_conflict(self, conflict: Conflict) -> None:
        if conflict.id not in self.conflicts:
            for memory_id in {side.memory_id for side in conflict.sides}:
                self._conflicts_of[memory_id].append(conflict.id)
        self.conflicts[conflict.id] = self._changes.conflicts[conflict.id] = conflict

    def _copy_into(self, other: "Register") -> None:
        """States are immutable, so only the containers are copied."""
        other.memories, other.conflicts = self.memories.copy(), dict(self.conflicts)
        other._merged, other._first_said = set(self._merged), dict(self._first_said)
        other._by_text.update((key, list(refs)) for key, refs in self._by_text.items())
        other._conflicts_of.update((key, list(ids)) for key, ids in self._conflicts_of.items())
