"""Patterns that are compiled on first use.

Compiling them all would take a quarter of a command's time, and it needs only a few.
"""

import re
from typing import cast


class _Deferred:
    def __init__(self, source: str, flags: int) -> None:
        self.pattern = source
        self._flags = flags

    def __getattr__(self, name: str) -> object:
        found = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, found)
        return found


def pattern(source: str, flags: int = re.NOFLAG) -> re.Pattern[str]:
    return cast(re.Pattern[str], _Deferred(source, flags))
