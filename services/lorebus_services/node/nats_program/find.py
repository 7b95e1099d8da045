"""Look for a nats-server that is already on this machine. Nothing here downloads or writes."""

import os
import shutil
from pathlib import Path

from lorebus.errors import Unavailable
from lorebus.log.server_versions import OLDEST_SUPPORTED, dotted
from lorebus_services.node.nats_program.cache import cached_path
from lorebus_services.node.nats_program.command import StepFailed
from lorebus_services.node.nats_program.program import (
    PROGRAM_NAME,
    NatsProgram,
    examine,
    usable,
)

SETTING = "LOREBUS_NATS_SERVER"

# Debian installs it here, and leaves this folder off an ordinary user's PATH.
SYSTEM_FOLDER = Path("/usr/sbin")


def find_nats_server() -> NatsProgram | None:
    """Take `LOREBUS_NATS_SERVER`, else look on PATH, in /usr/sbin and in the cache.

    The first of a supported series wins. Without one, the newest that is usable does.
    """
    if choice := os.environ.get(SETTING):
        return _chosen(choice)
    # A relative entry would run a program from whichever checkout we stand in.
    folders = filter(Path.is_absolute, (*map(Path, os.get_exec_path()), SYSTEM_FOLDER))
    outdated = []
    for path in (*(folder / PROGRAM_NAME for folder in folders), cached_path()):
        if program := usable(path):
            if program.is_supported:
                return program
            outdated.append(program)
    return max(outdated, key=lambda each: each.version, default=None)


def _chosen(choice: str) -> NatsProgram:
    # Path.expanduser would raise for an unknown user; this leaves a path that does not exist.
    expanded = os.path.expanduser(choice)  # noqa: PTH111
    try:
        return examine(Path(shutil.which(expanded) or expanded).absolute())
    except StepFailed as error:
        raise Unavailable(
            f"{SETTING} names {choice}, but {error}.\n"
            f"Point it at nats-server {dotted(OLDEST_SUPPORTED)} or newer, "
            "or unset it and lorebus will find or fetch one."
        ) from error
