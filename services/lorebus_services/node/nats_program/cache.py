"""The place for nats-server in the user's cache, which every `LOREBUS_HOME` shares.

Invariants:

* The program appears there whole or not at all, so a reader needs no lock.
* Only the holder of the lock has a scratch folder, so any other is a dead process's.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lorebus.errors import Unavailable
from lorebus.node_api.launch import take_lock
from lorebus_services.node.nats_program.program import PROGRAM_NAME

# Longer than one process can take to try every source.
LOCK_TIMEOUT_SECONDS = 900.0

# A machine that is offline should not wait for every source at each start.
RETRY_SECONDS = 24 * 3600.0

_SCRATCH_PREFIX = "fetching-"
_FAILURE_NAME = "last-failure"


def cache_folder() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("lorebus", appauthor=False).absolute() / "nats"


def cached_path() -> Path:
    return cache_folder() / PROGRAM_NAME


@contextmanager
def locked_cache(say: Callable[[str], None]) -> Iterator[None]:
    cache_folder().mkdir(parents=True, exist_ok=True)
    lock = _take_turn(cache_folder() / "lock", say)
    try:
        for abandoned in cache_folder().glob(f"{_SCRATCH_PREFIX}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        yield
    finally:
        os.close(lock)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    # Beside the program, since a rename is atomic only within one file system.
    with tempfile.TemporaryDirectory(
        prefix=_SCRATCH_PREFIX, dir=cache_folder(), ignore_cleanup_errors=True
    ) as folder:
        yield Path(folder)


def keep(program: Path) -> Path:
    """Move a program from the scratch folder to its lasting place."""
    with program.open("rb") as file:
        os.fsync(file.fileno())
    return program.replace(cached_path())


def note_failure() -> None:
    (cache_folder() / _FAILURE_NAME).touch()


def has_failed_lately() -> bool:
    with suppress(OSError):
        return abs(time.time() - (cache_folder() / _FAILURE_NAME).stat().st_mtime) < RETRY_SECONDS
    return False


def _take_turn(path: Path, say: Callable[[str], None]) -> int:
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
