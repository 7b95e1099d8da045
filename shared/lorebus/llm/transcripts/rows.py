"""The rows of a transcript, which is JSON Lines or one JSON document."""

import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from lorebus.decoding import encoding_of
from lorebus.errors import Refused
from lorebus.llm.transcripts.scanner import WINDOW_CHARS, Scanner

Row = dict[str, Any]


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
