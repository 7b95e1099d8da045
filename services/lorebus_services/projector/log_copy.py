"""Read the copy of the log that a view's file holds."""

from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from lorebus.log.codec import Message
from lorebus.node_api.questions.log import Cut, LogFilter, Logged, LogPage
from lorebus_services.projector.rows import FOLDABLE, IN_HISTORY, KEPT
from lorebus_services.projector.view_file import ViewFile

ROWS_PER_PAGE = 5_000

# When a server first recorded it: in an earlier log, if it was copied from one.
_DATED_NS = "coalesce(first_recorded_ns, recorded_ns)"
_CONDITIONS = {
    "types": "list_contains($types, type)",
    "authors": "list_contains($authors, author)",
    "agents": "list_contains($agents, agent)",
    "sessions": "list_contains($sessions, session)",
    "in_author": "contains(lower(author), lower($in_author))",
    "in_agent": "contains(lower(agent), lower($in_agent))",
    "memory_ids": """(
        list_contains($memory_ids, memory_id) OR list_contains($memory_ids, other_memory_id)
        OR type = 'session-reported' AND list_has_any($memory_ids, memory_ids)
    )""",
    "hashes": """regexp_matches(
        payload, array_to_string([regexp_escape(each) FOR each IN $hashes::VARCHAR[]], '|')
    )""",
    "dispositions": "list_contains($dispositions, disposition)",
    "since": f"{_DATED_NS} // 1000 >= epoch_us($since::TIMESTAMPTZ)",
    "until": f"{_DATED_NS} // 1000 <= epoch_us($until::TIMESTAMPTZ)",
    "after": "position > $after",
    "through": "position <= $through",
}
_ONLY_CHANGES = """
    AND type NOT IN ('briefing-given', 'session-reported')
    AND (cause IN ('used', 'checked', 'anchored') AND holds) IS NOT TRUE
"""
_EXTENT = f"""
    SELECT count(*) FILTER (NOT kept), count(*) FILTER (kept), max(position) FILTER (kept),
           max(recorded_ns) FILTER (kept)
    FROM (
        SELECT position, recorded_ns, coalesce(
            position <= $position::UBIGINT,
            {_DATED_NS} // 1000 <= epoch_us($time::TIMESTAMPTZ)
        ) AS kept
        FROM log WHERE disposition IN {FOLDABLE}
    )
"""
_LOST = "SELECT count(*), max(order_ns) FROM log WHERE lost"


class Extent(NamedTuple):
    """Which of a log's messages a cut keeps. Cuts that keep the same ones have the same key."""

    key: str
    is_whole: bool


class _EventIds(msgspec.Struct):
    id: str
    event_ids: Any = ()


_decode = msgspec.json.Decoder(_EventIds).decode


def logged(
    file: ViewFile, wanted: LogFilter, limit: int | None = None, span: tuple[int, int] | None = None
) -> list[Logged]:
    """Return the wanted rows, oldest first. A limit keeps the newest."""
    conditions, given = _conditions(wanted)
    if span:
        conditions += f" AND order_ns > {span[0]:d} AND order_ns <= {span[1]:d}"
    newest = "" if limit is None else f"ORDER BY 1 DESC LIMIT {limit:d}"
    # In two steps, or DuckDB would unpack every payload to test a condition on several columns.
    query = f"""
        SELECT position, recorded_ns, subject, encode(payload), first_recorded_ns, order_ns,
               disposition, problem
        FROM log WHERE order_ns IN (SELECT order_ns FROM log WHERE {conditions} {newest})
        ORDER BY order_ns DESC
    """
    return [Logged(Message(*row[:6]), *row[6:]) for row in reversed(file.run(query, given))]


def page(file: ViewFile, wanted: LogFilter, after_ns: int) -> LogPage:
    conditions, given = _conditions(wanted)
    following = f"""
        SELECT order_ns FROM log WHERE {conditions} AND order_ns > {after_ns:d}
        ORDER BY 1 LIMIT {ROWS_PER_PAGE}
    """
    rows, last_ns = file.run(f"SELECT count(*), max(order_ns) FROM ({following})", given)[0]
    found = logged(file, wanted, span=(after_ns, last_ns)) if rows else []
    return LogPage(found, file.mark().position, last_ns if rows == ROWS_PER_PAGE else None)


def _conditions(wanted: LogFilter) -> tuple[str, dict[str, object]]:
    values = {name: getattr(wanted, name) for name in _CONDITIONS}
    given = {
        n: list(v) if isinstance(v, tuple) else v for n, v in values.items() if v not in ((), None)
    }
    conditions = " AND ".join(_CONDITIONS[name] for name in given)
    if wanted.by_arrival:
        conditions = conditions.replace(_DATED_NS, "recorded_ns")
    return conditions + " AND lost" * wanted.lost + _ONLY_CHANGES * wanted.only_changes, given


def orders(file: ViewFile, event_ids: tuple[str, ...]) -> dict[str, tuple[int, bool]]:
    """Return, by event id, its place in the log's order, and whether the stream has lost it."""
    query = f"""
        SELECT id, order_ns, lost IS TRUE FROM log
        WHERE disposition IN {KEPT} AND id IN (SELECT unnest(string_split(?, chr(10))))
    """
    return {row[0]: (row[1], row[2]) for row in file.run(query, ["\n".join(event_ids)])}


def messages(file: ViewFile, wanted: LogFilter) -> list[Message]:
    return [each.message for each in logged(file, wanted)]


def with_undos(file: ViewFile, own: list[Message]) -> list[Message]:
    """Add the events that undo any of these, or one of those in turn."""
    ids = {_decode(each.data).id for each in own}
    undos = []
    for message in messages(file, LogFilter(types=("events-undone",), dispositions=IN_HISTORY)):
        if not ids.isdisjoint((undo := _decode(message.data)).event_ids):
            ids.add(undo.id)
            undos.append(message)
    return sorted(own + undos, key=lambda each: each.order_ns or 0)


def within(cut: Cut) -> LogFilter:
    return LogFilter(dispositions=FOLDABLE, until=cut.time, through=cut.position)


def time_at(file: ViewFile, position: int) -> datetime | None:
    query = f"SELECT make_timestamptz(max({_DATED_NS}) // 1000) FROM log WHERE position <= ?"
    found: datetime | None = file.run(query, [position])[0][0]
    return found


def extent_of(file: ViewFile, cut: Cut | None) -> Extent:
    """Tell what a cut keeps.

    Of two cuts, one keeps all that the other does, unless their last messages differ.
    """
    version, *end = file.run("SELECT format, position, recorded_ns FROM mark")[0]
    version += f" {file.run(_LOST)[0]}"
    if cut is not None:
        left_out, *kept = file.run(_EXTENT, {"time": cut.time, "position": cut.position})[0]
        if left_out:
            return Extent(f"{version} {kept}", is_whole=False)
    return Extent(f"{version} {end}", is_whole=True)


def checksum(file: ViewFile, through: int) -> object:
    """Sum up its events to a position, so that two copies can be compared."""
    query = f"""
        SELECT count(*), sum(hash(position, order_ns, payload)) FROM log
        WHERE disposition IN {KEPT} AND position <= ?
    """
    found = file.run(query, [through])
    file.drop_cache()
    return found


def length(file: ViewFile) -> int:
    return int(file.run("SELECT count(*) FROM log")[0][0])
