"""Tell when a queued write came too late to count, so that its writer gets their words back."""

from lorebus.domain.events import Event, MemoryCorrected, MemoryVerified
from lorebus.domain.ledger import Ledger
from lorebus.domain.retractions import Retractions, fingerprint


def has_words(event: Event) -> bool:
    """Return whether it brings its writer's own words to a memory that exists."""
    if isinstance(event, MemoryVerified):
        return event.cause == "restated" or (event.cause == "confirmed" and bool(event.notes))
    return isinstance(event, MemoryCorrected)


def too_late(ledger: Ledger, event: Event) -> tuple[str, str] | None:
    """Return why a write that the ledger has did not count, and its words. None if it counted."""
    if not (has_words(event) and isinstance(event, MemoryCorrected | MemoryVerified)):
        return None
    memory = ledger.memories.get(event.memory_id)
    if memory is None:
        return "is not in the team's log", _words(event)
    revision = memory.revision(event.revision_id) if isinstance(event, MemoryVerified) else None
    words = _words(event, revision.fact if revision else "")
    while memory.merged_into:
        ref, memory = memory.merged_into, ledger.memories[memory.merged_into.memory_id]
        revision = memory.revision(ref.revision_id)
    if isinstance(event, MemoryCorrected):
        return None if memory.revision(event.id) else ("was forgotten", words)
    if memory.forgotten:
        return "was forgotten", words
    return ("was corrected or dropped", words) if revision is None or revision.retired else None


def words_left(retractions: Retractions, event: Event) -> str | None:
    """Return what its writer may see of a write about an erased memory: never the erased fact."""
    if not (has_words(event) and isinstance(event, MemoryCorrected | MemoryVerified)):
        return None
    fact = event.fact if isinstance(event, MemoryCorrected) else event.wording
    erased = {
        each for stone in retractions.tombstones.values() for each in stone.event.fingerprints
    }
    return "" if fact and fingerprint(fact) in erased else _words(event)


def _words(event: MemoryCorrected | MemoryVerified, restated: str = "") -> str:
    if isinstance(event, MemoryCorrected):
        return event.fact
    return event.wording or restated or " ".join(event.notes)
