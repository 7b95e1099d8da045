"""Store the sync rules that the history, or one change, shows.

They are never compared by their words. All are worded alike and about different lines, so such a
comparison could only merge two rules or set them against each other.
"""

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from lorebus.changes.change import Target, change_of
from lorebus.changes.learning.lessons import Lesson
from lorebus.changes.learning.mining import change_lessons, history_lessons
from lorebus.domain.state import Entry
from lorebus.errors import Refused
from lorebus.flows.presenting import unstored
from lorebus.flows.remembering import remember_each
from lorebus.flows.revising import add_revision
from lorebus.flows.verifying import Verification
from lorebus.flows.workspace import Inspection, Workspace, look_up
from lorebus.results import Cited, Memory
from lorebus.view.questions import Everything, Lookup


async def from_history(workspace: Workspace, *, dry_run: bool) -> list[Memory]:
    here, known = Inspection(workspace), await _known(workspace)
    root, now = workspace.checkout.root, workspace.now()
    found = await asyncio.to_thread(
        lambda: history_lessons(root, here.tree, known, now) if here.history.head else []
    )
    return await _learn(workspace, here, found, dry_run=dry_run, has_record=True)


async def from_diff(workspace: Workspace, base: str | None, *, dry_run: bool) -> list[Memory]:
    here, known = Inspection(workspace), await _known(workspace)
    found = await asyncio.to_thread(
        lambda: change_lessons(change_of(Target(base=base), here.history, here.tree), known)
    )
    return await _learn(workspace, here, found, dry_run=dry_run, has_record=False)


async def _known(workspace: Workspace) -> list[Entry]:
    question = Everything(workspace.repo, workspace.now(), dead_rules_too=True)
    return await workspace.view.ask(question)


async def _learn(
    workspace: Workspace,
    here: Inspection,
    found: Sequence[Lesson],
    *,
    dry_run: bool,
    has_record: bool,
) -> list[Memory]:
    if dry_run or not found:
        return [_unstored(workspace, each) for each in found]
    ids = await _create(workspace, [each for each in found if not each.corrects])
    for each in found:
        ids += await _correct(workspace, each, has_record=has_record)
    entries = await workspace.view.ask(Lookup(workspace.repo, workspace.now(), tuple(ids)))
    verification = Verification(workspace, here)
    return await asyncio.to_thread(lambda: [verification.verdict_on(e[0]) for e in entries if e])


async def _create(workspace: Workspace, new: Sequence[Lesson]) -> list[str]:
    drafts = [replace(each.draft, citations=_absolute(workspace, each)) for each in new]
    outcomes = [each async for each in remember_each(workspace, drafts, dedupe=False)]
    if outcomes and all(each.error for each in outcomes):
        raise Refused(f"No rule could be stored. {outcomes[0].error}")
    return [each.id for each in outcomes if each.id]


async def _correct(workspace: Workspace, lesson: Lesson, *, has_record: bool) -> list[str]:
    """One change is less to go by than the reason that the rule has already."""
    if lesson.corrects is None:
        return []
    draft, cited = lesson.draft, _absolute(workspace, lesson)
    reason = draft.reason if has_record else None
    memory = (await look_up(workspace, lesson.corrects)).memory
    await add_revision(
        workspace,
        memory,
        draft.fact,
        cited,
        reason=reason,
        subject=draft.subject,
        keeps_standing=False,
    )
    return [lesson.corrects]


def _absolute(workspace: Workspace, lesson: Lesson) -> list[str]:
    """From a subfolder, a relative path could mean a file of the same name there."""
    return [f"{workspace.checkout.root}/{place}" for place in lesson.places]


def _unstored(workspace: Workspace, lesson: Lesson) -> Memory:
    """What a dry run shows. It has an id only if it would correct a memory."""
    cited = tuple(Cited(p.path, p.start, p.end, "intact") for p in lesson.places)
    return replace(unstored(workspace, lesson.draft, cited), id=lesson.corrects or "", sync=True)
