"""Bring a view in line with new erasures and undos, by folding again only what they touch.

One memory's events can change another in three ways: an event names both, both say the same, or
the time of an event shortens a pause, and with it the other's life. So the memories that are linked
in the first two ways are folded together, from the view's copy of the log. If an erasure might move
a pause, or reaches back in some rarer way, there is no amendment, and the log is replayed.

Invariants:

* An amended view equals a clean replay. `tests/projector/test_amendment.py` compares the two.
* The rows, the states and the retractions change in one transaction.
* Erased text stays in the file's bytes until `ViewFile.compact`. The file notes that it is due.
"""

import asyncio
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from lorebus.domain.expiry import LIFETIME, LONGEST_SILENCE, Activity
from lorebus.domain.ledger import Ledger
from lorebus.domain.memory_index import Changes
from lorebus.domain.packing import bucket_of
from lorebus.domain.retractions import Retractions
from lorebus.domain.state import MemoryState
from lorebus.log.codec import Mark, Message
from lorebus_services.projector.fold import Fold
from lorebus_services.projector.rows import (
    FOLDABLE,
    IN_HISTORY,
    Amendment,
    Commit,
    Disposition,
    HeldEvent,
    LogRow,
    StoredEvent,
)
from lorebus_services.projector.view_file import ViewFile

# They are all in memory at once.
MAX_AMENDED_EVENTS = 100_000

_DAY = 'epoch_us(counted_time("at", first_recorded_ns, recorded_ns)) // 86_400_000_000'


def _among(name: str) -> str:
    return f"(SELECT unnest(string_split(${name}, chr(10))))"


# The rows whose disposition may no longer be right.
# DuckDB passes over most of a column quickly for a plain condition, but not for one with OR.
_BY_UNDOS = f"""
    SELECT rowid FROM log WHERE disposition = 'undone' AND id NOT IN {_among("ids")}
    UNION ALL SELECT rowid FROM log WHERE disposition = 'applied' AND type <> 'memory-erased'
        AND id_bucket IN {{}} AND id IN {_among("ids")}
"""
_BY_TOMBSTONES = " UNION ALL ".join(
    f"SELECT rowid FROM log WHERE type <> 'memory-erased' AND {column} IN {_among(name)}"
    for column, name in {"memory_id": "ids", "other_memory_id": "ids", "words": "words"}.items()
)
# No id starts with a space, so the memories and the words that link them can share a column.
_LINKED = f"""
    WITH RECURSIVE links AS MATERIALIZED (
        SELECT memory_id AS one, coalesce(other_memory_id, ' ' || words) AS other FROM log
        WHERE other_memory_id IS NOT NULL OR words IS NOT NULL
    ), reached(id) AS (
        {_among("ids")}
        UNION SELECT other FROM (FROM links UNION ALL SELECT other, one FROM links)
        JOIN reached ON one = id
    )
    SELECT id FROM reached WHERE NOT starts_with(id, ' ')
"""
_OF_MEMORIES = f"SELECT rowid FROM log WHERE memory_id IN {_among('ids')}"
_REPORTS = f"""
    SELECT DISTINCT rowid FROM (
        SELECT rowid, unnest(memory_ids) AS used FROM log
        WHERE type = 'session-reported' AND rowid > $first
    )
    WHERE used IN {_among("ids")}
"""
_ROWS = f"""
    SELECT id, type, disposition, lost IS TRUE, restored IS TRUE, {_DAY},
           position, recorded_ns, subject, encode(payload), first_recorded_ns, order_ns
    FROM log WHERE disposition IN {FOLDABLE} AND rowid IN {{}}
"""
_NAMED = """
    SELECT unnest([memory_id, other_memory_id] || if(type = 'session-reported', memory_ids, []))
    FROM log WHERE rowid IN {}
"""
_DAYS = f"""
    SELECT day, min(order_ns), min(time), max(time)
    FROM (
        SELECT {_DAY} AS day, order_ns, counted_time("at", first_recorded_ns, recorded_ns) AS time
        FROM log WHERE disposition IN {IN_HISTORY} AND {{}}
    )
    GROUP BY day
"""
_REPEATED = f"""
    SELECT order_ns FROM log WHERE disposition = 'repeat' AND id IN {_among("ids")}
"""


