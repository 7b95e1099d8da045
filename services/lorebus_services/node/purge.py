"""Complete an erasure: on this machine, and in the stream if we may delete from it.

Each step can be taken again, so a crash or a bus that is away only puts the rest off.
"""

import asyncio
import logging
import shutil
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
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
from lorebus.domain.state import Revision
from lorebus.errors import LorebusError
from lorebus.log.append import publish
from lorebus.log.codec import encode
from lorebus.log.deleting import delete, still_holds
from lorebus.log.link import ApiError, Bus
from lorebus.log.membership import MemberFolder, Membership, former_names
from lorebus.log.rights import Forbidden
from lorebus.log.subjects import repo_key
from lorebus.node_api.protocol import Progress
from lorebus.node_api.questions.log import Erasures
from lorebus_services.projector.fold import Fold
from lorebus_services.projector.projection import Projection
from lorebus_services.projector.projector import Projector
from lorebus_services.projector.view_file import ViewFile
from lorebus_services.search.index import text_of
from lorebus_services.search.models.embedding import erase_vectors

# While nothing changes, the pause between our checks doubles from the first.
FIRST_PAUSE_SECONDS = 2.0
LONGEST_PAUSE_SECONDS = 300.0

log = logging.getLogger(__name__)


class _Check(NamedTuple):
    # How many memories were erased, how many messages are left, and whether the view had any.
    work: tuple[int, int, bool]
    pause_seconds: float
    again_at: float


class Eraser:
    def __init__(self, home: Home, projector: Projector, local_bus: Bus) -> None:
        self._home, self._projector, self._local_bus = home, projector, local_bus
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._sweeps: dict[str, asyncio.Task[None]] = {}
        self._checks: dict[str, _Check] = {}
        self._may_not_delete: set[Membership] = set()

    def resume(self) -> None:
        """Go on, in the background, with each erasure that is unfinished."""
        for repo, projection in self._projector.projections.items():
            is_sweeping = repo in self._sweeps and not self._sweeps[repo].done()
            if not is_sweeping and self._is_due(repo, projection):
                self._sweeps[repo] = asyncio.create_task(self._sweep_quietly(repo))

    async def sweep(self, repo: str, progress: Progress) -> Erasures:
        async with self._turns[repo], self._projector.using(repo) as projection:
            folder = MemberFolder(self._home, repo)
            erased = set((await projection.current(progress)).logged.retractions.erased)
            await projection.compact()
            if not _is_swept(projection, erased):
                await self._sweep_machine(projection, folder, erased, progress)
            if membership := folder.membership():
                await self._delete_for_team(projection, folder, membership)
            else:
                await _delete_messages(projection, self._local_bus)
            fold = projection.fold
            is_unfinished = _is_unsettled(fold) or fold.ledger.retractions.erased != erased
            return Erasures(sorted(erased), len(fold.to_delete) or int(is_unfinished))

    async def close(self) -> None:
        for sweep in self._sweeps.values():
            sweep.cancel()
        await asyncio.gather(*self._sweeps.values(), return_exceptions=True)

    def _is_due(self, repo: str, projection: Projection) -> bool:
        """Whether to sweep now. Counts come first: it takes a hash and a file to be sure."""
        fold, last, now = projection.fold, self._checks.get(repo), time.monotonic()
        work = (len(fold.logged.retractions.erased), len(fold.to_delete), _is_unsettled(fold))
        if last is None or last.work != work:
            pause = FIRST_PAUSE_SECONDS
        elif now >= last.again_at:
            pause = min(2 * last.pause_seconds, LONGEST_PAUSE_SECONDS)
        else:
            return False
        self._checks[repo] = _Check(work, pause, now + pause)
        return not _is_done(projection)

    async def _sweep_quietly(self, repo: str) -> None:
        try:
            await self.sweep(repo, lambda *_: None)
        except LorebusError as error:
            log.warning("An erasure is put off: %s", error)

    async def _sweep_machine(
        self, projection: Projection, folder: MemberFolder, erased: set[str], progress: Progress
    ) -> None:
        retractions = projection.fold.logged.retractions.copy()
        await asyncio.to_thread(
            folder.outbox.erase, erased, words_of=partial(words_left, retractions)
        )
        await asyncio.to_thread(_remove_copies, self._home, projection.file)
        if folder.membership():
            before_joining = await self._projector.open_local(folder.repo)
            try:
                await self._erase_copies(before_joining, retractions, progress)
            finally:
                await before_joining.close()
        for name in former_names(self._home, folder.repo):
            if MemberFolder(self._home, name).membership() is None:
                async with self._projector.using(name) as former:
                    await self._erase_copies(former, retractions, progress)
        write_private(_swept_mark(projection), _signature(erased))

    async def _erase_copies(
        self, local: Projection, retractions: Retractions, progress: Progress
    ) -> None:
        """Erase the memories in a log of this machine that they were copied from."""
        fold = await local.current(progress)
        own = [each.event for each in retractions.tombstones.values()]
        tombstones = [replace(each, repo=fold.repo) for each in own if fold.logged.reached_by(each)]
        await publish(self._local_bus, fold.repo, [encode(each) for each in tombstones])
        await local.current(progress)
        await local.compact()
        await asyncio.to_thread(_remove_copies, self._home, local.file)
        await _delete_messages(local, self._local_bus)

    async def _delete_for_team(
        self, projection: Projection, folder: MemberFolder, ours: Membership
    ) -> None:
        """Delete the messages if the bus lets us, as a plain NATS may. Else see if others did."""
        if not projection.fold.to_delete or self._projector.is_offline(folder.repo):
            return
        bus = Bus.at(ours.address)
        try:
            if folder.may_write and ours not in self._may_not_delete:
                try:
                    await _delete_messages(projection, bus)
                except (Forbidden, ApiError):
                    if not ours.administers:
                        self._may_not_delete.add(ours)
            await _notice_deletions(projection, bus)
        except LorebusError as error:
            log.warning("Cannot see whether erased messages are deleted: %s", error)
        finally:
            await bus.close()


