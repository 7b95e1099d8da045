"""Fold a log from its start into a new fold, and into a new file if one is given.

`fold_log` is the one loop that does so. The three kinds of rebuild differ only in its source:

* `replay` reads the stream, together with the events that it has lost and the view still holds.
* `rewind` reads the view's copy of the log, up to a cut.
* `recover` reads what a damaged file, or another version's, still gives.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Iterator
from contextlib import aclosing
from functools import partial
from itertools import islice

from msgspec.structs import replace

from lorebus.domain.retractions import Retractions
from lorebus.log.codec import Message, survives, trimmed_event
from lorebus.log.follow import read_log
from lorebus.log.link import Link
from lorebus.node_api.protocol import Progress
from lorebus.node_api.questions.log import ALTERED, Cut
from lorebus_services.projector import log_copy
from lorebus_services.projector.amendment import amend
from lorebus_services.projector.fold import Fold
from lorebus_services.projector.rows import IN_HISTORY, KEPT, HeldEvent, LogRow
from lorebus_services.projector.view_file import ViewDamaged, ViewFile

MAX_UNSAVED_EVENTS = 10_000
# A recall takes its turn between two steps.
EVENTS_PER_STEP = 200

Steps = AsyncGenerator[list[LogRow]]
# Applies a whole log to an empty fold, and yields the rows of each step.
Source = Callable[[Fold], Steps]
# Runs a function, in a thread, on the events that must not be lost.
WithHeld = Callable[[Callable[[Iterator[HeldEvent]], None]], Awaitable[None]]


async def fold_log(
    repo: str, source: Source, known: Retractions, target: ViewFile | None, progress: Progress
) -> Fold:
    """Fold the source. If it has erasures or undos that came too late, amend it or fold it again.

    Nobody reads the target before it is whole, so a state is written only at its death or the end.
    """
    while True:
        fold = Fold.empty(repo, known)
        undo_ids = await _one_pass(fold, source, target)
        retractions = fold.logged.retractions
        if undo_ids != list(retractions.undos):  # Their order decides what they undo.
            retractions.require_replay()
        if target and not retractions.needs_replay:
            progress("Writing the view", 0, 0)
            await target.use(_saving(fold))
            await target.use(ViewFile.end_bulk)
            if fold.is_outdated:
                await target.in_turn(partial(amend, target, fold))
        if not fold.is_outdated:
            return fold
        known = retractions.for_next_fold()
        known.undos = {each: known.undos[each] for each in undo_ids}


async def _one_pass(fold: Fold, source: Source, target: ViewFile | None) -> list[str]:
    """Write the log's rows while the next are folded. Return the ids of the undoing events."""

    async def write(work: Callable[[ViewFile], None]) -> None:
        if target:
            await target.use(work)

    undos, writing = list[LogRow](), asyncio.create_task(write(ViewFile.begin_bulk))
    try:
        async with aclosing(source(fold)) as steps:
            async for rows in steps:
                undos += (each for each in rows if each.type == "events-undone")
                if len(fold.unsaved.log) >= MAX_UNSAVED_EVENTS:
                    await writing
                    writing = asyncio.create_task(write(_saving(fold, live_too=False)))
                await asyncio.sleep(0)
    finally:
        await writing
    applied = (each.id for each in undos if each.id and each.disposition in IN_HISTORY)
    return [each for each in applied if each in fold.logged.retractions.undos]


def _saving(fold: Fold, *, live_too: bool = True) -> Callable[[ViewFile], None]:
    return partial(ViewFile.commit, commit=fold.take_unsaved(live_too=live_too))


async def replay(
    link: Link,
    repo: str,
    with_held: WithHeld | None,
    known: Retractions,
    target: ViewFile | None,
    progress: Progress,
    through: int | None = None,
) -> Fold:
    """Fold the stream, up to a position if one is given, with the held events that it lacks."""
    while True:
        stream = _Stream(link, with_held, progress, through)
        fold = await fold_log(repo, stream.steps, known, target, progress)
        # With fewer, the log lost messages between two passes, so the comparison is out of date.
        if fold.counts.total() - len(fold.lost) >= (stream.first_count or 0):
            return fold


async def rewind(
    file: ViewFile, cut: Cut, undos: list[Message], target: ViewFile | None, progress: Progress
) -> Fold:
    """Fold up to the cut. Knowing its `undos` from the start, one pass is enough."""

    async def steps(fold: Fold) -> Steps:
        after_ns: int | None = 0
        while after_ns is not None:
            progress("Reading the history", fold.counts.total(), total)
            page = await file.use(
                partial(log_copy.page, wanted=log_copy.within(cut), after_ns=after_ns)
            )
            after_ns = page.next_ns
            yield await asyncio.to_thread(fold.apply_logged, [each.message for each in page.rows])

    total, only_undos = await file.use(log_copy.length), Fold.empty(file.repo)
    only_undos.apply_logged(undos)
    known = Retractions(undos=only_undos.logged.retractions.undos)
    return await fold_log(file.repo, steps, known, target, progress)


