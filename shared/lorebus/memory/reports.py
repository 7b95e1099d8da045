"""Report what a session was told and what it did. The node gathers the reports, and publishes."""

import asyncio
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

from lorebus.base.files import keep, kept
from lorebus.checkout.history import History
from lorebus.domain.events import BriefingGiven, Edit, SessionReported, Told
from lorebus.domain.usage import use_id, within_limits
from lorebus.memory.workspace import Workspace
from lorebus.node_api.questions.background import Record
from lorebus.results import Memory

# After this long, an edit of the file that was left behind is other work.
OMISSION_STAYS_OPEN = timedelta(days=1)

# A rule's id, and the file that did not follow it.
Omission = tuple[str, str]


def is_new_use(workspace: Workspace, revision_id: str) -> bool:
    """Whether this caller has yet to report it. The node would drop a repeat too."""
    return workspace.caller.is_first_use(use_id(revision_id, workspace.stamp(None)))


def reports_of(workspace: Workspace, history: History | None, **what: Any) -> list[SessionReported]:
    return list(within_limits(SessionReported(**workspace.stamp(history).fields(), **what)))


async def _report(workspace: Workspace, **what: Any) -> None:
    if any(what.values()):
        reports = reports_of(workspace, workspace.repository.history(), **what)
        await workspace.view.ask(Record(workspace.repo, tuple(reports)))


def new_withheld(workspace: Workspace, memories: Iterable[Memory]) -> tuple[Told, ...]:
    """List the facts that a session was spared. A broken sync rule is an omission instead."""
    facts = (each for each in memories if each.scope == "repo" and not each.sync)
    return tuple(
        Told.of(each.id, each.revision_id)
        for each in facts
        if workspace.caller.session and is_new_use(workspace, f"withheld {each.revision_id}")
    )


async def record_briefing(workspace: Workspace, memories: Sequence[Memory], size: int) -> None:
    given = dict.fromkeys((each.id, each.revision_id) for each in memories if each.scope == "repo")
    revision_ids = tuple(revision_id for _, revision_id in given)
    event = BriefingGiven(
        **workspace.stamp(workspace.repository.history()).fields(),
        memory_ids=tuple(memory_id for memory_id, _ in given),
        revision_ids=revision_ids if all(revision_ids) else (),
        bytes=size,
    )
    await workspace.view.ask(Record(workspace.repo, (event,)))


async def record_told(
    workspace: Workspace,
    memories: Sequence[Memory],
    for_task: Collection[str],
    withheld: Sequence[Memory],
    warned: Sequence[str],
    size: int,
) -> None:
    def used(log: Workspace, scope: str) -> tuple[Told, ...]:
        new = (m for m in memories if m.scope == scope and is_new_use(log, m.revision_id))
        return tuple(Told.of(m.id, m.revision_id, for_task=m.id in for_task) for m in new)

    await _report(
        workspace,
        used=used(workspace, "repo"),
        withheld=new_withheld(workspace, withheld),
        warned=tuple(dict.fromkeys(warned)),
        bytes=size,
    )
    if any(each.scope == "user" for each in memories):
        await _report(personal := workspace.personal(), used=used(personal, "user"))


async def record_edits(workspace: Workspace, edits: Sequence[Edit], commits: Sequence[str]) -> None:
    await _report(workspace, edits=tuple(edits), commits=tuple(commits))


async def record_omissions(
    workspace: Workspace, found: Collection[Omission], changed: Collection[str]
) -> None:
    """Count each omission once, and again when its file has changed and it is no longer found.

    The open ones are kept for the checkout, so a review may see the end of what a hook caught.
    """
    path, now = workspace.home.cache / "omissions" / workspace.checkout.id, workspace.now()
    if not (found or (changed and path.exists())):
        return
    rows = kept(path, list[tuple[str, str, datetime]]) or []
    before = {(rule, file): at for rule, file, at in rows if now - at < OMISSION_STAYS_OPEN}
    fixed = {each for each in before if each[1] in changed and each not in found}
    after = dict.fromkeys(found, now) | {k: at for k, at in before.items() if k not in fixed}
    if after != before:
        await asyncio.to_thread(keep, path, [(*each, at) for each, at in after.items()])
        await _report(workspace, omissions=len(after.keys() - before), omissions_fixed=len(fixed))
