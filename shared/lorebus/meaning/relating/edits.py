"""Conflicts that show in the bare tokens, whatever a parser makes of the sentence."""

from lorebus.meaning.relating import english
from lorebus.meaning.relating.lexing import Token
from lorebus.meaning.relating.outline import Words, has_negator, keys_of
from lorebus.meaning.relating.pairing import Pair
from lorebus.meaning.relating.shifts import same_polarity

MIN_DENIED_WORDS = 3
MAX_EDITED_TOKENS = 3
SWAPPED_TOKENS = 2

_LIST_GLUE = frozenset((",", "and", "or"))


def is_edit(one: list[Token], other: list[Token]) -> bool:
    """A few tokens were overwritten where they stood."""
    return 0 < len(_changed(one, other)) <= MAX_EDITED_TOKENS


def traded_tokens(pair: Pair) -> bool:
    """Two tokens changed places, and they are not just items of one list."""
    one, other = pair.one.tokens, pair.other.tokens
    changed = _changed(one, other)
    old, new = ([side[at].text for at in changed] for side in (one, other))
    if len(changed) != SWAPPED_TOKENS or old != new[::-1]:
        return False
    between = [token.text for token in one[changed[0] : changed[-1]]]
    return not all(text in _LIST_GLUE for text in between[1::2])


def _changed(one: list[Token], other: list[Token]) -> list[int]:
    if len(one) != len(other):
        return []
    return [at for at, token in enumerate(one) if token.text != other[at].text]


def flipped_negation(pair: Pair) -> bool:
    """One says nothing that the other does not, but a word of both is negated in only one."""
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


def _conditions(words: Words) -> set[str]:
    return {word.condition for word in words if word.condition}
