"""Read memories from JSON Lines, however an editor or a shell saved them."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from lorebus.draft import Draft

MAX_FILE_BYTES = 256 * 2**20
MAX_ROW_CHARS = 2**20

_ALIASES = {"citation": "citations", "cite": "citations", "pinned": "pin", "tag": "tags"}
_LINE_END = re.compile(r"\r*\n|\r")
_BETWEEN_ROWS = re.compile(r"[\s,\]]*(\[\s*)?")
_SPANS_LINES = re.compile(r"\s*(\[|\{[ \t]*\n)")
_PADDING = " \t\xa0\ufeff\u200b\x1a"

_decoder = json.JSONDecoder(object_pairs_hook=lambda pairs: _Pairs(pairs))


class _Pairs(list[tuple[str, Any]]):
    """An object that keeps a key which was given twice."""


class Row(NamedTuple):
    path: str
    line: int | None
    # The memory, or why there is none.
    content: Draft | str


def read_rows(path: str) -> Iterator[Row]:
    try:
        with (
            open(sys.stdin.fileno(), "rb", closefd=False)
            if path == "-"
            else Path(path).open("rb") as file
        ):
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        yield Row(path, None, f"Cannot read it: {error.strerror}. Check the path.")
        return
    if len(data) > MAX_FILE_BYTES:
        yield Row(path, None, f"It is over {MAX_FILE_BYTES // 2**20} MB. Split it.")
    elif "\0" in (text := _text_of(data))[:4096]:
        yield Row(path, None, "It is not text. Save it as JSON Lines, one object a line.")
    else:
        yield from (Row(path, line, content) for line, content in _contents(text))


def _text_of(data: bytes) -> str:
    encoding = json.detect_encoding(data)
    if not encoding.startswith("utf-8"):
        return _LINE_END.sub("\n", data.decode(encoding, errors="replace"))
    text = "".join(map(_line_of, data.splitlines(keepends=True)))
    return _LINE_END.sub("\n", text).removeprefix("\ufeff")


def _line_of(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:  # What Notepad and Excel call ANSI.
        return data.decode("cp1252", errors="replace")


def _contents(text: str) -> Iterator[tuple[int, Draft | str]]:
    if _SPANS_LINES.match(text) and (values := _as_one_document(text)):
        yield from ((line, _draft_of(value)) for line, value in values)
        return
    for number, line in enumerate(text.split("\n"), 1):
        if line := line.strip(_PADDING).removesuffix(","):
            yield number, _row_of(line)


def _as_one_document(text: str) -> list[tuple[int, object]] | None:
    """A JSON array of rows, or rows that a formatter spread over several lines."""
    values, line, counted, at = [], 1, 0, 0
    while (gap := _BETWEEN_ROWS.match(text, at)) and (start := gap.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, at = _decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            return None
        if not isinstance(value, _Pairs):
            return None
        values.append((line, value))
    return list(values)


def _row_of(line: str) -> Draft | str:
    if len(line) > MAX_ROW_CHARS:
        return f"The row has over {MAX_ROW_CHARS:,} characters. Put one memory on each line."
    try:
        return _draft_of(_decoder.decode(line))
    except json.JSONDecodeError as error:
        problem = error.msg.removesuffix(" at")
        return f"This is not JSON: {problem} at column {error.colno}. Mend the line."
    except (ValueError, RecursionError):
        return "This is nested too deeply, or holds too long a number. Mend the line."


def _draft_of(value: object) -> Draft | str:
    if not isinstance(value, _Pairs):
        return 'A row must be an object, such as {"fact": "...", "citations": ["a.py:1"]}.'
    fields: dict[str, Any] = {}
    for key, item in value:
        name = key.strip().lower()
        name = _ALIASES.get(name, name)
        is_given = item is not None and name in Draft.__struct_fields__
        if is_given and fields.setdefault(name, item) != item:
            return f"The row gives `{name}` twice, with different values. Keep one."
    if "fact" not in fields:
        return "The row has no `fact`. Add one."
    try:
        return msgspec.convert(_lenient(fields), Draft, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        return f"{error}. Mend that field."


def _lenient(fields: dict[str, Any]) -> dict[str, Any]:
    for name in ("paths", "tags"):
        if isinstance(fields.get(name), str):
            fields[name] = [fields[name]]
    if isinstance(citations := fields.get("citations"), list):
        items = [citations] if isinstance(citations, _Pairs) else citations
        fields["citations"] = [json.dumps([dict(c)]) if isinstance(c, _Pairs) else c for c in items]
    return fields
