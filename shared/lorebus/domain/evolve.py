"""How one event changes one memory. Anyone can publish, so nothing here ever refuses."""

from collections.abc import Callable
from datetime import datetime
from typing import assert_never

from msgspec.structs import replace

from lorebus import limits
from lorebus.domain.approval import approves
from lorebus.domain.events import (
    Citing,
    ConflictResolved,
    MemoryCorrected,
    MemoryCreated,
    MemoryEvent,
    MemoryForgotten,
    MemoryPinned,
    MemoryVerified,
    Receipt,
    Stating,
    Told,
)
from lorebus.domain.evidence_sets import evidence_of, with_evidence
from lorebus.domain.expiry import is_lasting, shown_revision
from lorebus.domain.ids import USER_LOG
from lorebus.domain.state import INSTRUCTION, Forgetting, MemoryState, Revision, Sighting

MAX_WITNESSES = 32


def begin(event: MemoryCreated, receipt: Receipt, ordinal: int) -> MemoryState:
    revision = _revision_of(event, receipt, number=1, replaces=None)
    is_approved = event.pinned and approves(event, receipt, revision.author)
    memory = MemoryState(
        id=event.memory_id or event.id,
        revisions=(replace(revision, approved=True) if is_approved else revision,),
        ordinal=ordinal,
        scope="user" if event.repo == USER_LOG else "repo",
        pinned=event.pinned,
        mergeable=event.mergeable,
    )
    return _seen_on_default(memory, memory.revisions[0], event.default_commit)


def absorb(memory: MemoryState, revision: Revision, later: Revision) -> MemoryState:
    """Take in a later revision that says what this one says."""
    revision = _witnessed(revision, later.author, later.agent, later.renewed_at)
    revision = replace(
        _with_notes(_restated(revision, later), later.notes),
        evidence=with_evidence(revision.evidence, later.current_evidence),
        sighting=later.sighting or revision.sighting,
    )
    memory = memory.with_revision(revision)
    seen = next(filter(None, (each.default_commit for each in later.evidence)), None)
    return memory if memory.default_revision else _seen_on_default(memory, revision, seen)


def settle(
    memory: MemoryState, revision: Revision, event: ConflictResolved, receipt: Receipt
) -> MemoryState:
    """Apply a resolution to one side of a conflict: retire it, or vouch for it if it is kept."""
    if {revision.id, *revision.aliases}.isdisjoint(event.keep):
        return memory.with_revision(replace(revision, retired=True))
    kept = _witnessed(revision, receipt.author, event.agent, receipt.time_of(event))
    return memory.with_revision(replace(kept, confirmed=True))


def count_use(memory: MemoryState, revision: Revision, told: Told) -> MemoryState:
    """Apply one entry of a session's report."""
    if memory.forgotten or revision.retired:
        return memory
    used = replace(revision, uses=revision.uses + 1, task_uses=revision.task_uses + told.for_task)
    return memory.with_revision(used)


def evolve(memory: MemoryState, event: MemoryEvent, receipt: Receipt) -> MemoryState:
    if memory.forgotten:
        return memory
    evolved = _evolved(memory, event, receipt)
    # A rule that stops lasting gets a whole life from then on, or it would vanish at once.
    for before in memory.revisions:
        if before.is_enforced and is_lasting(memory, before):
            after = evolved.revision(before.id) or before
            if not is_lasting(evolved, after):
                evolved = evolved.with_revision(_renewed(after, event, receipt))
    return evolved


def _evolved(memory: MemoryState, event: MemoryEvent, receipt: Receipt) -> MemoryState:
    match event:
        case MemoryVerified():
            return _verified(memory, event, receipt)
        case MemoryCorrected():
            return _corrected(memory, event, receipt)
        case MemoryPinned():
            return _pinned(memory, event, receipt)
        case MemoryForgotten():
            return _forgotten(memory, event, receipt)
        case _:
            assert_never(event)


