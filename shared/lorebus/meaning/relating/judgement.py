"""Decide between duplicate, conflict, similar and distinct.

The cosine only ever rules out. A fact and its denial lie closer together than most paraphrases,
so no cosine can show that two facts agree.
"""

import re

from lorebus.meaning.relating.claim import Claim, Relation
from lorebus.meaning.relating.clashing import clash
from lorebus.meaning.relating.edits import traded_tokens
from lorebus.meaning.relating.pairing import Pair
from lorebus.meaning.relating.reading import read, topic_of
from lorebus.meaning.relating.rebuilding import rebuilds
from lorebus.meaning.relating.restating import restates
from lorebus.meaning.relating.scopes import applies_within, apply_apart, cite_same_lines

# Nearness is the cosine or, without a model, the share of the shorter fact's words in the other.
MIN_WORDED_ALIKE = 0.3
MIN_RELATED = 0.4
SAME_TOPIC = 0.55
SIMILAR = 0.7
REWORDED = 0.8
MIN_OVERLAP = 0.3
# The rules compare terms in pairs, so they are given only this much text.
MAX_PARSED_CHARS = 600

_FULL_STOP = re.compile(r"(?<=\w)[.。]$")
_SENTENCE_END = re.compile(r"(?<=[.;!?])\s+|\n")


def relate(stored: Claim, new: Claim, cosine: float | None) -> Relation:
    """`cosine` is that of the two facts alone, or None where there is no model."""
    if _verbatim(stored.fact) == _verbatim(new.fact):
        return _merged(stored, new)
    overlap = _overlap(stored.fact, new.fact)
    nearness = overlap if cosine is None else cosine
    same_lines = cite_same_lines(stored, new) and nearness >= MIN_RELATED
    worth_parsing = same_lines or (overlap >= MIN_OVERLAP and nearness >= MIN_WORDED_ALIKE)
    if worth_parsing and (relation := _by_wording(stored, new, nearness, cosine)):
        return relation
    return Relation("similar" if same_lines or nearness >= SIMILAR else "distinct")


def _verbatim(fact: str) -> list[str]:
    return _FULL_STOP.sub("", fact.strip()).split()


def _merged(stored: Claim, new: Claim) -> Relation:
    return Relation("duplicate" if applies_within(new, stored) else "similar")


def _overlap(one: str, other: str) -> float:
    topics = topic_of(one), topic_of(other)
    return len(topics[0] & topics[1]) / max(min(map(len, topics)), 1)


def _by_wording(
    stored: Claim, new: Claim, nearness: float, cosine: float | None
) -> Relation | None:
    one, other = stored.fact, new.fact
    whole = max(len(one), len(other)) <= MAX_PARSED_CHARS
    if not whole:
        one, other = _unshared_sentences(one, other), _unshared_sentences(other, one)
    if max(len(one), len(other)) > MAX_PARSED_CHARS or apply_apart(stored, new):
        return None
    pair = Pair(read(one), read(other), cite_same_lines(stored, new) and nearness >= SAME_TOPIC)
    reworded = pair.same_lines and cosine is not None and cosine >= REWORDED
    if whole and not traded_tokens(pair) and (restates(pair) or (reworded and rebuilds(pair))):
        return _merged(stored, new)
    why = clash(pair)
    return Relation("conflict", why) if why else None


def _unshared_sentences(text: str, other: str) -> str:
    shared = set(_SENTENCE_END.split(other))
    return " ".join(each for each in _SENTENCE_END.split(text) if each not in shared)
