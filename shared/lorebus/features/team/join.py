"""Point a repository at a team's bus. Its local log stays as it is meanwhile."""

import asyncio
import tempfile
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from lorebus.base.files import write_private
from lorebus.checkout.history import History
from lorebus.checkout.repository import note_name
from lorebus.checkout.withheld import was_tracked
from lorebus.domain.events import MemoryCreated, memory_ids_of
from lorebus.domain.ledger import Ledger
from lorebus.domain.state import INSTRUCTION
from lorebus.errors import Refused
from lorebus.features.team.invitation import Login, read_target
from lorebus.log.codec import Unknown
from lorebus.log.login_check import probe
from lorebus.log.membership import MemberFolder, Membership
from lorebus.log.rights import write_refused
from lorebus.memory.raw_log import Lacking, Original, read_all, settle_uses, write_all
from lorebus.memory.status import loss_notice
from lorebus.memory.workspace import Workspace
from lorebus.node_api.questions import GetViewStatus, ListMemories
from lorebus.results import Joined


class NotAMember(Refused):
    def __init__(self, repo: str) -> None:
        super().__init__(f"{repo} is on no team's bus.\nJoin one with `lorebus team join`.")


def membership_of(workspace: Workspace) -> Membership:
    if membership := workspace.member_folder.membership():
        return membership
    raise NotAMember(workspace.repo)


async def join(workspace: Workspace, given: str, login: Login, *, share: bool) -> Joined:
    """Nothing is kept until the bus has let us in, so a bad invitation spoils no good one."""
    if workspace.repository.is_personal:
        raise Refused("User memories stay on this machine.\nJoin in a repository.")
    seat, target = workspace.member_folder, read_target(given, login, workspace.repo)
    _require_empty_handed(seat, target.urls)
    workspace.home.prepare()
    if seat.membership() is None:
        await _require_whole(workspace)
    with tempfile.TemporaryDirectory(dir=workspace.home.run) as trial:
        for name, data in target.files(Path(trial)).items():
            write_private(Path(trial, name), data)
        admission = await probe(target.address(workspace.repo, Path(trial)))
    found, address = admission.address, target.address(workspace.repo, seat.folder)
    membership = Membership(
        repo=workspace.repo,
        address=replace(address, peers=found.peers, inbox=found.inbox),
        joined_at=workspace.now(),
        server_version=admission.server_version,
    )
    await settle_uses(workspace, workspace.repo)
    seat.take(membership, target.files(seat.folder), may_write=admission.may_write)
    if workspace.repository.given_name is None:
        note_name(workspace.checkout, workspace.repo)
    return await offer(workspace, share=share and admission.may_write)


async def _require_whole(workspace: Workspace) -> None:
    """What is shared with a team is read from the local log, and not from its view."""
    if lost := (
        await workspace.view.ask(GetViewStatus(workspace.repo, workspace.now()))
    ).lost_events:
        raise Refused(f"{loss_notice(lost)}\nRun `lorebus restore` first, then join.")


def _require_empty_handed(seat: MemberFolder, urls: Sequence[str]) -> None:
    """What was written for one team must not go to another unasked."""
    old = seat.membership() if seat.outbox.undelivered() else None
    if old and set(urls).isdisjoint(old.address.urls):
        raise Refused(
            f"Writes for {old.address.url} have not reached it: see `lorebus team outbox`.\n"
            "Run `lorebus team leave` first, which keeps them in the local log."
        )


async def offer(workspace: Workspace, *, share: bool) -> Joined:
    """Count the local memories that the team lacks, and publish them if that is wanted."""
    membership = membership_of(workspace)
    local = await read_all(workspace.publisher.bus(None), workspace.repo, workspace.caller.progress)
    everything = ListMemories(workspace.repo, workspace.now(), live_only=False)
    theirs = {each.memory.id for each in await workspace.view.ask(everything)} if local else set()
    offered = _for_the_team(local, theirs, workspace.repository.history())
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


def _for_the_team(
    originals: Sequence[Original], theirs: set[str], history: History | None
) -> list[Original]:
    """Leave out what its owner has forgotten, and the rules of untracked instruction files."""
    known = [(each, each.event) for each in originals if not isinstance(each.event, Unknown)]
    ledger = Ledger.of([(event, each.message.receipt) for each, event in known])

    def is_kept(memory_id: str) -> bool:
        memory = ledger.survivor(memory_id)
        if memory_id in theirs or memory is None or memory.forgotten:
            return memory_id in theirs
        rules = (each for each in memory.revisions if each.origin == INSTRUCTION)
        files = {evidence.paths[0] for each in rules for evidence in each.current_evidence}
        return history is None or all(was_tracked(history, history.head, each) for each in files)

    return [each for each, event in known if all(map(is_kept, memory_ids_of(event)))]
