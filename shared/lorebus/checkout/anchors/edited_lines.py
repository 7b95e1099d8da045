"""Find what is left of cited lines that have no exact copy: an edit of them, or a comment."""

from bisect import bisect_left
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from lorebus.base.text import pattern
from lorebus.checkout.anchors import context, hazards
from lorebus.checkout.anchors.context import BOTH_SIDES, LINE_AFTER, LINE_BEFORE, SCOPE, Reading
from lorebus.checkout.anchors.shapes import layer_of
from lorebus.checkout.anchors.source import Layer, Source, Span, is_informative
from lorebus.checkout.anchors.tokens import hash_words, words_of
from lorebus.domain.anchor import Anchor, Shape

# What occurs more often than this says little about where the lines went.
MAX_OCCURRENCES = 20
MAX_REGIONS = 12
MIN_SIMILARITY = 0.34
CLOSE_SIMILARITY = 0.5
# A region may begin below the name of a definition that has grown.
NAME_SLACK_ROWS = 10

_ASSIGNED_FUNCTION = pattern(r"[^=(]*+=\s*+(?:async\s*+)?(?:function\b|(?:\(.*\)|\w++)[^=]*+=>)")


class Remnant(NamedTuple):
    """What an edit may have left of the cited lines."""

    span: Span
    # The share of the cited words that it has.
    similarity: float
    likeness: int

    @property
    def is_in_place(self) -> bool:
        """Whether it is surely the cited code, so that a copy elsewhere cannot be."""
        signs = (LINE_BEFORE, LINE_AFTER, SCOPE)
        return self.similarity >= CLOSE_SIMILARITY and all(self.likeness & s for s in signs)


def find_edit(source: Source, anchor: Anchor, shape: Shape, taken: list[Span]) -> Remnant | None:
    """Return the likeliest edited region outside those `taken` by unedited copies."""
    layer, words = layer_of(source, shape), set(anchor.words.split())
    reading = context.reading_of(source, anchor)
    spans = [_region(reading, layer, at, anchor, shape) for at in _starts(reading, anchor, shape)]
    edits = [
        Remnant(
            span, _similarity(layer, span, words), context.likeness(reading, span, anchor.context)
        )
        for span in spans
        if span and span not in taken
    ]
    name = _defined(anchor, source)
    likely = [e for e in edits if _is_likely(e, anchor) and not _is_other(e, reading, anchor, name)]
    return max(likely, key=lambda e: 20 * e.similarity + context.weight(e.likeness), default=None)


def find_commented_out(source: Source, anchor: Anchor, shape: Shape) -> Span | None:
    """Find where a cited line of code now stands in a comment, and nowhere else near."""
    if shape.of_comments or not source.comment_at:
        return None
    cited = set(anchor.line_hashes)
    lost = [h for h in anchor.line_hashes if h not in source.code.rows_by_hash] or cited
    shown = {hash_words(words_of(line)) for line in anchor.text.split("\n")}
    rows = [
        row
        for wanted in {*lost, *(shown - cited if not anchor.remarks.each else ())}
        for row in source.comments.rows_by_hash.get(wanted, ())
        if source.comments.line_words[row] and not source.code.lines[row].strip()
        if shape.rows == 1 or is_informative(source.comments.line_words[row])
    ]
    if not rows:
        return None
    near = [row for row in rows if row < min(rows) + len(anchor.text.split("\n"))]
    return Span(min(near), max(near))


def _starts(reading: Reading, anchor: Anchor, shape: Shape) -> list[int]:
    """Let the cited words and neighbours vote on the filled rows where the lines now begin."""
    layer, votes = layer_of(reading.source, shape), Counter[int]()

    def vote(rows: list[int], offset: int, worth: int) -> None:
        for row in rows if len(rows) <= MAX_OCCURRENCES else ():
            votes[max(0, bisect_left(layer.filled, row) - offset)] += worth * 20 // len(rows)

    for offset, kept in enumerate(anchor.line_hashes):
        vote(layer.rows_by_hash.get(kept, []), offset, 4)
    for word in anchor.words.split():
        positions = layer.positions_of(word)[: MAX_OCCURRENCES + 1]
        vote([layer.row_of(position) for position in positions], 0, 1)
    for kept in anchor.context.before[:1]:
        vote([row + 1 for row in reading.rows_by_hash.get(kept, [])], 0, 4)
    for kept in anchor.context.after[:1]:
        vote(reading.rows_by_hash.get(kept, []), shape.rows, 4)
    return [start for start, _ in votes.most_common(MAX_REGIONS)]


def _region(
    reading: Reading, layer: Layer, start: int, anchor: Anchor, shape: Shape
) -> Span | None:
    """Return as many rows as were cited, less the old neighbours, which are no edit."""
    neighbours = {*anchor.context.before, *anchor.context.after} - set(anchor.line_hashes)
    rows = layer.filled[start : start + shape.rows]
    if rows and anchor.is_masked:
        # Lines that differ only in their values have one hash, so their place has to decide.
        bits = context.likeness(reading, Span(rows[0], rows[-1]), anchor.context)
        neighbours = set() if context.has_every_neighbour(bits, anchor.context) else neighbours
    rows = [row for row in rows if reading.line_hash(row) not in neighbours]
    return Span(rows[0], rows[-1]) if rows else None


def _similarity(layer: Layer, span: Span, words: set[str]) -> float:
    return len(words.intersection(layer.words_in(span))) / len(words) if words else 0.0


def _is_likely(edit: Remnant, anchor: Anchor) -> bool:
    if edit.likeness & BOTH_SIDES == BOTH_SIDES:
        return True
    supported = context.has_support(edit.likeness, anchor.context)
    return edit.similarity >= (MIN_SIMILARITY if supported else CLOSE_SIMILARITY)


def _defined(anchor: Anchor, source: Source) -> str:
    """Return the name of the function or class that the cited lines began with, if any."""
    cited = Source(source.path, anchor.text, source.syntax)
    if source.syntax.sort != "code" or not cited.code.filled:
        return ""
    row = cited.outline.decorated(cited.code.filled[0])
    line = cited.code.lines[row]
    return (
        cited.outline.name(row)
        if hazards.DEFINITION.match(line) or _ASSIGNED_FUNCTION.match(line)
        else ""
    )


def _is_other(edit: Remnant, reading: Reading, anchor: Anchor, name: str) -> bool:
    """Whether the cited lines were deleted, and these only stand near them or look alike."""
    source, bits = reading.source, edit.likeness
    if name:
        near = source.clamp(edit.span.first - NAME_SLACK_ROWS, edit.span.last)
        if any(source.outline.name(row) == name for row in near.rows):
            return not bits & SCOPE and _has_closed_up(reading, anchor)
        # Under another name, it must be much the same and stand where it stood.
        if edit.similarity < CLOSE_SIMILARITY or not bits & BOTH_SIDES:
            return True
    if bits & BOTH_SIDES == BOTH_SIDES:
        # A bracket that was left between the old neighbours is no edit.
        has_words = any(words_of(source.lines[row]) for row in edit.span.rows)
        return bool(anchor.words) and not has_words
    return _has_closed_up(reading, anchor)


def _has_closed_up(reading: Reading, anchor: Anchor) -> bool:
    """Whether the old neighbours now follow each other. The file's ends count as neighbours."""
    before, after = anchor.context.before[:1], anchor.context.after[:1]
    lines = [(), *((reading.line_hash(row),) for row in reading.informative_rows), ()]
    return bool(before or after) and (before, after) in pairwise(lines)
