"""See an erasure through: on this machine, and in the stream if we administer it.

Each step can be taken again, so a crash or a bus that is away only puts the rest off.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from lorebus.base.files import write_private
from lorebus.base.home import Home
from lorebus.domain.ids import derived_id
from lorebus.domain.late_writes import words_left
from lorebus.domain.retractions import Retractions
from lorebus.errors import LorebusError
from lorebus.log.append import publish
from lorebus.log.codec import encode
from lorebus.log.deleting import delete, still_holds
from lorebus.log.link import ApiError, Bus
from lorebus.log.membership import MemberFolder, Membership, former_names
from lorebus.log.rights import Forbidden
from lorebus.node_api.questions import Erasures, Progress
from lorebus_services.projector.projection import Projection
from lorebus_services.projector.projector import Projector
from lorebus_services.projector.traces import remove_copies
from lorebus_services.projector.view_file import Damaged

# While nothing changes, the pause between our looks doubles from the first.
FIRST_PAUSE_SECONDS = 2.0
LONGEST_PAUSE_SECONDS = 300.0

log = logging.getLogger(__name__)


# Delete erased memories' messages from a stream, or see that someone else has.


async def delete_doomed(projection: Projection, bus: Bus) -> None:
    """Newest first: a replay in the meantime then finds a memory whole, or its end missing."""
    fold = projection.stored.fold
    if (positions := list(fold.doomed)) and not (fold.is_outdated or projection.stored.is_in_doubt):
        await delete(await bus.link(), fold.repo, reversed(positions))
        await _forget_positions(projection, positions)


async def notice_deletions(projection: Projection, bus: Bus) -> None:
    fold = projection.stored.fold
    if positions := list(fold.doomed):
        for end in {positions[0], positions[-1]}:
            if await still_holds(await bus.link(), fold.repo, end):
                return
        await _forget_positions(projection, positions)


async def _forget_positions(projection: Projection, positions: list[int]) -> None:
    stored, gone = projection.stored, set(positions)
    stored.fold.doomed = [each for each in stored.fold.doomed if each not in gone]
    stored.fold.counts["erased"] = len(stored.fold.doomed)
    statement = "DELETE FROM log WHERE disposition = 'erased' AND list_contains(?, position)"
    with suppress(Damaged):
        await stored.save()
        await stored.use(lambda file: file.run(statement, [positions]))


class _Look(NamedTuple):
    # How many memories were erased, how many messages doomed, and whether the fold was outdated.
    work: tuple[int, int, bool]
    pause_seconds: float
    again_at: float


class Eraser:
    def __init__(self, home: Home, projector: Projector, local_bus: Bus) -> None:
        self._home, self._projector, self._local_bus = home, projector, local_bus
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._sweeps: dict[str, asyncio.Task[None]] = {}
        self._looks: dict[str, _Look] = {}
        self._may_not_delete: set[Membership] = set()

    def look_around(self) -> None:
        for repo, projection in self._projector.projections().items():
            is_sweeping = repo in self._sweeps and not self._sweeps[repo].done()
            if not is_sweeping and self._is_due(repo, projection):
                self._sweeps[repo] = asyncio.create_task(self._sweep_quietly(repo))

    async def sweep(self, repo: str, progress: Progress) -> Erasures:
        async with self._turns[repo], self._projector.using(repo) as answers:
            projection, seat = answers.projection, MemberFolder(self._home, repo)
            erased = set((await projection.current(progress)).logged.retractions.erased)
            if not _is_swept(projection, erased):
                await self._sweep_machine(projection, seat, erased, progress)
            if membership := seat.membership():
                await self._delete_for_team(projection, seat, membership)
            else:
                await delete_doomed(projection, self._local_bus)
            fold = projection.stored.fold
            is_unfinished = fold.is_outdated or fold.ledger.retractions.erased != erased
            return Erasures(sorted(erased), len(fold.doomed) or int(is_unfinished))

    async def close(self) -> None:
        for sweep in self._sweeps.values():
            sweep.cancel()
        await asyncio.gather(*self._sweeps.values(), return_exceptions=True)

    def _is_due(self, repo: str, projection: Projection) -> bool:
        """Counts are compared first, as it takes a hash and a file to tell that all is done."""
        fold, last, now = projection.stored.fold, self._looks.get(repo), time.monotonic()
        work = (len(fold.logged.retractions.erased), len(fold.doomed), fold.is_outdated)
        if last is None or last.work != work:
            pause = FIRST_PAUSE_SECONDS
        elif now >= last.again_at:
            pause = min(2 * last.pause_seconds, LONGEST_PAUSE_SECONDS)
        else:
            return False
        self._looks[repo] = _Look(work, pause, now + pause)
        return not _is_done(projection)

    async def _sweep_quietly(self, repo: str) -> None:
        try:
            await self.sweep(repo, lambda *_: None)
        except LorebusError as error:
            log.warning("An erasure is put off: %s", error)

    async def _sweep_machine(
        self, projection: Projection, seat: MemberFolder, erased: set[str], progress: Progress
    ) -> None:
        retractions = projection.stored.fold.logged.retractions.copy()
        await asyncio.to_thread(
            seat.outbox.erase, erased, words_of=partial(words_left, retractions)
        )
        await asyncio.to_thread(remove_copies, self._home, projection.stored.file, seat.repo)
        if seat.membership():
            before_joining = await self._projector.open_local(seat.repo)
            try:
                await self._erase_copies(before_joining, retractions, progress)
            finally:
                await before_joining.close()
        for name in former_names(self._home, seat.repo):
            if MemberFolder(self._home, name).membership() is None:
                async with self._projector.using(name) as former:
                    await self._erase_copies(former.projection, retractions, progress)
        write_private(_swept_mark(projection), _signature(erased))

    async def _erase_copies(
        self, local: Projection, retractions: Retractions, progress: Progress
    ) -> None:
        """In a log of this machine that the memories were copied from."""
        fold = await local.current(progress)
        own = [each.event for each in retractions.tombstones.values()]
        tombstones = [replace(each, repo=fold.repo) for each in own if fold.logged.reached_by(each)]
        await publish(self._local_bus, fold.repo, [encode(each) for each in tombstones])
        await local.current(progress)
        await asyncio.to_thread(remove_copies, self._home, local.stored.file, fold.repo)
        await delete_doomed(local, self._local_bus)

    async def _delete_for_team(
        self, projection: Projection, seat: MemberFolder, ours: Membership
    ) -> None:
        """A plain NATS may let any writer delete. Elsewhere we only look whether it was done."""
        if not projection.stored.fold.doomed or self._projector.is_offline(seat.repo):
            return
        bus = Bus.at(ours.address)
        try:
            if seat.may_write and ours not in self._may_not_delete:
                try:
                    await delete_doomed(projection, bus)
                except (Forbidden, ApiError):
                    if not ours.administers:
                        self._may_not_delete.add(ours)
            await notice_deletions(projection, bus)
        except LorebusError as error:
            log.warning("Cannot see whether erased messages are deleted: %s", error)
        finally:
            await bus.close()


def _is_done(projection: Projection) -> bool:
    fold = projection.stored.fold
    is_swept = _is_swept(projection, fold.logged.retractions.erased)
    return is_swept and not (fold.doomed or fold.is_outdated)


def _is_swept(projection: Projection, erased: Collection[str]) -> bool:
    with suppress(OSError):
        return not erased or _swept_mark(projection).read_bytes() == _signature(erased)
    return False


def _swept_mark(projection: Projection) -> Path:
    return projection.stored.file.path.with_suffix(".swept")


def _signature(erased: Collection[str]) -> bytes:
    return derived_id(*sorted(erased)).encode()
