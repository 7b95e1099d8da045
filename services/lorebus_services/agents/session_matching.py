"""Which agent session an MCP call belongs to. Hooks are told their session, but calls seldom are.

A session that the client named is believed, until it ends or a receipt shows it to be wrong.
Otherwise a call goes to the session of the same client process that was last at work. Failing
that, it stays with its connection until a hook claims it. Only a receipt outlasts the node.

A receipt is the id in the answer to a write to working memory. The session's after-tool hook sees
that answer, and claims it.

A write to the wrong session is put right by its receipt, but a read cannot be taken back. So
where several sessions may be the caller, a read of its own state waits for a hook to claim it.
"""

import re
import secrets
import socket
import struct
import subprocess
import sys
import time
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lorebus.base.lru import keep_recent
from lorebus.domain.ids import derived_id
from lorebus_services.agents.dialects import agent_of, client_of

MAX_REMEMBERED = 1_024

MAX_WRAPPERS = 6
PS_SECONDS = 0.5

_SHELLS = ("sh", "bash", "dash", "zsh", "ksh", "ash", "fish", "busybox")
# SOL_LOCAL and LOCAL_PEERPID of macOS, which Python does not name.
_DARWIN_PEER = (0, 2)

_RECEIPT = re.compile(
    r"(?:Saved|Noted|Finished|Picked up), with id ([0-9a-f]{20})\b"
    r"|(?:Offloaded|Put off), with pointer ((?:out|own)-[0-9a-f]{12})\b"
)


@dataclass(frozen=True, kw_only=True)
class McpConnection:
    id: str
    process: int | None
    # The session that the environment names, for each client and under "" for any.
    named: dict[str, str] = field(hash=False)

    def session_named_for(self, agent: str) -> str:
        """Pick this client's own variable, since it may inherit another's from a shell."""
        client = client_of(agent)
        fitting = [self.named.get(client, "")] if client else self.named.values()
        return next(filter(None, (self.named.get(""), *fitting)), "")


@dataclass
class _HookedSession:
    agent: str
    process: int | None
    connection: str | None = None
    worked_at: float = 0.0
    has_ended: bool = False


@dataclass(frozen=True)
class _Receipt:
    repo: str
    agent: str
    connection: McpConnection
    is_unclaimed: bool


@dataclass
class PendingRead:
    arguments: dict[str, Any]
    session: str | None = None


