"""Store new facts: capture their citations, compare them, decide, and publish.

A store asks the node once before it publishes, and again only if another write came between.
Nothing is called stored before the stream has acknowledged it: what waits for a team's bus is
called queued. With the node out of reach a write still lands. The fold then merges identical text,
and a node compares the rest later.
"""

import asyncio
import shlex
from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Literal, TypeVar

import msgspec
from msgspec.structs import replace

from lorebus.checkout.anchors import shared_value
from lorebus.checkout.citations import Parsed
from lorebus.checkout.collector import with_notes
from lorebus.checkout.conventions import count_matches
from lorebus.checkout.repository import note_name
from lorebus.checkout.wide_citations import wide_citations
from lorebus.domain.commands import Neighbour, Remember
from lorebus.domain.decide import Decision, decide_fact
from lorebus.domain.events import Event, Receipt
from lorebus.domain.ids import short_id
from lorebus.domain.ledger import Ledger
from lorebus.domain.state import RevisionRef
from lorebus.draft import Draft, notes_of, statement_of
from lorebus.errors import Refused, Unavailable
from lorebus.language.secrets import mask_secrets
from lorebus.language.support import says_together
from lorebus.log.codec import Outgoing, encode
from lorebus.memory.compare import compare, neighbour_here, recompare
from lorebus.memory.evidence import for_memory, outdated_sets
from lorebus.memory.verify import Verification
from lorebus.memory.workspace import Inspection, Workspace
from lorebus.node_api.questions.search import Probe, Related, WarmUp
from lorebus.results import Stored

DRAFTS_PER_STEP = 250
MAX_SIMILAR = 5
MAX_WIDE = 2

_OUTCOMES: dict[str, Literal["created", "reinforced", "conflict"]] = {
    "created": "created",
    "restated": "reinforced",
    "merged": "reinforced",
    "conflict": "conflict",
}

A = TypeVar("A")
B = TypeVar("B")


class _Write(msgspec.Struct):
    """One draft on its way to the log."""

    draft: Draft
    command: Remember
    parsed: Parsed
    # What it is near to. None if it was not compared.
    related: Sequence[Related] | None = None
    decision: Decision = Decision("created", "", [])
    events: list[Event] = []
    outgoing: Sequence[Outgoing] = ()
    is_queued: bool = False
    # Of a convention: the lines that match its pattern, and the files that it covers.
    matching_lines: int | None = None
    covered_files: int | None = None

    def stored(self) -> Stored:
        outcome = _OUTCOMES[self.decision.outcome]
        return Stored(
            outcome=outcome,
            id=self.decision.memory_id,
            queued=self.is_queued,
            matching_lines=self.matching_lines,
        )


async def store(workspace: Workspace, draft: Draft) -> Stored:
    """Store one fact. Say what it is near to, and whether it will be withheld."""
    writer = _Writer(workspace, dedupe=True, wants_similar=True)
    (write,) = await writer.store([draft])
    if isinstance(write, Refused):
        raise write
    return await asyncio.to_thread(_with_advice, workspace, writer.here, write)


async def store_each(
    workspace: Workspace, drafts: Iterable[Draft], *, dedupe: bool
) -> AsyncGenerator[Stored]:
    """Store many facts in steps, and yield each outcome in order."""
    writer, remaining = _Writer(workspace, dedupe=dedupe, wants_similar=False), iter(drafts)
    step = list(islice(remaining, DRAFTS_PER_STEP))
    while step:
        writes, step = await writer.store(step), list(islice(remaining, DRAFTS_PER_STEP))
        if not (step or dedupe):
            with suppress(Unavailable):
                await workspace.view.ask(WarmUp(workspace.repo))
        for each in writes:
            yield each.stored() if isinstance(each, _Write) else Stored.refusal(each)


