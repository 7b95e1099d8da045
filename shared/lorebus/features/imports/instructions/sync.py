"""Keep rules up to date with the files that they were taken from.

A checkout is served what its own files say. Only the default branch's files add, correct or retire
a rule for everyone, and a reader who may not publish is served the same. The rules are compared
with their files when one of those has changed, and the result is kept until the next change.
"""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import PurePosixPath

import msgspec

from lorebus.base.files import keep, kept
from lorebus.checkout.file_watch import FileWatch
from lorebus.domain.citation import Citation
from lorebus.domain.commands import Captured
from lorebus.domain.events import Event, MemoryCreated, Receipt
from lorebus.domain.evolve import begin
from lorebus.domain.ids import derived_id
from lorebus.domain.state import MemoryState
from lorebus.errors import LorebusError, Refused
from lorebus.features.imports.instructions.documents import PlacedRule
from lorebus.features.imports.instructions.rule_changes import MAX_RULES, RuleChanges
from lorebus.features.imports.instructions.rule_diff import (
    Fate,
    RuleDiff,
    RuleStatus,
    kept_status,
    sources_of,
)
from lorebus.log.codec import encode
from lorebus.memory.workspace import Inspection, Workspace

# A recall publishes this many changes at most, and leaves the rest to the next.
MAX_EVENTS_PER_RECALL = 25
PUBLISH_SECONDS = 2.0
# Publishing is given that time again for each so many.
EVENTS_PER_WAIT = 100
# The ordinal of the first rule that is not stored yet.
AFTER_ALL_LOGGED = 2**62

# Where a new file shows before git knows of it: in any folder, and from the root.
_LIKELY_NAMES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".cursorrules")
_LIKELY_PATHS = (
    *_LIKELY_NAMES,
    *(".claude/CLAUDE.md", ".github/copilot-instructions.md"),
    *(".claude/rules", ".cursor/rules", ".github/instructions"),
)


class _LastSync(msgspec.Struct, frozen=True, kw_only=True):
    files: list[str] = []
    # The newest revision of each rule.
    known: frozenset[str] = frozenset()
    # By memory, the rules that are not here as they were recorded: which revision, and where.
    changed: dict[str, tuple[Fate, str, list[PlacedRule]]] = {}
    # The rules that only this checkout has, under the ids that they will be stored with.
    unstored: list[MemoryState] = []


class RuleSync:
    """Publishes what has changed in the instruction files, and caches what it found."""

    def __init__(self, workspace: Workspace, here: Inspection) -> None:
        self._workspace = workspace
        self.changes = RuleChanges(workspace, here)
        documents = self.changes.documents
        folder = workspace.home.cache / "instructions" / workspace.checkout.id
        self._file = folder / derived_id("synced", workspace.repo)
        record = folder / derived_id("watched", workspace.repo)
        self._watch = FileWatch(record, here.history, documents.found)

    @cached_property
    def last(self) -> _LastSync:
        return kept(self._file, _LastSync) or _LastSync()

    def status(self, memory: MemoryState) -> RuleStatus | None:
        """Read a rule's status from its files. Return None if this checkout does not give it."""
        documents = self.changes.documents
        what, revision_id, written = self.last.changed.get(memory.id, ("kept", "", []))
        written = [w for w in written if documents.document(w.path).rule(w.rule.fact) == w.rule]
        if written and (revision := memory.revision(revision_id)):
            is_recorded = any(each.text_key == written[0].key for each in memory.revisions)
            if not (is_recorded and what == "edited"):
                return RuleStatus(what, memory, revision, written)
        return kept_status(documents, memory)

    def knows(self, memories: Iterable[MemoryState]) -> bool:
        return all(each.revisions[-1].id in self.last.known for each in memories)

    async def catch_up(self, paths: Sequence[str] = ()) -> None:
        """Sync if a file has changed, or is new above one of these paths."""
        folders = {folder for path in paths for folder in PurePosixPath(path, "_").parents}
        near = [str(folder / name) for folder in folders for name in _LIKELY_NAMES]
        if self.changes.mark.exists() and await asyncio.to_thread(self._watch.has_changed, near):
            await self.sync(MAX_EVENTS_PER_RECALL, near)

    async def sync(self, most_events: int = MAX_RULES, near: Sequence[str] = ()) -> None:
        """Compare the rules with their files, and publish what this checkout may."""
        changes = self.changes
        if not changes.mark.exists():
            keep(changes.mark, "")
        watched = (*self.last.files, *near, *_LIKELY_PATHS, str(changes.mark))
        await asyncio.to_thread(self._watch.begin, watched)
        diff = await changes.compare()
        new = [places[0] for places in diff.new.values()] if changes.was_imported else []
        unrecorded = list(filter(changes.is_unrecorded, diff.statuses))
        events, has_more = await asyncio.to_thread(self._events, unrecorded, new, most_events)
        is_published = bool(events) and await self._publish(events)
        stored = {each.id for each in events if is_published}
        self.last = await asyncio.to_thread(self._summary, diff, new, stored)
        keep(self._file, self.last)
        if not (is_published and has_more):
            read = (*self.last.files, *changes.documents.sought)
            self._watch.finish(read, awaits_commit=bool(unrecorded or new))

    def _events(
        self, unrecorded: list[RuleStatus], new: list[PlacedRule], most: int
    ) -> tuple[list[Event], bool]:
        changes, events = self.changes, list[Event]()
        is_shared = cache(changes.is_as_on_default)
        due: list[RuleStatus | PlacedRule] = [
            *(s for s in unrecorded if s.what != "deleted" or s.memory.default_commit),
            *(each for each in new if is_shared(each.path)),
        ]
        for each in due:
            if len(events) >= most:
                return events, True
            with suppress(Refused):
                if isinstance(each, PlacedRule):
                    events.append(changes.creation(each, changes.captured(each)))
                elif changes.speaks_for_default(each):
                    events += changes.events(each)
        return events, False

    async def _publish(self, events: list[Event]) -> bool:
        is_published = False
        with suppress(LorebusError, TimeoutError):
            async with asyncio.timeout(PUBLISH_SECONDS * (1 + len(events) // EVENTS_PER_WAIT)):
                await self._workspace.publish([encode(each) for each in events])
                is_published = True
                new = [_memory(each, 0) for each in events if isinstance(each, MemoryCreated)]
                await self.changes.raise_conflicts(new)
        return is_published

    def _summary(self, diff: RuleDiff, new: list[PlacedRule], stored: set[str]) -> _LastSync:
        changes, unstored = self.changes, []
        for number, each in enumerate(new, AFTER_ALL_LOGGED):
            cited = Captured(citations=(Citation(each.path, each.rule.start, each.rule.end),))
            with suppress(Refused):
                unstored.append(_memory(changes.creation(each, cited), number))
        given = (each for each in diff.statuses if each.what != "deleted")
        sources = (path for each in changes.rules for path in sources_of(each))
        return _LastSync(
            files=list(dict.fromkeys([*(each.path for each in changes.files), *sources])),
            known=frozenset(each.revisions[-1].id for each in (*changes.rules, *unstored)) | stored,
            changed={
                each.memory.id: (each.what, each.revision.id, list(each.written))
                for each in given
                if each != kept_status(changes.documents, each.memory)
            },
            unstored=[each for each in unstored if each.id not in stored],
        )


def _memory(creation: MemoryCreated, ordinal: int) -> MemoryState:
    return begin(creation, Receipt("this checkout", creation.at), ordinal)
