"""Where this machine can get nats-server, best first.

The system's own package leads: its package manager checks it, and already knows any mirror or
proxy that stands between this machine and the internet.
"""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lorebus_services.node.nats_program.apt import unpack_from_apt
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
    sources = []
    if shutil.which("apt-get") and shutil.which("dpkg"):
        sources.append(Source("the system's apt package", unpack_from_apt))
    if shutil.which("brew"):
        sources.append(Source("Homebrew's package", unpack_from_homebrew))
    release = partial(unpack_from_release, releases_url or RELEASES_URL)
    return [*sources, Source(f"the official release {RELEASE_TAG}", release)]
