"""Read what a person gives `team join`: an invitation, or addresses with a login.

An invitation holds all that a member needs to reach a team's bus, as one word that is handed over
in private.
"""

import base64
import os
import re
import ssl
import zlib
from pathlib import Path
from typing import Annotated
from urllib.parse import SplitResult, unquote, urlsplit

import msgspec

from lorebus.base.text import as_text
from lorebus.errors import Refused
from lorebus.log.address import BusAddress, Credentials
from lorebus.log.subjects import as_principal, repo_key, system_principal

PREFIX = "lorebus-invitation-"
MAX_INVITATION_BYTES = 65_536


DEFAULT_PORT = 4222
MAX_FILE_BYTES = 2**20

_CREDENTIALS, _CREDS, _CA = "credentials.json", "user.creds", "ca.pem"
_WHAT_TO_GIVE = "Give the operator's invitation, a file that holds it, or nats://HOST:PORT."


class Invitation(msgspec.Struct, frozen=True, kw_only=True):
    urls: Annotated[tuple[str, ...], msgspec.Meta(min_length=1, max_length=16)]
    # Also the principal. One password serves all the repositories that it has rights on.
    user: str
    password: str
    # The team's own certificate authority, as PEM. Without one, the system's are trusted.
    ca: str | None = None

    def __repr__(self) -> str:
        return f"Invitation(urls={self.urls!r}, user={self.user!r})"

    def as_text(self) -> str:
        packed = zlib.compress(msgspec.json.encode(self), level=9)
        return PREFIX + base64.urlsafe_b64encode(packed).decode().rstrip("=")

    @classmethod
    def read(cls, text: str) -> "Invitation":
        """Decode one, though a mail or chat program broke or quoted it, or a greeting follows."""
        word = re.sub(r"[^A-Za-z0-9_-]", "", text).removeprefix(PREFIX)
        # Whatever its length, it then decodes. The packed data says itself where it ends.
        word += "A" * (-len(word) % 4)
        try:
            inflater = zlib.decompressobj()
            data = inflater.decompress(base64.urlsafe_b64decode(word), MAX_INVITATION_BYTES)
            return msgspec.json.decode(data if inflater.eof else b"", type=cls)
        except (ValueError, zlib.error, msgspec.DecodeError, RecursionError):
            raise Refused(
                "The invitation is cut short or damaged.\n"
                "Copy all of it, or ask the operator for a new one."
            ) from None


class Login(msgspec.Struct, frozen=True, kw_only=True):
    """How to get in to an existing NATS. An invitation brings its own."""

    user: str | None = None
    password: str | None = None
    token: str | None = None
    creds: str | os.PathLike[str] | None = None
    ca: str | os.PathLike[str] | None = None
    # The name to publish under, if it is not the user's.
    principal: str | None = None
    allow_plaintext: bool = False

    def __repr__(self) -> str:
        return f"Login(user={self.user!r})"


class TeamAccess(msgspec.Struct, frozen=True, kw_only=True):
    """The addresses of a team's bus, and what it takes to log in there."""

    urls: tuple[str, ...]
    principal: str
    credentials: Credentials
    creds: bytes | None = None
    ca: bytes | None = None
    allows_plaintext: bool = False

    def __repr__(self) -> str:
        return f"TeamAccess(urls={self.urls!r})"

    def files(self, folder: Path) -> dict[str, bytes]:
        """Return the files that `address` expects to find in that folder."""
        named = Credentials(user_credentials=str(folder / _CREDS))
        credentials = msgspec.json.encode(named if self.creds else self.credentials) + b"\n"
        files = {_CREDENTIALS: credentials, _CREDS: self.creds, _CA: self.ca}
        return {name: data for name, data in files.items() if data}

    def address(self, repo: str, folder: Path) -> BusAddress:
        return BusAddress(
            url=self.urls[0],
            peers=self.urls[1:],
            principal=self.principal,
            credentials=str(folder / _CREDENTIALS),
            repo=repo,
            ca=str(folder / _CA) if self.ca else None,
            allows_plaintext=self.allows_plaintext,
        )


