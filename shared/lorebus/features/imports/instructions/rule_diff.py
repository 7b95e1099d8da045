"""Compare stored rules with those that a checkout's files give: kept, moved, edited, gone, new."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from lorebus.checkout.anchors import locate
from lorebus.checkout.anchors.source import grouped
from lorebus.domain.citation import Place
from lorebus.domain.retractions import fingerprint
from lorebus.domain.state import INSTRUCTION, MemoryState, Revision
from lorebus.features.imports.instructions.documents import (
    Documents,
    PlacedRule,
    is_prose,
    normalised,
)

# The share of a rule's own words that an edit leaves. Less will do if nothing else has changed.
MIN_LIKENESS = 0.5
MIN_LIKENESS_ALONE = 0.25
MAX_COMPARISONS = 250_000

# Scripts without spaces are compared by the character.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]|[^\W\u0e00-\u0eff\u3040-\u9fff]+")
_AFTER_A_LEAD = re.compile(r"^|(?<=[:：.!?。！？] )")

Fate = Literal["kept", "moved", "edited", "deleted"]
Line = tuple[str, int]


class RuleStatus(NamedTuple):
    """What became of a stored rule in this checkout."""

    what: Fate
    memory: MemoryState
    revision: Revision
    # Each place that gives it now. For a deleted one, the other rule that has its words.
    written: Sequence[PlacedRule] = ()


class Unwanted(NamedTuple):
    """The rules that are not taken in again."""

    # Those that a person forgot, even if their context reads otherwise now.
    forgotten: Sequence[MemoryState] = ()
    # Those that a later commit than this checkout's has deleted.
    retired: Sequence[MemoryState] = ()
    fingerprints_of_erased: frozenset[str] = frozenset()


def follows_a_file(memory: MemoryState) -> bool:
    last = memory.revisions[-1]
    return last.origin == INSTRUCTION and INSTRUCTION in last.tags and bool(sources_of(memory))


def sources_of(memory: MemoryState) -> list[str]:
    """List the files that gave a rule. Each set of its evidence starts with its own lines."""
    sets = (each for revision in memory.revisions for each in revision.evidence)
    paths = (each.citations[0].path for each in sets)
    return list(dict.fromkeys(path for path in paths if is_prose(path)))


def kept_status(documents: Documents, memory: MemoryState) -> RuleStatus | None:
    """Return the status of the newest revision that one of the rule's files still gives."""
    sources = [(path, documents.document(path)) for path in sources_of(memory)]
    for revision in reversed(memory.revisions):
        rules = ((path, document.rule_for(revision)) for path, document in sources)
        if written := [PlacedRule(path, rule, revision.paths) for path, rule in rules if rule]:
            return RuleStatus("kept", memory, _in_force(memory, revision), written)
    return None


