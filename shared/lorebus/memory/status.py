"""Read the view without a checkout: lists, a memory's history, the status and its notices."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from lorebus.base.text import as_text, count, pattern
from lorebus.base.times import time_text
from lorebus.checkout.repository import former_name
from lorebus.domain.overlay import Mistake
from lorebus.domain.state import MemoryState
from lorebus.draft import checked_time
from lorebus.log.codec import LogEntry, log_entry
from lorebus.log.server_versions import dotted
from lorebus.log.subjects import all_subjects, stream_name
from lorebus.memory.present import unchecked
from lorebus.memory.workspace import Workspace
from lorebus.node_api.questions.log import ReadHistory
from lorebus.node_api.questions.lookup import ListCitedPaths, ListMemories
from lorebus.node_api.questions.status import (
    GetNodeInfo,
    GetSyncStatus,
    GetViewStatus,
    SyncStatus,
    TeamState,
)
from lorebus.results import BusStatus, Memory, NodeStatus, Overview

SUGGESTION_FILE = ".lorebus/team"
MAX_READ_BYTES = 1_024
MAX_NAMED_MISTAKES = 5

_ADDRESS = pattern(
    r"^\s*((?:nats|tls)://[a-z0-9][a-z0-9.-]{0,252}(?::[0-9]{1,5})?)/?\s*$", re.I | re.M
)
_UNITS = {"day": timedelta(days=1), "hour": timedelta(hours=1), "minute": timedelta(minutes=1)}


async def memories(workspace: Workspace, *, every: bool, as_of: datetime | None) -> list[Memory]:
    now = checked_time("as_of", as_of) or workspace.now()
    question = ListMemories(workspace.repo, now, live_only=not every, recorded_by=as_of and now)
    shown = (unchecked(entry, now) for entry in await workspace.view.ask(question))
    return [memory for memory in shown if every or memory.status == "active"]


async def history(workspace: Workspace, memory: MemoryState) -> list[LogEntry]:
    messages = await workspace.view.ask(ReadHistory(workspace.repo, memory.id))
    return [entry for message in messages if (entry := log_entry(message, workspace.repo))]


async def cited_paths(workspace: Workspace) -> list[str]:
    return await workspace.view.ask(ListCitedPaths(workspace.repo))


async def position(workspace: Workspace) -> int:
    return (await workspace.view.ask(GetViewStatus(workspace.repo, workspace.now()))).position


async def notice(workspace: Workspace) -> str | None:
    return notice_of(await workspace.view.ask(GetSyncStatus(workspace.repo)), workspace.now())


async def mistakes(workspace: Workspace) -> list[Mistake]:
    if workspace.folder is None:
        return []
    return list((await workspace.view.ask(GetSyncStatus(workspace.repo))).mistakes)


async def overview(workspace: Workspace) -> Overview:
    repo = workspace.repo
    view = await workspace.view.ask(GetViewStatus(repo, workspace.now()))
    node = await workspace.view.ask(GetNodeInfo())
    membership = workspace.member_folder.membership()
    address = membership.address if membership else node.bus
    bus = BusStatus(
        url=address.url,
        pid=None if membership else node.bus_pid,
        subject=all_subjects(repo),
        credentials=address.credentials,
        stream=stream_name(repo),
        principal=(not membership and workspace.member_folder.author) or address.principal,
        version=membership.server_version if membership else dotted(node.bus_version),
        urls=address.urls,
        ca=address.ca,
        inbox_prefix=address.inbox_prefix,
    )
    is_own = workspace.repository.given_name is None
    return Overview(
        repo=repo,
        node=NodeStatus(node.pid, dotted(node.build[0])),
        bus=bus,
        view=view,
        former_name=former_name(workspace.checkout, repo) if is_own else None,
        suggested_bus=_suggested_bus(workspace.checkout.root)
        if is_own and not membership
        else None,
    )


def _suggested_bus(root: Path) -> str | None:
    """Return the address in a committed file. It is only ever shown, and joins nothing."""
    path = root / SUGGESTION_FILE
    with suppress(OSError):
        if path.is_file() and path.resolve().is_relative_to(root.resolve()):
            with path.open("rb") as file:
                text = as_text(file.read(MAX_READ_BYTES))
            return found[1] if (found := _ADDRESS.search(text)) and found[1].isascii() else None
    return None


def notice_of(sync: SyncStatus, now: datetime, *more: str | None) -> str | None:
    """Return what an answer has to say besides its memories."""
    parts = (
        offline_notice(sync.team, now),
        _loss(sync),
        _refusals(sync.team),
        _mistakes(sync),
        *more,
    )
    return " ".join(filter(None, parts)) or None


def _mistakes(sync: SyncStatus) -> str | None:
    shown = [f"Not read: {each}" for each in sync.mistakes[:MAX_NAMED_MISTAKES]]
    more = len(sync.mistakes) - len(shown)
    return "\n".join([*shown, *[f"Not read: {count(more, 'more file')}."] * bool(more)]) or None


def _loss(sync: SyncStatus) -> str | None:
    if not sync.lost_events:
        return None
    return f"{loss_notice(sync.lost_events)} `lorebus restore` puts them back."


def loss_notice(lost_events: int) -> str:
    return (
        f"The log is damaged or was replaced, and lacks {lost_events:,} of its events. "
        "This machine still holds and serves them."
    )


def offline_notice(team: TeamState | None, now: datetime) -> str | None:
    if team is None or team.online:
        return None
    if team.synced_at is None:
        return "Offline: the team's bus is out of reach, and has never been read from here."
    return (
        f"Offline: the team's bus is out of reach. This view is {_age(now - team.synced_at)} old "
        f"({time_text(team.synced_at)})."
    )


def _refusals(team: TeamState | None) -> str | None:
    if not (team and team.refused):
        return None
    return f"{refusal_notice(team.refused)}: see `lorebus team outbox`."


def refusal_notice(refused: int) -> str:
    return f"The bus refused {refused:,} of the queued writes, or got them too late"


def _age(span: timedelta) -> str:
    unit = next((name for name, length in _UNITS.items() if span >= length), "second")
    return count(max(span // _UNITS.get(unit, timedelta(seconds=1)), 0), unit)
