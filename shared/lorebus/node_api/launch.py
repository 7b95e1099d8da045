"""Start and stop a home's node. A lock makes many callers at once start one between them.

Each of a home's processes holds a lock on a file for as long as it lives. The kernel releases it
however the process ends, so a process id is believed, and signalled, only while that lock is held.

Newer code replaces a running node, and older code never does.
"""

import errno
import fcntl
import os
import selectors
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from lorebus.base.home import Home
from lorebus.errors import DiskTrouble, Sandboxed, Unavailable

POLL_SECONDS = 0.01
STOP_SECONDS = 10.0
PID_SECONDS = 5.0
CLAIM_SECONDS = 0.2
# The first start may have to download nats-server.
START_SECONDS = 600.0
# How long a node that runs, but does not listen, gets to finish starting or stopping.
SETTLE_SECONDS = 30.0
PROBE_SECONDS = 1.0

# -P, and a folder of our own, keep a repository's files from being imported as ours.
NODE_PROGRAM = (sys.executable, "-P", "-Xutf8", "-m", "lorebus_services.node")
# The node reports on its start through a pipe, a line at a time.
NOTICE, FAILURE, READY = "i", "!", "+"
NO_FETCH = "--no-fetch"

Notify = Callable[[str], None]


class NodeUnreachable(Unavailable):
    def __init__(self, home: Home, what: str) -> None:
        super().__init__(
            f"The lorebus node {what}.\n"
            f"Run `lorebus down`, then try again. Its log is {home.node_log}."
        )


def start_node(
    home: Home, notify: Notify, *, replacing: int | None = None, may_fetch: bool = True
) -> None:
    """Return once a node listens. If the one with the id `replacing` still runs, it gives way."""
    _require_sockets(home)
    home.prepare()
    node = node_of(home)
    with _one_at_a_time(home):
        if replacing is not None and node.pid() == replacing:
            node.stop()
        if not wait_until(lambda: not node.is_running() or _listens(home), SETTLE_SECONDS):
            raise NodeUnreachable(home, "runs, but does not listen")
        try:
            if not node.is_running():
                _spawn(home, notify, may_fetch=may_fetch)
        finally:  # Also if it cannot start, or every hook would wait for it.
            home.idle_mark.unlink(missing_ok=True)


def stop_node(home: Home) -> bool:
    """Stop the node and its nats-server. Return whether either ran."""
    _require_sockets(home)
    node, server = node_of(home), server_of(home)
    if not (os.access(home.run, os.W_OK) or node.is_running() or server.is_running()):
        return False
    with _one_at_a_time(home):
        ran = [node.stop(), server.stop()]
        for leftover in (home.socket, node.pid_path, server.pid_path):
            leftover.unlink(missing_ok=True)
    return any(ran)


class LockedProcess:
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


def node_of(home: Home) -> LockedProcess:
    return LockedProcess(home, "node")


def server_of(home: Home) -> LockedProcess:
    return LockedProcess(home, "nats-server")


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


@contextmanager
def _one_at_a_time(home: Home) -> Iterator[None]:
    lock = take_lock(home.run / "start.lock", START_SECONDS)
    if lock is None:
        raise NodeUnreachable(home, "is being started by another command, which is stuck")
    try:
        yield
    finally:
        os.close(lock)


def _require_sockets(home: Home) -> None:
    """Refuse in a sandbox, which a node would inherit. A file's mode gives EACCES, not this."""
    try:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            probe.connect(os.fspath(home.socket))
    except OSError as error:
        if error.errno == errno.EPERM:
            raise Sandboxed from error


def _listens(home: Home) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(PROBE_SECONDS)
        return probe.connect_ex(os.fspath(home.socket)) == 0


def _spawn(home: Home, notify: Notify, *, may_fetch: bool) -> None:
    command = [*NODE_PROGRAM, os.fspath(home.root)]
    command += [] if may_fetch else [NO_FETCH]
    try:
        with home.node_log.open("ab") as log:
            starter = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd="/",
                start_new_session=True,
                bufsize=0,
            )
    except OSError as error:
        raise DiskTrouble(home.logs, error) from error
    with starter:
        assert starter.stdout
        _await_ready(home, starter.stdout, notify)


def _await_ready(home: Home, reports: IO[bytes], notify: Notify) -> None:
    failure = []
    with selectors.DefaultSelector() as selector:
        selector.register(reports, selectors.EVENT_READ)
        while selector.select(START_SECONDS) and (line := reports.readline()):
            kind, text = chr(line[0]), line[1:].decode(errors="replace").rstrip("\n")
            if kind == READY:
                return
            if kind == NOTICE:
                notify(text)
            else:
                failure.append(text)
    if failure:
        raise Unavailable("\n".join(failure))
    raise NodeUnreachable(home, "ended while it was starting")