class RuleDiff:
    """The comparison, which is made at once. It reads files.

    `was_here` gives the revision that this checkout once had of a rule that it lacks, if any.
    """

    def __init__(
        self,
        documents: Documents,
        present: Sequence[PlacedRule],
        stored: Sequence[MemoryState],
        unwanted: Unwanted,
        was_here: Callable[[MemoryState], Revision | None],
    ) -> None:
        self._documents, self._unwanted = documents, unwanted
        self._by_words = grouped(_with_parts(present), lambda e: (e.path, normalised(e.rule.text)))
        self._stored = _by_key(stored)
        self._dead = _by_key([*unwanted.retired, *unwanted.forgotten])
        given = {each.key for each in _with_parts(present)}
        lost = [m for m in stored if given.isdisjoint(r.text_key for r in m.revisions)]
        self._gone = {m.id: r for m in lost if self._is_in_sight(m) and (r := was_here(m))}
        self._lines = {m.id: self._lines_of(m) for m in lost if m.id in self._gone}
        self._forgotten = {line: m for m in unwanted.forgotten for line in self._lines_of(m)}
        self._corrected = {n for m in lost if _overruled(m) for n in self._lines.get(m.id, ())}

        rules = list(self._cut(present))
        self._at = {line: each for each in rules for line in _lines(each)}
        # By key, the places of each rule that no memory has. The rest of this takes them out.
        self.new = grouped(rules, lambda each: each.key)
        found = {m.id: status for m in stored if (status := self._by_its_words(m))}
        for status in found.values():
            self.new.pop(status.written[0].key, None)
        gone = [RuleStatus("deleted", m, self._gone[m.id]) for m in lost if m.id in self._gone]
        gone = [self._by_its_lines(each) for each in gone]
        # The places of each unwanted rule, with its memory unless that was erased.
        self.turned_down = [
            (self.new.pop(key), self._dead_memory(places[0]))
            for key, places in list(self.new.items())
            if self._dead_memory(places[0]) or self._is_erased(places[0])
        ]
        edits = self._by_likeness([each for each in gone if not each.written])
        self.statuses = [*found.values(), *(edits.get(each.memory.id, each) for each in gone)]

    def _cut(self, present: Iterable[PlacedRule]) -> Iterator[PlacedRule]:
        """Take a rule in its parts where one of those has a history of its own."""
        for each in present:
            is_known = each.key in self._stored or each.key in self._dead
            if not is_known and any(map(self._has_history, _with_parts(each.parts))):
                yield from self._cut(each.parts)
            else:
                yield each

    def _has_history(self, part: PlacedRule) -> bool:
        is_overruled = self._dead_memory(part) or not self._corrected.isdisjoint(_lines(part))
        return bool(is_overruled) or part.key in self._stored or self._is_erased(part)

    def _dead_memory(self, written: PlacedRule) -> MemoryState | None:
        there = filter(None, map(self._forgotten.get, _lines(written)))
        forgotten = (m for m in there if not self._has_left_its_section(m.revisions[-1], written))
        return self._dead.get(written.key) or next(forgotten, None)

    def _has_left_its_section(self, revision: Revision, written: PlacedRule) -> bool:
        """Tell a move, which makes another rule of the same words, from a renamed heading."""
        if has_heading_of(revision, written.rule.fact):
            return False
        source = self._documents.tree.source(Place(written.path))
        heading = rf"^#+ \W*{re.escape(_nearest_heading(revision))}\W*$"
        return bool(source and re.search(heading, source.text, re.MULTILINE))

    def _is_erased(self, written: PlacedRule) -> bool:
        erased = self._unwanted.fingerprints_of_erased
        return bool(erased) and any(fingerprint(t) in erased for t in endings_of(written.rule.fact))

    def _by_its_words(self, memory: MemoryState) -> RuleStatus | None:
        for revision in reversed(memory.revisions):
            if written := self.new.get(revision.text_key):
                is_kept = any(each.path in sources_of(memory) for each in written)
                what: Fate = "kept" if is_kept else "moved"
                return RuleStatus(what, memory, _in_force(memory, revision), written)
        return None

    def _by_its_lines(self, gone: RuleStatus) -> RuleStatus:
        """Follow a rule whose own lines stand, but have another context or are cut otherwise."""
        there = [self._at[line] for line in self._lines[gone.memory.id] if line in self._at]
        heir = next((each for each in there if each.key in self.new), None)
        if heir is None:
            return gone._replace(written=there[:1])
        line = _overruled(gone.memory)
        if line and has_heading_of(line, heir.rule.fact):
            revision = _in_force(gone.memory, line)
            return RuleStatus("kept", gone.memory, revision, self.new.pop(heir.key))
        return gone._replace(what="edited", written=self.new.pop(heir.key))

    def _by_likeness(self, gone: list[RuleStatus]) -> dict[str, RuleStatus]:
        """Pair each deleted rule with the new one in its file that keeps most of its words."""
        new = grouped((each for places in self.new.values() for each in places), lambda e: e.path)
        lost = grouped(((p, e) for e in gone for p in sources_of(e.memory)), lambda pair: pair[0])
        pairs = []
        for path, statuses in lost.items():
            fresh = [(w, _words(w.rule.context), _words(w.rule.text)) for w in new.get(path, ())]
            least = MIN_LIKENESS_ALONE if len(statuses) == len(fresh) == 1 else MIN_LIKENESS
            for _, status in statuses[: MAX_COMPARISONS // max(len(fresh), 1)]:
                old = _words(status.revision.fact)
                for written, context, own in fresh:
                    if (likeness := _likeness(old - (context - own), own)) >= least:
                        pairs.append((likeness, status, written.key))
        edits: dict[str, RuleStatus] = {}
        for _, status, key in sorted(pairs, key=lambda pair: -pair[0]):
            if status.memory.id not in edits and key in self.new:
                edits[status.memory.id] = status._replace(what="edited", written=self.new.pop(key))
        return edits

    def _lines_of(self, memory: MemoryState) -> list[Line]:
        """List the lines that still are what the rule was read from."""
        revision = _overruled(memory) or self._gone.get(memory.id, memory.revisions[-1])
        cited = (each.citations[0] for each in revision.current_evidence)
        found = (locate(self._documents.tree, each, search=False) for each in cited if each.anchor)
        places = [each.place for each in found if each.status in ("intact", "moved")]
        said = ((path, text) for text in endings_of(revision.fact) for path in sources_of(memory))
        places = places or [w.place for key in said for w in self._by_words.get(key, ())][:1]
        return [(p.path, n) for p in places for n in range(p.start or 1, (p.end or 0) + 1)]

    def _is_in_sight(self, memory: MemoryState) -> bool:
        tree = self._documents.tree
        return not any(
            self._documents.document(path).is_unreadable
            or (not tree.exists(path) and tree.out_of_sight(path))
            for path in sources_of(memory)
        )


def has_heading_of(revision: Revision, fact: str) -> bool:
    return _nearest_heading(revision) in fact


def _nearest_heading(revision: Revision) -> str:
    return re.split(" [/>] ", revision.subject)[-1]


def _overruled(memory: MemoryState) -> Revision | None:
    """Return the revision that came from a line, if a person has corrected it since."""
    line = None
    for revision in reversed(memory.revisions[:-1]):
        if not revision.retired:
            break
        line = revision
    return line


def _in_force(memory: MemoryState, revision: Revision) -> Revision:
    """Return the revision to serve. A correction by hand overrules a line until that is edited."""
    onwards = memory.revisions[revision.number - 1 :]
    return next((each for each in onwards if not each.retired), revision)


def _with_parts(rules: Iterable[PlacedRule]) -> Iterator[PlacedRule]:
    for each in rules:
        yield each
        yield from _with_parts(each.parts)


def _by_key(memories: Iterable[MemoryState]) -> dict[str, MemoryState]:
    return {revision.text_key: each for each in memories for revision in each.revisions}


def _lines(written: PlacedRule) -> Iterator[Line]:
    return ((written.path, n) for n in range(written.rule.start, written.rule.end + 1))


def endings_of(fact: str) -> Iterator[str]:
    """Yield a fact, and what is left of it after each thing that may be context."""
    text = normalised(fact)
    return (text[each.start() :] for each in _AFTER_A_LEAD.finditer(text))


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


def _likeness(one: set[str], other: set[str]) -> float:
    """Weigh words by their length, since the short ones are in any sentence."""
    return 2 * sum(map(len, one & other)) / max(sum(map(len, (*one, *other))), 1)
