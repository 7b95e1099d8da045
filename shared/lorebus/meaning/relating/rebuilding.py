"""Whether a new sentence is a stored one, built anew from the same parts.

Someone who disputes a fact edits it, and someone who learns it afresh words it afresh.
"""

from collections import Counter
from difflib import SequenceMatcher

from lorebus.meaning.relating import english
from lorebus.meaning.relating.edits import is_edit
from lorebus.meaning.relating.outline import Word, Words, keys_of
from lorebus.meaning.relating.pairing import Pair
from lorebus.meaning.relating.restating import agent_lost
from lorebus.meaning.relating.shifts import roles_traded, same_polarity, shared_order, shifted

# In a shorter fact any one word, or its place, is the whole point.
MIN_SHARED_WORDS = 4
MAX_OWN_WORDS = 2
MIN_EDITS = 3


def rebuilds(pair: Pair) -> bool:
    whole, new = pair.one.outline, pair.other.outline
    stored = _echoed(whole, new)
    return (
        _is_reworded(pair)
        and _echoed(new, whole) == new
        and not any(_limits(word, stored) for word in whole if word not in stored)
        and not is_edit(pair.one.tokens, pair.other.tokens)
        and not agent_lost(pair.one, pair.other)
        and _is_rearranged(stored, new)
        and not shifted(stored, new)
    )


def rebuilt_denial(pair: Pair) -> bool:
    stored, new = _echoed(pair.one.outline, pair.other.outline), pair.other.outline
    return _is_reworded(pair) and not same_polarity(stored, new)


def rebuilt_swap(pair: Pair) -> bool:
    stored, new = _echoed(pair.one.outline, pair.other.outline), pair.other.outline
    return _is_reworded(pair) and roles_traded(stored, new)


def _is_reworded(pair: Pair) -> bool:
    if not (pair.same_lines and pair.one.is_english and pair.other.is_english):
        return False
    stored, new = _echoed(pair.one.outline, pair.other.outline), pair.other.outline
    return len(keys_of(stored) & keys_of(new)) >= MIN_SHARED_WORDS and _has_same_parts(stored, new)


def _has_same_parts(stored: Words, new: Words) -> bool:
    """One side may be the more exact. If both have a word of their own, those may be at odds."""
    dropped, added = _own(stored, new), _own(new, stored)
    lost, gained = keys_of(stored) - keys_of(new), keys_of(new) - keys_of(stored)
    # A repeated word may be overwritten in one place and stay in another.
    thinned = Counter(w.key for w in stored) - Counter(w.key for w in new)
    traded = (dropped and (added or gained & english.LIGHT)) or (added and thinned)
    return not (
        traded
        or len(dropped + added) > MAX_OWN_WORDS
        or any(english.are_opposite(one, other) for one in lost for other in gained)
        or any(word.key in english.UNIVERSALS or _matters(word, new) for word in added)
        or any(_matters(word, stored) for word in dropped)
    )


def _echoed(words: Words, other: Words) -> Words:
    """The statements that the other text takes up. Leaving out the rest only says less."""
    keys = keys_of(other)
    silent = {w.statement for w in words if w.key not in keys}
    silent -= {w.statement for w in words if w.key in keys and w.key not in english.LIGHT}
    return tuple(word for word in words if word.statement not in silent)


def _limits(word: Word, kept: Words) -> bool:
    """A statement that is left out may have set the scene for the rest, or made an exception."""
    exempts = word.negated and word.link != ""
    return exempts or word.key in english.RESTRICTIONS or word.statement < kept[-1].statement


def _own(words: Words, other: Words) -> list[Word]:
    known = keys_of(other) | english.DEGREES
    own = (word for word in words if word.key not in known)
    return [word for word in own if word.literal or not _is_light(word, words)]


def _is_light(word: Word, words: Words) -> bool:
    """After a name, a noun such as "flag" or "option" only says what sort of thing it is."""
    named = word.attached and words[words.index(word) - 1].literal
    return word.key in english.LIGHT or (named and word.key in english.SORTS)


def _matters(word: Word, words: Words) -> bool:
    if word.key in english.EMPHASIS:
        return word.negated
    if word.literal or word.link or word.condition or word.complement:
        return True
    if word.key in english.UNDOING:
        return True
    following = words[words.index(word) + 1 :][:1]
    return any(each.attached and not each.literal for each in following)  # it qualifies that word


def _is_rearranged(stored: Words, new: Words) -> bool:
    if shared_order(stored, new) != shared_order(new, stored):
        return True
    old, now = ([(w.key, w.negated, w.condition) for w in side] for side in (stored, new))
    matcher = SequenceMatcher(None, old, now, autojunk=False)
    return sum(tag != "equal" for tag, *_ in matcher.get_opcodes()) >= MIN_EDITS
