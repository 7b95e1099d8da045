"""Everything that the rules need to know about one text, worked out once."""

import functools
from collections import Counter
from itertools import groupby
from typing import NamedTuple

from lorebus.meaning.relating import english
from lorebus.meaning.relating.clauses import Term
from lorebus.meaning.relating.lexing import Token, lex
from lorebus.meaning.relating.outline import Words, outline
from lorebus.meaning.relating.parsing import parse
from lorebus.meaning.tokens import words

CACHED_TEXTS = 2048

_GRAMMAR = english.AUXILIARIES | english.MODALS | english.VERBS | {"the", *english.LINKS}


class Reading(NamedTuple):
    tokens: list[Token]
    terms: list[Term]
    clauses: list[list[Term]]
    keys: Counter[str]
    first: dict[str, int]  # where each key first stands
    passives: frozenset[str]
    is_english: bool
    outline: Words

    def beyond(self, other: "Reading") -> list[Term]:
        return [term for term in self.terms if term.key not in other.keys]


@functools.lru_cache(maxsize=CACHED_TEXTS)
def read(fact: str) -> Reading:
    tokens = lex(fact)
    if tokens and tokens[-1] == Token(".", "stop"):
        tokens.pop()  # so that two facts line up whether or not they end in one
    terms = parse(tokens)
    keys = Counter(term.key for term in terms)
    order = [term.key for term in terms]
    first = {key: order.index(key) for key in keys}
    clauses = [list(group) for _, group in groupby(terms, lambda term: term.clause)]
    passives = frozenset(term.key for term in terms if term.passive)
    is_english = _is_english(fact, tokens)
    return Reading(tokens, terms, clauses, keys, first, passives, is_english, outline(tokens))


@functools.lru_cache(maxsize=CACHED_TEXTS)
def topic_of(fact: str) -> frozenset[str]:
    """Its search words, with identifiers taken apart."""
    found = (word for word in words(fact) if not word.common)
    return frozenset(part for word in found for part in word.parts or (word.whole,))


def literals_of(fact: str) -> set[str]:
    return {term.key for term in read(fact).terms if term.kind != "word"}


def _is_english(fact: str, tokens: list[Token]) -> bool:
    latin = all(letter.isascii() for letter in fact if letter.isalpha())
    known = (token.text for token in tokens if token.kind == "word")
    return latin and any(word in _GRAMMAR or english.key_of(word) in _GRAMMAR for word in known)
