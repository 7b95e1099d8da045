"""All that a member needs to reach a team's bus, as one word that is handed over in private."""

import base64
import re
import zlib
from typing import Annotated

import msgspec

from lorebus.bus.subjects import repo_key
from lorebus.errors import Refused

PREFIX = "lorebus-invitation-"
MAX_INVITATION_BYTES = 65_536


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
        """Mail and chat programs break and quote long words, and a greeting may follow."""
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


def login_of(user: str, repo: str) -> str:
    """Each repository is a NATS account of its own, and a login belongs to one account."""
    return f"{user}@{repo_key(repo)}"
