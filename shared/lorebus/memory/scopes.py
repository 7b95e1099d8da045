"""Send each operation to its scope: the repository's log, the user's own, or the session's notes.

`Lore` calls these, and they call the operation on one log.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import groupby
from typing import TypeVar

from msgspec.structs import replace

from lorebus.checkout.worktrees import InOtherWorktree, NotARepository, Worktrees
from lorebus.domain.ids import Scope
from lorebus.domain.state import Entry, MemoryState
from lorebus.draft import Draft, checked_choice
from lorebus.errors import Refused
from lorebus.limits import MAX_QUERY_CHARS
from lorebus.memory import revise, status
from lorebus.memory.erase import erase_from_log, erased_before
from lorebus.memory.recall import Request, blended, check_log, recall_from_log, with_verdict
from lorebus.memory.remember import store, store_each
from lorebus.memory.untracked import share_committed
from lorebus.memory.workspace import UnknownMemory, Workspace, look_up
from lorebus.node_api.questions.background import Record
from lorebus.results import Memory, Recalled, Revised, Stored

T = TypeVar("T")


def of_scope(workspace: Workspace, scope: Scope) -> Workspace:
    return workspace.personal() if scope == "user" else workspace


async def find(workspace: Workspace, memory_id: str) -> tuple[Workspace, MemoryState]:
    """Return a lasting memory, and the log that has it."""
    log, entry = await _entry(workspace, memory_id)
    return log, entry.memory


async def _entry(workspace: Workspace, memory_id: str) -> tuple[Workspace, Entry]:
    try:
        return workspace, await look_up(workspace, memory_id)
    except (UnknownMemory, NotARepository):
        if workspace.home.personal_mark.exists():
            with suppress(UnknownMemory):
                personal = workspace.personal()
                return personal, await look_up(personal, memory_id)
        if _note(workspace, memory_id):
            raise Refused(
                "That is a note of this session, which has no history or revisions.\n"
                "Forget it, or make it last with `lorebus promote`."
            ) from None
        raise


async def where_cited(
    workspace: Workspace,
    citations: revise.Citations,
    write: Callable[[Workspace, revise.Citations], Awaitable[T]],
) -> T:
    """Run a write in the worktree that it cites, with that one's lines, branch and commit."""
    try:
        return await write(workspace, citations)
    except InOtherWorktree as other:
        return await write(workspace.in_worktree(other.root), other.citations)


async def remember(workspace: Workspace, draft: Draft) -> Stored:
    if draft.scope == "session":
        return await asyncio.to_thread(workspace.working.note, draft)
    return await where_cited(
        of_scope(workspace, draft.scope),
        draft.citations,
        lambda log, cited: store(log, replace(draft, citations=cited)),
    )


async def remember_each(
    workspace: Workspace, drafts: Iterable[Draft], *, dedupe: bool
) -> AsyncGenerator[Stored]:
    for scope, run in groupby(drafts, key=lambda draft: draft.scope):
        if scope == "session":
            for draft in run:
                try:
                    yield await remember(workspace, draft)
                except Refused as refusal:
                    yield Stored.refusal(refusal)
        else:
            log = of_scope(workspace, scope)
            async for stored in store_each(log, run, dedupe=dedupe):
                yield stored


async def get(workspace: Workspace, memory_id: str) -> Memory:
    if note := _note(workspace, memory_id):
        return note
    return await with_verdict(*await _entry(workspace, memory_id))


async def forget(workspace: Workspace, memory_id: str, reason: str) -> Revised:
    if note := _note(workspace, memory_id):
        workspace.working.forget_notes([note.id])
        return Revised("forgotten", note.id)
    log, memory = await find(workspace, memory_id)
    return await revise.forget(log, memory, reason)


async def erase(workspace: Workspace, memory_id: str) -> Revised:
    if note := _note(workspace, memory_id):
        workspace.working.forget_notes([note.id])
        return Revised("erased", note.id)
    try:
        log, memory = await find(workspace, memory_id)
    except UnknownMemory:
        for each in _logs(workspace, None):
            if before := await erased_before(each, memory_id):
                return before
        raise
    return await erase_from_log(log, memory)


