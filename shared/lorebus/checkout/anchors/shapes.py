"""Record the shape of cited code, and find the spans of a file that have that shape.

Words in order give the candidates, since no formatter changes them. A candidate must then have the
same tokens: exactly, or but for layout. What now runs on from it must be what followed it, or `x =
a` would be found in `x = a + b`. So each side is recorded too: as a hash of its nearest masks, and
in a program also token by token.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from lorebus.base.text import pattern
from lorebus.checkout.anchors.context import masked
from lorebus.checkout.anchors.privacy import is_program
from lorebus.checkout.anchors.source import Layer, Source, Span
from lorebus.checkout.anchors.tokens import (
    QUOTED,
    Token,
    digest,
    hash_words,
    line_tokens,
    loose_tokens,
    short_hash,
    words_of,
)
from lorebus.domain.anchor import Anchor, Shape

NEIGHBOUR_TOKENS = 4
# A mask of free text has two bits, so it takes several to be sure of it.
NEIGHBOUR_MASKS = 8

_BRACKETS = frozenset("{}[],")

Side = tuple[int, ...]

MAX_CANDIDATES = 100
MAX_HASHED_WORDS = 5_000_000
# A formatter's choices depend on the brackets around the cited lines, so those are read too.
MARGIN_ROWS = 3
MAX_MARGIN_ROWS = 60
# More than this is generated or minified, and no formatter is expected.
MAX_LOOSE_CHARS = 200_000
MAX_LOOSE_LINE_CHARS = 2_000

_MAKES_TUPLE = pattern(r"\s*+(?:return |[\w.]++ = )")


class ShapeMatch(NamedTuple):
    span: Span
    exact: bool
    # The position of its first word, where it may begin inside a line.
    first_word: int = -1


class Matches(NamedTuple):
    found: list[ShapeMatch]
    # There were too many candidates, and only the nearest were tried.
    crowded: bool


def layer_of(source: Source, shape: Shape) -> Layer:
    return source.comments if shape.of_comments else source.code


def shape_of(source: Source, span: Span, pivot: str | None, *, of_comments: bool) -> Shape:
    layer = source.comments if of_comments else source.code
    rows, words = layer.filled_in(span), layer.words_in(span)
    span = Span(rows[0], rows[-1])
    tokens = _tokens_around(layer, span)
    start, end = _bounds(tokens, span)
    worded = [at for at in range(start, end) if words_of(tokens[at].text)]
    left, right = _masked_neighbours(source, layer, layer.word_range(span), tokens, start, end)
    return Shape(
        of_comments=of_comments,
        word_count=len(words),
        word_hash=hash_words(words),
        pivot=words.index(pivot) if pivot else 0,
        rows=len(rows),
        first_word_row=next((i for i, row in enumerate(rows) if layer.line_words[row]), 0),
        exact=_exact_digest(layer, span),
        loose=digest(token.text for token in tokens[start:end]) if worded else "",
        lead=worded[0] - start if worded else 0,
        trail=end - 1 - worded[-1] if worded else 0,
        left=left,
        right=right,
    )


def find_matches(source: Source, anchor: Anchor, shape: Shape, near_row: int) -> Matches:
    layer = layer_of(source, shape)
    if pivot := anchor.words.partition(" ")[0]:
        starts = _runs(layer, shape, pivot)
        row = max(0, min(near_row, len(layer.lines)))
        found = [
            _match_run(source, anchor, shape, at)
            for at in _nearest(starts, layer.words_before[row])
        ]
    else:
        # Only punctuation or secrets were cited, which leaves nothing to search for but a hash.
        starts = layer.rows_by_hash.get(anchor.line_hashes[0], []) if anchor.line_hashes else []
        found = [_match_rows(layer, shape, row, 0) for row in _nearest(starts, near_row)]
    distinct = sorted({match for match in found if match})
    if shape.of_comments:
        distinct = [match for match in distinct if not source.code.filled_in(match.span)]
    return Matches(distinct, crowded=len(starts) > MAX_CANDIDATES)


def tokens_in(layer: Layer, span: Span) -> list[str]:
    """Return the tokens of some lines, without their layout unless they are generated."""
    if tokens := _tokens_around(layer, span):
        return [token.text for token in tokens[slice(*_bounds(tokens, span))]]
    return [token for row in span.rows for token in line_tokens(layer.lines[row], layer.syntax)]


def _nearest(ordered: list[int], target: int) -> list[int]:
    first = min(bisect_left(ordered, target) - MAX_CANDIDATES // 2, len(ordered) - MAX_CANDIDATES)
    return ordered[max(0, first) : max(0, first) + MAX_CANDIDATES]


def _runs(layer: Layer, shape: Shape, pivot: str) -> list[int]:
    """Find where the cited words stand in order. It caches: thousands of citations may ask."""
    key = (pivot, shape.pivot, shape.word_count, shape.word_hash)
    if key not in layer.runs:
        count, words = shape.word_count, layer.words
        starts = [at - shape.pivot for at in layer.positions_of(pivot)]
        # Long and repetitive text would otherwise cost the square of its length.
        most = max(MAX_CANDIDATES, MAX_HASHED_WORDS // max(count, 1))
        layer.runs[key] = [
            at
            for at in [at for at in starts if 0 <= at < at + count <= len(words)][:most]
            if hash_words(words[at : at + count]) == shape.word_hash
        ]
    return layer.runs[key]


def _match_run(source: Source, anchor: Anchor, shape: Shape, start: int) -> ShapeMatch | None:
    layer = layer_of(source, shape)
    row = layer.row_of(start)
    exact = layer.words_before[row] == start and _match_rows(
        layer, shape, row, shape.first_word_row
    )
    return exact or _match_loosely(source, anchor, shape, start)


def _match_rows(layer: Layer, shape: Shape, row: int, rows_above: int) -> ShapeMatch | None:
    first = bisect_left(layer.filled, row) - rows_above
    if not 0 <= first < first + shape.rows <= len(layer.filled):
        return None
    span = Span(layer.filled[first], layer.filled[first + shape.rows - 1])
    return ShapeMatch(span, exact=True) if _exact_digest(layer, span) == shape.exact else None


def _match_loosely(source: Source, anchor: Anchor, shape: Shape, start: int) -> ShapeMatch | None:
    layer = layer_of(source, shape)
    span = Span(layer.row_of(start), layer.row_of(start + shape.word_count - 1))
    skipped = start - layer.words_before[span.first]
    spare = layer.words_before[span.last + 1] - start - shape.word_count
    words = range(start, start + shape.word_count)
    if anchor.is_masked:
        may_fit = _masks_may_agree(source, layer, words, shape, left=skipped > 0, right=spare > 0)
    else:
        may_fit = _may_be_neighbours(layer, shape, span, skipped, spare)
    if not shape.loose or not may_fit:
        return None
    tokens = _tokens_around(layer, span, shape.lead + shape.trail)
    worded = [at for at in range(*_bounds(tokens, span)) if words_of(tokens[at].text)]
    if skipped + shape.word_count > len(worded):
        return None
    first = worded[skipped] - shape.lead
    end = worded[skipped + shape.word_count - 1] + shape.trail + 1
    if first < 0 or end > len(tokens) or digest(t.text for t in tokens[first:end]) != shape.loose:
        return None
    if anchor.is_masked:
        agree = _masks_agree(source, layer, words, shape, tokens, first, end)
    else:
        agree = _neighbours_agree(tokens, first, end, shape)
    if not agree:
        return None
    return ShapeMatch(Span(tokens[first].row, tokens[end - 1].row), exact=False, first_word=start)


def _may_be_neighbours(layer: Layer, shape: Shape, span: Span, skipped: int, spare: int) -> bool:
    """Quickly turn down, for version 1, candidates that are only part of a longer line."""

    def has_any(row: int, hashes: tuple[int, ...]) -> bool:
        line = layer.lines[row][:MAX_LOOSE_LINE_CHARS]
        return any(_hash(text) in hashes for text in line_tokens(line, layer.syntax))

    left_fits = not skipped or has_any(span.first, shape.left[:1])
    return left_fits and (not spare or has_any(span.last, shape.right[:1]))


def _neighbours_agree(tokens: list[Token], first: int, end: int, shape: Shape) -> bool:
    """Whether, for version 1, what runs on from the match is what was recorded beside it."""
    before = takewhile(lambda at: tokens[at].joined, range(first, 0, -1))
    left = _token_hashes(tokens[at - 1] for at in before)
    right = _token_hashes(takewhile(lambda token: token.joined, tokens[end:]))
    return shape.left[: len(left)] == left and shape.right[: len(right)] == right


def _token_hashes(tokens: Iterable[Token]) -> tuple[int, ...]:
    return tuple(_hash(token.text) for token in islice(tokens, NEIGHBOUR_TOKENS))


def _exact_digest(layer: Layer, span: Span) -> str:
    if span not in layer.digests:
        lines = [layer.lines[row] for row in layer.filled_in(span)]
        tokens = [token for line in lines for token in line_tokens(line, layer.syntax)]
        # The last item of a list gets a comma when another is added; but one may make a tuple.
        if tokens[-1:] == [","] and not _MAKES_TUPLE.match(lines[-1]):
            tokens.pop()
        layer.digests[span] = digest(tokens)
    return layer.digests[span]


def _bounds(tokens: list[Token], span: Span) -> tuple[int, int]:
    rows = [token.row for token in tokens]
    return bisect_left(rows, span.first), bisect_right(rows, span.last)


def _tokens_around(layer: Layer, span: Span, extra_rows: int = 0) -> list[Token]:
    margin = MARGIN_ROWS + min(extra_rows, MAX_MARGIN_ROWS)
    first = max(0, bisect_left(layer.filled, span.first) - margin)
    end = min(len(layer.filled), bisect_right(layer.filled, span.last) + margin)
    first -= _rows_to_balance(
        layer, layer.filled[max(0, first - MAX_MARGIN_ROWS) : end][::-1], end - first, ")("
    )
    end += _rows_to_balance(layer, layer.filled[first : end + MAX_MARGIN_ROWS], end - first, "()")
    rows = layer.filled[first:end]
    sizes = [len(layer.lines[row]) for row in rows]
    if sum(sizes) > MAX_LOOSE_CHARS or max(sizes, default=0) > MAX_LOOSE_LINE_CHARS:
        return []
    return loose_tokens(layer.lines, rows, layer.syntax)


def _rows_to_balance(layer: Layer, rows: list[int], given: int, pair: str) -> int:
    """Count the rows beyond the given ones that close the parentheses opened in those."""
    depth = 0
    for count, row in enumerate(rows, 1):
        line = layer.lines[row][:MAX_LOOSE_LINE_CHARS]
        depth = max(0, depth + line.count(pair[0]) - line.count(pair[1]))
        if count >= given and not depth:
            return count - given
    return 0


def _masked_neighbours(
    source: Source, layer: Layer, words: range, tokens: list[Token], first: int, end: int
) -> tuple[Side, Side]:
    """Hash what is left and right of `tokens[first:end]`, which has the `words`."""
    before, after = masked(source).beside(layer, words)
    left, right = _hash_of_run(before), _hash_of_run(after)
    if not is_program(layer.syntax):
        return (left,), (right,)
    return (
        (left, *_mask_hashes(source, layer, tokens[:first][::-1], words.start - 1, -1)),
        (right, *_mask_hashes(source, layer, tokens[end:], words.stop, 1)),
    )


def _masks_may_agree(
    source: Source, layer: Layer, words: range, shape: Shape, *, left: bool, right: bool
) -> bool:
    """Quickly turn down the many candidates that are only part of a longer line."""
    reading = masked(source)

    def fits(run: Iterator[str], position: int, kept: Side) -> bool:
        mask = reading.mask_at(layer, position)
        is_next = is_program(layer.syntax) and (not mask or _hash(mask) in kept[1:])
        return is_next or (_hash_of_run(run),) == kept[:1]

    before, after = reading.beside(layer, words)
    left_fits = not left or fits(before, words.start - 1, shape.left)
    return left_fits and (not right or fits(after, words.stop, shape.right))


def _masks_agree(
    source: Source,
    layer: Layer,
    words: range,
    shape: Shape,
    tokens: list[Token],
    first: int,
    end: int,
) -> bool:
    before = [tokens[at - 1] for at in takewhile(lambda at: tokens[at].joined, range(first, 0, -1))]
    after = list(takewhile(lambda token: token.joined, tokens[end:]))
    reading = masked(source)
    runs = reading.beside(layer, words)

    def agrees(joined: list[Token], edge: Token, position: int, step: int, kept: Side) -> bool:
        if not joined:
            return True
        is_in_string = edge.text.startswith(QUOTED) and joined[0].text.startswith(QUOTED)
        if is_program(layer.syntax) and not is_in_string:
            now = _mask_hashes(source, layer, joined, position, step)
            return kept[1 : len(now) + 1] == now
        count = sum(bool(words_of(token.text)) for token in joined)
        if not count:
            return layer.syntax.sort == "data" and _BRACKETS.issuperset(t.text for t in joined)
        # A word without a mask could be anything. To the left, a chunk ends with such words.
        masks = [reading.mask_at(layer, position + step * at) for at in range(count)]
        is_known = masks[0] if step > 0 else any(masks)
        return bool(is_known) and (_hash_of_run(runs[step > 0]),) == kept[:1]

    return agrees(before, tokens[first], words.start - 1, -1, shape.left) and agrees(
        after, tokens[end - 1], words.stop, 1, shape.right
    )


def _hash_of_run(masks: Iterator[str]) -> int:
    return hash_words(islice(masks, NEIGHBOUR_MASKS))


def _mask_hashes(
    source: Source, layer: Layer, tokens: Sequence[Token], position: int, step: int
) -> Side:
    """Hash punctuation as it is, a word by its mask, and any string as one token."""
    texts: list[str] = []
    for token in tokens:
        text = token.text
        if words_of(text):
            text, position = masked(source).mask_at(layer, position), position + step
        if not token.text.startswith(QUOTED):
            texts.append(text)
        elif texts[-1:] != [QUOTED]:
            texts.append(QUOTED)
        if len(texts) == NEIGHBOUR_TOKENS:
            break
    return tuple(map(_hash, texts))


def _hash(text: str) -> int:
    return short_hash(text) & 0xFFF
