"""Tell by its content what kind of store a file is, and read it."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from lorebus.domain.citation import Place
from lorebus.domain.scope import Scope
from lorebus.draft import Draft
from lorebus.sources.archives import unpacked
from lorebus.sources.instructions import globs_of, is_instruction_file, is_prose
from lorebus.sources.json_lines import items_in_json
from lorebus.sources.names import names_in
from lorebus.sources.results import Item, Skip
from lorebus.sources.text import refuse_long_markdown, text_of

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_OPENS_AS_JSON = re.compile(r"[\s\u200b]*(\[\s*)?(\{\s*[\"}]|\]\s*\Z)")
_FENCED_JSON = re.compile(r"(\s*+)```(?:jsonl?|ndjson)?(\n[\[{][\s\S]*)\n```\s*")
_HAS_ROWS = re.compile(r"^[ \t]*\{\s*\"(?i:fact|subject|type|id)\"", re.MULTILINE)
_CLIENT_HOMES = (".claude", ".codex", ".gemini", ".copilot")


class Source(NamedTuple):
    # As it was given, and where that is.
    name: str
    path: Path
    # From the repository's root, if the team can have it.
    inside: str | None = None


def items_in(source: Source, data: bytes) -> list[Item] | None:
    """None for Markdown of the repository that is no store, whose lines are instructions."""
    text = text_of(unpacked(data))
    if fenced := _FENCED_JSON.fullmatch(text):
        text = fenced[1] + fenced[2]
    has_rows = not is_prose(source.name) and _HAS_ROWS.search(text)
    is_json = source.name.lower().endswith(_JSON_SUFFIXES) or has_rows
    if is_json or _OPENS_AS_JSON.match(text):
        items = items_in_json(source.name, text)
        is_vscode = source.path.suffix == ".md" or source.path.parent.name == "repo"
        return [_foreign(source, i) if i.is_foreign or is_vscode else i for i in items]
    refuse_long_markdown(text)
    return _items_in_markdown(source, text)


def _items_in_markdown(source: Source, text: str) -> list[Item] | None:
    from lorebus.sources import note_stores
    from lorebus.sources.frontmatter import split_frontmatter
    from lorebus.sources.pages import exported_in

    if (exported := exported_in(text)) is not None:
        return [Item(source.name, None, exported)]
    (fields, body), origin = split_frontmatter(text), _origin_of(source)
    if note_stores.is_copilot_block(text):
        notes = note_stores.copilot_notes(text)
    elif note_stores.topic_type(fields) is not None and not _is_instruction(source):
        notes = note_stores.topic_notes(fields, body)
    elif source.inside and is_prose(source.inside) and origin == "notes":
        return None
    elif origin == "notes" and not is_prose(source.name) and not _is_list(body):
        return list(items_in_json(source.name, text))
    else:
        body = note_stores.without_pointers(body)[0] if origin == "claude-memory" else body
        globs = globs_of("", fields) or ()
        notes = note_stores.free_notes(body, origin, _scope_of(source.path), globs)
    return [_foreign(source, Item(source.name, n.start, n.draft), n.end) for n in notes]


def _is_instruction(source: Source) -> bool:
    return is_instruction_file(source.inside or "")


def _is_list(text: str) -> bool:
    """Without a name that says so, nothing less is taken for Markdown."""
    return bool(re.search(r"^(#+|[-*+•]) \S", text, re.MULTILINE))


def pointers_in(source: Source, data: bytes) -> list[tuple[int, str]]:
    """The files that Claude Code's index points to, by line."""
    if source.path.name != "MEMORY.md":
        return []
    from lorebus.sources.note_stores import without_pointers

    return without_pointers(text_of(data))[1]


def _origin_of(source: Source) -> str:
    path = source.path
    if is_instruction_file(path.name):
        return "notes"
    has_index = path.parent.name.endswith("memory") and os.path.lexists(path.parent / "MEMORY.md")
    if path.name == "MEMORY.md" or has_index:
        return "claude-memory"
    is_vscode = any(part.endswith("memories") for part in Path(source.inside or path).parts[-4:-1])
    return "vscode-memory" if is_vscode else "notes"


def _scope_of(path: Path) -> Scope:
    is_users = path.parent.parts[-2:] == ("memory-tool", "memories")
    return "user" if is_users or path.parent in (Path.home() / h for h in _CLIENT_HOMES) else "repo"


def _foreign(source: Source, item: Item, end: int | None = None) -> Item:
    """It cites its own lines if it is Markdown of the repository, and else names its file."""
    draft = item.content
    if not isinstance(draft, Draft):
        return item
    if "session" in source.path.parts[-3:-1] and _origin_of(source) == "vscode-memory":
        return item._replace(content=Skip("It is a note of one session."))
    pointed = (str(Place(n.path, n.start, n.end)) for n in names_in(draft.fact) if n.start)
    draft = replace(
        draft, citations=draft.citations or tuple(pointed), origin=draft.origin or "vscode-memory"
    )
    item = item._replace(is_foreign=True, is_personal=not source.inside or not end)
    if source.inside and end and draft.origin != "copilot":
        return item._replace(content=draft, place=str(Place(source.inside, item.line, end)))
    # The rest of its path would tell the team of this machine.
    name = os.fsencode(source.inside or source.path.name).decode(errors="replace")
    return item._replace(content=replace(draft, notes=(*draft.notes, f"Imported from {name}")))
