"""Confirm, correct, pin, renew and forget memories that exist."""

import asyncio
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from lorebus import limits
from lorebus.checkout.citations import Parsed
from lorebus.checkout.collector import with_notes
from lorebus.checkout.conventions import count_matches
from lorebus.checkout.verifier import Ruling
from lorebus.domain import commands
from lorebus.domain.commands import Captured, Command, Renew
from lorebus.domain.decide import MemoryIsForgotten, decide
from lorebus.domain.events import Replaced
from lorebus.domain.expiry import live_revisions, shown_revision, status
from lorebus.domain.ids import short_id
from lorebus.domain.state import INSTRUCTION, Entry, EvidenceSet, MemoryState, Revision, RevisionRef
from lorebus.draft import Draft, checked_text, notes_of, statement_of
from lorebus.errors import Refused, Unavailable
from lorebus.language.corrections import names_what_was_dropped, reason_fits
from lorebus.language.secrets import mask_secrets
from lorebus.log.codec import encode
from lorebus.memory.approval import how_to_approve
from lorebus.memory.compare import compare, recompare
from lorebus.memory.evidence import for_memory, outdated_sets, places_to_cite, with_intact_places
from lorebus.memory.seen import require_as_seen
from lorebus.memory.verify import Verification
from lorebus.memory.workspace import Inspection, Workspace, look_up
from lorebus.node_api.questions.lookup import ListMemories
from lorebus.node_api.questions.search import Probe
from lorebus.results import Renewed, Revised, Unapproved

Citations = str | Sequence[str]
_Waiting = tuple[Revision, Unapproved]


async def confirm(workspace: Workspace, memory: MemoryState, citations: Citations) -> Revised:
    warnings: list[str] = []

    def command(here: Inspection, ruling: Ruling) -> Command:
        parsed = with_intact_places(places_to_cite(here, ruling, citations), ruling, warnings)
        if not citations and ruling.decisive and ruling.decisive.examination.disagrees:
            raise Refused(
                f"This rule is being broken: {ruling.why}.\n"
                "Bring the places into agreement, or name the right ones with --cite."
            )
        captured = here.collector.collect(parsed, sync=ruling.revision.sync)
        is_rule = ruling.revision.origin == INSTRUCTION
        captured = here.with_names(captured, ruling.revision.fact, is_rule=is_rule)
        warnings.extend(_new_doubt(here, ruling, captured))
        replaces = outdated_sets(ruling, captured, here.verifier)
        if captured.citations and (decisive := ruling.decisive):
            replaces = (*replaces, Replaced(decisive.evidence.id, held=decisive.examination.holds))
        return commands.Confirm(
            revision=ruling.revision,
            captured=for_memory(captured, memory, here.history),
            replaces=tuple(dict.fromkeys(replaces)),
            by_person=workspace.caller.is_person,
        )

    waited = await _waiting(workspace, memory)
    ref = await _revise(workspace, memory, command)
    confirmed = _warned(Revised("confirmed", ref.memory_id), warnings)
    if waited and citations and not workspace.caller.is_person:  # Those may be evidence enough.
        waited = await _waiting(workspace, (await look_up(workspace, memory.id)).memory)
    return _with_delivery(workspace, _with_approval(workspace, confirmed, waited))


async def _waiting(workspace: Workspace, memory: MemoryState) -> _Waiting | None:
    """Return the revision that this checkout shows of a memory, if that waits for approval."""
    if not workspace.member_folder.own_names():
        return None
    verification, entry = Verification(workspace, Inspection(workspace)), Entry(memory)
    await verification.sync_instruction_rules([entry])

    def look() -> _Waiting | None:
        ruling = verification.verify(entry)
        awaited = verification.unapproved_for_anyone(entry, ruling)
        return (ruling.revision, awaited) if awaited else None

    return await asyncio.to_thread(look)


def _with_approval(workspace: Workspace, revised: Revised, waited: _Waiting | None) -> Revised:
    """Add the words that a person has approved, or tell an agent that it has not."""
    if waited is None:
        return revised
    if workspace.caller.is_person:
        return replace(revised, approved=mask_secrets(waited[0].fact))
    return _warned(revised, [how_to_approve(waited[1])])


def _warned(revised: Revised, warnings: Sequence[str]) -> Revised:
    return replace(revised, warning=" ".join(filter(None, (revised.warning, *warnings))) or None)


def _new_doubt(here: Inspection, ruling: Ruling, captured: Captured) -> Iterator[str]:
    """Yield a warning about a doubt that confirming overrules, if its writer has not seen it."""
    if ruling.verdict != "suspect" and captured.citations:
        evidence = (EvidenceSet(id="", citations=captured.citations),)
        again = here.verifier.rule_on(replace(ruling.revision, evidence=evidence, confirmed=False))
        if again.verdict == "suspect":
            yield f"It will be served, although {again.why}. If that was a slip, correct it."


