"""Find what has changed between the stored rules and a checkout's files, and make the events.

Each event has an id that derives from what it says, so two who follow one edit publish it once.
"""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count

from msgspec.structs import replace

from lorebus.checkout.anchors import File, capture
from lorebus.checkout.citations import Parsed
from lorebus.domain import commands
from lorebus.domain.citation import Citation, Place
from lorebus.domain.commands import Captured, Stamp, Statement
from lorebus.domain.decide import created, decide, decide_fact
from lorebus.domain.events import Event, MemoryCreated, MemoryForgotten, Replaced
from lorebus.domain.expiry import live_revisions
from lorebus.domain.ids import derived_id
from lorebus.domain.state import INSTRUCTION, MemoryState, Revision, RevisionRef, Selection
from lorebus.draft import Draft, statement_of
from lorebus.errors import Refused
from lorebus.features.imports.instructions.documents import (
    Documents,
    PlacedRule,
    ScopedFile,
    governed_folder,
)
from lorebus.features.imports.instructions.rule_diff import (
    RuleDiff,
    RuleStatus,
    Unwanted,
    follows_a_file,
    kept_status,
    sources_of,
)
from lorebus.language.references import places_in
from lorebus.log.codec import encode, read_event
from lorebus.memory.compare import compare
from lorebus.memory.known import KnownMemories
from lorebus.memory.verify import rules_mark
from lorebus.memory.workspace import Inspection, Workspace
from lorebus.node_api.questions.log import GetRetractions, LogFilter, ReadLog
from lorebus.node_api.questions.lookup import ListMemories
from lorebus.node_api.questions.search import Probe, Search

MAX_RULES = 50_000
MAX_NAMED_FILES = 5
RETIRED = "Its line was deleted from the instructions."
JOINED = "Its words are part of another rule of the instructions."


