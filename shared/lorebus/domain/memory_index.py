"""One repository's memories and conflicts, and the ways to find them. `Ledger` changes them."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from datetime import datetime

import msgspec

from lorebus.domain.events import MemoryErased
from lorebus.domain.expiry import Activity, Span, is_live
from lorebus.domain.packing import CLOCK_SLACK, Memories, Packed, forgotten_for, words_of
from lorebus.domain.retractions import FINGERPRINT_CHARS, fingerprint
from lorebus.domain.state import Conflict, Entry, MemoryState, Revision, RevisionRef, Side


class Changes(msgspec.Struct):
    """The newest state of whatever some events touched, by id."""

    memories: dict[str, MemoryState] = {}
    conflicts: dict[str, Conflict] = {}
    has_retractions: bool = False


class MemoryIndex:
    def __init__(
        self,
        memories: Iterable[MemoryState],
        conflicts: Iterable[Conflict],
        unknown_ids: Iterable[str],
        active: Iterable[Span],
    ) -> None:
        self.memories = Memories(Activity(active))
        self.conflicts: dict[str, Conflict] = {}
        # Only in a fork: the memories that queued writes have changed.
        self.queued: set[str] = set()
        # Ids that events have named, although there was no such memory. Those hold text too.
        self._unknown_ids = set(unknown_ids)
        # By memory id, the ids of those that were merged into it.
        self._absorbed: dict[str, frozenset[str]] = {}
        # By author, the memories of theirs that another forgot, under the id of that event.
        self._forgotten: defaultdict[str, dict[str, str]] = defaultdict(dict)
        # The ids of the memories that have said something, by each of `words_of`.
        self._by_words: dict[str, tuple[str, ...]] = {}
        self._last_ordinal = -1
        self._conflicts_of: defaultdict[str, list[str]] = defaultdict(list)
        self._uncompared: list[RevisionRef] = []
        self._changes = Changes()
        for memory in memories:
            self._put(memory)
        for conflict in conflicts:
            self._put_conflict(conflict)
        self.take_changes()

    def load(self, stored: Iterable[Packed], now: datetime | None) -> None:
        """Take in stored memories. With `now`, those that were dead by then stay packed."""
        by = now and now - CLOCK_SLACK
        expired = by and self.activity.expired_if_renewed_by(by)
        for each in stored:
            if by and expired and each.is_dead(expired):
                self.memories.put_dead(each, by)
                self._note_words(each.id, each.words)
                self._note_end(each.id, each.merged_into, each.forgotten_for)
                self._last_ordinal = max(self._last_ordinal, each.ordinal)
            else:
                self._put(each.unpack())
        self.take_changes()

    def survivor(self, memory_id: str) -> MemoryState | None:
        """Return the memory with this id, or the one that it was merged into."""
        memory = self.memories.get(memory_id)
        while memory and memory.merged_into:
            memory = self.memories[memory.merged_into.memory_id]
        return memory

    def family(self, memory_id: str) -> list[MemoryState]:
        """Return a memory and all that were merged with it, the survivor first."""
        if (survivor := self.survivor(memory_id)) is None:
            return []
        return [
            survivor,
            *(self.memories[each] for each in sorted(self._all_absorbed(survivor.id))),
        ]

    def saying(self, key: str, now: datetime) -> Iterator[Side]:
        """Return the live revisions with this text, in an order that a reload of the view keeps."""
        memories = self.with_words([key[:FINGERPRINT_CHARS]])
        found = ((m, each) for m in memories for each in m.revisions if each.text_key == key)
        live = [side for side in found if self.is_live(*side, now)]
        return iter(sorted(live, key=lambda pair: (pair[1].stale, pair[1].created_at, pair[1].id)))

    def with_words(self, fingerprints: Iterable[str]) -> list[MemoryState]:
        """Return the memories, dead or alive, that may have said any of these."""
        ids = dict.fromkeys(each for key in fingerprints for each in self._by_words.get(key, ()))
        return [self.memories[each] for each in ids]

    def find(self, ref: RevisionRef) -> Side | None:
        memory = self.memories.get(ref.memory_id)
        revision = memory.revision(ref.revision_id) if memory else None
        return (memory, revision) if memory and revision else None

    @property
    def activity(self) -> Activity:
        return self.memories.activity

    def is_live(self, memory: MemoryState, revision: Revision, now: datetime) -> bool:
        memory = self.activity.with_pauses(memory, now)
        return is_live(memory, memory.revision(revision.id) or revision, now)

    def is_open(self, conflict: Conflict, now: datetime) -> bool:
        sides = (self.find(side) for side in conflict.sides)
        return not conflict.resolved and all(side and self.is_live(*side, now) for side in sides)

    def conflicts_of(self, memory_id: str) -> list[Conflict]:
        return [self.conflicts[each] for each in sorted(self._conflicts_of.get(memory_id, ()))]

    def entry(self, memory: MemoryState, now: datetime) -> Entry:
        still_open = tuple(each for each in self.conflicts_of(memory.id) if self.is_open(each, now))
        return Entry(self.activity.with_pauses(memory, now), still_open, memory.id in self.queued)

    def rivals(self, entry: Entry, now: datetime) -> list[Entry]:
        ids = {side.memory_id for each in entry.conflicts for side in each.sides}
        return [self.entry(self.memories[each], now) for each in sorted(ids - {entry.memory.id})]

    def forgotten_by_others(self, author: str, but: Container[str]) -> list[MemoryState]:
        """Return an author's memories that another forgot, except by the events in `but`."""
        ids = (id for event_id, id in self._forgotten[author].items() if event_id not in but)
        return [self.memories[each] for each in ids]

    def take_uncompared(self, now: datetime, most: int) -> list[Side]:
        """Return live revisions that their writer did not compare with the others, each once."""
        taken: list[Side] = []
        while self._uncompared and len(taken) < most:
            if (side := self.find(self._uncompared.pop())) and self.is_live(*side, now):
                taken.append(side)
        return taken

    def take_changes(self) -> Changes:
        """Return what changed since the last call."""
        changes, self._changes = self._changes, Changes()
        return changes

    def note_mention(self, memory_ids: Iterable[str]) -> None:
        for memory_id in memory_ids:
            if memory_id not in self.memories:
                self._unknown_ids.add(memory_id)

    def reached_by(self, tombstone: MemoryErased) -> set[str]:
        """Return the ids of the memories whose events here a tombstone may erase."""
        texts = tombstone.fingerprints
        said = (m.id for m in self.with_words(texts) if fingerprint(m.revisions[0].fact) in texts)
        is_known = tombstone.memory_id in self.memories or tombstone.memory_id in self._unknown_ids
        return set(said).difference(tombstone.spared).union([tombstone.memory_id] * is_known)

    def _surviving(self, ref: RevisionRef) -> Side | None:
        side = self.find(ref)
        while side and side[0].merged_into:
            side = self.find(side[0].merged_into)
        return side

    def _all_absorbed(self, memory_id: str) -> list[str]:
        found, waiting = list[str](), [memory_id]
        while waiting:
            found += (own := self._absorbed.get(waiting.pop(), frozenset()))
            waiting += own
        return found

    def _put(self, memory: MemoryState) -> None:
        known = self.memories.get(memory.id)
        if known is None:
            self._unknown_ids.discard(memory.id)
            self._last_ordinal = max(self._last_ordinal, memory.ordinal)
        for revision in memory.revisions[len(known.revisions) if known else 0 :]:
            self._note_words(memory.id, words_of(revision))
            if revision.uncompared and memory.mergeable and not memory.merged_into:
                self._uncompared.append(RevisionRef(memory.id, revision.id))
        if memory.merged_into or memory.forgetting:
            survivor = memory.merged_into.memory_id if memory.merged_into else None
            self._note_end(memory.id, survivor, forgotten_for(memory))
        self._update(memory)

    def _update(self, memory: MemoryState) -> None:
        """Put a known memory that has no new revision, and has not been merged or forgotten."""
        self.memories.put(memory)
        self._changes.memories[memory.id] = memory

    def _note_words(self, memory_id: str, words: Iterable[str]) -> None:
        for key in words:
            if memory_id not in (known := self._by_words.get(key, ())):
                self._by_words[key] = (*known, memory_id)

    def _note_end(
        self, memory_id: str, merged_into: str | None, forgotten: Iterable[tuple[str, str]]
    ) -> None:
        if merged_into:
            self._absorbed[merged_into] = self._absorbed.get(merged_into, frozenset()) | {memory_id}
        for author, event_id in forgotten:
            self._forgotten[author][event_id] = memory_id

    def _replace_part(self, memory_ids: Iterable[str], part: "MemoryIndex") -> list[MemoryState]:
        old = [memory for each in memory_ids if (memory := self._drop(each))]
        for memory in part.memories.values():
            self._put(memory)
        for conflict in part.conflicts.values():
            self._put_conflict(conflict)
        self._unknown_ids |= part._unknown_ids
        self.take_changes()
        return old

    def _drop(self, memory_id: str) -> MemoryState | None:
        """Take a memory out, with its conflicts. Their other sides must go too, and its family."""
        self._unknown_ids.discard(memory_id)
        self._absorbed.pop(memory_id, None)
        for each in self._conflicts_of.pop(memory_id, ()):
            self.conflicts.pop(each, None)
        if (memory := self.memories.pop(memory_id)) is None:
            return None
        for author, event_id in forgotten_for(memory):
            self._forgotten[author].pop(event_id, None)
        for key in {key for each in memory.revisions for key in words_of(each)}:
            if others := tuple(each for each in self._by_words.pop(key) if each != memory_id):
                self._by_words[key] = others
        return memory

    def _put_conflict(self, conflict: Conflict) -> None:
        if conflict.id not in self.conflicts:
            for memory_id in {side.memory_id for side in conflict.sides}:
                self._conflicts_of[memory_id].append(conflict.id)
        self.conflicts[conflict.id] = self._changes.conflicts[conflict.id] = conflict

    def _copy_into(self, other: "MemoryIndex") -> None:
        """Copy the containers. The states in them are immutable, and are shared."""
        other.memories, other.conflicts = self.memories.copy(), dict(self.conflicts)
        other._absorbed, other._by_words = dict(self._absorbed), dict(self._by_words)
        other._last_ordinal = self._last_ordinal
        other._forgotten.update((key, dict(ids)) for key, ids in self._forgotten.items())
        other._conflicts_of.update((key, list(ids)) for key, ids in self._conflicts_of.items())
