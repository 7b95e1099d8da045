"""Have the language model draw memories from a transcript, a chunk at a time.

A chunk counts as finished only once what it gave is in the stream, or in a team's outbox.
"""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from lorebus.domain.ids import text_key
from lorebus.draft import Draft, statement_of
from lorebus.errors import Refused, Unavailable
from lorebus.evidence.secrets import mask_secrets
from lorebus.flows import scopes
from lorebus.flows.presenting import unstored
from lorebus.flows.verifying import Verification
from lorebus.flows.workspace import Inspection, Workspace, look_up
from lorebus.llm.answers import BadAnswer, TooLong
from lorebus.llm.chat import BadAnswers, Chat
from lorebus.llm.endpoint import Endpoint
from lorebus.llm.extraction import EXTRACT, Proposal, Proposals, draft_of, question
from lorebus.llm.grounds import require_support
from lorebus.llm.journal import Journal
from lorebus.llm.results import Learnt, Rejected
from lorebus.llm.transcripts.chunks import Chunk, chunks_of
from lorebus.llm.transcripts.clients import Turn
from lorebus.llm.transcripts.rows import Rows
from lorebus.results import Cited, Memory
from lorebus.view.questions import Everything

# A chunk that does not fit the model is halved, at most so often.
MAX_HALVINGS = 2
MAX_REPORTED_CHARS = 300


async def from_transcript(workspace: Workspace, path: Path, *, dry_run: bool) -> Learnt:
    endpoint = Endpoint(workspace.home)
    workspace = workspace.acting_as(endpoint.agent, None)
    journal, rows = Journal(workspace.home, workspace.repo, endpoint.model), Rows(path)
    async with Chat(endpoint) as chat:
        reading = _Reading(workspace, chat, journal, await _forgotten(workspace), dry_run=dry_run)
        try:
            await reading.read(rows)
        except Unavailable as error:
            reading.learnt.error = str(error)
    reading.learnt.damaged_rows = rows.damaged
    return reading.learnt


async def _forgotten(workspace: Workspace) -> set[str]:
    """A person may store a forgotten fact again. A model must not bring it back."""
    keys: set[str] = set()
    for log in (
        (workspace, workspace.personal()) if workspace.home.personal_mark.exists() else (workspace,)
    ):
        for entry in await log.view.ask(Everything(log.repo, log.now(), live_only=False)):
            if entry.memory.forgotten:
                keys |= {each.text_key for each in entry.memory.revisions}
    return keys


class _Reading:
    def __init__(
        self,
        workspace: Workspace,
        chat: Chat,
        journal: Journal,
        forgotten: set[str],
        *,
        dry_run: bool,
    ) -> None:
        self.learnt = Learnt(agent=workspace.caller.agent)
        self._workspace, self._chat, self._journal = workspace, chat, journal
        self._forgotten, self._dry_run = forgotten, dry_run
        self._bad = BadAnswers()
        self._accepted: set[tuple[str, str]] = set()

    async def read(self, rows: Rows) -> None:
        chunks = chunks_of(rows, self._journal.is_finished)
        while chunk := await asyncio.to_thread(next, chunks, None):
            self._workspace.caller.progress("Reading", rows.read_bytes, rows.total_bytes)
            self.learnt.chunks += 1
            self.learnt.chunks_skipped += chunk.is_finished
            try:
                if not chunk.is_finished:
                    await self._learn(chunk)
                self._bad.note_success()
            except BadAnswer as bad:
                self._bad.note(bad)
        self.learnt.error = self._bad.message

    async def _learn(self, chunk: Chunk) -> None:
        answer = self._journal.answer(chunk.key, Proposals)
        if answer is None:
            answer = Proposals(await self._ask(chunk.turns, MAX_HALVINGS))
            self._journal.keep(chunk.key, answer)
        if answer.memories:
            await self._take(answer.memories, chunk.turns)
        if not self._dry_run:
            self._journal.finish(chunk.key)
            self._journal.drop(chunk.key)

    async def _ask(self, turns: Sequence[Turn], halvings: int) -> list[Proposal]:
        try:
            return (await self._chat.ask(EXTRACT, question(turns))).memories
        except TooLong:
            if not halvings or len(turns) < 2:
                raise
        half = len(turns) // 2
        first = await self._ask(turns[:half], halvings - 1)
        return first + await self._ask(turns[half:], halvings - 1)

    async def _take(self, proposals: Sequence[Proposal], turns: Sequence[Turn]) -> None:
        here, new = Inspection(self._workspace), []
        for proposal in proposals:
            try:
                draft, preview = await asyncio.to_thread(self._checked, proposal, turns, here)
            except Refused as refusal:
                self._reject(proposal.fact, str(refusal))
                continue
            if (key := (draft.scope, text_key(draft.fact, ()))) not in self._accepted:
                self._accepted.add(key)
                new.append(draft)
                self.learnt.memories += [preview] if self._dry_run else []
        if not self._dry_run:
            await self._store(new)

    def _checked(
        self, proposal: Proposal, turns: Sequence[Turn], here: Inspection
    ) -> tuple[Draft, Memory]:
        # Notes among its citations are dropped: only a quote that was found may stand as one.
        parsed = here.collector.parse(
            "" if proposal.is_personal else proposal.citations, subfolder=""
        )
        root, now = self._workspace.checkout.root, self._workspace.now()
        draft = draft_of(proposal, turns, [f"{root}/{place}" for place in parsed.places])
        said = statement_of(draft, now)
        if said.text_key in self._forgotten:
            raise Refused("That fact was stored before, and forgotten.")
        citations = here.collector.collect(parsed, sync=False).citations
        require_support(here.verifier, said.subject, said.fact, citations, now)
        cited = tuple(Cited(each.path, each.start, each.end, "intact") for each in citations)
        return draft, unstored(self._workspace, draft, cited)

    async def _store(self, drafts: Sequence[Draft]) -> None:
        outcomes = [s async for s in scopes.remember_each(self._workspace, drafts, dedupe=True)]
        for draft, stored in zip(drafts, outcomes, strict=True):
            if stored.id is None:
                self._reject(draft.fact, stored.error or "")
            elif all(each.id != stored.id for each in self.learnt.memories):
                log = scopes.of_scope(self._workspace, draft.scope)
                entry, verification = (
                    await look_up(log, stored.id),
                    Verification(log, Inspection(log)),
                )
                self.learnt.memories.append(await asyncio.to_thread(verification.verdict_on, entry))

    def _reject(self, fact: str, why: str) -> None:
        """A refusal's second line tells a person what to do next, and so is left out."""
        fact = mask_secrets(fact)[:MAX_REPORTED_CHARS]
        self.learnt.rejected.append(Rejected(fact, mask_secrets(why).partition("\n")[0]))
