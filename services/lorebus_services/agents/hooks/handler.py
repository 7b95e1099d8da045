"""Answer one hook. Where memory is not enabled, nothing is looked up, kept or said."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from lorebus.base.home import Home
from lorebus.base.settings import read_settings
from lorebus.checkout.git_dir import enabled_root, enabled_roots
from lorebus.errors import Unavailable
from lorebus.hook_lore import HookLore
from lorebus.lore import Lore
from lorebus.working.storage import end_session
from lorebus_services.agents.dialects import agent_of, compaction_marker
from lorebus_services.agents.hooks.budget import budget_settings
from lorebus_services.agents.hooks.injection import Injection
from lorebus_services.agents.hooks.payloads import HookCall, context_for, reminder_for
from lorebus_services.agents.hooks.reminder import lesson_of
from lorebus_services.agents.hooks.work import Trail, Work, read_statuses
from lorebus_services.agents.open_checkouts import OpenCheckouts
from lorebus_services.agents.session_matching import SessionMatcher
from lorebus_services.agents.sessions import Session, SessionRecord, Sessions

# A hook waits so long for its edit to be read, and then leaves that to go on without it.
FOLLOWING_SHARE_OF_TIME = 0.15
RECENT_MEMORIES = 20

# Hands bytes to the client, and returns whether they got there.
Deliver = Callable[[bytes], Awaitable[bool]]


class Hooks:
    def __init__(self, home: Home, checkouts: OpenCheckouts, matcher: SessionMatcher) -> None:
        self._home, self._checkouts, self._matcher = home, checkouts, matcher
        self.sessions = Sessions(home.sessions)
        self._work = Work()

    async def answer(
        self,
        hook: HookCall,
        deliver: Deliver,
        *,
        process: int | None,
        project: Path | None,
        seconds: float,
        may_remind: bool,
    ) -> None:
        deadline = asyncio.get_running_loop().time() + seconds
        own_root = await self._root_of_session(hook, project)
        if not (own_root and (own := await self._lore(hook, own_root))):
            return
        root, lore = await self._other_worktree(hook, own_root, own.repo) or (own_root, own)
        parent = self.sessions.get(lore.repo, hook.session, "")
        session = self.sessions.get(lore.repo, hook.session, hook.subagent)
        async with session.lock:
            paths = _paths_within(root, hook)
            _note(session, hook, paths)
            following = self._work.note(lore, hook, root, paths, parent.record.began)
            until = asyncio.get_running_loop().time() + seconds * FOLLOWING_SHARE_OF_TIME

            async def once_followed(answer: bytes) -> bool:
                await _wait(following, until)
                return await deliver(answer)

            session.record.first_root = _first_root(parent.record, hook, own_root)
            session.record.last_root = parent.record.last_root if hook.subagent else str(own_root)
            missed = self._missed_compaction(session, hook)
            if hook.session:
                await self._update_working_memory(lore, hook, process, missed)
            try:
                if hook.moment == "stop" and may_remind:
                    await _wait(following, until)
                    trail = self._work.trail_of(lore.repo, hook.session)
                    await _remind(self._home, lore, session.record, trail, hook, deliver)
                elif hook.can_inject:
                    injection = Injection(
                        lore,
                        session,
                        root,
                        deadline,
                        speaks_to_user=not hook.subagent,
                        settings=budget_settings(self._home),
                    )
                    await _inject(injection, hook, paths, once_followed)
            finally:
                session.save()
        if hook.moment == "end":
            self.sessions.close(lore.repo, hook.session, hook.subagent)
        await _wait(following, until)

    async def _lore(self, hook: HookCall, root: Path) -> HookLore | None:
        lore = await self._checkouts.of(root, agent=agent_of(hook.client), session=hook.session)
        return HookLore(lore) if lore else None

    async def _root_of_session(self, hook: HookCall, project: Path | None) -> Path | None:
        """Find the checkout. A session that enters a submodule or a nested clone keeps its own.

        `project` is the folder in which the client was started, if it says so.
        """
        nearest, roots = enabled_root(hook.folder), list(enabled_roots(hook.folder))
        if roots in ([], [nearest]):
            return nearest
        first = await self._lore(hook, project) if project else None
        for root in roots:
            if lore := await self._lore(hook, root):
                record = self.sessions.get(lore.repo, hook.session, "").record
                if (hook.session and record.first_root) or (first and first.repo == lore.repo):
                    return root
        return nearest

    async def _other_worktree(
        self, hook: HookCall, own_root: Path, repo: str
    ) -> tuple[Path, HookLore] | None:
        """Find another worktree only if the tool call names it: other agents may work there."""
        folders = dict.fromkeys([*(p.parent for p in hook.touched.paths), *hook.touched.folders])
        for root in dict.fromkeys(map(enabled_root, folders)):
            if (
                root
                and root != own_root
                and (lore := await self._lore(hook, root))
                and lore.repo == repo
            ):
                return root, lore
        return None

    def _missed_compaction(self, session: Session, hook: HookCall) -> str:
        """Catch up on a compaction that the node missed. Return its transcript's path, if any."""
        if not hook.subagent:
            with suppress(OSError):
                mark = Path(compaction_marker(self._home.sessions, hook.session))
                transcript = mark.read_text(encoding="utf-8", errors="replace")
                mark.unlink()
                session.forget()
                return transcript
        return ""

    async def _update_working_memory(
        self, lore: Lore, hook: HookCall, process: int | None, missed: str
    ) -> None:
        """Claim writes, keep a transcript, end a session. A full disk must not stop a briefing."""
        self._matcher.note_hook(lore.repo, hook.session, hook.client, process, hook.moment)
        receipts = list(hook.receipts)
        self._matcher.note_receipts(lore.repo, hook.session, receipts)
        if hook.compacts or hook.moment == "end":
            receipts += self._matcher.unclaimed_receipts(lore.repo, hook.session)
            self._matcher.note_receipts(lore.repo, hook.session, receipts)
        transcript = (hook.compacts and not hook.subagent and hook.transcript) or missed
        with suppress(Unavailable):
            if receipts:
                await asyncio.to_thread(lore.working.claim, receipts)
            if transcript:
                await asyncio.to_thread(lore.working.keep_transcript, hook.folder / transcript)
            if hook.moment == "end" and not hook.subagent:
                await asyncio.to_thread(end_session, self._home, hook.session)


