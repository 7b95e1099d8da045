"""Sync rules that one change suggests."""

from collections.abc import Sequence

from lorebus.changes.change import Change
from lorebus.domain.state import Entry
from lorebus.draft import Draft


def proposals(change: Change, known: Sequence[Entry]) -> list[Draft]:
    return []
