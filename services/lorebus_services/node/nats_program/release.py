"""Unpack the makers' release archive of nats-server, checked against its SHA256SUMS."""

import hashlib
import http.client
import platform
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from lorebus_services.node.nats_program.archive import extract_program
from lorebus_services.node.nats_program.command import StepFailed

RELEASE_TAG = "v2.15.1"
RELEASES_URL = "https://github.com/nats-io/nats-server/releases/download"

# For the small first file, so that a firewall that drops packets soon gives way to another source.
REACH_TIMEOUT_SECONDS = 5.0
SILENCE_TIMEOUT_SECONDS = 20.0
DOWNLOAD_TIMEOUT_SECONDS = 120.0
MAX_SUMS_BYTES = 100_000
MAX_ARCHIVE_BYTES = 100_000_000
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


def archive_name(system: str, machine: str) -> str:
    if (system, machine) not in _BUILDS:
        raise StepFailed(f"lorebus knows of no build for {system} on {machine}")
    return f"nats-server-{RELEASE_TAG}-{_BUILDS[system, machine]}.tar.gz"


def unpack_from_release(releases_url: str, folder: Path) -> Path:
    name = archive_name(platform.system(), platform.machine())
    release = f"{releases_url}/{RELEASE_TAG}"
    sums = _download(f"{release}/SHA256SUMS", MAX_SUMS_BYTES, REACH_TIMEOUT_SECONDS)
    expected = _listed_sum(sums.decode(errors="replace"), name)
    content = _download(f"{release}/{name}", MAX_ARCHIVE_BYTES, SILENCE_TIMEOUT_SECONDS)
    if hashlib.sha256(content).hexdigest() != expected:
        raise StepFailed(f"{name} does not match its SHA256SUMS, so it was discarded")
    (folder / name).write_bytes(content)
    return extract_program(folder / name, folder)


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
