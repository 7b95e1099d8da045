"""While the agents think, judge the memories that they are likeliest to be served.

Whether lines support a fact takes a millisecond to judge, which is most of a recall's work. The
judgement is kept for as long as the file is unchanged, so it can be made ahead.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from lorebus.domain.expiry import shown_revision
from lorebus.domain.state import Revision
from lorebus.evidence.anchoring import WorkTree
from lorebus.evidence.rehearsing import rehearse
from lorebus.evidence.support import Support
from lorebus.flows.workspace import cosines_from
from lorebus.view.questions import Prepare, Search, View

MAX_MEMORIES = 2_000
# An agent that calls meanwhile shares the processor with at most one step.
MEMORIES_PER_STEP = 4
REPEAT_AFTER_SECONDS = 600.0
QUIET_SECONDS = 0.05


class Rehearsals:
    def __init__(self, view: View) -> None:
        self._view = view
        self._began: dict[Path, float] = {}
        self._calls, self._last_call_at = 0, 0.0
        self._turn = asyncio.Lock()

    @contextmanager
    def giving_way(self) -> Iterator[None]:
        """For the time of an agent's call."""
        self._calls += 1
        try:
            yield
        finally:
            self._calls, self._last_call_at = self._calls - 1, time.monotonic()

    async def prepare(self, repo: str, root: Path) -> None:
        """Open the view and load the model at once, and then take time for the rest."""
        await self._view.ask(Prepare(repo))
        self._last_call_at = time.monotonic()  # Its first call is on the way.
        if self._claim(root):
            async with self._turn:
                await self._rehearse(root, await self._likeliest(repo))

    def _claim(self, root: Path) -> bool:
        """False if it was rehearsed a short while ago."""
        now = time.monotonic()
        self._began = {r: at for r, at in self._began.items() if now - at < REPEAT_AFTER_SECONDS}
        return self._began.setdefault(root, now) == now

    async def _likeliest(self, repo: str) -> list[Revision]:
        await self._await_quiet()
        now = datetime.now(UTC)
        found = await self._view.ask(Search(repo, now, limit=MAX_MEMORIES, steady=True))
        revisions = (shown_revision(match.entry.memory, now) for match in found.matches)
        return sorted(revisions, key=lambda each: [place.path for place in each.places])

    async def _rehearse(self, root: Path, revisions: list[Revision]) -> None:
        for start in range(0, len(revisions), MEMORIES_PER_STEP):
            await self._await_quiet()
            tree, step = WorkTree(root), revisions[start : start + MEMORIES_PER_STEP]
            await asyncio.to_thread(rehearse, tree, Support(tree, cosines_from(self._view)), step)

    async def _await_quiet(self) -> None:
        while self._calls or time.monotonic() - self._last_call_at < QUIET_SECONDS:
            await asyncio.sleep(QUIET_SECONDS)
