"""Download nats-server and unpack it into a folder, without root and without installing it.

The makers' release comes first, since a system's package may be years old. A package manager
follows: it checks what it fetches, and knows any mirror or proxy on the way to the internet.
"""

import errno
import hashlib
import http.client
import os
import platform
import shutil
import tarfile
import time
import urllib.error
import urllib.request
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from lorebus_services.node.nats_program.program import (
    PROGRAM_NAME,
    RELEASE_TAG,
    StepFailed,
    output_of,
)

RELEASES_URL = "https://github.com/nats-io/nats-server/releases/download"

# For the small first file, so that a firewall that drops packets soon gives way to another source.
REACH_TIMEOUT_SECONDS = 5.0
SILENCE_TIMEOUT_SECONDS = 20
DOWNLOAD_TIMEOUT_SECONDS = 120.0
MAX_SUMS_BYTES = 100_000
MAX_ARCHIVE_BYTES = 100_000_000
MAX_PROGRAM_BYTES = 500_000_000
CHUNK_BYTES = 65_536

# From what Python calls a machine to what the release calls it.
_BUILDS = {
    ("Darwin", "arm64"): "darwin-arm64",
    ("Darwin", "x86_64"): "darwin-amd64",
    ("FreeBSD", "amd64"): "freebsd-amd64",
    ("Linux", "aarch64"): "linux-arm64",
    ("Linux", "armv6l"): "linux-arm6",
    ("Linux", "armv7l"): "linux-arm7",
    ("Linux", "i686"): "linux-386",
    ("Linux", "ppc64le"): "linux-ppc64le",
    ("Linux", "riscv64"): "linux-riscv64",
    ("Linux", "s390x"): "linux-s390x",
    ("Linux", "x86_64"): "linux-amd64",
}

BREW_DOWNLOAD_TIMEOUT_SECONDS = 180.0
BREW_ANSWER_TIMEOUT_SECONDS = 30.0

_BOTTLE = ("--formula", "--force-bottle", PROGRAM_NAME)

APT_UPDATE_TIMEOUT_SECONDS = 120.0
UNPACK_TIMEOUT_SECONDS = 60.0
MIN_FREE_BYTES = 100_000_000

DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

# The system's hooks refresh the system's own caches, which a private update must leave alone.
_APT_SETTINGS = f"""\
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


class DownloadSource(NamedTuple):
    name: str
    # Given an empty folder, returns the program that it put there.
    unpack: Callable[[Path], Path]


def available_sources(releases_url: str | None) -> list[DownloadSource]:
    """List where this machine can get nats-server, best first."""
    release = partial(unpack_from_release, releases_url or RELEASES_URL)
    sources = [DownloadSource(f"the official release {RELEASE_TAG}", release)]
    if shutil.which("brew"):
        sources.append(DownloadSource("Homebrew's package", unpack_from_homebrew))
    if shutil.which("apt-get") and shutil.which("dpkg"):
        if DEBIAN_KEYRING.exists():
            sources.append(DownloadSource("Debian unstable's package", unpack_from_debian_unstable))
        sources.append(DownloadSource("the system's apt package", unpack_from_apt))
    return sources


def unpack_from_release(releases_url: str, folder: Path) -> Path:
    """Unpack the makers' archive, checked against its SHA256SUMS."""
    name = archive_name(platform.system(), platform.machine())
    release = f"{releases_url}/{RELEASE_TAG}"
    sums = _download(f"{release}/SHA256SUMS", MAX_SUMS_BYTES, REACH_TIMEOUT_SECONDS)
    expected = _listed_sum(sums.decode(errors="replace"), name)
    content = _download(f"{release}/{name}", MAX_ARCHIVE_BYTES, SILENCE_TIMEOUT_SECONDS)
    if hashlib.sha256(content).hexdigest() != expected:
        raise StepFailed(f"{name} does not match its SHA256SUMS, so it was discarded")
    (folder / name).write_bytes(content)
    return _extract_program(folder / name, folder)


def archive_name(system: str, machine: str) -> str:
    if (system, machine) not in _BUILDS:
        raise StepFailed(f"lorebus knows of no build for {system} on {machine}")
    return f"nats-server-{RELEASE_TAG}-{_BUILDS[system, machine]}.tar.gz"


def _listed_sum(sums: str, name: str) -> str:
    for line in sums.splitlines():
        digest, _, listed = line.partition(" ")
        if listed.strip(" *") == name:
            return digest.lower()
    raise StepFailed(f"SHA256SUMS does not list {name}")


def _download(url: str, max_bytes: int, silence_seconds: float) -> bytes:
    deadline = time.monotonic() + DOWNLOAD_TIMEOUT_SECONDS
    content = bytearray()
    for chunk in _chunks(url, silence_seconds):
        content += chunk
        if len(content) > max_bytes:
            raise StepFailed(f"{url} is larger than {max_bytes:,} bytes")
        if time.monotonic() > deadline:
            raise StepFailed(f"{url} did not arrive within {DOWNLOAD_TIMEOUT_SECONDS:g} s")
    return bytes(content)


