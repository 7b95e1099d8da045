"""A cache of all of a repository's memories, and searching it. Nothing here counts as a use."""

import asyncio
import math
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from msgspec.structs import replace

from lorebus.domain import events
from lorebus.domain.citation import Place
from lorebus.domain.expiry import expires_at, shown_revision, status
from lorebus.domain.state import INSTRUCTION, Entry
from lorebus.errors import Refused
from lorebus.log.codec import log_entry
from lorebus.memory.workspace import MIN_ID_CHARS, Workspace
from lorebus.node_api.questions.log import LogFilter, ReadLog
from lorebus.node_api.questions.lookup import ListMemories, Lookup
from lorebus.node_api.questions.search import Search
from lorebus.node_api.questions.status import ViewStatus

# Time alone expires a memory.
KEEP_SECONDS = 300.0
MAX_PATCHED_EVENTS = 500

MAX_QUERY_CHARS = 1_000
MAX_RANKED_MEMORIES = 50
MAX_FACET_VALUES = 100

# In the order of the tabs. A live memory goes by its verdict where there is one.
STATES = (
    *("valid", "uncited", "active", "stale", "suspect", "elsewhere", "checking"),
    *("expired", "superseded", "forgotten"),
)

_PLACE = re.compile(r"(?:\./)?(.+?)(?:(?::|#l)(\d{1,9})(?:-l?(\d{1,9}))?)?")
_FILE_NAME = re.compile(r"\S*(?:/|\.[a-z]|:\d)\S*")


class MemoryRow:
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

    @property
    def is_imported_rule(self) -> bool:
        return self.revision.origin == INSTRUCTION

    @cached_property
    def version(self) -> object:
        """A value that changes with all that a check goes by, and not with use."""
        return [
            (r.id, r.retired, r.approved, r.sighting, r.filed, [e.id for e in r.current_evidence])
            for r in self.entry.memory.revisions
        ]

    @cached_property
    def words(self) -> str:
        revision = self.revision
        places = (each.path for each in revision.places)
        parts = (
            revision.subject,
            revision.fact,
            revision.reason,
            *revision.tags,
            *revision.paths,
            *places,
        )
        return "\n".join(parts).casefold()


class Catalogue:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._lock = workspace, asyncio.Lock()
        self._rows: dict[str, MemoryRow] = {}
        self._position, self._good_until = 0, 0.0
        self._beside_the_log: object = None
        self._earlier: tuple[tuple[datetime, int], dict[str, MemoryRow]] | None = None

    async def rows(
        self, view_status: ViewStatus, folder_version: object, at: datetime | None = None
    ) -> dict[str, MemoryRow]:
        """Return the memories by id, oldest first, now or at an earlier time."""
        position, team = view_status.position, view_status.team
        # A shared file, a queued write or a lost right changes the answer, and not the log.
        state = folder_version, team and (team.queued, team.refused, team.may_read)
        if self._beside_the_log != state:
            self._beside_the_log, self._good_until, self._earlier = state, 0.0, None
        if at is not None:
            if self._earlier is None or self._earlier[0] != (at, position):
                self._earlier = (at, position), await self._load(at)
            return self._earlier[1]
        async with self._lock:
            if time.monotonic() > self._good_until or not await self._patch(position):
                self._rows, self._earlier = await self._load(None), None
                self._good_until = time.monotonic() + KEEP_SECONDS
            self._position = position
            return self._rows

    async def _load(self, at: datetime | None) -> dict[str, MemoryRow]:
        now, view = at or self._workspace.now(), self._workspace.following().view
        question = ListMemories(self._workspace.repo, now, live_only=False, recorded_by=at)
        return {e.memory.id: MemoryRow(e, now) for e in await view.ask(question)}

    async def _patch(self, position: int) -> bool:
        """Update only the memories that were used since, and return whether that was enough."""
        if position == self._position:
            return True
        if not 0 < position - self._position <= MAX_PATCHED_EVENTS:
            return False
        workspace = self._workspace.following()
        repo, view, now = workspace.repo, workspace.view, workspace.now()
        page = await view.ask(ReadLog(repo, LogFilter(after=self._position, through=position)))
        news = [entry.event for each in page.rows if (entry := log_entry(each.message, repo))]
        if not all(map(_touches_only_what_it_names, news)):
            return False
        ids = {each.memory_id for each in news if isinstance(each, events.MemoryVerified)}
        reports = (each for each in news if isinstance(each, events.SessionReported))
        ids |= {told.memory_id for each in reports for told in each.used}
        found = await view.ask(Lookup(repo, now, tuple(ids & self._rows.keys())))
        self._rows = self._rows | {e.memory.id: MemoryRow(e, now) for some in found for e in some}
        return True


def _touches_only_what_it_names(event: object) -> bool:
    return isinstance(event, events.MemoryVerified | events.SessionEvent)


