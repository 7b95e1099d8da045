"""Store new facts. Nothing is called stored before the stream has acknowledged it:
what waits for a team's bus is called queued.

With the view out of reach a write still lands. The fold then merges identical text, and a node
compares the rest later.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Literal, TypeVar

import msgspec

from lorebus.bus.codec import Outgoing, encode
from lorebus.domain.commands import Captured, Remember, Restate, Statement
from lorebus.domain.decide import decide, decide_new
from lorebus.domain.expiry import live_revisions
from lorebus.domain.state import Entry, Revision, RevisionRef
from lorebus.draft import Draft, notes_of, statement_of
from lorebus.errors import Refused, Unavailable
from lorebus.evidence.anchoring import shared_value
from lorebus.evidence.collect import with_notes
from lorebus.evidence.identity import note_name
from lorebus.evidence.parsing import Parsed
from lorebus.flows.comparing import Comparer
from lorebus.flows.replacing import for_memory, outdated_sets
from lorebus.flows.verifying import Verification
from lorebus.flows.workspace import Inspection, Workspace
from lorebus.meaning.support import says_together
from lorebus.results import Stored
from lorebus.view.questions import Prepare, Probe, Related, Saying

DRAFTS_PER_STEP = 250
MAX_SIMILAR = 5

A = TypeVar("A")
B = TypeVar("B")


class _Write(msgspec.Struct):
    """One draft on its way to the log."""

    draft: Draft
    statement: Statement
    parsed: Parsed
    captured: Captured | None = None
    restates: tuple[Entry, Revision] | None = None
    is_compared: bool = False
    memory_id: str = ""
    events: Sequence[Outgoing] = ()
    entry: Entry | None = None
    related: Sequence[Related] = ()
    is_queued: bool = False

    @property
    def key(self) -> str:
        return self.statement.text_key

    def probe(self, *, wants_similar: bool) -> Probe:
        said = self.statement
        places = self.parsed.places
        return Probe(
            fact=said.fact,
            subject=said.subject,
            reason=said.reason,
            places=places,
            paths=said.paths,
            kind=said.kind,
            wants_similar=wants_similar,
        )

    def stored(self) -> Stored:
        memory_id = self.entry.memory.id if self.entry else self.memory_id
        if self.restates or memory_id != self.memory_id:
            return Stored(outcome="reinforced", id=memory_id, queued=self.is_queued)
        has_rival = any(each.kind == "conflict" for each in self.related)
        outcome: Literal["conflict", "created"] = "conflict" if has_rival else "created"
        return Stored(outcome=outcome, id=memory_id, queued=self.is_queued)


async def remember(workspace: Workspace, draft: Draft) -> Stored:
    """Also say what the new memory is near to, and whether it will be withheld."""
    writer = _Writer(workspace, dedupe=True, wants_similar=True)
    (write,) = await writer.store([draft])
    if isinstance(write, Refused):
        raise write
    return await asyncio.to_thread(_with_advice, write, Verification(workspace, writer.here))


async def remember_each(
    workspace: Workspace, drafts: Iterable[Draft], *, dedupe: bool
) -> AsyncGenerator[Stored]:
    writer, remaining = _Writer(workspace, dedupe=dedupe, wants_similar=False), iter(drafts)
    step = list(islice(remaining, DRAFTS_PER_STEP))
    while step:
        writes, step = await writer.store(step), list(islice(remaining, DRAFTS_PER_STEP))
        if not (step or dedupe):
            with suppress(Unavailable):
                await workspace.view.ask(Prepare(workspace.repo))
        for each in writes:
            yield each.stored() if isinstance(each, _Write) else Stored.refusal(each)


def _with_advice(write: _Write, verification: Verification) -> Stored:
    stored = write.stored()
    near = () if stored.outcome == "reinforced" else write.related
    entries = {e.entry.memory.id: e.entry for e in sorted(near, key=lambda e: e.kind != "conflict")}
    if write.entry and all(write.key != each.text_key for each in write.entry.memory.revisions):
        entries = {write.entry.memory.id: write.entry}  # It was merged, so show into what.
    conflicts = write.entry.conflicts if write.entry else ()
    return msgspec.structs.replace(
        stored,
        similar=tuple(
            verification.verdict_on(each, also=conflicts)
            for each in islice(entries.values(), MAX_SIMILAR)
        ),
        warning=verification.warning_about(write.entry),
    )


class _Writer:
    def __init__(self, workspace: Workspace, *, dedupe: bool, wants_similar: bool) -> None:
        self.here = Inspection(workspace)
        self._workspace, self._comparer = workspace, Comparer(workspace, self.here)
        self._dedupe, self._wants_similar = dedupe, wants_similar

    async def store(self, drafts: Sequence[Draft]) -> list[_Write | Refused]:
        writes = await _each(self._read, drafts)
        await self._comparer.foresee(self._probes(self._to_compare(writes)))
        writes = await _each(self._capture, writes)
        await self._compare(self._to_compare(writes))
        writes = await _each(self._decide, writes)
        if ready := [each for each in writes if isinstance(each, _Write)]:
            is_queued = await self._workspace.publish([e for each in ready for e in each.events])
            for each in ready:
                each.is_queued = is_queued
            if self._workspace.given_name is None:
                note_name(self._workspace.checkout, self._workspace.repo)
            with suppress(Unavailable):
                await self._compare_again(self._to_compare(ready))
        return writes

    def _to_compare(self, writes: Sequence[_Write | Refused]) -> list[_Write]:
        return [each for each in writes if isinstance(each, _Write) and self._dedupe]

    def _probes(self, writes: list[_Write]) -> list[Probe]:
        return [each.probe(wants_similar=self._wants_similar) for each in writes]

    def _read(self, draft: Draft) -> _Write:
        statement = statement_of(draft, self._workspace.now())
        parsed = with_notes(self.here.collector.parse(draft.citations), notes_of(draft))
        return _Write(draft, statement, parsed)

    def _capture(self, write: _Write) -> _Write:
        is_together = len(write.parsed.places) > 1 and says_together(write.statement.fact)
        may_be_sync = write.draft.sync or is_together
        write.captured = self.here.collector.collect(write.parsed, sync=may_be_sync)
        # Places that share no value may be mere examples of a convention, so that is not inferred.
        if shared_value(write.captured.citations):
            write.statement = msgspec.structs.replace(write.statement, sync=True)
        return write

    async def _compare(self, writes: list[_Write]) -> None:
        with suppress(Unavailable):
            new = await self._unsaid(writes) if writes else []
            found = await self._comparer.related(self._probes(new), follows_up=True)
            for write, related in zip(new, found, strict=True):
                write.related, write.is_compared = related, True

    async def _unsaid(self, writes: list[_Write]) -> list[_Write]:
        """The others restate a live memory word for word."""
        now, keys = self._workspace.now(), tuple(each.key for each in writes)
        same = await self._workspace.view.ask(Saying(self._workspace.repo, now, keys))
        for write, key, entry in zip(writes, keys, same, strict=True):
            if entry:
                said = (each for each in live_revisions(entry.memory, now) if each.text_key == key)
                write.restates = entry, next(said)
        return [each for each in writes if not each.restates]

    def _decide(self, write: _Write) -> _Write:
        assert write.captured
        write.restates = write.restates or self._comparer.restated(write.related)
        write.related = ()
        stamp = self._workspace.stamp(self.here.history)
        if write.restates:
            memory = write.restates[0].memory
            events = decide(self._restate(write, *write.restates), memory, stamp)
            write.memory_id, write.events = memory.id, [encode(event) for event in events]
            return write
        if write.draft.memory_id:
            stamp = msgspec.structs.replace(stamp, id=write.draft.memory_id)
        command = Remember(
            statement=write.statement,
            captured=write.captured,
            pin=write.draft.pin,
            mergeable=self._dedupe,
            compared=write.is_compared,
        )
        write.memory_id, write.events = stamp.id, [encode(decide_new(command, stamp))]
        return write

    def _restate(self, write: _Write, entry: Entry, revision: Revision) -> Restate:
        here, captured = self.here, write.captured
        assert captured
        if revision.sync and not write.statement.sync:
            captured = here.collector.collect(write.parsed, sync=True)
        return Restate(
            revision=revision,
            statement=write.statement,
            captured=for_memory(captured, entry.memory, here.history),
            replaces=outdated_sets(here.verifier.rule_on(revision), captured, here.verifier),
            pin=write.draft.pin,
        )

    async def _compare_again(self, writes: list[_Write]) -> None:
        new, restating = [w for w in writes if not w.restates], [w for w in writes if w.restates]
        refs = [RevisionRef(each.memory_id, each.memory_id) for each in new]
        settled = await self._comparer.settle(refs, wants_similar=self._wants_similar)
        for write, (entry, related) in zip(new, settled, strict=True):
            write.entry, write.related = entry, related
        entries = await self._comparer.entries([each.memory_id for each in restating])
        for write, entry in zip(restating, entries, strict=True):
            write.entry = entry


async def _each(step: Callable[[A], B], items: Sequence[A | Refused]) -> list[B | Refused]:
    """Take a blocking step with each item that has not been refused, and keep its refusal."""

    def attempt(item: A | Refused) -> B | Refused:
        try:
            return item if isinstance(item, Refused) else step(item)
        except Refused as refusal:
            return refusal

    return await asyncio.to_thread(lambda: list(map(attempt, items)))
