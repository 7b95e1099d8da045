"""The days on which a repository's working memory was used. Its files grow old only by these.

A day begins with the first use that is 24 hours or more after the last one's start. The newest day
does not count yet, so neither being away nor the first day back ends anything.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

USAGE_FILE = "used"
DAY = timedelta(days=1)
# More than the longest lifetime has.
MAX_DAYS = 100

_NEVER = datetime.fromtimestamp(0, UTC)


def note_use(repository: Path, now: datetime) -> None:
    """A repository with no files has no folder, and nothing to grow old."""
    days = days_used(repository, now)
    if not days or now - days[-1] >= DAY:
        with suppress(OSError):
            flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
            with os.fdopen(os.open(repository / USAGE_FILE, flags, 0o600), "wb") as file:
                file.write(b"\n%d" % now.timestamp())


def days_used(repository: Path, now: datetime) -> list[datetime]:
    """When each began, oldest first. Two writers may have noted the same one."""
    days: list[datetime] = []
    with suppress(OSError):
        words = (repository / USAGE_FILE).read_bytes().split()[-MAX_DAYS:]
        for seconds in sorted(float(each) for each in words if each.isdigit()):
            if seconds <= now.timestamp():
                start = datetime.fromtimestamp(seconds, UTC)
                days += [start] if not days or start - days[-1] >= DAY else []
    return days


def oldest_alive(days: Sequence[datetime], lifetime: timedelta, silence: timedelta) -> datetime:
    """What was written before then has had its lifetime. A gap counts as `silence` at most."""
    for later, earlier in pairwise(reversed([_NEVER, *days[:-1]])):
        counted = min(later - earlier, silence)
        if counted >= lifetime:
            return later - lifetime
        lifetime -= counted
    return _NEVER
