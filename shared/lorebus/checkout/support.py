"""The cited lines still stand. Do they show the fact, and which of them show it best?

Judged by the reader from its own working tree, so nothing that a writer claims can get past it.
"""

import textwrap
from collections.abc import Hashable, Sequence

from lorebus.base.lru import Lru
from lorebus.checkout.anchors import File, Located, Span, Tree, is_same_file, shown
from lorebus.domain.citation import Citation, Place
from lorebus.domain.state import INSTRUCTION, Revision
from lorebus.language.support import CitedCode, CosineScorer, doubt, excerpt_lines

MAX_EXCERPTS = 3
MAX_EXCERPT_LINES = 3
MAX_EXCERPT_CHARS = 240
MAX_KEPT_BYTES = 8 * 2**20

# Judgements outlast one operation. Each key names all that its answer depends on.
_judged = Lru[str](MAX_KEPT_BYTES)

Held = tuple[Citation, Located]


class Support:
    def __init__(self, tree: Tree, cosines: CosineScorer) -> None:
        self._tree, self._cosines = tree, cosines

    def doubt(self, revision: Revision, held: Sequence[Held]) -> str:
        """Why the lines do not support the fact; empty if they may."""
        versions = (self._version(each.place) for _, each in held)
        key = (self._tree.root, revision.id, revision.fact, revision.confirmed, *versions)
        if (why := _judged.get(key)) is None:
            why, is_final = self._judge(revision, held)
            if is_final:
                _judged.keep(key, why)
        return why

    def excerpt(self, revision: Revision, place: Place) -> str:
        if revision.origin == INSTRUCTION:  # It would only say the fact again.
            return ""
        key = (revision.fact, self._version(place))
        if (text := _judged.get(key)) is None:
            text = self._excerpt(revision.fact, place)
            _judged.keep(key, text)
        return text

    def _version(self, place: Place) -> Hashable:
        file = self._tree.file(place.path)
        return place, file.checksum if type(file) is File else None

    def _judge(self, revision: Revision, held: Sequence[Held]) -> tuple[str, bool]:
        """Also whether the model, if it was needed, was there to ask."""
        for citation, located in held:
            if self._is_private(citation, located.place):
                return f"git ignores {located.place.path}", True
        # An episode tells of what was, and cites where. The lines need not show it.
        # An instruction is its own evidence.
        if revision.confirmed or revision.kind == "episodic" or revision.origin == INSTRUCTION:
            return "", True
        answers: list[Sequence[float] | None] = []

        def cosines(text: str, others: Sequence[str]) -> Sequence[float] | None:
            answers.append(self._cosines(text, others))
            return answers[-1]

        exhibits = [self._exhibit(located.place) for _, located in held]
        return doubt(revision.subject, revision.fact, exhibits, cosines) or "", None not in answers

    def _is_private(self, citation: Citation, place: Place) -> bool:
        """Asking git takes milliseconds. Whoever knew a file's checksum has seen the file."""
        file, anchor = self._tree.file(place.path), citation.anchor
        is_known = type(file) is File and anchor and is_same_file(file, anchor)
        return type(file) is File and not is_known and self._tree.is_ignored(place.path)

    def _exhibit(self, place: Place) -> CitedCode:
        source = self._tree.source(place)
        if source is None or place.start is None:
            return CitedCode(place.path, source.lines if source else (), None, None)
        span = source.span(place)
        return CitedCode(place.path, source.lines, span.first + 1, span.last + 1)

    def _excerpt(self, fact: str, place: Place) -> str:
        lines = excerpt_lines(fact, self._exhibit(place), MAX_EXCERPT_LINES)
        source = self._tree.source(place)
        if lines is None or source is None:
            return ""
        text = textwrap.dedent(shown(source, Span(lines[0] - 1, lines[1] - 1))).strip()
        return text if len(text) <= MAX_EXCERPT_CHARS else f"{text[: MAX_EXCERPT_CHARS - 1]}…"
