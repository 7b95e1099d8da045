"""Sync rules that one change suggests."""

from collections.abc import Sequence

from lorebus.changes.change import Change
from lorebus.changes.learning.mining import change_lessons
from lorebus.domain.state import Entry
from lorebus.draft import Draft


def proposals(change: Change, known: Sequence[Entry]) -> list[Draft]:
    """A rule that was turned down stays away, if `known` has the forgotten memories too."""
    return [each.draft for each in change_lessons(change, known) if each.corrects is None]