async def clear(workspace: Workspace, scope: Scope, reason: str) -> list[str]:
    checked_choice("scope", scope, Scope)
    if scope != "session":
        return await revise.forget_all(of_scope(workspace, scope), reason)
    ids = [note.id for note in workspace.working.notes()]
    workspace.working.forget_notes(ids)
    return ids


async def promote(
    workspace: Workspace, note_id: str, scope: Scope, citations: str | Sequence[str]
) -> Stored:
    """Store a note as a lasting memory. What it cited is captured now, from the code as it is."""
    if scope == "session":
        raise Refused("A note is in the session's scope already.\nChoose `repo` or `user`.")
    draft = workspace.working.draft_of(note_id)
    draft = replace(draft, scope=scope, citations=citations or draft.citations)
    stored = await remember(workspace, draft)
    workspace.working.forget_notes([note_id])
    return stored


async def memories(
    workspace: Workspace, scope: Scope | None, *, every: bool, as_of: datetime | None
) -> list[Memory]:
    found = []
    for log in _logs(workspace, scope):
        found += await status.memories(log, every=every, as_of=as_of)
    if _wants_notes(workspace, scope) and as_of is None:
        found += workspace.working.notes()
    return found


async def recall(
    workspace: Workspace, request: Request, scope: Scope | None, *, explain: bool
) -> Recalled:
    workspace, request = _placed(workspace, _checked(request))
    await share_committed(workspace)
    answers = [await recall_from_log(log, request) for log in _logs(workspace, scope)]
    wants_notes = _wants_notes(workspace, scope) and not request.is_briefing
    notes = workspace.working.matching(request.query, request.paths) if wants_notes else []
    admits = request.selection.admits
    notes = [n for n in notes if admits(n.kind, n.tags, n.happened_at or n.created_at)]
    recalled = blended(answers, notes, request)
    await _count_verdicts(workspace, recalled.memories + recalled.needs_review)
    if explain:
        return recalled
    return replace(recalled, memories=[replace(m, explanation=None) for m in recalled.memories])


async def check(workspace: Workspace) -> list[Memory]:
    await share_committed(workspace)
    memories = await check_log(workspace)
    await _count_verdicts(workspace, memories)
    return memories


async def _count_verdicts(workspace: Workspace, memories: list[Memory]) -> None:
    if verdicts := Counter(str(each.verdict) for each in memories if each.scope == "repo"):
        await workspace.view.ask(Record(workspace.repo, (), dict(verdicts)))


def _logs(workspace: Workspace, scope: Scope | None) -> list[Workspace]:
    if scope:
        checked_choice("scope", scope, Scope)
        return [] if scope == "session" else [of_scope(workspace, scope)]
    has_both = workspace.home.personal_mark.exists() and not workspace.repository.is_personal
    return [workspace, workspace.personal()] if has_both else [workspace]


def _wants_notes(workspace: Workspace, scope: Scope | None) -> bool:
    return scope in (None, "session") and workspace.home.working.exists()


def _note(workspace: Workspace, memory_id: str) -> Memory | None:
    with suppress(NotARepository):
        return workspace.working.find_note(memory_id) if _wants_notes(workspace, None) else None
    return None


def _checked(request: Request) -> Request:
    if len(request.query) > MAX_QUERY_CHARS:
        raise Refused(
            f"The query has {len(request.query):,} characters; the limit is {MAX_QUERY_CHARS:,}.\n"
            "Say in a sentence or two what the task is."
        )
    if any(bound is not None and bound < 1 for bound in (request.limit, request.budget)):
        raise Refused("A limit or a budget must be at least 1.\nLeave it out for the default.")
    return replace(request, query=request.query.strip().encode(errors="replace").decode())


def _placed(workspace: Workspace, request: Request) -> tuple[Workspace, Request]:
    """Make the paths relative to their worktree. If all lie in another, switch to that one."""
    if not request.paths:
        return workspace, request
    homes = list(map(Worktrees(workspace.checkout).home_of_given, request.paths))
    (root, *others) = {each.root for each in homes}
    if root != workspace.checkout.root and not others:
        workspace = workspace.in_worktree(root)
    return workspace, replace(request, paths=tuple(each.path for each in homes))
