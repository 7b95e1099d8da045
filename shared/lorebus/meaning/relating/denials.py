"""Whether one fact denies what the other says."""

from lorebus.meaning.relating import english
from lorebus.meaning.relating.clauses import Term
from lorebus.meaning.relating.pairing import Pair
from lorebus.meaning.relating.reading import Reading

MIN_SHARED_TERMS = 2

_UNSTRESSED = english.UNIVERSALS | english.MODALS | {"or", "still", "so", english.key_of("because")}


def one_denies(pair: Pair) -> bool:
    """A clause of one fact is a clause of the other, but for a negation."""
    if not pair.worded_alike or _has_exception(pair.only_one + pair.only_other):
        return False
    denied = _denies(pair.one, pair.other) or _denies(pair.other, pair.one)
    return denied and _same_conditions(pair) and not pair.has_opposites


def _has_exception(terms: list[Term]) -> bool:
    """ "Only if X" and "not unless X" agree, though one holds a negation."""
    return any(term.key == english.ONLY for term in terms)


def _denies(denier: Reading, other: Reading) -> bool:
    denials = [c for c in denier.clauses if any(t.negated and not t.conditional for t in c)]
    return any(_denies_clause(one, two) for one in denials for two in other.clauses)


def _denies_clause(denial: list[Term], clause: list[Term]) -> bool:
    denied = {term.key for term in denial if term.negated}
    affirmed = {term.key for term in clause if not term.negated and not term.conditional}
    heads = [term.key for term in denial if term.negated and term.key not in _UNSTRESSED][:1]
    head_affirmed = bool(affirmed.intersection(heads))
    if not head_affirmed or any(term.negated and term.key in denied for term in clause):
        return False
    one, two = ({term.key for term in each} - _UNSTRESSED for each in (denial, clause))
    if len(one & two) < min(MIN_SHARED_TERMS, max(len(one), len(two))):
        return False
    # With a word of its own on each side, they may speak of different things.
    return one <= two or two <= one


def _same_conditions(pair: Pair) -> bool:
    """A rule and its exception differ in a negation too."""
    links = [
        {term.link for term in reading.terms if term.conditional}
        for reading in (pair.one, pair.other)
    ]
    flipped = any(a.conditional and a.negated != b.negated for a, b in pair.shared)
    return not flipped and (links[0] == links[1] or not all(links))
