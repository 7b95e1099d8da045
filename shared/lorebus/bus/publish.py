"""Append events to the log, and return only once the stream has acknowledged each.

An event that timed out may have been stored. It is sent again with the same id: the server drops
a repeat within its window, and the fold drops one for good.
"""

import asyncio
import errno
import shutil
from collections.abc import Sequence

from lorebus.bus.address import BusAddress
from lorebus.bus.codec import Outgoing
from lorebus.bus.link import Bus, Interrupted, Link, NoResponders
from lorebus.bus.retry import PATIENCE_SECONDS, patiently
from lorebus.bus.streams import stream_state
from lorebus.bus.subjects import event_subject
from lorebus.errors import DiskTrouble, Unavailable

MAX_EVENTS_IN_FLIGHT = 128
# nats-server turns JetStream off when a write fails, so we stop before it gets there.
DISK_RESERVE_BYTES = 4 * 2**20


class NotAcknowledged(Unavailable):
    def __init__(self, cause: Interrupted) -> None:
        super().__init__(
            f"The bus did not acknowledge the write within {PATIENCE_SECONDS:g} s: {cause}. "
            "It may or may not be stored; repeating it is safe.\n"
            "Run `lorebus doctor` to see why."
        )


async def publish(bus: Bus, repo: str, events: Sequence[Outgoing]) -> None:
    for start in range(0, len(events), MAX_EVENTS_IN_FLIGHT):
        await _publish_window(bus, repo, events[start : start + MAX_EVENTS_IN_FLIGHT])


async def _publish_window(bus: Bus, repo: str, events: Sequence[Outgoing]) -> None:
    waiting = {event.id: event for event in events}

    async def send(link: Link, event: Outgoing) -> None:
        subject = event_subject(repo, link.address.principal, event.type)
        await link.request(subject, event.data, {"Nats-Msg-Id": event.id})
        waiting.pop(event.id, None)

    async def attempt(link: Link) -> None:
        _require_room(link.address, sum(len(event.data) for event in waiting.values()))
        try:
            await link.guard(asyncio.gather(*(send(link, event) for event in waiting.values())))
        except NoResponders:
            await stream_state(link, repo)
            raise

    try:
        await patiently(bus, attempt)
    except Interrupted as error:
        raise NotAcknowledged(error) from error


def _require_room(address: BusAddress, size_bytes: int) -> None:
    try:
        if (
            address.store
            and shutil.disk_usage(address.store).free < DISK_RESERVE_BYTES + size_bytes
        ):
            raise OSError(errno.ENOSPC, "No space left on device")
    except FileNotFoundError as error:  # The server would acknowledge writes to deleted files.
        raise Interrupted("the server's store is gone") from error
    except OSError as error:
        raise DiskTrouble(address.store, error) from error
