"""Two facts side by side: what they share, and what stands in what else's place."""

from dataclasses import dataclass
from functools import cached_property

from lorebus.meaning.relating import english
from lorebus.meaning.relating.clauses import Term
from lorebus.meaning.relating.reading import Reading

# The share of the shorter fact's terms that the other must hold too.
SAME_WORDING = 0.75
MAX_LABEL_AND_VALUE_TERMS = 2


@dataclass
class Pair:
    """Citing the same lines shows one topic, so the wording may then vary more."""

    one: Reading
    other: Reading
    same_lines: bool

    def __post_init__(self) -> None:
        self.only_one = self.one.beyond(self.other)
        self.only_other = self.other.beyond(self.one)
        shorter = min(len(self.one.terms), len(self.other.terms))
        unshared = min(len(self.only_one), len(self.only_other))
        self.same_words = unshared <= shorter * (1 - SAME_WORDING)
        # Among many changed words a label cannot be told from a synonym; among few it can.
        self.few_changed = unshared <= MAX_LABEL_AND_VALUE_TERMS
        self.worded_alike = self.same_lines or self.same_words

    @cached_property
    def shared(self) -> list[tuple[Term, Term]]:
        """The first mention of each shared key, in the first fact's order."""
        one, other = self.one, self.other
        keys = (key for key in one.first if key in other.first)
        return [(one.terms[one.first[key]], other.terms[other.first[key]]) for key in keys]

    @cached_property
    def substitutions(self) -> list[tuple[Term, Term]]:
        """Terms that stand next to the same word, on the same side of it."""
        slots = {slot: new for new in self.only_other for slot in _slots(self.other, new)}
        mine = ((old, slot) for old in self.only_one for slot in _slots(self.one, old))
        return list(dict.fromkeys((old, slots[slot]) for old, slot in mine if slot in slots))

    @property
    def has_opposites(self) -> bool:
        return any(
            english.are_opposite(a.key, b.key) for a in self.only_one for b in self.only_other
        )

    @cached_property
    def traded_places(self) -> bool:
        return self._traded_parts() or self._traded_neighbours()

    def _traded_parts(self) -> bool:
        """As in "A, not B" and "B, not A", or "from A to B" and "from B to A"."""
        flips = {old.negated for old, new in self.shared if old.negated != new.negated}
        links = {(old.link, new.link) for old, new in self.shared if old.link != new.link}
        return len(flips) > 1 or any(old and new and (new, old) in links for old, new in links)

    def _traded_neighbours(self) -> bool:
        """Two runs of terms changed sides, and what lay between them stayed."""
        voices = self.one.passives ^ self.other.passives
        if (self.only_one or self.only_other) and any(old.key in voices for old, _ in self.shared):
            return False
        order = [self.other.first[new.key] for _, new in self.shared]
        ranks = {at: rank for rank, at in enumerate(sorted(order))}
        runs: list[list[int]] = []
        for index, at in enumerate(order):
            if not runs or ranks[at] != ranks[order[index - 1]] + 1:
                runs.append([])
            runs[-1].append(index)
        return any(
            order[left[0]] > order[middle[0]] > order[right[0]] and self._tied(left, middle, right)
            for left, middle, right in zip(runs, runs[1:], runs[2:], strict=False)
        )

    def _tied(self, left: list[int], middle: list[int], right: list[int]) -> bool:
        """Items of a list, and whole clauses, may come in any order."""
        old, new = self.shared[middle[-1]]
        first_old, first_new = self.shared[middle[0]]
        after = old.clause == self.shared[right[0]][0].clause
        after &= new.clause == self.shared[left[0]][1].clause
        before = first_old.clause == self.shared[left[-1]][0].clause
        before &= first_new.clause == self.shared[right[-1]][1].clause
        kept_links = all(
            a.link == b.link != "" for a, b in (self.shared[left[0]], self.shared[right[0]])
        )
        moved_whole = kept_links and self.shared[left[0]][0].link != self.shared[right[0]][0].link
        return (after or before) and not moved_whole


def _slots(reading: Reading, term: Term) -> list[tuple[int, str, bool]]:
    at = reading.terms.index(term)
    sides = (side for side in (-1, 1) if 0 <= at + side < len(reading.terms))
    return [(side, reading.terms[at + side].key, term.kind == "number") for side in sides]


def is_label(reading: Reading, term: Term) -> bool:
    """A subject says what a fact is about, and a scope where it holds. Neither is its value."""
    if term.conditional:
        return term.link != "unless" or term.text not in english.BOOLEANS
    if term.role == "subject":
        return term.statement == 0
    if term.link not in english.SCOPE_LINKS:
        return False
    start = next(each for each in reading.terms if each.phrase == term.phrase)
    verb = verb_of(reading, term)
    placed = verb is not None and _places(reading, verb) and term.link != "for"
    measured = term.kind == "number" and (start is term or term.link == "on")
    return not (placed or start.after_copula or measured)


def _places(reading: Reading, verb: Term) -> bool:
    """ "Logs go in X" places the logs; "Keep functions short in X" is a rule for X."""
    objects = [t for t in reading.terms if t.clause == verb.clause and t.role == "rest"]
    return verb.key in english.PLACING_VERBS and sum(not term.link for term in objects) <= 1


def verb_of(reading: Reading, term: Term) -> Term | None:
    verbs = (each for each in reading.terms if each.role == "verb")
    return next((verb for verb in verbs if verb.clause == term.clause), None)


def about_different_things(pair: Pair) -> bool:
    labels = [labels_among(pair.one, pair.only_one), labels_among(pair.other, pair.only_other)]
    if pair.same_lines:
        places = {term.at: term for term in labels[1]}
        if any(_other_label(pair, old, places[old.at]) for old in labels[0] if old.at in places):
            return True
        labels = [[term for term in side if _is_literal(term)] for side in labels]
    return all(labels) or any({a.link, b.link} == {"in", "outside"} for a, b in pair.shared)


def _other_label(pair: Pair, old: Term, new: Term) -> bool:
    """The same lines may well set a read timeout and a write timeout."""
    if old.conditional or old.clause != 1 or old.link != new.link:
        return False
    lone = min(len(pair.only_one), len(pair.only_other)) == 1
    return not (lone and english.are_opposite(old.key, new.key))


def _is_literal(term: Term) -> bool:
    return term.kind != "word" and term.text not in english.BOOLEANS


def labels_among(reading: Reading, terms: list[Term]) -> list[Term]:
    return [term for term in terms if is_label(reading, term)]
