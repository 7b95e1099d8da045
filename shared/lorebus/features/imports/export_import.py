"""Take an exported memory back in: whole if it is new here, and as a correction if it was edited.

A new one keeps its anchors. Capturing its lines again would vouch for whatever stands there now.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from lorebus.checkout.collector import with_notes
from lorebus.domain import commands
from lorebus.domain.commands import Captured
from lorebus.domain.decide import created, decide
from lorebus.domain.events import Event, Receipt
from lorebus.domain.evolve import begin
from lorebus.domain.expiry import live_revisions, shown_revision
from lorebus.domain.state import MemoryState, Revision
from lorebus.draft import notes_of, statement_of
from lorebus.errors import Refused
from lorebus.features.imports.items import Imported, Item, Skip
from lorebus.language.refusals import refuse_secret
from lorebus.log.codec import Outgoing, encode
from lorebus.memory import revise
from lorebus.memory.export_format import Exported
from lorebus.memory.known import KnownMemories
from lorebus.memory.workspace import Inspection, Workspace, look_up

EVENTS_PER_STEP = 500


class ExportImport:
    """Imports exported rows. Call `flush` before reporting any result."""

    def __init__(
        self, workspace: Workspace, known: KnownMemories, *, dedupe: bool, dry_run: bool
    ) -> None:
        self._workspace, self._here, self._known = workspace, Inspection(workspace), known
        self._dedupe, self._dry_run = dedupe, dry_run
        self.has_queued = False
        self._events: list[Outgoing] = []
        # What this import has stored: ids by their words, and the memories that are new.
        self._said: dict[str, str] = {}
        self._new: set[str] = set()

    async def take(self, item: Item, row: Exported) -> Imported:
        if row.id in self._new or len(self._events) >= EVENTS_PER_STEP:
            await self.flush()
        if row.id in self._new and not self._dry_run:
            self._known, self._new = await KnownMemories.of(self._workspace), set()
        memory = self._known.memory(row.id) if self._dedupe else None
        try:
            return await self._update(item, row, memory) if memory else self._create(item, row)
        except Refused as refusal:
            return item.left_out(refusal)

    async def flush(self) -> None:
        events, self._events = self._events, []
        published = await self._workspace.publish([] if self._dry_run else events)
        self.has_queued |= published.is_queued

    def _create(self, item: Item, row: Exported) -> Imported:
        statement = statement_of(row.draft(), self._workspace.now())
        key, may_merge = statement.text_key, self._dedupe and row.mergeable
        same = self._known.saying(key)
        if same and statement.forbid not in ("", *(each.forbid for each in same.revisions)):
            same = None  # The fold merges the two, and keeps the pattern.
        if (same_id := same.id if same else self._said.get(key)) and (
            may_merge or (self._dedupe and same and row.origin)
        ):
            return item.became("reinforced", same_id)
        stamp = replace(self._workspace.stamp(None), agent=row.agent)
        refuse_secret("id or agent", f"{row.id}\n{row.agent}")
        if not (self._known.has_id(row.id) or row.id in self._new):
            stamp = replace(stamp, id=row.id)
        self._events += [encode(e) for e in self._creation(row, statement, stamp, may_merge)]
        self._said[key] = stamp.id
        self._new.add(stamp.id)
        return item.became("created", stamp.id)

    def _creation(
        self, row: Exported, statement: commands.Statement, stamp: commands.Stamp, may_merge: bool
    ) -> Iterator[Event]:
        (first, commit), *others = self._evidence(row)
        remember = commands.Remember(
            statement=statement, captured=first, pin=row.pinned, mergeable=may_merge, compared=False
        )
        yield (creation := created(remember, replace(stamp, commit=commit)))
        memory = begin(creation, Receipt("", stamp.at), 0)
        revision = memory.revisions[0]
        for captured, commit in others:
            restate = commands.Restate(revision=revision, statement=statement, captured=captured)
            yield from decide(restate, memory, self._stamp(row, commit))
        if row.confirmed and not (row.digest and row.is_edited):
            yield from decide(commands.Confirm(revision=revision), memory, self._stamp(row, None))

    def _stamp(self, row: Exported, commit: str | None) -> commands.Stamp:
        return replace(self._workspace.stamp(None), agent=row.agent, commit=commit)

    def _evidence(self, row: Exported) -> list[tuple[Captured, str | None]]:
        notes, collector = notes_of(row.draft()), self._here.collector
        if row.scope == "repo" and any(row.evidence) and row.keeps_places:
            for citation in (each for some in row.evidence for each in some):
                text = citation.anchor.text if citation.anchor else ""
                refuse_secret("evidence", f"{citation.path}\n{text}")
            commits = (*row.commits, *[""] * len(row.evidence))
            sets = zip(row.evidence, commits, strict=False)
            return [(Captured(citations=c, notes=notes), commit or None) for c, commit in sets]
        parsed = with_notes(collector.parse(row.places, subfolder=""), notes)
        commit = self._here.history.head if parsed.places else None
        return [(collector.collect(parsed, sync=row.sync), commit)]

    async def _update(self, item: Item, row: Exported, memory: MemoryState) -> Imported:
        if memory.merged_into:
            return item.became("reinforced", (await look_up(self._workspace, memory.id)).memory.id)
        if memory.is_dropped:
            return item.left_out(Skip("It was forgotten, or lost a conflict."), memory.id)
        now = self._workspace.now()
        shown, said = shown_revision(memory, now), list(filter(row.is_said_by, memory.revisions))
        is_pinned_anew = bool(row.digest) and row.is_edited and row.pinned != memory.pinned
        if shown in said or memory.revisions[-1] in said:
            if not (self._dry_run or live_revisions(memory, now)):
                restate = commands.Restate(
                    revision=shown, statement=commands.Statement(fact=shown.fact)
                )
                self._events += map(encode, decide(restate, memory, self._stamp(row, None)))
            if is_pinned_anew and not self._dry_run:
                await revise.pin(self._workspace, memory, pinned=row.pinned)
            return item.became("corrected" if is_pinned_anew else "reinforced", memory.id)
        if said or not (row.is_edited or row.created_at > memory.revisions[-1].created_at):
            return item.left_out(Skip("It has been corrected since this was written."), memory.id)
        return await self._correct(item, row, shown, pins=is_pinned_anew)

    async def _correct(self, item: Item, row: Exported, old: Revision, *, pins: bool) -> Imported:
        is_in_place = row.keeps_places and row.is_edited and set(old.notes) <= set(row.notes)
        draft = replace(
            row.draft(),
            citations=() if is_in_place else row.places or [""],
            stated_at=None if row.is_edited else row.created_at,
        )
        statement_of(draft, self._workspace.now())
        if self._dry_run:
            return item.became("corrected", row.id)
        # An earlier row may have changed it.
        memory = (await look_up(self._workspace, row.id)).memory
        ref = await revise.rewrite(self._workspace, memory, lambda _: draft)
        if pins:
            await revise.pin(self._workspace, memory, pinned=row.pinned)
        revised = await revise.raise_conflicts(self._workspace, ref)
        result = item.became("conflict" if revised.outcome == "conflict" else "corrected", row.id)
        return replace(result, warning=revised.warning)
