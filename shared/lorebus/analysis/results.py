"""What queries give back."""

from datetime import datetime
from typing import Any

import msgspec

from lorebus.analysis.forms import csv_text, json_value

Row = dict[str, Any]


class Rows(msgspec.Struct, frozen=True, kw_only=True):
    """A query's result, in Python's own types. `pandas.DataFrame(result.rows)` takes it."""

    # A name that comes again has a number added: id, id_1.
    columns: list[str]
    # As DuckDB names them.
    types: list[str]
    rows: list[Row]
    # Says so if a repository, or a queued write, is left out.
    notice: str | None = None

    def as_json(self) -> dict[str, Any]:
        rows = json_value(self.rows)
        return {"rows": rows, "columns": self.columns, "types": self.types, "notice": self.notice}

    def as_csv(self) -> str:
        """No cell of it is a formula to a spreadsheet."""
        return csv_text(self.columns, self.rows)


class Written(msgspec.Struct, frozen=True, kw_only=True):
    path: str
    # How many rows each table has. That of a query is called `result`.
    tables: dict[str, int]
    repos: list[str]
    as_of: datetime
    notice: str | None = None


class Stats(msgspec.Struct, frozen=True, kw_only=True):
    """An overview. Each list holds the first few rows of a longer answer."""

    repos: list[str]
    as_of: datetime
    # By status, and by type.
    memories: dict[str, int]
    events: dict[str, int]
    # How often a memory was served for a query or a file, and to how many agent sessions.
    uses: int
    sessions: int
    open_conflicts: int
    expiring_this_week: int
    # Of revisions that went stale and were corrected: how many, and the median wait.
    corrected_after_stale: int
    median_hours_to_correction: float | None
    most_used: list[Row]
    learning: list[Row]
    stalest_files: list[Row]
    expiring: list[Row]
    notice: str | None = None
