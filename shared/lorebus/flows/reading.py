"""Read the view alone, with no checkout asked."""

from datetime import datetime

from lorebus.bus.codec import LogEntry, log_entry
from lorebus.bus.subjects import all_subjects, stream_name
from lorebus.domain.state import MemoryState
from lorebus.draft import checked_time
from lorebus.evidence.identity import former_name
from lorebus.flows.notices import notice_of
from lorebus.flows.presenting import unchecked
from lorebus.flows.workspace import Workspace
from lorebus.results import BusStatus, Memory, NodeStatus, Overview
from lorebus.team.suggestion import suggested_bus
from lorebus.view.questions import CitedPaths, Describe, Everything, Hello, History, HowItStands


async def memories(workspace: Workspace, *, every: bool, as_of: datetime | None) -> list[Memory]:
    now = checked_time("as_of", as_of) or workspace.now()
    question = Everything(workspace.repo, now, live_only=not every, recorded_by=as_of and now)
    shown = (unchecked(entry, now) for entry in await workspace.view.ask(question))
    return [memory for memory in shown if every or memory.status == "active"]


async def history(workspace: Workspace, memory: MemoryState) -> list[LogEntry]:
    messages = await workspace.view.ask(History(workspace.repo, memory.id))
    return [entry for message in messages if (entry := log_entry(message, workspace.repo))]


async def cited_paths(workspace: Workspace) -> list[str]:
    return await workspace.view.ask(CitedPaths(workspace.repo))


async def position(workspace: Workspace) -> int:
    return (await workspace.view.ask(Describe(workspace.repo, workspace.now()))).position


async def notice(workspace: Workspace) -> str | None:
    return notice_of(await workspace.view.ask(HowItStands(workspace.repo)), workspace.now())


async def overview(workspace: Workspace) -> Overview:
    repo = workspace.repo
    view = await workspace.view.ask(Describe(repo, workspace.now()))
    node = await workspace.view.ask(Hello())
    membership = workspace.seat.membership()
    address = membership.address if membership else node.bus
    bus = BusStatus(
        url=address.url,
        pid=None if membership else node.bus_pid,
        subject=all_subjects(repo),
        credentials=address.credentials,
        stream=stream_name(repo),
        principal=address.principal,
        version=membership.server_version if membership else _dotted(node.bus_version),
        urls=address.urls,
        ca=address.ca,
        inbox_prefix=address.inbox_prefix,
    )
    is_own = workspace.repository.given_name is None
    return Overview(
        repo=repo,
        node=NodeStatus(node.pid, _dotted(node.build[0])),
        bus=bus,
        view=view,
        former_name=former_name(workspace.checkout, repo) if is_own else None,
        suggested_bus=suggested_bus(workspace.checkout.root) if is_own and not membership else None,
    )


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
