"""Check memories against the working tree, and gather what that gives the log to record."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from lorebus.checkout.citations import Parsed
from lorebus.checkout.examination import examine
from lorebus.checkout.verifier import Ruling, anchors_to_share, check_to_share
from lorebus.checkout.withheld import WithheldLines, WithheldSet
from lorebus.domain.commands import Command, ShareAnchor, Use
from lorebus.domain.decide import decide
from lorebus.domain.events import Event
from lorebus.domain.expiry import live_revisions, shown_revision
from lorebus.domain.ids import derived_id
from lorebus.domain.state import INSTRUCTION, Conflict, Entry, MemoryState, Revision
from lorebus.domain.verified import use_id
from lorebus.errors import LorebusError, Refused
from lorebus.log.codec import encode
from lorebus.memory.present import checked
from lorebus.memory.workspace import FileRules, Inspection, Workspace
from lorebus.node_api.questions import Found, Lookup, Record, Search
from lorebus.results import Memory

_UNTRACKED = "git does not track a file that it cites. Its lines reach the team once you commit it."


def rules_mark(workspace: Workspace) -> Path:
    """There once this machine has met the repository's rules, and written anew at each import."""
    return workspace.home.cache / "instructions" / derived_id("rules", workspace.repo)


def _has_rules(entries: Iterable[Entry]) -> bool:
    return any(each.memory.revisions[-1].origin == INSTRUCTION for each in entries)


class Verification:
    """Blocking, but for its coroutines."""

    def __init__(self, workspace: Workspace, here: Inspection) -> None:
        self.now = workspace.now()
        self._workspace, self._here = workspace, here
        self._events: list[Event] = []

    @cached_property
    def _instructions(self) -> FileRules:
        return self._workspace.file_rules(self._workspace, self._here)

    async def candidates(self, search: Search) -> Found:
        if not rules_mark(self._workspace).exists():
            found = await self._workspace.view.ask(search)
            if not _has_rules(each.entry for each in found.matches):
                return found
        return await self._instructions.search(search)

    async def look_closely(self, entries: list[Entry]) -> bool:
        """For a check, which has no time limit. Return whether these may have changed."""
        if has_rules := _has_rules(entries):
            await self._instructions.look_closely()
        return has_rules

    def verify(self, entry: Entry) -> Ruling:
        live = live_revisions(entry.memory, self.now) or [shown_revision(entry.memory, self.now)]
        if _has_rules([entry]) and (ruling := self._instructions.ruling(entry.memory, live)):
            return ruling
        ruling = self._here.verifier.best_ruling(live)
        self._share(entry, ruling)
        return ruling

    def rule_on(self, revision: Revision) -> Ruling:
        return self._here.verifier.rule_on(revision)

    def rivals_that_hold(
        self, entry: Entry, served: Ruling, others: Sequence[Entry]
    ) -> list[tuple[Entry, Ruling]]:
        """The other sides of the served revision's conflicts, where the code has not settled it."""
        by_id, found = {each.memory.id: each for each in (entry, *others)}, []
        for conflict in entry.conflicts:
            sides = [side for side in conflict.sides if side.revision_id != served.revision.id]
            if len(sides) == 1 and (rival := by_id.get(sides[0].memory_id)):
                revision = rival.memory.revision(sides[0].revision_id)
                if revision and (ruling := self._rival_ruling(rival, revision, entry)):
                    found.append((rival, ruling))
        return found

    def present(self, entry: Entry, ruling: Ruling) -> Memory:
        return checked(entry, ruling, self.now, self._here)

    def verdict_on(self, entry: Entry, *, also: Sequence[Conflict] = ()) -> Memory:
        """`also` holds conflicts that were raised after the entry was read."""
        own = (c for c in also if any(side.memory_id == entry.memory.id for side in c.sides))
        entry = replace(entry, conflicts=tuple(dict.fromkeys((*entry.conflicts, *own))))
        return self.present(entry, self.verify(entry))

    def warning_about(self, entry: Entry | None) -> str | None:
        """For the writer of a memory that no reader here would be served."""
        review = self.verdict_on(entry).review if entry else None
        if review is None:
            sets = entry.memory.revisions[-1].current_evidence if entry else ()
            return _UNTRACKED if any(each.is_withheld for each in sets) else None
        return (
            f"It is stored, but withheld: {review.why}.\n"
            f"Correct it, or if it is true as it stands, confirm it: {review.confirm}"
        )

    def note_use(self, entry: Entry, ruling: Ruling) -> None:
        if self._workspace.caller.is_first_use(
            use_id(ruling.revision, self._workspace.stamp(None))
        ):
            self._decide(Use(revision=ruling.revision), entry)

    async def record(self) -> None:
        """The node publishes these, so that the caller does not wait for the disk."""
        if self._events:
            await self._workspace.view.ask(Record(self._workspace.repo, tuple(self._events)))

    def _rival_ruling(self, rival: Entry, revision: Revision, entry: Entry) -> Ruling | None:
        ruling = self.rule_on(revision) if rival is entry else self.verify(rival)
        return ruling if ruling.is_served and ruling.revision.id == revision.id else None

    def _share(self, entry: Entry, ruling: Ruling) -> None:
        if entry.memory.forgotten:
            return
        for anchor, commit in anchors_to_share(ruling):
            if anchor.captured.uncommitted and self._workspace.is_shared:
                continue  # Or any writer could have a teammate's unfinished lines sent.
            stamp = replace(self._workspace.stamp(None), commit=commit)
            self._events += decide(anchor, entry.memory, stamp)
        if check := check_to_share(entry.memory, ruling, self._here.history, self._here.collector):
            self._decide(check, entry)

    def _decide(self, command: Command, entry: Entry) -> None:
        self._events += decide(command, entry.memory, self._workspace.stamp(self._here.history))


