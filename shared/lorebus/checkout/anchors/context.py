"""What surrounds cited code, and how much of that a candidate shares.

A `Reading` gives the surrounding lines as an anchor's version hashes them. A likeness is a set of
bits: eight for each side, then three for the enclosing definitions. Lines outlast an insertion
nearby, and runs of words outlast a formatter.
"""

import weakref
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import islice

from msgspec.structs import replace

from lorebus.checkout.anchors.privacy import CODES, is_name, is_program, masks_of, names_in
from lorebus.checkout.anchors.source import MODIFIERS, Layer, Source, Span, grouped, is_informative
from lorebus.checkout.anchors.syntax import PLAIN
from lorebus.checkout.anchors.tokens import hash_words, short_hash, words_of
from lorebus.domain.anchor import TRIMMED_NAME_BITS, Anchor, Context

# Of a longer line, which is generated, only the start is masked.
MAX_MASKED_CHARS = 100_000
# Without a name, it takes so many masks to tell a line from others.
INFORMATIVE_MASKS = 3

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


class Reading:
    """Reads the lines of a file word for word, as anchors of version 1 do."""

    def __init__(self, source: Source) -> None:
        # The source keeps its readings, and must be freed as soon as a search has left it.
        self.source: Source = weakref.proxy(source)
        self.surroundings: dict[tuple[Span, range | None], Context] = {}

    def line_hash(self, row: int) -> int:
        return self.source.whole.hash_of(row)

    def is_informative(self, row: int) -> bool:
        return is_informative(words_of(self.source.lines[row]))

    def words_around(self, at: range, count: int) -> tuple[list[str], list[str]]:
        """Return so many words of code before these positions, and after them."""
        words = self.source.code.words
        return words[max(0, at.start - count) : at.start], words[at.stop : at.stop + count]

    def name(self, row: int) -> str:
        return self.source.outline.name(row)

    def name_hash(self, row: int) -> int:
        return short_hash(self.name(row))

    def rows_named(self, name_hash: int) -> list[int]:
        return self._rows_by_name.get(name_hash, [])

    @cached_property
    def informative_rows(self) -> list[int]:
        return [row for row in self.source.whole.filled if self.is_informative(row)]

    @cached_property
    def rows_by_hash(self) -> dict[int, list[int]]:
        return grouped(self.informative_rows, self.line_hash)

    @cached_property
    def _rows_by_name(self) -> dict[int, list[int]]:
        return grouped(filter(self.name, self.source.code.filled), self.name_hash)


class TrimmedReading(Reading):
    """Reads for an anchor of version 1 that has kept only a few bits of its scopes' names."""

    def name_hash(self, row: int) -> int:
        return super().name_hash(row) & TRIMMED_NAME_BITS


class MaskedReading(Reading):
    """Reads only the masks of words, and comments only around a citation of comments."""

    def __init__(self, source: Source, *, with_comments: bool) -> None:
        super().__init__(source)
        self._with_comments = with_comments
        self._masks: dict[tuple[Layer, int], list[str]] = {}

    def masks(self, layer: Layer, row: int) -> list[str]:
        if (layer, row) not in self._masks:
            self._masks[layer, row] = masks_of(layer.lines[row][:MAX_MASKED_CHARS], layer.syntax)
        return self._masks[layer, row]

    def line(self, row: int) -> list[str]:
        masks = self.masks(self.source.code, row)
        if self._with_comments and row in self.source.comment_at:
            masks = masks + masks_of(self.source.comment_at[row], PLAIN)
        return list(filter(None, masks))

    def line_hash(self, row: int) -> int:
        return hash_words(self.line(row))

    def is_informative(self, row: int) -> bool:
        masks = self.line(row)
        if len(masks) >= INFORMATIVE_MASKS or any(map(is_name, masks)):
            return True
        if is_program(self.source.syntax):
            return is_informative(masks)
        return self.source.syntax.sort != "prose" and any(mask not in CODES for mask in masks)

    def words_around(self, at: range, count: int) -> tuple[list[str], list[str]]:
        before, after = self.beside(self.source.code, at)
        return list(islice(before, count))[::-1], list(islice(after, count))

    def beside(self, layer: Layer, at: range) -> tuple[Iterator[str], Iterator[str]]:
        """Return the masks on each side of these positions, nearest first."""

        def masks(positions: Iterable[int]) -> Iterator[str]:
            return filter(None, (self.mask_at(layer, position) for position in positions))

        return masks(range(at.start - 1, -1, -1)), masks(range(at.stop, layer.words_before[-1]))

    def mask_at(self, layer: Layer, position: int) -> str:
        row = layer.row_of(position)
        masks, index = self.masks(layer, row), position - layer.words_before[row]
        return masks[index] if index < len(masks) else ""

    def name(self, row: int) -> str:
        code = self.source.code
        masks = self.masks(code, row)
        if is_program(code.syntax):
            masks = masks[: len(words_of(self.source.outline.header(row)))]
        return " ".join(mask for mask in masks if mask and mask not in MODIFIERS)

    @cached_property
    def sequence(self) -> list[str]:
        """The masks of the whole file; of a program, only the names."""
        code = self.source.code
        if is_program(code.syntax):
            return names_in("\n".join(code.lines))
        return [mask for row in code.filled for mask in self.masks(code, row) if mask]

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(self.sequence)

    @cached_property
    def checksum(self) -> int:
        """A hash of the masks of the whole file, line for line."""
        return short_hash("\n".join(" ".join(self.line(row)) for row in self.source.code.filled))


def masked(source: Source, *, with_comments: bool = False) -> MaskedReading:
    reading = source.readings.get(with_comments)
    if not isinstance(reading, MaskedReading):
        reading = source.readings[with_comments] = MaskedReading(
            source, with_comments=with_comments
        )
    return reading


def reading_of(source: Source, anchor: Anchor) -> Reading:
    if anchor.is_masked:
        return masked(source, with_comments=bool(anchor.shape and anchor.shape.of_comments))
    kind = TrimmedReading if anchor.trimmed else Reading
    reading = source.readings.get(kind)
    if not isinstance(reading, Reading):
        reading = source.readings[kind] = kind(source)
    return reading


def context_of(reading: Reading, span: Span) -> Context:
    wide = _surroundings(reading, span, None)
    return replace(wide, before=wide.before[:LINES_A_SIDE], after=wide.after[:LINES_A_SIDE])


def likeness(reading: Reading, span: Span, context: Context, words: range | None = None) -> int:
    """Compare a candidate's context. `words` are its positions, if it fills part of a line."""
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


def may_be_adjacent_twin(bits: int, twin: int, *, is_masked: bool = False) -> bool:
    """Whether a copy may be a twin that gained neighbours when the cited code was deleted.

    That is so if it has gained on one side alone, and where the twin differed from the cited code,
    on the other side or in its scope, it differs just as much. Through masks it need not have
    differed at all: records that share their keys look the same.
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
        above = _first_informative(reading, range(span.first - 1, -1, -1), count)
        below = _first_informative(reading, range(span.last + 1, end), count)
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


def _first_informative(reading: Reading, rows: range, count: int) -> list[int]:
    """Return the first informative rows. Trying near ones first spares reading all."""
    found = list(islice(filter(reading.is_informative, rows[:NEAR_ROWS]), count))
    if len(found) == count or len(rows) <= NEAR_ROWS:
        return found
    if rows.step > 0:
        first = bisect_left(reading.informative_rows, rows.start)
        return reading.informative_rows[first : first + count]
    end = bisect_right(reading.informative_rows, rows.start)
    return reading.informative_rows[max(0, end - count) : end][::-1]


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
