"""The state of an earlier moment, folded from the view's own copy of the log."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from lorebus.domain.retractions import Retractions
from lorebus.log.codec import Message
from lorebus.node_api.questions import Cut, Progress
from lorebus_services.projector import log_reading
from lorebus_services.projector.fold import Fold
from lorebus_services.projector.projection import Projection
from lorebus_services.projector.stored_fold import StoredFold
from lorebus_services.projector.view_file import ViewFile

_EXTENT = f"""
    SELECT count(*) FILTER (NOT kept), count(*) FILTER (kept), max(position) FILTER (kept),
           max(recorded_ns) FILTER (kept)
    FROM (
        SELECT position, recorded_ns, coalesce(
            position <= $position::UBIGINT,
            {log_reading.DATED_NS} // 1000 <= epoch_us($time::TIMESTAMPTZ)
        ) AS kept
        FROM log WHERE disposition IN {log_reading.FOLDABLE}
    )
"""
_LOST = "SELECT count(*), max(order_ns) FROM log WHERE lost"


class Extent(NamedTuple):
    """Which of a log's messages a cut keeps. Cuts that keep the same ones have the same key."""

    key: str
    is_whole: bool


def extent_of(file: ViewFile, cut: Cut | None) -> Extent:
    """Of two cuts one keeps all that the other does, unless their last messages differ."""
    version, *end = file.run("SELECT format, position, recorded_ns FROM mark")[0]
    version += f" {file.run(_LOST)[0]}"
    if cut is not None:
        left_out, *kept = file.run(_EXTENT, {"time": cut.time, "position": cut.position})[0]
        if left_out:
            return Extent(f"{version} {kept}", is_whole=False)
    return Extent(f"{version} {end}", is_whole=True)


async def earlier_fold(projection: Projection, cut: Cut, progress: Progress) -> Fold:
    fold = await _start(projection, cut, progress)
    async for messages in _batches(projection, cut, progress):
        await asyncio.to_thread(fold.apply_logged, messages)
        fold.take_unsaved()
    return fold


async def write_earlier(projection: Projection, cut: Cut, path: Path, progress: Progress) -> Fold:
    """The file is closed afterwards, and appears only once it is whole."""
    fold = await _start(projection, cut, progress)
    earlier = StoredFold(path.with_name(f"{path.name}.{id(fold)}.partial"), fold.repo)
    earlier.fold = fold
    try:
        async for messages in _batches(projection, cut, progress):
            await asyncio.to_thread(fold.apply_logged, messages)
            await earlier.save()
        when = cut.time or await projection.stored.use(
            partial(log_reading.time_at, position=cut.position or 0)
        )
        await earlier.use(lambda file: file.run("UPDATE mark SET as_of = ?", [when]))
        await earlier.use(ViewFile(path, fold.repo).take_over)
    finally:
        await earlier.use(ViewFile.discard)
    return fold


async def _start(projection: Projection, cut: Cut, progress: Progress) -> Fold:
    """It knows the undoing events of the cut from the start, so that one pass is enough."""
    undoing = replace(log_reading.within(cut), types=("events-undone",))
    scout = Fold.empty(projection.stored.fold.repo)
    undos = await projection.read_file(partial(log_reading.messages, wanted=undoing), progress)
    scout.apply_logged(undos)
    return Fold.empty(scout.repo, Retractions(undos=scout.logged.retractions.undos))


async def _batches(
    projection: Projection, cut: Cut, progress: Progress
) -> AsyncIterator[list[Message]]:
    read = partial(log_reading.page, wanted=log_reading.within(cut))
    after_ns: int | None = 0
    done, total = 0, projection.stored.fold.counts.total()
    while after_ns is not None:
        progress("Reading the history", done, total)
        page = await projection.stored.use(partial(read, after_ns=after_ns))
        after_ns, done = page.next_ns, done + log_reading.ROWS_PER_PAGE
        yield [each.message for each in page.rows]
