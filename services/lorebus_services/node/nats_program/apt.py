"""Unpack an apt package of nats-server into a folder, without root and without installing it.

apt works with lists of our own, since the system's may be old or empty. It checks the signature
of each list, and the package against its list.
"""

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

DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

# The system's hooks refresh the system's own caches, which a private update must leave alone.
_SETTINGS = f"""\
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
APT::Get::AllowUnauthenticated "false";
Acquire::AllowInsecureRepositories "false";
Acquire::Languages "none";
Acquire::Retries "1";
Acquire::http::Timeout "{SILENCE_TIMEOUT_SECONDS}";
Acquire::https::Timeout "{SILENCE_TIMEOUT_SECONDS}";
"""


def unpack_from_apt(folder: Path) -> Path:
    """The package of the system's own sources."""
    return _unpack(_download(_private_apt(folder), folder), folder)


def unpack_from_debian_unstable(folder: Path) -> Path:
    """Debian's newest package, from the system's mirror. The program needs only a C library."""
    apt = _private_apt(folder)
    options = f"[signed-by={DEBIAN_KEYRING} target=Packages]"
    lines = (f"deb {options} {mirror} unstable main\n" for mirror in _debian_mirrors(apt))
    (folder / "unstable.list").write_text("".join(lines))
    (folder / "empty").mkdir()
    # What keeps a system from installing out of unstable has no bearing on one unpacked file.
    only_unstable = [
        *("-o", f"Dir::Etc::SourceList={folder}/unstable.list"),
        *("-o", f"Dir::Etc::SourceParts={folder}/empty"),
        *("-o", f"Dir::Etc::Preferences={folder}/empty/preferences"),
        *("-o", f"Dir::Etc::PreferencesParts={folder}/empty"),
        *("-o", "APT::Default-Release=unstable"),
    ]
    return _unpack(_download([*apt, *only_unstable], folder), folder)


def _debian_mirrors(apt: list[str]) -> list[str]:
    """Those of the system's sources that call themselves Debian's main archive."""
    update_failure = _update(apt)
    command = [*apt, "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"]
    mirrors = output_of(command, timeout_seconds=UNPACK_TIMEOUT_SECONDS).split()
    if not mirrors:
        raise StepFailed(str(update_failure or "apt's sources name no mirror of Debian"))
    return list(dict.fromkeys(mirrors))


def _unpack(package: Path, folder: Path) -> Path:
    output_of(["dpkg", "-x", package, folder / "files"], timeout_seconds=UNPACK_TIMEOUT_SECONDS)
    for path in folder.glob(f"files/**/*bin/{PROGRAM_NAME}"):
        if not path.is_symlink():
            return path
    raise StepFailed(f"{package.name} holds no {PROGRAM_NAME}")


def _private_apt(folder: Path) -> list[str]:
    # When the disk fills up under it, apt may hang instead of saying so.
    if shutil.disk_usage(folder).free < MIN_FREE_BYTES:
        raise StepFailed(os.strerror(errno.ENOSPC))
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
