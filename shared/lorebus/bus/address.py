"""Where a bus is, and who we are on it."""

from contextlib import suppress
from pathlib import Path

import msgspec

from lorebus.errors import Unavailable
from lorebus.home import Home


class Credentials(msgspec.Struct, frozen=True):
    user: str
    password: str

    def __repr__(self) -> str:
        return f"Credentials(user={self.user!r})"


class BusAddress(msgspec.Struct, frozen=True, kw_only=True):
    url: str
    principal: str
    credentials: str
    # The folder that a server on this machine writes to, so that a full disk is seen coming.
    store: str | None = None

    @classmethod
    def saved_in(cls, home: Home) -> "BusAddress | None":
        """Where the home's own server listened last."""
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(home.bus_address.read_bytes(), type=cls)
        return None

    def read_credentials(self) -> Credentials:
        try:
            return msgspec.json.decode(Path(self.credentials).read_bytes(), type=Credentials)
        except (OSError, msgspec.DecodeError) as error:
            raise Unavailable(
                f"Cannot read the bus credentials in {self.credentials}.\n"
                "Run `lorebus down`: the next command writes new ones."
            ) from error
