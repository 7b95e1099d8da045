"""Have the language model read memories against their code, and act on what it may.

All opinions are gathered before any is acted on, so that a model which disputes everything is
found out first. Upholding a valid memory publishes nothing, and so renews nothing.
"""

import asyncio

from lorebus import limits
from lorebus.checkout.citations import Parsed
from lorebus.checkout.examination import Support
from lorebus.checkout.verifier import Verifier
from lorebus.domain.state import Entry
from lorebus.draft import Draft, checked_text, statement_of
from lorebus.errors import Refused, Unavailable
from lorebus.features.llm.answer_cache import AnswerCache
from lorebus.features.llm.chat import BadAnswer, BadAnswers, Chat, Endpoint
from lorebus.features.llm.opinion import (
    CONTROLS,
    JUDGE,
    Candidate,
    JudgeInput,
    Opinion,
    is_believable,
    is_unused,
    judge_input,
    overrules,
    require_same_topic,
    require_support,
    why_not_asked,
    why_not_done,
)
from lorebus.features.llm.reports import Judged, Judgement, Outcome
from lorebus.language.secrets import mask_secrets
from lorebus.memory import recall, revise, status
from lorebus.memory.verify import Verification
from lorebus.memory.workspace import Inspection, Workspace, look_up
from lorebus.node_api.questions.lookup import ListMemories

MAX_WHY_CHARS = 500

_DONE: dict[str, Outcome] = {"confirm": "confirmed", "correct": "corrected", "retire": "retired"}


async def judge(workspace: Workspace, *, dry_run: bool) -> Judged:
    endpoint = Endpoint(workspace.home)
    as_model = workspace.acting_as(endpoint.agent, None)
    cache = AnswerCache(workspace.home, workspace.repo, endpoint.model)
    run = _JudgeRun(as_model, cache, dry_run=dry_run)
    async with Chat(endpoint) as chat:
        await run.gather(chat)
    await run.act()
    run.judged.memories = await recall.check_log(workspace)
    return run.judged


class _JudgeRun:
    def __init__(self, workspace: Workspace, cache: AnswerCache, *, dry_run: bool) -> None:
        self.judged = Judged(agent=workspace.caller.agent)
        self._workspace, self._cache, self._dry_run = workspace, cache, dry_run
        self._opinions: list[tuple[Candidate, Opinion]] = []
        self._bad = BadAnswers()
        self._distrust: str | None = "The model could not be tested, so it overrules nothing."

    async def gather(self, chat: Chat) -> None:
        candidates = await self._candidates()
        try:
            for done, candidate in enumerate(candidates):
                self._workspace.caller.progress("Judging", done, len(candidates))
                await self._ask(candidate, chat)
            if any(overrules(candidate, opinion.action) for candidate, opinion in self._opinions):
                await self._test(chat)
            self.judged.error = self._bad.message
        except Unavailable as error:
            self.judged.error = str(error)

    async def act(self) -> None:
        valid = [opinion.action for candidate, opinion in self._opinions if candidate.is_valid]
        disputed = valid.count("correct") + valid.count("retire")
        upheld = len(valid) - disputed + self.judged.unchanged
        is_believed = is_believable(disputed=disputed, upheld=upheld)
        for candidate, opinion in self._opinions:
            if opinion.action == "unsure":
                self._note(candidate, "left", f"The model is unsure. {opinion.why}", opinion)
            elif candidate.is_valid and opinion.action == "confirm":
                self._uphold(candidate, opinion)
            elif self._distrust and overrules(candidate, opinion.action):
                self._note(candidate, "rejected", self._distrust, opinion)
            elif is_believed:
                await self._apply(candidate, opinion)
            else:
                why = f"The model disputes {disputed:,} valid memories, too many to be believed."
                self._note(candidate, "rejected", why, opinion)

    async def _candidates(self) -> list[Candidate]:
        """List the memories to ask about, the withheld ones first in case the model gives out."""
        here = Inspection(self._workspace)
        verification = Verification(self._workspace, here)
        everything = ListMemories(self._workspace.repo, verification.now)
        entries = await self._workspace.view.ask(everything)
        if await verification.sync_instruction_rules(entries):
            entries = await self._workspace.view.ask(everything)

        def is_asked(candidate: Candidate) -> bool:
            if (why := why_not_asked(candidate, here.tree)) and not candidate.is_valid:
                self._note(candidate, "left", why)
            return not why

        def askable(entries: list[Entry]) -> list[Candidate]:
            candidates = (candidate_of(entry, verification, here) for entry in entries)
            return [candidate for candidate in candidates if candidate and is_asked(candidate)]

        return sorted(
            await asyncio.to_thread(askable, entries), key=lambda candidate: candidate.is_valid
        )

    async def _ask(self, candidate: Candidate, chat: Chat) -> None:
        if candidate.is_valid and self._cache.is_finished(candidate.question.key):
            self.judged.unchanged += 1
        elif candidate.was_renewed_by_a_model and await self._is_unused(candidate):
            if not candidate.is_valid:
                self._note(
                    candidate, "left", "Nobody has used it for 28 days, so it is left to expire."
                )
        else:
            try:
                self._opinions.append((candidate, await self._opinion(candidate.question, chat)))
                self._bad.note_success()
            except BadAnswer as bad:
                self._note(candidate, "left", f"The model gave no usable answer ({bad}).")
                self._bad.note(bad)

    async def _test(self, chat: Chat) -> None:
        try:
            actions = {(await self._opinion(each, chat)).action for each in CONTROLS}
        except BadAnswer as bad:
            self._bad.note(bad)
            return
        failed = "The model did not confirm facts that are plainly true, so it overrules nothing."
        self._distrust = None if actions == {"confirm"} else failed

    async def _is_unused(self, candidate: Candidate) -> bool:
        events = await status.history(self._workspace, candidate.memory)
        return is_unused(events, self._workspace.now())

    async def _opinion(self, question: JudgeInput, chat: Chat) -> Opinion:
        opinion = self._cache.answer(question.key, Opinion)
        if opinion is None:
            opinion = await chat.ask(JUDGE, str(question))
            self._cache.keep(question.key, opinion)
        says_the_same = opinion.fact.split() == question.fact.split()
        is_no_change = opinion.action == "correct" and says_the_same
        return Opinion("confirm", opinion.why) if is_no_change else opinion

    def _uphold(self, candidate: Candidate, opinion: Opinion) -> None:
        self._note(candidate, "confirmed", opinion.why, opinion)
        if not self._dry_run:
            self._cache.finish(candidate.question.key)

    async def _apply(self, candidate: Candidate, opinion: Opinion) -> None:
        try:
            after = await _apply_opinion(self._workspace, candidate, opinion, dry_run=self._dry_run)
        except Refused as refusal:
            outcome: Outcome = "left" if isinstance(refusal, NotAllowed) else "rejected"
            self._note(candidate, outcome, str(refusal).partition("\n")[0], opinion)
            return
        self._note(candidate, _DONE[opinion.action], opinion.why, opinion)
        if not self._dry_run:
            self._cache.drop(candidate.question.key)
        if after and after.is_valid:  # It has just read this fact against these lines.
            self._cache.finish(after.question.key)

    def _note(
        self, candidate: Candidate, outcome: Outcome, why: str, opinion: Opinion | None = None
    ) -> None:
        correction = opinion.fact if opinion and opinion.action == "correct" else None
        judgement = Judgement(
            id=candidate.memory.id,
            fact=mask_secrets(candidate.ruling.revision.fact),
            verdict=candidate.ruling.verdict,
            proposed=opinion.action if opinion else None,
            correction=correction and mask_secrets(correction),
            outcome=outcome,
            why=mask_secrets(why).strip()[:MAX_WHY_CHARS],
        )
        self.judged.judgements.append(judgement)


