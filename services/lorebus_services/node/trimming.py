"""Hand freed memory back to the system. glibc keeps it otherwise: tens of MB, for each thread."""

import ctypes


def trim_memory() -> None:
    """Other C libraries do this by themselves."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
