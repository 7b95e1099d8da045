"""Tell that two learnt rules are one, as when two members each learnt it at another commit.

They are told apart by their places in one state of the repository, and never by their words.
"""

from collections.abc import Iterable
from functools import cached_property

from lorebus.base.text import pattern
from lorebus.checkout.anchors import Tree, locate_all
from lorebus.domain.citation import Place
from lorebus.domain.state import LEARNT, LIST, MemoryState

_WORD = pattern(r"\b[^\W\d]+\b")


class LocatedRule:
    """A learnt rule, with its places in a tree. They are looked for only when it matters."""

    def __init__(self, memory: MemoryState, tree: Tree) -> None:
        self.memory, self._tree = memory, tree
        revision = memory.revisions[-1]
        self._citations = revision.current_evidence[-1].citations
        self._paths = {each.path for each in self._citations}
        self._is_list = LIST in revision.tags

    def is_same(self, other: "LocatedRule") -> bool:
        """Whether both are about one list's files, or one value in two of the same lines."""
        if self._is_list or other._is_list:
            return (self._is_list, self._paths) == (other._is_list, other._paths)
        return bool(self._words & other._words) and len(self._values & other._values) > 1

    @cached_property
    def _words(self) -> set[tuple[str, ...]]:
        """Each place's file and words, without its digits. Rules that share none are not one."""
        texts = ((each.path, each.anchor.text) for each in self._citations if each.anchor)
        return {(path, *_WORD.findall(text)) for path, text in texts}

    @cached_property
    def _values(self) -> set[tuple[Place, str]]:
        located = locate_all(self._tree, self._citations, search=False)
        return {(each.place, each.value) for each in located if each.value is not None}


def located_rules(memories: Iterable[MemoryState], tree: Tree) -> list[LocatedRule]:
    """Return the learnt rules among some memories, the earliest in the log first."""
    learnt = (each for each in memories if LEARNT in each.revisions[0].tags)
    kept = (each for each in learnt if not each.merged_into and each.revisions[-1].current_evidence)
    return [LocatedRule(each, tree) for each in sorted(kept, key=lambda each: each.ordinal)]
