"""A DuckDB that sees the snapshots' documented views, and can reach nothing else."""

import errno
import os
import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import duckdb

from lorebus.features.sql.job import VIEWS, Job, Outcome, Read, WriteResult, WriteViews

MEGABYTE = 2**20
MAX_THREADS = 8
MEGABYTES_PER_THREAD = 128
MAX_ERROR_CHARS = 2_000
# For writing all the views, which spills to disk beyond that.
EXPORT_MEGABYTES = 1_024
EXPORT_THREADS = 2

Connection = duckdb.DuckDBPyConnection

SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_persistent_secrets": False,
    "temp_directory": "",
}
# Files that are open stay readable to DuckDB itself, but no longer to a query.
_LOCK = """
    SET python_enable_replacements = false; SET enable_external_access = false;
    SET disabled_filesystems = 'LocalFileSystem'; SET lock_configuration = true;
    BEGIN TRANSACTION READ ONLY
"""
_ASKS_FOR_THE_CATALOGUE = re.compile(r"show|describe|duckdb_|_schema|pg_|sqlite_|query|pragma")
# DuckDB would suggest the snapshots' private tables.
_SUGGESTED_TABLE = re.compile(r"(Table with name .*)\nDid you mean .*")
ONLY_READS = "A query only reads the views, and reaches no file or setting."


class Stopped(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


def open_snapshots(job: Job) -> Connection:
    db = duckdb.connect(config=SETTINGS | _resources(job))
    db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    db.execute(f"SET VARIABLE moment = {time_literal(job.moment)}")
    db.execute(f"CREATE MACRO moment() AS {time_literal(job.moment)}")
    for number, path in enumerate(job.snapshots):
        _attach(db, path, f"snapshot_{number}")
    for view in _wanted_views(job):
        each = (f"FROM snapshot_{number}.{view}" for number in range(len(job.snapshots)))
        db.execute(f"CREATE VIEW {view} AS {' UNION ALL '.join(each)}")
    if not isinstance(job.work, WriteViews):
        db.execute(_LOCK)
    return db


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def time_literal(time: datetime) -> str:
    return f"TIMESTAMPTZ {literal(time.isoformat())}"


def explained(error: Exception) -> Outcome:
    text = str(error).strip()[:MAX_ERROR_CHARS]
    if isinstance(error, MemoryError | duckdb.OutOfMemoryException) or "bad_alloc" in text:
        return Outcome("memory")
    if isinstance(error, duckdb.IOException) and os.strerror(errno.EFBIG) in text:
        return Outcome("size")
    if isinstance(error, duckdb.IOException):
        return Outcome("unavailable", f"{text}\nCheck the disk's space, then try again.")
    if isinstance(error, duckdb.PermissionException) or re.search(r"read-only|been locked", text):
        return Outcome("refused", f"{ONLY_READS}\nFor more, use a copy: `lorebus snapshot`.")
    text = _SUGGESTED_TABLE.sub(r"\1", text)
    return Outcome("refused", f"{text}\n{_next_step(error)}")


def _next_step(error: Exception) -> str:
    if isinstance(error, OverflowError):
        return "A value is out of Python's range. Cast it to VARCHAR."
    if "parameter" in str(error).partition("\n")[0].lower():
        return "Give one value for each $name of the query, with --param name=VALUE."
    if isinstance(error, duckdb.ParserException):
        return "Mend the query. Text goes in 'single quotes', and the column \"at\" in double ones."
    return f"The views are {', '.join(VIEWS)}. `DESCRIBE memories` lists the columns of one."


def _resources(job: Job) -> dict[str, Any]:
    if isinstance(job.work, WriteViews):
        return {
            "temp_directory": f"{job.work.folder}/spill",
            "memory_limit": f"{EXPORT_MEGABYTES}MiB",
            "threads": EXPORT_THREADS,
        }
    megabytes = job.work.limits.memory_megabytes
    threads = min(os.cpu_count() or 1, MAX_THREADS, max(megabytes // MEGABYTES_PER_THREAD, 1))
    return {"memory_limit": f"{megabytes}MiB", "threads": threads}


def _attach(db: Connection, path: str, name: str) -> None:
    try:
        db.execute(f"ATTACH {literal(path)} AS {name} (READ_ONLY, TYPE duckdb)")
    except (duckdb.IOException, duckdb.SerializationException) as error:
        if os.strerror(errno.EMFILE) in str(error):
            raise
        Path(path).unlink(missing_ok=True)  # If it is damaged, the node now makes another.
        raise Stopped(Outcome("gone")) from error


def _wanted_views(job: Job) -> Sequence[str]:
    """List the views that the job names. Making one takes about as long as a small query."""
    match job.work:
        case Read(queries=queries):
            text = " ".join(queries).lower()
        case WriteResult(query=query):
            text = query.lower()
        case WriteViews():
            return VIEWS
    return VIEWS if _ASKS_FOR_THE_CATALOGUE.search(text) else [v for v in VIEWS if v in text]
