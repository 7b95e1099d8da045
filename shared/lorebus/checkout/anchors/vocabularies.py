"""Which words a checkout's files may have, kept from one operation to the next.

Each capture looks for twins in every file of its language. With these it reads only the few that
could hold one. A vocabulary counts only for the version of the file that it was made from.
"""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from threading import Lock
from zlib import crc32

from lorebus.checkout.anchors.disk import Version

MAX_CHECKOUTS = 4
MAX_BYTES_A_CHECKOUT = 4 * 2**20
ENTRY_OVERHEAD_BYTES = 400
# So about one in twenty-four of the words that a file lacks is taken to be there.
BYTES_PER_WORD = 3
# Making them costs several searches, which a command that soon ends would never win back.
OPERATIONS_BEFORE_KEEPING = 2


class Vocabulary:
    """A Bloom filter: it may err that a word is there, and never that one is not."""

    __slots__ = ("_bits", "version")

    def __init__(self, version: Version, text: bytes) -> None:
        words = set(text.decode(errors="replace").split())
        self.version, self._bits = version, bytearray(BYTES_PER_WORD * len(words) or 1)
        for code in map(crc32, map(str.encode, words)):
            self._bits[(code >> 3) % len(self._bits)] |= 1 << (code & 7)

    @property
    def size_bytes(self) -> int:
        return len(self._bits) + ENTRY_OVERHEAD_BYTES

    def may_have(self, words: Iterable[bytes], spare: int) -> bool:
        """All of them, but for at most `spare`."""
        bits, size = self._bits, len(self._bits)
        for code in map(crc32, words):
            spare -= not bits[(code >> 3) % size] >> (code & 7) & 1
            if spare < 0:
                return False
        return True


class Vocabularies:
    """Once full it takes no more: a search reads in order, and would push out what comes next."""

    def __init__(self) -> None:
        self._kept: dict[str, Vocabulary] = {}
        self._bytes = self._operations = 0
        self._is_full = False
        self._lock = Lock()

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

    def of(self, path: str) -> Vocabulary | None:
        return self._kept.get(path)

    def keep(self, path: str, vocabulary: Vocabulary) -> None:
        with self._lock:
            self._drop(path)
            self._is_full = self._bytes + vocabulary.size_bytes > MAX_BYTES_A_CHECKOUT
            if not self._is_full:
                self._kept[path] = vocabulary
                self._bytes += vocabulary.size_bytes

    def _drop(self, path: str) -> None:
        if kept := self._kept.pop(path, None):
            self._bytes -= kept.size_bytes
            self._is_full = False


@lru_cache(MAX_CHECKOUTS)
def vocabularies_of(root: Path) -> Vocabularies:
    return Vocabularies()
