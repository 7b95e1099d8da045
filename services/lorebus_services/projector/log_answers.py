"""Answer the questions about one repository's log, as against its present state."""

import asyncio
from functools import partial

from msgspec.structs import replace

from lorebus.domain.ledger import Ledger, digest
from lorebus.errors import Unavailable
from lorebus.log.codec import Message
from lorebus.node_api.questions import Cut, LogFilter, LogPage, Progress, ReadLog, Replay, Replayed
from lorebus_services.projector import log_reading
from lorebus_services.projector.fold import Fold
from lorebus_services.projector.projection import Projection
from lorebus_services.projector.rewinding import write_earlier
from lorebus_services.projector.view_file import ViewFile


async def replay(projection: Projection, question: Replay, progress: Progress) -> Replayed:
    if not question.verify:
        return await _summary(await projection.replay(progress, drop_lost=question.drop_lost))
    live = await projection.current(progress)
    through = live.mark.position
    live_digest = (await _summary(live)).digest
    again = await _summary(await projection.refold(through, progress))
    matches = live_digest == again.digest and not again.lost_events
    return replace(again, live_digest=live_digest, matches=matches)


async def rewind(projection: Projection, cut: Cut, progress: Progress) -> Replayed:
    """The file lies beside the live view, under its name, where an erasure finds it."""
    when = f"{cut.time:%Y%m%dT%H%M%S}Z" if cut.time else cut.position
    path = projection.stored.file.path.with_suffix(f".until-{when}.duckdb")
    before = projection.stored.fold
    erasures = len(before.logged.retractions.tombstones)
    earlier = await write_earlier(projection, cut, path, progress)
    if before.is_outdated or len(projection.stored.fold.logged.retractions.tombstones) != erasures:
        path.unlink(missing_ok=True)
        raise Unavailable("An erasure or an undo came between.\nTry again in a moment.")
    return replace(await _summary(earlier), path=str(path))


async def history(
    projection: Projection, ledger: Ledger, memory_id: str, progress: Progress
) -> list[Message]:
    ids = tuple(each.id for each in ledger.family(memory_id)) or (memory_id,)
    wanted = LogFilter(memory_ids=ids, dispositions=log_reading.IN_HISTORY)
    own = await projection.read_file(partial(log_reading.messages, wanted=wanted), progress)
    if not ledger.retractions.undos:
        return own
    return await projection.stored.use(partial(log_reading.with_undos, own=own))


async def read_log(projection: Projection, question: ReadLog, progress: Progress) -> LogPage:
    def read(file: ViewFile) -> LogPage:
        if question.after_ns is not None:
            return log_reading.page(file, question.wanted, question.after_ns)
        rows = log_reading.logged(file, question.wanted, question.limit)
        return LogPage(rows, file.mark().position)

    return await projection.read_file(read, progress)


async def _summary(fold: Fold) -> Replayed:
    events, set_aside, lost = fold.events, fold.counts["set-aside"], len(fold.lost)
    state = fold.logged.memories.copy().values(), list(fold.logged.conflicts.values())
    return Replayed(events, await asyncio.to_thread(digest, *state), set_aside, lost_events=lost)