async def correct(
    workspace: Workspace,
    memory: MemoryState,
    fact: str,
    citations: Citations,
    *,
    reason: str | None = None,
    subject: str | None = None,
    forbid: str | None = None,
) -> Revised:
    ref, warnings = await add_revision(
        workspace, memory, fact, citations, reason=reason, subject=subject, forbid=forbid
    )
    return _with_delivery(workspace, await raise_conflicts(workspace, ref, warnings))


async def raise_conflicts(
    workspace: Workspace, ref: RevisionRef, warnings: Sequence[str] = ()
) -> Revised:
    """Raise a new revision's conflicts. It is stored already, whatever becomes of this."""
    here = Inspection(workspace)
    try:
        entry = await look_up(workspace, ref.memory_id)
        if revision := entry.memory.revision(ref.revision_id):
            ((decision, _),) = await recompare(
                workspace, here, [Probe.of(revision, revision.places, ref)]
            )
            entry = await look_up(workspace, ref.memory_id) if decision.events else entry
    except Unavailable:
        return _warned(Revised("corrected", ref.memory_id), warnings)
    has_rival = any(ref in conflict.sides for conflict in entry.conflicts)
    warning = await asyncio.to_thread(Verification(workspace, here).warning_about, entry)
    return _warned(
        Revised("conflict" if has_rival else "corrected", ref.memory_id, warning), warnings
    )


async def add_revision(
    workspace: Workspace,
    memory: MemoryState,
    fact: str,
    citations: Citations,
    *,
    reason: str | None = None,
    subject: str | None = None,
    forbid: str | None = None,
    replacing: str | None = None,
) -> tuple[RevisionRef, list[str]]:
    """Publish a correction. Return it, with warnings about the parts that were not carried over."""
    warnings: list[str] = []

    def reworded(old: Revision) -> Draft:
        return Draft(
            fact,
            citations=citations,
            subject=_carried_subject(old, fact, warnings) if subject is None else subject,
            reason=_carried_reason(old, fact, warnings) if reason is None else reason,
            sync=old.sync,
            forbid=old.forbid if forbid is None else forbid,
            paths=old.paths,
            tags=old.tags,
            kind=old.kind,
            happened_at=old.happened_at if old.kind == "episodic" else None,
            origin=old.origin,
        )

    def completed(parsed: Parsed, ruling: Ruling) -> Parsed:
        return with_intact_places(parsed, ruling, warnings)

    ref = await rewrite(workspace, memory, reworded, replacing=replacing, completed=completed)
    return ref, warnings


def _carried_reason(old: Revision, fact: str, warnings: list[str]) -> str:
    # The value of a sync rule is meant to change, whatever its form.
    is_bumped = old.sync and not names_what_was_dropped(old.reason, old.fact, fact)
    if not old.reason or is_bumped or reason_fits(old.reason, old.fact, fact):
        return old.reason
    warnings.append(_dropped("reason", old.reason))
    return ""


def _carried_subject(old: Revision, fact: str, warnings: list[str]) -> str:
    if not names_what_was_dropped(old.subject, old.fact, fact):
        return old.subject
    warnings.append(_dropped("subject", old.subject))
    return ""


def _dropped(field: str, text: str) -> str:
    return (
        f'Its old {field} was dropped, since it may not fit the new fact: "{mask_secrets(text)}". '
        f"To give one, correct it again with a {field}."
    )


async def rewrite(
    workspace: Workspace,
    memory: MemoryState,
    draft_for: Callable[[Revision], Draft],
    *,
    replacing: str | None = None,
    completed: Callable[[Parsed, Ruling], Parsed] = lambda parsed, _: parsed,
) -> RevisionRef:
    """Add a revision of which any part may be new. A draft with no citations keeps the places."""

    def command(here: Inspection, ruling: Ruling) -> Command:
        draft = draft_for(ruling.revision)
        statement = statement_of(draft, workspace.now())
        if statement.forbid not in ("", ruling.revision.forbid):
            count_matches(here.tree, statement.forbid, statement.paths)
        parsed = completed(places_to_cite(here, ruling, draft.citations), ruling)
        parsed = with_notes(parsed, notes_of(draft))
        captured = here.with_names(here.collector.collect(parsed, sync=draft.sync), statement.fact)
        return commands.Correct(
            revision=ruling.revision,
            statement=statement,
            captured=for_memory(captured, memory, here.history),
            still_held=still_held(ruling),
        )

    return await _revise(workspace, memory, command, replacing)


def still_held(ruling: Ruling) -> bool:
    """Return whether the old evidence held, so that the old fact was wrong.

    Evidence that only a branch has cannot show a fact to be wrong for the default branch. Nor can
    the edit of a shared file, which may never be merged.
    """
    if ruling.verdict in ("stale", "elsewhere") or ruling.revision.filed:
        return False
    holding = (
        each for each in (ruling.decisive, *ruling.examined) if each and each.examination.holds
    )
    was_on_default = any(each.default_commit for each in ruling.revision.evidence)
    return not was_on_default or any(each.evidence.default_commit for each in holding)


