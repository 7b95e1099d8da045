"""Run a query within its limits, or write its result or all the views to files."""

import pickle
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import count
from typing import Any

import duckdb

from lorebus.features.sql.job import (
    VIEWS,
    Outcome,
    Parameters,
    QueryLimits,
    Table,
    WriteResult,
    WriteViews,
)
from lorebus_services.projector.sql.sandbox import (
    MEGABYTE,
    ONLY_READS,
    SETTINGS,
    Connection,
    Stopped,
    literal,
    time_literal,
)

FETCH_ROWS = 2_048
# MULTI is a PIVOT. This is for a clear message: it is the read-only transaction that guards.
_READING = ("SELECT", "EXPLAIN", "MULTI", "PRAGMA", "CALL")

# So that a notebook with an older DuckDB opens it.
STORAGE_VERSION = "v1.0.0"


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


def write_result(db: Connection, work: WriteResult) -> int:
    """Write a query's rows as Parquet, and return their number.

    The query's DuckDB can open no file. Another takes its rows, and never sees its text.
    """
    require_one_reading(db, work.query)
    rows = db.sql(work.query, params=work.parameters or None).__arrow_c_stream__()
    writer = duckdb.connect(config=SETTINGS | {"threads": 1})
    writer.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    writer.from_arrow(rows).create_view("result")
    return _count(writer, f"COPY result TO {literal(work.path)} (FORMAT parquet)")


def write_views(db: Connection, work: WriteViews, moment: datetime) -> dict[str, int]:
    if work.format == "parquet":
        copies = {v: f"COPY {v} TO {literal(f'{work.folder}/{v}.parquet')}" for v in VIEWS}
        return {view: _count(db, statement) for view, statement in copies.items()}
    path = literal(f"{work.folder}/views.duckdb")
    db.execute(f"ATTACH {path} AS written (STORAGE_VERSION '{STORAGE_VERSION}')")
    db.execute(f"CREATE MACRO written.moment() AS {time_literal(moment)}")
    counts = {view: _count(db, f"CREATE TABLE written.{view} AS FROM {view}") for view in VIEWS}
    db.execute("CHECKPOINT written; DETACH written")
    return counts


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


def _distinct(names: Iterable[str]) -> Iterator[str]:
    """Give a repeated name a number that no other column has."""
    names, seen = list(names), set[str]()
    taken = set(names)
    for name in names:
        if name in seen:
            name = next(new for number in count(1) if (new := f"{name}_{number}") not in taken)
        seen.add(name)
        taken.add(name)
        yield name


def _count(db: Connection, statement: str) -> int:
    return int(db.execute(statement).fetchall()[0][0])
