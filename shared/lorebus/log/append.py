"""Append events to the log, and return only once the stream has acknowledged each.

An event that timed out may have been stored. It is sent again with the same id: the server drops
a repeat within its window, and the fold drops one for good.
"""

import asyncio
import errno
import shutil
from collections.abc import Coroutine, Sequence

from lorebus.errors import DiskTrouble, Unavailable
from lorebus.log.address import BusAddress
from lorebus.log.codec import Outgoing, trimmed_event
from lorebus.log.link import (
    PATIENCE_SECONDS,
    ApiError,
    Bus,
    Interrupted,
    Link,
    NoResponders,
    patiently,
)
from lorebus.log.rights import Forbidden
from lorebus.log.streams import stream_state
from lorebus.log.subjects import event_subject

MAX_EVENTS_IN_FLIGHT = 128
# nats-server turns JetStream off when a write fails, so we stop before it gets there.
DISK_RESERVE_BYTES = 4 * 2**20
# nats-py leaves headers out of its own check, and a message that is too large ends the link.
HEADER_BYTES = 512
MESSAGE_TOO_LARGE = 10054
_FULL = ("maximum bytes exceeded", "maximum messages exceeded", "resource limits exceeded")


class NotAcknowledged(Unavailable):
    def __init__(self, cause: Interrupted, patience_seconds: float) -> None:
        super().__init__(
            f"The bus did not acknowledge the write within {patience_seconds:g} s: {cause}. "
            "It may or may not be stored; repeating it is safe.\n"
            "Run `lorebus doctor` to see why."
        )


class TooLarge(Forbidden):
    def __init__(self, link: Link, event: Outgoing) -> None:
        super().__init__(
            f"{link.url} does not take a message of {len(event.data):,} bytes.\n"
            "Cite fewer lines, or ask its operator to allow 1 MB."
        )


async def publish(
    bus: Bus, repo: str, events: Sequence[Outgoing], patience_seconds: float = PATIENCE_SECONDS
) -> int:
    """Append the events in order, and return the highest position that the stream gave one."""
    position = 0
    for start in range(0, len(events), MAX_EVENTS_IN_FLIGHT):
        window = events[start : start + MAX_EVENTS_IN_FLIGHT]
        position = await _publish_window(bus, repo, window, patience_seconds)
    return position


async def _send(link: Link, repo: str, event: Outgoing) -> int:
    if len(event.data) + HEADER_BYTES > link.client.max_payload:
        raise TooLarge(link, event)
    subject = event_subject(repo, event.author or link.address.principal, event.type)
    try:
        return int((await link.request(subject, trimmed_event(event.data), event.headers))["seq"])
    except ApiError as error:
        if error.code == MESSAGE_TOO_LARGE:
            raise TooLarge(link, event) from error
        if link.address.is_team and any(each in str(error) for each in _FULL):
            raise Forbidden(
                f"The log at {link.url} is full. {error}.\nAsk its operator."
            ) from error
        raise


async def _publish_window(
    bus: Bus, repo: str, events: Sequence[Outgoing], patience_seconds: float
) -> int:
    waiting, positions = {event.id: event for event in events}, list[int]()

    async def send(link: Link, event: Outgoing) -> None:
        positions.append(await _send(link, repo, event))
        waiting.pop(event.id, None)

    async def attempt(link: Link) -> None:
        _require_room(link.address, sum(len(event.data) for event in waiting.values()))
        try:
            # A cluster that found its leader amid a burst would store only the later events.
            if len(waiting) == 1 or (waiting and link.known_servers > 1):
                await link.guard(send(link, next(iter(waiting.values()))))
            if waiting:
                await link.guard(_all([send(link, event) for event in waiting.values()]))
        except NoResponders:
            await stream_state(link, repo)
            raise

    try:
        await patiently(bus, attempt, patience_seconds)
    except Interrupted as error:
        raise NotAcknowledged(error, patience_seconds) from error
    return max(positions)


async def _all(sends: list[Coroutine[None, None, None]]) -> None:
    """Await every send, so that a retry cannot overtake one that is still on its way."""
    for outcome in await asyncio.gather(*sends, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome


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
