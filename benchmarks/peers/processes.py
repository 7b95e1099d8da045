"""What processes use, as Linux's /proc tells it."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_ROLES = {".deberta": "judge", "lorebus_services.node": "node", "--store_dir": "nats-server"}


class Size(NamedTuple):
    """In MB. The proportional size divides each shared page among those that share it.

    The anonymous one leaves out pages of files, which the system may take back at any time.
    """

    resident: float
    proportional: float
    anonymous: float


def family_of(pid: int) -> list[int]:
    children = []
    with suppress(OSError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            with suppress(OSError):  # A thread that has ended since.
                children += map(int, listing.read_text().split())
    return [pid, *(each for child in children for each in family_of(child))]


def size_of(pid: int) -> Size:
    kilobytes = dict(re.findall(r"^(\w+): +(\d+) kB", _read(pid, "smaps_rollup"), re.MULTILINE))
    return Size(*(int(kilobytes.get(field, 0)) / 1024 for field in ("Rss", "Pss", "Anonymous")))


def cpu_seconds(pid: int) -> float:
    """Of all its threads, and of the children that it has waited for."""
    fields = _read(pid, "stat").rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def role_of(pid: int) -> str:
    command = _read(pid, "cmdline")
    return next((role for sign, role in _ROLES.items() if sign in command), "MCP")


def _read(pid: int, name: str) -> str:
    """Nothing, of one that has ended."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    return ""
