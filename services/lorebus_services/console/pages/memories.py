"""The list of memories, and the page of one."""

from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse, Response

from lorebus.memory.raw_log import lines
from lorebus.memory.workspace import look_up
from lorebus.node_api.questions import LogFilter
from lorebus_services.console import catalogue, memory_detail
from lorebus_services.console.catalogue import MemoryRow
from lorebus_services.console.pages.feed import EventSummary, summary_of, with_uses_folded
from lorebus_services.console.request_context import Page, RequestContext

PAGE_MEMORIES = 50
MAX_TIMELINE_EVENTS = 5_000


async def listing(context: RequestContext) -> Response:
    asked, everything = context.asked, (await context.rows()).values()
    query = catalogue.checked_query(asked.get("q", ""))
    order = catalogue.ORDERS.get(asked.get("sort", ""))
    rows, notice = (
        sorted(catalogue.filtered(everything, asked), key=catalogue.ORDERS["newest"]),
        None,
    )
    if query:
        best, notice = (
            ([], None) if context.at else await catalogue.ranked(context.repo.reader, query)
        )
        rows = catalogue.matching(rows, query, best)
    groups = catalogue.by_status(sorted(rows, key=order) if order else rows)
    status = asked["status"] if asked.get("status") in groups else "live"
    page = Page(groups[status], context, PAGE_MEMORIES)
    live = [row.entry for row in page.items if row.is_live]
    return await context.page(
        "memories.html",
        page=page,
        rulings=await memory_detail.rulings(context.repo.reader, live)
        if context.is_checked
        else {},
        status=status,
        counts={name: len(group) for name, group in groups.items()},
        facets=catalogue.facets(everything, asked),
        orders=list(catalogue.ORDERS),
        is_empty=not everything,
        notice=notice,
    )


async def one(context: RequestContext) -> Response:
    given, workspace = context.request.path_params["id"], context.repo.reader
    present = await context.present_rows()
    if given not in present:
        found = await look_up(workspace, given)
        if found.memory.id == given:
            raise HTTPException(404, "That memory is not in the view.\nReload to look again.")
        return RedirectResponse(context.link(f"/memories/{found.memory.id}"), 303)
    row = (await context.rows()).get(given)
    if row is None:
        return await context.page("not_yet_stored.html", row=present[given])
    if context.is_checked and (row.is_live or row.status == "expired"):
        [detail] = await memory_detail.checked(workspace, [(row.entry, None)])
    else:
        detail = memory_detail.as_captured(row.entry, row.revision, context.moment)
    others = (each for each in row.entry.memory.revisions if each.number != detail.memory.revision)
    return await context.page(
        "memory.html",
        row=row,
        detail=detail,
        other_revisions=[
            memory_detail.as_captured(row.entry, each, context.moment) for each in others
        ][::-1],
        timeline=await _timeline(context, row, present),
        most_events=MAX_TIMELINE_EVENTS,
    )


async def _timeline(
    context: RequestContext, row: MemoryRow, rows: dict[str, MemoryRow]
) -> list[EventSummary]:
    merged = (
        each.id
        for each in rows.values()
        if (into := each.entry.memory.merged_into) and into.memory_id == row.id
    )
    wanted = LogFilter(
        memory_ids=(row.id, *merged), dispositions=("applied", "undone"), until=context.at
    )
    found = await lines(context.repo.reader, wanted, MAX_TIMELINE_EVENTS)
    return with_uses_folded([summary_of(each) for each in reversed(found)])
