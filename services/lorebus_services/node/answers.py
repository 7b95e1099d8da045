"""Answer the questions about one repository, from its projection and its search index."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import assert_never

from msgspec.structs import replace

from lorebus.base.files import kept
from lorebus.checkout.anchors.disk import Version, version_of
from lorebus.domain.ledger import Ledger
from lorebus.domain.overlay import NO_OVERLAY, OverlaidLedger, Overlay
from lorebus.domain.packing import digest
from lorebus.domain.retractions import fingerprint
from lorebus.domain.state import Entry, MemoryState
from lorebus.errors import DiskTrouble, Unavailable
from lorebus.log.codec import Message
from lorebus.node_api.protocol import Progress
from lorebus.node_api.questions import InACheckout, RepoQuestion
from lorebus.node_api.questions.log import (
    BuildEarlierView,
    Cut,
    FindErasable,
    GetEventOrders,
    GetRetractions,
    LogFilter,
    LogPage,
    ReadHistory,
    ReadLog,
    Replay,
    Replayed,
    Unseen,
)
from lorebus.node_api.questions.lookup import (
    ConflictSides,
    ListCitedPaths,
    ListConflicts,
    ListEnforced,
    ListFamilies,
    ListForgotten,
    ListMemories,
    Lookup,
)
from lorebus.node_api.questions.search import KEYWORD_ONLY, Compare, Search, WarmUp
from lorebus.node_api.questions.status import GetSyncStatus, GetViewStatus, SyncStatus, ViewStatus
from lorebus_services.projector import log_copy
from lorebus_services.projector.fold import Fold
from lorebus_services.projector.projection import Projection
from lorebus_services.projector.rows import IN_HISTORY
from lorebus_services.projector.view_file import ViewFile
from lorebus_services.search.neighbours import begin_comparing, compare
from lorebus_services.search.searcher import Searcher

MAX_ID_MATCHES = 10
MAX_KEPT_OVERLAYS = 8


async def answer_about(  # noqa: C901
    projection: Projection, searcher: Searcher, question: RepoQuestion, progress: Progress
) -> object:
    if isinstance(question, Replay):
        return await _replay(projection, question, progress)
    overlay = _overlay_of(question)
    if isinstance(question, GetSyncStatus):
        return _sync_status(projection, overlay)
    if isinstance(question, ListForgotten):
        projection.require_read_right()
        ledger = projection.fold.ledger
        lost = ledger.forgotten_by_others(question.author, set(question.but))
        return [each for each in lost if each.id not in ledger.retractions.erased]
    if isinstance(question, Compare):
        begin_comparing(searcher.model.loaded, question)
    begun = searcher.begin(question) if isinstance(question, Search) else None
    fold = await projection.current(progress, in_a_hurry=_is_for_a_briefing(question))
    if isinstance(question, GetViewStatus):
        return await _view_status(projection, searcher, overlay, question.now, progress)
    projection.require_read_right()
    here = OverlaidLedger(fold.ledger, overlay)
    match question:
        case Search():
            found = await searcher.search(fold, question, begun, progress, overlay)
            if question.is_briefing and await searcher.model.is_missing():
                found = replace(found, notice=f"{KEYWORD_ONLY}.")
            return replace(found, sync=_sync_status(projection, overlay))
        case Compare():
            return await compare(searcher, fold, question, progress, overlay)
        case ListCitedPaths():
            return (await searcher.index_of(fold, progress, overlay)).cited_paths()
        case WarmUp():
            await searcher.index_of(fold, progress)
            await searcher.embed(progress, wait_seconds=0)
            return None
        case ListMemories():
            return await _memories(projection, overlay, question, progress)
        case ListEnforced(now=now):
            rules = here.among(fold.ledger.memories.enforced(now), hidden_too=False)
            return [here.entry(each, now) for each in rules if each.revisions[-1].is_enforced]
        case ListConflicts(now=now):
            return _conflicts(here, now)
        case Lookup(ids=ids, now=now):
            return [_lookup(here, each, now, is_exact=question.is_exact) for each in ids]
        case ListFamilies(memory_ids=ids):
            family = (each for memory_id in ids for each in fold.ledger.family(memory_id))
            return [each for each in family if each.id not in fold.ledger.retractions.erased]
        case FindErasable(memory_id=memory_id):
            return _erasable(fold.ledger, memory_id)
        case GetRetractions():
            return fold.logged.retractions.for_next_fold()
        case Unseen(event_ids=ids):
            return [each for each in ids if each not in fold.logged.event_ids]
        case GetEventOrders(event_ids=ids):
            return await projection.read_file(partial(log_copy.orders, event_ids=ids), progress)
        case ReadHistory(memory_id=memory_id):
            return await _history(projection, fold.ledger, memory_id, progress)
        case ReadLog():
            return await projection.read_file(partial(_log_page, question), progress)
        case BuildEarlierView(cut=cut):
            return await _earlier_view(projection, cut, progress)
        case _:
            assert_never(question)


def _overlay_of(question: RepoQuestion) -> Overlay:
    """Load the shared folder that the question names, as its checkout has read it."""
    if isinstance(question, InACheckout) and question.overlay:
        return _read_overlay(question.overlay, version_of(question.overlay))
    return NO_OVERLAY


@lru_cache(MAX_KEPT_OVERLAYS)
def _read_overlay(path: str, version: Version | None) -> Overlay:
    return kept(Path(path), Overlay) or NO_OVERLAY


async def _memories(
    projection: Projection, overlay: Overlay, question: ListMemories, progress: Progress
) -> list[Entry]:
    fold, now, cut = projection.fold, question.now, question.recorded_by
    if cut is not None and cut.timestamp() <= (fold.mark.recorded_ns or 0) / 10**9:
        fold, overlay = await projection.rewind(Cut(time=cut), progress), NO_OVERLAY
    ledger, present = fold.ledger, datetime.now(UTC)
    ledger = ledger.with_work_from(present) if cut and cut > present else ledger
    known = ledger.memories
    dead_rules = known.dead_rules(now) if question.dead_rules_too else []
    wanted = known.live(now) + dead_rules if question.live_only else known.values()
    here = OverlaidLedger(ledger, overlay)
    if overlay is not NO_OVERLAY:
        wanted = here.among(wanted, hidden_too=not question.live_only)
    memories = sorted(wanted, key=lambda m: (m.revisions[0].created_at, m.id))
    return [here.entry(each, now) for each in memories if each.id not in ledger.retractions.erased]


def _sync_status(projection: Projection, overlay: Overlay) -> SyncStatus:
    return SyncStatus(projection.team_state(), len(projection.fold.lost), overlay.mistakes)


async def _view_status(
    projection: Projection, searcher: Searcher, overlay: Overlay, now: datetime, progress: Progress
) -> ViewStatus:
    with suppress(DiskTrouble):  # What cannot be saved shows as lag.
        await projection.read_file(lambda _: None, progress)
    fold, path = projection.fold, projection.file.path
    return ViewStatus(
        path=str(path),
        gaps=projection.gaps,
        erasure_pending=len(fold.to_delete),
        replaced=str(path) if fold.lost else None,
        lost_events=len(fold.lost),
        lag=len(fold.unsaved.log),
        unembedded=searcher.backlog,
        position=fold.mark.position,
        events=fold.events,
        set_aside=fold.counts["set-aside"],
        memories=dict(OverlaidLedger(fold.ledger, overlay).statuses(now)),
        team=projection.team_state(),
    )


def _is_for_a_briefing(question: RepoQuestion) -> bool:
    is_briefing = isinstance(question, Search) and question.is_briefing
    return is_briefing or isinstance(question, ListCitedPaths | ListEnforced)


def _erasable(ledger: Ledger, memory_id: str) -> list[MemoryState]:
    """List the memory, those merged with it, and any other that says the same."""
    family = {each.id: each for each in ledger.family(memory_id)}
    said = {fingerprint(each.fact) for memory in family.values() for each in memory.revisions}
    same_words = (
        memory
        for memory in ledger.with_words(sorted(said))
        if any(fingerprint(each.fact) in said for each in memory.revisions)
    )
    return list((family | {each.id: each for each in same_words}).values())


def _lookup(ledger: OverlaidLedger, start: str, now: datetime, *, is_exact: bool) -> list[Entry]:
    known = chain(ledger.logged.memories, ledger.overlay.by_id) if not is_exact else ()
    starting = (each for each in known if each.startswith(start))
    ids = [start] if ledger.get(start) else islice(starting, MAX_ID_MATCHES)
    survivors = {memory.id: memory for each in ids if (memory := ledger.survivor(each))}
    return [ledger.entry(memory, now) for memory in survivors.values()]


def _conflicts(ledger: OverlaidLedger, now: datetime) -> list[ConflictSides]:
    conflicts = sorted(ledger.logged.conflicts.values(), key=lambda each: (each.raised_at, each.id))
    return [
        ConflictSides(
            each,
            [ledger.entry(side[0], now) for side in filter(None, map(ledger.find, each.sides))],
        )
        for each in conflicts
        if ledger.is_open(each, now)
    ]


async def _history(
    projection: Projection, ledger: Ledger, memory_id: str, progress: Progress
) -> list[Message]:
    ids = tuple(each.id for each in ledger.family(memory_id)) or (memory_id,)
    wanted = LogFilter(memory_ids=ids, dispositions=IN_HISTORY)
    own = await projection.read_file(partial(log_copy.messages, wanted=wanted), progress)
    if not ledger.retractions.undos:
        return own
    return await projection.file.use(partial(log_copy.with_undos, own=own))


def _log_page(question: ReadLog, file: ViewFile) -> LogPage:
    if question.after_ns is not None:
        return log_copy.page(file, question.wanted, question.after_ns)
    return LogPage(log_copy.logged(file, question.wanted, question.limit), file.mark().position)


async def _replay(projection: Projection, question: Replay, progress: Progress) -> Replayed:
    if not question.verify:
        return await _summary(await projection.replay(progress, drop_lost=question.drop_lost))
    live = await projection.current(progress)
    through = live.mark.position
    live_digest = (await _summary(live)).digest
    again = await _summary(await projection.refold(through, progress))
    matches = live_digest == again.digest and not again.lost_events
    return replace(again, live_digest=live_digest, matches=matches)


async def _earlier_view(projection: Projection, cut: Cut, progress: Progress) -> Replayed:
    """Write it beside the live view and under its name, where an erasure finds it."""
    when = f"{cut.time:%Y%m%dT%H%M%S}Z" if cut.time else cut.position
    path = projection.file.path.with_suffix(f".until-{when}.duckdb")
    before, erasures = projection.fold, projection.fold.erasures
    earlier = await projection.rewind(cut, progress, path)
    if before.is_outdated or projection.fold.erasures != erasures:
        path.unlink(missing_ok=True)
        raise Unavailable("An erasure or an undo came between.\nTry again in a moment.")
    return replace(await _summary(earlier), path=str(path))


async def _summary(fold: Fold) -> Replayed:
    events, set_aside, lost = fold.events, fold.counts["set-aside"], len(fold.lost)
    state = fold.logged.memories.as_kept(), list(fold.logged.conflicts.values())
    return Replayed(events, await asyncio.to_thread(digest, *state), set_aside, lost_events=lost)