def _revision_of(
    event: Stating, receipt: Receipt, *, number: int, replaces: str | None
) -> Revision:
    time = receipt.time_of(event)
    return Revision(
        id=event.id,
        number=number,
        replaces=replaces,
        fact=event.fact,
        subject=event.subject,
        reason=event.reason,
        notes=event.notes,
        paths=event.paths,
        tags=event.tags,
        kind=event.kind,
        sync=event.sync,
        forbid=event.forbid,
        uncompared=not event.compared,
        author=receipt.author,
        agent=event.agent,
        happened_at=event.happened_at,
        origin=event.origin,
        created_at=min(time, event.stated_at or time),
        renewed_at=time,
        evidence=evidence_of(event),
        sighting=None if event.citations else _sighting(event, receipt),
    )


def _sighting(event: Citing, receipt: Receipt) -> Sighting:
    return Sighting(
        at=receipt.time_of(event),
        branch=event.branch,
        commit=event.commit,
        checkout=event.checkout,
        names=event.names,
    )


def _corrected(memory: MemoryState, event: MemoryCorrected, receipt: Receipt) -> MemoryState:
    old = memory.revision(event.replaces) or memory.revisions[-1]
    if event.was_wrong:
        memory = memory.with_revision(replace(old, retired=True))
    new = _revision_of(event, receipt, number=len(memory.revisions) + 1, replaces=old.id)
    for sibling in memory.revisions:
        if sibling.replaces == old.id and not sibling.retired and sibling.text_key == new.text_key:
            sibling = replace(sibling, aliases=(*sibling.aliases, event.id))
            return absorb(memory, sibling, new)
    memory = replace(memory, revisions=(*memory.revisions, new))
    return _seen_on_default(memory, new, event.default_commit)


def _forgotten(memory: MemoryState, event: MemoryForgotten, receipt: Receipt) -> MemoryState:
    time = receipt.time_of(event)
    forgetting = Forgetting(event.id, receipt.author, event.agent, time, event.reason)
    is_own = all(each.author == receipt.author for each in memory.revisions)
    return replace(memory, forgotten=True, forgetting=None if is_own else forgetting)


def _pinned(memory: MemoryState, event: MemoryPinned, receipt: Receipt) -> MemoryState:
    if memory.pinned and not event.pinned:
        # Otherwise an old memory would vanish in the moment that it is unpinned.
        current = shown_revision(memory, receipt.time_of(event))
        memory = memory.with_revision(_renewed(current, event, receipt))
    seen = memory.revision(event.revision_id)
    if event.pinned and seen and approves(event, receipt, seen.author):
        memory = memory.with_revision(replace(seen, approved=True))
    return replace(memory, pinned=event.pinned)


def _verified(memory: MemoryState, event: MemoryVerified, receipt: Receipt) -> MemoryState:
    """Hand the event to the handler of its cause. A cause of a later version changes nothing."""
    revision, handler = memory.revision(event.revision_id), _BY_CAUSE.get(event.cause)
    if revision is None or revision.retired or handler is None:
        return memory
    return handler(memory, revision, event, receipt)


def _on_confirmed(
    memory: MemoryState, revision: Revision, event: MemoryVerified, receipt: Receipt
) -> MemoryState:
    approved = revision.approved or approves(event, receipt, revision.author)
    confirmed = replace(_vouched_for(revision, event, receipt), confirmed=True, approved=approved)
    return _with_new_evidence(memory, confirmed, event) if event.holds else memory


def _on_restated(
    memory: MemoryState, revision: Revision, event: MemoryVerified, receipt: Receipt
) -> MemoryState:
    restated = _restated(_vouched_for(revision, event, receipt), event)
    return _with_new_evidence(memory, restated, event) if event.holds else memory


def _on_renewed(
    memory: MemoryState, revision: Revision, event: MemoryVerified, receipt: Receipt
) -> MemoryState:
    return memory.with_revision(_renewed(revision, event, receipt)) if event.holds else memory


def _on_used(
    memory: MemoryState, revision: Revision, event: MemoryVerified, receipt: Receipt
) -> MemoryState:
    if not event.holds:
        return memory
    time = receipt.time_of(event)
    used = replace(
        revision,
        uses=revision.uses + 1,
        task_uses=revision.task_uses + event.for_task,
        used_at=max(revision.used_at or time, time),
        renewed_at=max(revision.renewed_at, time),
    )
    return memory.with_revision(used)


