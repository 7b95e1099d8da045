"""The repositories that the console shows, each with what is kept open for it."""

import asyncio
from pathlib import Path

from lorebus.base.home import Home
from lorebus.checkout.worktrees import Checkout, NotARepository
from lorebus.domain.ids import USER_LOG
from lorebus.errors import Unavailable
from lorebus.log.membership import MemberFolder
from lorebus.lore import Lore, read_only_workspace
from lorebus.memory.workspace import Workspace
from lorebus.node_api.client import NodeClient
from lorebus.node_api.launch import Notify
from lorebus.node_api.protocol import View
from lorebus.node_api.questions.status import GetViewStatus, ListRepositories, ViewStatus
from lorebus_services.console.catalogue import Catalogue
from lorebus_services.console.checks import Checks
from lorebus_services.console.undo import Action
from lorebus_services.console.worth import WorthCache

AGENT = "console"
MAX_UNDOABLE_ACTIONS = 100

# One repository's memories must never be checked against another's code.
_NO_CHECKOUT = Path("/")


class OpenRepository:
    """One repository. Pages use `reader`, which publishes nothing, and actions use `lore_in`."""

    def __init__(self, root: Path | None, repo: str, home: Home, view: View) -> None:
        self.name, self.root, self._home, self._view = repo, root, home, view
        # The user's own memories cite nothing, so they can be confirmed and corrected anywhere.
        self.has_checkout = root is not None or repo == USER_LOG
        self.lore = self.lore_in(None)
        self._reader = read_only_workspace(self.lore)
        self.catalogue, self.replay_lock = Catalogue(self._reader), asyncio.Lock()
        self.checks = Checks(self._reader) if root else None
        self.worth = WorthCache(self.lore)
        self.actions: dict[str, Action] = {}

    @property
    def reader(self) -> Workspace:
        return self._reader.following()

    def lore_in(self, session: str | None) -> Lore:
        return Lore(
            self.root or _NO_CHECKOUT,
            repo=self.name,
            agent=AGENT,
            session=session,
            person=True,
            home=self._home.root,
            view=self._view,
        )

    def keep(self, action: Action) -> None:
        self.actions[action.session] = action
        if len(self.actions) > MAX_UNDOABLE_ACTIONS:
            del self.actions[next(iter(self.actions))]

    async def view_status(self, reader: Workspace | None = None) -> ViewStatus:
        reader = reader or self.reader
        return await reader.view.ask(GetViewStatus(self.name, reader.now()))

    async def close(self) -> None:
        if self.checks:
            await self.checks.close()
        await self.worth.close()
        await self.lore.close()


class _Attached(NodeClient):
    """A client that never starts a node, which would displace the one that is kept running."""

    async def _start(self, *, replacing: int | None = None) -> None:
        raise Unavailable(
            f"The node of {self._home.root} is not running, or is older than this console.\n"
            "Start it, then try again."
        )


class OpenRepositories:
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
        self._open: dict[str, OpenRepository] = {}
        try:
            self._root: Path | None = Checkout.around(folder).root
        except NotARepository:
            # A home's repositories can be looked at from anywhere. A projector may have none yet.
            if not (repo or attach or home.store.exists() or any(MemberFolder.all_in(home))):
                raise
            self._root = None
        self._own = Lore(folder, repo=repo, home=home.root).repo if repo or self._root else None

    async def names(self) -> list[str]:
        """List the repositories. The first is shown unless the address names another."""
        known = sorted(await self._view.ask(ListRepositories()), key=USER_LOG.__eq__)
        return list(dict.fromkeys(filter(None, (self._own, *known))))

    def of(self, repo: str) -> OpenRepository:
        if repo not in self._open:
            root = self._root if repo == self._own else None
            self._open[repo] = OpenRepository(root, repo, self._home, self._view)
        return self._open[repo]

    async def aclose(self) -> None:
        for each in self._open.values():
            await each.close()
        self._view.close()
