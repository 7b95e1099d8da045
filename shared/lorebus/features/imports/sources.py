"""Read the files and folders that an import names, and tell by its content what store each is."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from lorebus.checkout.anchors import Tree
from lorebus.domain.citation import Place
from lorebus.domain.ids import Scope
from lorebus.domain.state import SHARED_FOLDER
from lorebus.draft import Draft
from lorebus.errors import Refused
from lorebus.features.imports.instructions.documents import (
    PROSE_SUFFIXES,
    Documents,
    globs_of,
    is_instruction_file,
    is_prose,
)
from lorebus.features.imports.items import Item, Skip
from lorebus.features.imports.json_stores import items_in_json, unpacked
from lorebus.features.imports.source_text import Piped, bytes_of, refuse_long_markdown, text_of
from lorebus.language.references import places_in

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_OPENS_AS_JSON = re.compile(r"[\s\u200b]*(\[\s*)?(\{\s*[\"}]|\]\s*\Z)")
_FENCED_JSON = re.compile(r"(\s*+)```(?:jsonl?|ndjson)?(\n[\[{][\s\S]*)\n```\s*")
_HAS_ROWS = re.compile(r"^[ \t]*\{\s*\"(?i:fact|subject|type|id)\"", re.MULTILINE)
_CLIENT_HOMES = (".claude", ".codex", ".gemini", ".copilot")

MAX_FOLDER_FILES = 200_000

_SUFFIXES = (*PROSE_SUFFIXES, ".json", ".jsonl", ".zip", ".gz")
_NEVER_ENTERED = (".git", "node_modules")


class Source(NamedTuple):
    # As it was given, and where that is.
    name: str
    path: Path
    # From the repository's root, if the team can have it.
    inside: str | None = None


class SourceReader:
    """Collects items. Outside a repository `documents` is None, and only user memories import."""

    def __init__(self, folder: Path, documents: Documents | None) -> None:
        self.items: list[Item] = []
        # From the repository's root.
        self.instruction_files: list[str] = []
        self._folder, self._documents = folder, documents
        self._tree: Tree | None = documents.tree if documents else None
        self._seen: set[Path] = set()

    def add(self, given: str | os.PathLike[str]) -> None:
        name = os.fsencode(given).decode(errors="replace")
        if isinstance(given, Piped):
            self._read(Source(name, Path(name)), given)
            return
        whole = self._folder / given
        path = Path(os.path.realpath(whole.parent), whole.name)
        if self._leaves_repository(whole):
            self._skip(name, "It links out of the repository.")
        elif os.path.isdir(path):  # noqa: PTH112 (it never raises)
            self._add_folder(name, path.resolve())
        else:
            self._seen.discard(path)
            self._add_file(name, path)

    def add_instructions(self, folder: str = "") -> bool:
        """Add the instruction files under a folder, and return whether there were any."""
        assert self._documents
        found = [path for path in self._documents.found() if path.startswith(folder)]
        ignored = [path for path in self._documents.ignored() if path.startswith(folder)]
        self.instruction_files += found
        for path in ignored:
            self._skip(path, "Git ignores it, so it is not the team's.")
        return bool(found)

    def _add_folder(self, name: str, folder: Path) -> None:
        inside = self._inside(folder)
        prefix = "" if inside == "." else f"{inside}/"
        if inside and (self.add_instructions(prefix) or inside == "."):
            return
        before = len(self.items) + len(self.instruction_files)
        for path in _files_under(folder):
            shown = os.fsencode(Path(name) / path.relative_to(folder)).decode(errors="replace")
            self._add_within(shown, path, folder)
        if len(self.items) + len(self.instruction_files) == before:
            self._skip(name, "The folder holds no memories.")

    def _add_within(self, name: str, path: Path, folder: Path) -> None:
        if not Path(os.path.realpath(path)).is_relative_to(folder):
            self._skip(name, "It links out of its folder.")
        elif path.name.lower().endswith(_SUFFIXES) and path.is_file():
            self._add_file(name, path)
        else:
            self._skip(name, "It is neither Markdown nor JSON.")

    def _add_file(self, name: str, path: Path) -> None:
        if path not in self._seen:
            self._seen.add(path)
            inside = self._inside(path) if os.path.lexists(path) else None
            if inside and is_instruction_file(inside):
                self.instruction_files.append(inside)
            elif inside and inside.startswith(f"{SHARED_FOLDER}/"):
                self._skip(name, "The shared folder is read without an import.")
            else:
                self._read(Source(name, path, inside), path)

    def _read(self, source: Source, file: os.PathLike[str]) -> None:
        try:
            data = bytes_of(file)
            items, pointers = items_in(source, data), pointers_in(source, data)
        except Refused as refusal:
            self.items.append(Item(source.name, None, str(refusal)))
            return
        self.items += items or []
        self.instruction_files += [source.inside] if items is None and source.inside else []
        if items == [] and data.strip() and not pointers:
            self._skip(source.name, "It holds no memories.")
        for line, target in pointers:
            self._follow(source, line, target)

    def _follow(self, index: Source, line: int, target: str) -> None:
        folder = index.path.parent
        path = Path(os.path.normpath(folder / target))
        if not path.is_relative_to(folder):
            self._skip(index.name, f"{target} lies outside the folder, so it was not read.", line)
        elif not os.path.lexists(path):
            self._skip(index.name, f"{target} does not exist.", line)
        else:
            self._add_within(str(Path(index.name).parent / target), path, folder)

    def _inside(self, path: Path) -> str | None:
        if self._tree is None or not path.is_relative_to(self._tree.root):
            return None
        relative = path.relative_to(self._tree.root).as_posix()
        return None if relative != "." and self._tree.is_ignored(relative) else relative

    def _leaves_repository(self, path: Path) -> bool:
        if self._tree is None or not Path(os.path.normpath(path)).is_relative_to(self._tree.root):
            return False
        return not Path(os.path.realpath(path)).is_relative_to(self._tree.root)

    def _skip(self, name: str, why: str, line: int | None = None) -> None:
        self.items.append(Item(name, line, Skip(why)))


def items_in(source: Source, data: bytes) -> list[Item] | None:
    """Read a store. Return None for the repository's own Markdown, whose lines are instructions."""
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
    from lorebus.features.imports import note_stores
    from lorebus.features.imports.export import exported_in
    from lorebus.features.imports.frontmatter import split_frontmatter

    if (exported := exported_in(text)) is not None:
        return [Item(source.name, None, exported)]
    (fields, body), origin = split_frontmatter(text), _origin_of(source)
    if note_stores.is_copilot_block(text):
        notes = note_stores.copilot_notes(text)
    elif note_stores.topic_type(fields) is not None and not is_instruction_file(
        source.inside or ""
    ):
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


