"""Read JSON Lines, or one JSON document. Each object is told by its own keys."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from lorebus.draft import Draft
from lorebus.sources.exported import exported_from, is_export
from lorebus.sources.json_stores import foreign_facts, listed_in
from lorebus.sources.results import Content, Item

MAX_ROW_CHARS = 2**20

_ALIASES = {"citation": "citations", "cite": "citations", "pinned": "pin", "tag": "tags"}
_BETWEEN_ROWS = re.compile(r"[\s,\]]*(\[\s*)?")
_SPANS_LINES = re.compile(r"\s*(\[|\{[ \t]*\n|\{.*+\s*\Z)")
_OPENS_ALONE = re.compile(r"\s*[\[{][ \t]*\n")
_PADDING = " \t\xa0\ufeff\u200b\x1a"


class _Object(dict[str, Any]):
    """It knows of a key that was given twice."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


_decoder = json.JSONDecoder(object_pairs_hook=_Object)


def items_in_json(path: str, text: str) -> Iterator[Item]:
    values = _as_one_document(text) if _SPANS_LINES.match(text) else None
    rows: list[tuple[int, _Object | str]] = [*(values or _by_line(text))]
    if _OPENS_ALONE.match(text) and all(isinstance(value, str) for _, value in rows) and rows:
        rows = [(1, "This JSON document is damaged or cut short. Export it again.")]
    for line, value in rows:
        if isinstance(value, _Object):
            yield from _items_of(path, line, value)
        else:
            yield Item(path, line, value)


def _by_line(text: str) -> Iterator[tuple[int, _Object | str]]:
    for number, line in enumerate(text.split("\n"), 1):
        if line := line.strip(_PADDING).removesuffix(","):
            yield number, _object_of(line)


def _as_one_document(text: str) -> list[tuple[int, _Object]] | None:
    """A JSON array of rows, or rows that a formatter spread over several lines."""
    values, line, counted, at = [], 1, 0, 0
    while (gap := _BETWEEN_ROWS.match(text, at)) and (start := gap.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, at = _decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            return None
        if not isinstance(value, _Object):
            return None
        values.append((line, value))
    return values


def _object_of(line: str) -> _Object | str:
    if len(line) > MAX_ROW_CHARS:
        return f"The row has over {MAX_ROW_CHARS:,} characters. Put one memory on each line."
    try:
        value = _decoder.decode(line)
    except json.JSONDecodeError as error:
        problem = error.msg.removesuffix(" at")
        return f"This is not JSON: {problem} at column {error.colno}. Mend the line."
    except (ValueError, RecursionError):
        return "This is nested too deeply, or holds too long a number. Mend the line."
    if not isinstance(value, _Object):
        return 'A row must be an object, such as {"fact": "...", "citations": ["a.py:1"]}.'
    return value


def _items_of(path: str, line: int | None, value: _Object) -> Iterator[Item]:
    listed = listed_in(value)
    for each in [value] if listed is None else listed:
        at = line if listed is None else None
        if not isinstance(each, _Object):
            yield Item(path, at, "An entry of its list is no object. Mend it.")
        elif (facts := foreign_facts(each)) is not None:
            yield from (Item(path, at, fact, is_foreign=True) for fact in facts)
        else:
            yield Item(path, at, _row_of(each))


def _row_of(value: _Object) -> Content:
    if is_export(value):
        return exported_from(value)
    fields: dict[str, Any] = {}
    for key, item in value.pairs:
        name = key.strip().lower()
        name = _ALIASES.get(name, name)
        is_given = item is not None and name in Draft.__struct_fields__ and name != "memory_id"
        if is_given and fields.setdefault(name, item) != item:
            return f"The row gives `{name}` twice, with different values. Keep one."
    if "fact" not in fields:
        return "The row has no `fact`. Add one."
    try:
        return msgspec.convert(_lenient(fields), Draft, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        return f"{error}. Mend that field."


def _lenient(fields: dict[str, Any]) -> dict[str, Any]:
    for name in ("paths", "tags", "notes"):
        if isinstance(fields.get(name), str):
            fields[name] = [fields[name]]
    if fields.get("scope") == "repository":  # As Copilot has it.
        fields["scope"] = "repo"
    if isinstance(citations := fields.get("citations"), list | dict):
        items = [citations] if isinstance(citations, dict) else citations
        fields["citations"] = [json.dumps([c]) if isinstance(c, dict) else c for c in items]
    return fields
