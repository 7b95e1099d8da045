"""Decide between duplicate, conflict, similar and distinct.

The cosine only ever rules out. A fact and its denial lie closer together than most paraphrases,
so no cosine can show that two facts agree. The judge, a model that tells entailment from
contradiction, can. Without its opinion the rules decide alone.
"""

from functools import lru_cache
from statistics import fmean

from lorebus.meaning.relating import english
from lorebus.meaning.relating.claim import Claim, Opinion, Relation
from lorebus.meaning.relating.clashing import clash
from lorebus.meaning.relating.edits import traded_tokens
from lorebus.meaning.relating.pairing import Pair, about_different_things
from lorebus.meaning.relating.paraphrasing import agrees, may_fool_the_judge, paraphrases
from lorebus.meaning.relating.reading import Reading, read, topic_of
from lorebus.meaning.relating.restating import restates
from lorebus.meaning.relating.scopes import applies_within, apply_apart, cite_same_lines
from lorebus.patterns import pattern

# Nearness is the cosine or, without a model, the share of the shorter fact's words in the other.
MIN_WORDED_ALIKE = 0.3
MIN_RELATED = 0.4
SAME_TOPIC = 0.55
SIMILAR = 0.7
MIN_OVERLAP = 0.3
# The mean of both directions. The judge also finds unrelated facts contradictory, so it takes
# more where no cited line shows that the two speak of one thing.
CONTRADICTED = 0.6
CONTRADICTED_ELSEWHERE = 0.9
# The rules compare terms in pairs, so they are given only this much text.
MAX_PARSED_CHARS = 600
# A store asks about each neighbour before its fact is published, and again after.
CACHED_PAIRS = 256

_FULL_STOP = pattern(r"[.。](?<=\w.)$")
_SENTENCE_END = pattern(r"(?<=[.;!?])\s+|\n")


@lru_cache(maxsize=CACHED_PAIRS)
def relate(
    stored: Claim, new: Claim, cosine: float | None, opinion: Opinion | None = None
) -> Relation:
    """`cosine` is that of the two facts alone, or None where there is no model.

    `opinion` is for those pairs only of which `needs_opinion` holds.
    """
    if _are_verbatim(stored.fact, new.fact):
        return _merged(stored, new)
    overlap = _overlap(stored.fact, new.fact)
    nearness = overlap if cosine is None else cosine
    same_lines = cite_same_lines(stored, new) and nearness >= MIN_RELATED
    worded_alike = overlap >= MIN_OVERLAP and nearness >= MIN_WORDED_ALIKE
    if (same_lines or worded_alike or opinion) and (pair := _pair(stored, new, nearness)):
        if _is_whole(stored, new) and _says_no_more(pair, opinion):
            return _merged(stored, new)
        if why := _dispute(pair, opinion, nearness):
            return Relation("conflict", why)
    return Relation("similar" if same_lines or nearness >= SIMILAR else "distinct")


@lru_cache(maxsize=CACHED_PAIRS)
def needs_opinion(stored: Claim, new: Claim, cosine: float) -> bool:
    """Whether the judge, which is slow, could change how the two relate."""
    same_lines = cite_same_lines(stored, new)
    if cosine < (MIN_RELATED if same_lines else SIMILAR) or not _is_whole(stored, new):
        return False
    one, other = read(stored.fact).literals, read(new.fact).literals
    # A name or a number of its own on each side: another thing, or a value that the rules see.
    if (one - other and other - one and not same_lines) or apply_apart(stored, new):
        return False
    pair = _pair(stored, new, cosine)
    if pair is None or not (pair.one.is_english and pair.other.is_english):
        return False
    if (pair.few_changed or not (same_lines or one & other)) and about_different_things(pair):
        return False
    return not (_are_verbatim(stored.fact, new.fact) or _says_no_more(pair, None))


def _are_verbatim(one: str, other: str) -> bool:
    return _FULL_STOP.sub("", one.strip()).split() == _FULL_STOP.sub("", other.strip()).split()


def _merged(stored: Claim, new: Claim) -> Relation:
    return Relation("duplicate" if applies_within(new, stored) else "similar")


def _overlap(one: str, other: str) -> float:
    topics = topic_of(one), topic_of(other)
    return len(topics[0] & topics[1]) / max(min(map(len, topics)), 1)


def _is_whole(stored: Claim, new: Claim) -> bool:
    return max(len(stored.fact), len(new.fact)) <= MAX_PARSED_CHARS


def _pair(stored: Claim, new: Claim, nearness: float) -> Pair | None:
    one, other = stored.fact, new.fact
    if not _is_whole(stored, new):
        one, other = _unshared_sentences(one, other), _unshared_sentences(other, one)
    if max(len(one), len(other)) > MAX_PARSED_CHARS or apply_apart(stored, new):
        return None
    return Pair(read(one), read(other), cite_same_lines(stored, new) and nearness >= SAME_TOPIC)


def _says_no_more(pair: Pair, opinion: Opinion | None) -> bool:
    if traded_tokens(pair):
        return False
    if opinion and agrees(opinion):
        return restates(pair) or paraphrases(pair, opinion)
    if _roots(pair.other) - _roots(pair.one):
        return False  # A synonym merges only if the entailment model agrees.
    # The same lines let a restatement vary more, but only with the judge's consent.
    return restates(Pair(pair.one, pair.other, same_lines=False) if pair.same_lines else pair)


def _roots(fact: Reading) -> set[str]:
    return {english.root_of(term.text) for term in fact.terms if term.kind == "word"}


def _dispute(pair: Pair, opinion: Opinion | None, nearness: float) -> str:
    if opinion is None:
        return clash(pair)
    if agrees(opinion) and not may_fool_the_judge(pair):
        return ""
    contradicted = (pair.same_lines or nearness >= SIMILAR) and _contradict(pair, opinion)
    return clash(pair) or ("they contradict each other" if contradicted else "")


def _contradict(pair: Pair, opinion: Opinion) -> bool:
    """Where only a few words differ, the rules know better whether both facts can hold."""
    if pair.same_words and not pair.traded_places:
        return False
    if pair.same_lines:
        return fmean(opinion.contradictions) >= CONTRADICTED
    shares_a_name = any(term.kind == "name" for term, _ in pair.shared)
    return shares_a_name and fmean(opinion.contradictions) >= CONTRADICTED_ELSEWHERE


def _unshared_sentences(text: str, other: str) -> str:
    shared = set(_SENTENCE_END.split(other))
    return " ".join(each for each in _SENTENCE_END.split(text) if each not in shared)