def _is_list(text: str) -> bool:
    """Return whether it has a heading or a bullet, which a file must if no name says Markdown."""
    return bool(re.search(r"^(#+|[-*+•]) \S", text, re.MULTILINE))


def pointers_in(source: Source, data: bytes) -> list[tuple[int, str]]:
    """Return the files that Claude Code's index points to, by line."""
    if source.path.name != "MEMORY.md":
        return []
    from lorebus.features.imports.note_stores import without_pointers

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
    """Mark an item as another tool's. It cites its lines in the repository, or names its file."""
    draft = item.content
    if not isinstance(draft, Draft):
        return item
    if "session" in source.path.parts[-3:-1] and _origin_of(source) == "vscode-memory":
        return item._replace(content=Skip("It is a note of one session."))
    pointed = dict.fromkeys(str(p) for some in places_in(draft.fact) for p in some[:1] if p.start)
    draft = replace(
        draft, citations=draft.citations or tuple(pointed), origin=draft.origin or "vscode-memory"
    )
    item = item._replace(is_foreign=True, is_personal=not source.inside or not end)
    if source.inside and end and draft.origin != "copilot":
        return item._replace(content=draft, place=str(Place(source.inside, item.line, end)))
    # The rest of its path would tell the team of this machine.
    name = os.fsencode(source.inside or source.path.name).decode(errors="replace")
    return item._replace(content=replace(draft, notes=(*draft.notes, f"Imported from {name}")))


def _files_under(folder: Path) -> list[Path]:
    """List a folder's files, and its links to folders, which are reported and not entered."""
    found: list[Path] = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [each for each in folders if each not in _NEVER_ENTERED]
        links = [each for each in folders if Path(parent, each).is_symlink()]
        found += [Path(parent, each) for each in (*files, *links) if not each.startswith(".")]
        if len(found) > MAX_FOLDER_FILES:
            raise Refused(f"{folder} has over {MAX_FOLDER_FILES:,} files.\nName the store itself.")
    return sorted(found)