async def _inject(injection: Injection, hook: HookCall, paths: list[str], deliver: Deliver) -> None:
    restores = bool(hook.session) and not hook.subagent
    text = await injection.compose(
        paths,
        are_edits=hook.touched.are_edits,
        restores=restores,
        is_start=hook.moment == "start",
        ran_command=hook.moment == "after tool" and bool(hook.touched.folders),
    )
    if not text or await deliver(context_for(hook, text)):
        await injection.commit()


def _note(session: Session, hook: HookCall, paths: list[str]) -> None:
    record = session.record
    if hook.forgets:
        session.forget()
    if hook.moment == "prompt" and hook.prompt:
        session.prompt, session.is_prompt_answered = hook.prompt, False
    session.touch(paths)
    record.told.update(hook.shown_ids)


async def _wait(tasks: set[asyncio.Task[None]], until: float) -> None:
    if tasks:
        await asyncio.wait(tasks, timeout=max(until - asyncio.get_running_loop().time(), 0))


def _first_root(parent: SessionRecord, hook: HookCall, root: Path) -> str:
    """Find where the MCP server runs. A resume restarts it; a subagent or compaction does not."""
    is_new_process = hook.moment == "start" and not (hook.subagent or hook.forgets)
    return str(root) if is_new_process or not parent.first_root else parent.first_root


async def _remind(
    home: Home, lore: Lore, record: SessionRecord, trail: Trail, hook: HookCall, deliver: Deliver
) -> None:
    """Ask an agent that has learnt something and not stored it to do so, once in its session."""
    if record.was_reminded or hook.is_prolonged:
        return
    if hook.client == "codex" and hook.transcript:
        await asyncio.to_thread(read_statuses, trail.steps, hook.folder / hook.transcript)
    if (lesson := lesson_of(trail.steps, trail.turn)) is None:
        return
    with suppress(Unavailable):
        if not (await asyncio.to_thread(read_settings, home)).remind:
            return
    recent = await lore.recall(limit=RECENT_MEMORIES, since=lesson.began, scope="repo")
    own = (agent_of(hook.client), "cli")
    if not any(memory.agent in own for memory in recent.memories + recent.needs_review):
        # Before it is delivered: one reminder too few is better than one too many.
        record.was_reminded = True
        await deliver(reminder_for(hook, lesson.reminder))


def _paths_within(root: Path, hook: HookCall) -> list[str]:
    """List the touched files that lie in a worktree, from its root."""
    inside = []
    for path in hook.touched.paths:
        with suppress(OSError, ValueError, RuntimeError):
            if (real := path.resolve()) != root:
                inside.append(real.relative_to(root).as_posix())
    return inside
