"""The process that runs one job. It ends when its input does, so it cannot outlive its parent.

Loading DuckDB takes as long as all the rest of a command, so a process can be started ahead.
"""

import atexit
import os
import subprocess
import sys
from contextlib import suppress

_MODULE = "lorebus_services.projector.sql"
NICENESS = 5


class QueryProcess:
    def __init__(self) -> None:
        # -P, and a folder of our own, keep a repository's files from being imported as ours.
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", _MODULE],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd="/",
            process_group=0,
        )

    def ask(self, job: bytes) -> tuple[bytes, int]:
        """Blocking. Return the answer, or with none the status that the process ended with."""
        assert self._child.stdin and self._child.stdout
        with suppress(OSError, ValueError):
            self._child.stdin.write(job)
            self._child.stdin.flush()
            size = int.from_bytes(self._child.stdout.read(8))
            if size and len(answer := self._child.stdout.read(size)) == size:
                return answer, 0
        return b"", self._child.wait()

    def give_way(self) -> None:
        """Let recall have the processor first. By its group, as that reaches all its threads."""
        with suppress(OSError):
            if self._child.poll() is None:
                os.setpriority(os.PRIO_PGRP, self._child.pid, NICENESS)

    def end(self) -> None:
        self._child.kill()
        with suppress(OSError), self._child:
            pass


_waiting: list[QueryProcess] = []


def start_ahead() -> None:
    _waiting.append(QueryProcess())
    atexit.register(_waiting[-1].end)


def take_process() -> QueryProcess:
    return _waiting.pop() if _waiting else QueryProcess()
