"""Keep rules level with the files that they were taken from.

A checkout is served what its own files say. Only committed files on the default branch correct or
retire a rule for everyone, and a reader who may not publish is served the same. The rules are
surveyed when one of those files has changed, and what was found is kept until the next change.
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
from lorebus.node_api.questions import ListMemories, Match, Search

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


# Compare the stored rules with this checkout's files, and make the events that follow.


class RuleDiff:
    """Blocking."""

    def __init__(self, workspace: Workspace, here: Inspection) -> None:
        self.cache = workspace.home.cache / "instructions" / workspace.checkout.id
        self.mark = rules_mark(workspace)
        self.shelf = Documents(here.tree, self.cache)
        self._workspace, self._here, self._history = workspace, here, here.history

    def fates(
        self, rules: Sequence[MemoryState], others: Sequence[MemoryState]
    ) -> list[RuleStatus]:
        """`others` are the memories that follow no file, or no longer."""
        kept = {each.id: fate for each in rules if (fate := kept_status(self.shelf, each))}
        lost = [each for each in rules if each.id not in kept]
        stayed = [*others, *(each.memory for each in kept.values())]
        found = statuses_of_lost(self.shelf, lost, stayed, self._was_here) if lost else []
        return [*kept.values(), *found]

    def is_news(self, fate: RuleStatus) -> bool:
        """Whether the default branch would have something to tell, if this were it."""
        is_recorded = fate.memory.default_revision == fate.revision.id and not fate.revision.stale
        return fate.what != "kept" or not is_recorded

    def speaks_for_default(self, fate: RuleStatus) -> bool:
        history = self._history
        paths = (*sources_of(fate.memory), *(each.path for each in fate.written))
        return (
            history.is_on_default
            and history.descends(history.head, ancestor=fate.memory.default_commit)
            and history.is_committed(tuple(dict.fromkeys(paths)))
        )

    def is_only_here(self, memory: MemoryState) -> bool:
        """Whether it came from this working tree and branch, and has gone nowhere else."""
        here = (self._history.checkout.id, self._history.branch)
        sets = (each for revision in memory.revisions for each in revision.evidence)
        return not memory.default_commit and all((e.checkout, e.branch) == here for e in sets)

    def events(self, fate: RuleStatus) -> list[Event]:
        """An edit may be told from anywhere. The rest is for the default branch to tell."""
        stamp = self._workspace.stamp(self._history)
        if fate.what == "edited":
            return self._correction(fate, stamp)
        if fate.what == "deleted":
            stamp = replace(stamp, id=derived_id("retired", fate.memory.id))
            return decide(commands.Forget(reason=RETIRED), fate.memory, stamp)
        captured = self.captured(fate.written[0]) if fate.what == "moved" else Captured()
        check = commands.ShareCheck(
            revision=fate.revision,
            evidence_id=next((e.id for e in fate.revision.current_evidence), fate.revision.id),
            holds=True,
            captured=replace(captured, default_commit=self._history.head),
        )
        return decide(check, fate.memory, stamp)

    def restatements(self, fate: RuleStatus) -> Iterator[Event]:
        """For each file that gives the rule at lines that are not recorded."""
        for written in {each.path: each for each in reversed(fate.written)}.values():
            if written.place not in fate.revision.places:
                sets = (e for e in fate.revision.current_evidence if e.paths[0] == written.path)
                restate = commands.Restate(
                    revision=fate.revision,
                    statement=Statement(fact=fate.revision.fact),
                    captured=replace(self.captured(written), default_commit=None),
                    replaces=tuple(Replaced(each.id, held=True) for each in sets),
                )
                yield from decide(restate, fate.memory, self._workspace.stamp(self._history))

    def statement(self, written: PlacedRule, tags: Sequence[str] = ()) -> Statement:
        rule, tags = written.rule, (INSTRUCTION, *tags)
        draft = Draft(rule.fact, rule.subject, paths=written.globs, tags=tags, kind=rule.kind)
        return statement_of(replace(draft, origin=INSTRUCTION), self._workspace.now())

    def captured(self, written: PlacedRule) -> Captured:
        """Its own lines, and then the files that it names."""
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

    def _correction(self, fate: RuleStatus, stamp: Stamp) -> list[Event]:
        """It follows the newest revision, so that the edits of two branches are no conflict."""
        written, newest = fate.written[0], fate.memory.revisions[-1]
        seen_at = self._history.head if self.speaks_for_default(fate) else None
        statement = self.statement(written, fate.revision.tags)
        correct = commands.Correct(
            revision=newest,
            statement=replace(statement, reason=fate.revision.reason),
            captured=replace(self.captured(written), default_commit=seen_at),
            still_held=False,
        )
        stamp = replace(stamp, id=derived_id("edited", newest.id, written.key))
        return decide(correct, fate.memory, stamp)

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
    def __init__(self, workspace: Workspace, here: Inspection) -> None:
        self._workspace, self._here = workspace, here
        self.survey = RuleDiff(workspace, here)
        self._file = self.survey.cache / derived_id("seen", workspace.repo)

    @cached_property
    def seen(self) -> _LastSync:
        return kept(self._file, _LastSync) or _LastSync()

    def fate(self, memory: MemoryState) -> RuleStatus | None:
        """Blocking. None if this checkout does not give the rule."""
        if found := kept_status(self.survey.shelf, memory):
            return found
        revision_id, written = self.seen.changed.get(memory.id, ("", []))
        written = [w for w in written if w.rule in self.survey.shelf.document(w.path).rules]
        revision = memory.revision(revision_id)
        if not (written and revision):
            return None
        is_moved = any(each.text_key == written[0].key for each in memory.revisions)
        return RuleStatus("moved" if is_moved else "edited", memory, revision, written)

    def knows(self, memories: Iterable[MemoryState]) -> bool:
        return all(each.revisions[-1].id in self.seen.known for each in memories)

    async def catch_up(self) -> None:
        """Where no rule was ever met, this costs one look for a file."""
        seen = self.seen
        if self.survey.mark.exists() and seen.stamp != await asyncio.to_thread(self._stamp, seen):
            await self.look(MAX_EVENTS_PER_RECALL)

    async def rules(self) -> list[Match]:
        """In the order in which they were taken in."""
        workspace, tagged = self._workspace, Selection(tags=(INSTRUCTION,))
        search = Search(
            workspace.repo, workspace.now(), limit=MAX_RULES, selection=tagged, steady=True
        )
        matches = (await workspace.view.ask(search)).matches
        rules = (each for each in matches if follows_a_file(each.entry.memory))
        return sorted(rules, key=lambda each: each.entry.memory.ordinal)

    async def look(self, most_told: int = MAX_RULES) -> None:
        """Survey the rules, and publish what this checkout may tell."""
        rules = [each.entry.memory for each in await self.rules()]
        files = list(dict.fromkeys(path for each in rules for path in sources_of(each)))
        if rules and not self.survey.mark.exists():
            keep(self.survey.mark, "")
        before = self._versions(files)
        fates = await self._fates(rules)
        news = list(filter(self.survey.is_news, fates))
        events, has_more = await asyncio.to_thread(self._events, news, most_told)
        is_told = bool(events) and await self._publish(events)
        changed = [each for each in fates if each.what in ("moved", "edited")]
        self.seen = _LastSync(
            files=list(dict.fromkeys([*files, *(w.path for f in changed for w in f.written)])),
            known=frozenset(each.revisions[-1].id for each in rules),
            changed={each.memory.id: (each.revision.id, list(each.written)) for each in changed},
            is_waiting=bool(news),
        )
        if before == self._versions(files) and not (is_told and has_more):
            stamp = await asyncio.to_thread(self._stamp, self.seen)
            self.seen = msgspec.structs.replace(self.seen, stamp=stamp)
        keep(self._file, self.seen)

    async def _fates(self, rules: Sequence[MemoryState]) -> list[RuleStatus]:
        """Only an edit needs the forgotten memories, which the search does not find."""
        fates = await asyncio.to_thread(self.survey.fates, rules, ())
        if all(each.what != "edited" for each in fates):
            return fates
        question = ListMemories(self._workspace.repo, self._workspace.now(), dead_rules_too=True)
        ids, entries = {each.id for each in rules}, await self._workspace.view.ask(question)
        others = [e.memory for e in entries if e.memory.id not in ids and follows_a_file(e.memory)]
        return await asyncio.to_thread(self.survey.fates, rules, others)

    def _events(self, news: list[RuleStatus], most: int) -> tuple[list[Outgoing], bool]:
        events: list[Outgoing] = []
        for fate in filter(self.survey.speaks_for_default, news):
            if len(events) >= most:
                return events, True
            if fate.what != "deleted" or fate.memory.default_commit:
                with suppress(Refused):
                    events += map(encode, self.survey.events(fate))
        return events, False

    async def _publish(self, events: list[Outgoing]) -> bool:
        with suppress(LorebusError, TimeoutError):
            async with asyncio.timeout(PUBLISH_SECONDS * (1 + len(events) // EVENTS_PER_WAIT)):
                await self._workspace.publish(events)
            return True
        return False

    def _stamp(self, seen: _LastSync) -> str:
        history = self._here.history
        tips = (history.head, history.default_tip) if seen.is_waiting else ()
        return derived_id(self._versions(seen.files), *map(str, tips))

    def _versions(self, files: list[str]) -> str:
        versions = []
        for path in (*files, *_LIKELY_FILES, str(self.survey.mark)):
            with suppress(OSError, ValueError):
                status = (self._here.tree.root / path).stat()
                versions.append((path, status.st_ctime_ns, status.st_size, status.st_ino))
        return repr(versions)
