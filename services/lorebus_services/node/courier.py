"""Deliver each outbox as soon as its bus is back: once, and in order."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from lorebus.bus.codec import Outgoing
from lorebus.bus.link import Bus
from lorebus.bus.publish import publish
from lorebus.bus.rights import Forbidden, MayNotRead, MayNotWrite
from lorebus.errors import LorebusError, Unavailable
from lorebus.home import Home
from lorebus.team.outbox import Queued
from lorebus.team.seat import Membership, Seat
from lorebus.team.sending import send_or_queue
from lorebus_services.projector.outage import Outage
from lorebus_services.projector.projector import Projector

EVENTS_PER_STEP = 500
OFFLINE_WAIT_SECONDS = 0.1

_ORPHANED = (
    "The team's log was replaced, and lacks the memory that this write is about.\n"
    "Have the log restored: `lorebus doctor` says how."
)

log = logging.getLogger(__name__)


class Courier:
    def __init__(self, home: Home, projector: Projector) -> None:
        self._home, self._projector = home, projector
        self._rounds: dict[str, asyncio.Task[None]] = {}
        self._outages: defaultdict[str, Outage] = defaultdict(Outage)
        # Not the projector's links: a refused publish ends the one that it was made on.
        self._buses: dict[Membership, Bus] = {}

    @property
    def is_busy(self) -> bool:
        return not all(each.done() for each in self._rounds.values())

    async def record(self, seat: Seat, membership: Membership, events: Sequence[Outgoing]) -> None:
        """Publish uses and checks. A reader publishes nothing."""
        if not (events and seat.may_write) or seat.denial:
            return
        if self._projector.is_offline(seat.repo):
            await asyncio.to_thread(seat.outbox.add, events, incidental=True)
        else:
            await send_or_queue(seat, self._bus(membership), events, incidental=True)
        self._set_out(seat)

    async def deliver(self, repo: str, wait_seconds: float) -> None:
        self._outages[repo].reset()
        if underway := self._set_out(Seat(self._home, repo)):
            is_offline = self._projector.is_offline(repo)
            timeout = min(wait_seconds, OFFLINE_WAIT_SECONDS) if is_offline else wait_seconds
            await asyncio.wait([underway], timeout=timeout)

    async def look_around(self) -> None:
        """For what was queued while no node ran, or by a writer that could not reach it."""
        if any(self._home.team.glob("*/outbox.jsonl")):
            for seat in Seat.all_in(self._home):
                if not self._projector.is_offline(seat.repo):
                    self._outages[seat.repo].reset()
                self._set_out(seat)
        for membership in list(self._buses):
            with suppress(Unavailable):
                if Seat(self._home, membership.repo).membership() != membership:
                    await self._buses.pop(membership).close()

    async def close(self) -> None:
        for underway in self._rounds.values():
            underway.cancel()
        await asyncio.gather(*self._rounds.values(), return_exceptions=True)
        for bus in self._buses.values():
            await bus.close()

    def _bus(self, membership: Membership) -> Bus:
        return self._buses.setdefault(membership, Bus.at(membership.address))

    def _set_out(self, seat: Seat) -> asyncio.Task[None] | None:
        if seat.outbox.is_empty:
            return None
        if seat.repo not in self._rounds or self._rounds[seat.repo].done():
            self._rounds[seat.repo] = asyncio.create_task(self._empty(seat))
        return self._rounds[seat.repo]

    async def _empty(self, seat: Seat) -> None:
        outage = self._outages[seat.repo]
        while not seat.outbox.is_empty:
            try:
                if (membership := seat.membership()) is None:
                    return
                await self._step(seat, self._bus(membership))
                outage.reset()
            except LorebusError:
                await outage.pause()

    async def _step(self, seat: Seat, bus: Bus) -> None:
        with suppress(Forbidden):  # Each write meets that below.
            await bus.link()
        rows = (await asyncio.to_thread(seat.outbox.waiting))[:EVENTS_PER_STEP]
        sent, refusals = set[str](), await self._orphans(seat, rows)
        rows_to_send = [each for each in rows if each.id not in refusals]
        try:
            await _send_each(seat, bus, rows_to_send, sent, refusals)
        finally:
            if sent:  # First into the view, so that their writer never finds them missing.
                with suppress(LorebusError):
                    await self._projector.catch_up(seat.repo)
            if sent or refusals or not rows:
                await asyncio.to_thread(seat.outbox.settle, sent, refusals)
        if refusals:
            log.warning("The bus refused %d queued events of %s", len(refusals), seat.folder.name)

    async def _orphans(self, seat: Seat, rows: list[Queued]) -> dict[str, str]:
        """Writes about memories that went with a lost log. Sent now, they would change nothing."""
        async with self._projector.using(seat.repo) as answers:
            fold = await answers.projection.current(lambda *_: None)
            if not await answers.losses.count(fold):
                return {}
        known = fold.ledger.memories.keys() | fold.ledger.retractions.erased
        return {each.id: _ORPHANED for each in rows if not known.issuperset(each.memory_ids)}


async def _send_each(
    seat: Seat, bus: Bus, rows: list[Queued], sent: set[str], refusals: dict[str, str]
) -> None:
    """One at a time: of several in flight, a later one could land while an earlier is lost."""
    refused_types: dict[str, str] = {}
    for row in rows:
        try:
            if row.type in refused_types:
                raise Forbidden(refused_types[row.type])
            await publish(bus, seat.repo, [row.outgoing], patience_seconds=0)
            sent.add(row.id)
        except Forbidden as refusal:
            refusals[row.id] = str(refusal)
            if isinstance(refusal, MayNotRead | MayNotWrite):
                refused_types[row.type] = str(refusal)
            if isinstance(refusal, MayNotWrite):
                seat.note_may_write(False)
    if sent:
        seat.note_may_write(True)
