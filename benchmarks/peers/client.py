"""One MCP client for every server. It has no SDK, so nearly all the time is the server's."""

import json
import select
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.drift.cases import BenchError

ANSWER_SECONDS = 180
EXIT_SECONDS = 15
READ_BYTES = 2**16
PROTOCOL = "2025-11-25"

Call = tuple[str, dict[str, Any]]


class Answer(NamedTuple):
    text: str
    seconds: float


class ToolFailed(BenchError):
    """The server lives, and said that the call went wrong."""


class Client:
    def __init__(
        self, command: Sequence[str], cwd: Path, env: Mapping[str, str], log: Path
    ) -> None:
        self._log, self._ids, self._unread = log, count(), b""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with log.open("ab") as errors:
            self.process = subprocess.Popen(command, cwd=cwd, env=env, stderr=errors, **pipes)
        try:
            self._greet()
        except BaseException:
            self.close()
            raise

    def call(self, tool: str, arguments: dict[str, Any]) -> Answer:
        began = time.perf_counter()
        result = self._ask("tools/call", {"name": tool, "arguments": arguments})
        seconds = time.perf_counter() - began
        text = "\n".join(part.get("text", "") for part in result["content"])
        if result.get("isError"):
            raise ToolFailed(f"{tool}: {text}")
        return Answer(text, seconds)

    def close(self) -> None:
        with suppress(OSError):
            self.process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(EXIT_SECONDS)
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    def _greet(self) -> None:
        who = {"name": "bench", "version": "1"}
        hello = {"protocolVersion": PROTOCOL, "capabilities": {}, "clientInfo": who}
        self._ask("initialize", hello)
        self._send({"method": "notifications/initialized"})

    def _ask(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        number = next(self._ids)
        self._send({"id": number, "method": method, "params": params})
        while (reply := self._receive()).get("id") != number or "method" in reply:
            pass
        if "error" in reply:
            raise ToolFailed(f"{method}: {reply['error']}")
        return reply["result"]

    def _send(self, message: dict[str, Any]) -> None:
        with suppress(BrokenPipeError):  # Reading tells of it, with the server's last words.
            self.process.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
            self.process.stdin.flush()

    def _receive(self) -> dict[str, Any]:
        """Nothing for a line that is no message: some servers print their logs here."""
        while b"\n" not in self._unread:
            is_ready = select.select([self.process.stdout], [], [], ANSWER_SECONDS)[0]
            if not is_ready or not (chunk := self.process.stdout.read1(READ_BYTES)):
                said = self._log.read_text(errors="replace")[-1_000:]
                raise BenchError(f"{self.process.args[0]} gave no answer\n{said}")
            self._unread += chunk
        line, _, self._unread = self._unread.partition(b"\n")
        return json.loads(line) if line.startswith(b'{"') else {}
