"""Weigh an edit of one file against a fact, with no disk and no git."""

from pathlib import Path
from textwrap import dedent

from lorebus.checkout.anchors import Tree, capture, locate
from lorebus.checkout.anchors.disk import NoData
from lorebus.checkout.anchors.tree import SearchBudget
from lorebus.checkout.edits import corrected, weigh
from lorebus.language.claims import FactWords
from tests.checkout.anchors.sandbox import place


class OneFile(Tree):
    def __init__(self, path, text):
        super().__init__(Path(), SearchBudget(None), None)
        self._only = {path: text.encode()}

    def exists(self, path):
        return path in self._only

    def read(self, path, max_bytes):
        return self._only.get(path, NoData.ABSENT)

    def entries(self, folder):
        return None

    def list_paths(self):
        return list(self._only)


def weighed(fact, cited, text, *edits):
    """`edits` are old and new texts in turn."""
    cited, text = place(cited), dedent(text)
    edited = text
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in edited
        edited = edited.replace(old, new)
    before, after = OneFile(cited.path, text), OneFile(cited.path, edited)
    (citation,) = capture(before, [cited])
    located, source = locate(after, citation), before.source(cited)
    if located.status == "missing":
        return None
    return weigh(
        FactWords(fact, cited.path, citation.anchor.text),
        citation.anchor,
        located,
        (source, source.span(cited)),
        after.source(cited),
        surroundings=True,
        is_same_file=True,
    )


def holds(*case):
    found = weighed(*case)
    return bool(found and found.located.holds and not found.why)


def suggestion(fact, *case):
    found = weighed(fact, *case)
    is_proved = found and found.replaced is not None
    return corrected(fact, set(found.replaced), found.code, case[0]) if is_proved else None
