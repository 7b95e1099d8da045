"""What surrounds cited code, and how much of that a candidate shares.

A likeness is a set of bits: eight for each side, then three for the enclosing definitions.
Lines outlast an insertion nearby, and runs of words outlast a formatter.
"""

from bisect import bisect_left, bisect_right
from functools import lru_cache
from itertools import islice

from msgspec.structs import replace

from lorebus.checkout.anchors.hashing import hash_words, short_hash
from lorebus.checkout.anchors.reading import Reading
from lorebus.checkout.anchors.source import Span
from lorebus.domain.anchor import Context

LINES_A_SIDE = 3
# A neighbour still counts for something after this many lines were put in between.
SLACK_LINES = 2
RUN_WORDS = (5, 16)
NEAR_ROWS = 40

# Three lines in their places, the same three close by, and the two runs of words.
_SIDE_WEIGHTS = (2, 1, 1, 3, 2, 1, 2, 3)
_SCOPE_WEIGHTS = (3, 2, 3)
_WEIGHTS = (*_SIDE_WEIGHTS, *_SIDE_WEIGHTS, *_SCOPE_WEIGHTS)
_RUN_SHIFT, _AFTER_SHIFT, _SCOPE_SHIFT = 6, 8, 16

BOTH_SIDES = 1 | 1 << _AFTER_SHIFT
LINE_BEFORE, ANY_BEFORE = 0b0100_1000, 0b1111_1000
LINE_AFTER, ANY_AFTER = LINE_BEFORE << _AFTER_SHIFT, ANY_BEFORE << _AFTER_SHIFT
LONG_RUNS = 0b1000_0000 * BOTH_SIDES
SCOPE, OUTERMOST_SCOPE, OUTER_SCOPES = (bit << _SCOPE_SHIFT for bit in (1, 2, 4))


def context_of(reading: Reading, span: Span) -> Context:
    wide = _surroundings(reading, span, None)
    return replace(wide, before=wide.before[:LINES_A_SIDE], after=wide.after[:LINES_A_SIDE])


def likeness(reading: Reading, span: Span, context: Context, words: range | None = None) -> int:
    """`words` are the positions of the candidate's words, if it fills only part of its lines."""
    now = _surroundings(reading, span, words)
    before = _lines(now.before, context.before)
    before |= _same(now.words_before, context.words_before) << _RUN_SHIFT
    after = _lines(now.after, context.after)
    after |= _same(now.words_after, context.words_after) << _RUN_SHIFT
    scopes = _same(now.scopes, context.scopes) if now.scopes or context.scopes else 0b111
    return before | after << _AFTER_SHIFT | scopes << _SCOPE_SHIFT


@lru_cache(maxsize=4_096)
def weight(bits: int) -> int:
    return sum(value for bit, value in enumerate(_WEIGHTS) if bits >> bit & 1)


def has_support(bits: int, context: Context) -> bool:
    """Whether a neighbour or a named scope agrees; that both lie at the top level says nothing."""
    return bool(
        bits & (ANY_BEFORE | ANY_AFTER) or (bits & (SCOPE | OUTER_SCOPES) and context.scopes)
    )


def has_every_neighbour(bits: int, context: Context) -> bool:
    before, after = ((1 << max(len(side), 1)) - 1 for side in (context.before, context.after))
    wanted = before | after << _AFTER_SHIFT
    return bits & wanted == wanted


def may_be_heir(bits: int, twin: int, *, is_masked: bool = False) -> bool:
    """Deleting the cited code hands its neighbours on one side to the twin that stood next to it.

    So a copy may be that twin if it has gained on one side alone, and where the twin differed
    from the cited code, on the other side or in its scope, it differs just as much. Through
    masks it need not have differed at all: records that share their keys look the same.
    """
    if bits >> _SCOPE_SHIFT != twin >> _SCOPE_SHIFT:
        return False
    gained = bits & ~twin
    if bits >> _SCOPE_SHIFT != 0b111:
        return not (gained & ANY_BEFORE and gained & ANY_AFTER)
    sides = ((bits >> shift & 0xFF, twin >> shift & 0xFF) for shift in (0, _AFTER_SHIFT))
    return any(own == twins and (is_masked or (own and not own & 1)) for own, twins in sides)


def _surroundings(reading: Reading, span: Span, words: range | None) -> Context:
    if (span, words) not in reading.surroundings:
        count, end = LINES_A_SIDE + SLACK_LINES, len(reading.source.lines)
        above = first_telling(reading, range(span.first - 1, -1, -1), count)
        below = first_telling(reading, range(span.last + 1, end), count)
        at = words or reading.source.code.word_range(span)
        before, after = reading.words_around(at, max(RUN_WORDS))
        reading.surroundings[span, words] = Context(
            before=tuple(map(reading.line_hash, above)),
            after=tuple(map(reading.line_hash, below)),
            words_before=tuple(hash_words(before[-size:]) for size in RUN_WORDS if before),
            words_after=tuple(hash_words(after[:size]) for size in RUN_WORDS if after),
            scopes=_scopes(reading, span),
        )
    return reading.surroundings[span, words]


def first_telling(reading: Reading, rows: range, count: int) -> list[int]:
    """They are nearly always close by, which spares splitting the whole file into words."""
    found = list(islice(filter(reading.is_telling, rows[:NEAR_ROWS]), count))
    if len(found) == count or len(rows) <= NEAR_ROWS:
        return found
    if rows.step > 0:
        first = bisect_left(reading.telling, rows.start)
        return reading.telling[first : first + count]
    end = bisect_right(reading.telling, rows.start)
    return reading.telling[max(0, end - count) : end][::-1]


def _lines(now: tuple[int, ...], kept: tuple[int, ...]) -> int:
    if not kept:
        return 0 if now else 1  # Both stand at the edge of their file.
    close_by = sum(8 << rank for rank, line in enumerate(kept[:LINES_A_SIDE]) if line in now)
    return _same(now[:LINES_A_SIDE], kept) | close_by


def _same(now: tuple[int, ...], kept: tuple[int, ...]) -> int:
    pairs = zip(now, kept, strict=False)
    return sum(1 << bit for bit, (one, other) in enumerate(pairs) if one == other)


def _scopes(reading: Reading, span: Span) -> tuple[int, ...]:
    names = [name for name in map(reading.name, reading.source.outline.scopes(span.first)) if name]
    chosen = (names[0], names[-1], "/".join(names[-2:])) if names else ()
    return tuple(map(short_hash, chosen))
