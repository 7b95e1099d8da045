"""The inbox: memories that disagree, and memories that are withheld."""

from starlette.responses import JSONResponse, RedirectResponse, Response

from lorebus.view.questions import Dispute, Disputes
from lorebus_services.console import cases
from lorebus_services.console.cases import Case
from lorebus_services.console.catalogue import Row
from lorebus_services.console.visit import Page, Visit

PAGE_ITEMS = 10


async def page(visit: Visit) -> Response:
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
    shown: Page[Dispute | Row] = Page([*disputes, *(waiting or ())], visit, PAGE_ITEMS)
    return await visit.page(
        "review.html",
        page=shown,
        conflicts=[
            (each.conflict, await _sides(visit, each))
            for each in shown.items
            if isinstance(each, Dispute)
        ],
        withheld=await _withheld(visit, [each for each in shown.items if isinstance(each, Row)]),
        conflict_count=len(disputes),
        is_checking=is_checking,
    )


async def count(visit: Visit) -> Response:
    rows = await visit.present_rows()
    await visit.desk.inbox.check(rows, afresh=False)
    waiting = visit.desk.inbox.waiting(rows)
    total = None if waiting is None else len(waiting) + len(await _disputes(visit))
    return JSONResponse({"count": total})


async def _disputes(visit: Visit) -> list[Dispute]:
    return await visit.desk.onlooker.view.ask(Disputes(visit.desk.repo, visit.now))


async def _sides(visit: Visit, dispute: Dispute) -> list[Case]:
    sides = [
        (entry, revision)
        for entry, side in zip(dispute.sides, dispute.conflict.sides, strict=True)
        if (revision := entry.memory.revision(side.revision_id))
    ]
    if visit.is_checked:
        return await cases.checked(visit.desk.onlooker, sides)
    return [cases.as_captured(*side, visit.now) for side in sides]


async def _withheld(visit: Visit, rows: list[Row]) -> list[Case]:
    """Each is checked again, as the code may have changed since the whole check."""
    if not visit.is_checked:
        return [cases.as_captured(row.entry, row.revision, visit.now) for row in rows]
    found = await cases.checked(visit.desk.onlooker, [(row.entry, None) for row in rows])
    for case in found:
        if not case.memory.review:
            visit.desk.inbox.drop(case.memory.id)
    return [case for case in found if case.memory.review]
