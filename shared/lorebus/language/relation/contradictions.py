"""Find why two facts cannot both hold: another value, a denial, opposites or swapped roles."""

from lorebus.language.relation import english
from lorebus.language.relation.fact_pairs import (
    FactPair,
    Outline,
    ParsedFact,
    about_different_things,
    has_negator,
    is_label,
    keys_of,
    labels_among,
    verb_of,
)
from lorebus.language.relation.grammar import Term
from lorebus.language.relation.merge_vetoes import same_polarity

MIN_SHARED_TERMS = 2
MIN_DENIED_WORDS = 3

_UNSTRESSED = english.UNIVERSALS | english.MODALS | {"or", "still", "so", english.key_of("because")}


def contradiction(pair: FactPair) -> str:
    """Return why the two facts cannot both hold, or an empty string."""
    if not (pair.one.terms and pair.other.terms):
        return ""
    if not about_different_things(pair):
        for why, holds in (
            ("a different value", changed_value),
            ("one denies the other", one_denies),
            ("opposite words", _opposite_words),
            ("opposite words", _opposite_links),
            ("swapped roles", _swapped_roles),
        ):
            if holds(pair):
                return why
    # This rule does not trust the parser to say what the facts are about.
    return "one denies the other" if flipped_negation(pair) else ""


def _opposite_words(pair: FactPair) -> bool:
    """Whether one word became its opposite. Two reversals cancel: "not on" is "off"."""
    opposed = [
        old.negated == new.negated
        for old, new in pair.substitutions
        if english.are_opposite(old.key, new.key)
    ]
    alone = min(len(pair.only_one), len(pair.only_other)) == 1
    return sum(opposed) == 1 and (alone or pair.worded_alike) and not pair.swapped_places


def _opposite_links(pair: FactPair) -> bool:
    opposed = any(
        old.negated == new.negated and _opposite_order(old.link, new.link)
        for old, new in pair.shared
    )
    return opposed and pair.worded_alike and not (pair.swapped_places or _negated_twice(pair))


def _negated_twice(pair: FactPair) -> bool:
    """Whether two negations cancel out, as "A unless B" is "not A if B"."""
    sides = pair.one.outline, pair.other.outline
    excepting = {any(word.condition == "unless" for word in side) for side in sides}
    return len(excepting) > 1 and same_polarity(*sides)


def _opposite_order(one: str, other: str) -> bool:
    # Inside and outside are two scopes, in which a rule may well differ.
    return one != other and "outside" not in (one, other) and english.are_opposite(one, other)


def _swapped_roles(pair: FactPair) -> bool:
    # "A before B" is "B after A".
    return pair.same_words and pair.swapped_places and not _reversed(pair)


def _reversed(pair: FactPair) -> bool:
    links = [{term.link or term.key for term in each.terms} for each in (pair.one, pair.other)]
    return any(
        english.are_opposite(one, other)
        for one in links[0] - links[1]
        for other in links[1] - links[0]
    )


def changed_value(pair: FactPair) -> bool:
    """Whether the facts give one thing two values."""
    for old, new in pair.substitutions:
        if old.negated or new.negated or not _are_values(pair, old, new):
            continue
        if old.conditional and any(a.negated != b.negated for a, b in pair.shared):
            continue
        if pair.same_lines or _all_else_agrees(pair, old, new):
            return True
    return False


def _are_values(pair: FactPair, old: Term, new: Term) -> bool:
    if pair.same_lines and old.kind == new.kind != "word":
        return True
    if is_label(pair.one, old) or is_label(pair.other, new) or "verb" in (old.role, new.role):
        return False
    if old.kind == "number":
        return True
    verb = verb_of(pair.one, old)
    if old.kind == new.kind == "name":
        return verb is None or verb.key not in english.LISTING_VERBS or old.link == "to"
    placed = verb is not None and verb.key in english.PLACING_VERBS and old.link == "in"
    chosen = verb is None or verb.key in english.CHOOSING_VERBS or old.link == "as" or placed
    alone = len(pair.only_one) == len(pair.only_other) == 1
    return alone and old.link == new.link and (chosen or pair.same_lines)


def _all_else_agrees(pair: FactPair, old: Term, new: Term) -> bool:
    """Whether only the value differs. Two differences are two things with a value each."""
    rest = [
        [term for term in terms if term.clause == value.clause and term is not value]
        for terms, value in ((pair.only_one, old), (pair.only_other, new))
    ]
    if labels_among(pair.one, rest[0]) or labels_among(pair.other, rest[1]):
        return False
    only_words = all(term.kind == "word" for side in rest for term in side)
    return not all(rest) or (old.kind == "number" and only_words and pair.same_words)


def one_denies(pair: FactPair) -> bool:
    """Whether a clause of one fact is a clause of the other, but for a negation."""
    if not pair.worded_alike or _has_exception(pair.only_one + pair.only_other):
        return False
    denied = _denies(pair.one, pair.other) or _denies(pair.other, pair.one)
    return denied and _same_conditions(pair) and not pair.has_opposites


def _has_exception(terms: list[Term]) -> bool:
    """Whether a term is "only": "only if X" and "not unless X" agree despite the negation."""
    return any(term.key == english.ONLY for term in terms)


def _denies(denier: ParsedFact, other: ParsedFact) -> bool:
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


def _same_conditions(pair: FactPair) -> bool:
    """Whether both hold under one condition. A rule and its exception do not conflict."""
    links = [
        {term.link for term in fact.terms if term.conditional} for fact in (pair.one, pair.other)
    ]
    flipped = any(a.conditional and a.negated != b.negated for a, b in pair.shared)
    return not flipped and (links[0] == links[1] or not all(links))


def flipped_negation(pair: FactPair) -> bool:
    """Whether one fact has only words of the other, but a shared word is negated in just one."""
    if not has_negator(pair.one.tokens + pair.other.tokens):
        return False
    one, other = pair.one.outline, pair.other.outline
    short, long = sorted((one, other), key=len)
    keys = keys_of(short) - english.LIGHT - {"or"}
    if len(keys) < MIN_DENIED_WORDS or not keys <= keys_of(long):
        return False
    denied = [{w.key for w in side if w.negated and not w.condition} for side in (short, long)]
    denied = [side & keys_of(short) & keys_of(long) for side in denied]
    flipped = denied[0] < denied[1] or denied[1] < denied[0]
    limited = english.ONLY in keys_of(short) or _conditions(short) - _conditions(long)
    return flipped and not limited and not same_polarity(one, other)


def _conditions(words: Outline) -> set[str]:
    return {word.condition for word in words if word.condition}
