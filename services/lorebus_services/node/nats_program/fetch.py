"""Fill the user's cache with a nats-server, from the first source that gives a usable one."""

import errno
import os
from collections.abc import Callable
from pathlib import Path

from lorebus.errors import Unavailable
from lorebus_services.node.nats_program import cache
from lorebus_services.node.nats_program.command import StepFailed
from lorebus_services.node.nats_program.find import SETTING
from lorebus_services.node.nats_program.program import (
    OLDEST_VERSION_TEXT,
    NatsProgram,
    examine,
    usable,
)

# apt's lists take most of it, and are deleted afterwards.
ROOM_NEEDED_MEGABYTES = 200

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


class NotFetched(Unavailable):
    def __init__(self, failures: list[str]) -> None:
        tried = "".join(f"  - {failure}\n" for failure in failures)
        # Other programs report a full disk only in words.
        if any(os.strerror(code) in tried for code in _NO_ROOM):
            remedy = f"Free {ROOM_NEEDED_MEGABYTES} MB on the disk of {cache.cache_folder()}"
        else:
            remedy = "Put that right"
        super().__init__(
            f"lorebus needs nats-server and could not fetch it. It tried:\n{tried}"
            f"{remedy} and try again, or install nats-server {OLDEST_VERSION_TEXT} or newer "
            f"yourself and put it on PATH or name it in {SETTING}."
        )


def fetch_nats_server(
    say: Callable[[str], None], *, releases_url: str | None = None
) -> NatsProgram:
    """Return the cache's nats-server, fetching it first unless another process just did.

    `say` gets a sentence for each step. `releases_url` replaces the makers' download address.
    """
    try:
        with cache.locked_cache(say):
            return usable(cache.cached_path()) or _fetch(say, releases_url)
    except OSError as error:
        raise NotFetched([f"writing to {cache.cache_folder()}: {error.strerror}"]) from error


def _fetch(say: Callable[[str], None], releases_url: str | None) -> NatsProgram:
    # Imported late: HTTP and tar are slow to load, and most runs find a program.
    from lorebus_services.node.nats_program.sources import available_sources

    failures = []
    for source in available_sources(releases_url):
        say(f"Fetching nats-server from {source.name}. This happens once and needs no root.")
        try:
            program = _install(source.unpack)
        except (StepFailed, OSError) as error:
            failures.append(f"{source.name}: {error}")
        else:
            say(f"nats-server {'.'.join(map(str, program.version))} is now at {program.path}.")
            return program
    raise NotFetched(failures)


def _install(unpack: Callable[[Path], Path]) -> NatsProgram:
    with cache.scratch_folder() as folder:
        program = examine(unpack(folder))
        return program._replace(path=cache.keep(program.path))
