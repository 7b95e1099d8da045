"""Run a query, and take its rows as long as they are within the limits."""

import pickle
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

from lorebus.features.sql.job import Outcome, Parameters, QueryLimits, Table
from lorebus_services.projector.sql.sandbox import MEGABYTE, ONLY_READS, Connection, Stopped

FETCH_ROWS = 2_048
# MULTI is a PIVOT. This is for a clear message: it is the read-only transaction that guards.
_READING = ("SELECT", "EXPLAIN", "MULTI", "PRAGMA", "CALL")


def require_one_reading(db: Connection, query: str) -> None:
    kinds = [each.type.name for each in db.extract_statements(query)]
    if not kinds:
        problem = "The query is empty.\nGive one such as `SELECT fact FROM valid_memories`."
    elif other := next((kind for kind in kinds if kind not in _READING), None):
        problem = f"{ONLY_READS}\nLeave out the {other}, or use it on a copy: `lorebus snapshot`."
    elif len(kinds) > 1:
        problem = f"These are {len(kinds)} statements.\nRun one at a time, or join them by WITH."
    else:
        return
    raise Stopped(Outcome("refused", problem))


def table(db: Connection, query: str, parameters: Parameters, limits: QueryLimits) -> Table:
    require_one_reading(db, query)
    described = db.execute(query, parameters).description or []
    rows: list[tuple[Any, ...]] = []
    size = 0
    while batch := db.fetchmany(FETCH_ROWS):
        rows += batch
        size += len(pickle.dumps(batch))
        if len(rows) > limits.rows:
            raise Stopped(Outcome("rows"))
        if size > limits.result_megabytes * MEGABYTE:
            raise Stopped(Outcome("size"))
    names = [column[0] for column in described]
    return Table(list(_distinct(names)), [str(column[1]) for column in described], rows)


def _distinct(names: Iterable[str]) -> Iterator[str]:
    """A name that comes again gets a number that no other column has."""
    names, seen = list(names), set[str]()
    taken = set(names)
    for name in names:
        if name in seen:
            name = next(new for number in count(1) if (new := f"{name}_{number}") not in taken)
        seen.add(name)
        taken.add(name)
        yield name
