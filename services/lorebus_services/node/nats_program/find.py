"""Look for a nats-server that is already on this machine. Nothing here downloads or writes."""

import os
import shutil
from pathlib import Path

from lorebus.errors import Unavailable
from lorebus_services.node.nats_program.cache import cached_path
from lorebus_services.node.nats_program.command import StepFailed
from lorebus_services.node.nats_program.program import (
    OLDEST_VERSION_TEXT,
    PROGRAM_NAME,
    NatsProgram,
    examine,
    usable,
)

SETTING = "LOREBUS_NATS_SERVER"

# Debian installs it here, and leaves this folder off an ordinary user's PATH.
SYSTEM_FOLDER = Path("/usr/sbin")


def find_nats_server() -> NatsProgram | None:
    """Take `LOREBUS_NATS_SERVER`, else the first usable one on PATH, in /usr/sbin or the cache."""
    if choice := os.environ.get(SETTING):
        return _chosen(choice)
    for folder in (*map(Path, os.get_exec_path()), SYSTEM_FOLDER):
        # A relative entry would run a program from whichever checkout we stand in.
        if folder.is_absolute() and (program := usable(folder / PROGRAM_NAME)):
            return program
    return usable(cached_path())


def _chosen(choice: str) -> NatsProgram:
    # Path.expanduser would raise for an unknown user; this leaves a path that does not exist.
    expanded = os.path.expanduser(choice)  # noqa: PTH111
    try:
        return examine(Path(shutil.which(expanded) or expanded).absolute())
    except StepFailed as error:
        raise Unavailable(
            f"{SETTING} names {choice}, but {error}.\n"
            f"Point it at nats-server {OLDEST_VERSION_TEXT} or newer, "
            "or unset it and lorebus will find or fetch one."
        ) from error
