"""lorebus as users get it: the default settings, and the models in the user's cache."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from benchmarks.drift.cases import BenchError
from benchmarks.drift.releases import run, scratch_env
from benchmarks.peers.client import Call
from benchmarks.peers.contender import Contender
from benchmarks.peers.memories import Memory
from benchmarks.peers.processes import family_of
from lorebus.base.home import Home
from lorebus.base.version import VERSION
from lorebus.checkout.git_dir import enable
from lorebus.node_api.launch import node_of, server_of, stop_node, wait_until

SETTLE_SECONDS = 600


class Lorebus(Contender):
    name = "lorebus"
    command = ("lorebus", "mcp")
    searches_by_meaning = True
    acknowledgement = "Stored, with id|Already known, with id"
    programs = Path(sys.executable).parent

    @classmethod
    def install(cls) -> None:
        """It is the one in this checkout."""

    @classmethod
    def version(cls) -> str:
        return VERSION

    def environment(self) -> dict[str, str]:
        is_kept = lambda name: name == "LOREBUS_NATS_SERVER" or "LOREBUS" not in name  # noqa: E731
        kept = {name: value for name, value in scratch_env().items() if is_kept(name)}
        return kept | {"LOREBUS_HOME": str(self.home)}

    def prepare(self) -> None:
        enable(Home(self.home), self.repo / ".git")
        self.run("lorebus", "doctor", ok=(0, 1))  # Fetches the models, if they are not there.

    def store(self, memory: Memory) -> Call:
        said = {"subject": memory.subject, "fact": memory.fact, "reason": memory.reason}
        return "store_memory", said | {"citations": list(map(str, memory.places))}

    def search(self, query: str, limit: int) -> Call:
        return "recall_memories", {"query": query, "limit": limit}

    def search_path(self, path: str, limit: int) -> Call:
        return "recall_memories", {"paths": [path], "limit": limit}

    def status(self) -> dict[str, Any]:
        return json.loads(self.run("lorebus", "status", "--json"))

    def settle(self) -> None:
        if not wait_until(lambda: not self.status()["view"]["unembedded"], SETTLE_SECONDS):
            raise BenchError("lorebus did not embed its memories. Run `lorebus doctor`.")

    def nats_version(self) -> str:
        program = os.readlink(f"/proc/{self.status()['bus']['pid']}/exe")  # noqa: PTH115
        return run([program, "--version"], self.repo).split()[-1]

    def processes(self) -> list[int]:
        residents = filter(None, (each(Home(self.home)).pid() for each in (node_of, server_of)))
        return sorted({*super().processes(), *(p for pid in residents for p in family_of(pid))})

    def stop(self) -> None:
        super().stop()
        stop_node(Home(self.home))
