"""The repositories that the console shows, each with what is kept open for it."""

import asyncio
from pathlib import Path

from lorebus.domain.scope import USER_LOG
from lorebus.errors import Unavailable
from lorebus.evidence.checkout import Checkout, NotARepository
from lorebus.home import Home
from lorebus.lore import Lore, read_only_workspace
from lorebus.team.seat import Seat
from lorebus.view.client import NodeClient
from lorebus.view.launch import Notify
from lorebus.view.questions import Describe, Hello, View, ViewStatus
from lorebus_services.console.catalogue import Catalogue
from lorebus_services.console.inbox import Inbox

AGENT = "console"

# One repository's memories must never be checked against another's code.
_NO_CHECKOUT = Path("/")


class Desk:
    """Pages read through `onlooker`. Only what a person asks for is written."""

    def __init__(self, folder: Path | None, repo: str, home: Home, view: View) -> None:
        self.repo, self.has_checkout = repo, folder is not None
        folder = folder or _NO_CHECKOUT
        self.lore = Lore(folder, repo=repo, agent=AGENT, home=home.root, view=view)
        self.onlooker = read_only_workspace(self.lore)
        self.catalogue, self.rewinding = Catalogue(self.onlooker), asyncio.Lock()
        self.inbox = Inbox(self.onlooker, has_checkout=self.has_checkout)

    async def standing(self) -> ViewStatus:
        return await self.onlooker.view.ask(Describe(self.repo, self.onlooker.now()))

    async def close(self) -> None:
        await self.inbox.close()
        await self.lore.close()


class _Attached(NodeClient):
    """For a node that something else keeps running. One of ours would take its place."""

    async def _start(self, *, replacing: int | None = None) -> None:
        raise Unavailable(
            f"The node of {self._home.root} is not running, or is older than this console.\n"
            "Start it, then try again."
        )


class Desks:
    def __init__(
        self,
        folder: Path,
        home: Home,
        *,
        repo: str | None,
        read_only: bool,
        notify: Notify,
        attach: bool = False,
    ) -> None:
        self.read_only, self._home = read_only, home
        client = _Attached if attach else NodeClient
        self._view = client(home, notify=notify, progress=lambda *_: None)
        self._open: dict[str, Desk] = {}
        try:
            self._root: Path | None = Checkout.around(folder).root
        except NotARepository:
            # A team's repositories can be looked at from anywhere. A projector may have none yet.
            if not (repo or attach or any(Seat.all_in(home))):
                raise
            self._root = None
        self._own = Lore(folder, repo=repo, home=home.root).repo if repo or self._root else None

    def names(self) -> list[str]:
        """The first is shown unless the address names another."""
        joined = sorted(seat.repo for seat in Seat.all_in(self._home))
        personal = [USER_LOG] if self._home.personal_mark.exists() else []
        return list(dict.fromkeys(filter(None, (self._own, *joined, *personal))))

    def of(self, repo: str) -> Desk:
        if repo not in self._open:
            folder = self._root if repo == self._own else None
            folder = _NO_CHECKOUT if repo == USER_LOG else folder  # These cite nothing.
            self._open[repo] = Desk(folder, repo, self._home, self._view)
        return self._open[repo]

    async def open_first(self) -> None:
        """Start the node while there is still a terminal to tell of trouble."""
        await self._view.ask(Hello())

    async def aclose(self) -> None:
        for desk in self._open.values():
            await desk.close()
        self._view.close()