class _Writer:
    def __init__(self, workspace: Workspace, *, dedupe: bool, wants_similar: bool) -> None:
        # Only a single fact is surely one that the person has read. Many come from some file.
        self._by_person = wants_similar and workspace.caller.is_person
        self.here, self._workspace = Inspection(workspace), workspace
        self._dedupe, self._wants_similar = dedupe, wants_similar

    async def store(self, drafts: Sequence[Draft]) -> list[_Write | Refused]:
        writes = await _each(self._read, drafts)
        # The comparison needs only the words, so the node works while the lines are captured.
        seen, writes = await asyncio.gather(
            self._compare(_accepted(writes)), _each(self._capture, writes)
        )
        writes = await _each(self._decide, writes)
        if ready := _accepted(writes):
            await self._publish(ready, seen)
        return writes

    def _read(self, draft: Draft) -> _Write:
        statement = statement_of(draft, self._workspace.now())
        parsed = with_notes(self.here.collector.parse(draft.citations), notes_of(draft))
        command = Remember(
            statement=statement, pin=draft.pin, mergeable=self._dedupe, by_person=self._by_person
        )
        return _Write(draft, command, parsed)

    def _capture(self, write: _Write) -> _Write:
        said = write.command.statement
        if said.forbid:
            counts = count_matches(self.here.tree, said.forbid, said.paths)
            write.matching_lines, write.covered_files = counts
        is_together = len(write.parsed.places) > 1 and says_together(said.fact)
        captured = self.here.collector.collect(write.parsed, sync=said.sync or is_together)
        # Places that share no value may be mere examples of a convention, so that is not inferred.
        said = replace(said, sync=True) if shared_value(captured.citations) else said
        captured = self.here.with_names(captured, said.fact)
        write.command = replace(write.command, statement=said, captured=captured)
        return write

    async def _compare(self, writes: list[_Write]) -> int | None:
        """Give each write its neighbours. Return the log's position at that moment."""
        with suppress(Unavailable):
            if self._dedupe and writes:
                comparison = await compare(self._workspace, list(map(self._probe, writes)))
                for write, related in zip(writes, comparison.related, strict=True):
                    write.related = related
                return comparison.position
        return None

    def _probe(self, write: _Write, stored: RevisionRef | None = None) -> Probe:
        said, places = write.command.statement, write.parsed.places
        return Probe.of(said, places, stored, wants_similar=self._wants_similar)

    def _decide(self, write: _Write) -> _Write:
        stamp = self._workspace.stamp(self.here.history)
        neighbours = [self._neighbour(write, each) for each in write.related or ()]
        if write.draft.memory_id and not any(each.takes_the_fact for each in neighbours):
            stamp = replace(stamp, id=write.draft.memory_id)
        command = replace(write.command, compared=write.related is not None)
        write.decision = decide_fact(command, neighbours, stamp)
        write.events = list(map(self._workspace.as_published, write.decision.events))
        write.outgoing = list(map(encode, write.events))
        return write

    def _neighbour(self, write: _Write, related: Related) -> Neighbour:
        """Return the neighbour, with the evidence that restating it would bring and outdate."""
        here, neighbour = self.here, neighbour_here(related, self.here)
        if not neighbour.takes_the_fact:
            return neighbour
        captured = write.command.captured
        if neighbour.revision.sync and not write.command.statement.sync:
            captured = here.collector.collect(write.parsed, sync=True)
        captured = here.with_names(captured, neighbour.revision.fact)
        ruling = here.verifier.rule_on(neighbour.revision)
        return replace(
            neighbour,
            captured=for_memory(captured, neighbour.memory, here.history),
            replaces=outdated_sets(ruling, captured, here.verifier),
        )

    async def _publish(self, writes: list[_Write], seen: int | None) -> None:
        workspace, events = self._workspace, [e for each in writes for e in each.outgoing]
        published = await workspace.publish(events)
        for write in writes:
            write.is_queued = published.is_queued
        if workspace.repository.given_name is None:
            note_name(workspace.checkout, workspace.repo)
        new = [each for each in writes if each.decision.outcome != "restated"]
        # The new facts of one step have not seen each other either.
        is_alone = len(new) == 1 and seen is not None and published.position == seen + len(events)
        if self._dedupe and new and not is_alone:
            with suppress(Unavailable):
                await self._recompare(new, published={each.id for each in events})

    async def _recompare(self, writes: list[_Write], *, published: set[str]) -> None:
        ids = (each.decision.memory_id for each in writes)
        probes = list(map(self._probe, writes, (RevisionRef(each, each) for each in ids)))
        found = await recompare(self._workspace, self.here, probes, published=published)
        for write, (decision, related) in zip(writes, found, strict=True):
            write.decision, write.related = decision, related
            write.events += decision.events


def _with_advice(workspace: Workspace, here: Inspection, write: _Write) -> Stored:
    """Return the outcome with the near memories, and any warning. It reads files."""
    verification = Verification(workspace, here)
    stored, related = write.stored(), write.related or ()
    near = {e.entry.memory.id: e.entry for e in sorted(related, key=lambda e: e.kind != "conflict")}
    # The events are folded here, which spares asking the node what they did.
    ledger = Ledger(each.memory for each in near.values())
    for event in write.events:
        ledger.apply(event, Receipt("", event.at))
    entry = ledger.entry(ledger.memories[write.decision.memory_id], verification.now)
    if stored.outcome == "reinforced":
        key = write.command.statement.text_key
        is_in_other_words = all(each.text_key != key for each in entry.memory.revisions)
        near = {stored.id: near[stored.id]} if stored.id and is_in_other_words else {}
    similar = islice(near.values(), MAX_SIMILAR)
    return replace(
        stored,
        file=workspace.changed_file(stored.id),
        similar=tuple(verification.verdict_on(each, also=entry.conflicts) for each in similar),
        warning=verification.warning_about(entry)
        or _about_pattern(write)
        or _narrower(here, write),
    )


def _about_pattern(write: _Write) -> str | None:
    said = write.command.statement
    same = (e.neighbour.revision for e in write.related or () if e.kind == "identical")
    if said.forbid and (old := next(same, said).forbid) not in ("", said.forbid):
        return f"Its pattern was {mask_secrets(old)}, and is now the one that you gave."
    if write.covered_files == 0:
        return "Its path globs cover no file here, so the pattern is enforced nowhere yet."
    return None


def _narrower(here: Inspection, write: _Write) -> str | None:
    said = write.command.statement
    if said.sync or said.kind == "episodic":
        return None
    wide = " ".join(islice(wide_citations(here.tree, said.fact, write.parsed.places), MAX_WIDE))
    memory_id = shlex.quote(short_id(write.decision.memory_id))
    advice = f"Wide citations go stale sooner. To narrow it: lorebus confirm {memory_id} --cite"
    return f"{wide}\n{advice} PATH:LINES" if wide else None


def _accepted(writes: Sequence[_Write | Refused]) -> list[_Write]:
    return [each for each in writes if isinstance(each, _Write)]


async def _each(step: Callable[[A], B], items: Sequence[A | Refused]) -> list[B | Refused]:
    """Take a blocking step with each item that has not been refused, and keep its refusal."""

    def attempt(item: A | Refused) -> B | Refused:
        try:
            return item if isinstance(item, Refused) else step(item)
        except Refused as refusal:
            return refusal

    return await asyncio.to_thread(lambda: list(map(attempt, items)))
