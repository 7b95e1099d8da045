"""Point a repository at a team's bus, and back. Its local log stays as it is meanwhile."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from lorebus.bus.codec import Outgoing, Unknown
from lorebus.bus.rights import write_refused
from lorebus.domain.events import MemoryCreated, memory_ids_of
from lorebus.domain.ledger import Ledger
from lorebus.errors import Refused
from lorebus.flows.copying import Original, lacking, read_all, write_all
from lorebus.flows.workspace import DELIVERY_WAIT_SECONDS, Workspace
from lorebus.home import write_private
from lorebus.results import Joined, Left
from lorebus.team.probing import probe
from lorebus.team.seat import Membership
from lorebus.team.target import Login, read_target
from lorebus.view.questions import Deliver, Describe


class NotAMember(Refused):
    def __init__(self, repo: str) -> None:
        super().__init__(f"{repo} is on no team's bus.\nJoin one with `lorebus team join`.")


def membership_of(workspace: Workspace) -> Membership:
    if membership := workspace.seat.membership():
        return membership
    raise NotAMember(workspace.repo)


async def join(workspace: Workspace, given: str, login: Login, *, share: bool) -> Joined:
    """Nothing is kept until the bus has let us in, so a bad invitation spoils no good one."""
    if workspace.is_personal:
        raise Refused("User memories stay on this machine.\nJoin in a repository.")
    seat, target = workspace.seat, read_target(given, login, workspace.repo)
    workspace.home.prepare()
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
    seat.take(membership, target.files(seat.folder), may_write=admission.may_write)
    return await offer(workspace, share=share and admission.may_write)


async def offer(workspace: Workspace, *, share: bool) -> Joined:
    """Count the local memories that the team lacks, and publish them if that is wanted."""
    membership = membership_of(workspace)
    local = _unforgotten(await read_all(workspace.bus_of(None), workspace.repo, workspace.progress))
    events = await lacking(workspace, [each.copy() for each in local])
    memories = sum(each.type == MemoryCreated.__struct_config__.tag for each in events)
    if share and events:
        if not workspace.seat.may_write:
            raise write_refused(membership.address)
        await write_all(workspace, workspace.bus, events)
    return Joined(
        repo=workspace.repo,
        url=membership.address.url,
        principal=membership.address.principal,
        may_write=workspace.seat.may_write,
        shared=memories if share else 0,
        unshared=0 if share else memories,
    )


def _unforgotten(originals: Sequence[Original]) -> list[Original]:
    """What its owner has forgotten is not for the team to read in the history."""
    known = [(each, each.event) for each in originals if not isinstance(each.event, Unknown)]
    ledger = Ledger.of([(event, each.message.receipt) for each, event in known])

    def is_kept(memory_id: str) -> bool:
        memory = ledger.survivor(memory_id)
        return memory is not None and not memory.forgotten

    return [each for each, event in known if all(map(is_kept, memory_ids_of(event)))]


async def leave(workspace: Workspace, *, keep: bool) -> Left:
    """Writes that never reached the team go to the local log, so that none is dropped."""
    membership, seat = membership_of(workspace), workspace.seat
    await workspace.view.ask(Deliver(workspace.repo, DELIVERY_WAIT_SECONDS))
    events: list[Outgoing] = []
    if keep:
        originals = await read_all(workspace.bus, workspace.repo, workspace.progress)
        events += (each.copy(with_author=True) for each in originals)
    undelivered = (*seat.outbox.refused(), *seat.outbox.waiting())
    events += (each.outgoing for each in undelivered if not each.incidental)
    await write_all(workspace, workspace.bus_of(None), events)
    seat.give_up()
    await workspace.view.ask(Describe(workspace.repo, workspace.now()))  # It drops the team's view.
    return Left(repo=workspace.repo, url=membership.address.url, events=len(events))
