"""Fetch nats-server into the user's cache, which every `LOREBUS_HOME` shares.

Invariants:

* The program appears there whole or not at all, so a reader needs no lock.
* Only the holder of the lock has a scratch folder, so any other is a dead process's.
"""

import errno
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lorebus.errors import Unavailable
from lorebus.log.server_versions import OLDEST_SUPPORTED, dotted
from lorebus.node_api.launch import take_lock
from lorebus_services.node.nats_program.program import (
    SETTING,
    NatsProgram,
    StepFailed,
    cache_folder,
    cached_path,
    examine,
    find_nats_server,
)

# Longer than one process can take to try every source.
LOCK_TIMEOUT_SECONDS = 900.0

# A machine that is offline should not wait for every source at each start.
RETRY_SECONDS = 24 * 3600.0

_SCRATCH_PREFIX = "fetching-"
_FAILURE_NAME = "last-failure"

# apt's lists take most of it, and are deleted afterwards.
ROOM_NEEDED_MEGABYTES = 200

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)


class NotFetched(Unavailable):
    def __init__(self, failures: list[str]) -> None:
        tried = "".join(f"  - {failure}\n" for failure in failures)
        # Other programs report a full disk only in words.
        if any(os.strerror(code) in tried for code in _NO_ROOM):
            remedy = f"Free {ROOM_NEEDED_MEGABYTES} MB on the disk of {cache_folder()}"
        else:
            remedy = "Put that right"
        super().__init__(
            f"lorebus needs nats-server and could not fetch it. It tried:\n{tried}"
            f"{remedy} and try again, or install nats-server {dotted(OLDEST_SUPPORTED)} or newer "
            f"yourself and put it on PATH or name it in {SETTING}."
        )


def fetch_nats_server(
    say: Callable[[str], None], *, releases_url: str | None = None
) -> NatsProgram:
    """Return the nats-server to run. If there is none, or an outdated one, fetch one first.

    An outdated one that syncs each write is returned only if no source has a better one.
    `say` gets a sentence for each step. `releases_url` replaces the makers' download address.
    """
    if (found := find_nats_server()) and _is_good_enough(found):
        return found
    try:
        with locked_cache(say):
            found = find_nats_server()  # Another process may just have fetched it.
            return found if found and _is_good_enough(found) else _fetch(found, say, releases_url)
    except OSError as error:
        return _fall_back_on(found, [f"writing to {cache_folder()}: {error.strerror}"], say)


def _is_good_enough(program: NatsProgram) -> bool:
    return program.is_supported or bool(os.environ.get(SETTING)) or _has_failed_lately()


def _has_failed_lately() -> bool:
    with suppress(OSError):
        return abs(time.time() - (cache_folder() / _FAILURE_NAME).stat().st_mtime) < RETRY_SECONDS
    return False


def _fetch(
    best: NatsProgram | None, say: Callable[[str], None], releases_url: str | None
) -> NatsProgram:
    # Imported late: HTTP and tar are slow to load, and most runs find a program.
    from lorebus_services.node.nats_program.sources import available_sources

    failures = []
    for source in available_sources(releases_url):
        say(f"Fetching nats-server from {source.name}. This happens once and needs no root.")
        try:
            best = _install_if_newer(source.unpack, best)
        except (StepFailed, OSError) as error:
            failures.append(f"{source.name}: {error}")
            continue
        if best.is_supported:
            say(f"nats-server {dotted(best.version)} is now at {best.path}.")
            return best
        failures.append(f"{source.name}: it has nothing newer than {dotted(best.version)}")
    if best:
        (cache_folder() / _FAILURE_NAME).touch()
    return _fall_back_on(best, failures, say)


def _install_if_newer(unpack: Callable[[Path], Path], best: NatsProgram | None) -> NatsProgram:
    # Beside the program, since a rename is atomic only within one file system.
    with tempfile.TemporaryDirectory(
        prefix=_SCRATCH_PREFIX, dir=cache_folder(), ignore_cleanup_errors=True
    ) as folder:
        program = examine(unpack(Path(folder)))
        if best and best.version >= program.version:
            return best
        with program.path.open("rb") as file:
            os.fsync(file.fileno())
        return program._replace(path=program.path.replace(cached_path()))


def _fall_back_on(
    outdated: NatsProgram | None, failures: list[str], say: Callable[[str], None]
) -> NatsProgram:
    if outdated is None:
        raise NotFetched(failures)
    say(
        f"Using nats-server {dotted(outdated.version)} at {outdated.path}. It syncs each write, "
        f"but its makers no longer support it. No newer one was in reach ({'; '.join(failures)})."
    )
    return outdated


@contextmanager
def locked_cache(say: Callable[[str], None]) -> Iterator[None]:
    cache_folder().mkdir(parents=True, exist_ok=True)
    lock = _wait_for_lock(cache_folder() / "lock", say)
    try:
        for abandoned in cache_folder().glob(f"{_SCRATCH_PREFIX}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        yield
    finally:
        os.close(lock)


def _wait_for_lock(path: Path, say: Callable[[str], None]) -> int:
    path.touch()  # `take_lock` would blame the home for a cache that cannot be written.
    if (lock := take_lock(path, 0)) is None:
        say("Waiting for another lorebus process, which is fetching nats-server.")
        lock = take_lock(path, LOCK_TIMEOUT_SECONDS)
    if lock is None:
        raise Unavailable(
            f"Another process has been fetching nats-server for {LOCK_TIMEOUT_SECONDS:g} s.\n"
            f"Stop the process that holds {path}, then try again."
        )
    return lock