async def remove_vectors(home: Home, fold: Fold) -> None:
    """Delete the erased memories' vectors, while the fold still holds their texts."""
    ledger = fold.logged
    erased = filter(None, map(ledger.memories.get, ledger.retractions.erased))
    if texts := {t for memory in erased for each in memory.revisions for t in _embedded(each)}:
        for path in home.cache.glob("vectors-*.sqlite"):
            await asyncio.to_thread(erase_vectors, path, texts)


def _embedded(revision: Revision) -> Iterator[str]:
    yield revision.fact
    words, cited = (revision.subject, revision.fact, revision.reason), dict[str, None]()
    yield text_of(*words, ())
    for evidence in revision.evidence:
        cited |= dict.fromkeys(evidence.paths)
        yield from (text_of(*words, evidence.paths), text_of(*words, list(cited)))


def _remove_copies(home: Home, view: ViewFile) -> None:
    """Delete the snapshots, earlier views, overlays and language model's answers. This blocks."""
    shutil.rmtree(home.snapshots, ignore_errors=True)
    for kept in list(home.shared_cache.glob(f"**/{repo_key(view.repo)}")):
        shutil.rmtree(kept, ignore_errors=True)
    for answers in (home.llm_cache / repo_key(view.repo)).glob("*/answers"):
        shutil.rmtree(answers, ignore_errors=True)
    for pattern in ("until-*", "damaged"):
        for path in home.views.glob(f"{view.path.stem}.{pattern}"):
            with suppress(OSError):  # What is being written is dropped by its writer.
                path.unlink()


async def _delete_messages(projection: Projection, bus: Bus) -> None:
    """Delete newest first: a replay meanwhile finds a memory whole, or its end missing."""
    fold = projection.fold
    if (positions := list(fold.to_delete)) and not (fold.is_outdated or projection.is_in_doubt):
        await delete(await bus.link(), fold.repo, reversed(positions))
        await projection.note_deleted(positions)


async def _notice_deletions(projection: Projection, bus: Bus) -> None:
    fold = projection.fold
    if positions := list(fold.to_delete):
        for end in {positions[0], positions[-1]}:
            if await still_holds(await bus.link(), fold.repo, end):
                return
        await projection.note_deleted(positions)


def _is_done(projection: Projection) -> bool:
    fold = projection.fold
    is_swept = _is_swept(projection, fold.logged.retractions.erased)
    return is_swept and not (fold.to_delete or _is_unsettled(fold))


def _is_unsettled(fold: Fold) -> bool:
    return fold.is_outdated or fold.holds_erased


def _is_swept(projection: Projection, erased: Collection[str]) -> bool:
    with suppress(OSError):
        return not erased or _swept_mark(projection).read_bytes() == _signature(erased)
    return False


def _swept_mark(projection: Projection) -> Path:
    return projection.file.path.with_suffix(".swept")


def _signature(erased: Collection[str]) -> bytes:
    return derived_id(*sorted(erased)).encode()
