"""Line up two facts: what they share, and which terms replace which.

Each fact is read twice. The parser's terms have subjects and verbs, but a long sentence misleads
it. The outline has only the words in order, cut at punctuation and conjunctions.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby
from typing import NamedTuple

from lorebus.language.relation import english
from lorebus.language.relation.grammar import FactToken, Term, lex, literals, parse
from lorebus.language.words import stems

_NEGATORS = english.NEGATORS | {"non"}
_SKIPPED = english.ARTICLES | english.AUXILIARIES | {"will", "still"}
_STATEMENT_ENDS = frozenset(";.!:")
_BREAKS = english.COORDINATORS | {",", ":", "though", "although", *english.STATEMENT_OPENERS}

CACHED_TEXTS = 2048

_GRAMMAR = english.AUXILIARIES | english.MODALS | english.VERBS | {"the", *english.LINKS}

# The share of the shorter fact's terms that the other must hold too.
SAME_WORDING = 0.75
MAX_LABEL_AND_VALUE_TERMS = 2


class OutlineWord(NamedTuple):
    key: str
    literal: bool  # a name or a number
    negated: bool  # the first word of substance after a negation
    link: str  # the preposition that was last seen in its clause
    condition: str  # "if", "unless" or nothing
    passive: bool
    clause: int
    statement: int


Outline = tuple[OutlineWord, ...]


class _OutlineBuilder:
    def __init__(self, tokens: list[FactToken]) -> None:
        self.words: list[OutlineWord] = []
        self._clause = self._statement = 0
        self._link = self._condition = ""
        self._negated = self._after_copula = False
        for token in [*tokens, FactToken(".", "stop")]:
            if token.kind in ("name", "number") or not self._took_grammar(token.text):
                self._add(token)

    def _took_grammar(self, text: str) -> bool:
        link = english.LINKS.get(text, "")
        if text in _BREAKS or link in ("if", "unless"):
            self._cut(text, link)
        elif link and link not in english.DEGREES:
            self._link = self._link if link == "of" and self._link else link
        elif text in _NEGATORS:
            self._negated = not self._negated
        elif text in _SKIPPED:
            self._after_copula |= text in english.COPULAS
        else:
            return False
        return True

    def _cut(self, text: str, condition: str) -> None:
        if self._negated:
            self._add(FactToken("", "word"))
        self._clause += 1
        self._statement += text in _STATEMENT_ENDS
        self._link, self._after_copula, self._negated = "", False, text == "nor"
        if text not in ("and", "or"):
            self._condition = condition
        joint = english.STATEMENT_OPENERS.get(text, text)
        if joint in ("or", "because", "so"):
            self._add(FactToken(joint, "word"))

    def _add(self, token: FactToken) -> None:
        plain = token.kind == "word" and token.text not in english.BOOLEANS
        key = english.key_of(token.text) if plain else token.text
        participle = plain and (english.is_participle(token.text) or token.text == "set")
        passive = self._after_copula and participle
        negated = self._negated and key != english.key_of("already")
        state = negated, self._link, self._condition, passive
        self.words.append(OutlineWord(key, not plain, *state, self._clause, self._statement))
        self._negated &= not negated
        self._after_copula &= token.text in english.NEXT_TO_VERB or token.text.endswith("ly")


def outline(tokens: list[FactToken]) -> Outline:
    plain = [t._replace(text="only") if t[:2] == ("just", "word") else t for t in tokens]
    return tuple(_OutlineBuilder(plain).words)


def has_negator(tokens: list[FactToken]) -> bool:
    return any(token.text in _NEGATORS for token in tokens)


def keys_of(words: Outline) -> set[str]:
    return {word.key for word in words}


class ParsedFact:
    """What the rules need to know about one fact, each part worked out once, when asked for."""

    def __init__(self, fact: str) -> None:
        self._fact = fact
        self.tokens = lex(fact)
        if self.tokens[-1:] == [FactToken(".", "stop")]:
            self.tokens.pop()  # so that two facts line up whether or not they end in one

    @cached_property
    def literals(self) -> set[str]:
        return literals(self.tokens)

    @cached_property
    def terms(self) -> list[Term]:
        return parse(self.tokens)

    @cached_property
    def outline(self) -> Outline:
        return outline(self.tokens)

    @cached_property
    def clauses(self) -> list[list[Term]]:
        """Return each clause as written, and as asserted."""
        return [list(group) for _, group in groupby(self.terms, lambda term: term.clause)]

    @cached_property
    def keys(self) -> Counter[str]:
        return Counter(term.key for term in self.terms)

    @cached_property
    def first(self) -> dict[str, int]:
        """Where each key first stands."""
        first: dict[str, int] = {}
        for at, term in enumerate(self.terms):
            first.setdefault(term.key, at)
        return first

    @cached_property
    def passives(self) -> frozenset[str]:
        return frozenset(term.key for term in self.terms if term.passive)

    @cached_property
    def is_english(self) -> bool:
        latin = self._fact.isascii() or all(map(str.isascii, filter(str.isalpha, self._fact)))
        known = (token.text for token in self.tokens if token.kind == "word")
        return latin and any(word in _GRAMMAR or english.key_of(word) in _GRAMMAR for word in known)

    def beyond(self, other: "ParsedFact") -> list[Term]:
        return [term for term in self.terms if term.key not in other.first]


@lru_cache(maxsize=CACHED_TEXTS)
def parse_fact(fact: str) -> ParsedFact:
    return ParsedFact(fact)


@lru_cache(maxsize=CACHED_TEXTS)
def topic_of(fact: str) -> frozenset[str]:
    return frozenset(stems(fact))


@dataclass
class FactPair:
    """A stored fact and a new one. If they cite the same lines, their wording may vary more."""

    one: ParsedFact
    other: ParsedFact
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
    def swapped_places(self) -> bool:
        return self._swapped_parts() or self._swapped_neighbours()

    def _swapped_parts(self) -> bool:
        """Whether negations or prepositions were swapped: "from A to B", "from B to A"."""
        flips = {old.negated for old, new in self.shared if old.negated != new.negated}
        links = {(old.link, new.link) for old, new in self.shared if old.link != new.link}
        return len(flips) > 1 or any(old and new and (new, old) in links for old, new in links)

    def _swapped_neighbours(self) -> bool:
        """Whether two runs of terms changed sides, and what lay between them stayed."""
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
            order[left[0]] > order[middle[0]] > order[right[0]]
            and self._share_a_clause(left, middle, right)
            for left, middle, right in zip(runs, runs[1:], runs[2:], strict=False)
        )

    def _share_a_clause(self, left: list[int], middle: list[int], right: list[int]) -> bool:
        """Whether the runs moved within a clause. List items and clauses may move freely."""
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


def _slots(fact: ParsedFact, term: Term) -> list[tuple[int, str, bool]]:
    at = fact.terms.index(term)
    sides = (side for side in (-1, 1) if 0 <= at + side < len(fact.terms))
    return [(side, fact.terms[at + side].key, term.kind == "number") for side in sides]


def is_label(fact: ParsedFact, term: Term) -> bool:
    """Whether a term is a subject or a scope: what the fact is about, and not its value."""
    if term.conditional:
        return term.link != "unless" or term.text not in english.BOOLEANS
    if term.role == "subject":
        return term.statement == 0
    if term.link not in english.SCOPE_LINKS:
        return False
    start = next(each for each in fact.terms if each.phrase == term.phrase)
    verb = verb_of(fact, term)
    placed = verb is not None and _places(fact, verb) and term.link != "for"
    measured = term.kind == "number" and (start is term or term.link == "on")
    return not (placed or start.after_copula or measured)


def _places(fact: ParsedFact, verb: Term) -> bool:
    """Whether the verb gives a location, as in "logs go in X" but not "keep it short in X"."""
    objects = [t for t in fact.terms if t.clause == verb.clause and t.role == "rest"]
    return verb.key in english.PLACING_VERBS and sum(not term.link for term in objects) <= 1


def verb_of(fact: ParsedFact, term: Term) -> Term | None:
    verbs = (each for each in fact.terms if each.role == "verb")
    return next((verb for verb in verbs if verb.clause == term.clause), None)


def about_different_things(pair: FactPair) -> bool:
    """Whether each fact has a subject or a scope that the other lacks."""
    labels = [labels_among(pair.one, pair.only_one), labels_among(pair.other, pair.only_other)]
    if pair.same_lines:
        places = {term.at: term for term in labels[1]}
        if any(_other_label(pair, old, places[old.at]) for old in labels[0] if old.at in places):
            return True
        labels = [[term for term in side if _is_literal(term)] for side in labels]
    return all(labels) or any({a.link, b.link} == {"in", "outside"} for a, b in pair.shared)


def _other_label(pair: FactPair, old: Term, new: Term) -> bool:
    """Whether the terms name two things on the same lines, as read and write timeouts do."""
    if old.conditional or old.clause != 1 or old.link != new.link:
        return False
    lone = min(len(pair.only_one), len(pair.only_other)) == 1
    return not (lone and english.are_opposite(old.key, new.key))


def _is_literal(term: Term) -> bool:
    return term.kind != "word" and term.text not in english.BOOLEANS


def labels_among(fact: ParsedFact, terms: list[Term]) -> list[Term]:
    return [term for term in terms if is_label(fact, term)]
