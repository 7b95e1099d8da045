"""Store new facts. Nothing is called stored before the stream has acknowledged it."""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Sequence
from itertools import islice

import msgspec

from lorebus.bus.codec import Outgoing, encode
from lorebus.domain.commands import Remember, Restate, Statement
from lorebus.domain.decide import decide, decide_new
from lorebus.domain.expiry import live_revisions
from lorebus.domain.ids import text_key
from lorebus.domain.state import Entry
from lorebus.draft import Draft, statement_of
from lorebus.errors import Refused, Unavailable
from lorebus.evidence.identity import note_name
from lorebus.flows.replacing import for_memory, outdated_sets
from lorebus.flows.workspace import Inspection, Workspace
from lorebus.results import Stored
from lorebus.view.questions import Lookup, Saying

DRAFTS_PER_STEP = 500


class _Checked(msgspec.Struct, frozen=True):
    draft: Draft
    statement: Statement

    @property
    def key(self) -> str:
        return text_key(self.statement.fact, self.statement.paths)


class _Prepared(msgspec.Struct, frozen=True):
    memory_id: str
    is_new: bool
    events: list[Outgoing]


async def remember_each(
    workspace: Workspace, drafts: Iterable[Draft], *, dedupe: bool
) -> AsyncGenerator[Stored | Refused]:
    writer, remaining = _Writer(workspace, dedupe=dedupe), iter(drafts)
    while step := list(islice(remaining, DRAFTS_PER_STEP)):
        for result in await writer.store(step):
            yield result


class _Writer:
    def __init__(self, workspace: Workspace, *, dedupe: bool) -> None:
        self._workspace, self._here, self._dedupe = workspace, Inspection(workspace), dedupe

    async def store(self, drafts: Sequence[Draft]) -> list[Stored | Refused]:
        checked = [_check(draft) for draft in drafts]
        known = await self._already_said([each for each in checked if isinstance(each, _Checked)])
        prepared = await asyncio.to_thread(lambda: [self._prepare(c, known) for c in checked])
        ready = [each for each in prepared if isinstance(each, _Prepared)]
        await self._workspace.publish([event for each in ready for event in each.events])
        if ready and self._workspace.given_name is None:
            note_name(self._workspace.checkout, self._workspace.repo)
        folded = await self._as_folded([each.memory_id for each in ready if each.is_new])
        return [_outcome(p, folded) if isinstance(p, _Prepared) else p for p in prepared]

    async def _already_said(self, checked: list[_Checked]) -> dict[str, Entry]:
        """With the view out of reach a write still lands, and the fold merges identical text."""
        keys = tuple(each.key for each in checked)
        if not (keys and self._dedupe):
            return {}
        try:
            found = await self._workspace.view.ask(
                Saying(self._workspace.repo, self._workspace.now(), keys)
            )
        except Unavailable:
            return {}
        return {key: entry for key, entry in zip(keys, found, strict=True) if entry}

    async def _as_folded(self, ids: list[str]) -> dict[str, Entry]:
        """Another writer may have said the same at the same moment."""
        if not (ids and self._dedupe):
            return {}
        try:
            found = await self._workspace.view.ask(
                Lookup(self._workspace.repo, self._workspace.now(), tuple(ids))
            )
        except Unavailable:
            return {}
        return {each: entries[0] for each, entries in zip(ids, found, strict=True) if entries}

    def _prepare(self, checked: _Checked | Refused, known: dict[str, Entry]) -> _Prepared | Refused:
        if isinstance(checked, Refused):
            return checked
        try:
            if entry := known.get(checked.key):
                return self._restate(checked, entry)
            return self._create(checked)
        except Refused as refusal:
            return refusal

    def _create(self, checked: _Checked) -> _Prepared:
        collector, draft = self._here.collector, checked.draft
        captured = collector.collect(collector.parse(draft.citations), sync=draft.sync)
        command = Remember(
            statement=checked.statement, captured=captured, pin=draft.pin, mergeable=self._dedupe
        )
        event = decide_new(command, self._workspace.stamp(self._here.history))
        return _Prepared(event.id, True, [encode(event)])

    def _restate(self, checked: _Checked, entry: Entry) -> _Prepared:
        here, draft, memory = self._here, checked.draft, entry.memory
        live = live_revisions(memory, self._workspace.now())
        revision = next((each for each in live if each.text_key == checked.key), None)
        if revision is None:  # It expired this very moment.
            return self._create(checked)
        parsed = here.collector.parse(draft.citations)
        captured = here.collector.collect(parsed, sync=draft.sync or revision.sync)
        command = Restate(
            revision=revision,
            statement=checked.statement,
            captured=for_memory(captured, memory, here.history),
            replaces=outdated_sets(here.verifier.rule_on(revision), captured, here.verifier),
            pin=draft.pin,
        )
        events = decide(command, memory, self._workspace.stamp(here.history))
        return _Prepared(memory.id, False, [encode(event) for event in events])


def _check(draft: Draft) -> _Checked | Refused:
    try:
        return _Checked(draft, statement_of(draft))
    except Refused as refusal:
        return refusal


def _outcome(prepared: _Prepared, folded: dict[str, Entry]) -> Stored:
    entry = folded.get(prepared.memory_id)
    memory_id = entry.memory.id if entry else prepared.memory_id
    is_new = prepared.is_new and memory_id == prepared.memory_id
    return Stored(outcome="created" if is_new else "reinforced", id=memory_id)
