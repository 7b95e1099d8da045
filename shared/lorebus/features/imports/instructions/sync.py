"""Keep rules level with the files that they were taken from.

A checkout is served what its own files say. Only committed files on the default branch correct or
retire a rule for everyone, and a reader who may not publish is served the same. The rules are
compared with their files when one of those has changed, and the result is kept until the next
change.
"""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

import msgspec
from msgspec.structs import replace

from lorebus.base.files import keep, kept
from lorebus.checkout.anchors import File, capture
from lorebus.checkout.citations import Parsed
from lorebus.domain import commands
from lorebus.domain.citation import Citation, Place
from lorebus.domain.commands import Captured, Stamp, Statement
from lorebus.domain.decide import decide
from lorebus.domain.events import Event, Replaced
from lorebus.domain.ids import derived_id
from lorebus.domain.state import INSTRUCTION, MemoryState, Revision, Selection
from lorebus.draft import Draft, statement_of
from lorebus.errors import LorebusError, Refused
from lorebus.features.imports.instructions.documents import Documents, governed_folder
from lorebus.features.imports.instructions.named_files import names_in
from lorebus.features.imports.instructions.rule_diff import (
    PlacedRule,
    RuleStatus,
    follows_a_file,
    kept_status,
    sources_of,
    statuses_of_lost,
)
from lorebus.log.codec import Outgoing, encode
from lorebus.memory.verify import rules_mark
from lorebus.memory.workspace import Inspection, Workspace
from lorebus.node_api.questions import ListMemories, Search

MAX_NAMED_FILES = 5
RETIRED = "Its line was deleted from the instructions."

MAX_RULES = 50_000
# A recall publishes this many changes at most, and leaves the rest to the next.
MAX_EVENTS_PER_RECALL = 25
PUBLISH_SECONDS = 2.0
# Publishing is given that time again for each so many.
EVENTS_PER_WAIT = 100

# A file that is renamed most often takes one of these names.
_LIKELY_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md")


class _LastSync(msgspec.Struct, frozen=True, kw_only=True):
    stamp: str = ""
    files: list[str] = []
    # The newest revision of each rule.
    known: frozenset[str] = frozenset()
    # By memory, the rules that were edited or moved here: which revision, and to what.
    changed: dict[str, tuple[str, list[PlacedRule]]] = {}
    # Whether a commit or a push may give something to publish.
    is_waiting: bool = False


