"""Write a log to a backup file, and give a log the events that it lacks.

Restored events keep their ids, authors and times, and their place in the order. The server decides
who may publish under which name, so on a team only the operator can restore everyone's events.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from lorebus.base.text import count
from lorebus.errors import Refused, Unavailable
from lorebus.log import backup_file
from lorebus.log.append import publish
from lorebus.log.backup_file import Damaged
from lorebus.log.codec import Outgoing, SetAside, read_event, type_name
from lorebus.log.deleting import delete
from lorebus.log.link import Interrupted, patiently
from lorebus.log.login_check import require_right_to_write
from lorebus.log.rights import Forbidden, MayNotWrite
from lorebus.memory.raw_log import (
    EVENTS_PER_STEP,
    originals_of,
    pages,
    without_erased,
    write_all,
    write_backup,
)
from lorebus.memory.shared_folder.sync import sync_afresh
from lorebus.memory.workspace import Workspace
from lorebus.node_api.questions.log import (
    ALTERED,
    GetEventOrders,
    GetRetractions,
    LogFilter,
    Replay,
)
from lorebus.node_api.questions.status import GetViewStatus
from lorebus.results import Copied


async def back_up(workspace: Workspace, path: Path, *, replaced: bool) -> Copied:
    """Back up from the view, so that any member can save a team's log after its server is lost."""
    asking = GetViewStatus(workspace.repo, workspace.now())
    if replaced and not (await workspace.view.ask(asking)).lost_events:
        raise Refused("No log of this repository was lost or replaced.\nLeave out --replaced.")
    # Or a nightly job would write an empty log over the backup that could bring it back.
    if path.is_file() and (unknown := await _events_only_in(workspace, path)):
        raise Refused(
            f"This machine lacks {unknown:,} of the events in {path}, so it was not overwritten.\n"
            "Name a new file, or bring them back with `lorebus restore FILE`."
        )
    return Copied(await write_backup(workspace, path), str(path))


async def restore(workspace: Workspace, path: Path) -> Copied:
    """Publish what the log lacks of a backup, if the whole file is sound and all of it may be."""
    workspace = workspace.unfollowed  # Or the shared folder's files would get there first.
    _require_same_repo(workspace, path)
    total = await asyncio.to_thread(_count_sound, workspace, path)
    # Only a reading of the whole log finds all that it has lost.
    await workspace.view.ask(Replay(workspace.repo, verify=True))
    orders, authors = await _plan(workspace, path)
    await require_rights(workspace, authors)
    workspace.publisher.prepare(workspace.repo)
    done, published = 0, 0
    async for step in _batches(workspace, path):
        workspace.caller.progress("Restoring", done, total)
        new = [replace(each, order_ns=orders.pop(each.id)) for each in step if each.id in orders]
        await publish(workspace.bus, workspace.repo, new)
        done, published = done + len(step), published + len(new)
    if published:
        await asyncio.to_thread(sync_afresh, workspace)
    return Copied(total, str(path), published)


async def restore_lost(workspace: Workspace) -> Copied:
    """Publish from the view those lost events that this member may publish: as a rule, its own."""
    replayed = await workspace.view.ask(Replay(workspace.repo, verify=True))
    messages = [
        row.message async for rows in pages(workspace, LogFilter(lost=True)) for row in rows
    ]
    lost = [
        replace(each.copy(with_author=True), order_ns=each.message.order_ns)
        for each in originals_of(messages, workspace.repo)
    ]
    barred = await _refusals(workspace, {str(each.author) for each in lost})
    if events := [each for each in lost if each.author not in barred]:
        workspace.publisher.prepare(workspace.repo)
        if not barred:
            await _delete_altered(workspace)
        await write_all(workspace, workspace.bus, events)
    view = await workspace.view.ask(GetViewStatus(workspace.repo, workspace.now()))
    if barred:
        raise Refused(
            f"Restored {count(len(events), 'event')}. The log still lacks "
            f"{len(lost) - len(events):,}, as you may not publish as {', '.join(barred)}.\n"
            "Run `lorebus backup FILE`, and have the bus's operator run `lorebus restore FILE`."
        )
    return Copied(replayed.events, view.path, len(events))


