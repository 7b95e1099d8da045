"""A first verifier, which follows exact lines within their file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Protocol

import msgspec

from lorebus.domain.anchor import Anchor
from lorebus.domain.citation import Citation, Place
from lorebus.errors import Refused
from lorebus.evidence.git import ask_git


class Tree(Protocol):
    def exists(self, path: str) -> bool: ...
    def lines(self, path: str) -> list[str]: ...


class WorkTree:
    def __init__(
        self, root: Path, *, search_seconds: float | None = None, memo: Path | None = None
    ) -> None:
        self.root = root.resolve()

    def exists(self, path: str) -> bool:
        full = (self.root / path).resolve()
        return full.is_relative_to(self.root) and full.exists()

    def ending_with(self, suffix: str) -> Sequence[str]:
        listed = ask_git(self.root, "ls-files", "-zco", "--exclude-standard") or ""
        return [path for path in listed.split("\0") if path.endswith("/" + suffix)]

    def lines(self, path: str) -> list[str]:
        if not self.exists(path) or not (self.root / path).is_file():
            return []
        return (self.root / path).read_bytes().decode(errors="replace").split("\n")


class CommitTree:
    def __init__(self, root: Path, commit: str) -> None:
        self.root, self.commit = root, commit

    def exists(self, path: str) -> bool:
        return ask_git(self.root, "cat-file", "-e", f"{self.commit}:{path}") is not None

    def lines(self, path: str) -> list[str]:
        return (ask_git(self.root, "show", f"{self.commit}:{path}") or "").split("\n")


class Located(msgspec.Struct, frozen=True, kw_only=True):
    place: Place
    status: Literal["intact", "moved", "changed", "missing"]
    holds: bool
    sure: bool = True
    why: str = ""
    text: str = ""
    value: str | None = None


def capture(tree: Tree, places: Sequence[Place], *, sync: bool = False) -> tuple[Citation, ...]:
    return tuple(_capture(tree, place) for place in places)


def _capture(tree: Tree, place: Place) -> Citation:
    if not tree.exists(place.path):
        raise Refused(f"{place.path} does not exist.\nCite a path from the repository's root.")
    if place.start is None:
        return Citation(place.path, anchor=Anchor())
    end = place.end or place.start
    text = "\n".join(tree.lines(place.path)[place.start - 1 : end])
    if not text.strip():
        raise Refused(f"{place} holds no code.\nCite the lines that show the fact.")
    return Citation(place.path, place.start, end, Anchor(text=text))


def locate(tree: Tree, citation: Citation, *, search: bool = True) -> Located:
    old = Place(citation.path, citation.start, citation.end)
    if not tree.exists(old.path):
        return Located(place=old, status="missing", holds=False, why="file is gone")
    if old.start is None:
        return Located(place=old, status="intact", holds=True)
    text, lines = cited_text(citation), tree.lines(old.path)
    wanted = text.split("\n")
    for at in (old.start - 1, *range(len(lines))):
        if lines[at : at + len(wanted)] == wanted:
            now = Place(old.path, at + 1, at + len(wanted))
            return Located(
                place=now, status="intact" if now == old else "moved", holds=True, text=text
            )
    return Located(place=old, status="changed", holds=False, why="edited")


def locate_all(tree: Tree, citations: Sequence[Citation], *, search: bool = True) -> list[Located]:
    return [locate(tree, citation, search=search) for citation in citations]


def cited_text(citation: Citation) -> str:
    return citation.anchor.text if citation.anchor else ""


def shared_value(citations: Sequence[Citation]) -> str | None:
    return None
