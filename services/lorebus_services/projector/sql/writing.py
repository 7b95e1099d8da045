"""Write a query's result, or all the views, for other programs to read."""

from datetime import datetime

import duckdb

from lorebus.features.sql.job import VIEWS, WriteResult, WriteViews
from lorebus_services.projector.sql.reading import require_one_reading
from lorebus_services.projector.sql.sandbox import SETTINGS, Connection, literal, time_literal

# So that a notebook with an older DuckDB opens it.
STORAGE_VERSION = "v1.0.0"


def result(db: Connection, work: WriteResult) -> int:
    """The query's DuckDB can open no file. Another takes its rows, and never sees its text."""
    require_one_reading(db, work.query)
    rows = db.sql(work.query, params=work.parameters or None).__arrow_c_stream__()
    writer = duckdb.connect(config=SETTINGS | {"threads": 1})
    writer.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    writer.from_arrow(rows).create_view("result")
    return _count(writer, f"COPY result TO {literal(work.path)} (FORMAT parquet)")


def views(db: Connection, work: WriteViews, moment: datetime) -> dict[str, int]:
    if work.format == "parquet":
        copies = {v: f"COPY {v} TO {literal(f'{work.folder}/{v}.parquet')}" for v in VIEWS}
        return {view: _count(db, statement) for view, statement in copies.items()}
    path = literal(f"{work.folder}/views.duckdb")
    db.execute(f"ATTACH {path} AS written (STORAGE_VERSION '{STORAGE_VERSION}')")
    db.execute(f"CREATE MACRO written.moment() AS {time_literal(moment)}")
    counts = {view: _count(db, f"CREATE TABLE written.{view} AS FROM {view}") for view in VIEWS}
    db.execute("CHECKPOINT written; DETACH written")
    return counts


def _count(db: Connection, statement: str) -> int:
    return int(db.execute(statement).fetchall()[0][0])
