"""One contender with a server of its own, as `lorebus team init` configures it."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from benchmarks.fan_out.audience import Audience
from benchmarks.fan_out.clients import Client, Lorebus
from lorebus.base.home import Home
from lorebus.features.team.invitation import invited
from lorebus.log.membership import MemberFolder, Membership
from tests.support.operated import OperatedBus

# Every event has an id of this length, as lorebus's own do.
ID_CHARS = 20


class Shape(NamedTuple):
    """Writers and subscribers are per repository. The rate is that of all writers together."""

    repos: int
    writers: int
    subscribers: int
    events_per_second: float

    @property
    def names(self) -> list[str]:
        return [f"example.com/acme/repo{number}" for number in range(self.repos)]


class Side:
    def __init__(self, kind: type[Client], bus: OperatedBus, shape: Shape) -> None:
        self.bus, self.rounds = bus, list[list[float]]()
        home = Home(bus.folder.root.with_suffix(".home"))
        # nats-py's ordered consumer needs more rights than a member has.
        user = "member" if kind is Lorebus else "operator"
        addresses = {repo: bus.address(user, repo) for repo in shape.names}
        for repo in shape.names:
            member, access = MemberFolder(home, repo), invited(bus.login(user), repo)
            address = access.address(repo, member.folder)
            membership = Membership(repo=repo, address=address, joined_at=datetime.now(UTC))
            member.take(membership, access.files(member.folder), may_write=True)
        self._writers = [(r, kind(addresses[r], home)) for r in shape.names * shape.writers]
        self._followed = shape.names * shape.subscribers
        self._audience = Audience([kind(addresses[repo], home) for repo in self._followed])
        self._sent: defaultdict[str, dict[str, float]] = defaultdict(dict)
        self._count = 0

    async def warm_up(self) -> None:
        for number, (_, client) in enumerate(self._writers):
            await client.connect()
            await self._publish(number)
        await self._latencies()

    async def run(self, schedule: Sequence[tuple[float, int]]) -> None:
        """Each writer publishes at its times, whether or not earlier events are through."""
        began, underway = time.monotonic(), []
        for offset, writer in schedule:
            await asyncio.sleep(began + offset - time.monotonic())
            underway.append(asyncio.create_task(self._publish(writer)))
        await asyncio.gather(*underway)
        self.rounds.append(await self._latencies())

    async def close(self) -> None:
        self._audience.close()
        for _, client in self._writers[: self._count]:
            await client.close()

    def server_use(self) -> str:
        process = Path("/proc", str(self.bus.servers[0].process.pid))
        if not process.exists():
            return "not known on this system"
        status = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
        megabytes = int(status["VmHWM"].split()[0]) / 1024
        return f"{megabytes:,.0f} MB at most, {len(list((process / 'fd').iterdir())):,} descriptors"

    async def _publish(self, writer: int) -> None:
        self._count += 1
        (repo, client), event_id = self._writers[writer], f"{self._count:0{ID_CHARS}x}"
        self._sent[repo][event_id] = time.monotonic()
        await client.publish(event_id)

    async def _latencies(self) -> list[float]:
        """Raise unless each subscriber got each event of its repository once, in one order."""
        sent, self._sent = self._sent, defaultdict(dict)
        heard = await self._audience.heard([len(sent[repo]) for repo in self._followed])
        orders, latencies = dict[str, list[str]](), list[float]()
        for repo, own in zip(self._followed, heard, strict=True):
            if Counter(own.ids) != Counter(sent[repo].keys()):
                raise RuntimeError(f"A subscriber got {len(own.ids)} of {len(sent[repo])} events.")
            if orders.setdefault(repo, own.ids) != own.ids:
                raise RuntimeError("Two subscribers got different orders.")
            latencies += (at - sent[repo][i] for i, at in zip(own.ids, own.times, strict=True))
        return latencies
