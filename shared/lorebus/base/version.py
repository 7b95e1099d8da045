"""The release number, and how new this very code is. A hook imports this, so it imports little."""

import os

VERSION = "0.2.0"

Build = tuple[tuple[int, ...], int]

_known: list[Build] = []


def build() -> Build:
    """Return the release and the time of this copy of it. Newer code sorts later.

    It is looked up once, so a process goes on reporting the code that it loaded.
    """
    if not _known:
        _known.append((tuple(map(int, VERSION.split("."))), _built_at_ns()))
    return _known[0]


def _built_at_ns() -> int:
    """Read a wheel's stamp. An editable install has none, and goes by its newest source file."""
    try:
        with open(__file__.rpartition("/")[0] + "/build.stamp", "rb") as stamp:  # noqa: PTH123
            return int(stamp.read())
    except FileNotFoundError:
        folders = (__import__(name).__path__[0] for name in ("lorebus", "lorebus_services"))
        return max(map(_newest_source_ns, folders))


def _newest_source_ns(folder: str) -> int:
    newest = 0
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith(".py"):
                newest = max(newest, entry.stat().st_mtime_ns)
            elif entry.name != "__pycache__" and entry.is_dir():
                newest = max(newest, _newest_source_ns(entry.path))
    return newest
