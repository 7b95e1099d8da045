"""A fold together with its file, used from the event loop."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Self, TypeVar

from lorebus.domain.memory_index import Changes
from lorebus.domain.retractions import Retractions
from lorebus_services.projector.fold import Fold
from lorebus_services.projector.rows import Held
from lorebus_services.projector.view_file import Damaged, ViewFile, replaced_views

MAX_UNSAVED_EVENTS = 10_000

T = TypeVar("T")

log = logging.getLogger(__name__)


class StoredFold:
    def __init__(self, path: Path, repo: str) -> None:
        self.fold = Fold.empty(repo)
        self.file = ViewFile(path, repo)
        # Whether the view must be compared with the whole log before it follows it any further.
        self.is_in_doubt = False
        self._is_being_remade = False
        self._turn = asyncio.Lock()

    @classmethod
    async def open(cls, path: Path, repo: str) -> Self:
        stored = cls(path, repo)
        try:
            stored.fold = Fold(repo, *await stored.use(ViewFile.load))
        except Damaged as damage:
            await stored.start_over(damage)
        stored.is_in_doubt |= bool(replaced_views(path))
        return stored

    async def use(self, work: Callable[[ViewFile], T]) -> T:
        """Work on the file in a thread. That cannot be interrupted, so it outlasts its caller."""

        async def in_turn() -> T:
            async with self._turn:
                return await asyncio.to_thread(work, self.file)

        return await asyncio.shield(in_turn())

    async def save(self) -> None:
        async def in_turn() -> None:
            async with self._turn:
                fold = self.fold
                unsaved = fold.take_unsaved()
                try:
                    if unsaved.log or not self.file.path.exists():
                        await asyncio.to_thread(self.file.commit, unsaved)
                except Exception:
                    fold.put_back(unsaved)
                    raise

        await asyncio.shield(in_turn())

    @property
    def is_busy(self) -> bool:
        return self._turn.locked() or self._is_being_remade

    @contextmanager
    def being_remade(self) -> Iterator[None]:
        self._is_being_remade = True
        try:
            yield
        finally:
            self._is_being_remade = False

    def was_tampered_with(self) -> bool:
        return not self.is_busy and self.file.was_tampered_with()

    async def with_held(self, work: Callable[[Iterator[Held]], None]) -> None:
        """Run it on all events that this machine holds of the log."""
        await self.save()
        await self.use(lambda file: work(_held(file, self.fold.repo)))

    async def start_over(self, damage: Damaged) -> None:
        """Fold the events that the file still gives, which takes no bus."""
        log.warning("Rebuilding %s: %s", self.file.path.name, damage)

        def rebuild(file: ViewFile) -> None:
            repo = self.fold.repo
            file.close(checkpoint=False)
            try:
                self.fold, self.is_in_doubt = _refolded(file, repo), True
            except Damaged:
                file.discard(keep_as=".damaged")
                self.fold = Fold.empty(repo)

        await self.use(rebuild)

    async def take_over(self, other: "StoredFold") -> None:
        await other.save()
        async with self._turn:
            await asyncio.to_thread(self.file.take_over, other.file)
            self.fold, self.is_in_doubt = other.fold, False
            for path in replaced_views(self.file.path):
                ViewFile(path, self.fold.repo).discard()


def _held(file: ViewFile, repo: str) -> Iterator[Held]:
    yield from file.held()
    for path in replaced_views(file.path):
        with closing(ViewFile(path, repo)) as replaced:
            try:
                yield from replaced.held()
            except Damaged as damage:
                log.warning("Cannot take in %s: %s", path.name, damage)
                replaced.discard(keep_as=".damaged")


def _refolded(file: ViewFile, repo: str) -> Fold:
    """Blocking. The new file takes the old one's place only once it is whole."""
    if not file.path.exists():
        raise Damaged("it is gone")
    mark, fresh = file.mark(), ViewFile(file.path.with_suffix(".refold"), repo)
    fold = Fold.empty(repo, Retractions(is_outdated=True))
    try:
        while fold.is_outdated:
            fresh.discard()
            fold, held = Fold.empty(repo, fold.logged.retractions.as_foresight()), file.held()
            fold.mark = mark
            while fold.apply_held(some := list(islice(held, MAX_UNSAVED_EVENTS))) or some:
                fold.unsaved.changes = Changes()
                fresh.commit(fold.take_unsaved())
        fresh.commit(fold.take_unsaved())
        fresh.add_states(fold.logged)
        file.take_over(fresh)
    finally:
        fresh.discard()
    return Fold(repo, *file.load())
