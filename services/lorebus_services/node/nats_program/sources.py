"""Where this machine can get nats-server, best first.

The makers' release leads, since a system's package may be years old. A package manager follows: it
checks what it fetches, and knows any mirror or proxy between this machine and the internet.
"""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lorebus_services.node.nats_program import apt
from lorebus_services.node.nats_program.homebrew import unpack_from_homebrew
from lorebus_services.node.nats_program.release import (
    RELEASE_TAG,
    RELEASES_URL,
    unpack_from_release,
)


class Source(NamedTuple):
    name: str
    # Given an empty folder, returns the program that it put there.
    unpack: Callable[[Path], Path]


def available_sources(releases_url: str | None) -> list[Source]:
    release = partial(unpack_from_release, releases_url or RELEASES_URL)
    sources = [Source(f"the official release {RELEASE_TAG}", release)]
    if shutil.which("brew"):
        sources.append(Source("Homebrew's package", unpack_from_homebrew))
    if shutil.which("apt-get") and shutil.which("dpkg"):
        if apt.DEBIAN_KEYRING.exists():
            sources.append(Source("Debian unstable's package", apt.unpack_from_debian_unstable))
        sources.append(Source("the system's apt package", apt.unpack_from_apt))
    return sources
