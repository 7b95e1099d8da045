"""Route each question to the part of the node that can answer it."""

import asyncio
import logging
import os
import time
from collections.abc import Sequence
from datetime import datetime
from typing import TypeVar, cast

from lorebus.base.home import Home
from lorebus.base.version import build
from lorebus.domain.commands import Recompare, Stamp
from lorebus.domain.decide import decide_fact
from lorebus.domain.events import Event
from lorebus.domain.state import RevisionRef
from lorebus.errors import LorebusError
from lorebus.log.codec import encode
from lorebus.log.link import Bus
from lorebus.log.membership import MemberFolder
from lorebus.log.publisher import Publisher
from lorebus.node_api.questions import (
    AnyQuestion,
    Compare,
    Comparison,
    CompleteErasures,
    Cosines,
    GetNodeInfo,
    ListCitedPaths,
    ListConflicts,
    LoadModels,
    NodeInfo,
    Probe,
    Progress,
    Question,
    Record,
    RepoQuestion,
    Search,
    SendOutbox,
    TakeSnapshots,
    WarmUp,
)
from lorebus_services.node.counters import Counters
from lorebus_services.node.local_server import LocalServer
from lorebus_services.node.outbox_sender import OutboxSender
from lorebus_services.node.purge import Eraser
from lorebus_services.node.recorder import Recorder
from lorebus_services.node.snapshot_sources import SnapshotSources
from lorebus_services.projector.projection import Projection
from lorebus_services.projector.projector import Projector
from lorebus_services.search.heap import trim_heap
from lorebus_services.search.models.model import Model

# Before one answer. The rest wait for the next questions.
MAX_COMPARED = 32

PRUNE_SECONDS = 60.0
# What a question leaves to do, such as saving the view, is done by then.
TRIM_FOR_SECONDS = 10.0

T = TypeVar("T")

log = logging.getLogger(__name__)


# Compare the memories that their writers could not: over plain NATS, or with the view away.
#
# There is no checkout here to show that a merge is safe, so this only raises conflicts. Nothing
# records that it was done. A later node does it again, and finds the same conflict ids.


async def overdue_conflicts(
    projector: Projector, repo: str, now: datetime, progress: Progress
) -> list[Event]:
    sides = projector.take_uncompared(repo, now, MAX_COMPARED)
    if not sides:
        return []
    probes = tuple(Probe.of_stored(memory.id, revision) for memory, revision in sides)
    comparison = cast(Comparison, await projector.answer(Compare(repo, now, probes), progress))
    stamp = Stamp(id="", at=now, repo=repo, agent="node")
    decisions = (
        decide_fact(
            Recompare(RevisionRef(memory.id, revision.id)), [e.neighbour for e in near], stamp
        )
        for (memory, revision), near in zip(sides, comparison.related, strict=True)
    )
    return [event for each in decisions for event in each.events]


