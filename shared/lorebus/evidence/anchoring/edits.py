"""Find what an edit left of cited lines, by letting their words and their neighbours vote."""

from bisect import bisect_left
from collections import Counter
from typing import NamedTuple

from lorebus.domain.anchor import Anchor, Shape
from lorebus.evidence.anchoring import context
from lorebus.evidence.anchoring.hashing import hash_words, words_of
from lorebus.evidence.anchoring.shapes import layer_of
from lorebus.evidence.anchoring.source import Layer, Source, Span, is_telling

# What occurs more often than this says little about where the lines went.
MAX_OCCURRENCES = 20
MAX_REGIONS = 12
MIN_SIMILARITY = 0.34
CLOSE_SIMILARITY = 0.5


class Edit(NamedTuple):
    span: Span
    # The share of the cited words that it has.
    similarity: float
    likeness: int

    @property
    def is_in_place(self) -> bool:
        """Whether it is surely the cited code, so that a copy elsewhere cannot be."""
        signs = (context.LINE_BEFORE, context.LINE_AFTER, context.SCOPE)
        return self.similarity >= CLOSE_SIMILARITY and all(self.likeness & s for s in signs)


def find_edit(source: Source, anchor: Anchor, shape: Shape, taken: list[Span]) -> Edit | None:
    """The likeliest region outside the `taken` ones, which hold unedited copies."""
    layer, words = layer_of(source, shape), set(anchor.words.split())
    spans = [_region(source, layer, at, anchor, shape) for at in _starts(source, anchor, shape)]
    edits = [
        Edit(span, _similarity(layer, span, words), context.likeness(source, span, anchor.context))
        for span in spans
        if span and span not in taken
    ]
    likely = [edit for edit in edits if _is_likely(edit, anchor)]
    return max(likely, key=lambda e: 20 * e.similarity + context.weight(e.likeness), default=None)


def find_commented_out(source: Source, anchor: Anchor, shape: Shape) -> Span | None:
    """Where a cited line of code now stands in a comment, and nowhere else near."""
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
        if shape.rows == 1 or is_telling(source.comments.line_words[row])
    ]
    if not rows:
        return None
    near = [row for row in rows if row < min(rows) + len(anchor.text.split("\n"))]
    return Span(min(near), max(near))


def _starts(source: Source, anchor: Anchor, shape: Shape) -> list[int]:
    """Indexes into the layer's filled rows at which the cited lines may now begin."""
    layer, votes = layer_of(source, shape), Counter[int]()

    def vote(rows: list[int], offset: int, worth: int) -> None:
        for row in rows if len(rows) <= MAX_OCCURRENCES else ():
            votes[max(0, bisect_left(layer.filled, row) - offset)] += worth * 20 // len(rows)

    for offset, kept in enumerate(anchor.line_hashes):
        vote(layer.rows_by_hash.get(kept, []), offset, 4)
    for word in anchor.words.split():
        positions = layer.positions.get(word, [])[: MAX_OCCURRENCES + 1]
        vote([layer.row_of(position) for position in positions], 0, 1)
    for kept in anchor.context.before[:1]:
        vote([row + 1 for row in source.whole.rows_by_hash.get(kept, [])], 0, 4)
    for kept in anchor.context.after[:1]:
        vote(source.whole.rows_by_hash.get(kept, []), shape.rows, 4)
    return [start for start, _ in votes.most_common(MAX_REGIONS)]


def _region(source: Source, layer: Layer, start: int, anchor: Anchor, shape: Shape) -> Span | None:
    """As many rows as were cited, less the old neighbours, which are no edit of those."""
    neighbours = {*anchor.context.before, *anchor.context.after} - set(anchor.line_hashes)
    rows = layer.filled[start : start + shape.rows]
    rows = [row for row in rows if source.whole.hash_of(row) not in neighbours]
    return Span(rows[0], rows[-1]) if rows else None


def _similarity(layer: Layer, span: Span, words: set[str]) -> float:
    return len(words.intersection(layer.words_in(span))) / len(words) if words else 0.0


def _is_likely(edit: Edit, anchor: Anchor) -> bool:
    if edit.likeness & context.BOTH_SIDES == context.BOTH_SIDES:
        return True
    supported = context.has_support(edit.likeness, anchor.context)
    return edit.similarity >= (MIN_SIMILARITY if supported else CLOSE_SIMILARITY)