class _Day(NamedTuple):
    number: int
    first_order_ns: int
    first: datetime
    last: datetime


async def amend(file: ViewFile, fold: Fold) -> bool:
    """Amend an outdated fold and its file, and return whether that could be done.

    The caller must hold the file's turn, have saved the fold, and keep new events from it.
    """
    if fold.logged.retractions.needs_replay:
        return False
    if amendment := await asyncio.to_thread(_amend_file, file, fold.logged, fold.mark):
        fold.amend(amendment)
    return amendment is not None


def _amend_file(file: ViewFile, ledger: Ledger, mark: Mark) -> Amendment | None:
    memory_ids, row_ids = _touched(file, ledger.retractions)
    if len(row_ids) > MAX_AMENDED_EVENTS:
        return None
    stored = _stored(file, row_ids)
    part, rows = _fold_again(file, stored, ledger.retractions)
    if not ledger.retractions.erased.isdisjoint(part.memories):
        return None  # It was hidden for its words, and the events that came since have no row.
    part.retractions.erased |= ledger.retractions.erased
    amendment = Amendment(memory_ids, part, list(_changed(stored, rows)))
    if erased := [each for each, disposition in amendment.changed if disposition == "erased"]:
        days = _days(file, f"order_ns NOT IN {_listed(each.order_ns for each in erased)}")
        if _frees_an_id(file, erased) or _may_move_a_pause(erased, days):
            return None
        amendment.activity = _activity(days)
    _write(file, amendment, rows, mark)
    return amendment


def _touched(file: ViewFile, retractions: Retractions) -> tuple[set[str], set[int]]:
    """Return the ids of the memories to fold again, and of the rows that it takes."""

    def found(query: str, parameters: object = None) -> set[Any]:
        return {row[0] for row in file.run(query, parameters)} - {None}

    undone = retractions.undone
    row_ids = found(_BY_UNDOS.format(_listed(set(map(bucket_of, undone)))), _lines(ids=undone))
    if tombstones := retractions.tombstones.values():
        words = (key for each in tombstones for key in each.event.fingerprints)
        row_ids |= found(_BY_TOMBSTONES, _lines(ids=retractions.erased, words=words))
    if not (named := found(_NAMED.format(_listed(row_ids)))):
        return named, row_ids
    memory_ids = found(_LINKED, _lines(ids=named))
    ids = _lines(ids=memory_ids)
    own = found(_OF_MEMORIES, ids)
    return memory_ids, row_ids | own | found(_REPORTS, ids | {"first": min(own, default=0)})


def _stored(file: ViewFile, row_ids: set[int]) -> list[StoredEvent]:
    rows = file.run(_ROWS.format(_listed(row_ids)))
    stored = (StoredEvent(Message(*row[6:]), *row[:6]) for row in rows)
    return sorted(stored, key=lambda each: each.order_ns)


def _fold_again(
    file: ViewFile, stored: list[StoredEvent], retractions: Retractions
) -> tuple[Ledger, dict[int, LogRow]]:
    """Return what the rows add up to, and what each becomes by its `order_ns`."""
    fold, activity = Fold.empty(file.repo, retractions.for_next_fold()), _PastActivity(file)
    fold.logged.memories.activity = activity

    def in_turn() -> Iterator[HeldEvent]:
        for each in stored:
            if each.disposition == "repeat":  # What it repeats may not be among these.
                fold.logged.event_ids.add(each.id)
            activity.through_ns = each.order_ns
            yield HeldEvent(each.id, (), False, each.message)

    rows = fold.apply_held(in_turn())
    return fold.logged, {each.order_ns: each for each in rows}


