"""Publish on a team's bus, or else queue. Nothing overtakes what is queued already."""

import asyncio
from collections.abc import Sequence

from lorebus.bus.codec import Outgoing
from lorebus.bus.link import Bus
from lorebus.bus.publish import MAX_EVENTS_IN_FLIGHT, publish
from lorebus.bus.rights import Forbidden, MayNotWrite, write_refused
from lorebus.errors import Unavailable
from lorebus.team.seat import Seat

# Long enough to replace a lost link. An election takes seconds, and the outbox waits those out.
PATIENCE_SECONDS = 0.3
TIMEOUT_SECONDS = 3.0


async def send_or_queue(
    seat: Seat, bus: Bus, events: Sequence[Outgoing], *, incidental: bool = False
) -> bool:
    """Return whether any were queued."""
    while events and seat.outbox.is_empty and await _send(seat, bus, events[:MAX_EVENTS_IN_FLIGHT]):
        events = events[MAX_EVENTS_IN_FLIGHT:]
    if events:
        _require_known_rights(seat)
        await asyncio.to_thread(seat.outbox.add, events, incidental=incidental)
    return bool(events)


def is_still_queued(seat: Seat, events: Sequence[Outgoing]) -> bool:
    """Raise if the bus has meanwhile refused them."""
    ids = {each.id for each in events}
    is_waiting = any(each.id in ids for each in seat.outbox.waiting())
    for each in seat.outbox.refused():
        if each.id in ids:
            raise Forbidden(f"{each.refusal}\nThe write is kept: see `lorebus team outbox`.")
    return is_waiting


async def _send(seat: Seat, bus: Bus, events: Sequence[Outgoing]) -> bool:
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            await publish(bus, seat.repo, events, PATIENCE_SECONDS)
    except MayNotWrite:
        seat.note_may_write(False)
        raise
    except (TimeoutError, Unavailable):
        await bus.close()
        return False
    seat.note_may_write(True)
    return True


def _require_known_rights(seat: Seat) -> None:
    """A write that is sure to be refused later is better refused now."""
    if denial := seat.denial:
        raise Forbidden(denial)
    if not seat.may_write and (membership := seat.membership()):
        raise write_refused(membership.address)
