"""Show open conflicts with their evidence, and settle them. Only a person or an agent does that."""

import asyncio
from collections.abc import Callable, Sequence

from lorebus.checkout.worktrees import NotARepository
from lorebus.domain.commands import Resolve
from lorebus.domain.decide import resolved
from lorebus.domain.state import Entry, Revision, RevisionRef
from lorebus.errors import Refused
from lorebus.log.codec import encode
from lorebus.memory import revise
from lorebus.memory.present import unchecked
from lorebus.memory.seen import require_as_seen
from lorebus.memory.verify import Verification
from lorebus.memory.workspace import MAX_ECHOED_CHARS, MIN_ID_CHARS, Inspection, Workspace
from lorebus.node_api.questions.lookup import ConflictSides, ListConflicts
from lorebus.results import Memory, OpenConflict, Revised

BOTH = "both"

Presenter = Callable[[Entry, Revision], Memory]


async def conflicts(workspace: Workspace) -> list[OpenConflict]:
    present = _presenter(workspace)
    disputes = await workspace.view.ask(ListConflicts(workspace.repo, workspace.now()))
    return await asyncio.to_thread(lambda: [_shown(each, present) for each in disputes])


def _presenter(workspace: Workspace) -> Presenter:
    """Return what shows a side. Outside a checkout it has no verdict, but can still be kept."""
    try:
        verification = Verification(workspace, Inspection(workspace))
    except NotARepository:
        return lambda entry, revision: unchecked(entry, workspace.now(), revision)
    return lambda entry, revision: verification.present(entry, verification.rule_on(revision))


def _shown(dispute: ConflictSides, present: Presenter) -> OpenConflict:
    conflict = dispute.conflict
    memories = [present(*side) for side in dispute.revisions]
    return OpenConflict(conflict.id, memories, conflict.reason, conflict.raised_at)


async def keep(workspace: Workspace, conflict_id: str, choice: str) -> None:
    dispute = await _find(workspace, conflict_id)
    await _resolve(workspace, dispute, _chosen(dispute, choice.strip()))


async def replace_both(
    workspace: Workspace,
    conflict_id: str,
    fact: str,
    citations: str | Sequence[str],
    reason: str | None,
) -> Revised:
    """Store the fact as the first side's next revision, and then retire both sides."""
    dispute = await _find(workspace, conflict_id)
    memory, revision_id = dispute.sides[0].memory, dispute.conflict.sides[0].revision_id
    ref, warnings = await revise.add_revision(
        workspace, memory, fact, citations, reason=reason, replacing=revision_id
    )
    await _resolve(workspace, dispute, ())
    return await revise.raise_conflicts(workspace, ref, warnings)


async def _resolve(
    workspace: Workspace, dispute: ConflictSides, kept: tuple[RevisionRef, ...]
) -> None:
    command = Resolve(conflict=dispute.conflict, keep=kept)
    await workspace.publish(
        [encode(resolved(command, workspace.stamp(workspace.repository.history())))]
    )


async def _find(workspace: Workspace, given: str) -> ConflictSides:
    """Return the conflict that is to be resolved, if its sides are as the caller saw them."""
    start = given.strip().lower()
    disputes = await workspace.view.ask(ListConflicts(workspace.repo, workspace.now()))
    matches = [each for each in disputes if each.conflict.id.startswith(start)]
    if len(matches) != 1 or len(start) < MIN_ID_CHARS:
        raise Refused(
            f"'{start[:MAX_ECHOED_CHARS]}' does not name one open conflict.\n"
            "`lorebus conflicts` shows their ids."
        )
    for entry, side in zip(matches[0].sides, matches[0].conflict.sides, strict=True):
        await require_as_seen(workspace, entry.memory, entry.memory.revision(side.revision_id))
    return matches[0]


def _chosen(dispute: ConflictSides, choice: str) -> tuple[RevisionRef, ...]:
    sides = dispute.conflict.sides
    if choice.lower() == BOTH:
        return sides
    named = tuple(
        side
        for number, side in enumerate(sides, 1)
        if choice == str(number)
        or (len(choice) >= MIN_ID_CHARS and side.memory_id.startswith(choice))
    )
    if len(named) != 1:
        raise Refused(
            f"'{choice[:MAX_ECHOED_CHARS]}' does not name one side of that conflict.\n"
            "Keep 1, 2 or both, as `lorebus conflicts` numbers them."
        )
    return named