class SessionMatcher:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._hooked: OrderedDict[tuple[str, str], _HookedSession] = OrderedDict()
        self._issued: OrderedDict[str, _Receipt] = OrderedDict()
        self._reads: OrderedDict[str, PendingRead] = OrderedDict()

    def session_of(self, repo: str, agent: str, connection: McpConnection) -> str:
        named, proven = connection.session_named_for(agent), self._proven(connection.id)
        if named and proven in ("", named) and self._is_live(repo, named):
            return named
        if fitting := self._fitting(repo, agent, connection):
            return max(fitting, key=lambda each: (fitting[each].worked_at, each == proven))
        return next((s for s in (proven, named) if s and self._is_live(repo, s)), connection.id)

    def is_in_doubt(self, repo: str, agent: str, connection: McpConnection) -> bool:
        """Whether more than one session may be calling."""
        if connection.named.get(""):
            return False
        known = (connection.session_named_for(agent), self._proven(connection.id))
        live = {each for each in known if each and self._is_live(repo, each)}
        return len(live.union(self._fitting(repo, agent, connection))) > 1

    def defer_read(self, arguments: dict[str, Any]) -> str:
        """Hold a read until a hook claims it. Return its pointer, which is also its receipt."""
        pointer = f"own-{secrets.token_hex(6)}"
        keep_recent(self._reads, pointer, PendingRead(arguments), most=MAX_REMEMBERED)
        return pointer

    def pending_read(self, pointer: str) -> PendingRead | None:
        return self._reads.get(pointer.strip().lower())

    def note_call(
        self,
        repo: str,
        agent: str,
        connection: McpConnection,
        session: str,
        receipts: Sequence[str],
    ) -> None:
        issued = _Receipt(repo, agent, connection, is_unclaimed=session == connection.id)
        for receipt in receipts:
            keep_recent(self._issued, receipt, issued, most=MAX_REMEMBERED)
        if receipts and (hooked := self._hooked.get((repo, session))):
            hooked.connection = connection.id

    def note_hook(
        self, repo: str, session: str, client: str, process: int | None, moment: str
    ) -> None:
        hooked = self._hooked.get((repo, session))
        if hooked is None or hooked.has_ended or hooked.process != process:
            hooked = _HookedSession(agent_of(client), process)
        hooked.has_ended = moment == "end"
        if moment in ("prompt", "before tool", "after tool"):
            hooked.worked_at = time.monotonic()
        keep_recent(self._hooked, (repo, session), hooked, most=MAX_REMEMBERED)

    def note_receipts(self, repo: str, session: str, receipts: Sequence[str]) -> None:
        for read in filter(None, map(self._reads.get, receipts)):
            read.session = read.session or session
        for issued in filter(None, (self._issued.pop(receipt, None) for receipt in receipts)):
            self._hooked[repo, session].connection = issued.connection.id
            with suppress(OSError):
                self._proof(issued.connection.id).write_bytes(session.encode())

    def unclaimed_receipts(self, repo: str, session: str) -> list[str]:
        """The receipts that no hook has seen, and that can only be this session's."""
        return [
            receipt
            for receipt, each in self._issued.items()
            if each.is_unclaimed
            and each.repo == repo
            and list(self._fitting(repo, each.agent, each.connection)) == [session]
        ]

    def _fitting(
        self, repo: str, agent: str, connection: McpConnection
    ) -> dict[str, _HookedSession]:
        return {
            session: hooked
            for (its_repo, session), hooked in self._hooked.items()
            if (its_repo, hooked.process) == (repo, connection.process)
            and hooked.process
            and not hooked.has_ended
            and hooked.connection in (None, connection.id)
            and (hooked.agent == agent or not client_of(agent))
        }

    def _is_live(self, repo: str, session: str) -> bool:
        hooked = self._hooked.get((repo, session))
        return not (hooked and hooked.has_ended)

    def _proven(self, connection_id: str) -> str:
        with suppress(OSError):
            return self._proof(connection_id).read_text(encoding="utf-8", errors="replace")
        return ""

    def _proof(self, connection_id: str) -> Path:
        return self._folder / f"{derived_id(connection_id)}.paired"


def client_process(connection: Any) -> int | None:
    """Find the client: the relay's nearest ancestor that is no shell, for hooks and MCP alike."""
    with suppress(OSError, ValueError, struct.error, subprocess.SubprocessError):
        pid, _ = _parent_and_name(_peer(connection))
        for _ in range(MAX_WRAPPERS):
            parent, name = _parent_and_name(pid)
            if name not in _SHELLS:
                return pid if pid > 1 else None
            pid = parent
    return None


def _peer(connection: Any) -> int:
    option = (socket.SOL_SOCKET, socket.SO_PEERCRED) if sys.platform == "linux" else _DARWIN_PEER
    return int(struct.unpack_from("i", connection.getsockopt(*option, struct.calcsize("3i")))[0])


def _parent_and_name(pid: int) -> tuple[int, str]:
    if sys.platform == "linux":
        before, _, after = Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")
        _, parent, _ = after.split(maxsplit=2)
        return int(parent), before.partition("(")[2]
    said = subprocess.run(
        ["ps", "-o", "ppid=", "-o", "comm=", "-p", str(pid)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PS_SECONDS,
        check=True,
    )
    parent, program = said.stdout.split(maxsplit=1)
    return int(parent), Path(program.strip()).name.lstrip("-")


def receipts_in(answer: str) -> tuple[str, ...]:
    """Find the receipts in an answer. Only our own words count, which come before the frame."""
    own_words = answer.partition("lorebus-memory")[0]
    return tuple(dict.fromkeys(found[1] or found[2] for found in _RECEIPT.finditer(own_words)))
