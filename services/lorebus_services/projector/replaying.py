"""Fold a stream from its start, together with the events that it has lost and a view still holds.

The first reading finds what is lost, restored, undone or erased. If there is any, the log is read
again, knowing those from the start.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing

from msgspec.structs import replace

from lorebus.domain.memory_index import Changes
from lorebus.domain.retractions import Retractions
from lorebus.log.codec import Message
from lorebus.log.follow import read_log
from lorebus.log.link import Link
from lorebus.node_api.questions import ALTERED, Progress
from lorebus_services.projector.fold import Fold
from lorebus_services.projector.losses import Comparison
from lorebus_services.projector.rows import Held, LogRow
from lorebus_services.projector.stored_fold import MAX_UNSAVED_EVENTS, StoredFold
from lorebus_services.projector.view_file import ViewFile

# A recall takes its turn between two steps.
EVENTS_PER_STEP = 200

# Runs a function, in a thread, on the events that must not be lost.
WithHeld = Callable[[Callable[[Iterator[Held]], None]], Awaitable[None]]


async def fill(
    fresh: StoredFold,
    link: Link,
    with_held: WithHeld,
    foresight: Retractions,
    progress: Progress,
    through: int | None = None,
) -> None:
    """Nobody reads the file before it is whole, so each state is written only once, at the end."""
    comparison, lost = Comparison(), list[Held]()
    await with_held(comparison.expect)
    reading = _Reading(fresh, link, progress, through)
    first = await reading.fold(foresight, [], set(), comparison.see)
    if not comparison.is_whole:
        retractions = first.logged.retractions.copy()
        await with_held(lambda held: lost.extend(comparison.lost_among(held, retractions)))
    fold, due, altered = first, [*lost], comparison.altered(lost)
    due += [each for each in first.late or () if each.message.position not in altered]
    is_due = bool(due)
    while is_due or fold.is_outdated or reading.undos != list(fold.logged.retractions.undos):
        known = fold.logged.retractions.as_foresight()
        known.undos = {each: known.undos[each] for each in reading.undos}
        fold, is_due = await reading.fold(known, due, altered, lambda _: None), False
    if fold.counts.total() - len(fold.lost) < first.counts.total():
        # The log lost messages between two readings, so the comparison is out of date.
        return await fill(fresh, link, with_held, foresight, progress, through)
    fold.late = None
    progress("Writing the view", 0, 0)
    return await fresh.use(lambda file: file.add_states(fold.logged))


class _Reading:
    """Each reading ends where the first one did."""

    def __init__(
        self, fresh: StoredFold, link: Link, progress: Progress, through: int | None
    ) -> None:
        self._fresh, self._link, self._progress = fresh, link, progress
        self._through = through
        # The undoing events of the last reading, in its order, which decides what they undo.
        self.undos: list[str] = []

    async def fold(
        self,
        foresight: Retractions,
        due: list[Held],
        altered: set[int],
        see: Callable[[list[LogRow]], None],
    ) -> Fold:
        fresh = self._fresh
        await fresh.use(ViewFile.discard)
        fold = fresh.fold = Fold.empty(fresh.fold.repo, foresight)
        fold.late, undos = [], list[LogRow]()
        fold.expect(due)
        saving = asyncio.create_task(fresh.save())

        async def step(rows: list[LogRow]) -> None:
            nonlocal saving
            for row in (each for each in rows if each.position in altered and not each.lost):
                row.problem = ALTERED
            see(rows)
            undos.extend(e for e in rows if e.type == "events-undone" and e.disposition != "repeat")
            fold.unsaved.changes = Changes()
            if len(fold.unsaved.log) >= MAX_UNSAVED_EVENTS:
                await saving
                saving = asyncio.create_task(fresh.save())
            await asyncio.sleep(0)

        try:
            async with aclosing(read_log(self._link, fold.repo)) as batches:
                async for messages, end in batches:
                    for some in self._steps(messages, altered):
                        await step(fold.apply(some))
                    self._progress("Replaying the log", min(fold.mark.position, end), end)
            while (rows := fold.apply_due(EVENTS_PER_STEP)) is not None:
                await step(rows)
        finally:
            await saving
        self._through = fold.mark.position
        self.undos = [each.id for each in undos if each.id in fold.logged.retractions.undos]
        return fold

    def _steps(self, messages: list[Message], altered: set[int]) -> Iterator[list[Message]]:
        wanted = [
            replace(each, data=b"") if each.position in altered else each
            for each in messages
            if self._through is None or each.position <= self._through
        ]
        for start in range(0, len(wanted), EVENTS_PER_STEP):
            yield wanted[start : start + EVENTS_PER_STEP]
