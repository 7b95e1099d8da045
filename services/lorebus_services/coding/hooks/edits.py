"""Which cited files have changed since a session last looked.

The files tell, not the tool calls: a script, a glob or a formatter edits without naming them, and
the hook of an edit may have run out of time.
"""

import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from lorebus.evidence.anchoring import is_plain_path
from lorebus_services.coding.hooks.sessions import Look

# Past this, only the edits that a tool call names are seen.
MAX_WATCHED_FILES = 5_000
# File systems stamp with a clock that lags by up to a tick.
CLOCK_TICK_NS = 20_000_000


class Edits(NamedTuple):
    paths: list[str]
    look: Look


def edits_since(looks: Mapping[str, Look], root: Path, cited: Sequence[str]) -> Edits:
    """A worktree that is new to the session counts from its last look at any other."""
    at_ns = time.time_ns() - CLOCK_TICK_NS
    times = {path: modified_ns(root, path) for path in cited[:MAX_WATCHED_FILES]}
    look = Look(at_ns, gone={path for path, modified in times.items() if modified is None})
    if not looks:
        return Edits([], look)
    last = looks.get(str(root)) or Look(max(each.at_ns for each in looks.values()), look.gone)
    changed = [path for path, modified in times.items() if (modified or 0) > last.at_ns]
    return Edits(changed + sorted(look.gone - last.gone), look)


def modified_ns(root: Path, path: str) -> int | None:
    try:
        return os.lstat(f"{root}/{path}").st_mtime_ns if is_plain_path(path) else 0
    except (OSError, ValueError):
        return None
