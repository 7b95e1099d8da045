"""Answer one hook. Where memory is not enabled, nothing is looked up, kept or said."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from lorebus.enabling import enabled_root
from lorebus.errors import Unavailable
from lorebus.home import Home
from lorebus.lore import Lore
from lorebus.working.shelf import end_session
from lorebus_services.coding.hooks.answers import context_for, reminder_for
from lorebus_services.coding.hooks.edits import modified_ns
from lorebus_services.coding.hooks.injection import Injection
from lorebus_services.coding.hooks.reminder import REMINDER, is_reminder_due
from lorebus_services.coding.hooks.sessions import Record, Session, Sessions
from lorebus_services.coding.hooks.signals import Signal
from lorebus_services.coding.hooks.worktrees import worktree_at, worktree_in_hand
from lorebus_services.coding.lores import Lores
from lorebus_services.coding.pairing import Pairing
from lorebus_services.coding.relay.moments import forgotten_mark

# Hands bytes to the client, and returns whether they got there.
Deliver = Callable[[bytes], Awaitable[bool]]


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
