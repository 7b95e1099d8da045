"""The operator's own connections to the servers."""

import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import msgspec

from lorebus.bus.address import BusAddress, Credentials
from lorebus.bus.link import Bus
from lorebus.errors import DiskTrouble
from lorebus.saving import write_private
from lorebus_services.operating.folder import Team, TeamFolder
from lorebus_services.operating.roster import OPERATOR


class Access:
    def __init__(self, folder: TeamFolder, team: Team) -> None:
        self.folder, self.team = folder, team

    @asynccontextmanager
    async def bus(self, login: str, urls: Sequence[str]) -> AsyncIterator[Bus]:
        with self._scratch() as scratch:
            bus = Bus.at(self._address(Path(scratch), login, urls))
            try:
                yield bus
            finally:
                await bus.close()

    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        """A link reads its login from files."""
        try:
            return tempfile.TemporaryDirectory(dir=self.folder.operator)
        except OSError as error:
            raise DiskTrouble(self.folder.operator, error) from error

    def _address(self, scratch: Path, login: str, urls: Sequence[str]) -> BusAddress:
        credentials, ca = scratch / "login.json", scratch / "ca.pem"
        write_private(credentials, msgspec.json.encode(Credentials(login, self.team.password)))
        write_private(ca, (self.team.ca or "").encode())
        return BusAddress(
            url=urls[0],
            peers=tuple(urls[1:]),
            principal=OPERATOR,
            credentials=str(credentials),
            repo=login,
            ca=str(ca) if self.team.ca else None,
        )
