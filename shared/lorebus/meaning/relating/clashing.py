"""Whether two facts about the same thing cannot both hold, and why."""

from lorebus.meaning.relating import english
from lorebus.meaning.relating.denials import one_denies
from lorebus.meaning.relating.edits import flipped_negation
from lorebus.meaning.relating.pairing import Pair, about_different_things
from lorebus.meaning.relating.shifts import same_polarity
from lorebus.meaning.relating.values import changed_value


def clash(pair: Pair) -> str:
    """The reason, or nothing."""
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


def _opposite_words(pair: Pair) -> bool:
    """Two reversals cancel out: "not enabled" is "disabled"."""
    opposed = [
        old.negated == new.negated
        for old, new in pair.substitutions
        if english.are_opposite(old.key, new.key)
    ]
    alone = min(len(pair.only_one), len(pair.only_other)) == 1
    return sum(opposed) == 1 and (alone or pair.worded_alike) and not pair.traded_places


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
