"""Copy a repository's memories from an old name to its present one.

Events keep their ids and times, so a second copy changes nothing. The old stream is left as it is.
"""

from collections.abc import AsyncGenerator
from contextlib import aclosing

import msgspec

from lorebus.bus.codec import LogEntry, Mark, Outgoing, log_entry
from lorebus.bus.follow import follow
from lorebus.bus.link import Link
from lorebus.bus.retry import patiently
from lorebus.bus.streams import stream_state
from lorebus.errors import Refused
from lorebus.evidence.identity import note_name
from lorebus.flows.workspace import Workspace


async def move(workspace: Workspace, old_name: str) -> int:
    """Return how many events were copied."""
    if old_name == workspace.repo:
        raise Refused(f"This repository is {old_name} already.\nGive the name that it had before.")

    async def copy(link: Link) -> int:
        copied = 0
        async with aclosing(_entries(link, old_name, workspace)) as steps:
            async for entries in steps:
                await workspace.publish([_renamed(each, workspace.repo) for each in entries])
                copied += len(entries)
        return copied

    copied = await patiently(workspace.bus, copy)
    if workspace.given_name is None:
        note_name(workspace.checkout, workspace.repo, replacing=old_name)
    return copied


async def _entries(link: Link, repo: str, workspace: Workspace) -> AsyncGenerator[list[LogEntry]]:
    end = (await stream_state(link, repo)).last_position
    async with aclosing(follow(link, repo, Mark())) as batches:
        async for batch in batches:
            yield [entry for each in batch.messages if (entry := log_entry(each, repo))]
            workspace.progress("Moving memories", min(batch.through, end), end)
            if batch.through >= end:
                return


def _renamed(entry: LogEntry, repo: str) -> Outgoing:
    return Outgoing(entry.event.id, entry.type, msgspec.json.encode(entry.fields | {"repo": repo}))
