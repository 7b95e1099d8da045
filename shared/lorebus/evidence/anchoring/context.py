"""What surrounds cited code, and how much of that a candidate shares."""

from bisect import bisect_left, bisect_right
from itertools import zip_longest

from lorebus.domain.anchor import Context
from lorebus.evidence.anchoring.hashing import hash_words, short_hash
from lorebus.evidence.anchoring.source import Layer, Source, Span

LINES_A_SIDE = 3
# A neighbour still counts for something after this many lines were put in between.
SLACK_LINES = 2
MAX_NEIGHBOUR_WORDS = 255

# The bits of a likeness. Each side has three for "in its place" and three for "close by".
_AFTER_SHIFT = 6
_SIDE_WEIGHTS = (3, 1, 1, 3, 2, 1)
_WEIGHTS = (*_SIDE_WEIGHTS, *_SIDE_WEIGHTS, 3, 2, 3)
LINE_BEFORE, LINE_AFTER = 1 << 3, 1 << 9
ANY_BEFORE, ANY_AFTER = 0b111 << 3, 0b111 << 9
BOTH_SIDES = 1 | 1 << _AFTER_SHIFT
_SCOPE_SHIFT, _SCOPE_COUNT = 12, 3
SCOPE, OUTER_SCOPES = 1 << _SCOPE_SHIFT, 4 << _SCOPE_SHIFT


def context_of(source: Source, span: Span) -> Context:
    layer = source.whole
    before, after = _neighbours(layer, span, LINES_A_SIDE)
    return Context(
        before=tuple(_sized_hash(layer.line_words[row]) for row in before),
        after=tuple(_sized_hash(layer.line_words[row]) for row in after),
        scopes=_scopes(source, span),
    )


def likeness(source: Source, span: Span, context: Context) -> int:
    layer = source.whole
    before, after = _neighbours(layer, span, LINES_A_SIDE + SLACK_LINES)
    bits = _side(layer, before, context.before, -1)
    bits |= _side(layer, after, context.after, 1) << _AFTER_SHIFT
    scopes = zip_longest(_scopes(source, span), context.scopes[:_SCOPE_COUNT])
    same = [now == then for now, then in scopes] or [True] * _SCOPE_COUNT
    bits |= sum(1 << bit for bit, is_same in enumerate(same, _SCOPE_SHIFT) if is_same)
    return bits


def weight(bits: int) -> int:
    return sum(value for bit, value in enumerate(_WEIGHTS) if bits >> bit & 1)


def has_support(bits: int, context: Context) -> bool:
    """Whether a neighbour or a named scope agrees; that both lie at the top level says nothing."""
    return bool(
        bits & (ANY_BEFORE | ANY_AFTER) or (bits & (SCOPE | OUTER_SCOPES) and context.scopes)
    )


def neighbour_hashes(context: Context) -> set[int]:
    """The neighbours as `Layer.hash_of` gives them."""
    return {kept >> 8 for kept in (*context.before, *context.after)}


def _sized_hash(words: list[str]) -> int:
    return hash_words(words) << 8 | min(len(words), MAX_NEIGHBOUR_WORDS)


def _neighbours(layer: Layer, span: Span, count: int) -> tuple[list[int], list[int]]:
    rows = layer.telling
    first, end = bisect_left(rows, span.first), bisect_right(rows, span.last)
    return rows[max(0, first - count) : first][::-1], rows[end : end + count]


def _side(layer: Layer, rows: list[int], kept: tuple[int, ...], step: int) -> int:
    if not kept:
        return 0 if rows else 1  # Both stand at the edge of their file.
    hashes = [_sized_hash(layer.line_words[row][:10_000]) for row in rows]
    bits = 0
    for rank, wanted in enumerate(kept[:LINES_A_SIDE]):
        if wanted in hashes[rank : rank + 1] or (
            rank == 0 and rows and _is_rewrapped(layer, rows[0], wanted, step)
        ):
            bits |= 0b1001 << rank
        elif wanted in hashes:
            bits |= 0b1000 << rank
    return bits


def _is_rewrapped(layer: Layer, row: int, wanted: int, step: int) -> bool:
    """Whether the words of the old neighbour run from this row on, however they are wrapped."""
    count = wanted & 0xFF
    start = layer.words_before[row] if step > 0 else layer.words_before[row + 1] - count
    return start >= 0 and _sized_hash(layer.words[start : start + count]) == wanted


def _scopes(source: Source, span: Span) -> tuple[int, ...]:
    outline = source.outline
    names = [name for name in map(outline.name, outline.scopes(span.first)) if name]
    chosen = (names[0], names[-1], "/".join(names[-2:])) if names else ()
    return tuple(map(short_hash, chosen))
