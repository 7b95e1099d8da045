"""The views of all repositories. Each is opened when it is asked about, and closed when idle."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from pathlib import Path

from lorebus.bus.link import Bus, Interrupted
from lorebus.bus.subjects import repo_key
from lorebus.domain.state import Side
from lorebus.errors import Unavailable
from lorebus.view.questions import Progress, RepoQuestion
from lorebus_services.projector.answers import Answers
from lorebus_services.projector.model.model import Model
from lorebus_services.projector.projection import Projection
from lorebus_services.projector.stored_fold import StoredFold

MAX_OPEN_VIEWS = 32
IDLE_SECONDS = 3_600.0


class Projector:
    def __init__(self, folder: Path, bus: Bus, model: Model) -> None:
        self._folder, self._bus, self._model = folder, bus, model
        self._open: dict[str, Answers] = {}
        self._doors: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._users: Counter[str] = Counter()
        self._last_used: dict[str, float] = {}

    async def answer(self, question: RepoQuestion, progress: Progress) -> object:
        async with self._using(question.repo) as answers:
            return await answers.to(question, progress)

    def take_uncompared(self, repo: str, now: datetime, most: int) -> list[Side]:
        answers = self._open.get(repo)
        return answers.projection.stored.fold.ledger.take_uncompared(now, most) if answers else []

    def has_applied(self, repo: str, event_id: str) -> bool:
        """As far as is known without asking the bus."""
        answers = self._open.get(repo)
        return answers is not None and event_id in answers.projection.stored.fold.ledger.event_ids

    async def close_idle(self) -> None:
        newest_first = sorted(self._open, key=self._last_used.__getitem__, reverse=True)
        for rank, repo in enumerate(newest_first):
            is_idle = time.monotonic() - self._last_used[repo] > IDLE_SECONDS
            if (is_idle or rank >= MAX_OPEN_VIEWS) and not self._users[repo]:
                await self._close(repo)

    async def close(self) -> None:
        for repo in list(self._open):
            await self._close(repo)

    async def _close(self, repo: str) -> None:
        async with self._doors[repo]:
            if answers := self._open.pop(repo, None):
                await answers.close()

    @asynccontextmanager
    async def _using(self, repo: str) -> AsyncIterator[Answers]:
        self._users[repo] += 1
        self._last_used[repo] = time.monotonic()
        try:
            async with self._doors[repo]:
                if repo not in self._open:
                    stored = await StoredFold.open(self._folder / f"{repo_key(repo)}.duckdb", repo)
                    self._open[repo] = Answers(Projection(stored, self._bus), self._model)
            yield self._open[repo]
        except Interrupted as error:
            message = f"The view cannot read the log: {error}.\nRun `lorebus doctor` to see why."
            raise Unavailable(message) from error
        finally:
            self._users[repo] -= 1
