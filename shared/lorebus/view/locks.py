"""Know which of a home's processes run, without trusting a process id.

Each holds a lock on a file for as long as it lives. The kernel releases it however the process
ends, so an id is believed, and signalled, only while that lock is held.
"""

import fcntl
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from lorebus.errors import DiskTrouble, Unavailable
from lorebus.home import Home

POLL_SECONDS = 0.01
STOP_SECONDS = 10.0
PID_SECONDS = 5.0
CLAIM_SECONDS = 0.2


def wait_until(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True


def take_lock(path: Path, seconds: float) -> int | None:
    """Return a descriptor that holds the lock until it is closed, or None if time ran out."""
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        raise DiskTrouble(path.parent, error) from error
    if wait_until(lambda: _try_lock(descriptor, fcntl.LOCK_EX), seconds):
        return descriptor
    os.close(descriptor)
    return None


def _try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class Resident:
    """A process of which a home has at most one."""

    def __init__(self, home: Home, name: str) -> None:
        self.name = name
        self.lock_path = home.run / f"{name}.lock"
        self.pid_path = home.run / f"{name}.pid"

    def claim(self) -> int | None:
        """Take the place, unless it is taken. A look by another process holds it for a moment."""
        descriptor = take_lock(self.lock_path, CLAIM_SECONDS)
        if descriptor is not None:
            self.pid_path.unlink(missing_ok=True)
        return descriptor

    def is_running(self) -> bool:
        try:
            with self.lock_path.open("rb") as file:
                return not _try_lock(file.fileno(), fcntl.LOCK_SH)
        except (FileNotFoundError, NotADirectoryError):
            return False
        except OSError as error:
            raise DiskTrouble(self.lock_path.parent, error) from error

    def pid(self) -> int | None:
        with suppress(OSError, ValueError):
            return max(int(self.pid_path.read_bytes()), 0) or None
        return None

    def stop(self) -> bool:
        """Return whether it ran."""
        if not self.is_running():
            return False
        wait_until(lambda: self.pid() or not self.is_running(), PID_SECONDS)
        for signals in ((signal.SIGTERM, signal.SIGCONT), (signal.SIGKILL,)):
            if (pid := self.pid()) and self.is_running():
                with suppress(ProcessLookupError):
                    for each in signals:
                        os.kill(pid, each)
            if wait_until(lambda: not self.is_running(), STOP_SECONDS):
                return True
        raise Unavailable(
            f"The {self.name} process that holds {self.lock_path} did not stop.\n"
            "End it by hand, then try again."
        )


def node_of(home: Home) -> Resident:
    return Resident(home, "node")


def server_of(home: Home) -> Resident:
    return Resident(home, "nats-server")