def _on_checked(
    memory: MemoryState, revision: Revision, event: MemoryVerified, _: Receipt
) -> MemoryState:
    """Record what the default branch showed, unless another check came between."""
    if event.default_commit is None or event.follows != memory.default_commit:
        return memory
    if event.holds:
        evidence = tuple(
            replace(each, default_commit=each.default_commit or event.default_commit)
            if each.id == event.evidence_id
            else each
            for each in with_evidence(revision.evidence, evidence_of(event), event.replaces)
        )
        revision = replace(revision, evidence=evidence)
    return _seen_on_default(memory, revision, event.default_commit, stale=not event.holds)


def _on_anchored(
    memory: MemoryState, revision: Revision, event: MemoryVerified, _: Receipt
) -> MemoryState:
    """Take the anchors of the first checkout that gives a set any."""
    named = {each.id for each in event.replaces}
    is_awaited = any(each.id in named and not each.anchored for each in revision.evidence)
    return _with_new_evidence(memory, revision, event) if is_awaited else memory


_BY_CAUSE: dict[str, Callable[[MemoryState, Revision, MemoryVerified, Receipt], MemoryState]] = {
    "confirmed": _on_confirmed,
    "restated": _on_restated,
    "renewed": _on_renewed,
    "used": _on_used,
    "checked": _on_checked,
    "anchored": _on_anchored,
}


def _with_new_evidence(
    memory: MemoryState, revision: Revision, event: MemoryVerified
) -> MemoryState:
    evidence = with_evidence(revision.evidence, evidence_of(event), event.replaces)
    revision = replace(revision, evidence=evidence)
    return _seen_on_default(memory.with_revision(revision), revision, event.default_commit)


def _seen_on_default(
    memory: MemoryState, revision: Revision, commit: str | None, *, stale: bool = False
) -> MemoryState:
    if commit is None:
        return memory
    memory = memory.with_revision(replace(revision, stale=stale))
    return replace(memory, default_revision=revision.id, default_commit=commit)


def _renewed(revision: Revision, event: MemoryEvent, receipt: Receipt) -> Revision:
    return replace(revision, renewed_at=max(revision.renewed_at, receipt.time_of(event)))


def _vouched_for(revision: Revision, event: MemoryVerified, receipt: Receipt) -> Revision:
    revision = _witnessed(revision, receipt.author, event.agent, receipt.time_of(event))
    # An instruction rule cites its own line, and is checked by its names.
    is_seen = not event.citations or (revision.origin == INSTRUCTION and event.cause == "confirmed")
    sighting = _sighting(event, receipt) if is_seen else revision.sighting
    return replace(_with_notes(revision, event.notes), sighting=sighting)


def _with_notes(revision: Revision, notes: tuple[str, ...]) -> Revision:
    if notes and not revision.notes:
        revision = replace(revision, has_only_later_notes=True)
    return replace(revision, notes=_joined(revision.notes, notes, limits.MAX_NOTES))


def _witnessed(revision: Revision, author: str, agent: str, time: datetime) -> Revision:
    is_own = (author, agent) == (revision.author, revision.agent)
    witnesses = _joined(revision.witnesses, () if is_own else (f"{author}/{agent}",), MAX_WITNESSES)
    return replace(revision, witnesses=witnesses, renewed_at=max(revision.renewed_at, time))


def _restated(revision: Revision, again: Revision | MemoryVerified) -> Revision:
    tags = _joined(revision.tags, again.tags, limits.MAX_TAGS)
    forbid = again.forbid or revision.forbid
    # A pattern is served with the fact, and nobody has approved a new one.
    approved = revision.approved and forbid == revision.forbid
    sync = revision.sync or again.sync
    return replace(revision, tags=tags, sync=sync, forbid=forbid, approved=approved)


def _joined(old: tuple[str, ...], new: tuple[str, ...], most: int) -> tuple[str, ...]:
    return tuple(dict.fromkeys(old + new))[:most] if new else old
