"""Carry out the language model's opinion of one memory, if it passes our own checks."""

import asyncio

from lorebus import limits
from lorebus.domain.state import Entry
from lorebus.draft import Draft, checked_text, statement_of
from lorebus.errors import Refused
from lorebus.evidence.parsing import Parsed
from lorebus.evidence.support import Support
from lorebus.evidence.verifier import Verifier
from lorebus.flows import revising
from lorebus.flows.verifying import Verification
from lorebus.flows.workspace import Inspection, Workspace, look_up
from lorebus.llm.authority import Case, why_not_done
from lorebus.llm.grounds import require_same_topic, require_support
from lorebus.llm.opinion import Opinion


class Left(Refused):
    """The opinion may be right, but is not the model's to act on here."""


def case_of(entry: Entry, verification: Verification, here: Inspection) -> Case | None:
    """Blocking. There is none where this checkout has no code to show."""
    ruling = verification.judge(entry)
    has_code = ruling.verdict not in ("uncited", "elsewhere") and not entry.memory.forgotten
    return Case.of(entry.memory, ruling, here.tree) if has_code else None


async def settle(
    workspace: Workspace, heard: Case, opinion: Opinion, *, dry_run: bool
) -> Case | None:
    """Return how the memory stands afterwards, if it was mended."""
    here, memory_id = Inspection(workspace), heard.memory.id
    case = await _look_again(workspace, memory_id, here)
    if case is None or case.question.key != heard.question.key:
        raise Left("It or its code changed while the model was reading.")
    citations = await asyncio.to_thread(_checked, workspace, case, opinion, here)
    if dry_run:
        return None
    if opinion.action == "retire":
        await revising.forget(workspace, case.memory, opinion.why)
        return None
    if opinion.action == "confirm":
        await revising.confirm(workspace, case.memory, citations)
    else:
        await revising.correct(workspace, case.memory, opinion.fact, citations)
    return await _look_again(workspace, memory_id, Inspection(workspace))


async def _look_again(workspace: Workspace, memory_id: str, here: Inspection) -> Case | None:
    entry = await look_up(workspace, memory_id)
    return await asyncio.to_thread(case_of, entry, Verification(workspace, here), here)


def _checked(workspace: Workspace, case: Case, opinion: Opinion, here: Inspection) -> list[str]:
    """Return the places to cite, or none if they are all those that it cites already."""
    if why := why_not_done(case, opinion.action, here.history, workspace.now()):
        raise Left(why)
    if opinion.action == "retire" or case.ruling.decisive is None:
        checked_text("reason", opinion.why, limits.MAX_REASON_CHARS)
        return []
    revision, located = case.ruling.revision, case.ruling.decisive.finding.located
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
    """A model may overrule the guess that lines are about something else, but no value or name."""
    support = Support(here.tree, lambda *_: None)
    return Verifier(here.tree, here.history, here.collector, support)
