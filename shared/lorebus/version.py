"""The release number, and how new this very code is."""

import functools
import os
from importlib.util import find_spec

VERSION = "0.1.0"

Build = tuple[tuple[int, ...], int]


@functools.cache
def build() -> Build:
    """Sorts by age. The newest source file tells two copies of one release apart."""
    specs = filter(None, map(find_spec, ("lorebus", "lorebus_services")))
    folders = [folder for spec in specs for folder in spec.submodule_search_locations or ()]
    return tuple(map(int, VERSION.split("."))), max(map(_newest_source_ns, folders))


def _newest_source_ns(folder: str) -> int:
    newest = 0
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith(".py"):
                newest = max(newest, entry.stat().st_mtime_ns)
            elif entry.name != "__pycache__" and entry.is_dir():
                newest = max(newest, _newest_source_ns(entry.path))
    return newest
