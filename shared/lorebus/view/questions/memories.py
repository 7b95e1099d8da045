"""Questions that look memories and conflicts up, with no ranking."""

from datetime import datetime

import msgspec

from lorebus.domain.state import Conflict, Entry
from lorebus.view.questions.asking import Question


class Everything(Question[list[Entry]], frozen=True, tag="everything"):
    """The memories as the events recorded by then left them, oldest first."""

    repo: str
    now: datetime
    live_only: bool = True
    recorded_by: datetime | None = None
    # Beside the live ones. All the dead may be years' worth, and take seconds to unpack.
    dead_rules_too: bool = False


class Lookup(Question[list[list[Entry]]], frozen=True, tag="lookup"):
    """For each id or start of one, the memories that it may mean. Merges are followed."""

    repo: str
    now: datetime
    ids: tuple[str, ...]


class CitedPaths(Question[list[str]], frozen=True, tag="cited-paths"):
    repo: str


class Dispute(msgspec.Struct, frozen=True):
    conflict: Conflict
    sides: list[Entry]


class Disputes(Question[list[Dispute]], frozen=True, tag="disputes"):
    """The open conflicts, oldest first."""

    repo: str
    now: datetime
