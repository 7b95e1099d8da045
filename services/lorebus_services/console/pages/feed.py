"""The log's newest events, each in a few words, and the notifications that refresh them.

A notification carries no event. Those come only through the view, so an erased one leaves the page.
"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import replace
from starlette.responses import RedirectResponse, Response, StreamingResponse

from lorebus.base.text import count
from lorebus.errors import LorebusError
from lorebus.lore import Lore
from lorebus.memory.raw_log import lines
from lorebus.node_api.questions.log import LogFilter
from lorebus.results import LogLine
from lorebus_services.console.request_context import RequestContext

_VERBS = {
    "memory-created": ("Stored", "new"),
    "memory-corrected": ("Corrected", "new"),
    "memory-pinned": ("Pinned", "quiet"),
    "memory-forgotten": ("Forgotten", "gone"),
    "memory-erased": ("Erased", "gone"),
    "memory-merged": ("Merged", "quiet"),
    "conflict-raised": ("Conflict raised", "warn"),
    "conflict-resolved": ("Conflict resolved", "good"),
    "briefing-given": ("Briefed", "quiet"),
    "session-reported": ("Worked", "quiet"),
    "events-undone": ("Undid", "gone"),
}
_CAUSES = {
    "confirmed": ("Confirmed", "good"),
    "restated": ("Stored again", "good"),
    "renewed": ("Renewed", "good"),
    "used": ("Used", "quiet"),
    "checked": ("Found valid", "good"),
    "anchored": ("Anchored", "quiet"),
}
TYPES = ("memory-verified", *_VERBS)

PAGE_EVENTS = 100
NOTIFY_INTERVAL_SECONDS = 0.25
# Proxies drop a connection that stays silent.
KEEP_ALIVE_SECONDS = 20.0
# Or nginx would hold the notifications back until they fill its buffer.
_UNBUFFERED = {"X-Accel-Buffering": "no"}


class EventSummary(msgspec.Struct, kw_only=True):
    # None while it waits for the team's bus.
    position: int | None = None
    at: datetime
    verb: str
    tone: str
    author: str
    agent: str
    memory_id: str
    other_memory_id: str
    revision_id: str
    # The fact that it brought, or else what it has to say.
    text: str
    branch: str
    commit: str
    is_undone: bool = False
    times: int = 1


async def page(context: RequestContext) -> Response:
    if context.at:
        return RedirectResponse(context.link_here(at=None), 303)
    chosen = {name: context.asked.get(name, "").strip() for name in ("type", "author", "agent")}
    through, only_changes = context.number("through", 0) or None, chosen["type"] == "changes"
    wanted = LogFilter(
        types=(chosen["type"],) if chosen["type"] and not only_changes else (),
        only_changes=only_changes,
        in_author=chosen["author"] or None,
        in_agent=chosen["agent"] or None,
        dispositions=("applied", "undone", "unknown"),
        through=through,
    )
    found = (await lines(context.reader, wanted, PAGE_EVENTS + 1))[::-1]
    return await context.page(
        "feed.html",
        events=[summary_of(each) for each in found[:PAGE_EVENTS]],
        queued=[] if through else await _queued(context),
        older=found[PAGE_EVENTS].position if found[PAGE_EVENTS:] else None,
        rows=await context.rows(),
        chosen=chosen,
        types=TYPES,
        is_live=through is None,
    )


async def _queued(context: RequestContext) -> list[EventSummary]:
    """Summarise this machine's writes that wait for the team's bus, newest first."""
    if not ((team := context.view_status.team) and team.queued):
        return []
    folder = context.reader.member_folder
    writes = (await asyncio.to_thread(folder.outbox.asked_for))[-PAGE_EVENTS:]
    return [
        _summary(msgspec.json.decode(each.event), at=each.queued_at, author="you")
        for each in reversed(writes)
    ]


async def updates(context: RequestContext) -> Response:
    notifications = _notifications(
        context.repo.lore, context.view_status.position, context.request.app.state.stopping
    )
    return StreamingResponse(notifications, media_type="text/event-stream", headers=_UNBUFFERED)


async def _notifications(lore: Lore, after: int, stopping: asyncio.Event) -> AsyncGenerator[str]:
    """Yield a server-sent event on news. The first covers what came since the page was made."""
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
            message = "data: news\n\n" if has_news.is_set() else ": still here\n\n"
            has_news.clear()
            yield message
            await asyncio.sleep(NOTIFY_INTERVAL_SECONDS)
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


def summary_of(line: LogLine) -> EventSummary:
    summary = _summary(line.event or {}, at=line.recorded_at, author=line.author)
    return replace(summary, position=line.position, is_undone=line.disposition == "undone")


def _summary(event: dict[str, Any], *, at: datetime, author: str) -> EventSummary:
    """Summarise an event. One of a later version may hold anything, under any name."""

    def field(name: str) -> str:
        return value if isinstance(value := event.get(name), str) else ""

    verb, tone = _verb(event)
    own_id = field("id") if field("type") == "memory-created" else ""
    return EventSummary(
        at=at,
        verb=verb,
        tone=tone,
        author=author,
        agent=field("agent") or "unknown",
        memory_id=field("memory_id") or own_id,
        other_memory_id=field("other_memory_id"),
        revision_id=field("revision_id"),
        text=field("fact") or field("wording") or field("reason") or _counted(event),
        branch=field("branch"),
        commit=field("commit"),
    )


def with_uses_folded(events: list[EventSummary]) -> list[EventSummary]:
    """Fold each run of uses into its first event, which is the latest."""
    folded: list[EventSummary] = []
    for each in events:
        if folded and each.verb == folded[-1].verb == "Used":
            folded[-1].times += 1
        else:
            folded.append(each)
    return folded


def _verb(event: dict[str, Any]) -> tuple[str, str]:
    kind = str(event.get("type"))
    if kind == "memory-verified":
        cause = str(event.get("cause", "confirmed"))
        holds = event.get("holds", True)
        return _CAUSES.get(cause, (cause, "quiet")) if holds else ("Went stale", "bad")
    if kind == "session-reported" and event.get("used"):
        return _CAUSES["used"]
    if kind == "memory-pinned" and event.get("pinned") is False:
        return "Unpinned", "quiet"
    return _VERBS.get(kind, (kind, "quiet"))


def _counted(event: dict[str, Any]) -> str:
    for name, noun in (("memory_ids", "memory"), ("used", "memory"), ("event_ids", "event")):
        if isinstance(ids := event.get(name), list) and (ids or name != "used"):
            return count(len(ids), noun)
    return ""
