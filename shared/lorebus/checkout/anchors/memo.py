"""Remember searches and intact files between processes, in one small file for each citation.

It is only ever a shortcut: whatever cannot be read or written counts as not remembered.
"""

import time
from contextlib import suppress
from pathlib import Path

import msgspec

from lorebus.base.files import replacing

MISS_LAPSES_SECONDS = 30.0
MAX_NOTES = 2_000
MAX_INTACT_NOTES = 10_000
MAX_NOTE_BYTES = 8_000


class Note(msgspec.Struct, frozen=True, omit_defaults=True):
    """Where the code was found, or why it was not, or the stamp of a file that has it intact."""

    found_at: str = ""
    why: str = ""
    sure: bool = True
    stamp: str = ""
    at: float = 0.0

    def is_fresh(self, stamp: str) -> bool:
        return self.stamp == stamp and 0 <= time.time() - self.at < MISS_LAPSES_SECONDS


class Memo:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._is_ready = False

    def recall(self, key: str) -> Note:
        if self._folder is not None:
            with (
                suppress(OSError, ValueError, msgspec.DecodeError),
                (self._folder / key).open("rb") as file,
            ):
                return msgspec.json.decode(file.read(MAX_NOTE_BYTES), type=Note)
        return Note()

    def keep(self, key: str, note: Note) -> None:
        if self._folder is None:
            return
        with suppress(OSError):
            self._prepare(self._folder)
            with replacing(self._folder / key, durable=False) as file:
                file.write(msgspec.json.encode(msgspec.structs.replace(note, at=time.time())))

    def _prepare(self, folder: Path) -> None:
        if self._is_ready:
            return
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._is_ready = True
        for kind, most in (("search-*", MAX_NOTES), ("intact-*", MAX_INTACT_NOTES)):
            notes = list(folder.glob(kind))
            if len(notes) > most:
                for note in sorted(notes, key=lambda note: note.stat().st_mtime)[: -most // 2]:
                    note.unlink(missing_ok=True)
