"""The node's end of a relayed command: run it as its own process would have, and send its output.

It is the same click command, with the caller's folder, environment and terminals in place of the
node's. What might still differ is declined, by hanging up, and so is left to the caller's process.
"""

import asyncio
import io
import logging
import os
from asyncio import StreamReader, StreamWriter
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from contextvars import Context
from functools import partial
from typing import Any, TypeVar, cast

import click

from lorebus.base.home import Home
from lorebus.base.invocation import Invocation, relayed
from lorebus.base.version import build
from lorebus.errors import LorebusError
from lorebus.lore import Lore
from lorebus.node_api.protocol import Progress, Question
from lorebus.node_api.questions import AnyQuestion
from lorebus_services.agents.relay import wire
from lorebus_services.cli.app import app, asks_for_json, for_click
from lorebus_services.cli.options import OPEN_LORE
from lorebus_services.cli.output import Output
from lorebus_services.node.api import Commands, Heartbeat
from lorebus_services.node.node import Node

T = TypeVar("T")

log = logging.getLogger(__name__)


def relayed_commands(home: Home, node: Node) -> Commands:
    return partial(_converse, home, node)


async def _converse(
    home: Home, node: Node, fields: dict[str, str], reader: StreamReader, writer: StreamWriter
) -> None:
    # Newer code replaces the node from its own process, and older code behaves as it always did.
    if wire.build_of(fields) != build() or not _is_same_folder(fields):
        return
    writer.write(wire.READY)
    if await reader.read(1) != wire.GO:
        return
    running = asyncio.create_task(_run(home, node, fields, writer))
    # The relay sends no more, so this ends when it does: on Ctrl-C, the command stops too.
    leaving = asyncio.create_task(reader.read(1))
    try:
        await asyncio.wait([running, leaving], return_when=asyncio.FIRST_COMPLETED)
    finally:
        running.cancel()
        leaving.cancel()
        await asyncio.gather(running, leaving, return_exceptions=True)


def _is_same_folder(fields: dict[str, str]) -> bool:
    """A container may share the node's socket, and have other files under the same path."""
    with suppress(OSError):
        status = os.stat(fields["cwd"])  # noqa: PTH116
        return fields["inode"] == f"{status.st_dev} {status.st_ino}"
    return False


async def _run(home: Home, node: Node, fields: dict[str, str], writer: StreamWriter) -> None:
    def send(kind: bytes, said: bytes) -> None:
        writer.write(b"%b%b\n" % (kind, said.hex().encode()))

    def report(what: str, done: int, total: int) -> None:
        send(wire.PROGRESS, f"{done} {total} {what}".encode())

    def stream(kind: bytes) -> io.TextIOWrapper:
        raw = _Stream(partial(send, kind), is_terminal=kind.decode() in fields["terminals"])
        return io.TextIOWrapper(raw, "utf-8", "backslashreplace")

    name, *args = _prefixed(fields, wire.ARGUMENT).values()
    output = Output(as_json=asks_for_json(args), streams=(stream(wire.STDOUT), stream(wire.STDERR)))
    relayed.set(_invocation(fields))
    try:
        with Heartbeat(writer, report) as progress:
            view = _NodeView(node, progress)

            @asynccontextmanager
            async def open_lore(**who: Any) -> AsyncIterator[Lore]:
                who |= {"progress": progress, "view": view, "publisher": node.publisher}
                async with Lore(fields["cwd"], home=home.root, **who) as lore:
                    with suppress(LorebusError):  # Git is asked now, and not on the event loop.
                        await asyncio.to_thread(lambda: lore.repo)
                    yield lore

            command = cast(click.Command, app.get_command(click.Context(app), name))
            # With no option for help, asking for that is a mistake in the arguments too.
            parse = partial(command.make_context, obj=output, help_option_names=[])
            with parse(name, for_click(args)) as ctx:
                ctx.meta[OPEN_LORE] = open_lore
                work: Awaitable[int | None] = command.invoke(ctx)
            status = await work or 0
    except click.UsageError:
        return
    except LorebusError as error:
        status = output.report(error)
    except Exception:
        log.exception("A command failed, and is left to its own process")
        return
    send(wire.STATUS, b"%d" % status)


def _invocation(fields: dict[str, str]) -> Invocation:
    return Invocation(
        folder=fields["cwd"],
        environment=_prefixed(fields, wire.VARIABLE),
        umask=int(fields["umask"]),
        columns=int(fields["columns"]),
        reads_terminal="0" in fields["terminals"],
    )


def _prefixed(fields: dict[str, str], prefix: str) -> dict[str, str]:
    return {n.removeprefix(prefix): value for n, value in fields.items() if n.startswith(prefix)}


class _Stream(io.BytesIO):
    """Passes on what is written to one of the caller's streams."""

    def __init__(self, send: "partial[None]", *, is_terminal: bool) -> None:
        self._send, self._is_terminal = send, is_terminal

    def isatty(self) -> bool:
        return self._is_terminal

    def write(self, data: Any, /) -> int:
        self._send(bytes(data))
        return len(data)


class _NodeView:
    def __init__(self, node: Node, progress: Progress) -> None:
        self._node, self._progress = node, progress

    async def ask(self, question: Question[T]) -> T:
        """What the node does serves everyone, so it has none of the command's context or fate."""
        answering = self._node.answer(cast(AnyQuestion, question), self._progress)
        return cast(T, await asyncio.shield(asyncio.create_task(answering, context=Context())))
