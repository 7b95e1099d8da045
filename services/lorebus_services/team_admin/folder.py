"""A team's folder. Only its owner may enter, and each part is for one kind of process.

* `operator/` has the roster, the operator's password and the authority's key.
* `projector/` has the operator's login and the repositories' names.
* `nats-N/config/` has that server's own TLS keys, and otherwise only hashes and certificates.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from lorebus.base.files import replacing, write_private
from lorebus.base.text import as_text
from lorebus.errors import DiskTrouble, Refused, Unavailable
from lorebus.features.team.invitation import Invitation
from lorebus.node_api.launch import take_lock
from lorebus_services.team_admin.layout import Layout, Server
from lorebus_services.team_admin.roster import OPERATOR, Roster
from lorebus_services.team_admin.server_config import (
    CONFIG,
    NATS_CONF,
    PID_FILE,
    Accounts,
    accounts_of,
)

LOCK_SECONDS = 120.0

T = TypeVar("T")

MAX_FILE_BYTES = 32 * 2**20


class Team(msgspec.Struct, kw_only=True):
    layout: Layout
    roster: Roster
    # What members trust, as PEM. None for a certificate from a public authority.
    ca: str | None
    has_own_certificate: bool
    password: str
    password_hash: str
    renewals: int = 0

    def __repr__(self) -> str:
        return f"Team(layout={self.layout!r})"

    def invitation(self, principal: str, password: str) -> Invitation:
        return Invitation(urls=self.layout.urls, user=principal, password=password, ca=self.ca)

    @property
    def accounts(self) -> Accounts:
        return accounts_of(self.roster, self.password_hash, self.renewals)

    @property
    def operator(self) -> Invitation:
        return self.invitation(OPERATOR, self.password)


class TeamFolder:
    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(root).absolute()
        self.operator = self.root / "operator"
        self.record = self.operator / "team.json"
        self.authority, self.authority_key = self.operator / "ca.pem", self.operator / "ca.key"
        self.projector_config = self.root / "projector" / "seats.json"
        self.projector_home = self.root / "projector-home"
        self.invitations = self.root / "invitations"
        self.compose_env = self.root / "compose.env"

    def of(self, server: Server) -> Path:
        return self.root / server.name

    def config_of(self, server: Server) -> Path:
        return self.of(server) / CONFIG

    def pid_of(self, server: Server) -> int | None:
        """Return the server's process id, if it runs on this machine."""
        with suppress(OSError, ValueError):
            pid = int((self.of(server) / PID_FILE).read_bytes())
            # An id outlives its process, so it counts only if that still runs this configuration.
            process = Path("/proc", str(pid))
            is_server = NATS_CONF.encode() in (process / "cmdline").read_bytes()
            return pid if is_server and (process / "cwd").samefile(self.of(server)) else None
        return None

    def read(self) -> Team:
        remedy = "Run this as the folder's owner, or put back a copy of that file."
        return self.load(self.record, Team, remedy)

    def load(self, path: Path, kind: type[T], remedy: str) -> T:
        """Read one of the folder's JSON files. `remedy` is for one that exists but is bad."""
        try:
            return msgspec.json.decode(path.read_bytes(), type=kind)
        except (FileNotFoundError, NotADirectoryError):
            raise Unavailable(
                f"There is no team in {self.root}.\nGive its folder with --dir or "
                "LOREBUS_TEAM_DIR, or make one with `lorebus team init`."
            ) from None
        except (OSError, msgspec.DecodeError) as error:
            raise Unavailable(f"Cannot read {path}: {error}.\n{remedy}") from error

    def scratch(self) -> tempfile.TemporaryDirectory[str]:
        """Make a temporary folder for secrets, inside the operator's own."""
        try:
            return tempfile.TemporaryDirectory(dir=self.operator)
        except OSError as error:
            raise DiskTrouble(self.operator, error) from error

    def save(self, team: Team) -> None:
        write_private(self.record, msgspec.json.format(msgspec.json.encode(team)) + b"\n")

    @contextmanager
    def locked(self) -> Iterator[Team]:
        """Read the team under a lock, so that one command at a time changes it."""
        self.read()
        lock = take_lock(self.operator / "lock", LOCK_SECONDS)
        if lock is None:
            raise Unavailable(f"Another command is changing {self.root}.\nTry again after it.")
        try:
            yield self.read()
        finally:
            os.close(lock)


def write_config(layout: Layout, path: Path, data: bytes) -> None:
    """Write a file for a server or the projector.

    A container's user is not the operator, so what it mounts is readable by all. On the host, the
    team's folder still keeps others out.
    """
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            if path.read_bytes() == data:
                return
        with replacing(path) as file:
            file.write(data)
            if layout.in_containers:
                path.parent.chmod(0o755)
                os.fchmod(file.fileno(), 0o644)
    except OSError as error:
        raise DiskTrouble(path.parent, error) from error


def read_text(path: Path) -> str:
    """Read a file that the operator names, however it was saved. A dash is standard input."""
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise Refused(f"Cannot read {path}: {error.strerror}.\nCheck its path.") from error
    if len(data) > MAX_FILE_BYTES:
        raise Refused(f"{path} is larger than {MAX_FILE_BYTES // 2**20} MB.\nCheck its path.")
    return "\n".join(as_text(data).splitlines())
