"""One `Lore` for each checkout that agents work in, reading the view inside the node.

Asking git for a repository's name would double a hook's time, so a `Lore` is kept until a file
that names it changes.
"""

import asyncio
import time
from pathlib import Path

from lorebus.base.home import Home
from lorebus.checkout.git_dir import enabled_root, naming_version
from lorebus.log.publisher import Publisher
from lorebus.lore import Lore
from lorebus.node_api.protocol import View

# No call takes this long, so nothing is still using one that has been idle for it.
IDLE_SECONDS = 1_800.0


class OpenCheckouts:
    def __init__(self, home: Home, view: View, publisher: Publisher) -> None:
        self._home, self._view, self._publisher = home, view, publisher
        self._open: dict[object, tuple[Lore, float]] = {}

    async def of(self, folder: Path, *, agent: str, session: str | None) -> Lore | None:
        """Return the folder's `Lore`, acting as that agent. None where memory is not enabled."""
        if (root := enabled_root(folder)) is None:
            return None
        await self.close(idle_seconds=IDLE_SECONDS)
        key = (folder, naming_version(root))
        if key not in self._open:
            new = Lore(folder, home=self._home.root, view=self._view, publisher=self._publisher)
            await asyncio.to_thread(lambda: new.repo)
            self._open.setdefault(key, (new, 0))
        lore = self._open[key][0]
        self._open[key] = lore, time.monotonic()
        return lore.acting_as(agent, session=session)

    async def close(self, idle_seconds: float = 0) -> None:
        since = time.monotonic() - idle_seconds
        idle = [key for key, (_, used) in self._open.items() if used <= since]
        for lore, _ in [self._open.pop(key) for key in idle]:
            await lore.close()
