"""The rows of a transcript, which is JSON Lines or one JSON document."""

import io
import json
import re
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TextIO

from lorebus.base.text import encoding_of
from lorebus.errors import Refused

WINDOW_CHARS = 2**17
MAX_KEPT_CHARS = 2**20
MAX_MEMBERS = 1_000
# A label such as a row's type is kept even when it follows more than can be.
MAX_LABEL_CHARS = 200
GAP = "\n[…]\n"

_SPACE = re.compile(r"\s*+")
_STRING_PIECE = re.compile(r'(?:[^"\\]++|\\u[0-9a-fA-F]{4}|\\[^u])*+')
_LONGEST_ESCAPE_CHARS = len(r"\u0000")
_decoder = json.JSONDecoder(strict=False)


Row = dict[str, Any]


# Read JSON values of any size through a window.
#
# What fits the window goes to the standard decoder. Only what does not is taken apart here: a long
# string keeps its two ends, and a long list its start. Streaming parsers hold each string whole.


class Scanner:
    """Raises ValueError or RecursionError where the text is not JSON."""

    def __init__(self, start: str, read: Callable[[int], str]) -> None:
        self._text, self._at, self._read = start, 0, read
        self._kept_chars = 0
        self._has_ended = False

    def rows(self) -> Iterator[Any]:
        """Each value, with a list or a document's `messages` taken item by item."""
        while first := self._peek():
            if first == "[":
                yield from self._each_item()
            elif first == "{":
                yield from self._document()
            else:
                raise ValueError("not a row")

    def _document(self) -> Iterator[Any]:
        row: dict[str, Any] = {}
        self._kept_chars = 0
        for _ in self._between("{", "}"):
            if (name := self._name()) == "messages" and self._peek() == "[":
                yield row
                yield from self._each_item()
                row = {}
            else:
                self._add(row, name)
        yield row

    def _each_item(self) -> Iterator[Any]:
        for _ in self._between("[", "]"):
            self._kept_chars = 0
            yield self._value()

    def _value(self) -> Any:
        first = self._peek()
        try:
            value, end = _decoder.raw_decode(self._text, self._at)
        except ValueError:
            if first not in ('"', "[", "{"):
                raise
        else:
            self._kept_chars, self._at = self._kept_chars + end - self._at, end
            return value
        return self._string() if first == '"' else self._list() if first == "[" else self._object()

    def _object(self) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for _ in self._between("{", "}"):
            self._add(members, self._name())
        return members

    def _add(self, members: dict[str, Any], name: str) -> None:
        before, value = self._kept_chars, self._value()
        is_label = self._kept_chars - before <= MAX_LABEL_CHARS
        if len(members) < MAX_MEMBERS and (before < MAX_KEPT_CHARS or is_label):
            members[name[:MAX_LABEL_CHARS]] = value

    def _list(self) -> list[Any]:
        items = []
        for _ in self._between("[", "]"):
            before, value = self._kept_chars, self._value()
            if before < MAX_KEPT_CHARS:
                items.append(value)
        return items

    def _string(self) -> str:
        self._at += 1
        pieces = self._pieces()
        head, tail = next(pieces), deque(pieces, maxlen=3)
        if len(tail) == tail.maxlen:
            tail[0] = GAP
        text = str(_decoder.decode(f'"{head}{"".join(tail)}"'))
        self._kept_chars += len(text)
        return text

    def _pieces(self) -> Iterator[str]:
        """Of a string, still escaped, and never cut within an escape."""
        while True:
            self._fill()
            start, piece = self._at, _STRING_PIECE.match(self._text, self._at)
            self._at = piece.end() if piece else start
            yield self._text[start : self._at]
            if self._text.startswith('"', self._at):
                self._at += 1
                return
            if self._has_ended or len(self._text) - self._at > _LONGEST_ESCAPE_CHARS:
                raise ValueError("a string does not end")

    def _name(self) -> str:
        name = self._value()
        self._take(":")
        return str(name)

    def _between(self, opening: str, closing: str) -> Iterator[None]:
        """Stop at each item, which the caller must read."""
        self._take(opening)
        while self._peek() != closing:
            yield
            if self._peek() != closing:
                self._take(",")
        self._take(closing)

    def _take(self, sign: str) -> None:
        if self._peek() != sign:
            raise ValueError(f"no {sign}")
        self._at += 1

    def _peek(self) -> str:
        """The next character that is no space, with a whole window after it."""
        while True:
            self._fill()
            space = _SPACE.match(self._text, self._at)
            if space is None or space.end() == self._at:
                return self._text[self._at : self._at + 1]
            self._at = space.end()

    def _fill(self) -> None:
        if not self._has_ended and len(self._text) - self._at < WINDOW_CHARS:
            more = self._read(2 * WINDOW_CHARS)
            self._text, self._at, self._has_ended = self._text[self._at :] + more, 0, not more


class Rows:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.damaged = self.read_bytes = self.total_bytes = 0

    def __iter__(self) -> Iterator[Row]:
        try:
            with self.path.open("rb") as file:
                self.total_bytes = self.path.stat().st_size
                encoding = encoding_of(file.peek(4))
                for row in self._values(io.TextIOWrapper(file, encoding, errors="replace")):
                    self.read_bytes = file.tell() if self.total_bytes else 0  # A pipe has no size.
                    if isinstance(row, dict):
                        yield row
        except OSError as error:
            raise Refused(
                f"Cannot read {self.path}: {error.strerror}.\nName one transcript file."
            ) from error

    def _values(self, text: TextIO) -> Iterator[Any]:
        is_first = True
        while start := text.readline(WINDOW_CHARS):
            # Files that were joined end to end have a byte order mark at each start.
            start = start.removeprefix("\ufeff")
            if not start.strip():
                continue
            if is_first and start.endswith("\n") and start.rstrip().endswith(("{", "[")):
                yield from self._scanned(Scanner(start, text.read))
            else:
                yield from self._line(_Line(start, text))
            is_first = False

    def _line(self, line: "_Line") -> Iterator[Any]:
        try:
            row = json.loads(line.start, strict=False)
        except (ValueError, RecursionError):
            row = None
        if isinstance(row, dict) and "messages" not in row and line.has_ended:
            yield row
            return
        yield from self._scanned(Scanner(line.start, line.read))
        while line.read(WINDOW_CHARS):
            pass

    def _scanned(self, scanner: Scanner) -> Iterator[Any]:
        try:
            yield from scanner.rows()
        except (ValueError, RecursionError):
            self.damaged += 1


class _Line:
    """A damaged line must not take the next one with it."""

    def __init__(self, start: str, text: TextIO) -> None:
        self.start, self._text = start, text
        self.has_ended = start.endswith("\n")

    def read(self, most_chars: int) -> str:
        more = "" if self.has_ended else self._text.readline(most_chars)
        self.has_ended = not more or more.endswith("\n")
        return more
