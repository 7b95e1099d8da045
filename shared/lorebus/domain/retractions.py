"""Erasing and undoing: the two kinds of event that reach back.

The state is what the log gives without the events that these name. A fold learns of them too late
for that, so it notes that it is outdated. It is then made again, knowing them from the start.
"""

from datetime import datetime

import msgspec

from lorebus.domain.ids import text_key

# Too short to give a text away, and long enough that a late write hardly ever matches by chance.
FINGERPRINT_CHARS = 8


def fingerprint(fact: str) -> str:
    return text_key(fact, ())[:FINGERPRINT_CHARS]


class Retractions(msgspec.Struct):
    erased: set[str] = set()
    # When the text with each fingerprint was erased. It may be said anew after that.
    erased_texts: dict[str, datetime] = {}
    # Each undoing event and what it names, in the log's order.
    undos: dict[str, tuple[str, ...]] = {}
    is_outdated: bool = False

    def undone(self) -> set[str]:
        undone: set[str] = set()
        for undo_id, event_ids in reversed(self.undos.items()):
            if undo_id not in undone:
                undone.update(event_ids)
        return undone

    def was_erased_since(self, fact: str, said_at: datetime) -> bool:
        erased_at = self.erased_texts.get(fingerprint(fact)) if self.erased_texts else None
        return erased_at is not None and said_at <= erased_at

    def copy(self) -> "Retractions":
        return Retractions(set(self.erased), dict(self.erased_texts), dict(self.undos))

    def as_foresight(self) -> "Retractions":
        """What the next fold must know from its start. Texts count only after their tombstone."""
        return Retractions(erased=set(self.erased), undos=dict(self.undos))