# Give a team the cited lines of an untracked file once they are committed, and not before.


async def share_committed(workspace: Workspace) -> None:
    """Publish the anchors whose lines HEAD now has. What fails is tried again at the next call."""
    history = workspace.repository.history()
    if history is None or not (lines := WithheldLines(history.checkout)).is_due(history):
        return
    here, waiting = Inspection(workspace), list(lines)
    with suppress(LorebusError):
        ids = tuple(each.memory_id for each in waiting)
        found = await workspace.view.ask(Lookup(workspace.repo, workspace.now(), ids))
        for withheld, entries in zip(waiting, found, strict=True):
            if not entries:  # Its event may still be on its way.
                continue
            memory = entries[0].memory
            events = await asyncio.to_thread(list, _anchoring(workspace, here, memory, withheld))
            await workspace.publish([encode(each) for each in events])
            if events or not _is_awaited(memory, withheld):
                lines.remove(withheld)
        lines.note_tried(history)


def _is_awaited(memory: MemoryState, withheld: WithheldSet) -> bool:
    sets = (evidence for revision in memory.revisions for evidence in revision.evidence)
    return not memory.forgotten and any(e.id == withheld.evidence_id for e in sets)


def _anchoring(
    workspace: Workspace, here: Inspection, memory: MemoryState, withheld: WithheldSet
) -> Iterator[Event]:
    """Captured anew from the commit, so that nothing that was edited away before it is sent."""
    if here.history.head is None or memory.forgotten:
        return
    tree = here.history.tree(here.history.head)
    for revision in memory.revisions:
        if any(each.id == withheld.evidence_id for each in revision.evidence):
            finding = examine(tree, withheld.citations, revision.fact)
            places = Parsed(tuple(each.place for each in finding.located), ())
            with suppress(Refused):
                if finding.holds:
                    captured = here.collector.collect(places, sync=revision.sync, tree=tree)
                    share = ShareAnchor(
                        revision=revision, evidence_id=withheld.evidence_id, captured=captured
                    )
                    yield from decide(share, memory, workspace.stamp(here.history))
