"""Point a repository at a team's bus. Its local log stays as it is meanwhile."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from lorebus.bus.codec import Unknown
from lorebus.bus.rights import write_refused
from lorebus.domain.events import MemoryCreated, memory_ids_of
from lorebus.domain.ledger import Ledger
from lorebus.errors import Refused
from lorebus.flows.copying import Lacking, Original, read_all, write_all
from lorebus.flows.notices import loss_notice
from lorebus.flows.workspace import Workspace
from lorebus.results import Joined
from lorebus.saving import write_private
from lorebus.team.probing import probe
from lorebus.team.seat import Membership, Seat
from lorebus.team.target import Login, read_target
from lorebus.view.questions import Describe, Everything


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
    await workspace.settle_relays(workspace.repo)
    seat.take(membership, target.files(seat.folder), may_write=admission.may_write)
    return await offer(workspace, share=share and admission.may_write)


async def _require_whole(workspace: Workspace) -> None:
    """What is shared with a team is read from the local log, and not from its view."""
    if lost := (await workspace.view.ask(Describe(workspace.repo, workspace.now()))).lost_events:
        raise Refused(f"{loss_notice(lost)}\nRun `lorebus restore` first, then join.")


def _require_empty_handed(seat: Seat, urls: Sequence[str]) -> None:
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
    local = await read_all(workspace.bus_of(None), workspace.repo, workspace.progress)
    everything = Everything(workspace.repo, workspace.now(), live_only=False)
    theirs = {each.memory.id for each in await workspace.view.ask(everything)} if local else set()
    events = await Lacking(workspace).of([each.copy() for each in _for_the_team(local, theirs)])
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


def _for_the_team(originals: Sequence[Original], theirs: set[str]) -> list[Original]:
    """What its owner has forgotten is not for the team to read, unless the team has it."""
    known = [(each, each.event) for each in originals if not isinstance(each.event, Unknown)]
    ledger = Ledger.of([(event, each.message.receipt) for each, event in known])

    def is_kept(memory_id: str) -> bool:
        memory = ledger.survivor(memory_id)
        return memory_id in theirs or (memory is not None and not memory.forgotten)

    return [each for each, event in known if all(map(is_kept, memory_ids_of(event)))]
