"""What a log lacks of the one that it replaced. That one's view is kept until none is missing."""

import asyncio
from contextlib import closing, suppress
from pathlib import Path

from lorebus.errors import Unavailable
from lorebus_services.projector.fold import Fold
from lorebus_services.projector.view_file import REPLACED_SUFFIX, Damaged, ViewFile


class Losses:
    def __init__(self, view: Path) -> None:
        self.path = view.with_suffix(REPLACED_SUFFIX)
        self._missing: list[str] = []
        self._read_inode: int | None = None
        self._compared: tuple[Fold, int] | None = None

    async def count(self, fold: Fold) -> int:
        try:
            inode = self.path.stat().st_ino
        except OSError:
            self._read_inode = None
            return 0
        if self._read_inode != inode:
            if (ids := await asyncio.to_thread(self._event_ids, fold.repo)) is None:
                return 0
            self._missing, self._read_inode, self._compared = ids, inode, None
        if self._compared != (fold, fold.mark.position):
            self._compared = fold, fold.mark.position
            self._missing = [each for each in self._missing if each not in fold.logged.event_ids]
        if not self._missing:
            ViewFile(self.path, fold.repo).discard()
        return len(self._missing)

    def _event_ids(self, repo: str) -> list[str] | None:
        with suppress(Damaged, Unavailable), closing(ViewFile(self.path, repo)) as file:
            rows = file.run("SELECT id FROM log WHERE disposition IN ('applied', 'undone')")
            return [row[0] for row in rows]
        return None
