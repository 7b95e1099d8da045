"""Route each question to the part of the node that can answer it."""

import asyncio
import logging
import os
import time
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import TypeVar, cast

from lorebus.base.home import Home
from lorebus.base.version import build
from lorebus.domain.commands import Recompare, Stamp
from lorebus.domain.decide import decide_fact
from lorebus.domain.events import Event, SessionReported
from lorebus.domain.state import RevisionRef
from lorebus.errors import LorebusError
from lorebus.log.codec import encode, read_event
from lorebus.log.link import Bus
from lorebus.log.membership import MemberFolder
from lorebus.log.publisher import Publisher
from lorebus.node_api.protocol import Progress, Question
from lorebus.node_api.questions import AnyQuestion, RepoQuestion
from lorebus.node_api.questions.background import Learn, Record, SendOutbox
from lorebus.node_api.questions.log import CompleteErasures, LogFilter, TakeSnapshots
from lorebus.node_api.questions.lookup import (
    ListCitedPaths,
    ListConflicts,
    ListEnforced,
    ListForgotten,
    Lookup,
)
from lorebus.node_api.questions.search import Compare, Comparison, Cosines, Probe, Search, WarmUp
from lorebus.node_api.questions.status import (
    GetNodeInfo,
    GetSyncStatus,
    ListRepositories,
    LoadModels,
    NodeInfo,
)
from lorebus_services.node.answers import answer_about
from lorebus_services.node.learner import Learner
from lorebus_services.node.local_server import LocalServer
from lorebus_services.node.outbox_sender import OutboxSender
from lorebus_services.node.purge import Eraser, remove_vectors
from lorebus_services.node.recorder import Needs, Recorder
from lorebus_services.node.session_reports import SessionReports
from lorebus_services.node.snapshot_sources import SnapshotSources
from lorebus_services.projector import log_copy
from lorebus_services.projector.projector import Projector
from lorebus_services.search.models.model import Model
from lorebus_services.search.searcher import Searcher

# Before one answer. The rest wait for the next questions.
MAX_COMPARED = 32

PRUNE_SECONDS = 60.0
LATENCY_BOUNDS_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)

T = TypeVar("T")

log = logging.getLogger(__name__)


