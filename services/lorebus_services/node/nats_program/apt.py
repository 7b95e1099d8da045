"""Unpack the system's apt package of nats-server into a folder, without root."""

import errno
import os
import shutil
from pathlib import Path

from lorebus_services.node.nats_program.command import StepFailed, output_of
from lorebus_services.node.nats_program.program import PROGRAM_NAME

UPDATE_TIMEOUT_SECONDS = 120.0
DOWNLOAD_TIMEOUT_SECONDS = 120.0
UNPACK_TIMEOUT_SECONDS = 60.0
SILENCE_TIMEOUT_SECONDS = 20
MIN_FREE_BYTES = 100_000_000

# The system's hooks refresh the system's own caches, which a private update must leave alone.
_SETTINGS = f"""\
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
Acquire::Languages "none";
Acquire::Retries "1";
Acquire::http::Timeout "{SILENCE_TIMEOUT_SECONDS}";
Acquire::https::Timeout "{SILENCE_TIMEOUT_SECONDS}";
"""


def unpack_from_apt(folder: Path) -> Path:
    # When the disk fills up under it, apt may hang instead of saying so.
    if shutil.disk_usage(folder).free < MIN_FREE_BYTES:
        raise StepFailed(os.strerror(errno.ENOSPC))
    package = _download(_private_apt(folder), folder)
    output_of(["dpkg", "-x", package, folder / "files"], timeout_seconds=UNPACK_TIMEOUT_SECONDS)
    for path in folder.glob(f"files/**/*bin/{PROGRAM_NAME}"):
        if not path.is_symlink():
            return path
    raise StepFailed(f"{package.name} holds no {PROGRAM_NAME}")


def _private_apt(folder: Path) -> list[str]:
    """Use the system's sources and keys with our own lists: its lists may be old or empty."""
    (folder / "lists" / "partial").mkdir(parents=True)
    (folder / "apt.conf").write_text(_SETTINGS)
    return [
        *("apt-get", "-qq", "-c", f"{folder}/apt.conf"),
        *("-o", f"Dir::State::Lists={folder}/lists"),
        *("-o", f"Dir::Cache={folder}"),
    ]


def _download(apt: list[str], folder: Path) -> Path:
    update_failure = _update(apt)
    try:
        command = [*apt, "download", PROGRAM_NAME]
        output_of(command, timeout_seconds=DOWNLOAD_TIMEOUT_SECONDS, folder=folder)
    except StepFailed as error:
        raise StepFailed(str(update_failure or error)) from error
    package = next(folder.glob("*.deb"), None)
    if package is None:
        raise StepFailed("apt-get downloaded no package")
    return package


def _update(apt: list[str]) -> StepFailed | None:
    """Return a failure instead of raising it: one broken source does not spoil the others."""
    try:
        command = [*apt, "-o", "APT::Update::Error-Mode=any", "update"]
        output_of(command, timeout_seconds=UPDATE_TIMEOUT_SECONDS)
    except StepFailed as error:
        return error
    return None
