"""Take back what one click did.

Its writes share a session of their own, by which the library undoes them. The log cannot give back
a shared file that was never committed, so the bytes of the files that it changes are kept too.
"""

import secrets
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lorebus.base.files import rewrite
from lorebus.domain.state import SHARED_FOLDER, MemoryState
from lorebus.errors import DiskTrouble, Refused
from lorebus.lore import Lore
from lorebus.node_api.questions.log import LogFilter

SESSION_BYTES = 8


class Action:
    """Make it before the writes, and call `finish` after them. `root` is that of the checkout."""

    def __init__(self, root: Path | None, memories: Iterable[MemoryState]) -> None:
        self.session = f"console-{secrets.token_hex(SESSION_BYTES)}"
        self.said, self._is_queued, self._root = "", False, root
        by_id = {each.id: each for each in memories}
        filed = (each.filed for memory in by_id.values() for each in memory.revisions)
        self._memory_ids, self._known_paths = tuple(by_id), self._paths()
        self._before = {each.path: self._read(each.path) for each in filed if each}
        self._after: dict[str, bytes | None] = {}

    @property
    def changed_files(self) -> list[str]:
        return sorted(self._after)

    @property
    def can_be_undone(self) -> bool:
        """Once a memory has had a file it follows that, so deleting a new one would forget it."""
        return self._after.keys() <= self._before.keys()

    def finish(self, said: str, *, is_queued: bool) -> None:
        self.said, self._is_queued = said, is_queued
        paths = self._before.keys() | (self._paths() - self._known_paths)
        present = ((path, self._read(path)) for path in paths)
        self._after = {path: data for path, data in present if data != self._before.get(path)}

    async def undo(self, lore: Lore, *, has_queued_writes: bool) -> None:
        if self._is_queued and has_queued_writes:
            raise Refused("It still waits for the team's bus.\nUndo it once it has arrived.")
        for path, data in self._after.items():
            if self._read(path) != data:
                raise Refused(f"{path} has changed since.\nEdit it, or restore it with git.")
        ours = LogFilter(sessions=(self.session,), memory_ids=self._memory_ids)
        if not (await lore.undo(ours, dry_run=False)).steps:
            raise Refused("The log holds nothing of it to undo.\nThe feed shows what it holds.")
        for path in self._after:
            self._put_back(path)

    def _paths(self) -> set[str]:
        files = (self._root / SHARED_FOLDER).glob("*.md") if self._root else ()
        return {f"{SHARED_FOLDER}/{each.name}" for each in files}

    def _read(self, path: str) -> bytes | None:
        with suppress(OSError):
            return (self._root / path).read_bytes() if self._root else None
        return None

    def _put_back(self, path: str) -> None:
        if self._root and (data := self._before[path]) is not None:
            try:
                rewrite(self._root / path, data)
            except OSError as error:
                raise DiskTrouble(self._root / SHARED_FOLDER, error) from error
