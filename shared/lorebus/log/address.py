"""Where a bus is, and who we are on it."""

from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from lorebus.base.home import Home
from lorebus.errors import Unavailable


class Credentials(msgspec.Struct, frozen=True, omit_defaults=True):
    """The fields are named as nats-py's `connect` names them."""

    user: str = ""
    password: str = ""
    token: str = ""
    # The path of a creds file.
    user_credentials: str = ""

    def __repr__(self) -> str:
        return f"Credentials(user={self.user!r})"


class BusAddress(msgspec.Struct, frozen=True, kw_only=True):
    url: str
    principal: str
    credentials: str
    # The folder that a server on this machine writes to, so that a full disk is seen coming.
    store: str | None = None
    # The rest is for a team's bus, where a login serves one repository.
    repo: str | None = None
    # The other servers of its cluster.
    peers: tuple[str, ...] = ()
    # The path of the certificate that the servers' must come from, instead of the system's.
    ca: str | None = None
    allows_plaintext: bool = False
    inbox: str | None = None

    @property
    def is_team(self) -> bool:
        return self.repo is not None

    @property
    def urls(self) -> tuple[str, ...]:
        return (self.url, *self.peers)

    @property
    def inbox_prefix(self) -> str:
        return self.inbox or f"_INBOX_{self.principal}"

    def needs_tls(self, url: str) -> bool:
        is_exempt = self.allows_plaintext or is_loopback(url)
        return url.startswith("tls:") or self.ca is not None or not is_exempt

    @classmethod
    def saved_in(cls, home: Home) -> "BusAddress | None":
        """Return where the home's own server listened last."""
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(home.bus_address.read_bytes(), type=cls)
        return None

    def with_files_in(self, folder: Path) -> "BusAddress":
        """Point its file paths into a folder, since a home may have moved after it was saved."""
        ca = self.ca and _moved(self.ca, folder)
        return replace(self, credentials=_moved(self.credentials, folder), ca=ca)

    def read_credentials(self) -> Credentials:
        try:
            saved = msgspec.json.decode(Path(self.credentials).read_bytes(), type=Credentials)
        except (OSError, msgspec.DecodeError) as error:
            remedy = (
                "Run `lorebus team join` again."
                if self.is_team
                else "Run `lorebus down`: the next command writes new ones."
            )
            raise Unavailable(
                f"Cannot read the bus credentials in {self.credentials}.\n{remedy}"
            ) from error
        creds = saved.user_credentials
        return replace(
            saved, user_credentials=creds and _moved(creds, Path(self.credentials).parent)
        )


def _moved(path: str, folder: Path) -> str:
    return str(folder / Path(path).name)


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"
