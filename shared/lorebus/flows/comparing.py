"""Compare a fact with the stored ones, and record what follows.

This takes heuristics, so the fold cannot do it. The writer of the later memory does: before it
publishes, and again once its event is folded, which catches what was written at the same moment.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from lorebus.bus.codec import Outgoing, encode
from lorebus.domain.commands import Merge, PairCommand
from lorebus.domain.decide import decide_pair
from lorebus.domain.state import Entry, Revision, RevisionRef
from lorebus.errors import Unavailable
from lorebus.flows.workspace import Inspection, Workspace
from lorebus.view.conflicting import conflicts_with
from lorebus.view.questions import Foresee, Lookup, Probe, Relate, Related


class Settled(NamedTuple):
    entry: Entry | None
    related: Sequence[Related]


class Comparer:
    def __init__(self, workspace: Workspace, here: Inspection) -> None:
        self._workspace, self._here = workspace, here

    async def foresee(self, probes: Sequence[Probe]) -> None:
        """The model needs only the words, so it can work while the citations are captured."""
        if probes:
            with suppress(Unavailable):
                await self._workspace.view.ask(Foresee(tuple(probes)))

    async def related(
        self, probes: Sequence[Probe], *, follows_up: bool = False
    ) -> list[list[Related]]:
        question = Relate(self._workspace.repo, self._workspace.now(), tuple(probes), follows_up)
        return await self._workspace.view.ask(question) if probes else []

    async def entries(self, ids: Sequence[str]) -> list[Entry | None]:
        question = Lookup(self._workspace.repo, self._workspace.now(), tuple(ids))
        found = await self._workspace.view.ask(question) if ids else []
        return [entries[0] if entries else None for entries in found]

    def restated(self, related: Sequence[Related]) -> tuple[Entry, Revision] | None:
        """Blocking. New words are dropped only for a memory that would be served in their place."""
        for each in related:
            revision = each.entry.memory.revision(each.revision_id)
            if each.kind == "duplicate" and revision and self._is_served(revision):
                return each.entry, revision
        return None

    async def settle(self, refs: Sequence[RevisionRef], *, wants_similar: bool) -> list[Settled]:
        """Merge each new revision that restates another, and raise its conflicts if it does not."""
        entries = await self.entries([ref.memory_id for ref in refs])
        standing = {
            ref: (entry.memory, revision)
            for ref, entry in zip(refs, entries, strict=True)
            if entry and entry.memory.id == ref.memory_id
            if (revision := entry.memory.revision(ref.revision_id))
        }
        probes = [Probe.of(m.id, r, wants_similar=wants_similar) for m, r in standing.values()]
        found = dict(zip(standing, await self.related(probes, follows_up=True), strict=True))
        if any(each.kind != "similar" for related in found.values() for each in related):
            await self._workspace.publish(await asyncio.to_thread(self._events, found))
            entries = await self.entries([ref.memory_id for ref in refs])
        return [Settled(e, found.get(ref, ())) for ref, e in zip(refs, entries, strict=True)]

    def _events(self, found: dict[RevisionRef, list[Related]]) -> list[Outgoing]:
        commands = (command for each in found.items() for command in self._commands(*each))
        return [encode(decide_pair(c, self._workspace.stamp(self._here.history))) for c in commands]

    def _commands(self, ref: RevisionRef, related: list[Related]) -> Sequence[PairCommand]:
        is_new_memory = ref.memory_id == ref.revision_id
        if is_new_memory and (earlier := self.restated(related)):
            return [Merge(later=ref, earlier=RevisionRef(earlier[0].memory.id, earlier[1].id))]
        return conflicts_with(ref, related)

    def _is_served(self, revision: Revision) -> bool:
        return self._here.verifier.rule_on(revision).is_served