class Node:
    def __init__(self, home: Home, server: LocalServer, bus: Bus, model: Model) -> None:
        self._home, self._server, self._model = home, server, model
        self._projector = Projector(home, bus, model)
        self.publisher = Publisher(home, server.address, self._send_outbox)
        self._courier = OutboxSender(home, self._projector, self.publisher)
        self._eraser = Eraser(home, self._projector, bus)
        self._relays = Recorder(self._publish)
        self._surveyor = SnapshotSources(home, self._projector, bus, self._relays.settle)
        self._pruned_at = self._trimmed_at = 0.0
        self.tally = Counters()
        self._asked_at, self._answering = time.monotonic(), 0

    async def ask(self, question: Question[T]) -> T:
        """The view, for the adapter that lives in this process."""
        return cast(T, await self.answer(cast(AnyQuestion, question), lambda *_: None))

    async def answer(self, question: AnyQuestion, progress: Progress) -> object:
        began = time.monotonic()
        self._answering += 1
        try:
            return await self._route(question, progress)
        finally:
            self._asked_at, self._answering = time.monotonic(), self._answering - 1
            self.tally.note_latency(str(question.__struct_config__.tag), self._asked_at - began)

    @property
    def idle_seconds(self) -> float:
        """A node with writes to deliver is never idle."""
        is_busy = self._answering or self._courier.is_busy
        return 0 if is_busy else time.monotonic() - self._asked_at

    def projections(self) -> dict[str, Projection]:
        return self._projector.projections()

    def waiting_for(self) -> list[str]:
        """What keeps it from being ready: its own server, or a team's log that it is behind."""
        views = self._projector.projections()
        joined = (seat.repo for seat in MemberFolder.all_in(self._home))
        behind = [repo for repo in joined if not (repo in views and views[repo].is_level)]
        return ([] if self._server.is_up else ["nats-server"]) + behind

    async def _route(self, question: AnyQuestion, progress: Progress) -> object:
        match question:
            case CompleteErasures(repo=repo):
                return await self._eraser.sweep(repo, progress)
            case TakeSnapshots():
                return await self._surveyor.snapshots(question, progress)
            case GetNodeInfo():
                return await self._hello()
            case Record(repo=repo, events=events, verdicts=verdicts):
                self.tally.verdicts.update(verdicts)
                self._relays.add(repo, events)
                return None
            case SendOutbox(repo=repo, wait_seconds=wait_seconds):
                await self._courier.deliver(repo, wait_seconds)
                return None
            case Cosines(text=text, others=others):
                model = await self._model.get(progress)
                return model and await model.cosines([(text, other) for other in others])
            case LoadModels():
                return await self._model.trouble(progress)
            case _:
                return await self._ask_projector(question, progress)

    async def _ask_projector(self, question: RepoQuestion, progress: Progress) -> object:
        if isinstance(question, WarmUp | Compare) or (
            isinstance(question, Search) and question.query
        ):
            self._model.begin()  # While the view opens.
        await self._relays.settle(question.repo, uses_too=not _is_blind_to_use(question))
        answer = await self._projector.answer(question, progress)
        if isinstance(question, Search | ListConflicts):
            repo = question.repo
            overdue = await overdue_conflicts(self._projector, repo, question.now, progress)
            if await self._publish(repo, overdue):
                return await self._projector.answer(question, progress)
        return answer

    async def keep_house(self) -> None:
        self._courier.look_around()
        await self.publisher.close_left_teams()
        await self._projector.follow_teams()
        await self._projector.close_idle()
        self._eraser.look_around()
        if self._trimmed_at < self._asked_at + TRIM_FOR_SECONDS:
            self._trimmed_at = time.monotonic()
            await asyncio.to_thread(trim_heap)
        if time.monotonic() - self._pruned_at > PRUNE_SECONDS:
            self._pruned_at = time.monotonic()
            await asyncio.to_thread(self._projector.snapshots.prune)

    async def close(self) -> None:
        await self._relays.close()
        await self._eraser.close()
        await self._courier.close()
        await self.publisher.close()
        await self._projector.close()

    async def _send_outbox(self, repo: str, wait_seconds: float) -> None:
        await self._courier.deliver(repo, wait_seconds)

    async def _hello(self) -> NodeInfo:
        return NodeInfo(
            pid=os.getpid(),
            build=build(),
            bus=await self._server.address(),
            bus_pid=self._server.pid,
            bus_version=self._server.program.version,
        )

    async def _publish(self, repo: str, events: Sequence[Event]) -> int:
        """Return how many were new. If this fails, a check is made again later; a use is lost."""
        new = [each for each in events if not self._projector.has_applied(repo, each.id)]
        try:
            is_offline = self._projector.is_offline(repo)
            await self.publisher.record(repo, list(map(encode, new)), is_offline=is_offline)
        except LorebusError as error:
            log.warning("Could not record %d events: %s", len(new), error)
        return len(new)


def _is_blind_to_use(question: RepoQuestion) -> bool:
    if isinstance(question, Search):
        return bool(question.query or question.paths or question.steady)
    return isinstance(question, ListCitedPaths | Compare)
