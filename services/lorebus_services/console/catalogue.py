"""All of a repository's memories, kept between pages and brought level with the log."""

import asyncio
import time
from datetime import datetime
from functools import cached_property

from lorebus.bus.codec import log_entry
from lorebus.domain import events
from lorebus.domain.expiry import expires_at, shown_revision, status
from lorebus.domain.state import Entry
from lorebus.flows.workspace import Workspace
from lorebus.view.questions import Everything, LogFilter, Lookup, ReadLog, ViewStatus

# Time alone expires a memory.
KEEP_SECONDS = 300.0
MAX_PATCHED_EVENTS = 500


class Row:
    """A memory as it stands at one moment, with no checkout asked."""

    def __init__(self, entry: Entry, now: datetime) -> None:
        memory = entry.memory
        self.entry, self.id, self.status = entry, memory.id, status(memory, now)
        self.revision = shown_revision(memory, now)
        self.created_at = memory.revisions[0].created_at
        self.expires_at = expires_at(memory, self.revision)
        self.uses = sum(each.uses for each in memory.revisions)

    @property
    def is_live(self) -> bool:
        return self.status in ("active", "stale")

    @cached_property
    def words(self) -> str:
        said = self.revision
        places = (each.path for each in said.places)
        parts = (said.subject, said.fact, said.reason, *said.tags, *said.paths, *places)
        return "\n".join(parts).casefold()


class Catalogue:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._turn = workspace, asyncio.Lock()
        self._rows: dict[str, Row] = {}
        self._position, self._good_until = 0, 0.0
        self._beside_the_log: object = None
        self._earlier: tuple[tuple[datetime, int], dict[str, Row]] | None = None

    async def rows(self, standing: ViewStatus, at: datetime | None = None) -> dict[str, Row]:
        """By id, oldest first."""
        position, team = standing.position, standing.team
        # A queued write, or a right that was taken away, changes the answer and not the log.
        if self._beside_the_log != (beside := team and (team.queued, team.refused, team.may_read)):
            self._beside_the_log, self._good_until, self._earlier = beside, 0.0, None
        if at is not None:
            if self._earlier is None or self._earlier[0] != (at, position):
                self._earlier = (at, position), await self._load(at)
            return self._earlier[1]
        async with self._turn:
            if time.monotonic() > self._good_until or not await self._patch(position):
                self._rows, self._earlier = await self._load(None), None
                self._good_until = time.monotonic() + KEEP_SECONDS
            self._position = position
            return self._rows

    async def _load(self, at: datetime | None) -> dict[str, Row]:
        now = at or self._workspace.now()
        question = Everything(self._workspace.repo, now, live_only=False, recorded_by=at)
        return {e.memory.id: Row(e, now) for e in await self._workspace.view.ask(question)}

    async def _patch(self, position: int) -> bool:
        """Most events are uses, which touch one memory each. Return whether that was enough."""
        if position == self._position:
            return True
        if not 0 < position - self._position <= MAX_PATCHED_EVENTS:
            return False
        repo, view, now = self._workspace.repo, self._workspace.view, self._workspace.now()
        page = await view.ask(ReadLog(repo, LogFilter(after=self._position, through=position)))
        news = [entry.event for each in page.rows if (entry := log_entry(each.message, repo))]
        if not all(map(_touches_one_memory, news)):
            return False
        ids = {each.memory_id for each in news if isinstance(each, events.MemoryVerified)}
        found = await view.ask(Lookup(repo, now, tuple(ids & self._rows.keys())))
        self._rows = self._rows | {e.memory.id: Row(e, now) for some in found for e in some}
        return True


def _touches_one_memory(event: object) -> bool:
    return isinstance(event, events.MemoryVerified | events.BriefingGiven)
