"""The list of memories, and the page of one."""

import asyncio

from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse, Response

from lorebus.checkout.verifier import SERVED
from lorebus.domain.citation import Place
from lorebus.memory.raw_log import lines
from lorebus.memory.workspace import look_up
from lorebus.node_api.questions.log import LogFilter
from lorebus_services.console import catalogue, memory_detail
from lorebus_services.console.catalogue import MemoryRow
from lorebus_services.console.checks import Checks
from lorebus_services.console.pages.feed import EventSummary, summary_of, with_uses_folded
from lorebus_services.console.request_context import Page, RequestContext
from lorebus_services.console.worth import Figures

PAGE_MEMORIES = 50
MAX_TIMELINE_EVENTS = 5_000


async def listing(context: RequestContext) -> Response:
    asked, everything = context.asked, list((await context.rows()).values())
    query = catalogue.checked_query(asked.get("q", ""))
    checks = context.repo.checks if context.is_checked else None
    summing = asyncio.create_task(_figures(context)) if everything else None
    if checks:
        await checks.update(everything, afresh=not context.is_in_place)
    figures = await summing if summing else None
    is_checking, is_summing = bool(checks and checks.is_checking), context.repo.worth.is_summing
    rows = sorted(catalogue.filtered(everything, asked), key=catalogue.ORDERS["newest"])
    rows, notice = await _searched(context, rows, query, checks) if query else (rows, None)
    if order := catalogue.ORDERS.get(asked.get("sort", "")):
        rows.sort(key=order)
    tabs = _Tabs(context, rows, checks)
    if checks:  # The code may have changed since the whole check.
        await checks.recheck(tabs.page.items, since=context.began)
        tabs = _Tabs(context, rows, checks)
    return await context.page(
        "memories.html",
        tabs=tabs,
        facets=catalogue.facets(everything, asked),
        orders=list(catalogue.ORDERS),
        most_chars=catalogue.MAX_QUERY_CHARS,
        is_empty=not everything,
        is_checking=is_checking,
        notice=notice,
        figures=figures,
        is_summing=is_summing,
    )


async def _figures(context: RequestContext) -> Figures | None:
    position, afresh = context.view_status.position, not context.is_in_place
    return await context.repo.worth.figures(position, context.at, afresh=afresh)


class _Tabs:
    """The rows under their tabs. A row's tab and its badge are one and the same state."""

    def __init__(self, context: RequestContext, rows: list[MemoryRow], checks: Checks | None):
        self.standings = {row.id: checks and checks.of(row) for row in rows}
        self.states = {row.id: self._state(row, is_checked=bool(checks)) for row in rows}
        groups, asked = catalogue.by_state(rows, self.states), context.asked.get("status", "")
        if checks and asked == "active":  # An address may have been made without verdicts.
            groups[asked] = [row for row in rows if self.states[row.id] in SERVED]
        self.chosen = asked if asked in groups else "live"
        self.counts = {name: len(group) for name, group in groups.items()}
        self.page = Page(groups[self.chosen], context, PAGE_MEMORIES)

    def _state(self, row: MemoryRow, *, is_checked: bool) -> str:
        if standing := self.standings[row.id]:
            return standing.verdict
        return "checking" if is_checked and row.is_live else row.status


async def _searched(
    context: RequestContext, rows: list[MemoryRow], query: str, checks: Checks | None
) -> tuple[list[MemoryRow], str | None]:
    def places_of(row: MemoryRow) -> tuple[Place, ...]:
        return found.places if checks and (found := checks.of(row)) else row.revision.places

    if (named := catalogue.named(rows, query, places_of)) is not None:
        return named, None
    best, notice = ([], None) if context.at else await catalogue.ranked(context.reader, query)
    return catalogue.matching(rows, query, best), notice


async def one(context: RequestContext) -> Response:
    given = context.request.path_params["id"]
    present = await context.present_rows()
    if given not in present:
        found = await look_up(context.reader, given)
        if found.memory.id == given:
            raise HTTPException(404, "That memory is not in the view.\nReload to look again.")
        return RedirectResponse(context.link(f"/memories/{found.memory.id}"), 303)
    row = (await context.rows()).get(given)
    if row is None:
        return await context.page("not_yet_stored.html", row=present[given])
    detail = await memory_detail.of_row(context, row)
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
    found = await lines(context.reader, wanted, MAX_TIMELINE_EVENTS)
    return with_uses_folded([summary_of(each) for each in reversed(found)])
