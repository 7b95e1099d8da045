"""One `Lore` for each checkout that agents work in, reading the view inside the node."""

import asyncio
import time
from pathlib import Path

from lorebus.home import Home
from lorebus.lore import Lore
from lorebus.view.questions import View

# Asking git for a repository's name would double a hook's time. A new name counts after this.
NAME_SECONDS = 10.0
# What is still using an old one has long finished by then.
CLOSE_SECONDS = 600.0


class Lores:
    def __init__(self, home: Home, view: View) -> None:
        self._home, self._view = home, view
        self._open: dict[Path, tuple[Lore, float]] = {}
        self._retired: list[tuple[Lore, float]] = []

    async def of(self, folder: Path, *, agent: str, session: str | None) -> Lore:
        now = time.monotonic()
        for old in [
            each for each, (_, opened) in self._open.items() if now - opened > NAME_SECONDS
        ]:
            self._retired.append(self._open.pop(old))
        while self._retired and now - self._retired[0][1] > CLOSE_SECONDS:
            await self._retired.pop(0)[0].close()
        if folder not in self._open:
            lore = Lore(folder, home=self._home.root, view=self._view)
            await asyncio.to_thread(lambda: lore.repo)
            self._open.setdefault(folder, (lore, now))
        return self._open[folder][0].acting_as(agent, session=session)

    async def close(self) -> None:
        for lore, _ in (*self._open.values(), *self._retired):
            await lore.close()
