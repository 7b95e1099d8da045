"""Go back from a team's bus to the local log. Writes that never reached the team come along."""

from collections.abc import Sequence

from lorebus.bus.codec import Message, Outgoing, Unknown, read_event
from lorebus.domain.events import MemoryCorrected, MemoryCreated, memory_id_of, memory_ids_of
from lorebus.flows.backing_up import KEPT, back_up
from lorebus.flows.copying import Original, originals_of, write_all
from lorebus.flows.joining import membership_of
from lorebus.flows.log_reading import pages
from lorebus.flows.workspace import Workspace
from lorebus.results import Left
from lorebus.team.outbox import Queued
from lorebus.team.publisher import DELIVERY_WAIT_SECONDS
from lorebus.view.questions import Deliver, Describe, History, Lookup


async def leave(workspace: Workspace, *, keep: bool) -> Left:
    membership, seat, local = (
        membership_of(workspace),
        workspace.seat,
        workspace.publisher.bus(None),
    )
    await workspace.view.ask(Deliver(workspace.repo, DELIVERY_WAIT_SECONDS))
    view = await workspace.view.ask(Describe(workspace.repo, workspace.now()))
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
    await workspace.view.ask(Describe(workspace.repo, workspace.now()))  # It drops the team's view.
    return Left(
        repo=workspace.repo,
        url=membership.address.url,
        events=len(events) + len(late),
        backup=saved,
        stranded=tuple(dict.fromkeys([*unheard, *await _stranded(workspace, ours + late)])),
    )


async def _whole_log(workspace: Workspace) -> list[Original]:
    messages = [row.message async for rows in pages(workspace, KEPT) for row in rows]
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
        messages.update(await workspace.view.ask(History(workspace.repo, memory_id)))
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
    name = f"left-{workspace.seat.folder.name}-{workspace.now():%Y%m%dT%H%M%S}.jsonl"
    return (await back_up(workspace, workspace.home.root / name, replaced=False)).path


def _not_among(events: Sequence[Outgoing], writes: Sequence[Queued]) -> list[Outgoing]:
    """Another process may have queued a write meanwhile."""
    known = {each.id for each in events}
    return [
        each.outgoing
        for each in writes
        if not (each.incidental or each.is_erased or each.id in known)
    ]
