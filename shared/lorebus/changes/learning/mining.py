"""The two things to learn from: a history, and one change."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from lorebus.changes.change import Change
from lorebus.changes.learning.diffs import PATCH_OPTIONS, edits_in, edits_in_history
from lorebus.changes.learning.groups import MIN_COMMITS, Group, groups_of
from lorebus.changes.learning.lessons import Lesson, lessons
from lorebus.changes.learning.trails import trails_of
from lorebus.domain.state import Entry
from lorebus.evidence.anchoring import Tree

# One change that suggests more is a sweep through the code, such as new test data.
MAX_RULES_A_CHANGE = 10


def history_lessons(root: Path, tree: Tree, known: Sequence[Entry], now: datetime) -> list[Lesson]:
    trails = trails_of(root, tree, edits_in_history(root), least=MIN_COMMITS)
    return lessons(tree, groups_of(trails, least=MIN_COMMITS), known, _record, now)


def change_lessons(change: Change, known: Sequence[Entry]) -> list[Lesson]:
    edits = edits_in(change.diff(*PATCH_OPTIONS), {})
    groups = groups_of(trails_of(change.root, change.after, [edits], least=1), least=1)
    return lessons(change.after, groups[:MAX_RULES_A_CHANGE], known, _one_change)


def _record(group: Group) -> str:
    together, touched = group.tally
    return f"These lines changed together in {together} of {touched} commits."


def _one_change(group: Group) -> str:
    files = len({trail.path for trail in group.trails})
    return f"One change made the same replacement in these {files} files."
