"""Follow the lines that exist now back through the commits that edited them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from lorebus.changes.change import lines_of
from lorebus.changes.learning.diffs import MAX_LINE_CHARS, Edit
from lorebus.changes.learning.generated import handwritten
from lorebus.changes.learning.swaps import Swap, frame_of, holds
from lorebus.evidence.anchoring import Tree
from lorebus.evidence.anchoring.values import NUMBERS


class Trail:
    """One present line, and the values that it was given. Commits count back from 0."""

    def __init__(self, path: str, line: int, text: str) -> None:
        self.path, self.line, self.text = path, line, text
        self.swaps: dict[int, frozenset[Swap]] = {}

    @property
    def values(self) -> list[str]:
        """What was swapped in and still stands; if the line was written anew since, its numbers."""
        given = {swap.new for swaps in self.swaps.values() for swap in swaps}
        standing = sorted(value for value in given if holds(self.text, value))
        return standing or sorted(set(NUMBERS.findall(self.text)))


def trails_of(root: Path, tree: Tree, commits: Sequence[list[Edit]], *, least: int) -> list[Trail]:
    """Only in files that shared a swap in `least` commits, or once with a file that did."""
    shared = [_sharing(edits) for edits in commits]
    counts = Counter(path for sets in shared for path in set().union(*sets))
    likely = (
        each for sets in shared for each in sets if max(map(counts.__getitem__, each)) >= least
    )
    paths = handwritten(root, tree, sorted(set().union(*likely)))
    files = {path: _File(path, lines_of(tree, path)) for path in paths}
    for commit, edits in enumerate(commits):
        for edit in edits:
            if file := files.get(edit.path):
                file.undo(edit, commit)
    return [trail for file in files.values() for trail in file.trails.values() if trail.swaps]


def _sharing(edits: list[Edit]) -> list[set[str]]:
    paths = defaultdict(set)
    for edit in edits:
        for swap in edit.swaps:
            paths[swap].add(edit.path)
    return [found for found in paths.values() if len(found) > 1]


class _File:
    """A file that is taken back in time. Its text tells a line from others of the same frame."""

    def __init__(self, path: str, lines: list[str]) -> None:
        self.trails: dict[int, Trail] = {}
        self._path, self._texts = path, [line.strip() for line in lines]
        self._earlier = dict(enumerate(self._texts))
        self._undone_in: dict[int, int] = {}
        self._by_text: dict[str, list[int]] = defaultdict(list)
        for row, text in self._earlier.items():
            self._by_text[text].append(row)

    def undo(self, edit: Edit, commit: int) -> None:
        rows = [row for row in self._candidates(edit) if self._undone_in.get(row) != commit]
        if not rows:
            return
        row = min(rows, key=lambda row: abs(row + 1 - edit.line))
        self._by_text[self._earlier[row]].remove(row)
        self._by_text[edit.old].append(row)
        self._earlier[row], self._undone_in[row] = edit.old, commit
        if edit.swaps:
            trail = self.trails.setdefault(row, Trail(self._path, row + 1, self._texts[row]))
            trail.swaps[commit] = edit.swaps

    def _candidates(self, edit: Edit) -> Iterator[int]:
        """A merge or a rewrite breaks the chain of texts. A frame bridges that, if it is plain."""
        if same := self._by_text.get(edit.new):
            yield from same
        elif edit.swaps:
            alike = self._by_frame.get(frame_of(edit.new), [])
            yield from alike if len({self._texts[row] for row in alike}) == 1 else ()

    @cached_property
    def _by_frame(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, text in enumerate(self._texts):
            if len(text) <= MAX_LINE_CHARS and any(map(str.isdigit, text)):
                rows[frame_of(text)].append(row)
        return rows
