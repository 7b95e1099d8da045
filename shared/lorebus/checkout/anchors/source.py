"""One text file, with the views of it that matching needs. Each is worked out at most once.

A row is an index into `Source.lines`. Only `place` and `span` know about line numbers.
"""

import codecs
from bisect import bisect_right
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from itertools import accumulate, chain, compress, count
from typing import NamedTuple

from lorebus.base.text import as_text, pattern
from lorebus.checkout.anchors.hashing import hash_words, only_words, words_of
from lorebus.checkout.anchors.lexing import split_comments
from lorebus.checkout.anchors.outline import Outline
from lorebus.checkout.anchors.syntax import PLAIN, Syntax
from lorebus.domain.citation import Place

# As far as git looks for a NUL.
BINARY_PROBE_BYTES = 8_000
# `else`, `return` and a brace say nothing about where they stand.
TELLING_WORD_CHARS = 7
# A few words are quicker to scan for than to index.
LOOKUPS_BEFORE_INDEX = 8

_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_CONFLICT_MARKER = pattern(r"(<{7}|>{7})(?: |$)")


class Span(NamedTuple):
    """Rows, both included."""

    first: int
    last: int

    @property
    def rows(self) -> range:
        return range(self.first, self.last + 1)

    def overlaps(self, other: "Span") -> bool:
        return self.first <= other.last and other.first <= self.last


def decode(data: bytes) -> str | None:
    """Return the text, or None for a binary file. One stray byte changes no other line."""
    is_binary = b"\0" in data[:BINARY_PROBE_BYTES] and not data.startswith(_WIDE_MARKS)
    return None if is_binary else as_text(data, stray="latin-1")


def is_telling(words: list[str]) -> bool:
    return sum(map(len, words)) >= TELLING_WORD_CHARS


class Layer:
    """The lines of a file with only its code left in, or only its comments, or everything."""

    def __init__(self, lines: list[str], syntax: Syntax) -> None:
        self.lines, self.syntax = lines, syntax
        # What `shapes` has worked out here so far.
        self.runs: dict[tuple[object, ...], list[int]] = {}
        self.digests: dict[Span, str] = {}
        self._hashes: dict[int, int] = {}
        self._lookups = 0

    @cached_property
    def line_words(self) -> list[list[str]]:
        return list(map(str.split, only_words("\n".join(self.lines)).split("\n")))

    @cached_property
    def words(self) -> list[str]:
        return list(chain.from_iterable(self.line_words))

    @cached_property
    def words_before(self) -> list[int]:
        """For each row, and for the end of the file."""
        return [0, *accumulate(map(len, self.line_words))]

    @cached_property
    def positions(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for position, word in enumerate(self.words):
            positions[word].append(position)
        return dict(positions)

    def positions_of(self, word: str) -> list[int]:
        self._lookups += 1
        if self._lookups > LOOKUPS_BEFORE_INDEX:
            return self.positions.get(word, [])
        found = [-1]
        with suppress(ValueError):
            while True:
                found.append(self.words.index(word, found[-1] + 1))
        return found[1:]

    @cached_property
    def filled(self) -> list[int]:
        return list(compress(count(), map(str.strip, self.lines)))

    @cached_property
    def rows_by_hash(self) -> dict[int, list[int]]:
        rows = defaultdict(list)
        for row in self.filled:
            rows[self.hash_of(row)].append(row)
        return dict(rows)

    def hash_of(self, row: int) -> int:
        if row not in self._hashes:
            words = words_of(self.lines[row])
            self._hashes[row] = hash_words(words or self.lines[row].split())
        return self._hashes[row]

    def row_of(self, position: int) -> int:
        return bisect_right(self.words_before, position) - 1

    def filled_in(self, span: Span) -> list[int]:
        first = max(span.first, 0)
        rows = enumerate(self.lines[first : max(span.last + 1, 0)], first)
        return [row for row, line in rows if line and not line.isspace()]

    def word_range(self, span: Span) -> range:
        return range(self.words_before[span.first], self.words_before[span.last + 1])

    def words_in(self, span: Span) -> list[str]:
        return self.words[self.words_before[span.first] : self.words_before[span.last + 1]]


class Source:
    """A file's text; of a huge file, an excerpt that leaves out the first `skipped` lines."""

    def __init__(self, path: str, text: str, syntax: Syntax, *, skipped: int | None = None) -> None:
        self.path, self.syntax = path, syntax
        self.text = text.replace("\r\n", "\n")
        self.lines = self.text.removesuffix("\n").split("\n")
        self.is_excerpt, self._skipped = skipped is not None, skipped or 0
        self.whole = Layer(self.lines, PLAIN)
        # Kept for the many citations of one file that an import or a check brings.
        self.readings: dict[object, object] = {}
        self.variants: dict[object, Source] = {}

    @cached_property
    def _split(self) -> tuple[list[str], dict[int, str]]:
        return split_comments(self.text.removesuffix("\n"), self.syntax)

    @cached_property
    def code(self) -> Layer:
        return Layer(self._split[0], self.syntax)

    @property
    def comment_at(self) -> dict[int, str]:
        return self._split[1]

    @cached_property
    def comments(self) -> Layer:
        return Layer([self.comment_at.get(row, "") for row in range(len(self.lines))], PLAIN)

    @cached_property
    def outline(self) -> Outline:
        return Outline(self.code.lines, self.syntax)

    @cached_property
    def conflicts(self) -> list[Span]:
        """From each opening marker to its closing one; a stray marker stands alone."""
        if "<<<<<<<" not in self.text and ">>>>>>>" not in self.text:
            return []
        spans: list[Span] = []
        opened = None
        for row, line in enumerate(self.lines):
            if _CONFLICT_MARKER.match(line):
                closes = opened is not None and line[0] == ">"
                spans.append(Span(opened or 0, row) if closes else Span(row, row))
                opened = row if line[0] == "<" else None
        return spans

    def with_text(self, text: str) -> "Source":
        skipped = self._skipped if self.is_excerpt else None
        return Source(self.path, text, self.syntax, skipped=skipped)

    def place(self, span: Span) -> Place:
        return Place(self.path, span.first + self._skipped + 1, span.last + self._skipped + 1)

    def row(self, line: int) -> int:
        return line - 1 - self._skipped

    def span(self, place: Place) -> Span:
        """The nearest rows that exist."""
        start = place.start or 1
        return self.clamp(self.row(start), self.row(place.end or start))

    def clamp(self, first: int, last: int) -> Span:
        first = max(0, min(first, len(self.lines) - 1))
        return Span(first, max(first, min(last, len(self.lines) - 1)))
