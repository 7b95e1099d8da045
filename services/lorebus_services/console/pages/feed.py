"""The log's newest events. A bell tells the page to fetch them again.

Events reach a page only through the view, so an erased one leaves it at the next ring.
"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from starlette.responses import RedirectResponse, Response, StreamingResponse

from lorebus.errors import LorebusError
from lorebus.flows.log_reading import lines
from lorebus.lore import Lore
from lorebus.view.questions import LogFilter
from lorebus_services.console.happenings import CHANGES, TYPES, told
from lorebus_services.console.visit import Visit

PAGE_EVENTS = 100
RING_REST_SECONDS = 0.25
# Proxies drop a connection that stays silent.
KEEP_ALIVE_SECONDS = 20.0


async def page(visit: Visit) -> Response:
    if visit.at:
        return RedirectResponse(visit.again(at=None), 303)
    chosen = {name: visit.asked.get(name, "").strip() for name in ("type", "author", "agent")}
    types, authors, agents = ((each,) if each else () for each in chosen.values())
    through = visit.number("through", 0) or None
    wanted = LogFilter(
        types=CHANGES if types == ("changes",) else types,
        authors=authors,
        agents=agents,
        dispositions=("applied", "undone", "unknown"),
        through=through,
    )
    found = (await lines(visit.desk.onlooker, wanted, PAGE_EVENTS + 1))[::-1]
    return await visit.page(
        "feed.html",
        happenings=[told(each) for each in found[:PAGE_EVENTS]],
        older=found[PAGE_EVENTS].position if found[PAGE_EVENTS:] else None,
        rows=await visit.rows(),
        chosen=chosen,
        types=TYPES,
        is_live=through is None,
    )


async def bell(visit: Visit) -> Response:
    rings = _rings(visit.desk.lore, visit.standing.position, visit.request.app.state.stopping)
    return StreamingResponse(rings, media_type="text/event-stream")


async def _rings(lore: Lore, after: int, stopping: asyncio.Event) -> AsyncGenerator[str]:
    """The first ring covers whatever came between the page and this."""
    has_news = asyncio.Event()
    has_news.set()
    ends = [
        asyncio.create_task(_listen(lore, after, has_news)),
        asyncio.create_task(stopping.wait()),
    ]
    for each in ends:
        each.add_done_callback(lambda _: has_news.set())
    try:
        while not any(each.done() for each in ends):
            ring = "data: news\n\n" if has_news.is_set() else ": still here\n\n"
            has_news.clear()
            yield ring
            await asyncio.sleep(RING_REST_SECONDS)
            with suppress(TimeoutError):
                await asyncio.wait_for(has_news.wait(), KEEP_ALIVE_SECONDS)
    finally:
        for each in ends:
            each.cancel()


async def _listen(lore: Lore, after: int, has_news: asyncio.Event) -> None:
    with suppress(LorebusError):  # The browser connects again, and its page then says why.
        async with aclosing(lore.watch(after=after)) as entries:
            async for _ in entries:
                has_news.set()
