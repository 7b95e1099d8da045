"""Write a log to a file, and fill a log from one. Ids, authors and times are kept."""

import asyncio
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import msgspec

from lorebus import backup_file
from lorebus.backup_file import Damaged, Row
from lorebus.bus.codec import Message, Outgoing, SetAside, read_event, type_name
from lorebus.bus.link import Interrupted
from lorebus.bus.publish import publish
from lorebus.bus.retry import patiently
from lorebus.errors import Refused, Unavailable
from lorebus.flows.copying import EVENTS_PER_STEP, Lacking
from lorebus.flows.log_reading import pages
from lorebus.flows.workspace import Workspace
from lorebus.results import Copied
from lorebus.team.probing import require_right_to_write
from lorebus.view.questions import Describe, LogFilter

KEPT = LogFilter(dispositions=("applied", "undone", "unknown"))


async def back_up(workspace: Workspace, path: Path, *, replaced: bool) -> Copied:
    """From the view, so that any member can save a team's log after its server is lost."""
    if path.is_file() and not replaced:
        await _require_whole(workspace, path)
    with backup_file.writing(path, workspace.repo) as writer:
        async for rows in pages(workspace, KEPT, replaced=replaced):
            await asyncio.to_thread(writer.add, (_row(each.message) for each in rows))
    return Copied(writer.events, str(path))


async def _require_whole(workspace: Workspace, path: Path) -> None:
    """Or a nightly job would write an empty log over the backup that could bring it back."""
    view = await workspace.view.ask(Describe(workspace.repo, workspace.now()))
    if view.lost_events or (view.team and view.team.synced_at is None):
        raise Refused(
            f"This machine lacks events of the log, so {path} was not overwritten.\n"
            "Name a new file. `lorebus doctor` says how to bring the events back."
        )


def _row(message: Message) -> Row:
    return Row(message.receipt.author, message.dated_ns, msgspec.Raw(message.data.strip()))


async def restore(workspace: Workspace, path: Path) -> Copied:
    if (name := backup_file.header_of(path).repo) != workspace.repo:
        raise Refused(
            f"{path} is a backup of {name!r}, and this is {workspace.repo}.\n"
            "Restore it there, or with --repo. `lorebus move` then brings it to another name."
        )
    total, authors = await asyncio.to_thread(_survey, path, workspace)
    await _require_rights(workspace, authors)
    workspace.prepare_to_write()
    lacking = Lacking(workspace)
    events, done, published = _events(path, workspace.repo), 0, 0
    while step := await asyncio.to_thread(lambda: list(islice(events, EVENTS_PER_STEP))):
        workspace.progress("Restoring", done, total)
        new = await lacking.of(step)
        await publish(workspace.bus, workspace.repo, new)
        done, published = done + len(step), published + len(new)
    return Copied(total, str(path), published)


def _survey(path: Path, workspace: Workspace) -> tuple[int, set[str]]:
    total, authors = 0, set()
    for total, event in enumerate(_events(path, workspace.repo), 1):
        authors.add(str(event.author))
        workspace.progress("Checking the backup", total, 0)
    return total, authors


def _events(path: Path, repo: str) -> Iterator[Outgoing]:
    for number, row in enumerate(backup_file.rows_of(path), 1):
        event = read_event(bytes(row.event))
        if isinstance(event, SetAside) or event.repo != repo or not _is_token(type_name(event)):
            raise Damaged(path, f"is damaged at its event {number:,}")
        yield Outgoing(event.id, type_name(event), bytes(row.event), row.recorded_ns, row.author)


def _is_token(text: str) -> bool:
    """Whether it can be one part of a subject."""
    return text.split() == [text] and "." not in text


async def _require_rights(workspace: Workspace, authors: set[str]) -> None:
    """Beforehand: one author's events without the others' would land in the wrong order."""
    for author in sorted(authors) if workspace.is_shared else ():
        try:
            await patiently(workspace.bus, partial(require_right_to_write, author=author))
        except Interrupted as error:
            raise Unavailable(f"Nothing was restored: {error}.\nSee `lorebus status`.") from error
