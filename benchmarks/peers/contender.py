"""What the benchmark needs of a memory server."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from benchmarks.drift.releases import run
from benchmarks.peers.client import Call, Client
from benchmarks.peers.environments import from_pypi
from benchmarks.peers.memories import Memory
from benchmarks.peers.processes import family_of

_OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}


class Contender(ABC):
    """A server whose checkout, home and store all lie in one folder."""

    name: ClassVar[str]
    # The first is the peer itself, at the version that is measured.
    requirements: ClassVar[Sequence[str]]
    command: ClassVar[Sequence[str]]
    searches_by_meaning: ClassVar[bool] = False
    # What its answer says when a store was accepted.
    acknowledgement: ClassVar[str]
    programs: ClassVar[Path]

    def __init__(self, folder: Path) -> None:
        self.folder, self.repo, self.home = folder, folder / "repo", folder / "home"
        self.clients: list[Client] = []

    @classmethod
    def install(cls) -> None:
        cls.programs = from_pypi(cls.name, cls.requirements)

    @classmethod
    def version(cls) -> str:
        return cls.requirements[0].rpartition("==")[2]

    @abstractmethod
    def store(self, memory: Memory) -> Call: ...

    @abstractmethod
    def search(self, query: str, limit: int) -> Call: ...

    def settings(self) -> dict[str, str]:
        return {}

    def prepare(self) -> None:
        """What a user does once, in a new repository."""
        self.home.mkdir()

    def settle(self) -> None:  # noqa: B027
        """Return when it has nothing left to do in the background."""

    def environment(self) -> dict[str, str]:
        """None of the caller's keys or settings reach a peer."""
        own = {"PATH": os.environ["PATH"], "HOME": str(self.home), "LANG": "C.UTF-8"}
        return own | _OFFLINE | self.settings()

    def run(self, program: str, *args: str, ok: Sequence[int] = (0,)) -> str:
        return run([str(self.programs / program), *args], self.repo, self.environment(), ok)

    def connect(self) -> Client:
        program, *args = self.command
        command = [str(self.programs / program), *args]
        self.clients.append(Client(command, self.repo, self.environment(), self.folder / "log"))
        return self.clients[-1]

    @property
    def client(self) -> Client:
        return self.clients[0] if self.clients else self.connect()

    def processes(self) -> list[int]:
        return [pid for client in self.clients for pid in family_of(client.process.pid)]

    def stop(self) -> None:
        while self.clients:
            self.clients.pop().close()
