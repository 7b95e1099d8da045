"""Compare the stored rules with this checkout's files, and make the events that follow."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from lorebus.domain import commands
from lorebus.domain.citation import Citation, Place
from lorebus.domain.commands import Captured, Stamp, Statement
from lorebus.domain.decide import decide
from lorebus.domain.events import Event, Replaced
from lorebus.domain.ids import derived_id
from lorebus.domain.state import INSTRUCTION, MemoryState, Revision
from lorebus.draft import Draft, statement_of
from lorebus.errors import Refused
from lorebus.evidence.anchoring import File, capture
from lorebus.evidence.parsing import Parsed
from lorebus.flows.verifying import rules_mark
from lorebus.flows.workspace import Inspection, Workspace
from lorebus.sources.instructions import governed_folder
from lorebus.sources.names import names_in
from lorebus.sources.rulebook import Fate, Written, fates_of_lost, sources_of, standing
from lorebus.sources.shelf import Shelf

MAX_NAMED_FILES = 5
RETIRED = "Its line was deleted from the instructions."


class Survey:
    """Blocking."""

    def __init__(self, workspace: Workspace, here: Inspection) -> None:
        self.cache = workspace.home.cache / "instructions" / workspace.checkout.id
        self.mark = rules_mark(workspace)
        self.shelf = Shelf(here.tree, self.cache)
        self._workspace, self._here, self._history = workspace, here, here.history

    def fates(self, rules: Sequence[MemoryState], others: Sequence[MemoryState]) -> list[Fate]:
        """`others` are the memories that follow no file, or no longer."""
        kept = {each.id: fate for each in rules if (fate := standing(self.shelf, each))}
        lost = [each for each in rules if each.id not in kept]
        stayed = [*others, *(each.memory for each in kept.values())]
        found = fates_of_lost(self.shelf, lost, stayed, self._was_here) if lost else []
        return [*kept.values(), *found]

    def is_news(self, fate: Fate) -> bool:
        """Whether the default branch would have something to tell, if this were it."""
        is_recorded = fate.memory.default_revision == fate.revision.id and not fate.revision.stale
        return fate.what != "kept" or not is_recorded

    def speaks_for_default(self, fate: Fate) -> bool:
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

    def events(self, fate: Fate) -> list[Event]:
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

    def restatements(self, fate: Fate) -> Iterator[Event]:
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

    def statement(self, written: Written, tags: Sequence[str] = ()) -> Statement:
        rule, tags = written.rule, (INSTRUCTION, *tags)
        draft = Draft(rule.fact, rule.subject, paths=written.globs, tags=tags, kind=rule.kind)
        return statement_of(replace(draft, origin=INSTRUCTION), self._workspace.now())

    def captured(self, written: Written) -> Captured:
        """Its own lines, and then the files that it names."""
        own = self._here.collector.collect(Parsed((written.place,), ()), sync=False)
        named = list(dict.fromkeys(self._named(written)))[:MAX_NAMED_FILES]
        return replace(own, citations=(*own.citations, *(c for p in named for c in self._cite(p))))

    def _named(self, written: Written) -> Iterator[Place]:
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

    def _correction(self, fate: Fate, stamp: Stamp) -> list[Event]:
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
