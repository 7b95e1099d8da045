"""Tell whether a file is a nats-server that lorebus can use."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lorebus_services.node.nats_program.command import StepFailed, output_of

PROGRAM_NAME = "nats-server"
OLDEST_VERSION = (2, 9, 10)
OLDEST_VERSION_TEXT = ".".join(map(str, OLDEST_VERSION))
VERSION_TIMEOUT_SECONDS = 10.0

_VERSION_LINE = re.compile(r"nats-server(?::| version) v?(\d+)\.(\d+)\.(\d+)")


class NatsProgram(NamedTuple):
    path: Path
    version: tuple[int, int, int]


def examine(path: Path) -> NatsProgram:
    """Run the file to learn its version, or raise `StepFailed` with why it will not do."""
    _require_executable(path)
    answer = output_of([path, "--version"], timeout_seconds=VERSION_TIMEOUT_SECONDS)
    found = _VERSION_LINE.match(answer)
    if found is None:
        raise StepFailed("it is not nats-server")
    major, minor, patch = map(int, found.groups())
    if (major, minor, patch) < OLDEST_VERSION:
        raise StepFailed(f"it is version {major}.{minor}.{patch}, which is too old")
    return NatsProgram(path, (major, minor, patch))


def usable(path: Path) -> NatsProgram | None:
    with suppress(StepFailed):
        return examine(path)
    return None


def _require_executable(path: Path) -> None:
    try:
        path.stat()
    except FileNotFoundError as error:
        raise StepFailed("it does not exist") from error
    except OSError as error:
        raise StepFailed(f"it cannot be reached ({error.strerror})") from error
    if not path.is_file():
        raise StepFailed("it is not a file")
    if not os.access(path, os.X_OK):
        raise StepFailed("it is not executable")
