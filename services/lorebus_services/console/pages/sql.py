"""A box for read queries."""

import time
from decimal import Decimal

import msgspec
from starlette.responses import Response

from lorebus.errors import LorebusError
from lorebus.features.sql.job import VIEWS
from lorebus.features.sql.rows import json_value
from lorebus_services.console.rendering import sanitized
from lorebus_services.console.request_context import RequestContext

MAX_SHOWN_ROWS = 500
MAX_SHOWN_CELL_CHARS = 2_000

EXAMPLES = {
    "Most used": "SELECT id, fact, uses\nFROM valid_memories\nORDER BY uses DESC\nLIMIT 20",
    "Who learns from whom": (
        "SELECT source_agent AS taught, agent AS learnt, count(*) AS times\n"
        "FROM told\nGROUP BY ALL\nORDER BY times DESC"
    ),
    "Expires this week": (
        "SELECT id, fact, expires_at\nFROM valid_memories\n"
        "WHERE expires_at < moment() + INTERVAL 7 DAY\nORDER BY expires_at"
    ),
    "Columns of a view": "DESCRIBE events",
}


class Cell(msgspec.Struct, frozen=True):
    text: str
    # null, number, memory or text.
    sort: str = "text"


async def page(context: RequestContext) -> Response:
    query, began = context.asked.get("q", "").replace("\r\n", "\n"), time.monotonic()
    table, error = None, None
    try:
        table = await context.repo.lore.sql(query, as_of=context.at) if query.strip() else None
    except LorebusError as failure:
        error = str(failure)
    seconds, memories = time.monotonic() - began, await context.present_rows()
    rows = [row.values() for row in table.rows[:MAX_SHOWN_ROWS]] if table else []
    response = await context.page(
        "sql.html",
        query=query,
        examples=EXAMPLES,
        views=VIEWS,
        table=table,
        rows=[[_cell(v, is_id=isinstance(v, str) and v in memories) for v in row] for row in rows],
        error=error,
        seconds=seconds,
    )
    response.status_code = 400 if error else 200
    return response


def _cell(value: object, *, is_id: bool) -> Cell:
    if value is None:
        return Cell("null", "null")
    if is_id:
        return Cell(str(value), "memory")
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return Cell(str(value), "number")
    value = json_value(value)
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    # Twice the length is scanned, so that no secret is cut before it is recognised.
    text = sanitized(text[: 2 * MAX_SHOWN_CELL_CHARS])
    return Cell(text[:MAX_SHOWN_CELL_CHARS] + "…" * (len(text) > MAX_SHOWN_CELL_CHARS))
