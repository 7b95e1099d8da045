"""Import instruction files: new rules, and what became of those that were imported before.

Rules are matched by their exact words, since each follows its own line. So they merge with no
paraphrase, and conflict only with what was learnt.
"""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from lorebus.base.files import keep
from lorebus.checkout.withheld import was_tracked
from lorebus.domain.events import Event, MemoryEvent, Receipt
from lorebus.domain.evolve import begin, evolve
from lorebus.domain.state import MemoryState
from lorebus.errors import Refused, Unavailable
from lorebus.features.imports.instructions.documents import PlacedRule, ScopedFile, SkippedFile
from lorebus.features.imports.instructions.rule_changes import RuleChanges
from lorebus.features.imports.instructions.rule_diff import RuleDiff, RuleStatus, sources_of
from lorebus.features.imports.items import LEFT_OUT, Imported, Outcome
from lorebus.log.codec import Outgoing, encode
from lorebus.memory.workspace import Inspection, Workspace

_WRITES = ("created", "corrected", "retired")
_TURNED_DOWN = "It was forgotten, or lost a conflict. Reword the line to bring it back."


class RuleImport:
    def __init__(self, workspace: Workspace, here: Inspection) -> None:
        self._workspace, self._here = workspace, here
        self._changes = RuleChanges(workspace, here)
        self._events: list[Outgoing] = []
        self._new: list[MemoryState] = []

    async def run(
        self, files: list[str], *, is_whole: bool, dedupe: bool, dry_run: bool
    ) -> list[Imported]:
        """Import these files. With `is_whole`, retire the rules of files that are gone, too."""
        found = await asyncio.to_thread(self._changes.documents.with_imports, files)
        if self._workspace.is_shared:
            found = await asyncio.to_thread(lambda: list(map(self._if_tracked, found)))
        read = [each for each in found if isinstance(each, ScopedFile)]
        if dedupe:
            diff, paths = await self._changes.compare(files), {each.path for each in read}
            results = await asyncio.to_thread(lambda: list(self._import(diff, paths, is_whole)))
        else:
            written = self._changes.documents.rules_of(read)
            results = await asyncio.to_thread(lambda: [self._store([w], False) for w in written])
        if self._events and not dry_run:
            if (await self._workspace.publish(self._events)).is_queued:
                results = [replace(r, queued=r.outcome in _WRITES) for r in results]
            keep(self._changes.mark, "")
            with suppress(Unavailable):
                ids = await self._changes.raise_conflicts(self._new)
                results = [replace(r, outcome="conflict") if r.id in ids else r for r in results]
        order = {each.path: n for n, each in enumerate(found)}
        results += self._left_out(found)
        return sorted(results, key=lambda r: (order.get(r.path, len(order)), r.line or 0))

    def _if_tracked(self, file: ScopedFile | SkippedFile) -> ScopedFile | SkippedFile:
        """Skip an untracked file: a rule is its very line, which a team gets once committed."""
        history = self._here.history
        if isinstance(file, SkippedFile) or was_tracked(history, history.head, file.path):
            return file
        return SkippedFile(file.path, None, "git does not track it. Commit it, and import again.")

    def _left_out(self, found: list[ScopedFile | SkippedFile]) -> Iterator[Imported]:
        for each in found:
            if isinstance(each, SkippedFile):
                yield Imported(each.path, each.line, "skipped", None, each.why)
            else:
                document = self._changes.documents.document(each.path)
                for line, why in document.faults:
                    yield Imported(each.path, line, "refused", None, why)
                for line, why in document.left_out:
                    yield Imported(each.path, line, "skipped", None, LEFT_OUT + why + ".")

    def _import(self, diff: RuleDiff, paths: set[str], is_whole: bool) -> Iterator[Imported]:
        def within(places: Sequence[PlacedRule]) -> list[PlacedRule]:
            return [each for each in places if each.path in paths]

        for status in diff.statuses:
            places = within(status.written)
            if places or is_whole or not paths.isdisjoint(sources_of(status.memory)):
                yield from self._follow(status, places)
        for given, memory in diff.turned_down:
            memory_id = memory.id if memory else None
            results = (_result(each, "skipped", memory_id) for each in within(given))
            yield from (replace(each, error=_TURNED_DOWN) for each in results)
        for done, places in enumerate(filter(None, map(within, diff.new.values()))):
            self._workspace.caller.progress("Importing", done, len(diff.new))
            yield (first := self._store(places, True))
            yield from _again(first, places[1:])

    def _follow(self, status: RuleStatus, places: list[PlacedRule]) -> Iterator[Imported]:
        changes, memory = self._changes, status.memory
        is_for_all = changes.is_unrecorded(status) and changes.speaks_for_default(status)
        if status.what == "deleted":
            yield self._retire(status, is_for_all or changes.is_only_here(memory))
            return
        places = places or list(status.written)
        try:
            events = changes.events(status) if is_for_all or status.what == "edited" else []
            memory = _evolved(memory, events)
            revision = memory.revisions[-1] if status.what == "edited" else status.revision
            self._add(
                [*events, *changes.restatements(RuleStatus("kept", memory, revision, places))]
            )
            first = _result(places[0], "corrected" if status.what == "edited" else "reinforced")
        except Refused as refusal:
            first = replace(_result(places[0], "refused"), error=str(refusal))
        yield (first := replace(first, id=memory.id))
        yield from _again(first, places[1:])

    def _retire(self, status: RuleStatus, may_publish: bool) -> Imported:
        path, memory_id = sources_of(status.memory)[0], status.memory.id
        if may_publish:
            self._add(self._changes.events(status))
            return Imported(path, None, "retired", memory_id, None, fact=status.revision.fact)
        what = "is part of another here" if status.written else "was deleted here"
        why = f"A rule {what}. It is forgotten once the default branch has lost it too."
        return Imported(path, None, "skipped", memory_id, why, fact=status.revision.fact)

    def _store(self, places: list[PlacedRule], dedupe: bool) -> Imported:
        try:
            captured = self._changes.captured(places[0])
            creation = self._changes.creation(places[0], captured, dedupe=dedupe)
            memory = begin(creation, Receipt("", creation.at), 0)
            status = RuleStatus("kept", memory, memory.revisions[0], places)
            self._add([creation, *self._changes.restatements(status)])
        except Refused as refusal:
            return replace(_result(places[0], "refused"), error=str(refusal))
        self._new.append(memory)
        return _result(places[0], "created", memory.id)

    def _add(self, events: Sequence[Event]) -> None:
        self._events += [encode(each) for each in events]


def _evolved(memory: MemoryState, events: Sequence[Event]) -> MemoryState:
    for event in events:
        if isinstance(event, MemoryEvent):
            memory = evolve(memory, event, Receipt("", event.at))
    return memory


def _result(written: PlacedRule, outcome: Outcome, memory_id: str | None = None) -> Imported:
    rule = written.rule
    return Imported(written.path, rule.start, outcome, memory_id, None, fact=rule.fact)


def _again(first: Imported, places: list[PlacedRule]) -> Iterator[Imported]:
    """Return the results for the same rule in other places."""
    outcome: Outcome = "refused" if first.error else "reinforced"
    return (replace(_result(each, outcome, first.id), error=first.error) for each in places)
