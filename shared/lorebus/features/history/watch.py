"""Follow a repository's log, through restarts of the server."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from lorebus.base.home import Home
from lorebus.errors import Refused, Unavailable
from lorebus.log.address import BusAddress
from lorebus.log.codec import LogEntry, Mark, Message, log_entry
from lorebus.log.follow import LogReplaced, follow
from lorebus.log.link import Link
from lorebus.memory import status
from lorebus.memory.workspace import Workspace

RECONNECT_SECONDS = 0.25


async def watch_after(workspace: Workspace, after: int | None) -> AsyncGenerator[LogEntry]:
    """Yield the events after a position, or with none from the log's end."""
    end = await status.position(workspace)
    start = end if after is None else max(after, 0)
    if start > end and not await status.notice(workspace):  # Offline, the view may just be behind.
        raise Refused(
            f"The log ends at position {end}, before {start}. It may have been replaced.\n"
            "Watch after position 0 to read it from its start."
        )
    membership = workspace.member_folder.membership()
    address = membership.address if membership else await workspace.publisher.locate()
    async with aclosing(watch(workspace.home, address, workspace.repo, start)) as entries:
        async for entry in entries:
            yield entry


async def watch(home: Home, address: BusAddress, repo: str, after: int) -> AsyncGenerator[LogEntry]:
    """Yield events, reconnecting for ever. It starts no node, or `lorebus down` would not last."""
    mark, seen = Mark(after), set[str]()
    while True:
        try:
            async with aclosing(_messages(address, repo, mark)) as messages:
                async for message in messages:
                    mark, entry = message.mark, log_entry(message, repo)
                    if entry and entry.event.id not in seen:
                        seen.add(entry.event.id)
                        yield entry
        except LogReplaced:
            mark = Mark()
        except Unavailable:
            await asyncio.sleep(RECONNECT_SECONDS)
            address = address if address.is_team else BusAddress.saved_in(home) or address


async def _messages(address: BusAddress, repo: str, mark: Mark) -> AsyncGenerator[Message]:
    link = await Link.open(address)
    try:
        async with aclosing(follow(link, repo, mark)) as batches:
            async for batch in batches:
                for message in batch.messages:
                    yield message
    finally:
        await link.close()
