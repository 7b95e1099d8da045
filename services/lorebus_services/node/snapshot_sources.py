"""Gather the snapshots that a query needs: of one repository, or of all that this home may read."""

from collections.abc import Awaitable, Callable
from typing import Any

from lorebus.base.home import Home
from lorebus.domain.ids import TRIAL_REPO, USER_LOG
from lorebus.log.link import Bus, Link, patiently
from lorebus.log.membership import MemberFolder, former_names
from lorebus.log.rights import Forbidden
from lorebus.log.subjects import stream_name
from lorebus.node_api.protocol import Progress
from lorebus.node_api.questions.log import Cut, Snapshots, TakeSnapshots
from lorebus.node_api.questions.status import TeamState
from lorebus_services.projector.projector import Projector
from lorebus_services.projector.snapshots import Snapshot


class SnapshotSources:
    """`settle` waits for what the node is publishing for a repository's callers."""

    def __init__(
        self, home: Home, projector: Projector, bus: Bus, settle: Callable[[str], Awaitable[None]]
    ) -> None:
        self._home, self._projector, self._bus, self._settle = home, projector, bus, settle

    async def snapshots(self, question: TakeSnapshots, progress: Progress) -> Snapshots:
        cut, notices, taken = question.cut, list[str](), dict[str, Snapshot]()
        for repo in [question.repo] if question.repo else await self.repositories():
            try:
                taken[repo], team = await self._snapshot(repo, cut, progress)
                notices += _notices(repo, team)
            except Forbidden:
                if question.repo:
                    raise
                notices.append(f"{repo} is left out: its team's bus no longer lets you read it.")
        if not taken:  # Even an empty answer needs the views' columns.
            taken[USER_LOG], _ = await self._snapshot(USER_LOG, cut, progress)
        moment = (cut and (cut.time or next(iter(taken.values())).ends_at)) or question.now
        paths = {repo: str(each.path) for repo, each in taken.items()}
        return Snapshots(paths, moment, " ".join(notices) or None)

    async def _snapshot(
        self, repo: str, cut: Cut | None, progress: Progress
    ) -> tuple[Snapshot, TeamState | None]:
        await self._settle(repo)
        async with self._projector.using(repo) as projection:
            snapshot = await self._projector.snapshots.take(projection, cut, progress)
            return snapshot, projection.team_state()

    async def repositories(self) -> list[str]:
        """List all but the doctor's, and the names that memories were moved from."""
        joined = {folder.repo for folder in MemberFolder.all_in(self._home)}
        names = joined | await patiently(self._bus, _local_logs)
        former = {name: former_names(self._home, name) for name in names}
        moved = {old for new in names for old in former[new] if new not in former.get(old, ())}
        return sorted(names - moved - {TRIAL_REPO})


async def _local_logs(link: Link) -> set[str]:
    streams: list[dict[str, Any]] = []
    while page := (await link.api("STREAM.LIST", {"offset": len(streams)})).get("streams"):
        streams += page
    configs = (each["config"] for each in streams if each["state"]["messages"])
    named = ((each.get("description", ""), each["name"]) for each in configs)
    return {repo for repo, stream in named if stream == stream_name(repo)}


def _notices(repo: str, team: TeamState | None) -> list[str]:
    if team and team.queued:
        return [f"{repo} lacks this machine's queued writes ({team.queued:,}) until they arrive."]
    if team and not team.online:
        return [f"{repo} may lack recent events: its team's bus is out of reach."]
    return []