class RuleSync:
    """Publishes what has changed in the instruction files, and caches what it found."""

    def __init__(self, workspace: Workspace, here: Inspection) -> None:
        self._workspace, self._here = workspace, here
        self.changes = RuleChanges(workspace, here)
        self._file = self.changes.documents.cache / derived_id("seen", workspace.repo)

    @cached_property
    def last(self) -> _LastSync:
        return kept(self._file, _LastSync) or _LastSync()

    def status(self, memory: MemoryState) -> RuleStatus | None:
        """Read a rule's status from its files. Return None if this checkout does not give it."""
        if found := kept_status(self.changes.documents, memory):
            return found
        revision_id, written = self.last.changed.get(memory.id, ("", []))
        written = [w for w in written if w.rule in self.changes.documents.document(w.path).rules]
        revision = memory.revision(revision_id)
        if not (written and revision):
            return None
        is_moved = any(each.text_key == written[0].key for each in memory.revisions)
        return RuleStatus("moved" if is_moved else "edited", memory, revision, written)

    def knows(self, memories: Iterable[MemoryState]) -> bool:
        return all(each.revisions[-1].id in self.last.known for each in memories)

    async def catch_up(self) -> None:
        """Sync if a file has changed. Where no rule was ever met, this costs one `stat`."""
        last = self.last
        if self.changes.mark.exists() and last.stamp != await asyncio.to_thread(self._stamp, last):
            await self.sync(MAX_EVENTS_PER_RECALL)

    async def _stored_rules(self) -> list[MemoryState]:
        """List the rules in the order in which they were imported."""
        repo, now = self._workspace.repo, self._workspace.now()
        tagged = Selection(tags=(INSTRUCTION,))
        search = Search(repo, now, limit=MAX_RULES, selection=tagged, is_briefing=True)
        memories = (each.entry.memory for each in (await self._workspace.view.ask(search)).matches)
        return sorted(filter(follows_a_file, memories), key=lambda each: each.ordinal)

    async def sync(self, most_events: int = MAX_RULES) -> None:
        """Compare the rules with their files, and publish what this checkout may."""
        rules = await self._stored_rules()
        files = list(dict.fromkeys(path for each in rules for path in sources_of(each)))
        if rules and not self.changes.mark.exists():
            keep(self.changes.mark, "")
        before = self._versions(files)
        statuses = await self._statuses(rules)
        unrecorded = list(filter(self.changes.is_unrecorded, statuses))
        events, has_more = await asyncio.to_thread(self._events, unrecorded, most_events)
        is_published = bool(events) and await self._publish(events)
        changed = [each for each in statuses if each.what in ("moved", "edited")]
        self.last = _LastSync(
            files=list(dict.fromkeys([*files, *(w.path for f in changed for w in f.written)])),
            known=frozenset(each.revisions[-1].id for each in rules),
            changed={each.memory.id: (each.revision.id, list(each.written)) for each in changed},
            is_waiting=bool(unrecorded),
        )
        if before == self._versions(files) and not (is_published and has_more):
            stamp = await asyncio.to_thread(self._stamp, self.last)
            self.last = replace(self.last, stamp=stamp)
        keep(self._file, self.last)

    async def _statuses(self, rules: Sequence[MemoryState]) -> list[RuleStatus]:
        """Tell what became of each rule. Only an edit needs the forgotten ones fetched too."""
        statuses = await asyncio.to_thread(self.changes.statuses, rules, ())
        if all(each.what != "edited" for each in statuses):
            return statuses
        question = ListMemories(self._workspace.repo, self._workspace.now(), dead_rules_too=True)
        ids, entries = {each.id for each in rules}, await self._workspace.view.ask(question)
        others = [e.memory for e in entries if e.memory.id not in ids and follows_a_file(e.memory)]
        return await asyncio.to_thread(self.changes.statuses, rules, others)

    def _events(self, unrecorded: list[RuleStatus], most: int) -> tuple[list[Outgoing], bool]:
        events: list[Outgoing] = []
        for status in filter(self.changes.speaks_for_default, unrecorded):
            if len(events) >= most:
                return events, True
            if status.what != "deleted" or status.memory.default_commit:
                with suppress(Refused):
                    events += map(encode, self.changes.events(status))
        return events, False

    async def _publish(self, events: list[Outgoing]) -> bool:
        with suppress(LorebusError, TimeoutError):
            async with asyncio.timeout(PUBLISH_SECONDS * (1 + len(events) // EVENTS_PER_WAIT)):
                await self._workspace.publish(events)
            return True
        return False

    def _stamp(self, last: _LastSync) -> str:
        history = self._here.history
        tips = (history.head, history.default_tip) if last.is_waiting else ()
        return derived_id(self._versions(last.files), *map(str, tips))

    def _versions(self, files: list[str]) -> str:
        versions = []
        for path in (*files, *_LIKELY_FILES, str(self.changes.mark)):
            with suppress(OSError, ValueError):
                found = (self._here.tree.root / path).stat()
                versions.append((path, found.st_ctime_ns, found.st_size, found.st_ino))
        return repr(versions)


class RuleChanges:
    """Compares stored rules with this checkout's files, and makes the events. It reads files."""

    def __init__(self, workspace: Workspace, here: Inspection) -> None:
        self.mark, self.documents = rules_mark(workspace), documents_of(workspace, here)
        self._workspace, self._here, self._history = workspace, here, here.history

    def statuses(
        self, rules: Sequence[MemoryState], others: Sequence[MemoryState]
    ) -> list[RuleStatus]:
        """Tell what became of each rule. `others` are the memories that follow no file now."""
        kept = {each.id: status for each in rules if (status := kept_status(self.documents, each))}
        lost = [each for each in rules if each.id not in kept]
        stayed = [*others, *(each.memory for each in kept.values())]
        found = statuses_of_lost(self.documents, lost, stayed, self._was_here) if lost else []
        return [*kept.values(), *found]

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
            return decide(commands.Forget(reason=RETIRED), status.memory, stamp)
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
        for name in names_in(written.rule.fact):
            places = name.places(governed_folder(written.path))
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