FACETS: dict[str, Callable[[MemoryRow], Iterable[str]]] = {
    "author": lambda row: (row.revision.author,),
    "agent": lambda row: (row.revision.agent,),
    "kind": lambda row: (row.revision.kind,),
    "tag": lambda row: row.revision.tags,
    "mark": lambda row: _marks(row),
}
ORDERS: dict[str, Callable[[MemoryRow], Any]] = {
    "newest": lambda row: -row.revision.created_at.timestamp(),
    "oldest": lambda row: row.revision.created_at,
    "most used": lambda row: -row.uses,
    "expiring": lambda row: row.expires_at.timestamp() if row.expires_at else math.inf,
}


def _marks(row: MemoryRow) -> list[str]:
    marks = {
        "pinned": row.entry.memory.pinned,
        "sync": row.revision.sync,
        "conflict": row.entry.conflicts,
        "uncited": not row.revision.evidence,
    }
    return [mark for mark, has_it in marks.items() if has_it]


def facets(rows: Iterable[MemoryRow], chosen: Mapping[str, str]) -> dict[str, list[str]]:
    """List the commonest values of each facet, and whichever is chosen."""
    found = {}
    for name, values_of in FACETS.items():
        counts = Counter(value for row in rows for value in values_of(row))
        common = {value for value, _ in counts.most_common(MAX_FACET_VALUES)}
        found[name] = sorted(filter(None, common | {chosen.get(name, "")}), key=str.casefold)
    return found


def filtered(rows: Iterable[MemoryRow], chosen: Mapping[str, str]) -> list[MemoryRow]:
    wanted = [(values_of, chosen[name]) for name, values_of in FACETS.items() if chosen.get(name)]
    return [row for row in rows if all(value in values_of(row) for values_of, value in wanted)]


def by_state(rows: list[MemoryRow], states: Mapping[str, str]) -> dict[str, list[MemoryRow]]:
    groups: dict[str, list[MemoryRow]] = {name: [] for name in STATES}
    for row in rows:
        groups[states[row.id]].append(row)
    return {"live": [row for row in rows if row.is_live], **groups, "all": rows}


async def ranked(workspace: Workspace, query: str) -> tuple[list[str], str | None]:
    """The ids that a recall would consider, best first, and what the search has to say."""
    found = await workspace.view.ask(
        Search(workspace.repo, workspace.now(), query, limit=MAX_RANKED_MEMORIES)
    )
    return [each.entry.memory.id for each in found.matches], found.notice


def checked_query(query: str) -> str:
    if len(query) > MAX_QUERY_CHARS:
        raise Refused(f"A search has at most {MAX_QUERY_CHARS:,} characters.\nUse fewer words.")
    return query.strip()


def named(
    rows: list[MemoryRow], query: str, places_of: Callable[[MemoryRow], Iterable[Place]]
) -> list[MemoryRow] | None:
    """Find the rows that an id, a path or `path:line` names. None if the query is none of those."""
    text = query.casefold()
    if len(text) >= MIN_ID_CHARS and (by_id := [r for r in rows if r.id.startswith(text)]):
        return by_id + [row for row in rows if text in row.words and row not in by_id]
    if not (parts := _PLACE.fullmatch(text)):
        return None
    wanted = Place(parts[1], *(int(each) if each else None for each in parts.groups()[1:]))
    fits = {
        row.id: min(fitting)
        for row in rows
        if (fitting := [_fit(each, wanted) for each in places_of(row) if _is_at(each, wanted)])
    }
    if not _FILE_NAME.fullmatch(text) and all(each.is_partial for each in fits.values()):
        return None
    citing = sorted((row for row in rows if row.id in fits), key=lambda row: fits[row.id])
    return citing + [row for row in rows if row.id not in fits and text in row.words]


class _Fit(NamedTuple):
    """How a citation falls short of the place that was searched for. The least comes first."""

    is_partial: bool
    is_in_a_folder: bool
    lacks_lines: bool


def _is_at(cited: Place, wanted: Place) -> bool:
    on_line = wanted.overlaps(replace(cited, path=wanted.path))
    return wanted.path in cited.path.casefold() and (on_line or not (cited.start and wanted.start))


def _fit(cited: Place, wanted: Place) -> _Fit:
    path = cited.path.casefold()
    is_partial = not f"/{path}".endswith(f"/{wanted.path}")
    return _Fit(is_partial, path != wanted.path, bool(wanted.start and not cited.start))


def matching(rows: list[MemoryRow], query: str, best_first: list[str]) -> list[MemoryRow]:
    """Find the rows that hold the query's very words, then those that are near in meaning."""
    words, rank = query.casefold().split(), {each: n for n, each in enumerate(best_first)}
    exact = {row.id for row in rows if all(word in row.words for word in words)}
    found = (row for row in rows if row.id in exact or row.id in rank)
    return sorted(found, key=lambda row: (row.id not in exact, rank.get(row.id, math.inf)))
