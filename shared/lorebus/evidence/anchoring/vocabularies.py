"""The distinct words of a checkout's files, kept from one operation to the next.

Each capture looks for twins in every file of its language. With these it need not read them.
A vocabulary is given out only for the version of the file that it was made from.
"""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from threading import Lock

from lorebus.evidence.anchoring.disk import Version

MAX_CHECKOUTS = 4
MAX_BYTES_A_CHECKOUT = 2 * 2**20
ENTRY_OVERHEAD_BYTES = 400
# Making them costs several searches, which a command that soon ends would never win back.
OPERATIONS_BEFORE_KEEPING = 2


class Vocabularies:
    """Once full it takes no more: a search reads in order, and would push out what comes next."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[Version, bytes]] = {}
        self._bytes = self._operations = 0
        self._is_full = False
        self._lock = Lock()

    def __contains__(self, path: str) -> bool:
        return path in self._kept

    @property
    def takes_more(self) -> bool:
        return self._operations > OPERATIONS_BEFORE_KEEPING and not self._is_full

    def begin_operation(self, paths: Iterable[str] | None) -> None:
        """`paths` are the files that there are now, if known. The others may have to make room."""
        with self._lock:
            self._operations += 1
            if self._is_full and paths is not None:
                for gone in set(self._kept).difference(paths):
                    self._drop(gone)

    def get(self, path: str, version: Version) -> bytes | None:
        kept = self._kept.get(path)
        return kept[1] if kept and kept[0] == version else None

    def keep(self, path: str, version: Version, words: bytes) -> None:
        with self._lock:
            self._drop(path)
            vocabulary = b" ".join(set(words.split()))
            size = len(vocabulary) + ENTRY_OVERHEAD_BYTES
            self._is_full = self._bytes + size > MAX_BYTES_A_CHECKOUT
            if not self._is_full:
                self._kept[path] = version, vocabulary
                self._bytes += size

    def _drop(self, path: str) -> None:
        if kept := self._kept.pop(path, None):
            self._bytes -= len(kept[1]) + ENTRY_OVERHEAD_BYTES
            self._is_full = False


@lru_cache(MAX_CHECKOUTS)
def vocabularies_of(root: Path) -> Vocabularies:
    return Vocabularies()