async def recover(file: ViewFile) -> Fold:
    """Replace the file by a new one with the same events. The caller must hold its turn."""

    async def steps(fold: Fold) -> Steps:
        fold.mark, held = await asyncio.to_thread(file.mark), file.held()
        yield fold.apply_held([])  # The mark is saved even if no event is left.
        while some := await asyncio.to_thread(lambda: list(islice(held, MAX_UNSAVED_EVENTS))):
            yield await asyncio.to_thread(fold.apply_held, some)

    await asyncio.to_thread(file.close, checkpoint=False)
    if not file.path.exists():
        raise ViewDamaged("it is gone")
    async with file.draft(".refold") as draft:
        await fold_log(file.repo, steps, Retractions(), draft, lambda *_: None)
        await asyncio.to_thread(file.take_over, draft)
    return await asyncio.to_thread(file.load)


class _Stream:
    """The source of a replay. Each pass ends where the first one did.

    The first pass finds the events that are lost, or were restored after their place. If there
    are any, it outdates its fold, and the next pass folds them in their place.
    """

    def __init__(
        self, link: Link, with_held: WithHeld | None, progress: Progress, through: int | None
    ) -> None:
        self._link, self._with_held, self._progress = link, with_held, progress
        self._through, self._losses = through, _LossFinder()
        self._due: list[HeldEvent] = []
        # The positions of the messages that have a lost event's id, and say something else.
        self._altered: set[int] = set()
        self.first_count: int | None = None

    async def steps(self, fold: Fold) -> Steps:
        if self.first_count is None and self._with_held:
            await self._with_held(self._losses.expect)
        fold.late = []
        fold.expect(self._due)
        async with aclosing(read_log(self._link, fold.repo)) as batches:
            async for messages, end in batches:
                wanted = [
                    replace(each, data=b"") if each.position in self._altered else each
                    for each in messages
                    if self._through is None or each.position <= self._through
                ]
                for start in range(0, len(wanted), EVENTS_PER_STEP):
                    yield self._compared(fold.apply(wanted[start : start + EVENTS_PER_STEP]))
                self._progress("Replaying the log", min(fold.mark.position, end), end)
        while (rows := fold.apply_due(EVENTS_PER_STEP)) is not None:
            yield self._compared(rows)
        self._through, late, fold.late = fold.mark.position, fold.late, None
        if self.first_count is None:
            self.first_count = fold.counts.total()
            await self._find_due(fold.logged.retractions.copy(), late)
            if self._due:
                fold.logged.retractions.require_replay()

    def _compared(self, rows: list[LogRow]) -> list[LogRow]:
        for row in rows if self._altered else ():
            if row.position in self._altered and not row.lost:
                row.problem = ALTERED
        if self.first_count is None and not self._losses.is_whole:
            self._losses.see(rows)
        return rows

    async def _find_due(self, retractions: Retractions, late: list[HeldEvent]) -> None:
        losses, due = self._losses, self._due
        if self._with_held and not losses.is_whole:
            await self._with_held(lambda held: due.extend(losses.lost_among(held, retractions)))
        self._altered = losses.altered(due)
        due += (each for each in late if each.message.position not in self._altered)


class _LossFinder:
    """Find the events that a view holds and the log has lost, by comparing the two.

    An event is lost if no message has its id, or if the first that has it says something else.
    The events of erased memories are not lost: the fold leaves them out.
    """

    def __init__(self) -> None:
        # By event id, until the log shows the same: a hash of its payload, and its `order_ns`.
        self._awaited: dict[str, tuple[int, int]] = {}
        # By event id: the positions of the messages that have its id, if the first one differs.
        self._altered: dict[str, list[int]] = {}
        # By memory id: the old and the new `order_ns` of events that the log now has later.
        self._moved: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)

    def expect(self, events: Iterable[HeldEvent]) -> None:
        for each in events:
            content = _hashed(each.message.data.decode()), each.message.order_ns or 0
            self._awaited.setdefault(each.id, content)

    def see(self, rows: Iterable[LogRow]) -> None:
        """Tick off the expected events that are among these rows of the log."""
        for row in rows:
            if row.id is None or (awaited := self._awaited.get(row.id)) is None:
                continue
            if row.id in self._altered or _hashed(row.payload) != awaited[0]:
                self._altered.setdefault(row.id, []).append(row.position)
            elif row.disposition in KEPT:
                del self._awaited[row.id]
                if row.order_ns > awaited[1] and row.memory_id:
                    self._moved[row.memory_id].append((awaited[1], row.order_ns))

    @property
    def is_whole(self) -> bool:
        return not self._awaited

    def lost_among(
        self, events: Iterable[HeldEvent], retractions: Retractions
    ) -> Iterator[HeldEvent]:
        """Pick the lost ones from the expected events, once the whole log is seen."""
        for each in events:
            data, recorded_ns = each.message.data, each.message.dated_ns
            if self._awaited.pop(each.id, None) and survives(data, recorded_ns, retractions):
                message = replace(each.message, order_ns=self._order_of(each))
                yield replace(each, lost=True, message=message)

    def altered(self, lost: Iterable[HeldEvent]) -> set[int]:
        """Return the positions of the messages that have these events' ids."""
        return {position for each in lost for position in self._altered.get(each.id, ())}

    def _order_of(self, held: HeldEvent) -> int:
        """Place a lost event after its memory's earlier ones, if those were published anew."""
        own = held.message.order_ns or 0
        moves = (move for each in held.memory_ids for move in self._moved.get(each, ()))
        return max([own, *(new + 1 for old, new in moves if old < own)])


def _hashed(payload: str) -> int:
    """Hash what a backup and a restore leave of it: no line breaks, and no uncited words."""
    payload = trimmed_event(payload.encode()).decode()
    return hash(payload.strip().replace("\n", " ").replace("\r", " "))
