"""Read a long text back by range or by search, a bounded piece at a time."""

import re
from collections.abc import Callable, Iterable, Iterator

import msgspec
from msgspec.structs import replace

from lorebus.errors import Refused

DEFAULT_BYTES = 100_000
MAX_SEARCH_CHARS = 1_000
# Of a long line that matches, so much is shown around the match.
MATCH_CHARS = 400


class Line(msgspec.Struct, frozen=True, omit_defaults=True):
    number: int
    text: str
    # Where in the line this piece of it starts, and whether the line goes on after it.
    offset: int = 0
    is_cut: bool = False


class Excerpt(msgspec.Struct, frozen=True, kw_only=True):
    lines: list[Line]
    total_lines: int
    # The lines of the range that match, shown or not. None without a search.
    matches: int | None
    # Where to go on, if not all of it fitted.
    next_start: int | None
    next_offset: int


class Text(msgspec.Struct, frozen=True):
    """Rows of one line or more. Only those that may be shown pay for being cleaned."""

    rows: Callable[[], Iterable[str]]
    clean: Callable[[str], str] = str


def _bytes_of(text: str) -> int:
    return len(text.encode()) + 1


class Window(msgspec.Struct, frozen=True, kw_only=True):
    """The part of a text to read. Lines count from 1, or back from -1. A search ignores case."""

    start: int = 1
    end: int | None = None
    offset: int = 0
    search: str = ""
    most_bytes: int = DEFAULT_BYTES
    # What a line costs, for a reader that wraps or escapes it.
    size_of: Callable[[str], int] = _bytes_of


def excerpt_of(text: Text, window: Window) -> Excerpt:
    page, total = _Page(_checked(_from_the_start(window, text))), 0
    for row in text.rows():
        first, total = total + 1, total + row.count("\n") + 1
        if page.may_want(row, first, total):
            page.take(enumerate(text.clean(row).split("\n"), first))
    return Excerpt(
        lines=page.lines,
        total_lines=total,
        matches=page.matches if window.search else None,
        next_start=page.next_start,
        next_offset=page.next_offset,
    )


def _from_the_start(window: Window, text: Text) -> Window:
    start, end = window.start, window.end
    if start < 0 or (end or 0) < 0:
        past = sum(row.count("\n") + 1 for row in text.rows()) + 1
        start, end = start + past * (start < 0), end and end + past * (end < 0)
    return replace(window, start=max(start, 1), end=end)


def _checked(window: Window) -> Window:
    if window.offset < 0 or (window.end is not None and window.end < window.start):
        raise Refused("That range holds no line.\nLines count from 1; give the start first.")
    if len(window.search) > MAX_SEARCH_CHARS or "\n" in window.search:
        raise Refused(
            f"A search is one line of at most {MAX_SEARCH_CHARS:,} characters.\n"
            "Give a few of the words."
        )
    return window


class _Page:
    def __init__(self, window: Window) -> None:
        self.lines: list[Line] = []
        self.matches = 0
        self.next_start: int | None = None
        self.next_offset = 0
        self._window, self._start, self._room = window, window.start, window.most_bytes
        self._find = re.compile(re.escape(window.search), re.IGNORECASE).search

    def may_want(self, row: str, first: int, last: int) -> bool:
        if last < self._start or first > (self._window.end or first):
            return False
        return bool(self._find(row)) if self._window.search else self.next_start is None

    def take(self, lines: Iterator[tuple[int, str]]) -> None:
        for number, text in lines:
            if not self._start <= number <= (self._window.end or number):
                continue
            offset = self._window.offset if number == self._start else 0
            if not self._window.search:
                self._add(Line(number, text[offset:], offset))
            elif found := self._find(text, offset):
                self.matches += 1
                self._add(_around(number, text, found))

    def _add(self, line: Line) -> None:
        if self.next_start is not None:
            return
        if (size := self._window.size_of(line.text[: self._room + 1])) <= self._room:
            self._room -= size
            self.lines.append(line)
            return
        self.next_start = line.number
        if not self.lines:  # Or a line longer than a page could never be read.
            piece = line.text[: self._room]
            while len(piece) > 1 and self._window.size_of(piece) > self._room:
                piece = piece[: len(piece) * 9 // 10]
            self.lines.append(Line(line.number, piece, line.offset, is_cut=True))
            self.next_offset = line.offset + len(piece)


def _around(number: int, text: str, found: re.Match[str]) -> Line:
    start = 0 if found.end() <= MATCH_CHARS else max(found.start() - MATCH_CHARS // 2, 0)
    end = max(start + MATCH_CHARS, found.end() + MATCH_CHARS // 2)
    return Line(number, text[start:end], start, is_cut=end < len(text))
