"""What a checkout's instruction files now say of the rules that were taken from them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

import msgspec

from lorebus.domain.citation import Place
from lorebus.domain.ids import text_key
from lorebus.domain.state import MemoryState, Revision
from lorebus.features.imports.instructions.documents import (
    Documents,
    Rule,
    ScopedFile,
    is_instruction,
    is_prose,
)

# The share of words that an edit leaves, if the rule has also changed places.
MIN_LIKENESS = 0.5
MAX_COMPARISONS = 250_000


# Tell an edited rule from one that was deleted while another was added.


class Line(NamedTuple):
    fact: str
    # The id of the nearest rule above it that is still as it was.
    follows: str | None


def paired(old: Sequence[Line], new: Sequence[Line]) -> dict[int, int]:
    """For each old rule that was edited, the new one, by their positions in these lists."""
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


def _words(line: Line) -> set[str]:
    return set(re.findall(r"\w+", line.fact.lower()))


class PlacedRule(msgspec.Struct, frozen=True):
    """A rule where it stands."""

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
    what: Literal["kept", "moved", "edited", "deleted"]
    memory: MemoryState
    revision: Revision
    # Each place that gives it now.
    written: Sequence[PlacedRule] = ()


def follows_a_file(memory: MemoryState) -> bool:
    return is_instruction(memory.revisions[-1]) and bool(sources_of(memory))


def sources_of(memory: MemoryState) -> list[str]:
    """A set of evidence starts with the rule's own lines."""
    sets = (each for revision in memory.revisions for each in revision.evidence)
    paths = (each.citations[0].path for each in sets)
    return list(dict.fromkeys(path for path in paths if is_prose(path)))


def kept_status(shelf: Documents, memory: MemoryState) -> RuleStatus | None:
    """The newest revision that one of its files gives."""
    documents = [(path, shelf.document(path)) for path in sources_of(memory)]
    for revision in reversed(memory.revisions):
        rules = ((path, document.saying(revision)) for path, document in documents)
        if written := [PlacedRule(path, rule, revision.paths) for path, rule in rules if rule]:
            return RuleStatus("kept", memory, _in_force(memory, revision), written)
    return None


def _in_force(memory: MemoryState, revision: Revision) -> Revision:
    """Whoever corrects a rule by hand overrules its line, until that is edited."""
    onwards = memory.revisions[revision.number - 1 :]
    return next((each for each in onwards if not each.retired), revision)


def rules_of(shelf: Documents, files: Iterable[ScopedFile]) -> Iterator[PlacedRule]:
    for path, globs in files:
        yield from (PlacedRule(path, rule, globs) for rule in shelf.document(path).rules)


def statuses_of_lost(
    shelf: Documents,
    lost: Sequence[MemoryState],
    others: Sequence[MemoryState],
    was_here: Callable[[MemoryState], Revision | None],
) -> list[RuleStatus]:
    """For rules that their files no longer give. One that was never here has no fate."""
    present = _present(shelf, lost)
    by_key = defaultdict(list)
    for written in present:
        by_key[written.key].append(written)
    fates, gone = [], []
    for memory in lost:
        if said := next((r for r in reversed(memory.revisions) if r.text_key in by_key), None):
            fates.append(
                RuleStatus("moved", memory, _in_force(memory, said), by_key[said.text_key])
            )
        elif _is_in_sight(shelf, memory) and (revision := was_here(memory)):
            gone.append(RuleStatus("deleted", memory, revision))
    edits = _edits(gone, present, [*others, *(each.memory for each in fates)])
    return fates + [edits.get(each.memory.id, each) for each in gone]


def _present(shelf: Documents, lost: Sequence[MemoryState]) -> list[PlacedRule]:
    files = {each.path: each for each in shelf.reach(shelf.found()) if isinstance(each, ScopedFile)}
    for memory in lost:
        for path in sources_of(memory):
            globs = shelf.document(path).globs_for(memory.revisions[-1])
            files.setdefault(path, ScopedFile(path, globs))
    return list(rules_of(shelf, files.values()))


def _is_in_sight(shelf: Documents, memory: MemoryState) -> bool:
    return not any(
        shelf.document(path).is_unreadable
        or (not shelf.tree.exists(path) and shelf.tree.out_of_sight(path))
        for path in sources_of(memory)
    )


def _edits(
    gone: list[RuleStatus], present: list[PlacedRule], others: list[MemoryState]
) -> dict[str, RuleStatus]:
    """A line that another memory has, even a forgotten one, is no edit of this one."""
    owners = {r.text_key: memory for memory in others for r in memory.revisions}
    by_file = defaultdict(list)
    for fate in gone:
        for path in sources_of(fate.memory):
            by_file[path].append(fate)
    edits: dict[str, RuleStatus] = {}
    for path, fates in by_file.items():
        waiting = [each for each in fates if each.memory.id not in edits]
        for fate, written in _paired(path, waiting, [w for w in present if w.path == path], owners):
            owners[written.key] = fate.memory
            alike = (each for each in present if each.rule.fact == written.rule.fact)
            twins = [each for each in alike if each.key == written.key]
            edits[fate.memory.id] = fate._replace(what="edited", written=twins)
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
            new.append(Line(written.rule.fact, stayed[-1][1] if stayed else None))
    old = []
    for fate in gone:
        line = _line_in(path, fate.memory)
        above = max((each for each in stayed if each[0] < line), default=(0, None))
        old.append(Line(fate.revision.fact, above[1]))
    return [(gone[i], fresh[j]) for i, j in paired(old, new).items()]


def _line_in(path: str, memory: MemoryState) -> int:
    """As it was last recorded."""
    places = (place for revision in reversed(memory.revisions) for place in revision.places)
    return next((place.start or 0 for place in places if place.path == path), 0)
