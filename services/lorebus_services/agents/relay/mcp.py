"""`lorebus mcp`: pass JSON-RPC lines between a client and the server, which lives in the node.

A session survives the node's restart. The relay connects again when it next has something to send,
repeats the handshake unseen, and sends again what had no answer yet.
"""

import json
import os
import sys
import threading
import time
from _socket import socket
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from lorebus.errors import LorebusError, Unavailable
from lorebus_services.agents.relay import wire

CONNECT_SECONDS = 15.0
ATTEMPTS = 4
# After standard input ends, answers that are on their way get this long.
DRAIN_SECONDS = 10.0
DRAIN_POLL_SECONDS = 0.01
READ_BYTES = 2**16
INTERNAL_ERROR = -32603
# Where clients put the id of the session that started the server.
SESSION_VARIABLES = {
    "": "LOREBUS_SESSION",
    "claude": "CLAUDE_CODE_SESSION_ID",
    "copilot": "COPILOT_AGENT_SESSION_ID",
}

_REPLAY_ID = "lorebus-relay-handshake"

Message = dict[str, Any]


def relay_mcp() -> None:
    relay = _Relay()
    try:
        for line in sys.stdin.buffer:
            if line.strip():
                relay.send(line.removeprefix(b"\xef\xbb\xbf").strip() + b"\n")
        relay.drain()
    except KeyboardInterrupt:
        pass
    os._exit(0)


class _Relay:
    def __init__(self) -> None:
        self._node: socket | None = None
        self._handshake: list[bytes] = []
        self._unanswered: dict[str, bytes] = {}
        self._losses = 0
        self._sending, self._printing = threading.RLock(), threading.Lock()
        self._identity = _identity()

    def send(self, line: bytes) -> None:
        message = _parsed(line)
        with self._sending:
            is_request = "id" in message and "method" in message
            if is_request:
                self._unanswered[json.dumps(message["id"])] = line
            elif message.get("method") == "notifications/cancelled":
                with suppress(KeyError, TypeError):
                    del self._unanswered[json.dumps(message["params"]["requestId"])]
            if self._node:
                with suppress(OSError):  # The listener sees the loss too, and sends it again.
                    self._node.sendall(line)
            elif is_request or not message:
                self._reconnect(also=b"" if is_request else line)
            if message.get("method") == "notifications/initialized":
                self._handshake[1:] = [line]

    def drain(self) -> None:
        deadline = time.monotonic() + DRAIN_SECONDS
        while self._unanswered and time.monotonic() < deadline:
            time.sleep(DRAIN_POLL_SECONDS)

    def _reconnect(self, also: bytes = b"") -> None:
        try:
            self._losses += 1
            if self._losses > ATTEMPTS:
                raise Unavailable("The lorebus node keeps ending.\nRun `lorebus doctor`.")
            node = self._node = _connect(self._identity)
        except LorebusError as error:
            self._fail_all(str(error))
            return
        threading.Thread(target=self._listen, args=[node], daemon=True).start()
        with suppress(OSError):
            node.sendall(b"".join((*self._handshake, *list(self._unanswered.values()), also)))

    def _listen(self, node: socket) -> None:
        for line in _lines(node):
            message = _parsed(line)
            if message.get("id") != _REPLAY_ID:
                self._print(line)
                if "method" not in message:
                    self._note_answer(message)
        with self._sending:
            self._node = None
            node.close()
            if self._unanswered:
                self._reconnect()

    def _note_answer(self, answer: Message) -> None:
        request = _parsed(self._unanswered.pop(json.dumps(answer.get("id")), b""))
        self._losses = 0
        if request.get("method") == "initialize" and "result" in answer:
            self._handshake[:1] = [_line(request | {"id": _REPLAY_ID})]

    def _fail_all(self, why: str) -> None:
        """Answer each open request with an error. A tool's goes in its result, which agents see."""
        for key in list(self._unanswered):
            request = _parsed(self._unanswered.pop(key))
            content = [{"type": "text", "text": why}]
            failure: Message = {"error": {"code": INTERNAL_ERROR, "message": why}}
            if request["method"] == "tools/call":
                failure = {
                    "result": {"content": content, "isError": True, "resultType": "complete"}
                }
            self._print(_line({"jsonrpc": "2.0", "id": request["id"]} | failure))
        self._losses = 0

    def _print(self, line: bytes) -> None:
        with self._printing:
            try:
                sys.stdout.buffer.write(line)
                sys.stdout.buffer.flush()
            except OSError:
                os._exit(0)


def _identity() -> dict[str, str]:
    """Return a new connection id, and the session that the environment names for each client."""
    named = {
        wire.NAMED_SESSION + c: os.environ.get(name, "") for c, name in SESSION_VARIABLES.items()
    }
    return {"connection": f"mcp-{os.urandom(8).hex()}", **named}


def _connect(identity: dict[str, str]) -> socket:
    for _ in range(ATTEMPTS):
        try:
            return wire.connect(wire.MCP, CONNECT_SECONDS, cwd=os.getcwd(), **identity)
        except TimeoutError:
            break
        except OSError as error:
            from lorebus.base.home import Home
            from lorebus.node_api.launch import start_node

            outdated = error.pid if isinstance(error, wire.OutdatedNode) else None
            start_node(Home(), lambda text: print(text, file=sys.stderr), replacing=outdated)
    raise Unavailable("The lorebus node does not answer.\nRun `lorebus down`, then try again.")


def _lines(node: socket) -> Iterator[bytes]:
    rest = b""
    with suppress(OSError):
        while chunk := node.recv(READ_BYTES):
            *lines, rest = (rest + chunk).split(b"\n")
            yield from (line + b"\n" for line in lines)


def _parsed(line: bytes) -> Message:
    with suppress(ValueError, RecursionError):
        if isinstance(message := json.loads(line), dict):
            return message
    return {}


def _line(message: Message) -> bytes:
    return json.dumps(message).encode() + b"\n"
