"""Serve the node's private API on a Unix socket, in a folder that only its user may enter."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec

from lorebus.errors import DiskTrouble, LorebusError, Refused
from lorebus.node_api.protocol import Progress, Reply
from lorebus.node_api.questions import AnyQuestion
from lorebus_services.agents.relay import wire

HEARTBEAT_SECONDS = 0.25
MAX_REQUEST_BYTES = 2**28
BACKLOG = 1_024

Answerer = Callable[[AnyQuestion, Progress], Awaitable[object]]
Relayed = Callable[[bytes, asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]
Commands = Callable[[dict[str, str], asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]

log = logging.getLogger(__name__)

_decode_question = msgspec.json.Decoder(AnyQuestion).decode


class Api:
    """`on_command` is told of each caller that is no hook, and so can wait for a download."""

    def __init__(
        self,
        path: Path,
        answer: Answerer,
        relayed: Relayed,
        commands: Commands | None,
        *,
        on_command: Callable[[], None],
    ) -> None:
        self._path, self._answer, self._commands = path, answer, commands
        self._relayed, self._on_command = relayed, on_command
        self._connections: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        try:
            self._path.unlink(missing_ok=True)
            self._server = await asyncio.start_unix_server(
                self._accept, self._path, limit=MAX_REQUEST_BYTES, backlog=BACKLOG
            )
        except OSError as error:
            raise DiskTrouble(self._path.parent, error) from error
        self._inode = self._path.stat().st_ino
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        with suppress(OSError):
            if self._path.stat().st_ino == self._inode:  # A deleted home may have a new node.
                self._path.unlink()
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = asyncio.create_task(self._serve(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(OSError, ValueError):
                line = await reader.readline()
                if line and not line.startswith(wire.HOOK):
                    self._on_command()
                if line.startswith((wire.HOOK, wire.MCP)):
                    await self._relayed(line, reader, writer)
                elif not line.startswith(wire.COMMAND):
                    await self._answer_each(line, reader, writer)
                elif self._commands:
                    await self._commands(wire.fields_of(line.split()[1]), reader, writer)
        finally:
            writer.close()
        with suppress(OSError):  # Or asyncio logs it as an error that a late hook has hung up.
            await writer.wait_closed()

    async def _answer_each(
        self, line: bytes, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        def report(what: str, done: int, total: int) -> None:
            _send(writer, Reply(progress=(what, done, total)))

        while line:
            with Heartbeat(writer, report) as progress:
                reply = await self._reply(line, progress)
            _send(writer, reply)
            await writer.drain()
            line = await reader.readline()

    async def _reply(self, line: bytes, progress: Progress) -> Reply:
        try:
            answer = await self._answer(_decode_question(line), progress)
            return Reply(msgspec.Raw(msgspec.json.encode(answer)))
        except LorebusError as error:
            return Reply(error=str(error), refused=isinstance(error, Refused))
        except Exception as error:
            log.exception("A request failed")
            text = f"The node met a bug: {error!r}.\nIts traceback is in logs/node.log of the home."
            return Reply(error=text)


class Heartbeat:
    """While a question takes long, keep telling the asker how far it is."""

    def __init__(self, writer: asyncio.StreamWriter, report: Progress) -> None:
        self._writer, self._report = writer, report
        self._latest = ("Waiting for the node", 0, 0)

    def __enter__(self) -> Progress:
        self._schedule()
        return self._note

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()

    def _note(self, what: str, done: int, total: int) -> None:
        self._latest = what, done, total

    def _schedule(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(HEARTBEAT_SECONDS, self._beat)

    def _beat(self) -> None:
        if not self._writer.is_closing():
            self._report(*self._latest)
            self._schedule()


def _send(writer: asyncio.StreamWriter, reply: Reply) -> None:
    writer.write(msgspec.json.encode(reply) + b"\n")
