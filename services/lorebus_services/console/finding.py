"""Search and filter the catalogue. Nothing here counts as a use."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from lorebus.errors import Refused
from lorebus.flows.workspace import MIN_ID_CHARS, Workspace
from lorebus.view.questions import Search
from lorebus_services.console.catalogue import Row

MAX_QUERY_CHARS = 1_000
MAX_RANKED_MEMORIES = 50
MAX_FACET_VALUES = 100

STATUSES = ("live", "active", "stale", "expired", "superseded", "forgotten", "all")

FACETS: dict[str, Callable[[Row], Iterable[str]]] = {
    "author": lambda row: (row.revision.author,),
    "agent": lambda row: (row.revision.agent,),
    "kind": lambda row: (row.revision.kind,),
    "tag": lambda row: row.revision.tags,
    "mark": lambda row: _marks(row),
}
ORDERS: dict[str, Callable[[Row], Any]] = {
    "newest": lambda row: -row.revision.created_at.timestamp(),
    "oldest": lambda row: row.revision.created_at,
    "most used": lambda row: -row.uses,
    "expiring": lambda row: row.expires_at.timestamp() if row.expires_at else math.inf,
}


def _marks(row: Row) -> list[str]:
    marks = {
        "pinned": row.entry.memory.pinned,
        "sync": row.revision.sync,
        "conflict": row.entry.conflicts,
        "uncited": not row.revision.evidence,
    }
    return [mark for mark, has_it in marks.items() if has_it]


def facets(rows: Iterable[Row], chosen: Mapping[str, str]) -> dict[str, list[str]]:
    """The commonest values of each, and whichever is chosen."""
    found = {}
    for name, values_of in FACETS.items():
        counts = Counter(value for row in rows for value in values_of(row))
        common = {value for value, _ in counts.most_common(MAX_FACET_VALUES)}
        found[name] = sorted(filter(None, common | {chosen.get(name, "")}), key=str.casefold)
    return found


def filtered(rows: Iterable[Row], chosen: Mapping[str, str]) -> list[Row]:
    wanted = [(values_of, chosen[name]) for name, values_of in FACETS.items() if chosen.get(name)]
    return [row for row in rows if all(value in values_of(row) for values_of, value in wanted)]


def by_status(rows: list[Row]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {name: [] for name in STATUSES}
    for row in rows:
        groups[row.status].append(row)
    return groups | {"live": [row for row in rows if row.is_live], "all": rows}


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


def matching(rows: list[Row], query: str, best_first: list[str]) -> list[Row]:
    """Those with the very words lead, and then come those that are only near in meaning."""
    words, rank = query.casefold().split(), {each: n for n, each in enumerate(best_first)}
    may_be_id = len(query) >= MIN_ID_CHARS
    exact = {
        row.id
        for row in rows
        if all(word in row.words for word in words) or (may_be_id and row.id.startswith(query))
    }
    found = (row for row in rows if row.id in exact or row.id in rank)
    return sorted(found, key=lambda row: (row.id not in exact, rank.get(row.id, math.inf)))
