"""Tell whether a file is a nats-server that lorebus can use."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lorebus.log.server_versions import OLDEST, OLDEST_SUPPORTED, Version
from lorebus_services.node.nats_program.command import StepFailed, output_of

PROGRAM_NAME = "nats-server"
VERSION_TIMEOUT_SECONDS = 10.0

_VERSION_LINE = re.compile(r"nats-server(?::| version) v?(\d+)\.(\d+)\.(\d+)")


class NatsProgram(NamedTuple):
    path: Path
    version: Version

    @property
    def is_supported(self) -> bool:
        """By its makers. lorebus runs an older one only where it can get no other."""
        return self.version >= OLDEST_SUPPORTED


def examine(path: Path) -> NatsProgram:
    """Run the file to learn its version, or raise `StepFailed` with why it will not do."""
    _require_executable(path)
    answer = output_of([path, "--version"], timeout_seconds=VERSION_TIMEOUT_SECONDS)
    found = _VERSION_LINE.match(answer)
    if found is None:
        raise StepFailed("it is not nats-server")
    major, minor, patch = map(int, found.groups())
    if (major, minor, patch) < OLDEST:
        raise StepFailed(
            f"it is version {major}.{minor}.{patch}, which is too old to sync each write"
        )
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
