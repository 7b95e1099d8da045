"""A cache of bounded size, for results whose keys say all that they depend on."""

from collections import OrderedDict
from collections.abc import Hashable
from sys import getsizeof
from threading import Lock
from typing import Generic, TypeVar

ENTRY_OVERHEAD_BYTES = 500

K = TypeVar("K")
V = TypeVar("V")
Flat = TypeVar("Flat")


class Lru(Generic[Flat]):
    """Drops what was used longest ago. It sizes values flatly, so they must hold few objects."""

    def __init__(self, max_bytes: int) -> None:
        self._values: dict[Hashable, Flat] = {}
        self._max_bytes, self._bytes = max_bytes, 0
        self._lock = Lock()

    def get(self, key: Hashable) -> Flat | None:
        with self._lock:
            if key in self._values:
                self._values[key] = self._values.pop(key)
            return self._values.get(key)

    def keep(self, key: Hashable, value: Flat) -> None:
        with self._lock:
            if key in self._values or _size(value) > self._max_bytes:
                return
            self._values[key] = value
            self._bytes += _size(value)
            while self._bytes > self._max_bytes:
                self._bytes -= _size(self._values.pop(next(iter(self._values))))


def keep_recent(recent: OrderedDict[K, V], key: K, value: V, *, most: int) -> V:
    """Store a value, and drop the one used longest ago, so that a long-lived node stays small."""
    recent[key] = value
    recent.move_to_end(key)
    if len(recent) > most:
        recent.popitem(last=False)
    return value


def _size(value: object) -> int:
    return getsizeof(value) + ENTRY_OVERHEAD_BYTES
