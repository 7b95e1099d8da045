"""Find the cited files that a session has edited, and warn of the memories that this broke.

The files tell, not the tool calls: a script, a glob or a formatter edits without naming them, and
the hook of an edit may have run out of time.
"""

import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from lorebus.checkout.anchors import is_plain_path
from lorebus.domain.ids import derived_id
from lorebus.results import Cited, Memory
from lorebus_services.agents import framing
from lorebus_services.agents.sessions import EditScan, SessionRecord

# Past this, only the edits that a tool call names are seen.
MAX_WATCHED_FILES = 5_000
# File systems stamp with a clock that lags by up to a tick.
CLOCK_TICK_NS = 20_000_000

_SYNC = "These places must change together, and now they differ. Update the rest{where}:"
_BROKEN = (
    "An edit{where} has just changed the evidence of these memories. Call confirm_memory if one "
    "is still true, correct_memory if it has changed, or forget_memory{how}:"
)
# From a worktree where the old lines still stand, a correction would retire them as a mistake.
_AWAY = ". Give that folder as their `worktree`"


class Edits(NamedTuple):
    paths: list[str]
    scan: EditScan


def edits_since(looks: Mapping[str, EditScan], root: Path, cited: Sequence[str]) -> Edits:
    """List the cited files that changed. A new worktree counts from the last scan of any other."""
    at_ns = time.time_ns() - CLOCK_TICK_NS
    times = {path: modified_ns(root, path) for path in cited[:MAX_WATCHED_FILES]}
    scan = EditScan(at_ns, gone={path for path, modified in times.items() if modified is None})
    if not looks:
        return Edits([], scan)
    last = looks.get(str(root)) or EditScan(max(each.at_ns for each in looks.values()), scan.gone)
    changed = [path for path, modified in times.items() if (modified or 0) > last.at_ns]
    return Edits(changed + sorted(scan.gone - last.gone), scan)


def modified_ns(root: Path, path: str) -> int | None:
    try:
        return os.lstat(f"{root}/{path}").st_mtime_ns if is_plain_path(path) else 0
    except (OSError, ValueError):
        return None


class Alert(NamedTuple):
    # It is given once for each key.
    key: str
    heading: str
    text: str


class StaleAlerts:
    """Warns of what a session broke in one worktree, and not of what was broken already."""

    def __init__(self, record: SessionRecord, root: Path) -> None:
        self._record, self._root = record, root
        self._where = f" in {framing.inert(str(root))}" if record.is_away(root) else ""

    def alert_for(self, memory: Memory, edited: Sequence[str]) -> Alert | None:
        if memory.verdict != "stale":
            return None
        behind, value = _left_behind(memory, edited)
        if behind:
            key = derived_id(memory.id, *(each.path for each in behind), value or "")
            heading = _SYNC.format(where=self._where)
            return Alert(key, heading, framing.left_behind(memory, behind, value))
        if not any(_is_within(each.path, edited) for each in _broken(memory)):
            self.note_found_stale(memory)
        elif self._is_new(memory):
            heading = _BROKEN.format(where=self._where, how=_AWAY if self._where else "")
            return Alert(min(self._keys(memory)), heading, framing.withheld(memory, with_fact=True))
        return None

    def note_found_stale(self, memory: Memory) -> None:
        if not memory.sync:
            self._record.found_stale |= self._keys(memory)

    def _is_new(self, memory: Memory) -> bool:
        is_older = memory.status == "stale" or (memory.review and memory.review.commit)
        known = self._record.found_stale | self._record.told
        return not is_older and self._keys(memory).isdisjoint(known)

    def _keys(self, memory: Memory) -> set[str]:
        """Key a memory by its captured lines, so that one that was confirmed can break anew."""
        whose = (str(self._root), memory.id, str(memory.revision))
        return {derived_id(*whose, each.old or each.path) for each in _broken(memory)}


def _broken(memory: Memory) -> list[Cited]:
    return [each for each in memory.citations if each.old or each.new or each.status == "missing"]


def _is_within(cited: str, paths: Sequence[str]) -> bool:
    return any(f"{path}/".startswith(f"{cited}/") for path in paths)


def _left_behind(memory: Memory, edited: Sequence[str]) -> tuple[list[Cited], str | None]:
    """The places of a sync rule that have not followed, and the value that they should have."""
    if not memory.sync:
        return [], None
    broken = _broken(memory)
    changed = [each for each in broken if each.old != each.new]
    if len({each.value for each in memory.citations} - {None}) > 1:
        lead = min(changed or broken, key=lambda each: each.path not in edited)
        return [each for each in memory.citations if each.value != lead.value], lead.value
    if any(each.value for each in memory.citations) or not any(c.path in edited for c in changed):
        return [], None
    return [each for each in memory.citations if each not in changed], None
