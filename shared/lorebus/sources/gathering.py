"""Read the files and folders that an import names."""

import os
from pathlib import Path

from lorebus.errors import Refused
from lorebus.evidence.anchoring import Tree
from lorebus.sources.instructions import PROSE_SUFFIXES, is_instruction_file
from lorebus.sources.results import Item, Skip
from lorebus.sources.shelf import Shelf
from lorebus.sources.stores import Source, items_in, pointers_in
from lorebus.sources.text import Piped, bytes_of

MAX_FOLDER_FILES = 200_000

_SUFFIXES = (*PROSE_SUFFIXES, ".json", ".jsonl", ".zip", ".gz")
_NEVER_ENTERED = (".git", "node_modules")


class Gathering:
    """`shelf` is None outside a repository, where only a user's own memories can be imported."""

    def __init__(self, folder: Path, shelf: Shelf | None) -> None:
        self.items: list[Item] = []
        # From the repository's root.
        self.instruction_files: list[str] = []
        self._folder, self._shelf = folder, shelf
        self._tree: Tree | None = shelf.tree if shelf else None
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
        """Return whether there were any."""
        assert self._shelf
        found = [path for path in self._shelf.found() if path.startswith(folder)]
        ignored = [path for path in self._shelf.ignored() if path.startswith(folder)]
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


def _files_under(folder: Path) -> list[Path]:
    """Links to folders too, which are reported and not entered."""
    found: list[Path] = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [each for each in folders if each not in _NEVER_ENTERED]
        links = [each for each in folders if Path(parent, each).is_symlink()]
        found += [Path(parent, each) for each in (*files, *links) if not each.startswith(".")]
        if len(found) > MAX_FOLDER_FILES:
            raise Refused(f"{folder} has over {MAX_FOLDER_FILES:,} files.\nName the store itself.")
    return sorted(found)
