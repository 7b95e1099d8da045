"""Fold events into all of one repository's memories and conflicts.

Invariants:

* The result depends on the events and their order alone: no clock, no model, no checkout.
* A repeated event id changes nothing, however late it comes.
* Identical text merges into the earlier memory, if that is live when the later one is written.
* Raise `FOLD_VERSION` with any change to what a log folds to, so that stored views are rebuilt.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal, assert_never

from msgspec.structs import replace

from lorebus.domain.events import (
    ConflictRaised,
    ConflictResolved,
    Event,
    EventsUndone,
    MemoryCorrected,
    MemoryCreated,
    MemoryErased,
    MemoryEvent,
    MemoryMerged,
    MemoryPinned,
    MemoryVerified,
    PairEvent,
    Pairing,
    Receipt,
    SessionReported,
    memory_ids_of,
)
from lorebus.domain.evolve import absorb, begin, count_use, evolve, settle
from lorebus.domain.expiry import Span
from lorebus.domain.ids import conflict_id
from lorebus.domain.memory_index import MemoryIndex
from lorebus.domain.packing import EventIds
from lorebus.domain.retractions import Retractions, Tombstone
from lorebus.domain.state import LEARNT, Conflict, MemoryState, Revision, RevisionRef, Side

FOLD_VERSION = 11

Outcome = Literal["applied", "repeat", "undone", "erased"]

_RETRACTING = (MemoryErased, EventsUndone)


class Ledger(MemoryIndex):
    def __init__(
        self,
        memories: Iterable[MemoryState] = (),
        conflicts: Iterable[Conflict] = (),
        event_ids: EventIds | None = None,
        retractions: Retractions | None = None,
        unknown_ids: Iterable[str] = (),
        active: Iterable[Span] = (),
    ) -> None:
        super().__init__(memories, conflicts, unknown_ids, active)
        self.event_ids = event_ids or EventIds()
        self.retractions = retractions or Retractions()

    @classmethod
    def of(cls, log: Sequence[tuple[Event, Receipt]]) -> "Ledger":
        ledger = cls(retractions=Retractions(is_outdated=True))
        while ledger.retractions.is_outdated:
            ledger = cls(retractions=ledger.retractions.for_next_fold())
            for event, receipt in log:
                ledger.apply(event, receipt)
        return ledger

    def apply(self, event: Event, receipt: Receipt) -> Outcome:
        time, retractions = receipt.time_of(event), self.retractions
        if retractions.tombstones and retractions.erases(event, time):
            self._changes.has_retractions = True
            return "erased"
        if not isinstance(event, MemoryErased):
            self.note_mention(memory_ids_of(event))
        if not self.event_ids.add(event.id):
            return "repeat"
        self.memories.activity.note(time)
        if isinstance(event, _RETRACTING):
            self._retract(event, receipt)
        if event.id in retractions.undone and not isinstance(event, MemoryErased):
            return "undone"
        if isinstance(event, MemoryEvent):
            self._evolve(event, receipt)
        elif isinstance(event, SessionReported):
            self._count_uses(event)
        elif isinstance(event, MemoryCreated):
            self._create(event, receipt)
        elif isinstance(event, Pairing):
            self._pair(event, receipt)
        return "applied"

    def fork(self) -> "Ledger":
        """Return a copy to try events on."""
        other = Ledger(event_ids=self.event_ids.copy(), retractions=self.retractions.copy())
        self._copy_into(other)
        return other

    def with_work_from(self, time: datetime) -> "Ledger":
        """Return a copy to ask about the future, in which work goes on from this time."""
        other = self.fork()
        other.memories.activity, other.queued = self.activity.going_on_from(time), self.queued
        return other

    def amend(self, memory_ids: Iterable[str], part: "Ledger") -> list[MemoryState]:
        """Replace these memories by a fold of their events that knew all the retractions.

        Return them as they were.
        """
        self.retractions = part.retractions
        return self._replace_part(memory_ids, part)

    def _retract(self, event: MemoryErased | EventsUndone, receipt: Receipt) -> None:
        retractions, self._changes.has_retractions = self.retractions, True
        if event.id in retractions.tombstones or event.id in retractions.undos:
            return
        if isinstance(event, MemoryErased):
            retractions.bury(Tombstone(event, receipt.time_of(event)))
            self._hide(self.reached_by(event))
            # A creation that was undone left no memory by which to find its words.
            retractions.is_outdated |= bool(event.fingerprints and retractions.undos)
        else:
            retractions.add_undo(event)

    def _hide(self, memory_ids: Iterable[str]) -> None:
        """Hide erased memories, until the fold is made again without them."""
        for memory_id in memory_ids:
            self.retractions.is_outdated |= (
                memory_id in self.memories or memory_id in self._unknown_ids
            )
            if memory := self.memories.get(memory_id):
                self.retractions.erased.add(memory_id)
                self._put(replace(memory, forgotten=True))

    def _create(self, event: MemoryCreated, receipt: Receipt) -> None:
        memory = begin(event, receipt, max(receipt.order_ns, self._last_ordinal + 1))
        if memory.id in self.memories:
            return
        same = self.saying(memory.revisions[0].text_key, receipt.time_of(event))
        earlier = next(same, None) if event.mergeable else None
        if earlier and not earlier[1].stale:
            self._merge(memory, earlier)
        else:
            self._put(memory)

    def _merge(self, later: MemoryState, earlier: Side) -> None:
        survivor = absorb(*earlier, later.revisions[-1])
        self._put(replace(survivor, pinned=survivor.pinned or later.pinned))
        self._put(replace(later, merged_into=RevisionRef(survivor.id, earlier[1].id)))

    def _pair(self, event: PairEvent, receipt: Receipt) -> None:
        one = self._surviving(RevisionRef(event.memory_id, event.revision_id))
        other = self._surviving(RevisionRef(event.other_memory_id, event.other_revision_id))
        if one is None or other is None or one[1].id == other[1].id:
            return
        now, known = receipt.time_of(event), self.conflicts.get(conflict_id(one[1].id, other[1].id))
        match event:
            case MemoryMerged():
                are_live = self.is_live(*one, now) and self.is_live(*other, now)
                if are_live and _may_merge(one[0], other[0]):
                    self._merge(one[0], other)
            case ConflictRaised():
                if known is None:
                    self._raise(other, one, event.reason, now)
            case ConflictResolved():
                if known and not known.resolved:
                    self._put_conflict(replace(known, resolved=True))
                    for side in filter(None, map(self.find, known.sides)):
                        self._put(settle(*side, event, receipt))
            case _:
                assert_never(event)

    def _evolve(self, event: MemoryEvent, receipt: Receipt) -> None:
        memory = self.memories.changeable(event.memory_id)
        while memory and memory.merged_into:
            event = _redirected(event, memory.merged_into)
            memory = self.memories[memory.merged_into.memory_id]
        if memory is None:
            return
        evolved = evolve(memory, event, receipt)
        if len(evolved.revisions) > len(memory.revisions):
            self._put(evolved)
            self._raise_rivals(evolved, receipt.time_of(event))
        elif evolved.forgotten and evolved is not memory:
            self._put(evolved)
        elif evolved is not memory:
            self._update(evolved)

    def _count_uses(self, report: SessionReported) -> None:
        for told in report.used:
            memory = self.memories.changeable(told.memory_id)
            revision = memory.revision(told.revision) if memory else None
            if memory and revision and memory.merged_into:
                memory, revision = self._surviving(memory.merged_into) or (None, None)
            if memory and revision:
                self._update(count_use(memory, revision, told))

    def _raise_rivals(self, memory: MemoryState, now: datetime) -> None:
        """Raise a conflict between two different corrections of one revision. Neither is lost."""
        *older, new = memory.revisions
        rivals: dict[str, Revision] = {}
        for each in older:
            # A rival that has been corrected again is a rival in its newest form.
            if each.replaces == new.replaces or each.replaces in rivals:
                rivals[each.id] = each
        outgrown = {each.replaces for each in rivals.values()}
        for rival in rivals.values():
            if rival.id not in outgrown and self.is_live(memory, rival, now):
                self._raise((memory, rival), (memory, new), "two corrections of one revision", now)

    def _raise(self, one: Side, other: Side, reason: str, now: datetime) -> None:
        conflict = Conflict(
            id=conflict_id(one[1].id, other[1].id),
            sides=(RevisionRef(one[0].id, one[1].id), RevisionRef(other[0].id, other[1].id)),
            raised_at=now,
            reason=reason,
        )
        self._put_conflict(conflict)


def _may_merge(later: MemoryState, earlier: MemoryState) -> bool:
    """Return whether it may still merge. Once corrected, it says more than was compared.

    Two learnt rules are merged for their lines, whatever their words have been.
    """
    are_learnt = all(LEARNT in each.revisions[0].tags for each in (later, earlier))
    is_as_compared = later.mergeable and len(later.revisions) == 1
    return (are_learnt or is_as_compared) and earlier.ordinal < later.ordinal


def _redirected(event: MemoryEvent, target: RevisionRef) -> MemoryEvent:
    """Point an event at the survivor of a merge that its writer had not seen yet."""
    if isinstance(event, MemoryVerified):  # Whoever confirmed the one has not read the other.
        return replace(event, revision_id=target.revision_id, by_person=False)
    if isinstance(event, MemoryPinned):
        return replace(event, by_person=False)
    if isinstance(event, MemoryCorrected):
        return replace(event, replaces=target.revision_id)
    return event
