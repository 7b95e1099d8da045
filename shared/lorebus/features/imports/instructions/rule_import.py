"""Import instruction files: new rules, and what became of those that were imported before.

Rules are matched by their exact words, since each follows its own line. So they merge with no
paraphrase, and conflict only with what was learnt.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count

from msgspec.structs import replace

from lorebus.base.files import keep
from lorebus.checkout.withheld import was_tracked
from lorebus.domain import commands
from lorebus.domain.decide import created, decide_fact
from lorebus.domain.events import Event, MemoryEvent, MemoryForgotten, Receipt
from lorebus.domain.evolve import begin, evolve
from lorebus.domain.expiry import live_revisions
from lorebus.domain.ids import derived_id
from lorebus.domain.state import MemoryState, RevisionRef
from lorebus.errors import Refused, Unavailable
from lorebus.features.imports.instructions.documents import ScopedFile, SkippedFile
from lorebus.features.imports.instructions.rule_diff import (
    PlacedRule,
    RuleStatus,
    follows_a_file,
    rules_of,
    sources_of,
)
from lorebus.features.imports.instructions.sync import RETIRED, RuleChanges
from lorebus.features.imports.items import Imported, Outcome
from lorebus.log.codec import Outgoing, encode
from lorebus.memory.compare import compare
from lorebus.memory.known import KnownMemories
from lorebus.memory.status import history as history_of
from lorebus.memory.workspace import Inspection, Workspace
from lorebus.node_api.questions import Probe

_WRITES = ("created", "corrected", "retired")
_TURNED_DOWN = "It was forgotten, or lost a conflict. Reword the line to bring it back."


class RuleImport:
    def __init__(self, workspace: Workspace, here: Inspection, known: KnownMemories) -> None:
        self._workspace, self._here, self._known = workspace, here, known
        self._changes = RuleChanges(workspace, here)
        self._events: list[Outgoing] = []
        self._new: list[MemoryState] = []
        self._live = {m.id: m for m in known.memories if live_revisions(m, workspace.now())}
        self._turned_down: dict[str, str] = {}

    async def run(
        self, files: list[str], *, is_whole: bool, dedupe: bool, dry_run: bool
    ) -> list[Imported]:
        """Import these files. With `is_whole`, retire the rules of files that are gone, too."""
        found = await asyncio.to_thread(self._changes.documents.with_imports, files)
        if self._workspace.is_shared:
            found = await asyncio.to_thread(lambda: list(map(self._if_tracked, found)))
        read = [each for each in found if isinstance(each, ScopedFile)]
        written = list(rules_of(self._changes.documents, read))
        if dedupe:
            await self._find_turned_down({each.key for each in written})
            paths = None if is_whole else {each.path for each in read}
            results = await asyncio.to_thread(lambda: list(self._import(written, paths)))
        else:
            results = await asyncio.to_thread(lambda: [self._store([w]) for w in written])
        if self._events and not dry_run:
            if (await self._workspace.publish(self._events)).is_queued:
                results = [replace(r, queued=r.outcome in _WRITES) for r in results]
            keep(self._changes.mark, "")
            with suppress(Unavailable):
                results = await self._with_conflicts(results) if dedupe else results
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
                faults = self._changes.documents.document(each.path).faults
                yield from (Imported(each.path, at, "refused", None, why) for at, why in faults)

    async def _find_turned_down(self, keys: set[str]) -> None:
        """Note the forgotten rules that stay so."""
        # One that was retired with its line comes back with it, in a checkout that saw it go.
        for memory in filter(follows_a_file, self._known.memories):
            said = keys.intersection(each.text_key for each in memory.revisions)
            if said and memory.id not in self._live:
                went = await self._retirement(memory)
                if not went or (went.commit and not self._here.history.contains(went.commit)):
                    self._turned_down |= dict.fromkeys(said, memory.id)

    async def _retirement(self, memory: MemoryState) -> MemoryForgotten | None:
        events = (each.event for each in await history_of(self._workspace, memory))
        forgettings = (each for each in events if isinstance(each, MemoryForgotten))
        return next((each for each in forgettings if each.reason == RETIRED), None)

    def _import(self, written: list[PlacedRule], paths: set[str] | None) -> Iterator[Imported]:
        by_key = defaultdict(list)
        for each in written:
            by_key[each.key].append(each)
        rules = list(filter(follows_a_file, self._live.values()))
        dead = [each for each in self._known.memories if each.id in self._turned_down.values()]
        for status in self._changes.statuses(rules, dead):
            places = by_key.pop(status.written[0].key, []) if status.written else []
            if places or paths is None or not paths.isdisjoint(sources_of(status.memory)):
                yield from self._follow(status, places)
        for done, (key, places) in enumerate(by_key.items()):
            self._workspace.caller.progress("Importing", done, len(by_key))
            if key in self._turned_down:
                results = [_result(w, "skipped", self._turned_down[key]) for w in places]
                yield from (replace(each, error=_TURNED_DOWN) for each in results)
            else:
                yield (first := self._store(places, key))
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
        why = "A rule was deleted here. It is retired once the default branch has lost it too."
        return Imported(path, None, "skipped", memory_id, why, fact=status.revision.fact)

    def _store(self, places: list[PlacedRule], key: str | None = None) -> Imported:
        """Create a rule. With a key, two people who import at once arrive at one memory."""
        stamp = self._workspace.stamp(self._here.history)
        ids = (derived_id("rule", key, str(n)) for n in count()) if key else iter([stamp.id])
        stamp = replace(stamp, id=next(each for each in ids if not self._known.has_id(each)))
        try:
            remember = commands.Remember(
                statement=self._changes.statement(places[0]),
                captured=self._changes.captured(places[0]),
                pin=True,
                mergeable=False,
            )
            creation = created(remember, stamp)
            memory = begin(creation, Receipt("", stamp.at), 0)
            status = RuleStatus("kept", memory, memory.revisions[0], places)
            self._add([creation, *self._changes.restatements(status)])
        except Refused as refusal:
            return replace(_result(places[0], "refused"), error=str(refusal))
        self._new.append(memory)
        return _result(places[0], "created", memory.id)

    def _add(self, events: Sequence[Event]) -> None:
        self._events += [encode(each) for each in events]

    async def _with_conflicts(self, results: list[Imported]) -> list[Imported]:
        if all(map(follows_a_file, self._live.values())):
            return results
        probes = [Probe.of_stored(each.id, each.revisions[0]) for each in self._new]
        comparison = await compare(self._workspace, probes)
        stamp = self._workspace.stamp(self._here.history)
        decisions = [
            decide_fact(
                commands.Recompare(RevisionRef(memory.id, memory.id)),
                [each.neighbour for each in near if not follows_a_file(each.entry.memory)],
                stamp,
            )
            for memory, near in zip(self._new, comparison.related, strict=True)
        ]
        await self._workspace.publish([encode(e) for each in decisions for e in each.events])
        ids = {each.memory_id for each in decisions if each.outcome == "conflict"}
        return [replace(r, outcome="conflict") if r.id in ids else r for r in results]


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
