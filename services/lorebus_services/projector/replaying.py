"""Fold a stream from its start. A log with an undo or a pending erasure is read twice."""

import asyncio
from contextlib import aclosing

from lorebus.bus.codec import Message
from lorebus.bus.follow import read_log
from lorebus.bus.link import Link
from lorebus.domain.register import Changes
from lorebus.domain.retractions import Retractions
from lorebus.view.questions import Progress
from lorebus_services.projector.fold import Fold
from lorebus_services.projector.stored_fold import StoredFold
from lorebus_services.projector.view_file import ViewFile

MAX_UNSAVED_EVENTS = 10_000
# A recall takes its turn between two steps.
EVENTS_PER_STEP = 200


async def fill(fresh: StoredFold, link: Link, foresight: Retractions, progress: Progress) -> None:
    """Nobody reads the file before it is whole, so each state is written only once, at the end."""
    await fresh.use(ViewFile.discard)
    fold = fresh.fold = Fold.empty(fresh.fold.repo, foresight)
    saving = asyncio.create_task(fresh.save())
    try:
        async with aclosing(read_log(link, fold.repo)) as batches:
            async for messages, end in batches:
                await _apply_in_steps(fold, messages)
                progress("Replaying the log", min(fold.mark.position, end), end)
                if len(fold.unsaved.log) >= MAX_UNSAVED_EVENTS:
                    await saving
                    saving = asyncio.create_task(fresh.save())
    finally:
        await saving
    if fold.is_outdated:
        await fill(fresh, link, fold.logged.retractions.as_foresight(), progress)
    else:
        progress("Writing the view", 0, 0)
        await fresh.use(lambda file: file.add_states(fold.logged))


async def _apply_in_steps(fold: Fold, messages: list[Message]) -> None:
    for start in range(0, len(messages), EVENTS_PER_STEP):
        fold.apply(messages[start : start + EVENTS_PER_STEP])
        fold.unsaved.changes = Changes()
        await asyncio.sleep(0)


async def refolded(link: Link, repo: str, through: int, progress: Progress) -> Fold:
    fold = Fold.empty(repo, Retractions(is_outdated=True))
    while fold.is_outdated:
        fold = Fold.empty(repo, fold.logged.retractions.as_foresight())
        async with aclosing(read_log(link, repo)) as batches:
            async for messages, _ in batches:
                await _apply_in_steps(fold, [m for m in messages if m.position <= through])
                fold.take_unsaved()
                progress("Replaying the log", fold.mark.position, through)
    return fold
