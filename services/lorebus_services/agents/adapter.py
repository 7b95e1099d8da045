"""The node's end of the relays: pass each connection to the hooks or to the MCP server."""

import asyncio
import logging
import os
import time
from asyncio import StreamReader, StreamWriter
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from lorebus.base.home import Home
from lorebus.base.version import build
from lorebus.checkout.anchors import prepare_for_captures
from lorebus.checkout.git_dir import enabled_root, enabled_roots
from lorebus.checkout.missed_hooks import record_miss
from lorebus.errors import LorebusError
from lorebus.log.publisher import Publisher
from lorebus.node_api.protocol import View
from lorebus.node_api.questions.search import WarmUp
from lorebus.working.storage import sweep
from lorebus_services.agents.hooks.handler import Hooks
from lorebus_services.agents.hooks.payloads import read_hook_call
from lorebus_services.agents.mcp.protocol import RpcSession
from lorebus_services.agents.mcp.server import tool_server
from lorebus_services.agents.open_checkouts import OpenCheckouts
from lorebus_services.agents.relay import wire
from lorebus_services.agents.session_matching import McpConnection, SessionMatcher, client_process
from lorebus_services.agents.sessions import Sessions

DELIVERY_SECONDS = 1.0
SWEEP_SECONDS = 600.0

log = logging.getLogger(__name__)


class CodingAdapter:
    def __init__(self, home: Home, view: View, publisher: Publisher) -> None:
        self._checkouts, self._view = OpenCheckouts(home, view, publisher), view
        self._home = home
        self._relays, self._left_at = 0, time.monotonic()
        self._preparations: set[asyncio.Task[None]] = set()
        self._matcher = SessionMatcher(home.sessions)
        self._hooks = Hooks(home, self._checkouts, self._matcher)
        self._sweeping = asyncio.create_task(_keep_sweeping(home, self._hooks.sessions))

    @property
    def idle_seconds(self) -> float:
        """How long no agent has been connected, or has sent a hook."""
        return 0 if self._relays else time.monotonic() - self._left_at

    async def converse(self, opening: bytes, reader: StreamReader, writer: StreamWriter) -> None:
        kind, _, said = opening.strip().partition(b" ")
        fields = wire.fields_of(said)
        if wire.build_of(fields) > build():
            writer.write(b"%d\n" % os.getpid())
            return
        process = client_process(writer.get_extra_info("socket"))
        writer.write(wire.READY)
        self._relays += 1
        try:
            if kind == wire.HOOK:
                await self._hook(fields, process, reader, writer)
            elif kind == wire.MCP:
                await self._mcp(fields, process, reader, writer)
        finally:
            self._relays, self._left_at = self._relays - 1, time.monotonic()

    async def close(self) -> None:
        for task in (self._sweeping, *self._preparations):
            task.cancel()
        await self._checkouts.close()

    async def _mcp(
        self,
        fields: dict[str, str],
        process: int | None,
        reader: StreamReader,
        writer: StreamWriter,
    ) -> None:
        named = {
            name.removeprefix(wire.NAMED_SESSION): session
            for name, session in fields.items()
            if name.startswith(wire.NAMED_SESSION)
        }
        folder = Path(fields["cwd"])
        connection = McpConnection(id=fields["connection"], process=process, named=named)
        preparing = asyncio.create_task(self._prepare(folder))
        self._preparations.add(preparing)
        preparing.add_done_callback(self._preparations.discard)
        server = tool_server(
            self._checkouts, self._matcher, self._hooks.sessions, folder, connection
        )
        await RpcSession(server, writer).serve(reader)

    async def _prepare(self, folder: Path) -> None:
        """Open the view, load the model and read the checkout while the client says hello."""
        with suppress(LorebusError):  # The first call meets the same, and tells the agent.
            lore = await self._checkouts.of(folder, agent="node", session=None)
            if lore:
                await self._view.ask(WarmUp(lore.repo))
            if root := enabled_root(folder):
                await asyncio.to_thread(prepare_for_captures, root)

    async def _hook(
        self,
        fields: dict[str, str],
        process: int | None,
        reader: StreamReader,
        writer: StreamWriter,
    ) -> None:
        async def deliver(answer: bytes) -> bool:
            with suppress(OSError):
                writer.write(b"%d\n%b" % (len(answer), answer))
                writer.write_eof()
                return await asyncio.wait_for(reader.read(1), DELIVERY_SECONDS) == wire.DELIVERED
            return False

        hook = None
        try:
            payload = await reader.readexactly(int(fields["size"]))
            if hook := read_hook_call(fields["client"], fields["event"], payload, fields["cwd"]):
                may_remind = fields["remind"].lower() not in ("0", "false", "no", "off")
                seconds = float(fields["seconds"]) - wire.DELIVERY_MARGIN_SECONDS
                seconds += wire.START_EXTRA_SECONDS if hook.moment == "start" else 0
                project = Path(fields["project"]) if fields.get("project") else None
                await self._hooks.answer(
                    hook,
                    deliver,
                    process=process,
                    project=project,
                    seconds=seconds,
                    may_remind=may_remind,
                )
        except (asyncio.IncompleteReadError, ConnectionError) as error:  # The relay has counted it.
            log.warning("A hook got no answer: %s", error)
        except Exception as error:
            why, is_bug = str(error).partition("\n")[0], not isinstance(error, LorebusError)
            log.warning("A hook failed: %s", why, exc_info=is_bug)
            if hook and (root := next(enabled_roots(hook.folder), None)):
                record_miss(self._home, root, hook.client, hook.moment, "error")


async def _keep_sweeping(home: Home, sessions: Sessions) -> None:
    while True:
        await asyncio.to_thread(sweep, home, datetime.now(UTC))
        await asyncio.to_thread(sessions.sweep)
        await asyncio.sleep(SWEEP_SECONDS)