class RuleChanges:
    """Call `compare` first. The plain methods read files, so call them in a thread."""

    def __init__(self, workspace: Workspace, here: Inspection) -> None:
        self.mark, self.documents = rules_mark(workspace), documents_of(workspace, here)
        # The live rules in the order of their import, and the files that were read.
        self.rules: list[MemoryState] = []
        self.files: list[ScopedFile] = []
        self._workspace, self._here, self._history = workspace, here, here.history
        self._known = KnownMemories([], workspace.now())
        self._spent_ids: set[str] = set()

    async def compare(self, named: Sequence[str] = ()) -> RuleDiff:
        """Read the instruction files, these too, and those that rules have come from."""
        repo, now, view = self._workspace.repo, self._workspace.now(), self._workspace.view
        tagged = Selection(tags=(INSTRUCTION,))
        search = Search(repo, now, limit=MAX_RULES, selection=tagged, is_briefing=True)
        memories = [each.entry.memory for each in (await view.ask(search)).matches]
        present, unwanted = await asyncio.to_thread(self._read, memories, named), Unwanted()
        if {w.key for w in present} - {each.revisions[-1].text_key for each in self.rules}:
            # All from one answer, or a rule that another stores meanwhile would be stored again.
            entries = await view.ask(ListMemories(repo, now, dead_rules_too=True))
            self._known = KnownMemories([each.memory for each in entries], now)
            present = await asyncio.to_thread(self._read, self._known.memories, named)
            unwanted = await self._unwanted({each.key for each in present})
        ways = (self.rules, unwanted, self._was_here)
        return await asyncio.to_thread(RuleDiff, self.documents, present, *ways)

    @property
    def was_imported(self) -> bool:
        return bool(self.rules) or any(map(follows_a_file, self._known.memories))

    def _read(self, memories: Sequence[MemoryState], named: Sequence[str]) -> list[PlacedRule]:
        documents, now = self.documents, self._workspace.now()
        rules = (each for each in memories if follows_a_file(each) and live_revisions(each, now))
        self.rules = sorted(rules, key=lambda each: each.ordinal)
        found = documents.with_imports([*documents.found(), *named])
        files = {each.path: each for each in found if isinstance(each, ScopedFile)}
        for memory in self.rules:
            # A person's correction may cite any file, so a later one counts if it gives the rule.
            first, *later = sources_of(memory)
            status = kept_status(documents, memory) if set(later) - files.keys() else None
            for path in (first, *(each.path for each in (status.written if status else ()))):
                if path not in files and documents.may_read(path):
                    globs = documents.document(path).globs_for(memory.revisions[-1])
                    files[path] = ScopedFile(path, globs)
        self.files = list(files.values())
        return documents.rules_of(self.files)

    async def _unwanted(self, keys: set[str]) -> Unwanted:
        """Sort the dead rules. One that went with its line comes back with it."""
        forgotten, retired, live = [], [], {each.id for each in self.rules}
        dead = [m for m in self._known.memories if follows_a_file(m) and m.id not in live]
        retirements = await self._retirements() if dead else {}
        for memory in dead:
            went = retirements.get(memory.id)
            is_given = not keys.isdisjoint(each.text_key for each in memory.revisions)
            if went is None:
                forgotten.append(memory)
            elif is_given and went.commit and not self._history.contains(went.commit):
                retired.append(memory)
        retractions = await self._workspace.view.ask(GetRetractions(self._workspace.repo))
        self._spent_ids = retractions.erased | retractions.undone
        erased = (f for each in retractions.tombstones.values() for f in each.event.fingerprints)
        return Unwanted(forgotten, retired, frozenset(erased))

    async def _retirements(self) -> dict[str, MemoryForgotten]:
        """Return the events by which rules went with their lines, and not by a person's word."""
        question = ReadLog(self._workspace.repo, LogFilter(types=("memory-forgotten",)))
        rows = (await self._workspace.view.ask(question)).rows
        events = (read_event(row.message.data) for row in rows if row.disposition == "applied")
        first = {e.memory_id: e for e in reversed(list(events)) if isinstance(e, MemoryForgotten)}
        return {id: event for id, event in first.items() if event.reason in (RETIRED, JOINED)}

    def is_unrecorded(self, status: RuleStatus) -> bool:
        """Whether there would be something to publish, if this were the default branch."""
        is_default = status.memory.default_revision == status.revision.id
        return status.what != "kept" or not is_default or bool(status.revision.stale)

    def speaks_for_default(self, status: RuleStatus) -> bool:
        history = self._history
        paths = (*sources_of(status.memory), *(each.path for each in status.written))
        return (
            history.is_on_default
            and history.descends(history.head, ancestor=status.memory.default_commit)
            and history.is_committed(tuple(dict.fromkeys(paths)))
        )

    def is_as_on_default(self, path: str) -> bool:
        """Whether a file is as the default branch has it, and no rule has seen a later one."""
        history, rules = self._history, (m for m in self.rules if path in sources_of(m))
        commits = {each.default_commit for each in rules} - {None}
        return history.is_as_in(history.default_tip, (path,)) and all(
            map(history.contains, commits)
        )

    def is_only_here(self, memory: MemoryState) -> bool:
        """Whether it came from this working tree and branch, and has gone nowhere else."""
        here = (self._history.checkout.id, self._history.branch)
        sets = (each for revision in memory.revisions for each in revision.evidence)
        return not memory.default_commit and all((e.checkout, e.branch) == here for e in sets)

    def events(self, status: RuleStatus) -> list[Event]:
        """Make a change's events. Only the default branch may publish any but an edit's."""
        stamp = self._workspace.stamp(self._history)
        if status.what == "edited":
            return self._correction(status, stamp)
        if status.what == "deleted":
            stamp = replace(stamp, id=derived_id("retired", status.memory.id))
            reason = JOINED if status.written else RETIRED
            return decide(commands.Forget(reason=reason), status.memory, stamp)
        captured = self.captured(status.written[0]) if status.what == "moved" else Captured()
        check = commands.ShareCheck(
            revision=status.revision,
            evidence_id=next((e.id for e in status.revision.current_evidence), status.revision.id),
            holds=True,
            captured=replace(captured, default_commit=self._history.head),
        )
        return decide(check, status.memory, stamp)

    def restatements(self, status: RuleStatus) -> Iterator[Event]:
        """Restate the rule for each file that gives it at lines that are not recorded."""
        for written in {each.path: each for each in reversed(status.written)}.values():
            if written.place not in status.revision.places:
                sets = (e for e in status.revision.current_evidence if e.paths[0] == written.path)
                restate = commands.Restate(
                    revision=status.revision,
                    statement=Statement(fact=status.revision.fact),
                    captured=replace(self.captured(written), default_commit=None),
                    replaces=tuple(Replaced(each.id, held=True) for each in sets),
                )
                yield from decide(restate, status.memory, self._workspace.stamp(self._history))

    def creation(
        self, written: PlacedRule, captured: Captured, *, dedupe: bool = True
    ) -> MemoryCreated:
        stamp = self._workspace.stamp(self._history)
        ids = (derived_id("rule", written.key, str(n)) for n in count())
        free = (each for each in ids if not (self._known.has_id(each) or each in self._spent_ids))
        statement = self.statement(written)
        remember = commands.Remember(
            statement=statement, captured=captured, pin=True, mergeable=False
        )
        return created(remember, replace(stamp, id=next(free)) if dedupe else stamp)

    async def raise_conflicts(self, new: Sequence[MemoryState]) -> set[str]:
        """Raise the conflicts of new rules with what was learnt, and return those rules' ids."""
        if not new or all(map(follows_a_file, self._known.memories)):
            return set()
        probes = [Probe.of_stored(each.id, each.revisions[0]) for each in new]
        comparison = await compare(self._workspace, probes)
        stamp = self._workspace.stamp(self._history)
        decisions = [
            decide_fact(
                commands.Recompare(RevisionRef(memory.id, memory.id)),
                [each.neighbour for each in near if not follows_a_file(each.entry.memory)],
                stamp,
            )
            for memory, near in zip(new, comparison.related, strict=True)
        ]
        await self._workspace.publish([encode(e) for each in decisions for e in each.events])
        return {each.memory_id for each in decisions if each.outcome == "conflict"}

    def statement(self, written: PlacedRule, tags: Sequence[str] = ()) -> Statement:
        rule, tags = written.rule, (INSTRUCTION, *tags)
        draft = Draft(rule.fact, rule.subject, paths=written.globs, tags=tags, kind=rule.kind)
        return statement_of(replace(draft, origin=INSTRUCTION), self._workspace.now())

    def captured(self, written: PlacedRule) -> Captured:
        """Capture a rule's own lines, and then the files that it names."""
        own = self._here.collector.collect(Parsed((written.place,), ()), sync=False)
        named = list(dict.fromkeys(self._named(written)))[:MAX_NAMED_FILES]
        return replace(own, citations=(*own.citations, *(c for p in named for c in self._cite(p))))

    def _named(self, written: PlacedRule) -> Iterator[Place]:
        tree = self._here.tree
        for places in places_in(written.rule.text, governed_folder(written.path)):
            place = next((each for each in places if tree.exists(each.path)), None)
            if place and place.path != written.path and type(tree.file(place.path)) is File:
                yield place

    def _cite(self, place: Place) -> tuple[Citation, ...]:
        for each in dict.fromkeys((place, Place(place.path))):
            with suppress(Refused):  # Its lines are out of date, or git ignores it.
                return capture(self._here.tree, [each])
        return ()

    def _correction(self, status: RuleStatus, stamp: Stamp) -> list[Event]:
        """Correct the newest revision, so that the edits of two branches are no conflict."""
        written, newest = status.written[0], status.memory.revisions[-1]
        seen_at = self._history.head if self.speaks_for_default(status) else None
        statement = self.statement(written, status.revision.tags)
        correct = commands.Correct(
            revision=newest,
            statement=replace(statement, reason=status.revision.reason),
            captured=replace(self.captured(written), default_commit=seen_at),
            still_held=False,
        )
        stamp = replace(stamp, id=derived_id("edited", newest.id, written.key))
        return decide(correct, status.memory, stamp)

    def _was_here(self, memory: MemoryState) -> Revision | None:
        live = [each for each in reversed(memory.revisions) if not each.retired]
        if self.is_only_here(memory):
            return next(iter(live), None)
        if self._history.contains(memory.default_commit):
            live.sort(key=lambda each: each.id != memory.default_revision)
        for revision in live:
            own = (replace(each, citations=each.citations[:1]) for each in revision.evidence)
            if any(self._here.verifier.belongs(each, revision) for each in own):
                return revision
        return None


def documents_of(workspace: Workspace, here: Inspection) -> Documents:
    return Documents(here.tree, workspace.home.cache / "instructions" / workspace.checkout.id)
