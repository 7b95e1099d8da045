"""What a member does with a team's bus: join it, share with it, tend the outbox, and leave.

The local log stays as it is while the repository is on a team's bus. On leaving, the writes that
never reached the team are copied to it.
"""

import asyncio
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from lorebus.base.files import write_private
from lorebus.checkout.history import History
from lorebus.checkout.repository import note_name
from lorebus.checkout.withheld import was_tracked
from lorebus.domain.events import (
    MemoryCorrected,
    MemoryCreated,
    Stating,
    memory_id_of,
    memory_ids_of,
)
from lorebus.domain.ledger import Ledger
from lorebus.domain.state import FOLDER_AGENT, INSTRUCTION, MemoryState
from lorebus.errors import Refused
from lorebus.features.team.invitation import Login, read_access
from lorebus.log.codec import Message, Outgoing, Unknown, read_event
from lorebus.log.login_check import probe
from lorebus.log.membership import MemberFolder, Membership
from lorebus.log.outbox import Queued
from lorebus.log.publisher import DELIVERY_WAIT_SECONDS
from lorebus.log.rights import write_refused
from lorebus.memory.learnt_rules import located_rules
from lorebus.memory.raw_log import (
    EVENTS,
    Lacking,
    Original,
    originals_of,
    pages,
    read_all,
    settle_uses,
    write_all,
    write_backup,
)
from lorebus.memory.status import loss_notice
from lorebus.memory.workspace import Workspace
from lorebus.node_api.questions.background import SendOutbox
from lorebus.node_api.questions.log import ReadHistory
from lorebus.node_api.questions.lookup import ListMemories, Lookup
from lorebus.node_api.questions.status import GetViewStatus, ViewStatus
from lorebus.results import Joined, Left, OutboxStatus, OutboxWrite

POLL_SECONDS = 0.1


async def join(workspace: Workspace, given: str, login: Login, *, share: bool) -> Joined:
    """Use a team's bus. Nothing is kept until it lets us in, so a bad invitation spoils nothing."""
    if workspace.repository.is_personal:
        raise Refused("User memories stay on this machine.\nJoin in a repository.")
    folder = workspace.member_folder
    target = read_access(given, login, workspace.repo, workspace.repository.author)
    _require_delivered(folder, target.urls)
    workspace.home.prepare()
    if folder.membership() is None:
        await _require_whole(workspace)
    with tempfile.TemporaryDirectory(dir=workspace.home.run) as trial:
        for name, data in target.files(Path(trial)).items():
            write_private(Path(trial, name), data)
        admission = await probe(target.address(workspace.repo, Path(trial)))
    found, address = admission.address, target.address(workspace.repo, folder.folder)
    membership = Membership(
        repo=workspace.repo,
        address=replace(address, peers=found.peers, inbox=found.inbox),
        joined_at=workspace.now(),
        server_version=admission.server_version,
    )
    await settle_uses(workspace, workspace.repo)
    folder.take(membership, target.files(folder.folder), may_write=admission.may_write)
    if workspace.repository.given_name is None:
        note_name(workspace.checkout, workspace.repo)
    return await share_local(workspace, share=share and admission.may_write)


async def share_local(workspace: Workspace, *, share: bool) -> Joined:
    """Count the local memories that the team lacks, and publish them if that is wanted."""
    membership, workspace = _membership_of(workspace), workspace.unfollowed
    local = await read_all(workspace.publisher.bus(None), workspace.repo, workspace.caller.progress)
    everything = ListMemories(workspace.repo, workspace.now(), live_only=False)
    theirs = [each.memory for each in await workspace.view.ask(everything)] if local else []
    history = workspace.repository.history()
    offered = await asyncio.to_thread(_for_the_team, local, theirs, history)
    events = await Lacking(workspace).of([each.copy() for each in offered])
    memories = sum(each.type == MemoryCreated.__struct_config__.tag for each in events)
    if share and events:
        if not workspace.member_folder.may_write:
            raise write_refused(membership.address)
        events = await asyncio.to_thread(workspace.for_the_team, events)
        await write_all(workspace, workspace.bus, events)
    return Joined(
        repo=workspace.repo,
        url=membership.address.url,
        principal=membership.address.principal,
        may_write=workspace.member_folder.may_write,
        shared=memories if share else 0,
        unshared=0 if share else memories,
    )


async def outbox(
    workspace: Workspace, *, retry: bool, discard: bool, wait_seconds: float
) -> OutboxStatus:
    _membership_of(workspace)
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


async def leave(workspace: Workspace, *, keep: bool) -> Left:
    membership, folder = _membership_of(workspace), workspace.member_folder
    local = workspace.publisher.bus(None)
    await workspace.view.ask(SendOutbox(workspace.repo, DELIVERY_WAIT_SECONDS))
    view = await _view_status(workspace)
    team, unheard = view.team, [each.words for each in folder.outbox.refused() if each.words]
    writes, saved = folder.outbox.undelivered(), None
    theirs = await _whole_log(workspace) if keep else []
    if team and team.may_read and not keep:
        theirs = await _memories_behind(workspace, writes)
        saved = None if team.online and not view.lost_events else await _save_last_copy(workspace)
    ours = [each.outgoing for each in writes]
    events = [each.copy(with_author=True) for each in theirs] + ours
    await write_all(workspace, local, events)
    late = _not_among(events, folder.give_up())
    await write_all(workspace, local, late)
    await _view_status(workspace)  # It drops the team's view.
    return Left(
        repo=workspace.repo,
        url=membership.address.url,
        events=len(events) + len(late),
        backup=saved,
        stranded=tuple(dict.fromkeys([*unheard, *await _lost_corrections(workspace, ours + late)])),
    )


