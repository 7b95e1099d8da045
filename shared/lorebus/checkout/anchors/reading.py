"""How an anchor reads the lines around its citation: through masks, or in version 1 verbatim."""

import weakref
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice

from lorebus.checkout.anchors.hashing import hash_words, short_hash, words_of
from lorebus.checkout.anchors.masking import CODES, is_name, is_program, masks_of, names_in
from lorebus.checkout.anchors.outline import MODIFIERS
from lorebus.checkout.anchors.source import Layer, Source, Span, is_telling
from lorebus.checkout.anchors.syntax import PLAIN
from lorebus.domain.anchor import TRIMMED_NAME_BITS, Anchor, Context

# Of a longer line, which is generated, only the start is masked.
MAX_MASKED_CHARS = 100_000
# Without a name, it takes so many masks to tell a line from others.
TELLING_MASKS = 3


class Reading:
    """Every word as it stands."""

    def __init__(self, source: Source) -> None:
        # The source keeps its readings, and must be freed as soon as a search has left it.
        self.source: Source = weakref.proxy(source)
        self.surroundings: dict[tuple[Span, range | None], Context] = {}

    def line_hash(self, row: int) -> int:
        return self.source.whole.hash_of(row)

    def is_telling(self, row: int) -> bool:
        return is_telling(words_of(self.source.lines[row]))

    def words_around(self, at: range, count: int) -> tuple[list[str], list[str]]:
        """So many words of code before these positions, and after them."""
        words = self.source.code.words
        return words[max(0, at.start - count) : at.start], words[at.stop : at.stop + count]

    def name(self, row: int) -> str:
        return self.source.outline.name(row)

    def name_hash(self, row: int) -> int:
        return short_hash(self.name(row))

    def rows_named(self, name_hash: int) -> list[int]:
        return self._rows_by_name.get(name_hash, [])

    @cached_property
    def telling(self) -> list[int]:
        return [row for row in self.source.whole.filled if self.is_telling(row)]

    @cached_property
    def rows_by_hash(self) -> dict[int, list[int]]:
        rows = defaultdict(list)
        for row in self.telling:
            rows[self.line_hash(row)].append(row)
        return dict(rows)

    @cached_property
    def _rows_by_name(self) -> dict[int, list[int]]:
        rows = defaultdict(list)
        for row in self.source.code.filled:
            if self.name(row):
                rows[self.name_hash(row)].append(row)
        return dict(rows)


class Trimmed(Reading):
    """For an anchor of version 1 that has kept only a few bits of the names of its scopes."""

    def name_hash(self, row: int) -> int:
        return super().name_hash(row) & TRIMMED_NAME_BITS


class Masked(Reading):
    """Only the masks of words. Comments are read only around a citation of comments."""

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

    def is_telling(self, row: int) -> bool:
        masks = self.line(row)
        if len(masks) >= TELLING_MASKS or any(map(is_name, masks)):
            return True
        if is_program(self.source.syntax):
            return is_telling(masks)
        return self.source.syntax.sort != "prose" and any(mask not in CODES for mask in masks)

    def words_around(self, at: range, count: int) -> tuple[list[str], list[str]]:
        before, after = self.beside(self.source.code, at)
        return list(islice(before, count))[::-1], list(islice(after, count))

    def beside(self, layer: Layer, at: range) -> tuple[Iterator[str], Iterator[str]]:
        """The masks on each side of these positions, nearest first."""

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
        """Of the masks of the whole file, line for line."""
        return short_hash("\n".join(" ".join(self.line(row)) for row in self.source.code.filled))


def masked(source: Source, *, with_comments: bool = False) -> Masked:
    reading = source.readings.get(with_comments)
    if not isinstance(reading, Masked):
        reading = source.readings[with_comments] = Masked(source, with_comments=with_comments)
    return reading


def reading_of(source: Source, anchor: Anchor) -> Reading:
    if anchor.is_masked:
        return masked(source, with_comments=bool(anchor.shape and anchor.shape.of_comments))
    kind = Trimmed if anchor.trimmed else Reading
    reading = source.readings.get(kind)
    if not isinstance(reading, Reading):
        reading = source.readings[kind] = kind(source)
    return reading
