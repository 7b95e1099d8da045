"""The instruction files of one checkout. Each is parsed once for each time that it changes."""

import hashlib
import os
import posixpath
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from lorebus.domain.ids import derived_id
from lorebus.evidence.anchoring import File, Tree
from lorebus.evidence.git import ask_git
from lorebus.sources.caching import keep, kept
from lorebus.sources.instructions import (
    Document,
    document_of,
    governed_folder,
    is_instruction_file,
    is_prose,
)
from lorebus.version import build

_RULE_FOLDERS = (".claude/", ".cursor/", ".github/", "/rules/", "/instructions/")
_IN_RULE_FOLDERS = ("*", "rules/**/*", "instructions/**/*")


class Reached(NamedTuple):
    path: str
    globs: tuple[str, ...]


class Unfollowed(NamedTuple):
    path: str
    line: int | None
    why: str


class _Cached(msgspec.Struct, frozen=True):
    key: str
    document: Document


class Shelf:
    """Like its tree, it serves one operation."""

    def __init__(self, tree: Tree, cache: Path) -> None:
        self.tree, self._cache = tree, cache
        self._documents: dict[str, Document] = {}

    def document(self, path: str) -> Document:
        """One that is not there has no rules."""
        if path not in self._documents:
            self._documents[path] = self._read(path)
        return self._documents[path]

    def found(self) -> list[str]:
        """The nearest to the root first."""
        paths = (p for p in self.tree.paths if is_prose(p))
        there = (p for p in paths if is_instruction_file(p) and os.path.lexists(self.tree.root / p))
        return sorted(there, key=lambda path: (path.count("/"), path))

    def ignored(self) -> Iterator[str]:
        """Those that lie in sight. An ignored folder such as node_modules is not entered."""
        root = self.tree.root
        listed = ask_git(root, "ls-files", "-zoi", "--exclude-standard", "--directory") or ""
        paths = set(listed.split("\0"))
        for folder in [path for path in paths if path.endswith(_RULE_FOLDERS)]:
            inside = (p for glob in _IN_RULE_FOLDERS for p in (root / folder).glob(glob))
            paths |= {path.relative_to(root).as_posix() for path in inside}
        named = (p for p in paths if is_instruction_file(p.replace("CLAUDE.local", "CLAUDE")))
        return (path for path in sorted(named) if self.tree.is_ignored(path))

    def reach(self, starts: Iterable[str], *, imports: bool = True) -> list[Reached | Unfollowed]:
        """These files and those that they link to or import, each once."""
        found: list[Reached | Unfollowed] = []
        seen: set[str] = set()
        for start in starts:
            folder = governed_folder(start)
            pending = deque([Reached(start, (f"{folder}**",) if folder else ())])
            while pending:
                path, globs = pending.popleft()
                real = self._real(path)
                if real is None:
                    found.append(Unfollowed(path, None, "It links out of the repository."))
                elif not self.tree.exists(real):
                    found.append(Unfollowed(path, None, "It links to nothing."))
                elif real not in seen:
                    seen.add(real)
                    own = self.document(real).globs
                    found.append(here := Reached(real, globs if own is None else own))
                    imported = list(self._imported(here)) if imports else []
                    pending += (each for each in imported if isinstance(each, Reached))
                    found += (each for each in imported if isinstance(each, Unfollowed))
        return found

    def _imported(self, importer: Reached) -> Iterator[Reached | Unfollowed]:
        for line, written in self.document(importer.path).imports:
            if is_prose(written):
                near = posixpath.join(posixpath.dirname(importer.path), written)
                paths = [posixpath.normpath(each) for each in (near, written)]
                path = next(filter(self.tree.exists, paths), paths[0])
                if why := self._why_not(written, path):
                    yield Unfollowed(importer.path, line, f"@{written} {why}.")
                else:
                    yield Reached(path, importer.globs)

    def _why_not(self, written: str, path: str) -> str:
        if written.startswith(("~", "/")) or self._real(path) is None:
            return "lies outside the repository, so it was not read"
        if not self.tree.exists(path):
            return "does not exist"
        return "is ignored by git, so it was not read" if self.tree.is_ignored(path) else ""

    def _real(self, path: str) -> str | None:
        root, real = self.tree.root.resolve(), Path(os.path.realpath(self.tree.root / path))
        return real.relative_to(root).as_posix() if real.is_relative_to(root) else None

    def _read(self, path: str) -> Document:
        if not (is_prose(path) and self.tree.exists(path)):
            return Document()
        file = self.tree.file(path)
        if not isinstance(file, File):
            return Document(faults=((None, f"The file {file.value}. Check it."),))
        key = f"{build()} {hashlib.sha256(file.data).hexdigest()}"
        cached = kept(self._cache / derived_id(path), _Cached)
        if cached is None or cached.key != key:
            cached = _Cached(key, document_of(path, file.data))
            keep(self._cache / derived_id(path), cached)
        return cached.document
