"""Read memories from JSON Lines, one JSON document, or an archive that holds either.

Each object is told by its own keys: a row or an export of ours, or a record of the MCP reference
server, of mem0 or of OpenMemory. Nothing is unpacked to disk, and no archive's stated size is
trusted.
"""

import gzip
import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import IO, Any

import msgspec

from lorebus.draft import Draft
from lorebus.errors import Refused
from lorebus.features.imports.items import Content, Item, Skip
from lorebus.limits import MAX_SUBJECT_CHARS
from lorebus.memory.export_format import exported_from, is_export

Fact = Draft | Skip | str

# It is copied into each of the entity's facts.
MAX_NAME_CHARS = 1_000

_LISTS = ("results", "memories", "entities", "relations")

MAX_ROW_CHARS = 2**20

_ALIASES = {"citation": "citations", "cite": "citations", "pinned": "pin", "tag": "tags"}
_BETWEEN_ROWS = re.compile(r"[\s,\]]*(\[\s*)?")
_SPANS_LINES = re.compile(r"\s*(\[|\{[ \t]*\n|\{.*+\s*\Z)")
_OPENS_ALONE = re.compile(r"\s*[\[{][ \t]*\n")
_PADDING = " \t\xa0\ufeff\u200b\x1a"

MAX_UNPACKED_BYTES = 64 * 2**20

# The second repeats the first, and does not say which memories were deleted.
_MEMBERS = ("memories.json", "memories.jsonl.gz", "memories.jsonl")
_DAMAGE = (zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError, RuntimeError)


class _Object(dict[str, Any]):
    """A JSON object that keeps its pairs, so that a key which was given twice shows."""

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
    """Read a JSON array of rows, or rows that a formatter spread over several lines."""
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
    listed = _listed_in(value)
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


def _listed_in(document: dict[str, Any]) -> list[object] | None:
    """Return the records of a document that wraps them."""
    lists = [document[key] for key in _LISTS if isinstance(document.get(key), list)]
    return [each for some in lists for each in some] if lists and "fact" not in document else None


def foreign_facts(record: dict[str, Any]) -> list[Fact] | None:
    """Return the facts in another tool's record, or None if it is no such record."""
    if "fact" in record:
        return None
    if record.get("type") == "entity" or "observations" in record:
        return list(_observations(record))
    if record.get("type") == "relation" or "relationType" in record:
        return [_relation(record.get("from"), record.get("relationType"), record.get("to"))]
    if "relationship" in record:
        target = record.get("target") or record.get("destination")
        return [_relation(record.get("source"), record["relationship"], target, "mem0")]
    if "memory" in record:
        return [_remembered(record, record["memory"], "mem0")]
    if "content" in record and not {"state", "created_at", "id"}.isdisjoint(record):
        return [_remembered(record, record["content"], "openmemory")]
    return None


def _observations(entity: dict[str, Any]) -> Iterator[Fact]:
    """Yield an entity's facts. Each names it, since two entities may be observed to do the same."""
    name, observations = _text(entity.get("name")), entity.get("observations")
    if len(name) > MAX_NAME_CHARS:
        yield f"The entity's name has over {MAX_NAME_CHARS:,} characters. Shorten it."
        return
    if not observations:
        yield Skip("The entity has no observations.")
    for each in observations if isinstance(observations, list) else filter(None, [observations]):
        if text := _text(each):
            fact = text if name.lower() in text.lower() else f"{name}: {text}"
            yield Draft(fact, name[:MAX_SUBJECT_CHARS], origin="server-memory")
        else:
            yield Skip("An observation is empty, or is no text.")


def _relation(source: object, verb: object, target: object, origin: str = "server-memory") -> Fact:
    parts = _text(source), _text(verb).replace("_", " "), _text(target)
    if not all(parts):
        return "The relation lacks one of its ends, or its type. Mend the line."
    return Draft(" ".join(parts), parts[0][:MAX_SUBJECT_CHARS], origin=origin)


def _remembered(record: dict[str, Any], memory: object, origin: str) -> Fact:
    state = "deleted" if record.get("deleted_at") else _text(record.get("state")).lower()
    if state in ("paused", "archived", "deleted"):
        return Skip(f"The memory is {state}.")
    if not _text(memory):
        return Skip("The memory is empty.")
    if (end := time_in(record.get("expiration_date"))) and end < datetime.now(UTC):
        return Skip("The memory has expired.")
    categories = record.get("categories")
    tags = [*filter(None, map(_text, categories))] if isinstance(categories, list) else []
    stated_at = time_in(record.get("updated_at")) or time_in(record.get("created_at"))
    return Draft(_text(memory), tags=tags, origin=origin, stated_at=stated_at)


def time_in(value: object) -> datetime | None:
    """Parse a time, in UTC if it has no offset. One that cannot be read costs only the date."""
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(value, int | float):
            return datetime.fromtimestamp(value, UTC)
        time = datetime.fromisoformat(_text(value))
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    return None


def _text(value: object) -> str:
    return value.strip() if isinstance(value, str) else ""


def unpacked(data: bytes) -> bytes:
    """Return the memories in a zip or gzip archive, and any other data as it is."""
    try:
        if data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            data = _member_of(data)
        return _within_limit(gzip.open(io.BytesIO(data))) if data[:2] == b"\x1f\x8b" else data
    except _DAMAGE as error:
        raise Refused("The archive is damaged or encrypted. Export it again.") from error


def _member_of(data: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {each.filename.rpartition("/")[2]: each for each in archive.infolist()}
        member = next((members[name] for name in _MEMBERS if name in members), None)
        if member is None:
            raise Refused("The archive has no memories.json. Unpack it, and name the files.")
        # The other methods unpack a whole chunk at once, however large it grows.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Refused("The archive is packed in an unusual way. Unpack it first.")
        return _within_limit(archive.open(member))


def _within_limit(file: IO[bytes] | gzip.GzipFile) -> bytes:
    with file:
        data = file.read(MAX_UNPACKED_BYTES + 1)
    if len(data) > MAX_UNPACKED_BYTES:
        raise Refused(f"It unpacks to over {MAX_UNPACKED_BYTES // 2**20} MB. Unpack it first.")
    return data
