"""Route each question to the part of the node that can answer it."""

import asyncio
import logging
import os
from collections import defaultdict

from lorebus.bus.codec import encode
from lorebus.bus.link import Bus
from lorebus.bus.publish import publish
from lorebus.errors import LorebusError
from lorebus.version import build
from lorebus.view.questions import AnyQuestion, Hello, NodeInfo, Progress, Relay
from lorebus_services.node.local_server import LocalServer
from lorebus_services.projector.projector import Projector

RELAY_WAIT_SECONDS = 5.0

log = logging.getLogger(__name__)


class Node:
    def __init__(self, server: LocalServer, bus: Bus, projector: Projector) -> None:
        self._server, self._bus, self._projector = server, bus, projector
        self._relays: defaultdict[str, set[asyncio.Task[None]]] = defaultdict(set)

    async def answer(self, question: AnyQuestion, progress: Progress) -> object:
        if isinstance(question, Hello):
            return await self._hello()
        if isinstance(question, Relay):
            relay = asyncio.create_task(self._relay(question))
            self._relays[question.repo].add(relay)
            relay.add_done_callback(self._relays[question.repo].discard)
            return None
        await self._await_relays(question.repo)
        return await self._projector.answer(question, progress)

    async def close(self) -> None:
        await asyncio.gather(*map(self._await_relays, self._relays))
        await self._projector.close()

    async def _hello(self) -> NodeInfo:
        return NodeInfo(
            pid=os.getpid(),
            build=build(),
            bus=await self._server.address(),
            bus_pid=self._server.pid,
            bus_version=self._server.program.version,
        )

    async def _relay(self, relay: Relay) -> None:
        """If this fails, the next recall or check finds the same, and says so again."""
        new = [e for e in relay.events if not self._projector.has_applied(relay.repo, e.id)]
        try:
            await publish(self._bus, relay.repo, [encode(event) for event in new])
        except LorebusError as error:
            log.warning("Could not record %d uses and checks: %s", len(new), error)

    async def _await_relays(self, repo: str) -> None:
        if relays := self._relays.get(repo):
            await asyncio.wait(relays, timeout=RELAY_WAIT_SECONDS)
