"""Follow today's lines back through git's patches, and find the values that each was given.

Files that a tool writes are left out: nobody keeps those in step by hand, so no rule cites them.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from lorebus.checkout.anchors import Tree
from lorebus.checkout.anchors.values import NUMBERS
from lorebus.checkout.generated import handwritten
from lorebus.features.review.change import lines_of
from lorebus.features.review.learning.patches import MAX_LINE_CHARS, LineEdit, Swap, template_of

_VERSION = re.compile(r"v\d|\d+\.\d+\.\d|[0-9a-f]{40}$")
# Its lines tell of past releases, and keep their values.
_CHANGELOG = re.compile(
    r"(?:^|/)(?:change(?:log|s)|history|news|release[-_]?notes)(?:\.(?:md|rst|txt|adoc))?$",
    re.IGNORECASE,
)


class LineHistory:
    """One present line, and the values that it was given. Commits count back from 0."""

    def __init__(self, path: str, line: int, text: str) -> None:
        self.path, self.line, self.text = path, line, text
        self.swaps: dict[int, frozenset[Swap]] = {}

    @property
    def values(self) -> list[str]:
        """The values that were swapped in and remain, or the line's numbers if it was rewritten."""
        given = {swap.new for swaps in self.swaps.values() for swap in swaps}
        present = sorted(value for value in given if holds(self.text, value))
        return present or sorted(set(NUMBERS.findall(self.text)))


def line_histories(
    tree: Tree, commits: Sequence[list[LineEdit]], *, least: int
) -> list[LineHistory]:
    """Trace the files that shared a swap in `least` commits, or once with a file that did."""
    shared = [_sharing(edits) for edits in commits]
    counts = Counter(path for sets in shared for path in set().union(*sets))
    likely = (
        each for sets in shared for each in sets if max(map(counts.__getitem__, each)) >= least
    )
    current = (path for path in sorted(set().union(*likely)) if not _CHANGELOG.search(path))
    paths = handwritten(tree, list(current))
    files = {path: _File(path, lines_of(tree, path)) for path in paths}
    for commit, edits in enumerate(commits):
        for edit in edits:
            if file := files.get(edit.path):
                file.undo(edit, commit)
    return [
        history for file in files.values() for history in file.histories.values() if history.swaps
    ]


def _sharing(edits: list[LineEdit]) -> list[set[str]]:
    paths = defaultdict(set)
    for edit in edits:
        for swap in edit.swaps:
            paths[swap].add(edit.path)
    return [found for found in paths.values() if len(found) > 1]


class _File:
    """A file that is taken back in time. Its text tells a line from others of its template."""

    def __init__(self, path: str, lines: list[str]) -> None:
        self.histories: dict[int, LineHistory] = {}
        self._path, self._texts = path, [line.strip() for line in lines]
        self._earlier = dict(enumerate(self._texts))
        self._undone_in: dict[int, int] = {}
        self._by_text: dict[str, list[int]] = defaultdict(list)
        for row, text in self._earlier.items():
            self._by_text[text].append(row)

    def undo(self, edit: LineEdit, commit: int) -> None:
        rows = [row for row in self._candidates(edit) if self._undone_in.get(row) != commit]
        if not rows:
            return
        row = min(rows, key=lambda row: abs(row + 1 - edit.line))
        self._by_text[self._earlier[row]].remove(row)
        self._by_text[edit.old].append(row)
        self._earlier[row], self._undone_in[row] = edit.old, commit
        if edit.swaps:
            history = self.histories.setdefault(
                row, LineHistory(self._path, row + 1, self._texts[row])
            )
            history.swaps[commit] = edit.swaps

    def _candidates(self, edit: LineEdit) -> Iterator[int]:
        """Find the rows that an edit may have written."""
        # A merge or a rewrite breaks the chain of texts. An unambiguous template bridges that.
        if same := self._by_text.get(edit.new):
            yield from same
        elif edit.swaps:
            alike = self._by_template.get(template_of(edit.new), [])
            yield from alike if len({self._texts[row] for row in alike}) == 1 else ()

    @cached_property
    def _by_template(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, text in enumerate(self._texts):
            if len(text) <= MAX_LINE_CHARS and any(map(str.isdigit, text)):
                rows[template_of(text)].append(row)
        return rows


def is_version(value: str) -> bool:
    """Tell a version from other values. `1.5` is none, since it is as often a quantity."""
    return bool(_VERSION.match(value))


def holds(line: str, value: str) -> bool:
    return value in NUMBERS.findall(line) if NUMBERS.fullmatch(value) else value in line
