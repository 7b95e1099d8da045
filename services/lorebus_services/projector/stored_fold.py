"""A fold together with its file, used from the event loop."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self, TypeVar

from lorebus.errors import Unavailable
from lorebus_services.projector.fold import Fold
from lorebus_services.projector.view_file import REPLACED_SUFFIX, Damaged, ViewFile

T = TypeVar("T")

log = logging.getLogger(__name__)


class StoredFold:
    def __init__(self, path: Path, repo: str) -> None:
        self.fold = Fold.empty(repo)
        self.file = ViewFile(path, repo)
        self._is_being_remade = False
        self._turn = asyncio.Lock()

    @classmethod
    async def open(cls, path: Path, repo: str) -> Self:
        stored = cls(path, repo)
        try:
            stored.fold = Fold(repo, *await stored.use(ViewFile.load))
        except Damaged as damage:
            await stored.start_over(damage)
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

    async def start_over(self, damage: Damaged | None = None) -> None:
        log.warning("Rebuilding %s: %s", self.file.path.name, damage or "the log was replaced")
        if damage is None:
            with suppress(Damaged, Unavailable):
                await self.save()
                await self.use(ViewFile.close)
        async with self._turn:
            self.fold = Fold.empty(self.fold.repo)
            self.file.discard(keep_as=".damaged" if damage else REPLACED_SUFFIX)

    async def take_over(self, other: "StoredFold") -> None:
        await other.save()
        async with self._turn:
            await asyncio.to_thread(self.file.take_over, other.file)
            self.fold = other.fold
