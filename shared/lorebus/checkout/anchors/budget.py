"""The time that one operation may spend on searching the whole tree."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lorebus.checkout.git import GIT_TIMEOUT_SECONDS, GitTimedOut, run_git


class OutOfTime(Exception):
    """The budget is spent. It never leaves this package."""


class Budget:
    """The clock runs only inside `spending`, so that capture and plain reads are never cut."""

    def __init__(self, seconds: float | None) -> None:
        self.seconds = self.seconds_left = seconds
        self._deadline: float | None = None

    @contextmanager
    def spending(self) -> Iterator[None]:
        if self.seconds_left is not None:
            self._deadline = time.monotonic() + self.seconds_left
        try:
            yield
        finally:
            if self._deadline is not None:
                self.seconds_left = max(0.0, self._deadline - time.monotonic())
            self._deadline = None

    @property
    def is_running(self) -> bool:
        return self._deadline is not None

    def check(self) -> None:
        if self._deadline is not None and time.monotonic() >= self._deadline:
            raise OutOfTime

    def checking(self, paths: Iterable[str]) -> Iterator[str]:
        for path in paths:
            self.check()
            yield path

    def git(self, folder: Path, *args: str) -> bytes | None:
        """Git's output, or None if it failed."""
        self.check()
        seconds = GIT_TIMEOUT_SECONDS
        if self._deadline is not None:
            seconds = min(seconds, self._deadline - time.monotonic())
        try:
            done = run_git(folder, *args, timeout_seconds=seconds)
        except GitTimedOut:
            if self._deadline is None:
                raise
            raise OutOfTime from None
        return done.stdout if done.returncode == 0 else None


def paths_in(output: bytes | None) -> list[str]:
    """The paths of a NUL-separated list. An event could not hold one that is not UTF-8."""
    paths = (output or b"").decode(errors="replace").split("\0")
    return [path for path in paths if path and "\ufffd" not in path]
