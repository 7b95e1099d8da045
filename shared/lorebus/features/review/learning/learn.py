"""Learn the sync rules that the history, or one change, shows."""

import asyncio
import os
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from lorebus.checkout.anchors import Tree
from lorebus.checkout.learning import is_learning, learning_folder, set_learning
from lorebus.domain.state import Entry
from lorebus.draft import Draft
from lorebus.features.review.change import Change, Target, change_of, commit_named
from lorebus.features.review.learning.line_history import line_histories
from lorebus.features.review.learning.list_rules import list_rules
from lorebus.features.review.learning.patches import PATCH_OPTIONS, edits_up_to, read_patch
from lorebus.features.review.learning.rule_store import RuleStore
from lorebus.features.review.learning.value_rules import (
    MIN_COMMITS,
    Group,
    LearntRule,
    groups_of,
    value_rules,
)
from lorebus.memory.workspace import Inspection, Workspace
from lorebus.node_api.questions.background import Learn, Learning
from lorebus.results import Memory

# One change that suggests more is a sweep through the code, such as new test data.
MAX_RULES_A_CHANGE = 10
CATCH_UP_SECONDS = 10.0


async def from_history(workspace: Workspace, at: str | None, *, dry_run: bool) -> list[Memory]:
    """Learn from the commits up to `at`, and cite its files. Without it, HEAD and those on disk."""
    here = Inspection(workspace)
    commit = at and await asyncio.to_thread(commit_named, at, here.history)
    store = await RuleStore.open(workspace, here, commit)
    if not dry_run:
        await store.merge_duplicates()
    cache, found = learning_folder(workspace.home, workspace.checkout), []
    if last := commit or here.history.head:
        found = await asyncio.to_thread(
            _rules_in_history, store.tree, last, store.known, cache, workspace.now()
        )
    return store.preview(found) if dry_run else await store.store(found, is_from_history=True)


async def from_diff(workspace: Workspace, base: str | None, *, dry_run: bool) -> list[Memory]:
    here = Inspection(workspace)
    store = await RuleStore.open(workspace, here, None)
    change = await asyncio.to_thread(change_of, Target(base=base), here.history, here.tree)
    found = await asyncio.to_thread(_rules_in_change, change, store.known)
    if dry_run:
        return store.preview(found)
    rules = await store.store(found, is_from_history=False)
    if workspace.folder:  # One change is too little for another clone to learn them from.
        await workspace.folder.write(each.id for each in rules)
    return rules


async def keep_learning(workspace: Workspace, wait_seconds: float) -> Learning:
    """Agree to learning in the background, and have the node begin with HEAD's history."""
    set_learning(workspace.checkout, agreed=True)
    return await workspace.view.ask(_question(workspace, wait_seconds, from_head=True))


async def catch_up(workspace: Workspace) -> None:
    """Where learning was agreed to, give the node a moment to learn from the newest commits."""
    if is_learning(workspace.checkout):
        await workspace.view.ask(_question(workspace, CATCH_UP_SECONDS, from_head=False))


def _question(workspace: Workspace, wait_seconds: float, *, from_head: bool) -> Learn:
    root, name = os.fsencode(workspace.checkout.root), workspace.repository.given_name
    return Learn(root, name, wait_seconds, from_head)


def proposals(change: Change, known: Sequence[Entry]) -> list[Draft]:
    """List the new rules that a change suggests, less those that `known` has as forgotten."""
    return [each.draft for each in _rules_in_change(change, known) if each.corrects is None]


def _rules_in_history(
    tree: Tree, commit: str, known: Sequence[Entry], cache: Path, now: datetime
) -> list[LearntRule]:
    edits = edits_up_to(tree.root, commit, cache / "patches.json")
    histories = line_histories(tree, edits, least=MIN_COMMITS)
    values = value_rules(
        tree, groups_of(histories, least=MIN_COMMITS), known, _reason_from_history, now
    )
    return [*values, *list_rules(tree, commit, known, cache)]


def _rules_in_change(change: Change, known: Sequence[Entry]) -> list[LearntRule]:
    edits = read_patch(change.diff(*PATCH_OPTIONS)).edits
    groups = groups_of(line_histories(change.after, [edits], least=1), least=1)
    return value_rules(change.after, groups[:MAX_RULES_A_CHANGE], known, _reason_from_one_change)


def _reason_from_history(group: Group) -> str:
    together, touched = group.tally
    return f"These lines changed together in {together} of {touched} commits."


def _reason_from_one_change(group: Group) -> str:
    files = len({history.path for history in group.histories})
    return f"One change made the same replacement in these {files} files."
