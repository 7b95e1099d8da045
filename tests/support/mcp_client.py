"""`lorebus mcp`, spoken to line by line."""

import json
import subprocess
from contextlib import contextmanager

from tests.support.repos import LOREBUS


class Wire:
    """A client of the older protocol, which sees each line."""

    def __init__(self, process):
        self.process = process
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
        self.opened = self.ask(
            "initialize", hello | {"clientInfo": {"name": "raw", "version": "1"}}
        )
        self.send({"method": "notifications/initialized"})

    def send(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n")
        self.process.stdin.flush()

    def ask(self, method, params):
        self.send({"id": 1, "method": method, "params": params})
        answer = json.loads(self.process.stdout.readline())
        assert (answer["jsonrpc"], answer["id"]) == ("2.0", 1)
        return answer

    def call(self, name, /, **arguments):
        result = self.ask("tools/call", {"name": name, "arguments": arguments})["result"]
        return ("ERROR " if result.get("isError") else "") + result["content"][0]["text"]


@contextmanager
def wire(repo, **env):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([LOREBUS, "mcp"], cwd=repo.root, env=repo.env | env, **pipes) as process:
        yield Wire(process)
        process.stdin.close()
        assert (process.stdout.read(), process.wait(timeout=30)) == (b"", 0)
