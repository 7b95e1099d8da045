"""Keep only what was used last, so that a node that runs for months stays small."""

from collections import OrderedDict
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


def keep(recent: OrderedDict[K, V], key: K, value: V, *, most: int) -> V:
    recent[key] = value
    recent.move_to_end(key)
    if len(recent) > most:
        recent.popitem(last=False)
    return value
