"""Erasing and undoing: the two kinds of event that reach back.

The state is what the log gives without the events that these name. A fold learns of them too late
for that, so it notes that it is outdated. What they touch is then folded again, knowing them.
"""

from datetime import datetime
from functools import cached_property

import msgspec

from lorebus.domain.events import Event, EventsUndone, MemoryCreated, MemoryErased, memory_ids_of
from lorebus.domain.ids import text_key

# Too short to give a text away, and long enough that another hardly ever matches by chance.
FINGERPRINT_CHARS = 8


def fingerprint(fact: str) -> str:
    return text_key(fact, ())[:FINGERPRINT_CHARS]


class Tombstone(msgspec.Struct, frozen=True):
    event: MemoryErased
    at: datetime


class Retractions(msgspec.Struct, dict=True):
    """Whether an event is erased depends on it and the tombstones alone, never on the state."""

    # Each by its event's id, in the log's order.
    tombstones: dict[str, Tombstone] = {}
    undos: dict[str, tuple[str, ...]] = {}
    # The memories that the tombstones name, and those that were found to say the same.
    erased: set[str] = set()
    is_outdated: bool = False
    # Whether events were folded out of their order, which only a fold from the start mends.
    needs_replay: bool = False

    @cached_property
    def undone(self) -> set[str]:
        """The ids of the events that do not count, whether the log has them yet or not."""
        undone: set[str] = set()
        for undo_id, event_ids in reversed(self.undos.items()):
            if undo_id not in undone:
                undone.update(event_ids)
        return undone

    def require_replay(self) -> None:
        self.is_outdated = self.needs_replay = True

    def bury(self, tombstone: Tombstone) -> None:
        self.tombstones[tombstone.event.id] = tombstone
        self.erased.add(tombstone.event.memory_id)
        vars(self).pop("_by_fingerprint", None)

    def add_undo(self, event: EventsUndone) -> None:
        self.undos[event.id], self.is_outdated = event.event_ids, True
        if self.undos.keys().isdisjoint(event.event_ids):
            self.undone.update(event.event_ids)
        else:
            vars(self).pop("undone", None)

    def erases(self, event: Event, time: datetime) -> bool:
        """Ask in the log's order: a creation tells whether its memory's later events are erased."""
        if not self.tombstones or isinstance(event, MemoryErased):
            return False
        if isinstance(event, MemoryCreated):
            memory_id = event.memory_id or event.id
            for each in self._by_fingerprint.get(fingerprint(event.fact), ()):
                if time <= each.at and memory_id not in each.event.spared:
                    self.erased.add(memory_id)
        return not self.erased.isdisjoint(memory_ids_of(event))

    def copy(self) -> "Retractions":
        return Retractions(dict(self.tombstones), dict(self.undos), set(self.erased))

    def for_next_fold(self) -> "Retractions":
        """Return what the next fold must know from its start."""
        named = {each.event.memory_id for each in self.tombstones.values()}
        return Retractions(dict(self.tombstones), dict(self.undos), named)

    @cached_property
    def _by_fingerprint(self) -> dict[str, list[Tombstone]]:
        found: dict[str, list[Tombstone]] = {}
        for tombstone in self.tombstones.values():
            for each in tombstone.event.fingerprints:
                found.setdefault(each, []).append(tombstone)
        return found
