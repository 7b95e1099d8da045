"""Tell where a change touches a memory: in its cited lines, in a name that it holds, or by a glob.

Nothing goes by meaning. Words that merely resemble a change are seldom about it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from lorebus.checkout.anchors.syntax import syntax_of
from lorebus.checkout.generated import has_generated_name
from lorebus.domain.state import INSTRUCTION, Revision
from lorebus.features.review.change import Change, ChangedFile, lines_of
from lorebus.features.review.findings import PlaceChange, Where
from lorebus.language.globs import applies
from lorebus.language.references import Reference, references_in

MAX_READ_FILES = 500
MAX_LINE_CHARS = 1_000

_WORD = re.compile(r"\w+")
# `test` and `HTTP` are in many a line that has nothing to do with a memory which names them.
_COMPOUND = re.compile(r"\w(?:[_.-]|::)\w|[a-z][A-Z]|[A-Z]{2}[a-z]{2}")


class Touches:
    """What one change touches. Its lines are read only if a memory has a name to look for."""

    def __init__(self, change: Change) -> None:
        self._change = change

    def may_concern(self, revision: Revision) -> bool:
        """Tell without verifying whether the change may concern a memory."""
        return self.is_cited(revision) or self.where(revision, ()) is not None

    def is_cited(self, revision: Revision) -> bool:
        """Whether a cited file changed. One that the base lacks may have moved to one that did."""
        cited = {path for each in revision.evidence for path in each.paths}
        change = self._change
        return not (change.touched.isdisjoint(cited) and all(map(change.before.exists, cited)))

    def may_lose_a_name(self, revision: Revision) -> bool:
        """Whether the change takes away a line or a file with one of the memory's names."""
        names = [each.name for each in references_in(revision.fact)]
        gone = [f"/{f.old}/" for f in self._change.files if f.old and f.old != f.new]
        return any(
            any(f"/{name}/" in path for path in gone) or self._removed(_last_part(name))
            for name in names
        ) or (bool(names) and len(self._change.files) > MAX_READ_FILES)

    def where(self, revision: Revision, places: Sequence[PlaceChange]) -> Where | None:
        """Return the first place at which the change touches the memory."""
        # An instruction is its own evidence, and whoever edits it knows what it says.
        cited = () if revision.origin == INSTRUCTION else places
        named = (where for each in references_in(revision.fact) for where in self._naming(each))
        return (
            next(filter(None, (each.touched_at for each in cited)), None)
            or next(named, None)
            or self._covered(revision.paths)
        )

    def line_that_lost(self, name: str, path: str) -> Where:
        return next(
            (each for each in self._removed(_last_part(name)) if each[0] == path), (path, 1)
        )

    def _covered(self, globs: Sequence[str]) -> Where | None:
        paths = (each for each in self._change.paths if globs and each not in self._change.ours)
        return next(((path, 1) for path in paths if applies(globs, path)), None)

    def _naming(self, reference: Reference) -> Iterator[Where]:
        """Yield the changed files that a path means, or the changed code that has an identifier."""
        name = reference.name
        if reference.kind == "path":
            yield from ((path, 1) for path in self._change.paths if path == name)
        elif reference.kind == "identifier" and _COMPOUND.search(name):
            for lines in (self._added_lines, self._removed_lines):
                found = _with_name(lines, name)
                yield from (each for each in found if syntax_of(each[0]).sort != "prose")

    def _removed(self, name: str) -> list[Where]:
        return _with_name(self._removed_lines, name)

    @cached_property
    def _added_lines(self) -> "_LinesByWord":
        change = self._change
        return _by_word(
            (str(file.new), *each) for file in self._files for each in change.added_lines(file)
        )

    @cached_property
    def _removed_lines(self) -> "_LinesByWord":
        """Each is placed at its old number, or at the end of a file that has become shorter."""
        change, lines = self._change, list[tuple[str, int, str]]()
        for file in self._files:
            last = max(len(lines_of(change.after, file.new)), 1)
            path = str(file.new or file.old)
            lines += [(path, min(n, last), line) for n, line in change.removed_lines(file)]
        return _by_word(iter(lines))

    @cached_property
    def _files(self) -> list[ChangedFile]:
        files = (each for each in self._change.files if each.new not in self._change.ours)
        return [f for f in files if not has_generated_name(str(f.new or f.old))][:MAX_READ_FILES]


_LinesByWord = dict[str, list[tuple[str, int, str]]]


def _by_word(lines: Iterator[tuple[str, int, str]]) -> _LinesByWord:
    index = defaultdict(list)
    for each in lines:
        for word in set(_WORD.findall(each[2][:MAX_LINE_CHARS])):
            index[word].append(each)
    return dict(index)


def _last_part(name: str) -> str:
    """Return what stands in the line that defines a name: `total` of `Cart.total`."""
    return "".join(_WORD.findall(name)[-1:])


def _with_name(lines: _LinesByWord, name: str) -> list[Where]:
    candidates = (each for word in _WORD.findall(name)[-1:] for each in lines.get(word, ()))
    whole = rf"(?<!\w){re.escape(name)}(?!\w)"
    return [(path, number) for path, number, text in candidates if re.search(whole, text)]
