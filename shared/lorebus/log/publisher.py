"""Publish a repository's events: on the home's own bus, or on its team's, or else to the outbox.

Every writer publishes through this, and the node shares one with the adapters that live in it.
Nothing overtakes what is queued already. nats takes 150 ms to import, and a read needs none of it,
so the modules that use it are imported here on first use.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from lorebus.base.files import write_private
from lorebus.base.home import Home
from lorebus.domain.ids import USER_LOG
from lorebus.errors import Refused, Unavailable
from lorebus.log.address import BusAddress
from lorebus.log.codec import Outgoing
from lorebus.log.membership import MemberFolder, Membership
from lorebus.log.rights import Forbidden, MayNotWrite, write_refused

if TYPE_CHECKING:
    from lorebus.log.link import Bus

# Long enough to replace a lost link. An election takes seconds, and the outbox waits those out.
PATIENCE_SECONDS = 0.3
TIMEOUT_SECONDS = 3.0
DELIVERY_WAIT_SECONDS = 1.0

# Has a repository's outbox sent, and waits for that for at most so many seconds.
OutboxTrigger = Callable[[str, float], Awaitable[None]]


class Published(NamedTuple):
    is_queued: bool = False
    # Where the stream put the last event, if it said so.
    position: int | None = None


class Publisher:
    def __init__(
        self, home: Home, locate: Callable[[], Awaitable[BusAddress]], send_outbox: OutboxTrigger
    ) -> None:
        """Connect to nothing yet. `locate` gives the address of the home's own bus."""
        self._home, self.locate, self._send_outbox = home, locate, send_outbox
        self._buses: dict[Membership | None, Bus] = {}

    def refusing(self) -> "Publisher":
        """Return a publisher that refuses every write."""
        return _Refusing(self._home, self.locate, self._send_outbox)

    def bus(self, membership: Membership | None) -> "Bus":
        """Return the connection to a team's bus, or with no membership to the home's own."""
        if membership not in self._buses:
            from lorebus.log.link import Bus

            bus = Bus.at(membership.address) if membership else Bus(self.locate)
            self._buses[membership] = bus
        return self._buses[membership]

    async def publish(self, repo: str, events: Sequence[Outgoing]) -> Published:
        """Return once the stream has acknowledged the events, or the outbox holds them."""
        if not events:
            return Published()
        folder = MemberFolder(self._home, repo)
        if (membership := folder.membership()) is None:
            return await self._publish_locally(repo, events)
        published = await self._send_or_queue(folder, membership, events, incidental=False)
        if not published.is_queued:
            return published
        with suppress(Unavailable):  # The next node to run finds the outbox by itself.
            await self._send_outbox(repo, DELIVERY_WAIT_SECONDS)
        return Published(is_queued=_is_still_queued(folder, events))

    async def record(self, repo: str, events: Sequence[Outgoing], *, is_offline: bool) -> None:
        """Publish uses and checks, which nobody waits for. A member who only reads sends none."""
        folder = MemberFolder(self._home, repo)
        if (membership := folder.membership()) is None:
            await self._publish_locally(repo, events)
        elif events and folder.may_write and not folder.denial:
            if is_offline:
                await asyncio.to_thread(folder.outbox.add, events, incidental=True)
            else:
                await self._send_or_queue(folder, membership, events, incidental=True)
            await self._send_outbox(repo, 0)

    def prepare(self, repo: str) -> None:
        """Create the personal mark before the first write to the user's own log."""
        if repo == USER_LOG and not self._home.personal_mark.exists():
            self._home.prepare()
            write_private(self._home.personal_mark, b"")

    async def close_left_teams(self) -> None:
        for membership in filter(None, list(self._buses)):
            with suppress(Unavailable):
                if MemberFolder(self._home, membership.repo).membership() != membership:
                    await self._buses.pop(membership).close()

    async def close(self) -> None:
        for bus in self._buses.values():
            await bus.close()

    async def _publish_locally(self, repo: str, events: Sequence[Outgoing]) -> Published:
        from lorebus.log.append import publish

        self.prepare(repo)
        events = MemberFolder(self._home, repo).with_author(events)
        return Published(position=await publish(self.bus(None), repo, events))

    async def _send_or_queue(
        self,
        folder: MemberFolder,
        membership: Membership,
        events: Sequence[Outgoing],
        *,
        incidental: bool,
    ) -> Published:
        from lorebus.log.append import MAX_EVENTS_IN_FLIGHT

        position = None
        while events and folder.outbox.is_empty:
            position = await _send(folder, self.bus(membership), events[:MAX_EVENTS_IN_FLIGHT])
            if position is None:
                break
            events = events[MAX_EVENTS_IN_FLIGHT:]
        if not events:
            return Published(position=position)
        _require_known_rights(folder, membership)
        await asyncio.to_thread(folder.outbox.add, events, incidental=incidental)
        return Published(is_queued=True)


class _Refusing(Publisher):
    async def publish(self, repo: str, events: Sequence[Outgoing]) -> Published:
        raise Refused("Looking at memories publishes nothing.")


async def _send(folder: MemberFolder, bus: "Bus", events: Sequence[Outgoing]) -> int | None:
    """Return the last event's position, or None if the bus is out of reach."""
    from lorebus.log.append import publish

    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            position = await publish(bus, folder.repo, events, PATIENCE_SECONDS)
    except MayNotWrite:
        folder.note_may_write(False)
        raise
    except (TimeoutError, Unavailable):
        await bus.close()
        return None
    folder.note_may_write(True)
    return position


def _is_still_queued(folder: MemberFolder, events: Sequence[Outgoing]) -> bool:
    """Return whether any waits in the outbox. Raise if the bus has meanwhile refused one."""
    ids = {each.id for each in events}
    is_waiting = any(each.id in ids for each in folder.outbox.waiting())
    for each in folder.outbox.refused():
        if each.id in ids:
            raise Forbidden(f"{each.refusal}\nThe write is kept: see `lorebus team outbox`.")
    return is_waiting


def _require_known_rights(folder: MemberFolder, membership: Membership) -> None:
    """Refuse now a write that is sure to be refused later."""
    if denial := folder.denial:
        raise Forbidden(denial)
    if not folder.may_write:
        raise write_refused(membership.address)
