"""Check a fact against one set of its evidence: where its lines are, and what the edits mean."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

from msgspec.structs import replace

from lorebus.base.lru import Lru
from lorebus.checkout import baseline
from lorebus.checkout.anchors import (
    File,
    Located,
    Tree,
    as_captured,
    cited_text,
    locate_all,
    shared_value,
)
from lorebus.checkout.edits import Weighed, corrected, weigh, with_value
from lorebus.checkout.edits.comparison import MAX_DIFF_LINES
from lorebus.checkout.examination import Examination, examination_of, versions_since
from lorebus.checkout.history import MAX_VERSIONS, History
from lorebus.checkout.lists import with_grown_lists
from lorebus.domain.citation import Citation
from lorebus.domain.state import INSTRUCTION, EvidenceSet, Revision
from lorebus.language.claims import FactWords

# In a longer file, only the cited lines are checked.
MAX_COMPARED_LINES = 10_000
MAX_DIFFS = 2
# The cache sizes its values flatly, so with their diffs they take some four times this.
MAX_KEPT_BYTES = 2**20

# Each key names all that its value depends on.
_weighed = Lru[Weighed](MAX_KEPT_BYTES)
_breaks = Lru[str](MAX_KEPT_BYTES)


def check_fact(
    tree: Tree, history: History, evidence: EvidenceSet, revision: Revision, *, search: bool = True
) -> Examination:
    citations, fact = evidence.citations, revision.fact
    if all(baseline.is_as_captured(tree, history, evidence, each) for each in citations):
        return examination_of([as_captured(tree, each) for each in citations], citations, fact)
    located = locate_all(tree, citations, search=search)
    if revision.origin == INSTRUCTION:
        return examination_of(located, citations, fact)
    if revision.sync:
        located = with_grown_lists(tree, citations, located)
    scale = _Scale(tree, history, evidence, revision)
    weighed = list(map(scale.weigh, citations, located))
    found = examination_of([each.located for each in weighed], citations, fact)
    doubts = (f"{each.located.place}: {each.why}" for each in weighed if each.why)
    if not (why := found.why or next(doubts, "")):
        return found
    if any(tree.is_ignored(each.located.place.path) for each in weighed if each.diff):
        return replace(found, why=why)
    diffs = list(filter(None, map(_diff, citations, weighed)))[:MAX_DIFFS]
    suggestion = _suggestion(fact, citations, found, weighed)
    return replace(found, why=why, diff="\n".join(diffs), suggestion=suggestion)


def breaking_commit(history: History, evidence: EvidenceSet, revision: Revision) -> str | None:
    """Return the commit since which the evidence has failed, if the history shows it."""
    key = history.head, evidence.id, evidence.commit, revision.fact
    if (commit := _breaks.get(key)) is None:
        _breaks.keep(key, commit := _bisected(history, evidence, revision))
    return commit or None


def _bisected(history: History, evidence: EvidenceSet, revision: Revision) -> str:
    def holds_at(commit: str) -> bool:
        return check_fact(history.tree(commit), history, evidence, revision, search=False).holds

    # Past the limit, the last of these is not the parent of the one before it.
    versions = versions_since(history, evidence)[:MAX_VERSIONS]
    if not versions or holds_at(versions[0]):
        return ""
    if holds_at(versions[-1]):
        return versions[bisect_left(versions, True, 1, len(versions) - 1, key=holds_at) - 1]
    # The lines came later than that, as those of a squashed branch do, and halving may miss them.
    return next((newer for newer, older in pairwise(versions) if holds_at(older)), "")


class _Scale:
    """Weighs the edits of each citation of one set."""

    def __init__(
        self, tree: Tree, history: History, evidence: EvidenceSet, revision: Revision
    ) -> None:
        self._tree, self._history, self._evidence = tree, history, evidence
        self._fact = revision.fact
        # An episode tells of what was, and the places of a sync rule are meant to change.
        self._minds_surroundings = revision.kind != "episodic" and not revision.sync

    def weigh(self, citation: Citation, located: Located) -> Weighed:
        tree, evidence = self._tree, self._evidence
        file = tree.file(located.place.path)
        if located.status == "missing" or type(file) is not File or located.as_captured:
            return Weighed(located)
        is_in_place = located.holds and located.place.path == citation.path
        if located.holds and not self._minds_surroundings:
            return Weighed(located)
        if is_in_place and baseline.was_weighed(tree, evidence, citation, self._fact):
            return Weighed(located)
        if is_in_place and baseline.is_as_committed(tree, self._history, evidence, citation):
            return Weighed(located)
        weighed = self._cached(citation, located, file)
        if is_in_place and not weighed.why:
            baseline.note_weighed(tree, evidence, citation, self._fact)
        return weighed

    def _cached(self, citation: Citation, located: Located, file: File) -> Weighed:
        of_fact = self._evidence.id, self._fact, self._minds_surroundings
        before = baseline.version_of(self._tree, self._history, self._evidence, citation)
        now = located.place, located.why, file.stamp, self._tree.exists(citation.path)
        key = of_fact, hash(citation), before, now
        if (weighed := _weighed.get(key)) is None:
            weighed = self._compared(citation, located)
            _weighed.keep(key, replace(weighed, located=replace(weighed.located, tree=None)))
        return replace(weighed, located=replace(weighed.located, tree=self._tree))

    def _compared(self, citation: Citation, located: Located) -> Weighed:
        tree, now = self._tree, self._tree.source(located.place)
        if now is None or now.is_excerpt or len(now.lines) > MAX_COMPARED_LINES:
            return Weighed(located)
        before = baseline.baseline_of(tree, self._history, self._evidence, citation)
        surroundings = before is not None and self._minds_surroundings
        if before is None and not located.holds:
            before = baseline.from_anchor(citation, located, now)
        if before is None or citation.anchor is None or before[0].text == now.text:
            return Weighed(located)
        if len(before[0].lines) > MAX_COMPARED_LINES:
            return Weighed(located)
        return weigh(
            FactWords(self._fact, now.path, citation.anchor.text),
            citation.anchor,
            located,
            before,
            now,
            surroundings=surroundings,
            is_same_file=now.path == citation.path or not tree.exists(citation.path),
        )


def _diff(citation: Citation, weighed: Weighed) -> str:
    """Return the weighed lines, or where the versions could not be compared, the cited ones."""
    located = weighed.located
    if weighed.diff or (located.holds and located.value == shared_value([citation])):
        return weighed.diff
    was, now = cited_text(citation).splitlines(), located.text.splitlines()
    lines = [f"- {line.strip()}" for line in was if line.strip() and line not in now]
    lines += [f"+ {line.strip()}" for line in now if line.strip() and line not in was]
    more = [f"  … and {len(lines) - MAX_DIFF_LINES} more"] if len(lines) > MAX_DIFF_LINES else []
    return "\n".join([str(located.place), *lines[:MAX_DIFF_LINES], *more]) if lines else ""


def _suggestion(
    fact: str, citations: Sequence[Citation], found: Examination, weighed: Sequence[Weighed]
) -> str | None:
    if (old := shared_value(citations)) is not None:
        is_bumped = all(each.holds for each in found.standing) and not found.disagrees
        return with_value(fact, old, str(found.value)) if is_bumped else None
    edited = [each for each in weighed if each.why or not each.located.holds]
    if any(each.replaced is None for each in edited):
        return None
    replaced = {pair for each in edited for pair in each.replaced or ()}
    code = "\n".join(each.code or each.located.text for each in weighed)
    return corrected(fact, replaced, code, " ".join(each.located.place.path for each in weighed))
