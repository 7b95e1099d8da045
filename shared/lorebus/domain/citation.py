"""A place in the code, and a citation: a place together with what stood there."""

from typing import Annotated

import msgspec

from lorebus.domain.anchor import Anchor
from lorebus.limits import MAX_PATH_CHARS

LineNumber = Annotated[int, msgspec.Meta(ge=1, le=2**31 - 1)]


class Place(msgspec.Struct, frozen=True, gc=False):
    """A path from the repository's root, with forward slashes. A whole file has no lines."""

    path: Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_PATH_CHARS)]
    start: LineNumber | None = None
    end: LineNumber | None = None

    def __str__(self) -> str:
        if self.start is None:
            return self.path
        if self.end in (None, self.start):
            return f"{self.path}:{self.start}"
        return f"{self.path}:{self.start}-{self.end}"

    def overlaps(self, other: "Place") -> bool:
        """Return whether they share a line. A whole file names none."""
        if self.path != other.path or self.start is None or other.start is None:
            return False
        return self.start <= (other.end or other.start) and other.start <= (self.end or self.start)


class Citation(Place, frozen=True):
    """Another program may publish one without an anchor; a checkout then captures it."""

    anchor: Anchor | None = None
