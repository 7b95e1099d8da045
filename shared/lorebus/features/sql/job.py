"""What a query's process is asked, and what it answers. It imports little, to start quickly."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple

VIEWS = ("valid_memories", "memories", "revisions", "citations", "conflicts", "events", "told")

Parameters = Sequence[object] | Mapping[str, object]
SnapshotFormat = Literal["duckdb", "parquet"]


class QueryLimits(NamedTuple):
    """What one query may take. `rows` does not hold for Parquet, which is written as it comes."""

    seconds: float = 30
    memory_megabytes: int = 1_024
    rows: int = 100_000
    result_megabytes: int = 100


class Read(NamedTuple):
    """Give each query's rows."""

    queries: Sequence[str]
    parameters: Parameters
    limits: QueryLimits


class WriteResult(NamedTuple):
    """Write one query's rows to a file of Parquet."""

    query: str
    parameters: Parameters
    limits: QueryLimits
    path: str


class WriteViews(NamedTuple):
    """Write all the views into a folder. No query of the user's runs, so there are no limits."""

    format: SnapshotFormat
    folder: str


Work = Read | WriteResult | WriteViews


class Job(NamedTuple):
    snapshots: Sequence[str]
    moment: datetime
    work: Work


class Table(NamedTuple):
    columns: list[str]
    types: list[str]
    rows: list[tuple[Any, ...]]


class Outcome(NamedTuple):
    """The process's answer. `gone` says that a snapshot was removed before it could be opened."""

    kind: Literal["done", "gone", "refused", "unavailable", "memory", "rows", "size"]
    value: Any = None