class Node:
    def __init__(self, home: Home, server: LocalServer, bus: Bus, model: Model) -> None:
        self._home, self._server, self._model = home, server, model
        self._projector = Projector(home, bus, partial(remove_vectors, home), self._drop_searcher)
        self.projections = self._projector.projections
        self._searchers: defaultdict[str, Searcher] = defaultdict(lambda: Searcher(model))
        self.publisher = Publisher(home, server.address, self._send_outbox)
        self._outbox_sender = OutboxSender(home, self._projector, self.publisher)
        self._eraser = Eraser(home, self._projector, bus)
        self._recorder = Recorder(self._publish, SessionReports(self._logged_reports))
        self._snapshot_sources = SnapshotSources(home, self._projector, bus, self._recorder.settle)
        self._learner = Learner(home)
        self._pruned_at = 0.0
        self.counters = Counters()
        self.asked_at, self._answering = time.monotonic(), 0

    async def ask(self, question: Question[T]) -> T:
        """Answer the agents' adapter, which lives in this process."""
        return cast(T, await self.answer(cast(AnyQuestion, question), _unseen))

    async def answer(self, question: AnyQuestion, progress: Progress) -> object:
        began = time.monotonic()
        self._answering += 1
        try:
            return await self._route(question, progress)
        finally:
            self.asked_at, self._answering = time.monotonic(), self._answering - 1
            self.counters.note_latency(str(question.__struct_config__.tag), self.asked_at - began)

    @property
    def idle_seconds(self) -> float:
        """How long nobody has asked. A node that delivers writes, or learns, is never idle."""
        is_busy = self._answering or self._outbox_sender.is_busy or self._learner.is_busy
        return 0 if is_busy else time.monotonic() - self.asked_at

    def waiting_for(self) -> list[str]:
        """List what keeps it from being ready: its server, or a team's log that it is behind."""
        views = self.projections
        joined = (folder.repo for folder in MemberFolder.all_in(self._home))
        behind = [repo for repo in joined if not (repo in views and views[repo].is_caught_up)]
        return ([] if self._server.is_up else ["nats-server"]) + behind

    async def _route(self, question: AnyQuestion, progress: Progress) -> object:
        match question:
            case CompleteErasures(repo=repo):
                return await self._eraser.sweep(repo, progress)
            case TakeSnapshots():
                return await self._snapshot_sources.snapshots(question, progress)
            case ListRepositories():
                return await self._snapshot_sources.repositories()
            case GetNodeInfo():
                return await self._info()
            case Record():
                await self._record(question)
                return None
            case SendOutbox(repo=repo, wait_seconds=wait_seconds):
                await self._outbox_sender.deliver(repo, wait_seconds)
                return None
            case Cosines(text=text, others=others):
                model = await self._model.get(progress)
                return model and await model.cosines([(text, other) for other in others])
            case Learn():
                return await self._learner.learn(question)
            case LoadModels():
                return await self._model.trouble(progress)
            case _:
                return await self._answer_about_repo(question, progress)

    async def _record(self, question: Record) -> None:
        self.counters.verdicts.update(question.verdicts)
        projection = self.projections.get(question.repo)
        ledger = projection.fold.ledger if projection else None
        self._recorder.add(question.repo, question.events, ledger)
        if question.sends_all:
            await self._recorder.settle(question.repo)

    async def _logged_reports(self, repo: str, wanted: LogFilter) -> list[SessionReported]:
        with suppress(LorebusError):  # At worst, a use counts twice.
            async with self._projector.using(repo) as projection:
                read = partial(log_copy.messages, wanted=wanted)
                events = (read_event(m.data) for m in await projection.read_file(read, _unseen))
                return [each for each in events if isinstance(each, SessionReported)]
        return []

    async def _answer_about_repo(self, question: RepoQuestion, progress: Progress) -> object:
        if isinstance(question, WarmUp | Compare) or (
            isinstance(question, Search) and question.query
        ):
            self._model.begin()  # While the view opens.
        await self._recorder.settle(question.repo, _needs(question))
        answer = await self._from_view(question, progress)
        if isinstance(question, Search | ListConflicts):
            overdue = await self._overdue_conflicts(question.repo, question.now, progress)
            if await self._publish(question.repo, overdue):
                return await self._from_view(question, progress)
        return answer

    async def _from_view(self, question: RepoQuestion, progress: Progress) -> object:
        async with self._projector.using(question.repo) as projection:
            searcher = self._searchers[question.repo]
            return await answer_about(projection, searcher, question, progress)

    async def _overdue_conflicts(self, repo: str, now: datetime, progress: Progress) -> list[Event]:
        """Compare the memories that their writers could not: over plain NATS, or with no view.

        There is no checkout here to show that a merge is safe, so this only raises conflicts.
        Nothing records that it was done. A later node does it again, and finds the same ids.
        """
        projection = self.projections.get(repo)
        if not (sides := projection and projection.fold.logged.take_uncompared(now, MAX_COMPARED)):
            return []
        probes = tuple(Probe.of_stored(memory.id, revision) for memory, revision in sides)
        comparison = cast(Comparison, await self._from_view(Compare(repo, now, probes), progress))
        stamp, events = Stamp(id="", at=now, repo=repo, agent="node"), list[Event]()
        for (memory, revision), near in zip(sides, comparison.related, strict=True):
            command = Recompare(RevisionRef(memory.id, revision.id))
            events += decide_fact(command, [each.neighbour for each in near], stamp).events
        return events

    async def maintain(self) -> None:
        self._outbox_sender.resume()
        await self.publisher.close_left_teams()
        await self._projector.follow_teams()
        await self._projector.close_idle()
        self._eraser.resume()
        await self._learner.look()
        if time.monotonic() - self._pruned_at > PRUNE_SECONDS:
            self._pruned_at = time.monotonic()
            await asyncio.to_thread(self._projector.snapshots.prune)

    async def stop_learning(self) -> None:
        await self._learner.close()

    async def close(self) -> None:
        await self._recorder.close()
        await self._eraser.close()
        await self._outbox_sender.close()
        await self.publisher.close()
        await self._projector.close()

    async def _send_outbox(self, repo: str, wait_seconds: float) -> None:
        await self._outbox_sender.deliver(repo, wait_seconds)

    def _drop_searcher(self, repo: str) -> None:
        if searcher := self._searchers.pop(repo, None):
            searcher.close()

    async def _info(self) -> NodeInfo:
        return NodeInfo(
            pid=os.getpid(),
            build=build(),
            bus=await self._server.address(),
            bus_pid=self._server.pid,
            bus_version=self._server.program.version,
        )

    async def _publish(self, repo: str, events: Sequence[Event]) -> int:
        """Publish the events that the view lacks, and return how many those were.

        If this fails, a check is made again later; a use is lost.
        """
        applied = self.projections[repo].fold.ledger.event_ids if repo in self.projections else ()
        new = [each for each in events if each.id not in applied]
        try:
            is_offline = self._projector.is_offline(repo)
            await self.publisher.record(repo, list(map(encode, new)), is_offline=is_offline)
        except LorebusError as error:
            log.warning("Could not record %d events: %s", len(new), error)
        return len(new)


def _needs(question: RepoQuestion) -> Needs:
    """Say what must be published before an answer. No hook's question sends a report early."""
    if isinstance(question, Search):
        return "checks" if question.query or question.paths or question.is_briefing else "renewals"
    if isinstance(question, ListCitedPaths | ListEnforced | ListForgotten | Compare | WarmUp):
        return "checks"
    return "renewals" if isinstance(question, Lookup | GetSyncStatus) else "reports"


def _unseen(*_: object) -> None:
    """Take the progress of work that nobody watches."""


class Counters:
    """Count what the node has done since it started. Only a scrape loads Prometheus."""

    def __init__(self) -> None:
        self.verdicts: Counter[str] = Counter()
        # For each kind of question, how many fell into each bucket, and their time in all.
        self.buckets: defaultdict[str, Counter[int]] = defaultdict(Counter)
        self.seconds: defaultdict[str, float] = defaultdict(float)

    def note_latency(self, question: str, seconds: float) -> None:
        self.buckets[question][bisect_left(LATENCY_BOUNDS_SECONDS, seconds)] += 1
        self.seconds[question] += seconds