def _changed(
    stored: list[StoredEvent], rows: dict[int, LogRow]
) -> Iterator[tuple[StoredEvent, Disposition]]:
    for each in stored:
        if (disposition := rows[each.order_ns].disposition) != each.disposition:
            yield each, disposition


def _frees_an_id(file: ViewFile, erased: list[StoredEvent]) -> bool:
    """Whether another event was taken for a repeat of one of these, and now counts."""
    repeats = file.run(_REPEATED, _lines(ids=(each.id for each in erased)))
    return bool({row[0] for row in repeats} - {each.order_ns for each in erased})


def _may_move_a_pause(erased: list[StoredEvent], days: list[_Day]) -> bool:
    """Whether the log, at any point, might have had other pauses without these events.

    It cannot if an earlier day was known before the event, and the first later day to be known
    is too near to that one for a pause.
    """
    counted = (each for each in reversed(erased) if each.disposition in IN_HISTORY)
    for day, order_ns in {each.day: each.order_ns for each in counted}.items():
        earlier = [each for each in days if each.number < day]
        known = [each.number for each in earlier if each.first_order_ns < order_ns]
        later = ((each.first_order_ns, each.number) for each in days if each.number > day)
        start, (_, end) = max(known, default=day), min(later, default=(0, day))
        if (earlier and not known) or end - start >= LONGEST_SILENCE.days:
            return True
    return False


def _write(file: ViewFile, amendment: Amendment, rows: dict[int, LogRow], mark: Mark) -> None:
    part, ids = amendment.part, _lines(ids=amendment.memory_ids)
    statements: list[tuple[str, object]] = [
        (f"DELETE FROM memory_states WHERE id IN {_among('ids')}", ids),
        (f"DELETE FROM conflict_states WHERE sides[1].memory_id IN {_among('ids')}", ids),
    ]
    for disposition in IN_HISTORY:
        if own := [each.order_ns for each, new in amendment.changed if new == disposition]:
            update = f"UPDATE log SET disposition = ? WHERE order_ns IN {_listed(own)}"
            statements.append((update, [disposition]))
    if erased := [each for each, new in amendment.changed if new == "erased"]:
        orders = _listed(each.order_ns for each in erased)
        statements.append((f"DELETE FROM log WHERE order_ns IN {orders}", None))
        statements.append(("UPDATE mark SET holds_erased = true", None))
    blanks = [
        msgspec.structs.replace(rows[each.order_ns], restored=each.restored)
        for each in erased
        if not each.lost
    ]
    changes = Changes(dict(part.memories), part.conflicts)
    retractions = msgspec.json.encode(part.retractions).decode()
    file.commit(Commit(mark, blanks, changes, retractions), first=statements)


class _PastActivity(Activity):
    """When the whole log had events, as far as a fold knew at one of them."""

    def __init__(self, file: ViewFile) -> None:
        super().__init__()
        self._file, self.through_ns = file, 0

    def with_pauses(self, memory: MemoryState, now: datetime) -> MemoryState:
        # Pauses only lengthen a life, so it is seldom that the log must be read for them.
        if memory.forgotten or all(now - each.renewed_at < LIFETIME for each in memory.revisions):
            return memory
        days = _days(self._file, f"order_ns <= {self.through_ns:d}")
        return _activity(days).with_pauses(memory, now)


def _days(file: ViewFile, condition: str) -> list[_Day]:
    return [_Day(*row) for row in file.run(_DAYS.format(condition))]


def _activity(days: list[_Day]) -> Activity:
    activity = Activity()
    for day in days:
        activity.note(day.first)
        activity.note(day.last)
    return activity


def _lines(**values: Iterable[str]) -> dict[str, object]:
    return {name: "\n".join(each) for name, each in values.items()}


def _listed(numbers: Iterable[int]) -> str:
    """Write them into the statement, where DuckDB uses them to pass over the other rows."""
    return f"({', '.join(f'{each:d}' for each in numbers) or '-1'})"
