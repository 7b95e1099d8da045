"""What one state of the repository shows of one set of citations."""

import re
import textwrap
from collections.abc import Hashable, Sequence

import msgspec

from lorebus.base.lru import Lru
from lorebus.checkout.anchors import (
    File,
    Located,
    Span,
    Tree,
    is_same_file,
    locate_all,
    shared_value,
    shown,
)
from lorebus.checkout.history import History
from lorebus.domain.citation import Citation, Place
from lorebus.domain.state import INSTRUCTION, EvidenceSet, Revision
from lorebus.language.support import CitedCode, CosineScorer, doubt, excerpt_lines

MAX_EXCERPTS = 3
MAX_EXCERPT_LINES = 3
MAX_EXCERPT_CHARS = 240
MAX_KEPT_BYTES = 8 * 2**20

# Judgements outlast one operation. Each key names all that its answer depends on.
_judged = Lru[str](MAX_KEPT_BYTES)

Held = tuple[Citation, Located]


class Examination(msgspec.Struct, frozen=True):
    located: Sequence[Located]
    # Empty if the citations hold.
    why: str = ""

    @property
    def holds(self) -> bool:
        return not self.why

    @property
    def sure(self) -> bool:
        """Whether this can be told to others: it holds, or something is certainly wrong."""
        failing = [each for each in self.located if not each.holds]
        return not failing or any(each.sure for each in failing)

    @property
    def out_of_sight(self) -> bool:
        """Whether all that fails is only left out of this checkout."""
        failing = [each for each in self.located if not each.holds]
        return bool(failing) and all(each.out_of_sight for each in failing)

    @property
    def changed(self) -> bool:
        """Whether the code now says something else, as against having gone."""
        failing = [each for each in self.located if not each.holds]
        return not self.holds and (not failing or any(f.status == "changed" for f in failing))

    @property
    def disagrees(self) -> bool:
        """Whether the places of a sync rule hold different values."""
        return len({each.value for each in self.located} - {None}) > 1

    @property
    def lost(self) -> list[Located]:
        """The places of which nobody can say where they are now."""
        return [each for each in self.located if each.status == "missing" or not each.sure]

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.place.path for each in self.located))


def examine(
    tree: Tree, citations: Sequence[Citation], fact: str, *, search: bool = True
) -> Examination:
    finding = Examination(locate_all(tree, citations, search=search))
    for each in finding.located:
        if not each.holds:
            return Examination(finding.located, f"{each.place}: {each.why or each.status}")
    if finding.located[0].value is None:
        return finding
    return Examination(finding.located, _broken_sync(finding, shared_value(citations), fact))


def _broken_sync(finding: Examination, captured: str | None, fact: str) -> str:
    """A rule is kept while its places agree, unless the fact names the value that they had."""
    if finding.disagrees:
        values = (f"{each.value} in {each.place}" for each in finding.located)
        return f"its places disagree: {', '.join(values)}"
    now = finding.located[0].value
    if captured and captured != now and names_value(fact, captured):
        return f"the fact names {captured}, and its places now say {now}"
    return ""


def value_pattern(value: str) -> re.Pattern[str]:
    """The value alone, or after a `v`, and not as part of a longer one."""
    return re.compile(rf"(?:(?<![\w.])|(?<=\b[vV])){re.escape(value)}(?!\w|\.\d)")


def names_value(fact: str, value: str) -> bool:
    """In any spelling: "version 2" of `v2`, "10MB" of `10`, "v1" of an address that has it."""
    parts = re.findall(r"(?<=/)v\d[\w.]*|(?<=//)[^/:]+|(?<=:)\d+", value) if "://" in value else []
    for part in (value, *parts):
        bare = re.escape(re.sub(r"^[vV](?=\d)", "", part))
        unit = "[a-z]{0,3}" if part.isdigit() else ""
        if re.search(rf"(?:(?<![\w.])|(?<=\bv)){bare}{unit}(?!\w|\.\d)", fact, re.IGNORECASE):
            return True
    return False


# Evidence fails here. Was it ever true here, or does it belong to code that is elsewhere?
#
# Only the first makes a memory stale. The second is an unmerged branch, a checkout that is behind,
# or someone else's uncommitted work, and says nothing against the fact.


def was_true_here(history: History, evidence: EvidenceSet, fact: str) -> bool:
    if history.contains(evidence.default_commit):
        return True
    if not evidence.uncommitted and history.contains(evidence.commit):
        return True
    return (
        _is_out_of_sight(history, evidence.default_commit)
        or _was_reworked_here(history, evidence)
        or any(_holds_at(history, c, evidence, fact) for c in _versions(history, evidence))
    )


def breaking_commit(history: History, evidence: EvidenceSet, fact: str) -> str | None:
    """The commit since which the evidence has failed, if the history shows it."""
    versions = _versions(history, evidence)
    for newer, older in zip([None, *versions], versions, strict=False):
        if _holds_at(history, older, evidence, fact):
            return newer
    return None


def _is_out_of_sight(history: History, default_commit: str | None) -> bool:
    """It held on the default branch, and this clone lacks the history to say where that was."""
    if default_commit is None or history.is_behind(default_commit):
        return False
    return history.is_shallow or not (history.has_remote_refs or history.knows(default_commit))


def _was_reworked_here(history: History, evidence: EvidenceSet) -> bool:
    """It was captured in this very working tree, in a state that no commit of HEAD's keeps."""
    if evidence.checkout != history.checkout.id or history.is_behind(evidence.commit):
        return False
    if evidence.branch == history.branch:
        if history.edits(evidence.paths, since=history.fork_point(evidence.commit)):
            return True
    elif not (evidence.uncommitted and history.contains(evidence.commit)):
        return False
    return not history.is_committed(evidence.paths)


def _versions(history: History, evidence: EvidenceSet) -> list[str]:
    """The states that the cited files had here since the capture, newest first."""
    fork = history.fork_point(evidence.commit)
    return [*history.edits(evidence.paths, since=fork), *([fork] if fork else [])]


def _holds_at(history: History, commit: str, evidence: EvidenceSet, fact: str) -> bool:
    return examine(history.tree(commit), evidence.citations, fact, search=False).holds


# The cited lines still stand. Do they show the fact, and which of them show it best?
#
# Judged by the reader from its own working tree, so nothing that a writer claims can get past it.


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
