"""What a citation shows, and what stands around it."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from lorebus.patterns import pattern

# One text against several others; None when there is no model.
Cosines = Callable[[str, Sequence[str]], Sequence[float] | None]

# A longer line is minified or data: nobody meant all of it.
MAX_LINE_CHARS = 400
MAX_HEADING_DISTANCE_LINES = 200
# In so few lines, whatever they show is what the fact was about.
POINTED_CITATION_LINES = 5

_OPENER = pattern(r"\s*[\w\"'<]")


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


def cited_lines(exhibit: Exhibit, margin: int = 0) -> Sequence[str]:
    span = cited(exhibit, margin)
    return exhibit.lines[span.start : span.stop]


def cited_text(exhibits: Iterable[Exhibit], margin: int = 0) -> str:
    return "\n".join("\n".join(cited_lines(exhibit, margin)) for exhibit in exhibits)


def is_pointed(exhibit: Exhibit) -> bool:
    return exhibit.start is not None and len(cited(exhibit)) <= POINTED_CITATION_LINES


def headings(exhibit: Exhibit) -> list[str]:
    """The lines that open the blocks around the citation, by indentation, outermost first."""
    first = next((line for line in cited_lines(exhibit) if line.strip()), "")
    depth, start = indent(first), cited(exhibit).start
    found: list[str] = []
    for line in reversed(exhibit.lines[max(start - MAX_HEADING_DISTANCE_LINES, 0) : start]):
        if depth == 0:
            break
        if indent(line) < depth and _OPENER.match(line):
            depth = indent(line)
            found.append(line.strip()[:MAX_LINE_CHARS])
    return found[::-1]


def is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "//", "/*", "*", "--", ";"))


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())
