"""Write a log to a file, with the events that the stream has lost and the view still holds."""

import asyncio
from contextlib import suppress
from pathlib import Path

import msgspec

from lorebus import backup_file
from lorebus.backup_file import Row
from lorebus.bus.codec import Message
from lorebus.bus.trimming import trimmed_event
from lorebus.errors import Refused
from lorebus.flows.log_reading import pages
from lorebus.flows.restoring import compared
from lorebus.flows.workspace import Workspace
from lorebus.results import Copied
from lorebus.view.questions import Describe, LogFilter

KEPT = LogFilter(dispositions=("applied", "undone", "unknown"))


async def back_up(workspace: Workspace, path: Path, *, replaced: bool) -> Copied:
    """From the view, so that any member can save a team's log after its server is lost."""
    if (
        replaced
        and not (await workspace.view.ask(Describe(workspace.repo, workspace.now()))).lost_events
    ):
        raise Refused("No log of this repository was lost or replaced.\nLeave out --replaced.")
    if path.is_file() and (unknown := await _events_only_in(workspace, path)):
        raise Refused(
            f"This machine lacks {unknown:,} of the events in {path}, so it was not overwritten.\n"
            "Name a new file, or bring them back with `lorebus restore FILE`."
        )
    with backup_file.writing(path, workspace.repo) as writer:
        async for rows in pages(workspace, KEPT):
            await asyncio.to_thread(writer.add, (_row(each.message) for each in rows))
    return Copied(writer.events, str(path))


async def _events_only_in(workspace: Workspace, path: Path) -> int:
    """Or a nightly job would write an empty log over the backup that could bring it back."""
    unknown = 0
    with suppress(Refused):  # It is no backup of this repository, or a damaged one.
        async for step in compared(workspace, path):
            unknown += sum(known is None for _, known in step)
    return unknown


def _row(message: Message) -> Row:
    return Row(
        message.receipt.author, message.dated_ns, msgspec.Raw(trimmed_event(message.data).strip())
    )
