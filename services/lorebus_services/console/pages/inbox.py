"""The inbox: memories that disagree, and memories that are withheld."""

from starlette.responses import JSONResponse, RedirectResponse, Response

from lorebus.node_api.questions import ConflictSides, ListConflicts
from lorebus_services.console import memory_detail
from lorebus_services.console.catalogue import Row
from lorebus_services.console.memory_detail import MemoryDetail
from lorebus_services.console.request_context import Page, RequestContext

PAGE_ITEMS = 10


async def page(visit: RequestContext) -> Response:
    if visit.at:
        return RedirectResponse(visit.again(at=None), 303)
    inbox, rows = visit.desk.inbox, await visit.rows()
    # A page that updates itself goes on with the check that it began.
    if "x-in-place" not in visit.request.headers or inbox.waiting(rows) is None:
        await inbox.check(rows, afresh=True)
    waiting, is_checking = inbox.waiting(rows), inbox.is_checking
    disputes = await _disputes(visit)
    # The one that a memory's page links to is on the first page.
    disputes.sort(key=lambda each: each.conflict.id != visit.asked.get("conflict"))
    shown: Page[ConflictSides | Row] = Page([*disputes, *(waiting or ())], visit, PAGE_ITEMS)
    return await visit.page(
        "review.html",
        page=shown,
        conflicts=[
            (each.conflict, await _sides(visit, each))
            for each in shown.items
            if isinstance(each, ConflictSides)
        ],
        withheld=await _withheld(visit, [each for each in shown.items if isinstance(each, Row)]),
        conflict_count=len(disputes),
        is_checking=is_checking,
    )


async def count(visit: RequestContext) -> Response:
    rows = await visit.present_rows()
    await visit.desk.inbox.check(rows, afresh=False)
    waiting = visit.desk.inbox.waiting(rows)
    total = None if waiting is None else len(waiting) + len(await _disputes(visit))
    return JSONResponse({"count": total})


async def _disputes(visit: RequestContext) -> list[ConflictSides]:
    return await visit.desk.onlooker.view.ask(ListConflicts(visit.desk.repo, visit.now))


async def _sides(visit: RequestContext, dispute: ConflictSides) -> list[MemoryDetail]:
    sides = [
        (entry, revision)
        for entry, side in zip(dispute.sides, dispute.conflict.sides, strict=True)
        if (revision := entry.memory.revision(side.revision_id))
    ]
    if visit.is_checked:
        return await memory_detail.checked(visit.desk.onlooker, sides)
    return [memory_detail.as_captured(*side, visit.now) for side in sides]


async def _withheld(visit: RequestContext, rows: list[Row]) -> list[MemoryDetail]:
    """Each is checked again, as the code may have changed since the whole check."""
    if not visit.is_checked:
        return [memory_detail.as_captured(row.entry, row.revision, visit.now) for row in rows]
    found = await memory_detail.checked(visit.desk.onlooker, [(row.entry, None) for row in rows])
    for case in found:
        if not case.memory.review:
            visit.desk.inbox.drop(case.memory.id)
    return [case for case in found if case.memory.review]
