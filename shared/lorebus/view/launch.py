"""Start and stop a home's node. A lock makes many callers at once start one between them."""

import os
import selectors
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO

from lorebus.errors import DiskTrouble, Unavailable
from lorebus.home import Home
from lorebus.view.locks import node_of, server_of, take_lock, wait_until

# The first start may have to download nats-server.
START_SECONDS = 600.0
# How long a node that runs, but does not listen, gets to finish starting or stopping.
SETTLE_SECONDS = 30.0
PROBE_SECONDS = 1.0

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
    home.prepare()
    node = node_of(home)
    with _one_at_a_time(home):
        if replacing is not None and node.pid() == replacing:
            node.stop()
        if not wait_until(lambda: not node.is_running() or _listens(home), SETTLE_SECONDS):
            raise NodeUnreachable(home, "runs, but does not listen")
        if not node.is_running():
            _spawn(home, notify, may_fetch=may_fetch)


def stop_node(home: Home) -> bool:
    """Stop the node and its nats-server. Return whether either ran."""
    node, server = node_of(home), server_of(home)
    if not (os.access(home.run, os.W_OK) or node.is_running() or server.is_running()):
        return False
    with _one_at_a_time(home):
        ran = [node.stop(), server.stop()]
        for leftover in (home.socket, node.pid_path, server.pid_path):
            leftover.unlink(missing_ok=True)
    return any(ran)


@contextmanager
def _one_at_a_time(home: Home) -> Iterator[None]:
    lock = take_lock(home.run / "start.lock", START_SECONDS)
    if lock is None:
        raise NodeUnreachable(home, "is being started by another command, which is stuck")
    try:
        yield
    finally:
        os.close(lock)


def _listens(home: Home) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(PROBE_SECONDS)
        return probe.connect_ex(os.fspath(home.socket)) == 0


def _spawn(home: Home, notify: Notify, *, may_fetch: bool) -> None:
    # -P, and a folder of our own, keep a repository's files from being imported as ours.
    command = [sys.executable, "-P", "-Xutf8", "-m", "lorebus_services.node", os.fspath(home.root)]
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