def _chunks(url: str, silence_seconds: float) -> Iterator[bytes]:
    try:
        with urllib.request.urlopen(url, timeout=silence_seconds) as response:
            # read1 returns what has arrived, so a trickle cannot outlast the caller's deadline.
            while chunk := response.read1(CHUNK_BYTES):
                yield chunk
    except urllib.error.HTTPError as error:
        error.close()
        raise StepFailed(f"{url} answered {error.code} {error.reason}") from error
    except (OSError, http.client.HTTPException) as error:
        reason = error.reason if isinstance(error, urllib.error.URLError) else error
        raise StepFailed(f"{url} could not be downloaded ({reason})") from error


def unpack_from_homebrew(folder: Path) -> Path:
    output_of(["brew", "fetch", *_BOTTLE], timeout_seconds=BREW_DOWNLOAD_TIMEOUT_SECONDS)
    answer = output_of(["brew", "--cache", *_BOTTLE], timeout_seconds=BREW_ANSWER_TIMEOUT_SECONDS)
    bottle = Path(answer.strip())
    if not bottle.is_file():
        raise StepFailed("brew downloaded no bottle")
    return _extract_program(bottle, folder)


def _extract_program(archive: Path, folder: Path) -> Path:
    """Take nats-server, and nothing else, out of a tar archive."""
    # We name the file ourselves, so no name in the archive decides where anything is written.
    program = folder / PROGRAM_NAME
    try:
        with tarfile.open(archive) as tar:
            member = next(filter(_is_program, tar), None)
            if member is None or (content := tar.extractfile(member)) is None:
                raise StepFailed(f"{archive.name} holds no {PROGRAM_NAME}")
            with content, program.open("wb") as copy:
                shutil.copyfileobj(content, copy)
    except (tarfile.TarError, zlib.error, EOFError) as error:
        raise StepFailed(f"{archive.name} is not a readable archive") from error
    program.chmod(0o755)
    return program


def _is_program(member: tarfile.TarInfo) -> bool:
    named_so = PurePosixPath(member.name).name == PROGRAM_NAME
    return named_so and member.isfile() and member.size <= MAX_PROGRAM_BYTES


def unpack_from_apt(folder: Path) -> Path:
    """Unpack the package of the system's own sources."""
    return _unpack_deb(_apt_download(_private_apt(folder), folder), folder)


def unpack_from_debian_unstable(folder: Path) -> Path:
    """Unpack Debian's newest package, from the system's mirror. It needs only a C library."""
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
    return _unpack_deb(_apt_download([*apt, *only_unstable], folder), folder)


def _debian_mirrors(apt: list[str]) -> list[str]:
    """List the system's sources that call themselves Debian's main archive."""
    # The system's own lists will do, however old. An update waits for each source out of reach.
    with suppress(StepFailed):
        if mirrors := _mirrors_known_to(["apt-get", "-qq"]):
            return mirrors
    update_failure = _apt_update(apt)
    if not (mirrors := _mirrors_known_to(apt)):
        raise StepFailed(str(update_failure or "apt's sources name no mirror of Debian"))
    return mirrors


def _mirrors_known_to(apt: list[str]) -> list[str]:
    command = [*apt, "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"]
    return list(dict.fromkeys(output_of(command, timeout_seconds=UNPACK_TIMEOUT_SECONDS).split()))


def _private_apt(folder: Path) -> list[str]:
    """Return an apt command with lists of our own, since the system's may be old or empty.

    apt checks the signature of each list, and the package against its list.
    """
    # When the disk fills up under it, apt may hang instead of saying so.
    if shutil.disk_usage(folder).free < MIN_FREE_BYTES:
        raise StepFailed(os.strerror(errno.ENOSPC))
    (folder / "lists" / "partial").mkdir(parents=True)
    (folder / "apt.conf").write_text(_APT_SETTINGS)
    return [
        *("apt-get", "-qq", "-c", f"{folder}/apt.conf"),
        *("-o", f"Dir::State::Lists={folder}/lists"),
        *("-o", f"Dir::Cache={folder}"),
        # Container images switch this file off, and then each command parses the lists again.
        *("-o", "Dir::Cache::pkgcache=pkgcache.bin"),
    ]


def _apt_download(apt: list[str], folder: Path) -> Path:
    update_failure = _apt_update(apt)
    try:
        command = [*apt, "download", PROGRAM_NAME]
        output_of(command, timeout_seconds=DOWNLOAD_TIMEOUT_SECONDS, folder=folder)
    except StepFailed as error:
        raise StepFailed(str(update_failure or error)) from error
    package = next(folder.glob("*.deb"), None)
    if package is None:
        raise StepFailed("apt-get downloaded no package")
    return package


def _apt_update(apt: list[str]) -> StepFailed | None:
    """Return a failure instead of raising it: one broken source does not spoil the others."""
    try:
        command = [*apt, "-o", "APT::Update::Error-Mode=any", "update"]
        output_of(command, timeout_seconds=APT_UPDATE_TIMEOUT_SECONDS)
    except StepFailed as error:
        return error
    return None


def _unpack_deb(package: Path, folder: Path) -> Path:
    output_of(["dpkg", "-x", package, folder / "files"], timeout_seconds=UNPACK_TIMEOUT_SECONDS)
    for path in folder.glob(f"files/**/*bin/{PROGRAM_NAME}"):
        if not path.is_symlink():
            return path
    raise StepFailed(f"{package.name} holds no {PROGRAM_NAME}")
