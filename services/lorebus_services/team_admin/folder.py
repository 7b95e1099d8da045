"""A team's folder. Only its owner may enter, and each part is for one kind of process.

* `operator/` has the roster, the operator's password and the authority's key.
* `projector/` has the operator's login and the repositories' names.
* `nats-N/config/` has that server's own TLS keys, and otherwise only hashes and certificates.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from lorebus.base.files import replacing, write_private
from lorebus.errors import DiskTrouble, Unavailable
from lorebus.features.team.invitation import Invitation
from lorebus.node_api.launch import take_lock
from lorebus_services.team_admin.layout import Layout, Server
from lorebus_services.team_admin.roster import OPERATOR, Roster
from lorebus_services.team_admin.server_config import CONFIG, Accounts, accounts_of

TURN_SECONDS = 120.0

T = TypeVar("T")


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


class NoTeam(Unavailable):
    def __init__(self, root: Path) -> None:
        super().__init__(
            f"There is no team in {root}.\n"
            "Give its folder with --dir or LOREBUS_TEAM_DIR, or make one with `lorebus team init`."
        )


class TeamFolder:
    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(root).absolute()
        self.operator = self.root / "operator"
        self.record = self.operator / "team.json"
        self.authority, self.authority_key = self.operator / "ca.pem", self.operator / "ca.key"
        self.seats = self.root / "projector" / "seats.json"
        self.projector_home = self.root / "projector-home"
        self.invitations = self.root / "invitations"
        self.compose_env = self.root / "compose.env"

    def of(self, server: Server) -> Path:
        return self.root / server.name

    def config_of(self, server: Server) -> Path:
        return self.of(server) / CONFIG

    def read(self) -> Team:
        remedy = "Run this as the folder's owner, or put back a copy of that file."
        return self.load(self.record, Team, remedy)

    def load(self, path: Path, kind: type[T], remedy: str) -> T:
        """One of the folder's JSON files. `remedy` is for one that is there and cannot be read."""
        try:
            return msgspec.json.decode(path.read_bytes(), type=kind)
        except (FileNotFoundError, NotADirectoryError):
            raise NoTeam(self.root) from None
        except (OSError, msgspec.DecodeError) as error:
            raise Unavailable(f"Cannot read {path}: {error}.\n{remedy}") from error

    def save(self, team: Team) -> None:
        write_private(self.record, msgspec.json.format(msgspec.json.encode(team)) + b"\n")

    @contextmanager
    def turn(self) -> Iterator[Team]:
        """One command at a time changes the team."""
        self.read()
        lock = take_lock(self.operator / "lock", TURN_SECONDS)
        if lock is None:
            raise Unavailable(f"Another command is changing {self.root}.\nTry again after it.")
        try:
            yield self.read()
        finally:
            os.close(lock)


def hand_over(layout: Layout, path: Path, data: bytes) -> None:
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
