"""Tell which stored rules a checkout's instruction files kept, moved, edited or deleted."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

import msgspec

from lorebus.domain.citation import Place
from lorebus.domain.ids import text_key
from lorebus.domain.state import INSTRUCTION, MemoryState, Revision
from lorebus.features.imports.instructions.documents import Documents, Rule, ScopedFile, is_prose

# The share of words that an edit leaves, if the rule has also changed places.
MIN_LIKENESS = 0.5
MAX_COMPARISONS = 250_000


class PlacedRule(msgspec.Struct, frozen=True):
    """A rule, with its file and the files that it applies to."""

    path: str
    rule: Rule
    globs: tuple[str, ...]

    @property
    def key(self) -> str:
        return text_key(self.rule.fact, self.globs)

    @property
    def place(self) -> Place:
        return Place(self.path, self.rule.start, self.rule.end)


class RuleStatus(NamedTuple):
    """What became of a stored rule in this checkout."""

    what: Literal["kept", "moved", "edited", "deleted"]
    memory: MemoryState
    revision: Revision
    # Each place that gives it now.
    written: Sequence[PlacedRule] = ()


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


def _in_force(memory: MemoryState, revision: Revision) -> Revision:
    """Return the revision to serve. A correction by hand overrules a line until that is edited."""
    onwards = memory.revisions[revision.number - 1 :]
    return next((each for each in onwards if not each.retired), revision)


def rules_of(documents: Documents, files: Iterable[ScopedFile]) -> Iterator[PlacedRule]:
    for path, globs in files:
        yield from (PlacedRule(path, rule, globs) for rule in documents.document(path).rules)


def statuses_of_lost(
    documents: Documents,
    lost: Sequence[MemoryState],
    others: Sequence[MemoryState],
    was_here: Callable[[MemoryState], Revision | None],
) -> list[RuleStatus]:
    """Return what became of rules that their files no longer give, if they were ever here."""
    present = _present(documents, lost)
    by_key = defaultdict(list)
    for written in present:
        by_key[written.key].append(written)
    moved, gone = [], []
    for memory in lost:
        if said := next((r for r in reversed(memory.revisions) if r.text_key in by_key), None):
            moved.append(
                RuleStatus("moved", memory, _in_force(memory, said), by_key[said.text_key])
            )
        elif _is_in_sight(documents, memory) and (revision := was_here(memory)):
            gone.append(RuleStatus("deleted", memory, revision))
    edits = _edits(gone, present, [*others, *(each.memory for each in moved)])
    return moved + [edits.get(each.memory.id, each) for each in gone]


def _present(documents: Documents, lost: Sequence[MemoryState]) -> list[PlacedRule]:
    found = documents.with_imports(documents.found())
    files = {each.path: each for each in found if isinstance(each, ScopedFile)}
    for memory in lost:
        for path in sources_of(memory):
            globs = documents.document(path).globs_for(memory.revisions[-1])
            files.setdefault(path, ScopedFile(path, globs))
    return list(rules_of(documents, files.values()))


def _is_in_sight(documents: Documents, memory: MemoryState) -> bool:
    return not any(
        documents.document(path).is_unreadable
        or (not documents.tree.exists(path) and documents.tree.out_of_sight(path))
        for path in sources_of(memory)
    )


def _edits(
    gone: list[RuleStatus], present: list[PlacedRule], others: list[MemoryState]
) -> dict[str, RuleStatus]:
    """Pair deleted rules with new lines. One that any other memory has or had is no edit."""
    owners = {r.text_key: memory for memory in others for r in memory.revisions}
    by_file = defaultdict(list)
    for status in gone:
        for path in sources_of(status.memory):
            by_file[path].append(status)
    edits: dict[str, RuleStatus] = {}
    for path, statuses in by_file.items():
        waiting = [each for each in statuses if each.memory.id not in edits]
        in_file = [each for each in present if each.path == path]
        for status, written in _paired(path, waiting, in_file, owners):
            owners[written.key] = status.memory
            alike = (each for each in present if each.rule.fact == written.rule.fact)
            copies = [each for each in alike if each.key == written.key]
            edits[status.memory.id] = status._replace(what="edited", written=copies)
    return edits


def _paired(
    path: str, gone: list[RuleStatus], present: list[PlacedRule], owners: dict[str, MemoryState]
) -> list[tuple[RuleStatus, PlacedRule]]:
    fresh, new, stayed = [], [], []
    for written in present:
        if owner := owners.get(written.key):
            stayed.append((_line_in(path, owner), owner.id))
        else:
            fresh.append(written)
            new.append(_Position(written.rule.fact, stayed[-1][1] if stayed else None))
    old = []
    for status in gone:
        line = _line_in(path, status.memory)
        above = max((each for each in stayed if each[0] < line), default=(0, None))
        old.append(_Position(status.revision.fact, above[1]))
    return [(gone[i], fresh[j]) for i, j in _likeliest_pairs(old, new).items()]


def _line_in(path: str, memory: MemoryState) -> int:
    """Return the line at which a rule was last recorded."""
    places = (place for revision in reversed(memory.revisions) for place in revision.places)
    return next((place.start or 0 for place in places if place.path == path), 0)


class _Position(NamedTuple):
    fact: str
    # The id of the nearest rule above it that is still as it was.
    follows: str | None


def _likeliest_pairs(old: Sequence[_Position], new: Sequence[_Position]) -> dict[int, int]:
    """Map each old rule that was edited, and not just deleted, to the new one, by index."""
    old = old[: MAX_COMPARISONS // max(len(new), 1)]
    old_words, new_words = list(map(_words, old)), list(map(_words, new))
    candidates = []
    for i, before in enumerate(old):
        for j, after in enumerate(new):
            sizes = len(old_words[i]) + len(new_words[j])
            likeness = 2 * len(old_words[i] & new_words[j]) / max(sizes, 1)
            is_in_place = before.follows == after.follows
            if is_in_place or likeness >= MIN_LIKENESS:
                candidates.append((-likeness, not is_in_place, i, j))
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for *_, i, j in sorted(candidates):
        if i not in pairs and j not in taken:
            pairs[i] = j
            taken.add(j)
    return pairs


def _words(line: _Position) -> set[str]:
    return set(re.findall(r"\w+", line.fact.lower()))
