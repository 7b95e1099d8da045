"""What is alive at a given moment. Worked out when reading, so that a replay renews nothing."""

from datetime import datetime, timedelta
from itertools import chain
from typing import Literal

from lorebus.domain.state import MemoryState, Revision

LIFETIME = timedelta(hours=672)

Status = Literal["active", "stale", "expired", "superseded", "forgotten"]


def expires_at(memory: MemoryState, revision: Revision) -> datetime | None:
    return None if memory.is_lasting else revision.renewed_at + LIFETIME


def is_live(memory: MemoryState, revision: Revision, now: datetime) -> bool:
    if memory.forgotten or memory.merged_into or revision.retired:
        return False
    return memory.is_lasting or now < revision.renewed_at + LIFETIME


def live_revisions(memory: MemoryState, now: datetime) -> list[Revision]:
    """Newest first."""
    return [each for each in reversed(memory.revisions) if is_live(memory, each, now)]


def shown_revision(memory: MemoryState, now: datetime) -> Revision:
    """The revision that stands for a memory where no checkout is asked."""
    live = live_revisions(memory, now)
    on_default = (each for each in live if each.id == memory.default_revision)
    unretired = (each for each in reversed(memory.revisions) if not each.retired)
    return next(chain(on_default, live, unretired), memory.revisions[-1])


def status(memory: MemoryState, now: datetime) -> Status:
    if memory.forgotten:
        return "forgotten"
    if memory.merged_into or all(each.retired for each in memory.revisions):
        return "superseded"
    shown = shown_revision(memory, now)
    if not is_live(memory, shown, now):
        return "expired"
    return "stale" if shown.stale else "active"