async def require_rights(workspace: Workspace, authors: set[str]) -> None:
    """Refuse unless this machine may publish under each of these names."""
    for refusal in (await _refusals(workspace, authors)).values():
        raise refusal


async def _compared(
    workspace: Workspace, path: Path
) -> AsyncIterator[list[tuple[Outgoing, tuple[int, bool] | None]]]:
    """Yield a backup's events that are not erased, each with what the view knows of it."""
    _require_same_repo(workspace, path)
    retractions = await workspace.view.ask(GetRetractions(workspace.repo))
    async for step in _batches(workspace, path):
        kept = without_erased(step, retractions)
        known = await workspace.view.ask(
            GetEventOrders(workspace.repo, tuple(each.id for each in kept))
        )
        yield [(each, known.get(each.id)) for each in kept]


async def _plan(workspace: Workspace, path: Path) -> tuple[dict[str, int], set[str]]:
    """Return the `order_ns` of each event that the log lacks, and their authors."""
    orders, authors, last_ns = dict[str, int](), set[str](), 0
    async for step in _compared(workspace, path):
        for event, known in step:
            order_ns, is_lacking = known or (max(event.first_recorded_ns or 0, last_ns + 1), True)
            last_ns = max(last_ns, order_ns)
            if is_lacking:
                orders.setdefault(event.id, order_ns)
                authors.add(str(event.author))
    return orders, authors


async def _delete_altered(workspace: Workspace) -> None:
    """Delete the log's altered messages, since of two with one id the first counts."""
    junk = pages(workspace, LogFilter(dispositions=("set-aside",)))
    altered = [
        row.message.position async for rows in junk for row in rows if row.problem == ALTERED
    ]
    if altered:
        try:
            await delete(await workspace.bus.link(), workspace.repo, altered)
        except Forbidden as refusal:
            raise Refused(
                f"You may not delete the log's {count(len(altered), 'altered message')}.\n"
                "Have the bus's operator run `lorebus restore`."
            ) from refusal


def _require_same_repo(workspace: Workspace, path: Path) -> None:
    if (name := backup_file.header_of(path).repo) != workspace.repo:
        raise Refused(
            f"{path} is a backup of {name!r}, and this is {workspace.repo}.\n"
            "Restore it there, or with --repo. `lorebus move` then brings it to another name."
        )


def _count_sound(workspace: Workspace, path: Path) -> int:
    total = 0
    for total, _ in enumerate(_events(path, workspace.repo), 1):
        workspace.caller.progress("Checking the backup", total, 0)
    return total


async def _batches(workspace: Workspace, path: Path) -> AsyncIterator[list[Outgoing]]:
    events = _events(path, workspace.repo)
    while step := await asyncio.to_thread(lambda: list(islice(events, EVENTS_PER_STEP))):
        yield step


def _events(path: Path, repo: str) -> Iterator[Outgoing]:
    for number, row in enumerate(backup_file.rows_of(path), 1):
        event = read_event(bytes(row.event))
        if isinstance(event, SetAside) or event.repo != repo or not _is_token(type_name(event)):
            raise Damaged(path, f"is damaged at its event {number:,}")
        yield Outgoing(event.id, type_name(event), bytes(row.event), row.recorded_ns, row.author)


def _is_token(text: str) -> bool:
    """Whether it can be one part of a subject."""
    return text.split() == [text] and "." not in text


async def _refusals(workspace: Workspace, authors: set[str]) -> dict[str, MayNotWrite]:
    """Return the refusal for each author under whose name this machine may not publish."""
    refusals = {}
    for author in sorted(authors) if workspace.is_shared else ():
        try:
            await patiently(workspace.bus, partial(require_right_to_write, author=author))
        except MayNotWrite as refusal:
            refusals[author] = refusal
        except Interrupted as error:
            raise Unavailable(f"Nothing was restored: {error}.\nSee `lorebus status`.") from error
    return refusals


async def _events_only_in(workspace: Workspace, path: Path) -> int:
    unknown = 0
    with suppress(Refused):  # It is no backup of this repository, or a damaged one.
        async for step in _compared(workspace, path):
            unknown += sum(known is None for _, known in step)
    return unknown
