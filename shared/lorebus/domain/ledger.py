"""Fold events into all of one repository's memories and conflicts.

Invariants:

* The result depends on the events and their order alone: no clock, no model, no checkout.
* A repeated event id changes nothing, however late it comes.
* Identical text merges into the earlier memory, if that is live when the later one is written.
* Raise `FOLD_VERSION` with any change to what a log folds to, so that stored views are rebuilt.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime

import msgspec
from msgspec.structs import replace

from lorebus.domain.events import (
    Event,
    MemoryCorrected,
    MemoryCreated,
    MemoryEvent,
    MemoryVerified,
    Receipt,
)
from lorebus.domain.evolve import absorb, begin, evolve
from lorebus.domain.expiry import is_live, live_revisions
from lorebus.domain.ids import conflict_id
from lorebus.domain.state import Conflict, Entry, MemoryState, Revision, RevisionRef

FOLD_VERSION = 1


class Changes(msgspec.Struct):
    """The newest state of whatever some events touched, by id."""

    memories: dict[str, MemoryState] = {}
    conflicts: dict[str, Conflict] = {}


class Ledger:
    def __init__(
        self,
        memories: Iterable[MemoryState] = (),
        conflicts: Iterable[Conflict] = (),
        event_ids: Iterable[str] = (),
    ) -> None:
        self.memories: dict[str, MemoryState] = {}
        self.conflicts: dict[str, Conflict] = {}
        self.event_ids = set(event_ids)
        self._by_text: defaultdict[str, list[RevisionRef]] = defaultdict(list)
        self._conflicts_of: defaultdict[str, list[str]] = defaultdict(list)
        self._changes = Changes()
        for memory in memories:
            self._put(memory)
        for conflict in conflicts:
            self._put_conflict(conflict)
        self.take_changes()

    def apply(self, event: Event, receipt: Receipt) -> bool:
        """Return whether the event was new."""
        if event.id in self.event_ids:
            return False
        self.event_ids.add(event.id)
        if isinstance(event, MemoryCreated):
            self._create(event, receipt)
        else:
            self._evolve(event, receipt)
        return True

    def take_changes(self) -> Changes:
        """What changed since the last call."""
        changes, self._changes = self._changes, Changes()
        return changes

    def survivor(self, memory_id: str) -> MemoryState | None:
        """The memory with this id, or the one that it was merged into."""
        memory = self.memories.get(memory_id)
        while memory and memory.merged_into:
            memory = self.memories[memory.merged_into.memory_id]
        return memory

    def saying(self, key: str, now: datetime) -> Iterator[tuple[MemoryState, Revision]]:
        """The live revisions with this text, in an order that a reload of the view keeps."""
        found = filter(None, (self.find(ref) for ref in self._by_text.get(key, ())))
        live = [(memory, revision) for memory, revision in found if is_live(memory, revision, now)]
        return iter(sorted(live, key=lambda pair: (pair[1].stale, pair[1].created_at, pair[1].id)))

    def find(self, ref: RevisionRef) -> tuple[MemoryState, Revision] | None:
        memory = self.memories.get(ref.memory_id)
        revision = memory.revision(ref.revision_id) if memory else None
        return (memory, revision) if memory and revision else None

    def is_open(self, conflict: Conflict, now: datetime) -> bool:
        sides = (self.find(side) for side in conflict.sides)
        return not conflict.resolved and all(side and is_live(*side, now) for side in sides)

    def entry(self, memory: MemoryState, now: datetime) -> Entry:
        conflicts = (self.conflicts[each] for each in sorted(self._conflicts_of.get(memory.id, ())))
        return Entry(memory, tuple(each for each in conflicts if self.is_open(each, now)))

    def _create(self, event: MemoryCreated, receipt: Receipt) -> None:
        memory = begin(event, receipt)
        if memory.id in self.memories:
            return
        if event.mergeable:
            same = self.saying(memory.revisions[0].text_key, receipt.time_of(event))
            earlier, revision = next(same, (None, None))
            if earlier and revision and not revision.stale:
                self._put(absorb(earlier, revision, event, receipt))
                memory = replace(memory, merged_into=RevisionRef(earlier.id, revision.id))
        self._put(memory)

    def _evolve(self, event: MemoryEvent, receipt: Receipt) -> None:
        memory = self.memories.get(event.memory_id)
        while memory and memory.merged_into:
            event = _redirected(event, memory.merged_into)
            memory = self.memories[memory.merged_into.memory_id]
        if memory is None:
            return
        evolved = evolve(memory, event, receipt)
        if evolved is not memory:
            self._put(evolved)
        if len(evolved.revisions) > len(memory.revisions):
            self._raise_rivals(evolved, receipt.time_of(event))

    def _raise_rivals(self, memory: MemoryState, now: datetime) -> None:
        """Two different corrections of one revision conflict; neither is lost."""
        new = memory.revisions[-1]
        for rival in live_revisions(memory, now):
            if rival is not new and rival.replaces == new.replaces:
                conflict = Conflict(
                    id=conflict_id(rival.id, new.id),
                    sides=(RevisionRef(memory.id, rival.id), RevisionRef(memory.id, new.id)),
                    raised_at=now,
                    reason="two corrections of one revision",
                )
                self._put_conflict(conflict)

    def _put(self, memory: MemoryState) -> None:
        known = self.memories.get(memory.id)
        if not memory.merged_into:
            for revision in memory.revisions[len(known.revisions) if known else 0 :]:
                self._by_text[revision.text_key].append(RevisionRef(memory.id, revision.id))
        self.memories[memory.id] = self._changes.memories[memory.id] = memory

    def _put_conflict(self, conflict: Conflict) -> None:
        if conflict.id not in self.conflicts:
            for memory_id in {side.memory_id for side in conflict.sides}:
                self._conflicts_of[memory_id].append(conflict.id)
        self.conflicts[conflict.id] = self._changes.conflicts[conflict.id] = conflict


def _redirected(event: MemoryEvent, target: RevisionRef) -> MemoryEvent:
    """A writer that had not seen the merge yet means the revision that survived it."""
    if isinstance(event, MemoryVerified):
        return replace(event, revision_id=target.revision_id)
    if isinstance(event, MemoryCorrected):
        return replace(event, replaces=target.revision_id)
    return event


def digest(memories: Iterable[MemoryState], conflicts: Iterable[Conflict]) -> str:
    """A fingerprint of the surviving state: no sequence numbers, counts or caches."""
    total = hashlib.sha256()
    for memory in sorted(memories, key=lambda each: each.id):
        revisions = tuple(replace(each, uses=0) for each in memory.revisions)
        total.update(msgspec.json.encode(replace(memory, revisions=revisions)))
    for conflict in sorted(conflicts, key=lambda each: each.id):
        total.update(msgspec.json.encode(conflict))
    return total.hexdigest()