async def pin(workspace: Workspace, memory: MemoryState, *, pinned: bool) -> Revised:
    waited = await _waiting(workspace, memory) if pinned else None
    shown = waited[0] if waited else shown_revision(memory, workspace.now())
    read = shown if workspace.caller.is_person else None
    await _apply(workspace, memory, commands.Pin(pinned=pinned, approves=read))
    revised = Revised("pinned" if pinned else "unpinned", memory.id)
    return _with_delivery(workspace, _with_approval(workspace, revised, waited))


async def forget(workspace: Workspace, memory: MemoryState, reason: str) -> Revised:
    command = commands.Forget(reason=checked_text("reason", reason, limits.MAX_REASON_CHARS))
    await _apply(workspace, memory, command)
    return _with_delivery(workspace, Revised("forgotten", memory.id))


async def forget_all(workspace: Workspace, reason: str) -> list[str]:
    command = commands.Forget(reason=checked_text("reason", reason, limits.MAX_REASON_CHARS))
    entries = await workspace.view.ask(
        ListMemories(workspace.repo, workspace.now(), live_only=False)
    )
    memories = [e.memory for e in entries if not (e.memory.forgotten or e.memory.merged_into)]
    history = workspace.repository.history()
    events = (e for m in memories for e in decide(command, m, workspace.stamp(history)))
    await workspace.publish([encode(event) for event in events])
    return [memory.id for memory in memories]


async def renew(workspace: Workspace, *, dry_run: bool) -> Renewed:
    """Renew the expired memories that hold here, unless a live one restates or contradicts them."""
    here = Inspection(workspace)
    verification = Verification(workspace, here)
    now = verification.now
    known = await workspace.view.ask(ListMemories(workspace.repo, now, live_only=False))
    expired = [each for each in known if status(each.memory, now) == "expired"]
    rulings = await asyncio.to_thread(lambda: [verification.verify(each) for each in expired])
    probes = [Probe.of(each.revision, each.revision.places) for each in rulings]
    related = (await compare(workspace, probes)).related
    said: set[str] = set()
    holding, left = [], []
    for entry, ruling, rivals in reversed(list(zip(expired, rulings, related, strict=True))):
        if ruling.is_served and not rivals and ruling.revision.text_key not in said:
            said.add(ruling.revision.text_key)
            holding.append((entry, ruling))
        else:
            left.append((entry, ruling))
    events = [
        encode(event)
        for entry, ruling in ([] if dry_run else holding)
        for event in decide(
            Renew(revision=ruling.revision), entry.memory, workspace.stamp(here.history)
        )
    ]
    queued = (await workspace.publish(events)).is_queued
    return Renewed(
        ids=[entry.memory.id for entry, _ in holding],
        left=await asyncio.to_thread(lambda: [verification.present(*each) for each in left]),
        dry_run=dry_run,
        queued=queued,
    )


async def _apply(workspace: Workspace, memory: MemoryState, command: Command) -> None:
    await require_as_seen(workspace, memory)
    events = decide(command, memory, workspace.stamp(workspace.repository.history()))
    await workspace.publish([encode(event) for event in events])


def _with_delivery(workspace: Workspace, revised: Revised) -> Revised:
    """Mark the outcome as queued if any write waits, since nothing overtakes a queued one."""
    queued = bool(workspace.member_folder.outbox.asked_for())
    return replace(revised, queued=queued, file=workspace.changed_file(revised.id))


async def _revise(
    workspace: Workspace,
    memory: MemoryState,
    command_for: Callable[[Inspection, Ruling], Command],
    revision_id: str | None = None,
) -> RevisionRef:
    """Act on the named revision, else on the one that this checkout is served or is to review."""
    here = Inspection(workspace)
    if memory.forgotten:
        raise MemoryIsForgotten(memory.id)
    if not (unretired := [each for each in memory.revisions if not each.retired]):
        raise Refused(
            f"Memory {short_id(memory.id)} was dropped when a conflict was resolved.\n"
            "To bring the fact back, store it anew with `lorebus remember`."
        )
    # Vouching for a memory that has expired brings it back.
    revisions = live_revisions(memory, workspace.now()) or unretired[-1:]
    revisions = [each for each in revisions if each.id == revision_id] or revisions
    await require_as_seen(workspace, memory, revisions[0] if revision_id else None, here)
    command = await asyncio.to_thread(
        lambda: command_for(here, here.verifier.best_ruling(revisions))
    )
    stamp = workspace.stamp(here.history)
    await workspace.publish([encode(event) for event in decide(command, memory, stamp)])
    return RevisionRef(memory.id, stamp.id)
