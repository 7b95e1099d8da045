"""Go back from a team's bus to the local log. Writes that never reached the team come along."""

import asyncio
import time
from collections.abc import Sequence

from lorebus.domain.events import (
    MemoryCorrected,
    MemoryCreated,
    Stating,
    memory_id_of,
    memory_ids_of,
)
from lorebus.errors import Refused
from lorebus.features.team.join import membership_of
from lorebus.log.codec import Message, Outgoing, Unknown, read_event
from lorebus.log.outbox import Queued
from lorebus.log.publisher import DELIVERY_WAIT_SECONDS
from lorebus.memory.raw_log import EVENTS, Original, originals_of, pages, write_all, write_backup
from lorebus.memory.workspace import Workspace
from lorebus.node_api.questions import GetViewStatus, Lookup, ReadHistory, SendOutbox
from lorebus.results import Left, OutboxStatus, OutboxWrite

POLL_SECONDS = 0.1


async def leave(workspace: Workspace, *, keep: bool) -> Left:
    membership, seat, local = (
        membership_of(workspace),
        workspace.member_folder,
        workspace.publisher.bus(None),
    )
    await workspace.view.ask(SendOutbox(workspace.repo, DELIVERY_WAIT_SECONDS))
    view = await workspace.view.ask(GetViewStatus(workspace.repo, workspace.now()))
    team, unheard = view.team, [each.words for each in seat.outbox.refused() if each.words]
    writes, saved = seat.outbox.undelivered(), None
    theirs = await _whole_log(workspace) if keep else []
    if team and team.may_read and not keep:
        theirs = await _memories_behind(workspace, writes)
        saved = None if team.online and not view.lost_events else await _save_last_copy(workspace)
    ours = [each.outgoing for each in writes]
    events = [each.copy(with_author=True) for each in theirs] + ours
    await write_all(workspace, local, events)
    late = _not_among(events, seat.give_up())
    await write_all(workspace, local, late)
    await workspace.view.ask(
        GetViewStatus(workspace.repo, workspace.now())
    )  # It drops the team's view.
    return Left(
        repo=workspace.repo,
        url=membership.address.url,
        events=len(events) + len(late),
        backup=saved,
        stranded=tuple(dict.fromkeys([*unheard, *await _stranded(workspace, ours + late)])),
    )


async def _whole_log(workspace: Workspace) -> list[Original]:
    messages = [row.message async for rows in pages(workspace, EVENTS) for row in rows]
    return originals_of(messages, workspace.repo)


async def _memories_behind(workspace: Workspace, writes: Sequence[Queued]) -> list[Original]:
    """The team's events of the memories that these writes change.

    An event that comes before its memory has no effect, and a later copy of it is a repeat. For the
    same reason, a conflict with a memory that stays behind is left out.
    """
    changed = {memory_id for each in writes for memory_id in each.memory_ids}
    changed -= {each.id for each in writes}  # A new memory has the id of its event.
    messages: set[Message] = set()
    for memory_id in changed:
        messages.update(await workspace.view.ask(ReadHistory(workspace.repo, memory_id)))
    originals = originals_of(sorted(messages, key=lambda each: each.order_ns or 0), workspace.repo)
    known = [(each, each.event) for each in originals if not isinstance(each.event, Unknown)]
    brought = {memory_id_of(event) for _, event in known if isinstance(event, MemoryCreated)}
    return [each for each, event in known if brought.issuperset(memory_ids_of(event))]


async def _stranded(workspace: Workspace, writes: Sequence[Outgoing]) -> tuple[str, ...]:
    events = (read_event(each.data) for each in writes)
    corrections = [each for each in events if isinstance(each, MemoryCorrected)]
    ids = tuple(each.memory_id for each in corrections)
    found = await workspace.view.ask(Lookup(workspace.repo, workspace.now(), ids))
    return tuple(each.fact for each, here in zip(corrections, found, strict=True) if not here)


async def _save_last_copy(workspace: Workspace) -> str:
    """With the bus away or damaged, the view may be all that is left of the team's log."""
    name = f"left-{workspace.member_folder.folder.name}-{workspace.now():%Y%m%dT%H%M%S}.jsonl"
    await write_backup(workspace, workspace.home.root / name)
    return str(workspace.home.root / name)


def _not_among(events: Sequence[Outgoing], writes: Sequence[Queued]) -> list[Outgoing]:
    """Another process may have queued a write meanwhile."""
    known = {each.id for each in events}
    return [
        each.outgoing
        for each in writes
        if not (each.incidental or each.is_erased or each.id in known)
    ]


# Show and tend the writes that have not reached a team's bus.


async def outbox(
    workspace: Workspace, *, retry: bool, discard: bool, wait_seconds: float
) -> OutboxStatus:
    membership_of(workspace)
    box, deadline = workspace.member_folder.outbox, time.monotonic() + wait_seconds
    if retry and discard:
        raise Refused("Refused writes are either sent again or discarded.\nChoose one.")
    if retry or discard:
        await asyncio.to_thread(box.retry_refused if retry else box.discard_refused)
    while not box.is_empty:
        await workspace.view.ask(SendOutbox(workspace.repo, DELIVERY_WAIT_SECONDS))
        if time.monotonic() >= deadline:
            break
        await asyncio.sleep(POLL_SECONDS)
    refused = await asyncio.to_thread(box.show_refused)
    return OutboxStatus(list(map(_shown, box.asked_for())), list(map(_shown, refused)))


def _shown(row: Queued) -> OutboxWrite:
    event = row.decoded
    return OutboxWrite(
        id=row.id,
        type=row.type,
        memory_id=memory_id_of(event) if event else next(iter(row.memory_ids), None),
        fact=event.fact
        if isinstance(event, Stating)
        else row.words or getattr(event, "wording", None),
        queued_at=row.queued_at,
        refusal=row.refusal,
    )
