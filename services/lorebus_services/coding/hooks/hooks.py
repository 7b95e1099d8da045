"""Answer one hook. Where memory is not enabled, nothing is looked up, kept or said."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from lorebus.enabling import enabled_root
from lorebus.errors import Unavailable
from lorebus.home import Home
from lorebus.lore import Lore
from lorebus.settings import read_settings
from lorebus_services.coding.agents import agent_of
from lorebus_services.coding.hooks.edits import modified_ns
from lorebus_services.coding.hooks.injection import Injection
from lorebus_services.coding.hooks.sessions import Record, Session, Sessions
from lorebus_services.coding.hooks.signals import Signal, context_for, reminder_for
from lorebus_services.coding.lores import Lores
from lorebus_services.coding.relay.moments import forgotten_mark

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


class Hooks:
    def __init__(self, home: Home, lores: Lores) -> None:
        self._home, self._lores = home, lores
        self.sessions = Sessions(home.sessions)

    async def answer(
        self, signal: Signal, deliver: Deliver, *, seconds: float, may_remind: bool
    ) -> None:
        deadline = asyncio.get_running_loop().time() + seconds
        root, agent = enabled_root(signal.folder), agent_of(signal.client)
        lore = await self._lores.of(root, agent=agent, session=signal.session) if root else None
        if root is None or lore is None:
            return
        session = self.sessions.get(lore.repo, signal.session, signal.subagent)
        async with session.turn:
            paths = _within(root, signal)
            _note(session, signal, paths, root)
            self._heed_missed_compaction(session, signal)
            try:
                if signal.moment == "stop" and may_remind:
                    await self._remind(lore, session.record, signal, deliver)
                elif signal.can_inject:
                    await _inject(Injection(lore, session, root, deadline), signal, paths, deliver)
            finally:
                session.save()
        if signal.subagent:
            parent = self.sessions.get(lore.repo, signal.session, "")
            parent.record.has_edited |= session.record.has_edited
            parent.record.has_stored |= session.record.has_stored

    def _heed_missed_compaction(self, session: Session, signal: Signal) -> None:
        if not signal.subagent:
            with suppress(OSError):
                Path(forgotten_mark(self._home.sessions, signal.session)).unlink()
                session.forget()

    async def _remind(self, lore: Lore, record: Record, signal: Signal, deliver: Deliver) -> None:
        did_work = record.has_edited or len(record.paths) >= FILES_READ_FOR_WORK
        if not did_work or record.has_stored or record.was_reminded or signal.is_prolonged:
            return
        with suppress(Unavailable):
            if not (await asyncio.to_thread(read_settings, self._home)).remind:
                return
        recent = await lore.recall(limit=RECENT_MEMORIES, since=record.began)
        own = (agent_of(signal.client), "cli")
        if not any(memory.agent in own for memory in recent.memories + recent.needs_review):
            # Before it is delivered: one reminder too few is better than one too many.
            record.was_reminded = True
            await deliver(reminder_for(signal, REMINDER))


async def _inject(injection: Injection, signal: Signal, paths: list[str], deliver: Deliver) -> None:
    text = await injection.compose(paths, are_edits=signal.touches.are_edits)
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


def _within(root: Path, signal: Signal) -> list[str]:
    inside = []
    for path in signal.touches.paths:
        with suppress(OSError, ValueError, RuntimeError):
            if (real := path.resolve()) != root:
                inside.append(real.relative_to(root).as_posix())
    return inside
