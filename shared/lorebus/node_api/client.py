"""Ask the node, starting it if need be. Every question may safely be asked twice."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import msgspec

from lorebus.base.home import Home
from lorebus.base.version import build
from lorebus.errors import Refused, Unavailable
from lorebus.log.address import BusAddress
from lorebus.log.publisher import Publisher
from lorebus.node_api.launch import NodeUnreachable, Notify, start_node
from lorebus.node_api.protocol import Progress, Question, Reply, View
from lorebus.node_api.questions.background import SendOutbox
from lorebus.node_api.questions.status import GetNodeInfo, NodeInfo

SILENCE_SECONDS = 10.0
ATTEMPTS = 8
MAX_REPLY_BYTES = 2**31

T = TypeVar("T")

_decode_reply = msgspec.json.Decoder(Reply).decode


def _line_of(question: Question[T]) -> bytes:
    try:
        return msgspec.json.encode(question) + b"\n"
    except UnicodeEncodeError as error:
        raise Refused("A name, tag or path is not valid Unicode.\nSend it as UTF-8.") from error


class _Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def ask(self, question: Question[T], progress: Progress) -> T:
        self._writer.write(_line_of(question))
        while (reply := await self._read()).progress:
            progress(*reply.progress)
        if reply.error:
            raise (Refused if reply.refused else Unavailable)(reply.error)
        answer: T = msgspec.json.decode(reply.answer, type=question.answer_type())
        return answer

    async def _read(self) -> Reply:
        async with asyncio.timeout(SILENCE_SECONDS):
            return _decode_reply(await self._reader.readuntil(b"\n"))

    def close(self) -> None:
        self._writer.close()


class NodeClient:
    def __init__(self, home: Home, *, notify: Notify, progress: Progress) -> None:
        self._home, self._notify, self._progress = home, notify, progress
        self._idle: list[_Connection] = []
        self._silent_until = 0.0

    async def ask(self, question: Question[T]) -> T:
        for _ in range(ATTEMPTS):
            if time.monotonic() < self._silent_until:
                raise NodeUnreachable(self._home, f"did not answer within {SILENCE_SECONDS:g} s")
            try:
                return await self._ask_once(question)
            except TimeoutError:
                # So that the next steps of one call do not each wait as long again.
                self._silent_until = time.monotonic() + SILENCE_SECONDS / 2
            except (OSError, asyncio.IncompleteReadError):
                self.close()
                await self._start()
        raise NodeUnreachable(self._home, "keeps ending before it answers")

    async def _ask_once(self, question: Question[T]) -> T:
        connection = self._idle.pop() if self._idle else await self._connect()
        try:
            answer = await connection.ask(question, self._progress)
        except BaseException:
            connection.close()
            raise
        self._idle.append(connection)
        return answer

    async def _connect(self) -> _Connection:
        self._home.require_own_socket()
        streams = await asyncio.open_unix_connection(self._home.socket, limit=MAX_REPLY_BYTES)
        connection = _Connection(*streams)
        try:
            await self._require_current(await connection.ask(GetNodeInfo(), self._progress))
        except BaseException:
            connection.close()
            raise
        return connection

    async def _require_current(self, node: NodeInfo) -> None:
        if node.build < build():
            await self._start(replacing=node.pid)
            raise ConnectionResetError

    async def _start(self, *, replacing: int | None = None) -> None:
        """Start the node in a new thread: the loop's own may all be waiting for this answer."""
        thread = ThreadPoolExecutor(1)
        started = thread.submit(start_node, self._home, self._notify, replacing=replacing)
        thread.shutdown(wait=False)
        await asyncio.wrap_future(started)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()


def publisher_behind(view: View, home: Home) -> Publisher:
    """Return a publisher that has the node find the local bus and send the outbox."""

    async def locate() -> BusAddress:
        try:
            return (await view.ask(GetNodeInfo())).bus
        except NodeUnreachable:  # Its server may well be where it was.
            if saved := BusAddress.saved_in(home):
                return saved
            raise

    async def send_outbox(repo: str, wait_seconds: float) -> None:
        await view.ask(SendOutbox(repo, wait_seconds))

    return Publisher(home, locate, send_outbox)
