"""When the judge may be believed that two facts agree.

It is easily fooled by a sentence that keeps the words and changes a name, a role or an order.
So the fewer words differ, the more the rules must vouch for.
"""

from difflib import SequenceMatcher

from lorebus.meaning.relating import english
from lorebus.meaning.relating.claim import Opinion
from lorebus.meaning.relating.edits import is_edit
from lorebus.meaning.relating.outline import keys_of
from lorebus.meaning.relating.pairing import Pair
from lorebus.meaning.relating.restating import agent_lost
from lorebus.meaning.relating.shifts import rearranged, same_polarity, shifted

ENTAILED = 0.8
MAX_CONTRADICTION = 0.3
# A fact in the same words must also entail the stored one, or it may have lost a qualifier.
ENTAILED_BACK = 0.7
# In a shorter fact any one word, or its place, is the whole point.
MIN_WORDS = 5
# With this many words that only one of them has, some on each side, a fact is worded afresh.
MIN_OWN_WORDS = 4

# "Off" may be spelled out as False, and "one" is also a pronoun.
_WORDLIKE = english.BOOLEANS | {"1"}
_BOUNDS = english.UNIVERSALS | {english.ONLY, "most", "least"}


def agrees(opinion: Opinion) -> bool:
    return opinion.entails >= ENTAILED and max(opinion.contradictions) < MAX_CONTRADICTION


def may_fool_the_judge(pair: Pair) -> bool:
    """Someone who disputes a fact edits it, and someone who learns it afresh words it afresh."""
    one, other = pair.one.tokens, pair.other.tokens
    edits = SequenceMatcher(None, one, other, autojunk=False).get_opcodes()
    in_one_place = sum(tag != "equal" for tag, *_ in edits) <= 1
    return in_one_place or is_edit(one, other) or _has_new_literal(pair)


def paraphrases(pair: Pair, opinion: Opinion) -> bool:
    stored, new = pair.one.outline, pair.other.outline
    if len(new) < MIN_WORDS or may_fool_the_judge(pair) or rearranged(stored, new):
        return False
    if _is_worded_afresh(pair):
        return not (_has_opposite_in_place(pair) or _widens(pair, opinion) or _flips(pair))
    changed = pair.has_opposites or shifted(stored, new) or agent_lost(pair.one, pair.other)
    return not changed and (opinion.entails_back >= ENTAILED_BACK or not pair.only_one)


def _has_new_literal(pair: Pair) -> bool:
    lost, added = (
        {term.text for term in side if term.kind != "word" or term.text in english.BOOLEANS}
        for side in (pair.only_one, pair.only_other)
    )
    return bool(added - _WORDLIKE or (added and lost))


def _is_worded_afresh(pair: Pair) -> bool:
    stored, new = keys_of(pair.one.outline), keys_of(pair.other.outline)
    own = (stored ^ new) - english.DEGREES - english.LIGHT
    return len(own) >= MIN_OWN_WORDS and bool(own & stored and own & new)


def _has_opposite_in_place(pair: Pair) -> bool:
    return any(english.are_opposite(old.key, new.key) for old, new in pair.substitutions)


def _widens(pair: Pair, opinion: Opinion) -> bool:
    bounded = any(term.key in _BOUNDS for term in pair.only_other)
    return bounded and opinion.entails_back < ENTAILED_BACK


def _flips(pair: Pair) -> bool:
    """The judge reads "unless" as "if"."""
    sides = pair.one.outline, pair.other.outline
    conditions = [{word.condition for word in side} - {""} for side in sides]
    return all(conditions) and conditions[0] != conditions[1] and not same_polarity(*sides)
