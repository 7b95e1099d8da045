"""Answer one hook. Where memory is not enabled, nothing is looked up, kept or said."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lorebus.base.home import Home
from lorebus.base.settings import read_settings
from lorebus.checkout.git_dir import enabled_root
from lorebus.errors import Unavailable
from lorebus.lore import Lore
from lorebus.working.storage import end_session
from lorebus_services.agents.hooks.edits import modified_ns
from lorebus_services.agents.hooks.injection import Injection
from lorebus_services.agents.hooks.payloads import Signal, context_for, reminder_for
from lorebus_services.agents.names import agent_of
from lorebus_services.agents.open_checkouts import Lores
from lorebus_services.agents.relay.moments import forgotten_mark
from lorebus_services.agents.session_matching import Pairing
from lorebus_services.agents.sessions import Record, Session, Sessions

# Reading so many files is real work, as any edit is.
FILES_READ_FOR_WORK = 5
RECENT_MEMORIES = 20

REMINDER = (
    "Before you finish: did this task teach you something durable about this repository that is "
    "not obvious from one file, such as a convention, a trap, or places that must change together? "
    "If so, keep it with lorebus's store_memory, citing the lines. If not, just finish. "
    "You will not be asked again."
)

# Hands bytes to the client, and returns whether they got there.
Deliver = Callable[[bytes], Awaitable[bool]]


# Whether to ask an agent, as its turn ends, to store what it has learnt.


async def is_reminder_due(home: Home, lore: Lore, record: Record, signal: Signal) -> bool:
    did_work = record.has_edited or len(record.paths) >= FILES_READ_FOR_WORK
    if not did_work or record.has_stored or record.was_reminded or signal.is_prolonged:
        return False
    with suppress(Unavailable):
        if not (await asyncio.to_thread(read_settings, home)).remind:
            return False
    recent = await lore.recall(limit=RECENT_MEMORIES, since=record.began, scope="repo")
    own = (agent_of(signal.client), "cli")
    return not any(memory.agent in own for memory in recent.memories + recent.needs_review)


# Which worktree a hook is about. An agent may work in another than the one that it runs in.


class Worktree(NamedTuple):
    root: Path
    lore: Lore

    def paths_of(self, signal: Signal) -> list[str]:
        """The touched files that lie in it, from its root."""
        inside = []
        for path in signal.touches.paths:
            with suppress(OSError, ValueError, RuntimeError):
                if (real := path.resolve()) != self.root:
                    inside.append(real.relative_to(self.root).as_posix())
        return inside


async def worktree_at(lores: Lores, signal: Signal, root: Path | None) -> Worktree | None:
    """None where memory is not enabled."""
    agent = agent_of(signal.client)
    lore = await lores.of(root, agent=agent, session=signal.session) if root else None
    return Worktree(root, lore) if root and lore else None


async def worktree_in_hand(lores: Lores, signal: Signal, own: Worktree) -> Worktree:
    """Another is looked at only when a tool call names it: other agents may be at work there."""
    folders = dict.fromkeys([*(p.parent for p in signal.touches.paths), *signal.touches.folders])
    for root in dict.fromkeys(map(enabled_root, folders)):
        other = await worktree_at(lores, signal, root) if root != own.root else None
        if other and other.lore.repo == own.lore.repo:
            return other
    return own


class Hooks:
    def __init__(self, home: Home, lores: Lores, pairing: Pairing) -> None:
        self._home, self._lores, self._pairing = home, lores, pairing
        self.sessions = Sessions(home.sessions)

    async def answer(
        self,
        signal: Signal,
        deliver: Deliver,
        *,
        process: int | None,
        seconds: float,
        may_remind: bool,
    ) -> None:
        deadline = asyncio.get_running_loop().time() + seconds
        if not (own := await worktree_at(self._lores, signal, enabled_root(signal.folder))):
            return
        in_hand = await worktree_in_hand(self._lores, signal, own)
        root, lore = in_hand
        parent = self.sessions.get(lore.repo, signal.session, "")
        session = self.sessions.get(lore.repo, signal.session, signal.subagent)
        async with session.turn:
            paths = in_hand.paths_of(signal)
            _note(session, signal, paths, root)
            session.record.first_root = _first_root(parent.record, signal, own.root)
            session.record.last_root = parent.record.last_root if signal.subagent else str(own.root)
            missed = self._missed_compaction(session, signal)
            if signal.session:
                await self._tend_working_memory(lore, signal, process, missed)
            try:
                if signal.moment == "stop" and may_remind:
                    await self._remind(lore, session.record, signal, deliver)
                elif signal.can_inject:
                    await _inject(Injection(lore, session, root, deadline), signal, paths, deliver)
            finally:
                session.save()
        parent.record.has_edited |= session.record.has_edited
        parent.record.has_stored |= session.record.has_stored

    def _missed_compaction(self, session: Session, signal: Signal) -> str:
        """Return the path of its transcript, if the client named one."""
        if not signal.subagent:
            with suppress(OSError):
                mark = Path(forgotten_mark(self._home.sessions, signal.session))
                transcript = mark.read_text(encoding="utf-8", errors="replace")
                mark.unlink()
                session.forget()
                return transcript
        return ""

    async def _tend_working_memory(
        self, lore: Lore, signal: Signal, process: int | None, missed: str
    ) -> None:
        """A full disk must not cost the agent its briefing."""
        self._pairing.note_hook(lore.repo, signal.session, signal.client, process, signal.moment)
        receipts = list(signal.receipts)
        self._pairing.note_receipts(lore.repo, signal.session, receipts)
        if signal.compacts or signal.moment == "end":
            receipts += self._pairing.strays_of(lore.repo, signal.session)
            self._pairing.note_receipts(lore.repo, signal.session, receipts)
        transcript = (signal.compacts and not signal.subagent and signal.transcript) or missed
        with suppress(Unavailable):
            if receipts:
                await asyncio.to_thread(lore.working.claim, receipts)
            if transcript:
                await asyncio.to_thread(lore.working.keep_transcript, signal.folder / transcript)
            if signal.moment == "end" and not signal.subagent:
                await asyncio.to_thread(end_session, self._home, signal.session)

    async def _remind(self, lore: Lore, record: Record, signal: Signal, deliver: Deliver) -> None:
        if await is_reminder_due(self._home, lore, record, signal):
            # Before it is delivered: one reminder too few is better than one too many.
            record.was_reminded = True
            await deliver(reminder_for(signal, REMINDER))


async def _inject(injection: Injection, signal: Signal, paths: list[str], deliver: Deliver) -> None:
    restores = bool(signal.session) and not signal.subagent
    text = await injection.compose(paths, are_edits=signal.touches.are_edits, restores=restores)
    if not text or await deliver(context_for(signal, text)):
        await injection.commit()


def _note(session: Session, signal: Signal, paths: list[str], root: Path) -> None:
    record = session.record
    if signal.forgets:
        session.forget()
    if signal.moment == "prompt" and signal.prompt:
        session.prompt, session.is_prompt_answered = signal.prompt, False
    session.touch(paths)
    record.told.update(signal.shown_ids)
    began_ns = int(record.began.timestamp() * 10**9)
    record.has_edited |= bool(paths) and (
        signal.touches.are_edits or any((modified_ns(root, path) or 0) > began_ns for path in paths)
    )
    record.has_stored |= signal.stores


def _first_root(parent: Record, signal: Signal, root: Path) -> str:
    """A client starts its server anew when it resumes, but not for a subagent or a compaction."""
    is_new_process = signal.moment == "start" and not (signal.subagent or signal.forgets)
    return str(root) if is_new_process or not parent.first_root else parent.first_root
