"""The views of all repositories. Each is opened when it is asked about, and closed when idle."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from lorebus.base.home import Home
from lorebus.errors import LorebusError, Unavailable
from lorebus.log.link import Bus, Interrupted
from lorebus.log.membership import MemberFolder
from lorebus.log.subjects import repo_key
from lorebus_services.projector.projection import BeforeRebuild, Projection
from lorebus_services.projector.snapshots import SnapshotStore
from lorebus_services.projector.team_projection import TeamProjection
from lorebus_services.projector.view_file import remove_views

MAX_OPEN_VIEWS = 32
IDLE_SECONDS = 3_600.0
POLL_SECONDS = 0.01


class Projector:
    def __init__(
        self, home: Home, bus: Bus, before_rebuild: BeforeRebuild, on_close: Callable[[str], None]
    ) -> None:
        self._home, self._bus = home, bus
        self._before_rebuild, self._on_close = before_rebuild, on_close
        self.snapshots = SnapshotStore(home)
        # Those that are open, by repository. To await anything of one, hold it with `using`.
        self.projections: dict[str, Projection] = {}
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._users: Counter[str] = Counter()
        self._last_used: dict[str, float] = {}

    @asynccontextmanager
    async def using(self, repo: str) -> AsyncIterator[Projection]:
        """Open the repository's projection if need be, and keep it open meanwhile."""
        self._last_used[repo] = time.monotonic()
        async with self._locks[repo]:
            projection = await self._open(repo)
            self._users[repo] += 1
        try:
            yield projection
        except Interrupted as error:
            message = f"The view cannot read the log: {error}.\nRun `lorebus doctor` to see why."
            raise Unavailable(message) from error
        finally:
            self._users[repo] -= 1

    def is_offline(self, repo: str) -> bool:
        return repo in self.projections and not self.projections[repo].is_online

    async def open_local(self, repo: str) -> Projection:
        """Open a view of the home's own log.

        Others may call this only for a repository that is in a team, and must close it.
        """
        path = self._home.views / f"{repo_key(repo)}.duckdb"
        projection = Projection(path, repo, self._bus, self._before_rebuild)
        await projection.open()
        return projection

    async def follow_teams(self) -> None:
        """Open each team's view. It stays open, so that it is recent when its bus goes away."""
        for folder in MemberFolder.all_in(self._home):
            if not isinstance(self.projections.get(folder.repo), TeamProjection):
                with suppress(LorebusError):  # Whoever asks about it is told.
                    async with self.using(folder.repo):
                        pass

    async def close_idle(self) -> None:
        local = (repo for repo, each in self.projections.items() if not each.membership)
        newest_first = sorted(local, key=self._last_used.__getitem__, reverse=True)
        for rank, repo in enumerate(newest_first):
            is_idle = time.monotonic() - self._last_used[repo] > IDLE_SECONDS
            if (is_idle or rank >= MAX_OPEN_VIEWS) and not self._users[repo]:
                async with self._locks[repo]:
                    await self._close_when_unused(repo)

    async def close(self) -> None:
        while self.projections:
            await self._close(next(iter(self.projections)))

    async def _open(self, repo: str) -> Projection:
        folder = MemberFolder(self._home, repo)
        membership = folder.membership()
        # Joining or leaving a team puts another log, and so another view, behind the name.
        if repo in self.projections and self.projections[repo].membership != membership:
            await self._close_when_unused(repo)
        if repo in self.projections:
            return self.projections[repo]
        if membership is None:
            remove_views(folder.view)
            self.snapshots.drop(folder.view)
            projection = await self.open_local(repo)
        else:
            projection = TeamProjection(folder, membership, self._before_rebuild)
            await projection.open()
        self.projections[repo] = projection
        return projection

    async def _close_when_unused(self, repo: str) -> None:
        while self._users[repo]:
            await asyncio.sleep(POLL_SECONDS)
        await self._close(repo)

    async def _close(self, repo: str) -> None:
        if projection := self.projections.pop(repo, None):
            self._on_close(repo)
            await projection.close()