def _membership_of(workspace: Workspace) -> Membership:
    if membership := workspace.member_folder.membership():
        return membership
    raise Refused(f"{workspace.repo} is on no team's bus.\nJoin one with `lorebus team join`.")


async def _require_whole(workspace: Workspace) -> None:
    """Refuse if the local log has lost events, since what is shared is read from that log."""
    if lost := (await _view_status(workspace)).lost_events:
        raise Refused(f"{loss_notice(lost)}\nRun `lorebus restore` first, then join.")


async def _view_status(workspace: Workspace) -> ViewStatus:
    return await workspace.view.ask(GetViewStatus(workspace.repo, workspace.now()))


def _require_delivered(folder: MemberFolder, urls: Sequence[str]) -> None:
    """Refuse to change teams while writes wait, which must not go to another team unasked."""
    old = folder.membership() if folder.outbox.undelivered() else None
    if old and set(urls).isdisjoint(old.address.urls):
        raise Refused(
            f"Writes for {old.address.url} have not reached it: see `lorebus team outbox`.\n"
            "Run `lorebus team leave` first, which keeps them in the local log."
        )


def _for_the_team(
    originals: Sequence[Original], of_the_team: Sequence[MemoryState], history: History | None
) -> list[Original]:
    """Choose the events to share.

    Left out are what its owner has forgotten, the rules of untracked instruction files, the
    learnt rules that the team has learnt too, and what was only read from a shared folder.
    """
    known = [(each, each.event) for each in originals if not isinstance(each.event, Unknown)]
    ledger = Ledger.of([(event, each.message.receipt) for each, event in known])
    theirs = {each.id for each in of_the_team}
    twice = _learnt_twice(list(ledger.memories.values()), of_the_team, history)

    def is_kept(memory_id: str) -> bool:
        memory = ledger.survivor(memory_id)
        if memory and (memory.id in twice or memory.revisions[0].agent == FOLDER_AGENT):
            return False
        if memory_id in theirs or memory is None or memory.forgotten:
            return memory_id in theirs
        rules = (each for each in memory.revisions if each.origin == INSTRUCTION)
        files = {evidence.paths[0] for each in rules for evidence in each.current_evidence}
        return history is None or all(was_tracked(history, history.head, each) for each in files)

    return [each for each, event in known if all(map(is_kept, memory_ids_of(event)))]


def _learnt_twice(
    ours: Sequence[MemoryState], theirs: Sequence[MemoryState], history: History | None
) -> set[str]:
    """Return the ids of our learnt rules that the team has, or has forgotten."""
    ours, ids = [each for each in ours if each.is_as_learnt], {each.id for each in theirs}
    twice = {each.id for each in ours} & ids
    if history and history.head:
        tree = history.tree(history.head)
        known = located_rules(theirs, tree)
        twice |= {r.memory.id for r in located_rules(ours, tree) if any(map(r.is_same, known))}
    return twice


async def _whole_log(workspace: Workspace) -> list[Original]:
    messages = [row.message async for rows in pages(workspace, EVENTS) for row in rows]
    return originals_of(messages, workspace.repo)


async def _memories_behind(workspace: Workspace, writes: Sequence[Queued]) -> list[Original]:
    """Return the team's events of the memories that these writes change.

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


async def _lost_corrections(workspace: Workspace, writes: Sequence[Outgoing]) -> tuple[str, ...]:
    events = (read_event(each.data) for each in writes)
    corrections = [each for each in events if isinstance(each, MemoryCorrected)]
    ids = tuple(each.memory_id for each in corrections)
    found = await workspace.view.ask(Lookup(workspace.repo, workspace.now(), ids))
    return tuple(each.fact for each, here in zip(corrections, found, strict=True) if not here)


async def _save_last_copy(workspace: Workspace) -> str:
    """Back up the view. With the bus away or damaged, it may be all that is left of the log."""
    name = f"left-{workspace.member_folder.folder.name}-{workspace.now():%Y%m%dT%H%M%S}.jsonl"
    await write_backup(workspace, workspace.home.root / name)
    return str(workspace.home.root / name)


def _not_among(events: Sequence[Outgoing], writes: Sequence[Queued]) -> list[Outgoing]:
    """Return the writes that another process has queued meanwhile."""
    known = {each.id for each in events}
    return [
        each.outgoing
        for each in writes
        if not (each.incidental or each.is_erased or each.id in known)
    ]


def _shown(row: Queued) -> OutboxWrite:
    event = row.decoded
    words = row.words or getattr(event, "wording", None)
    return OutboxWrite(
        id=row.id,
        type=row.type,
        memory_id=memory_id_of(event) if event else next(iter(row.memory_ids), None),
        fact=event.fact if isinstance(event, Stating) else words,
        queued_at=row.queued_at,
        refusal=row.refusal,
    )
