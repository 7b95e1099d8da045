"""Read the lines that a fact cites, and choose the few that are served with it."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from lorebus.base.text import pattern
from lorebus.language.support.assertions import MAX_READ_CHARS
from lorebus.language.words import stems

# One text against several others; None when there is no model.
CosineScorer = Callable[[str, Sequence[str]], Sequence[float] | None]

# A longer line is minified or data: nobody meant all of it.
MAX_LINE_CHARS = 400
MAX_HEADING_DISTANCE_LINES = 200
# In so few lines, whatever they show is what the fact was about.
SHORT_CITATION_LINES = 5

_OPENER = pattern(r"\s*[\w\"'<]")

MAX_SEARCH_STRINGS = 32
MIN_WORD_CHARS = 3
# A name or a value is what a reader wants to check; words only give the topic.
EXACT_WEIGHT = 3.0
# The code does it; a comment only says so.
COMMENT_WEIGHT = 0.6

_EXACT = pattern(r"\b(?:\d[\d.,_]*\d|\d|\w+?(?:_|[a-z][A-Z])\w+|[Tt]rue|[Ff]alse)\b")


class CitedCode(NamedTuple):
    """A file, and the lines of it that a fact cites."""

    path: str
    lines: Sequence[str]  # The whole file's; empty for a folder or a binary file.
    start: int | None  # 1-based and inclusive; None for a whole file or folder.
    end: int | None


def cited(code: CitedCode, margin: int = 0) -> range:
    """The indexes of the cited lines, and of `margin` more on either side."""
    if code.start is None:
        return range(len(code.lines))
    end = code.end or code.start
    return range(max(code.start - 1 - margin, 0), min(end + margin, len(code.lines)))


def cited_lines(code: CitedCode, margin: int = 0) -> Sequence[str]:
    span = cited(code, margin)
    return code.lines[span.start : span.stop]


def cited_text(citations: Iterable[CitedCode], margin: int = 0) -> str:
    return "\n".join("\n".join(cited_lines(code, margin)) for code in citations)


def is_short(code: CitedCode) -> bool:
    return code.start is not None and len(cited(code)) <= SHORT_CITATION_LINES


def headings(code: CitedCode) -> list[str]:
    """The lines that open the blocks around the citation, by indentation, outermost first."""
    first = next((line for line in cited_lines(code) if line.strip()), "")
    depth, start = indent(first), cited(code).start
    found: list[str] = []
    for line in reversed(code.lines[max(start - MAX_HEADING_DISTANCE_LINES, 0) : start]):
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


def excerpt_lines(fact: str, code: CitedCode, most: int = 3) -> tuple[int, int] | None:
    """The run of at most `most` cited lines that best shows the fact, 1-based and inclusive."""
    span = cited(code)
    if not span or most < 1:
        return None
    lines = cited_lines(code)
    first = _best_start(fact, lines, most) if len(lines) > most else 0
    run = range(first, min(first + most, len(lines)))
    filled = [index for index in run if lines[index].strip()] or [first]
    return span[filled[0]] + 1, span[filled[-1]] + 1


def _best_start(fact: str, lines: Sequence[str], most: int) -> int:
    plain = [_plain(line[:MAX_LINE_CHARS]).strip() for line in lines]
    scores = [0.0] * len(lines)
    for string, weight in _search_strings(fact[:MAX_READ_CHARS]).items():
        hits = [index for index, line in enumerate(plain) if string in line]
        for start, worth in _runs_holding(hits, plain, most).items():
            scores[start] += weight * worth / len(hits) ** 0.5
    # Of equal runs the last starts at the match, and a line is mostly explained by what follows.
    starts = range(len(lines) - most + 1)
    best = max(starts, key=scores.__getitem__)
    if not scores[best]:
        return next((index for index, line in enumerate(plain) if line), 0)
    ties = starts[best : best + most]
    return max(start for start in ties if scores[start] == scores[best])


def _runs_holding(hits: Sequence[int], lines: Sequence[str], most: int) -> dict[int, float]:
    """Weigh each run of lines that holds a hit, by its start. Only its best hit counts."""
    worth: dict[int, float] = {}
    for hit in sorted(hits, key=lambda index: not is_comment(lines[index])):
        value = COMMENT_WEIGHT if is_comment(lines[hit]) else 1.0
        worth.update(dict.fromkeys(range(max(hit - most + 1, 0), hit + 1), value))
    return worth


def _search_strings(fact: str) -> dict[str, float]:
    """Return weighted substrings of the fact, which are cheaper to find than words."""
    strings = dict.fromkeys(map(_plain, _EXACT.findall(fact)), EXACT_WEIGHT)
    for stem in sorted(stems(fact)):
        if len(stem) >= MIN_WORD_CHARS or not stem.isascii():
            strings.setdefault(stem.removesuffix("i"), 1.0)  # "Retry" has the stem "retri".
    return dict(list(strings.items())[:MAX_SEARCH_STRINGS])


def _plain(text: str) -> str:
    return text.lower().replace("_", "").replace(",", "")
