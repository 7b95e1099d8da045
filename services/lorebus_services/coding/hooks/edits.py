"""Which cited files have changed since a session last looked.

The files tell, not the tool calls: a script, a glob or a formatter edits without naming them, and
the hook of an edit may have run out of time.
"""

import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lorebus.evidence.anchoring import is_plain_path
from lorebus_services.coding.hooks.sessions import Record

# Past this, only the edits that a tool call names are seen.
MAX_WATCHED_FILES = 5_000
# File systems stamp with a clock that lags by up to a tick.
CLOCK_TICK_NS = 20_000_000


class Edits(NamedTuple):
    paths: list[str]
    gone: set[str]
    looked_ns: int


def edits_since(record: Record, root: Path, cited: Sequence[str]) -> Edits:
    looked_ns = time.time_ns() - CLOCK_TICK_NS
    times = {path: modified_ns(root, path) for path in cited[:MAX_WATCHED_FILES]}
    gone = {path for path, modified in times.items() if modified is None}
    changed = [path for path, modified in times.items() if (modified or 0) > record.looked_ns]
    return Edits(changed + sorted(gone - record.gone), gone, looked_ns)


def modified_ns(root: Path, path: str) -> int | None:
    try:
        return os.lstat(f"{root}/{path}").st_mtime_ns if is_plain_path(path) else 0
    except (OSError, ValueError):
        return None
