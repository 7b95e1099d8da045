"""The files of one commit, read through git. What the clone lacks is never fetched."""

import posixpath
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from lorebus.checkout.anchors.disk import NoData, is_plain_path
from lorebus.checkout.anchors.syntax import stem_of, syntax_of
from lorebus.checkout.anchors.tree import SearchBudget, Tree, paths_in
from lorebus.checkout.git import OFFLINE, run_git

MAX_LINK_HOPS = 8
BLOBS_A_BATCH = 500
# Listing a commit costs as much as its tree is large, so the first few files are asked for singly.
LOOKUPS_BEFORE_LISTING = 8

_FOLDER, _LINK, _SUBMODULE = "040000", "120000", "160000"


class _Entry(NamedTuple):
    mode: str
    blob: str


class CommitTree(Tree):
    def __init__(self, root: Path, commit: str) -> None:
        super().__init__(root, SearchBudget(None), None)
        self.commit = commit
        self._blobs: dict[str, bytes] = {}
        self._loaded: set[str] = set()
        self._looked_up: dict[str, _Entry | None] = {}
        self._is_in_clone = True

    def exists(self, path: str) -> bool:
        return self._entry(path) is not None

    def read(self, path: str, max_bytes: int) -> bytes | NoData:
        for _ in range(MAX_LINK_HOPS):
            data = self._read_entry(path)
            if isinstance(data, NoData):
                return data
            if (entry := self._entry(path)) and entry.mode != _LINK:
                return NoData.TOO_LARGE if len(data) > max_bytes else data
            target = posixpath.join(posixpath.dirname(path), data.decode(errors="replace"))
            path = posixpath.normpath(target)
        return NoData.FORBIDDEN

    def read_regular(self, paths: list[str]) -> list[bytes | NoData]:
        """Read many files with few processes. No link is followed."""
        entries = [self._entries.get(path) for path in paths]
        blobs = [e.blob if e and e.mode not in (_LINK, _SUBMODULE) else "" for e in entries]
        for first in range(0, len(blobs), BLOBS_A_BATCH):
            self._load(list(filter(None, blobs[first : first + BLOBS_A_BATCH])))
        return [self._blobs.get(b, NoData.UNREADABLE) if b else NoData.SPECIAL for b in blobs]

    def entries(self, folder: str) -> list[str] | None:
        return list(self.names_under(folder)) or None

    def list_paths(self) -> list[str]:
        return sorted(self._entries)

    def out_of_sight(self, path: str) -> str:
        has_submodules = self.exists(".gitmodules")
        if not self._is_in_clone:
            return "the commit is not in this clone"
        if not has_submodules:
            return ""
        inner = (name for name, entry in self._entries.items() if entry.mode == _SUBMODULE)
        return "in a submodule" if any(f"{path}/".startswith(f"{s}/") for s in inner) else ""

    def mentioning(self, words: list[str], like: str, *, spare: int = 0) -> Iterator[str]:
        self._load_related(syntax_of(like).family, stem_of(like))
        return super().mentioning(words, like, spare=spare)

    def _load_related(self, family: str, stem: str) -> None:
        """Read the files of a language or a name with one process for many, not one each."""
        if family in self._loaded:
            return
        self._loaded.add(family)
        self.read_ahead(
            p for p in self.paths if syntax_of(p).family == family or stem_of(p) == stem
        )

    def read_ahead(self, paths: Iterable[str]) -> None:
        entries = filter(None, map(self._entries.get, paths))
        blobs = [e.blob for e in entries if e.mode != _SUBMODULE and e.blob not in self._blobs]
        for first in range(0, len(blobs), BLOBS_A_BATCH):
            self._load(blobs[first : first + BLOBS_A_BATCH])

    def _read_entry(self, path: str) -> bytes | NoData:
        if not is_plain_path(path):
            return NoData.FORBIDDEN
        entry = self._entry(path)
        if entry is None or entry.mode in (_FOLDER, _SUBMODULE):
            return NoData.FOLDER if entry and entry.mode == _FOLDER else NoData.ABSENT
        if entry.blob not in self._blobs:
            self._load([entry.blob])
        return self._blobs.get(entry.blob, NoData.UNREADABLE)

    def _load(self, blobs: list[str]) -> None:
        wanted = "".join(f"{blob}\n" for blob in blobs).encode()
        output = run_git(self.root, *OFFLINE, "cat-file", "--batch", stdin=wanted).stdout
        at = 0
        while (end := output.find(b"\n", at)) >= 0:
            header, at = output[at:end].split(), end + 1
            if len(header) == 3:
                self._blobs[header[0].decode()] = output[at : at + int(header[2])]
                at += int(header[2]) + 1

    def _entry(self, path: str) -> _Entry | None:
        if not is_plain_path(path):
            return None
        if "_entries" in vars(self) or len(self._looked_up) > LOOKUPS_BEFORE_LISTING:
            return self._entries.get(path) or (_Entry(_FOLDER, "") if self.entries(path) else None)
        if path not in self._looked_up:
            self._looked_up[path] = self._list(self.commit, "--", path).get(path)
        return self._looked_up[path]

    @cached_property
    def _entries(self) -> dict[str, _Entry]:
        return self._list("-r", self.commit)

    def _list(self, *args: str) -> dict[str, _Entry]:
        listing = None
        if self.commit.isprintable() and not self.commit.startswith("-"):
            command = (*OFFLINE, "--literal-pathspecs", "ls-tree", "-z", "--full-tree")
            listing = self.budget.git(self.root, *command, *args)
        self._is_in_clone = listing is not None
        rows = (row.partition("\t") for row in paths_in(listing))
        return {path: _Entry(head.split()[0], head.split()[2]) for head, _, path in rows}
