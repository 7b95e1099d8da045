"""Deliver each outbox as soon as its bus is back: once, and in order."""

import asyncio
import logging
from collections import defaultdict
from contextlib import suppress
from functools import partial

from lorebus.base.home import Home
from lorebus.domain.late_writes import has_words, too_late, words_left
from lorebus.domain.ledger import Ledger
from lorebus.errors import LorebusError, Unavailable
from lorebus.log.append import publish
from lorebus.log.link import Bus
from lorebus.log.membership import MemberFolder
from lorebus.log.outbox import Queued
from lorebus.log.publisher import Publisher
from lorebus.log.rights import Forbidden, MayNotRead, MayNotWrite
from lorebus_services.projector.outage import Outage
from lorebus_services.projector.projector import Projector

EVENTS_PER_STEP = 500
OFFLINE_WAIT_SECONDS = 0.1

_TOO_LATE = (
    "The memory {outcome} before this write arrived, so the write changed nothing.\n"
    "If your words still hold, store them with `lorebus remember`."
)
# After one of these, a writer does not expect their own earlier restatement to count.
_OVERRULING = ("memory-forgotten", "memory-corrected", "conflict-resolved")

log = logging.getLogger(__name__)


class OutboxSender:
    def __init__(self, home: Home, projector: Projector, publisher: Publisher) -> None:
        # Not the projector's links: a refused publish ends the one that it was made on.
        self._home, self._projector, self._publisher = home, projector, publisher
        self._senders: dict[str, asyncio.Task[None]] = {}
        self._outages: defaultdict[str, Outage] = defaultdict(Outage)

    @property
    def is_busy(self) -> bool:
        return not all(each.done() for each in self._senders.values())

    async def deliver(self, repo: str, wait_seconds: float) -> None:
        if wait_seconds:  # A writer waits, so the bus is tried at once.
            self._outages[repo].reset()
        if sender := self._start_sending(MemberFolder(self._home, repo)):
            is_offline = self._projector.is_offline(repo)
            timeout = min(wait_seconds, OFFLINE_WAIT_SECONDS) if is_offline else wait_seconds
            await asyncio.wait([sender], timeout=timeout)

    def resume(self) -> None:
        """Send what was queued while no node ran, or by a writer that could not reach it."""
        if any(self._home.team.glob("*/outbox.jsonl")):
            for folder in MemberFolder.all_in(self._home):
                if not self._projector.is_offline(folder.repo):
                    self._outages[folder.repo].reset()
                self._start_sending(folder)

    async def close(self) -> None:
        for sender in self._senders.values():
            sender.cancel()
        await asyncio.gather(*self._senders.values(), return_exceptions=True)

    def _start_sending(self, folder: MemberFolder) -> asyncio.Task[None] | None:
        if folder.outbox.is_empty:
            return None
        if folder.repo not in self._senders or self._senders[folder.repo].done():
            self._senders[folder.repo] = asyncio.create_task(self._empty(folder))
        return self._senders[folder.repo]

    async def _empty(self, folder: MemberFolder) -> None:
        outage = self._outages[folder.repo]
        while not folder.outbox.is_empty:
            try:
                if (membership := folder.membership()) is None:
                    return
                await self._step(folder, self._publisher.bus(membership))
                outage.reset()
            except LorebusError:
                await outage.pause()

    async def _step(self, folder: MemberFolder, bus: Bus) -> None:
        with suppress(Forbidden):  # Each write meets that below.
            await bus.link()
        rows = (await asyncio.to_thread(folder.outbox.waiting))[:EVENTS_PER_STEP]
        sent, refusals = set[str](), dict[str, str]()
        try:
            await _send_each(folder, bus, rows, sent, refusals)
        finally:
            if sent:  # First into the view, so that their writer never finds them missing.
                unseen = await self._settle_sent(folder, [e for e in rows if e.id in sent])
            if refusals or not rows:
                await asyncio.to_thread(folder.outbox.settle, (), refusals)
        if refusals:
            log.warning("The bus refused %d queued events of %s", len(refusals), folder.folder.name)
        if sent and unseen:
            raise Unavailable("The view does not show yet what became of the writes.")

    async def _settle_sent(self, folder: MemberFolder, rows: list[Queued]) -> bool:
        """Take sent writes out of the outbox, and return whether any stays.

        A write with its writer's words stays until the view has it.
        """
        async with self._projector.using(folder.repo) as projection:
            ledger = (await projection.current(lambda *_: None)).logged
        done, refusals, words = _outcomes(ledger, rows, may_read=not folder.denial)
        erased, words_of = set(ledger.retractions.erased), partial(words_left, ledger.retractions)
        if any(not erased.isdisjoint(each.memory_ids) for each in rows):
            await asyncio.to_thread(folder.outbox.erase, erased, words_of)
        await asyncio.to_thread(folder.outbox.settle, done, refusals, words)
        return len(done) < len(rows)


def _outcomes(
    ledger: Ledger, rows: list[Queued], *, may_read: bool
) -> tuple[set[str], dict[str, str], dict[str, str]]:
    """Return the writes whose outcome is known; why some came too late; and their words."""
    done, refusals, words, overruled = set[str](), dict[str, str](), dict[str, str](), set[str]()
    for row in reversed(rows):
        event = row.decoded
        is_erased = not ledger.retractions.erased.isdisjoint(row.memory_ids)
        if event and has_words(event) and may_read and not is_erased:
            if row.id not in ledger.event_ids:
                continue
            is_wanted = row.type == "memory-corrected" or overruled.isdisjoint(row.memory_ids)
            if is_wanted and (late := too_late(ledger, event)):
                refusals[row.id], words[row.id] = _TOO_LATE.format(outcome=late[0]), late[1]
        done.add(row.id)
        overruled.update(row.memory_ids if row.type in _OVERRULING else ())
    return done, refusals, words


async def _send_each(
    folder: MemberFolder, bus: Bus, rows: list[Queued], sent: set[str], refusals: dict[str, str]
) -> None:
    """Send one at a time: of several in flight, a later could land while an earlier is lost."""
    refused_types: dict[str, str] = {}
    for row in rows:
        try:
            if row.type in refused_types:
                raise Forbidden(refused_types[row.type])
            await publish(bus, folder.repo, [row.outgoing], patience_seconds=0)
            sent.add(row.id)
        except Forbidden as refusal:
            refusals[row.id] = str(refusal)
            if isinstance(refusal, MayNotRead | MayNotWrite):
                refused_types[row.type] = str(refusal)
            if isinstance(refusal, MayNotWrite):
                folder.note_may_write(False)
    if sent:
        folder.note_may_write(True)
