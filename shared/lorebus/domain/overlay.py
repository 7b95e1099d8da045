"""Lay one checkout's shared folder over a ledger: a memory with a file is as that file says.

The log holds every branch's memories, and a file may be newer than the log or older. So a memory
that follows the folder is given only where its file is, whatever the log says has become of it.
Only an erasure counts in every checkout.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cached_property

import msgspec
from msgspec.structs import replace

from lorebus.domain.expiry import status
from lorebus.domain.ledger import Ledger
from lorebus.domain.state import Conflict, Entry, MemoryState, Revision, RevisionRef, Side


class Mistake(msgspec.Struct, frozen=True):
    """Why a file of the folder gives no memory."""

    path: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.message}"


class Overlay(msgspec.Struct, frozen=True, kw_only=True, dict=True):
    """What a folder holds. Files in the same words are one memory, with a revision from each."""

    # A memory of one revision for each file, in the order of their names.
    files: tuple[MemoryState, ...] = ()
    # The memories of the log that count only where a file gives them.
    followed: frozenset[str] = frozenset()
    mistakes: tuple[Mistake, ...] = ()

    @cached_property
    def given(self) -> dict[str, MemoryState]:
        return {each.id: each for each in self.by_text.values()}

    @cached_property
    def by_text(self) -> dict[str, MemoryState]:
        found: dict[str, MemoryState] = {}
        for memory in self.files:
            if first := found.get(key := memory.revisions[0].text_key):
                revisions, pinned = (
                    memory.revisions + first.revisions,
                    first.pinned or memory.pinned,
                )
                memory = replace(first, revisions=revisions, pinned=pinned)
            found[key] = memory
        return found

    @cached_property
    def by_id(self) -> dict[str, MemoryState]:
        return {each.id: self.by_text[each.revisions[0].text_key] for each in self.files}

    def decides(self, memory_id: str) -> bool:
        return memory_id in self.followed or memory_id in self.by_id


NO_OVERLAY = Overlay()


class OverlaidLedger:
    """A ledger as one checkout sees it. A followed memory with no file there is forgotten."""

    def __init__(self, logged: Ledger, overlay: Overlay) -> None:
        self.logged, self.overlay, self.activity = logged, overlay, logged.activity

    def get(self, memory_id: str) -> MemoryState | None:
        memory = self.logged.memories.get(memory_id)
        if not self.overlay.decides(memory_id) or memory_id in self.logged.retractions.erased:
            return memory
        return self.overlay.by_id.get(memory_id) or (memory and replace(memory, forgotten=True))

    def survivor(self, memory_id: str) -> MemoryState | None:
        memory = self.get(memory_id)
        while memory and memory.merged_into:
            memory = self.get(memory.merged_into.memory_id)
        return memory

    def among(self, logged: Iterable[MemoryState], *, hidden_too: bool) -> list[MemoryState]:
        """Return these memories as they are here, and the folder's."""
        overlay = self.overlay
        unfiled = (each for each in logged if each.id not in overlay.by_id)
        shown = (m for m in unfiled if hidden_too or m.id not in overlay.followed)
        hide = (replace(m, forgotten=True) if m.id in overlay.followed else m for m in shown)
        return [*hide, *overlay.given.values()]

    def statuses(self, now: datetime) -> Counter[str]:
        logged, overlay = self.logged, self.overlay
        counts = logged.memories.statuses(now)
        for memory in filter(None, map(logged.memories.get, overlay.followed.union(overlay.by_id))):
            counts[status(self.activity.with_pauses(memory, now), now)] -= 1
            counts["forgotten"] += memory.id not in overlay.by_id
        return counts + Counter(active=len(overlay.given))

    def find(self, ref: RevisionRef) -> Side | None:
        if not self.overlay.decides(ref.memory_id):
            return self.logged.find(ref)
        memory = self.get(ref.memory_id)
        revision = memory.revision(ref.revision_id) if memory and memory.file else None
        return (memory, revision) if memory and revision else None

    def is_live(self, memory: MemoryState, revision: Revision, now: datetime) -> bool:
        return bool(memory.file) or self.logged.is_live(memory, revision, now)

    def saying(self, key: str, now: datetime) -> Iterator[Side]:
        if memory := self.overlay.by_text.get(key):
            yield memory, memory.revisions[-1]
        sides = self.logged.saying(key, now)
        yield from (side for side in sides if not self.overlay.decides(side[0].id))

    def is_open(self, conflict: Conflict, now: datetime) -> bool:
        sides = map(self.find, conflict.sides)
        return not conflict.resolved and all(side and self.is_live(*side, now) for side in sides)

    def entry(self, memory: MemoryState, now: datetime) -> Entry:
        here = tuple(c for c in self.logged.conflicts_of(memory.id) if self.is_open(c, now))
        logged = self.logged.memories.get(memory.id) if memory.file else None
        is_queued = memory.id in self.logged.queued
        return Entry(self.activity.with_pauses(memory, now), here, is_queued, logged)

    def rivals(self, entry: Entry, now: datetime) -> list[Entry]:
        ids = {side.memory_id for each in entry.conflicts for side in each.sides}
        found = filter(None, map(self.get, sorted(ids - {entry.memory.id})))
        return [self.entry(each, now) for each in found]
