"""The two contenders. Each builds an event, waits for its acknowledgement, and decodes it."""

import json
import ssl
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import nats
from msgspec.structs import replace

from lorebus.base.home import Home
from lorebus.features.history.watch import watch
from lorebus.log.address import BusAddress
from lorebus.log.codec import encode, read_event
from lorebus.log.publisher import Publisher
from lorebus.log.subjects import all_subjects, event_subject, stream_name

# A real memory, with the anchor of its citation.
_SAMPLES = Path(__file__).parents[2] / "tests" / "log" / "released_events.jsonl"
SAMPLE = _SAMPLES.read_bytes().splitlines()[0]


class Lorebus:
    """What `Lore.remember` and `Lore.watch` do on a team's bus."""

    def __init__(self, address: BusAddress, home: Home) -> None:
        self._address, self._home, self._repo = address, home, str(address.repo)
        self._event = read_event(SAMPLE)

    async def connect(self) -> None:
        """The first write connects, and that one is not timed."""
        self._publisher = Publisher(self._home, self._locate, self._send_outbox)

    async def publish(self, event_id: str) -> None:
        event = replace(self._event, id=event_id, at=datetime.now(UTC), repo=self._repo)
        await self._publisher.publish(self._repo, [encode(event)])

    async def subscribe(self, receive: Callable[[str], None]) -> None:
        async for entry in watch(self._home, self._address, self._repo, 0):
            receive(entry.event.id)

    async def close(self) -> None:
        await self._publisher.close()

    async def _locate(self) -> BusAddress:
        raise RuntimeError("The home has not joined the team.")

    async def _send_outbox(self, repo: str, wait_seconds: float) -> None:
        raise RuntimeError("A write was queued: the server is too slow to be measured.")


class Bare:
    """`JetStreamContext.publish`, and its fastest way to read: an ordered push consumer."""

    def __init__(self, address: BusAddress, home: Home) -> None:
        self._address, self._repo, self._event = address, str(address.repo), json.loads(SAMPLE)
        self._subject = event_subject(self._repo, address.principal, self._event["type"])

    async def connect(self) -> None:
        address = self._address
        self._client = await nats.connect(
            address.url,
            tls=ssl.create_default_context(cafile=address.ca),
            inbox_prefix=address.inbox_prefix,
            **msgspec.to_builtins(address.read_credentials()),
        )
        self._jetstream = self._client.jetstream()

    async def publish(self, event_id: str) -> None:
        own = {"id": event_id, "at": datetime.now(UTC).isoformat(), "repo": self._repo}
        data = json.dumps(self._event | own, separators=(",", ":")).encode()
        await self._jetstream.publish(self._subject, data, headers={"Nats-Msg-Id": event_id})

    async def subscribe(self, receive: Callable[[str], None]) -> None:
        async def decode(message: nats.aio.msg.Msg) -> None:
            receive(json.loads(message.data)["id"])

        await self.connect()
        await self._jetstream.subscribe(
            all_subjects(self._repo),
            stream=stream_name(self._repo),
            ordered_consumer=True,
            cb=decode,
        )

    async def close(self) -> None:
        await self._client.close()


Client = Lorebus | Bare
