"""One connection to NATS, which fails at once when it is lost.

nats-py's own reconnection buffers publishes and stores them later, and leaves requests to time
out. So it is off: `Bus` makes a new link, and callers try again with the same event ids.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, Self, TypeVar

import msgspec
import nats.errors
from nats.aio.client import Client

from lorebus.bus.address import BusAddress
from lorebus.errors import Unavailable

CONNECT_TIMEOUT_SECONDS = 2
REQUEST_TIMEOUT_SECONDS = 5.0
PING_INTERVAL_SECONDS = 20

T = TypeVar("T")


class Interrupted(Unavailable):
    """A fault that may pass. Whatever was being sent may or may not have been stored."""


class ApiError(Interrupted):
    """JetStream answered, and said no."""

    def __init__(self, code: int, description: str) -> None:
        super().__init__(f"JetStream answered: {description}")
        self.code = code


class NoResponders(Interrupted):
    """No stream listens there. That is also what a cluster says during an election."""


class Link:
    def __init__(self, address: BusAddress) -> None:
        self.address = address
        self.client = Client()
        self.lost: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @classmethod
    async def open(cls, address: BusAddress) -> Self:
        link, credentials = cls(address), address.read_credentials()
        try:
            await link.client.connect(
                address.url,
                name="lorebus",
                user=credentials.user,
                password=credentials.password,
                inbox_prefix=f"_INBOX_{address.principal}",
                allow_reconnect=False,
                max_reconnect_attempts=1,
                reconnect_time_wait=0,
                connect_timeout=CONNECT_TIMEOUT_SECONDS,
                ping_interval=PING_INTERVAL_SECONDS,
                error_cb=_ignore,
                closed_cb=link._on_closed,
            )
        except (OSError, nats.errors.Error) as error:
            await link.close()
            raise Interrupted(f"cannot connect to {address.url}") from error
        return link

    async def _on_closed(self) -> None:
        if not self.lost.done():
            self.lost.set_result(None)

    @property
    def is_open(self) -> bool:
        return self.client.is_connected and not self.lost.done()

    async def close(self) -> None:
        with suppress(OSError, nats.errors.Error):
            await self.client.close()
        await self._on_closed()

    async def guard(self, work: Awaitable[T]) -> T:
        """Await the work, unless the connection is lost first."""
        task = asyncio.ensure_future(work)
        try:
            either: list[asyncio.Future[Any]] = [task, self.lost]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if task.done() and not task.cancelled():
                return task.result()
        except (OSError, nats.errors.Error) as error:
            raise Interrupted(f"{self.address.url} did not answer") from error
        finally:
            task.cancel()
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
        raise Interrupted(f"the connection to {self.address.url} was lost")

    async def request(
        self, subject: str, data: bytes = b"", headers: dict[str, str] | None = None
    ) -> dict[str, Any]:
        """Ask JetStream. Call it under `guard`."""
        try:
            reply = await self.client.request(
                subject, data, REQUEST_TIMEOUT_SECONDS, False, headers
            )
        except nats.errors.NoRespondersError as error:
            raise NoResponders("JetStream is not answering") from error
        answer: dict[str, Any] = msgspec.json.decode(reply.data)
        if refusal := answer.get("error"):
            raise ApiError(refusal.get("err_code", 0), refusal.get("description", ""))
        return answer

    async def api(self, operation: str, body: object = None) -> dict[str, Any]:
        data = b"" if body is None else msgspec.json.encode(body)
        return await self.guard(self.request(f"$JS.API.{operation}", data))


async def _ignore(_: Exception) -> None:
    """Each of these also shows as a failed call or a lost link, where it is handled."""


class Bus:
    """A link that is made when it is first needed, and again whenever it is lost."""

    def __init__(self, locate: Callable[[], Awaitable[BusAddress]]) -> None:
        self._locate = locate
        self._link: Link | None = None
        self._opening = asyncio.Lock()

    async def link(self) -> Link:
        async with self._opening:
            if self._link is None or not self._link.is_open:
                await self.close()
                self._link = await Link.open(await self._locate())
            return self._link

    async def close(self) -> None:
        link, self._link = self._link, None
        if link:
            await link.close()
