"""Compile a pattern on first use, so that a command that reads no citation pays nothing."""

import re
from functools import lru_cache


@lru_cache(maxsize=128)
def compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)
