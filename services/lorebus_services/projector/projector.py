"""The views of all repositories. Each is opened when it is asked about, and closed when idle."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from functools import partial

from lorebus.base.home import Home
from lorebus.domain.state import Side
from lorebus.errors import LorebusError, Unavailable
from lorebus.log.link import Bus, Interrupted
from lorebus.log.membership import MemberFolder, Membership
from lorebus.log.subjects import repo_key
from lorebus.node_api.questions import Progress, RepoQuestion
from lorebus_services.projector.answers import Answers
from lorebus_services.projector.projection import Projection
from lorebus_services.projector.snapshots import SnapshotStore
from lorebus_services.projector.stored_fold import StoredFold
from lorebus_services.projector.team_projection import TeamProjection
from lorebus_services.projector.traces import remove_vectors
from lorebus_services.projector.view_file import remove_views
from lorebus_services.search.models.model import Model

MAX_OPEN_VIEWS = 32
IDLE_SECONDS = 3_600.0
POLL_SECONDS = 0.01


class Projector:
    def __init__(self, home: Home, bus: Bus, model: Model) -> None:
        self._home, self._bus, self._model = home, bus, model
        self.snapshots = SnapshotStore(home)
        self._open: dict[str, Answers] = {}
        self._memberships: dict[str, Membership | None] = {}
        self._doors: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._users: Counter[str] = Counter()
        self._last_used: dict[str, float] = {}

    async def answer(self, question: RepoQuestion, progress: Progress) -> object:
        async with self.using(question.repo) as answers:
            return await answers.to(question, progress)

    def take_uncompared(self, repo: str, now: datetime, most: int) -> list[Side]:
        answers = self._open.get(repo)
        return answers.projection.stored.fold.logged.take_uncompared(now, most) if answers else []

    def has_applied(self, repo: str, event_id: str) -> bool:
        """As far as is known without asking the bus."""
        answers = self._open.get(repo)
        return answers is not None and event_id in answers.projection.stored.fold.ledger.event_ids

    def projections(self) -> dict[str, Projection]:
        """Those that are open."""
        return {repo: answers.projection for repo, answers in self._open.items()}

    def is_offline(self, repo: str) -> bool:
        projection = self._open[repo].projection if repo in self._open else None
        return isinstance(projection, TeamProjection) and not projection.is_online

    async def follow_teams(self) -> None:
        """A team's view stays open, so that it is recent when its bus goes away."""
        for seat in MemberFolder.all_in(self._home):
            if not self._memberships.get(seat.repo):
                with suppress(LorebusError):  # Whoever asks about it is told.
                    async with self.using(seat.repo):
                        pass

    async def close_idle(self) -> None:
        local = (repo for repo in self._open if not self._memberships[repo])
        newest_first = sorted(local, key=self._last_used.__getitem__, reverse=True)
        for rank, repo in enumerate(newest_first):
            is_idle = time.monotonic() - self._last_used[repo] > IDLE_SECONDS
            if (is_idle or rank >= MAX_OPEN_VIEWS) and not self._users[repo]:
                async with self._doors[repo]:
                    await self._close_when_unused(repo)

    async def close(self) -> None:
        while self._open:
            await self._open.popitem()[1].close()

    async def _close_when_unused(self, repo: str) -> None:
        while self._users[repo]:
            await asyncio.sleep(POLL_SECONDS)
        self._memberships.pop(repo, None)
        if answers := self._open.pop(repo, None):
            await answers.close()

    async def _enter(self, repo: str) -> Answers:
        """Joining or leaving a team puts another log, and so another view, behind the name."""
        seat = MemberFolder(self._home, repo)
        membership = seat.membership()
        if repo in self._open and self._memberships[repo] != membership:
            await self._close_when_unused(repo)
        if repo not in self._open:
            projection = await self._projection(seat, membership)
            self._open[repo], self._memberships[repo] = Answers(projection, self._model), membership
        return self._open[repo]

    async def _projection(self, seat: MemberFolder, membership: Membership | None) -> Projection:
        if membership is None:
            remove_views(seat.view)
            self.snapshots.drop(seat.view)
            return await self.open_local(seat.repo)
        projection = TeamProjection(await StoredFold.open(seat.view, seat.repo), seat, membership)
        projection.before_remaking = partial(remove_vectors, self._home)
        return projection

    async def open_local(self, repo: str) -> Projection:
        """Others may call this only for a repository that is in a team, and must close it."""
        stored = await StoredFold.open(self._home.views / f"{repo_key(repo)}.duckdb", repo)
        projection = Projection(stored, self._bus)
        projection.before_remaking = partial(remove_vectors, self._home)
        return projection

    @asynccontextmanager
    async def using(self, repo: str) -> AsyncIterator[Answers]:
        self._last_used[repo] = time.monotonic()
        async with self._doors[repo]:
            answers = await self._enter(repo)
            self._users[repo] += 1
        try:
            yield answers
        except Interrupted as error:
            message = f"The view cannot read the log: {error}.\nRun `lorebus doctor` to see why."
            raise Unavailable(message) from error
        finally:
            self._users[repo] -= 1
