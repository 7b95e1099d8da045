"""Questions that look memories and conflicts up, with no ranking."""

from datetime import datetime

import msgspec

from lorebus.domain.state import Conflict, Entry, MemoryState, Revision
from lorebus.node_api.protocol import Question


class ListMemories(Question[list[Entry]], frozen=True, tag="everything"):
    """The memories as the events recorded by then left them, oldest first."""

    repo: str
    now: datetime
    live_only: bool = True
    recorded_by: datetime | None = None
    # Beside the live ones. All the dead may be years' worth, and take seconds to unpack.
    dead_rules_too: bool = False
    overlay: str = ""


class ListEnforced(Question[list[Entry]], frozen=True, tag="enforced"):
    """The live sync rules and conventions."""

    repo: str
    now: datetime
    overlay: str = ""


class Lookup(Question[list[list[Entry]]], frozen=True, tag="lookup"):
    """For each id or start of one, the memories that it may mean. Merges are followed."""

    repo: str
    now: datetime
    ids: tuple[str, ...]
    is_exact: bool = False
    overlay: str = ""


class ListFamilies(Question[list[MemoryState]], frozen=True, tag="families"):
    """These memories as the log has them, dead or alive, and all that were merged with them."""

    repo: str
    memory_ids: tuple[str, ...]


class ListForgotten(Question[list[MemoryState]], frozen=True, tag="forgotten"):
    """An author's memories that another forgot, except by these events. The bus is not asked."""

    repo: str
    author: str
    but: tuple[str, ...]


class ListCitedPaths(Question[list[str]], frozen=True, tag="cited-paths"):
    repo: str
    overlay: str = ""


class ConflictSides(msgspec.Struct, frozen=True):
    conflict: Conflict
    sides: list[Entry]

    @property
    def revisions(self) -> list[tuple[Entry, Revision]]:
        """Each side's memory, with the revision of it that is in conflict."""
        return [
            (entry, revision)
            for entry, side in zip(self.sides, self.conflict.sides, strict=True)
            if (revision := entry.memory.revision(side.revision_id))
        ]


class ListConflicts(Question[list[ConflictSides]], frozen=True, tag="disputes"):
    """The open conflicts, oldest first."""

    repo: str
    now: datetime
    overlay: str = ""
