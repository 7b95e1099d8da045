"""The inbox: memories that disagree, and memories that are withheld."""

from starlette.responses import JSONResponse, RedirectResponse, Response

from lorebus.node_api.questions import ConflictSides, ListConflicts
from lorebus_services.console import memory_detail
from lorebus_services.console.catalogue import MemoryRow
from lorebus_services.console.memory_detail import MemoryDetail
from lorebus_services.console.request_context import Page, RequestContext

PAGE_ITEMS = 10


async def page(context: RequestContext) -> Response:
    if context.at:
        return RedirectResponse(context.link_here(at=None), 303)
    inbox, rows = context.repo.inbox, await context.rows()
    # A page that updates itself goes on with the check that it began.
    if "x-in-place" not in context.request.headers or inbox.waiting(rows) is None:
        await inbox.check(rows, afresh=True)
    waiting, is_checking = inbox.waiting(rows), inbox.is_checking
    conflicts = await _conflicts(context)
    # The one that a memory's page links to is on the first page.
    conflicts.sort(key=lambda each: each.conflict.id != context.asked.get("conflict"))
    shown: Page[ConflictSides | MemoryRow] = Page(
        [*conflicts, *(waiting or ())], context, PAGE_ITEMS
    )
    return await context.page(
        "review.html",
        page=shown,
        conflicts=[
            (each.conflict, await _sides(context, each))
            for each in shown.items
            if isinstance(each, ConflictSides)
        ],
        withheld=await _withheld(
            context, [each for each in shown.items if isinstance(each, MemoryRow)]
        ),
        conflict_count=len(conflicts),
        is_checking=is_checking,
    )


async def count(context: RequestContext) -> Response:
    rows = await context.present_rows()
    await context.repo.inbox.check(rows, afresh=False)
    waiting = context.repo.inbox.waiting(rows)
    total = None if waiting is None else len(waiting) + len(await _conflicts(context))
    return JSONResponse({"count": total})


async def _conflicts(context: RequestContext) -> list[ConflictSides]:
    return await context.repo.reader.view.ask(ListConflicts(context.repo.name, context.now))


async def _sides(context: RequestContext, found: ConflictSides) -> list[MemoryDetail]:
    sides = [
        (entry, revision)
        for entry, side in zip(found.sides, found.conflict.sides, strict=True)
        if (revision := entry.memory.revision(side.revision_id))
    ]
    if context.is_checked:
        return await memory_detail.checked(context.repo.reader, sides)
    return [memory_detail.as_captured(*side, context.now) for side in sides]


async def _withheld(context: RequestContext, rows: list[MemoryRow]) -> list[MemoryDetail]:
    """Check each row again, as the code may have changed since the whole check."""
    if not context.is_checked:
        return [memory_detail.as_captured(row.entry, row.revision, context.now) for row in rows]
    found = await memory_detail.checked(context.repo.reader, [(row.entry, None) for row in rows])
    for detail in found:
        if not detail.memory.review:
            context.repo.inbox.drop(detail.memory.id)
    return [detail for detail in found if detail.memory.review]
