"""Store the sync rules that the history, or one change, shows.

They are never compared by their words. All are worded alike and about different lines, so such a
comparison could only merge two rules or set them against each other.
"""

import asyncio
from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from lorebus.domain.state import Entry
from lorebus.draft import Draft
from lorebus.errors import Refused
from lorebus.features.review.change import Change, Target, change_of
from lorebus.features.review.line_history import (
    PATCH_OPTIONS,
    edits_in,
    edits_in_history,
    line_histories,
)
from lorebus.features.review.sync_rules import (
    MIN_COMMITS,
    Group,
    LearntRule,
    groups_of,
    learnt_rules,
)
from lorebus.memory.present import unstored
from lorebus.memory.remember import store_each
from lorebus.memory.revise import add_revision
from lorebus.memory.verify import Verification
from lorebus.memory.workspace import Inspection, Workspace, look_up
from lorebus.node_api.questions import ListMemories, Lookup
from lorebus.results import Cited, Memory

# One change that suggests more is a sweep through the code, such as new test data.
MAX_RULES_A_CHANGE = 10


async def from_history(workspace: Workspace, *, dry_run: bool) -> list[Memory]:
    here, known = Inspection(workspace), await _known(workspace)
    found = await asyncio.to_thread(_rules_in_history, here, known, workspace.now())
    return await _learn(workspace, here, found, dry_run=dry_run, has_record=True)


async def from_diff(workspace: Workspace, base: str | None, *, dry_run: bool) -> list[Memory]:
    here, known = Inspection(workspace), await _known(workspace)
    found = await asyncio.to_thread(
        lambda: _rules_in_change(change_of(Target(base=base), here.history, here.tree), known)
    )
    return await _learn(workspace, here, found, dry_run=dry_run, has_record=False)


def proposals(change: Change, known: Sequence[Entry]) -> list[Draft]:
    """List the new rules that a change suggests, less those that `known` has as forgotten."""
    return [each.draft for each in _rules_in_change(change, known) if each.corrects is None]


def _rules_in_history(here: Inspection, known: Sequence[Entry], now: datetime) -> list[LearntRule]:
    edits = edits_in_history(here.tree.root) if here.history.head else []
    histories = line_histories(here.tree.root, here.tree, edits, least=MIN_COMMITS)
    return learnt_rules(here.tree, groups_of(histories, least=MIN_COMMITS), known, _record, now)


def _rules_in_change(change: Change, known: Sequence[Entry]) -> list[LearntRule]:
    edits = edits_in(change.diff(*PATCH_OPTIONS), {})
    groups = groups_of(line_histories(change.root, change.after, [edits], least=1), least=1)
    return learnt_rules(change.after, groups[:MAX_RULES_A_CHANGE], known, _one_change)


def _record(group: Group) -> str:
    together, touched = group.tally
    return f"These lines changed together in {together} of {touched} commits."


def _one_change(group: Group) -> str:
    files = len({history.path for history in group.histories})
    return f"One change made the same replacement in these {files} files."


async def _known(workspace: Workspace) -> list[Entry]:
    question = ListMemories(workspace.repo, workspace.now(), dead_rules_too=True)
    return await workspace.view.ask(question)


async def _learn(
    workspace: Workspace,
    here: Inspection,
    found: Sequence[LearntRule],
    *,
    dry_run: bool,
    has_record: bool,
) -> list[Memory]:
    if dry_run or not found:
        return [_unstored(workspace, each) for each in found]
    ids = await _create(workspace, [each for each in found if not each.corrects])
    for each in found:
        if each.corrects:
            memory, draft = (await look_up(workspace, each.corrects)).memory, each.draft
            # One change is less to go by than the reason that the rule has already.
            reason, cited = draft.reason if has_record else None, _absolute(workspace, each)
            await add_revision(
                workspace,
                memory,
                draft.fact,
                cited,
                reason=reason,
                subject=draft.subject,
                keeps_intact_places=False,
            )
            ids.append(each.corrects)
    entries = await workspace.view.ask(Lookup(workspace.repo, workspace.now(), tuple(ids)))
    verification = Verification(workspace, here)
    return await asyncio.to_thread(lambda: [verification.verdict_on(e[0]) for e in entries if e])


async def _create(workspace: Workspace, new: Sequence[LearntRule]) -> list[str]:
    drafts = [replace(each.draft, citations=_absolute(workspace, each)) for each in new]
    outcomes = [each async for each in store_each(workspace, drafts, dedupe=False)]
    if outcomes and all(each.error for each in outcomes):
        raise Refused(f"No rule could be stored. {outcomes[0].error}")
    return [each.id for each in outcomes if each.id]


def _absolute(workspace: Workspace, rule: LearntRule) -> list[str]:
    """Cite by absolute paths. From a subfolder, a relative one could mean another file."""
    return [f"{workspace.checkout.root}/{place}" for place in rule.places]


def _unstored(workspace: Workspace, rule: LearntRule) -> Memory:
    """Return what a dry run shows. It has an id only if it would correct a memory."""
    cited = tuple(Cited(p.path, p.start, p.end, "intact") for p in rule.places)
    return replace(unstored(workspace, rule.draft, cited), id=rule.corrects or "", sync=True)
