"""Answer the questions about one repository."""

from datetime import UTC, datetime
from functools import partial
from itertools import islice
from typing import assert_never

from msgspec.structs import replace

from lorebus.domain.ledger import Ledger
from lorebus.domain.retractions import fingerprint
from lorebus.domain.state import Entry, MemoryState
from lorebus.node_api import questions
from lorebus.node_api.questions import (
    ConflictSides,
    Cut,
    Progress,
    RepoQuestion,
    SyncStatus,
    ViewStatus,
)
from lorebus_services.projector import log_answers, log_reading
from lorebus_services.projector.fold import Fold
from lorebus_services.projector.projection import Projection
from lorebus_services.projector.rewinding import earlier_fold
from lorebus_services.search.models.model import Model
from lorebus_services.search.neighbours import compare
from lorebus_services.search.searcher import Searcher

MAX_ID_MATCHES = 10


class Answers:
    def __init__(self, projection: Projection, model: Model) -> None:
        self.projection, self._searcher = projection, Searcher(model)

    async def close(self) -> None:
        self._searcher.close()
        await self.projection.close()

    async def to(self, question: RepoQuestion, progress: Progress) -> object:  # noqa: C901
        if isinstance(question, questions.Replay):
            return await log_answers.replay(self.projection, question, progress)
        if isinstance(question, questions.GetSyncStatus):
            return self._standing()
        begun = self._searcher.begin(question) if isinstance(question, questions.Search) else None
        fold = await self._fold_for(question, progress)
        match question:
            case questions.Search():
                found = await self._searcher.search(fold, question, begun, progress)
                return replace(found, standing=self._standing())
            case questions.GetRetractions():
                return fold.logged.retractions.as_foresight()
            case questions.Unseen(event_ids=ids):
                return [each for each in ids if each not in fold.logged.event_ids]
            case questions.Orders(event_ids=ids):
                read = partial(log_reading.orders, event_ids=ids)
                return await self.projection.read_file(read, progress)
            case questions.Compare():
                return await compare(self._searcher, fold, question, progress)
            case questions.ListCitedPaths():
                return (await self._searcher.index_of(fold, progress)).cited_paths()
            case questions.WarmUp():
                await self._searcher.index_of(fold, progress)
                await self._searcher.embed(progress, wait_seconds=0)
                return None
            case questions.ListConflicts(now=now):
                return _disputes(fold.ledger, now)
            case questions.ListMemories():
                return await self._everything(fold, question, progress)
            case questions.Lookup(ids=ids, now=now):
                return [_lookup(fold.ledger, each, now) for each in ids]
            case questions.ReadHistory(memory_id=memory_id):
                return await log_answers.history(self.projection, fold.ledger, memory_id, progress)
            case questions.ReadLog():
                return await log_answers.read_log(self.projection, question, progress)
            case questions.BuildEarlierView(cut=cut):
                return await log_answers.rewind(self.projection, cut, progress)
            case questions.FindErasable(memory_id=memory_id):
                return _doomed(fold.ledger, memory_id)
            case questions.GetViewStatus(now=now):
                return await self._describe(now, progress)
            case _:
                assert_never(question)

    async def _fold_for(self, question: RepoQuestion, progress: Progress) -> Fold:
        fold = await self.projection.current(progress, in_a_hurry=_is_for_a_briefing(question))
        if not isinstance(question, questions.GetViewStatus):
            self.projection.require_read_right()
        return fold

    async def _everything(
        self, fold: Fold, question: questions.ListMemories, progress: Progress
    ) -> list[Entry]:
        now, cut = question.now, question.recorded_by
        if cut is not None and cut.timestamp() <= (fold.mark.recorded_ns or 0) / 10**9:
            fold = await earlier_fold(self.projection, Cut(time=cut), progress)
        ledger, present = fold.ledger, datetime.now(UTC)
        ledger = ledger.with_work_from(present) if cut and cut > present else ledger
        known = ledger.memories
        dead_rules = known.dead_rules(now) if question.dead_rules_too else []
        wanted = known.live(now) + dead_rules if question.live_only else known.values()
        memories = sorted(wanted, key=lambda m: (m.revisions[0].created_at, m.id))
        kept = (m for m in memories if m.id not in ledger.retractions.erased)
        return [ledger.entry(memory, now) for memory in kept]

    def _standing(self) -> SyncStatus:
        return SyncStatus(self.projection.team_state(), len(self.projection.stored.fold.lost))

    async def _describe(self, now: datetime, progress: Progress) -> ViewStatus:
        lag = await self.projection.save_now(progress)
        fold, path = self.projection.stored.fold, self.projection.stored.file.path
        return ViewStatus(
            path=str(path),
            gaps=self.projection.gaps,
            erasure_pending=len(fold.doomed),
            replaced=str(path) if fold.lost else None,
            lost_events=len(fold.lost),
            lag=lag,
            unembedded=self._searcher.backlog,
            position=fold.mark.position,
            events=fold.events,
            set_aside=fold.counts["set-aside"],
            memories=dict(fold.ledger.memories.statuses(now)),
            team=self.projection.team_state(),
        )


def _is_for_a_briefing(question: RepoQuestion) -> bool:
    is_steady = isinstance(question, questions.Search) and question.steady
    return is_steady or isinstance(question, questions.ListCitedPaths)


def _doomed(ledger: Ledger, memory_id: str) -> list[MemoryState]:
    family = {each.id: each for each in ledger.family(memory_id)}
    said = {fingerprint(each.fact) for memory in family.values() for each in memory.revisions}
    twins = (
        memory
        for memory in ledger.memories.values()
        if any(fingerprint(each.fact) in said for each in memory.revisions)
    )
    return list((family | {each.id: each for each in twins}).values())


def _lookup(ledger: Ledger, start: str, now: datetime) -> list[Entry]:
    starting = (each for each in ledger.memories if each.startswith(start))
    ids = [start] if start in ledger.memories else islice(starting, MAX_ID_MATCHES)
    survivors = {memory.id: memory for each in ids if (memory := ledger.survivor(each))}
    return [ledger.entry(memory, now) for memory in survivors.values()]


def _disputes(ledger: Ledger, now: datetime) -> list[ConflictSides]:
    conflicts = sorted(ledger.conflicts.values(), key=lambda each: (each.raised_at, each.id))
    return [
        ConflictSides(
            each, [ledger.entry(ledger.memories[side.memory_id], now) for side in each.sides]
        )
        for each in conflicts
        if ledger.is_open(each, now)
    ]