class NotAllowed(Refused):
    """The opinion may be right, but is not the model's to act on here."""


def candidate_of(entry: Entry, verification: Verification, here: Inspection) -> Candidate | None:
    """Verify a memory, and return None if this checkout has no code to show. It reads files."""
    ruling = verification.verify(entry)
    has_code = ruling.verdict not in ("uncited", "elsewhere") and not entry.memory.forgotten
    return Candidate(entry.memory, ruling, judge_input(ruling, here.tree)) if has_code else None


async def _apply_opinion(
    workspace: Workspace, asked: Candidate, opinion: Opinion, *, dry_run: bool
) -> Candidate | None:
    """Carry out an opinion that passes our own checks. Return the memory if it was mended."""
    here, memory_id = Inspection(workspace), asked.memory.id
    candidate = await _look_again(workspace, memory_id, here)
    if candidate is None or candidate.question.key != asked.question.key:
        raise NotAllowed("It or its code changed while the model was reading.")
    citations = await asyncio.to_thread(_checked, workspace, candidate, opinion, here)
    if dry_run:
        return None
    if opinion.action == "retire":
        await revise.forget(workspace, candidate.memory, opinion.why)
        return None
    if opinion.action == "confirm":
        await revise.confirm(workspace, candidate.memory, citations)
    else:
        await revise.correct(workspace, candidate.memory, opinion.fact, citations)
    return await _look_again(workspace, memory_id, Inspection(workspace))


async def _look_again(workspace: Workspace, memory_id: str, here: Inspection) -> Candidate | None:
    entry = await look_up(workspace, memory_id)
    return await asyncio.to_thread(candidate_of, entry, Verification(workspace, here), here)


def _checked(
    workspace: Workspace, candidate: Candidate, opinion: Opinion, here: Inspection
) -> list[str]:
    """Return the places to cite, or none if they are all those that it cites already."""
    if why := why_not_done(candidate, opinion.action, here.history, workspace.now()):
        raise NotAllowed(why)
    if opinion.action == "retire" or candidate.ruling.decisive is None:
        checked_text("reason", opinion.why, limits.MAX_REASON_CHARS)
        return []
    revision, located = candidate.ruling.revision, candidate.ruling.decisive.examination.located
    places = tuple(each.place for each in located if each.status != "missing")
    if not places or (revision.sync and len(places) < len(located)):
        raise Refused("Code that it cited is gone, so nothing here can show the fact.")
    fact, verifier = revision.fact, _literal_verifier(here)
    if opinion.action == "correct":
        fact, verifier = statement_of(Draft(opinion.fact), workspace.now()).fact, here.verifier
        require_same_topic(revision.fact, fact)
    captured = here.collector.collect(Parsed(places, ()), sync=revision.sync)
    require_support(verifier, revision.subject, fact, captured.citations, workspace.now())
    is_as_cited = all(each.sure and each.status != "missing" for each in located)
    return [] if is_as_cited else [f"{workspace.checkout.root}/{place}" for place in places]


def _literal_verifier(here: Inspection) -> Verifier:
    """Return a verifier of values and names alone."""
    # A model may overrule the guess that lines are about something else, but no value or name.
    support = Support(here.tree, lambda *_: None)
    return Verifier(here.tree, here.history, here.collector, support)
