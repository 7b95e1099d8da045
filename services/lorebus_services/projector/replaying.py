"""Fold a stream from its start. A log with an undo or a pending erasure is read twice."""

from contextlib import aclosing

from lorebus.bus.follow import read_log
from lorebus.bus.link import Link
from lorebus.domain.retractions import Retractions
from lorebus.view.questions import Progress
from lorebus_services.projector.fold import Fold
from lorebus_services.projector.stored_fold import StoredFold
from lorebus_services.projector.view_file import ViewFile

MAX_UNSAVED_EVENTS = 5_000


async def fill(fresh: StoredFold, link: Link, foresight: Retractions, progress: Progress) -> None:
    await fresh.use(ViewFile.discard)
    fold = fresh.fold = Fold.empty(fresh.fold.repo, foresight)
    async with aclosing(read_log(link, fold.repo)) as batches:
        async for messages, end in batches:
            fold.apply(messages)
            progress("Replaying the log", min(fold.mark.position, end), end)
            if len(fold.unsaved.log) >= MAX_UNSAVED_EVENTS:
                await fresh.save()
    if fold.is_outdated:
        await fill(fresh, link, fold.logged.retractions.as_foresight(), progress)


async def refolded(link: Link, repo: str, through: int, progress: Progress) -> Fold:
    fold = Fold.empty(repo, Retractions(is_outdated=True))
    while fold.is_outdated:
        fold = Fold.empty(repo, fold.logged.retractions.as_foresight())
        async with aclosing(read_log(link, repo)) as batches:
            async for messages, _ in batches:
                fold.apply(each for each in messages if each.position <= through)
                fold.take_unsaved()
                progress("Replaying the log", fold.mark.position, through)
    return fold
