"""Whether two facts about the same thing cannot both hold, and why."""

from collections.abc import Callable

from lorebus.meaning.relating import edits, english
from lorebus.meaning.relating.denials import one_denies
from lorebus.meaning.relating.pairing import Pair, about_different_things
from lorebus.meaning.relating.shifts import same_polarity
from lorebus.meaning.relating.values import changed_value

_Rules = tuple[tuple[str, Callable[[Pair], bool]], ...]


def clash(pair: Pair) -> str:
    """The reason, or nothing."""
    if not (pair.one.terms and pair.other.terms):
        return ""
    rules = _FLAT_RULES if about_different_things(pair) else _PARSED_RULES + _FLAT_RULES
    return next((why for why, holds in rules if holds(pair)), "")


def _opposite_words(pair: Pair) -> bool:
    """Two reversals cancel out: "not enabled" is "disabled"."""
    opposed = [
        old.negated == new.negated
        for old, new in pair.substitutions
        if english.are_opposite(old.key, new.key)
    ]
    alone = min(len(pair.only_one), len(pair.only_other)) == 1
    return sum(opposed) == 1 and (alone or pair.worded_alike) and not pair.traded_places


def _reversal(pair: Pair) -> bool:
    turned = [
        any(t.key in english.REVERSALS for t in side) for side in (pair.only_one, pair.only_other)
    ]
    negated = any(term.negated for term in pair.one.terms + pair.other.terms)
    return sum(turned) == 1 and not negated and not (pair.only_one and pair.only_other)


def _opposite_links(pair: Pair) -> bool:
    opposed = any(
        old.negated == new.negated and _opposite_order(old.link, new.link)
        for old, new in pair.shared
    )
    return opposed and pair.worded_alike and not (pair.traded_places or _turned_twice(pair))


def _turned_twice(pair: Pair) -> bool:
    """ "A unless B" is "not A if B"."""
    sides = pair.one.outline, pair.other.outline
    excepting = {any(word.condition == "unless" for word in side) for side in sides}
    return len(excepting) > 1 and same_polarity(*sides)


def _opposite_order(one: str, other: str) -> bool:
    # Inside and outside are two scopes, in which a rule may well differ.
    return one != other and "outside" not in (one, other) and english.are_opposite(one, other)


def _only_against_all(pair: Pair) -> bool:
    keys = {term.key for term in pair.only_one}, {term.key for term in pair.only_other}
    opposed = any(english.ONLY in a and b & english.UNIVERSALS for a, b in (keys, keys[::-1]))
    negated = any(term.negated for term in pair.one.terms + pair.other.terms)
    return opposed and not negated and pair.worded_alike


def _swapped_roles(pair: Pair) -> bool:
    # "A before B" is "B after A".
    return pair.same_words and pair.traded_places and not _reversed(pair)


def _reversed(pair: Pair) -> bool:
    links = [{term.link or term.key for term in each.terms} for each in (pair.one, pair.other)]
    return any(
        english.are_opposite(one, other)
        for one in links[0] - links[1]
        for other in links[1] - links[0]
    )


_PARSED_RULES: _Rules = (
    ("a different value", changed_value),
    ("one denies the other", one_denies),
    ("opposite words", _opposite_words),
    ("opposite words", _opposite_links),
    ("opposite words", _reversal),
    ("one limits what the other says of all", _only_against_all),
    ("swapped roles", _swapped_roles),
)
# These do not trust the parser to say what the facts are about.
_FLAT_RULES: _Rules = (
    ("swapped roles", edits.traded_tokens),
    ("a different value", edits.overwritten_word),
    ("one denies the other", edits.flipped_negation),
    ("a different value", edits.counts_differ),
)
