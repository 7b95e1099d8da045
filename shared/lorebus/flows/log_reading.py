"""Read the raw log through the view, which has it offline too."""

from collections.abc import AsyncGenerator

from msgspec.structs import replace

from lorebus.bus.codec import log_entry
from lorebus.draft import checked_time
from lorebus.errors import Refused
from lorebus.evidence.secrets import mask_secrets
from lorebus.flows.replaying import MAX_POSITION
from lorebus.flows.workspace import Workspace, look_up
from lorebus.results import LogLine
from lorebus.view.questions import LogFilter, Logged, ReadLog


async def lines(workspace: Workspace, wanted: LogFilter, limit: int | None) -> list[LogLine]:
    if limit is not None and limit < 1:
        raise Refused("A limit must be at least 1.\nLeave it out for all.")
    wanted, limit = await checked_filter(workspace, wanted), limit and min(limit, MAX_POSITION)
    page = await workspace.view.ask(ReadLog(workspace.repo, wanted, limit))
    return [_line(each, workspace.repo) for each in page.rows]


async def checked_filter(workspace: Workspace, wanted: LogFilter) -> LogFilter:
    """With its ids in full, and its times in UTC."""
    ids = [(await look_up(workspace, each)).memory.id for each in wanted.memory_ids]
    return replace(
        wanted,
        memory_ids=(*ids, *wanted.memory_ids),
        since=checked_time("since", wanted.since),
        until=checked_time("until", wanted.until),
    )


async def pages(workspace: Workspace, wanted: LogFilter) -> AsyncGenerator[list[Logged]]:
    """In the order in which the events count, a piece at a time."""
    after_ns: int | None = 0
    while after_ns is not None:
        page = await workspace.view.ask(ReadLog(workspace.repo, wanted, after_ns=after_ns))
        after_ns = page.next_ns
        if page.rows:
            workspace.caller.progress(
                "Reading the log", min(page.rows[-1].message.position, page.end), page.end
            )
        yield page.rows


def _line(row: Logged, repo: str) -> LogLine:
    message, is_junk = row.message, row.disposition == "set-aside"
    entry = None if is_junk else log_entry(message, repo)
    return LogLine(
        position=message.position,
        recorded_at=message.recorded_at,
        author=message.receipt.author,
        subject=message.subject,
        disposition=row.disposition,
        problem=row.problem and mask_secrets(row.problem),
        event=entry.fields if entry else None,
        text=mask_secrets(message.data.decode(errors="replace")) if is_junk else None,
    )
