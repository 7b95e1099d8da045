"""What a citation shows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

# One text against several others; None when there is no model.
Cosines = Callable[[str, Sequence[str]], Sequence[float] | None]


class Exhibit(NamedTuple):
    path: str
    lines: Sequence[str]  # The whole file's; empty for a folder or a binary file.
    start: int | None  # 1-based and inclusive; None for a whole file or folder.
    end: int | None


def cited(exhibit: Exhibit, margin: int = 0) -> range:
    """The indexes of the cited lines, and of `margin` more on either side."""
    if exhibit.start is None:
        return range(len(exhibit.lines))
    end = exhibit.end or exhibit.start
    return range(max(exhibit.start - 1 - margin, 0), min(end + margin, len(exhibit.lines)))