def read_access(given: str, login: Login, repo: str, author: str = "") -> TeamAccess:
    """Read an invitation or addresses. A login that names nobody publishes as the `author`."""
    text = given.strip().strip("\"'`<>")
    if PREFIX not in text and "://" not in text and os.path.isfile(text):  # noqa: PTH113
        text = _file_text(Path(text), "invitation").strip()
    if len(text) > MAX_INVITATION_BYTES:
        raise Refused(f"That is too long for an invitation.\n{_WHAT_TO_GIVE}")
    if PREFIX in text:
        return invited(Invitation.read(text[text.index(PREFIX) :]), repo, login)
    return _addressed([_split(each.strip()) for each in text.split(",")], login, author)


def invited(invitation: Invitation, repo: str, login: Login | None = None) -> TeamAccess:
    return TeamAccess(
        urls=tuple(_bare(_split(each)) for each in invitation.urls),
        principal=as_principal(invitation.user),
        credentials=Credentials(login_of(invitation.user, repo), invitation.password),
        ca=_checked_ca(invitation.ca) if invitation.ca else None,
        allows_plaintext=bool(login and login.allow_plaintext),
    )


def login_of(user: str, repo: str) -> str:
    """Return a user's login for a repository, each of which is a NATS account of its own."""
    return f"{user}@{repo_key(repo)}"


def _addressed(urls: list[SplitResult], login: Login, author: str) -> TeamAccess:
    name, secret = (unquote(each or "") for each in (urls[0].username, urls[0].password))
    # As everywhere in NATS, a name with no password in an address is a token.
    is_user = bool(secret or login.password)
    user, token = login.user or (name if is_user else ""), login.token or ("" if is_user else name)
    password = login.password or secret
    if bool(user) != bool(password):
        raise Refused("A login needs both a user and a password.\nGive both, or a token.")
    return TeamAccess(
        urls=tuple(dict.fromkeys(map(_bare, urls))),
        principal=as_principal(login.principal or user or author or system_principal()),
        credentials=Credentials(user, password, token),
        creds=_checked_creds(Path(login.creds)) if login.creds else None,
        ca=_checked_ca(_file_text(Path(login.ca), "certificate")) if login.ca else None,
        allows_plaintext=login.allow_plaintext,
    )


def _split(url: str) -> SplitResult:
    """Parse the address of a bus. The text is never echoed, since it may hold a password."""
    try:
        parts = urlsplit(url)
        is_clean = url.isprintable() and " " not in url and parts.path in ("", "/")
        if parts.scheme in ("nats", "tls") and parts.hostname and is_clean and parts.port != 0:
            parts.hostname.encode("idna")
            return parts
    except ValueError:
        pass
    raise Refused(f"That is neither an invitation nor the address of a bus.\n{_WHAT_TO_GIVE}")


def _bare(url: SplitResult) -> str:
    host = f"[{url.hostname}]" if ":" in str(url.hostname) else url.hostname
    return f"{url.scheme}://{host}:{url.port or DEFAULT_PORT}"


def _file_text(path: Path, what: str) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES)
    except OSError as error:
        raise Refused(f"Cannot read the {what}: {error.strerror}.\nCheck its path.") from error
    return as_text(data).replace("\r\n", "\n")


def _checked_ca(pem: str) -> bytes:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError, TypeError):
        raise Refused("That is no certificate.\nGive the authority's, as PEM.") from None
    return pem.encode()


def _checked_creds(path: Path) -> bytes:
    text = _file_text(path, "creds file")
    if "BEGIN NATS USER JWT" not in text or "BEGIN USER NKEY SEED" not in text:
        raise Refused("That is no creds file.\nGive one with a user's JWT and its NKey seed.")
    return text.encode()
