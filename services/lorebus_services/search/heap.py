"""Keep a resident process small. glibc holds on to tens of MB that were freed; others do not."""

import ctypes

_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Keep threads from each holding free memory of its own. Call it before they start."""
    library = ctypes.CDLL(None)
    if hasattr(library, "malloc_trim"):
        library.mallopt(_M_ARENA_MAX, 1)


def trim_heap() -> None:
    library = ctypes.CDLL(None)
    if hasattr(library, "malloc_trim"):
        library.malloc_trim(0)
