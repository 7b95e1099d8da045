"""Choose the few cited lines that are served with a fact."""

from collections.abc import Sequence

from lorebus.meaning.grounding.exhibit import (
    MAX_LINE_CHARS,
    Exhibit,
    cited,
    cited_lines,
    is_comment,
)
from lorebus.meaning.grounding.statement import MAX_READ_CHARS
from lorebus.meaning.tokens import stems
from lorebus.patterns import pattern

MAX_CLUES = 32
MIN_WORD_CHARS = 3
# A name or a value is what a reader wants to check; words only set the scene.
EXACT_WEIGHT = 3.0
# The code does it; a comment only says so.
COMMENT_WEIGHT = 0.6

_EXACT = pattern(r"\b(?:\d[\d.,_]*\d|\d|\w+?(?:_|[a-z][A-Z])\w+|[Tt]rue|[Ff]alse)\b")


def telling_lines(fact: str, exhibit: Exhibit, most: int = 3) -> tuple[int, int] | None:
    """The run of at most `most` cited lines that best shows the fact, 1-based and inclusive."""
    span = cited(exhibit)
    if not span or most < 1:
        return None
    lines = cited_lines(exhibit)
    first = _best_start(fact, lines, most) if len(lines) > most else 0
    run = range(first, min(first + most, len(lines)))
    filled = [index for index in run if lines[index].strip()] or [first]
    return span[filled[0]] + 1, span[filled[-1]] + 1


def _best_start(fact: str, lines: Sequence[str], most: int) -> int:
    plain = [_plain(line[:MAX_LINE_CHARS]).strip() for line in lines]
    scores = [0.0] * len(lines)
    for clue, weight in _clues(fact[:MAX_READ_CHARS]).items():
        hits = [index for index, line in enumerate(plain) if clue in line]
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
    """Where the runs that hold a hit start. A clue counts once in a run, at its best."""
    worth: dict[int, float] = {}
    for hit in sorted(hits, key=lambda index: not is_comment(lines[index])):
        value = COMMENT_WEIGHT if is_comment(lines[hit]) else 1.0
        worth.update(dict.fromkeys(range(max(hit - most + 1, 0), hit + 1), value))
    return worth


def _clues(fact: str) -> dict[str, float]:
    """Substrings, which are far cheaper to find in a long file than its words."""
    clues = dict.fromkeys(map(_plain, _EXACT.findall(fact)), EXACT_WEIGHT)
    for stem in sorted(stems(fact)):
        if len(stem) >= MIN_WORD_CHARS or not stem.isascii():
            clues.setdefault(stem.removesuffix("i"), 1.0)  # "Retry" has the stem "retri".
    return dict(list(clues.items())[:MAX_CLUES])


def _plain(text: str) -> str:
    return text.lower().replace("_", "").replace(",", "")
