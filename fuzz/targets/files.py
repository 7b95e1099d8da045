"""What `lorebus import` reads: instruction files, other stores, exports and shared files."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from fuzz.target import Target, as_bytes, fixture, fixture_rows, tokens
from lorebus.domain.state import MemoryState
from lorebus.draft import Draft, notes_of, statement_of
from lorebus.errors import Refused
from lorebus.features.imports.export import page_of
from lorebus.features.imports.instructions.documents import Document, document_of
from lorebus.features.imports.source_text import text_of
from lorebus.features.imports.sources import Source, items_in, pointers_in
from lorebus.language.references import places_in
from lorebus.memory.export_format import Exported
from lorebus.memory.shared_folder.memory_file import BadFile, read_file
from lorebus.memory.shared_folder.reader import text_in

_NOW = datetime(2027, 1, 1, tzinfo=UTC)


def instructions(text: str) -> None:
    document = document_of("web/AGENTS.md", as_bytes(text))
    msgspec.json.decode(msgspec.json.encode(document), type=Document)  # As it is cached.
    lines = text_of(as_bytes(text)).count("\n") + 1
    for rule in document.rules:
        assert 1 <= rule.start <= rule.end <= lines, "a rule cites lines that are not there"
        list(places_in(rule.fact))


def notes(text: str) -> None:
    _import("MEMORY.md", text)


def rows(text: str) -> None:
    _import("memories.jsonl", text)


def shared(text: str) -> None:
    try:
        file = read_file(read := text_in(as_bytes(text)))
    except BadFile as bad:
        assert 1 <= bad.line <= len(as_bytes(text)) + 1, "it names a line that is not there"
        msgspec.json.encode(str(bad))
        return
    assert read_file(file.text()) == file, "it is not written as it was read"
    memory = file.memory(".lorebus/memories/a.md", read)
    assert msgspec.json.decode(msgspec.json.encode(memory), type=MemoryState) == memory


def _import(name: str, text: str) -> None:
    source = Source(name, Path("/nowhere/memory", name))
    pointers_in(source, as_bytes(text))
    for item in items_in(source, as_bytes(text)) or ():
        content = item.content
        if isinstance(content, Exported):
            msgspec.json.encode((content, content.is_edited, content.memory().id))
        draft = content.draft() if isinstance(content, Exported) else content
        if isinstance(draft, Draft):
            with suppress(Refused):
                msgspec.json.encode((statement_of(draft, _NOW), notes_of(draft)))


_RULES = """\
# Shop

## 1. Never

- Use floats for **money**; see [the note](docs/tax.md "Tax") and `src/tax.py:3-9`.
  - Not even in tests. <!-- why -->
• Edit @docs/generated.md by hand

## How to release

Run these. In this order:

1. Bump the version:
```sh
make bump
```
2. Tag it.

> [!NOTE]
> <summary>More</summary>

| Command | Use |
|---|---|
| `make test` | Tests |
"""
_FRONTMATTERS = [
    "---\napplyTo: 'src/**/*.{ts,tsx}, docs/**'\nalwaysApply: false\n---\n- Prices are cents.\n",
    '---\npaths:\n  - "src/**"\nglobs: [a, "b"]\ndescription: >\n  Tax\n---\nRound once.\n',
]
_NOTES = [
    "- [Tax](tax.md) - how it rounds\n- 2026-01-02: Prices are cents, see src/tax.py:3\n",
    "---\nname: tax-rule\nmetadata:\n  type: feedback\n---\nRound once.\n\n**Why:** Cents.\n"
    "**How to apply:** Always.\n",
    "<repository_memories>\n**Tax**\n- Fact: Round once.\n- Citations: src/tax.py:3\n"
    "</repository_memories>\n",
]
_ROWS = [
    {"fact": "Cents.", "citations": ["a.py:1", {"path": "b.py"}], "tags": "x", "pin": True},
    {"fact": "It fell.", "kind": "episodic", "happened_at": "2026-01-02T03:04:05Z"},
    {"type": "entity", "name": "Tax", "observations": ["Rounds once"]},
    {"type": "relation", "from": "Cart", "relationType": "uses", "to": "Tax"},
    {
        "results": [
            {"memory": "Cents.", "categories": ["a"], "created_at": 1, "expiration_date": ""}
        ]
    },
]
_SHARED = [
    "Prices are cents.\n",
    "---\nsubject: Versions\nreason: 'Why: CI'\ncitations:\n  - a.py:1-2 (3-c92bc4e7bb94.2of3)\n"
    "  - docs\nsync: true\nvalue: 1.2.0\ncommit: 2d0c897\nchecks: 2\n---\n\nThey must match.\n",
    '---\nid: a:b\nkind: episodic\nhappened_at: 2026-01-02T03:04:05Z\nnotes: ["A\\nB"]\n'
    "names:\n  - tax (anywhere)\npaths: 'src/**'\ntags: [a]\npinned: yes\nfact: It fell.\n---\n",
]
_EXPORT = "contract/formats/0.1.0/export.jsonl"
_PAGES = [page_of(msgspec.convert(row, Exported)) for row in fixture_rows(_EXPORT)]
_MARKDOWN = tokens(
    "# > * ** ` `` ``` ~~~ [ ] ( ) ]( ![ < <a <a> <!-- --> | : @ @a/ { } , --- &a *a !!x \\ud800 "
    '\\UFFFFFFFF %00 1. Why: Fact: **Tax** <summary> "\\ud800"',
    *("- ", "\n- ", "\n  - ", "> ", "1. ", "\n\n", "\n---\n", "\na: ", ". A", "\\ ", "|-"),
)

TARGETS = {
    "instructions": Target(instructions, [_RULES, *_FRONTMATTERS], _MARKDOWN),
    "notes": Target(notes, [*_NOTES, *_NOTES, *_FRONTMATTERS, *_PAGES[:2]], _MARKDOWN),
    "shared": Target(shared, _SHARED, [*_MARKDOWN, "\n<<<<<<< a\n", "\nforbid: ", "../", "? "]),
    "rows": Target(
        rows,
        [*map(json.dumps, _ROWS), json.dumps(_ROWS, indent=1), *fixture(_EXPORT).splitlines()],
        tokens('{ } [ ] , : {"fact": {"a": null 1e999 \\ud800 ```json ```'),
    ),
}
