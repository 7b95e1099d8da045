"""Everything that the rules need to know about one text, each thing worked out once, if asked."""

from collections import Counter
from functools import cached_property, lru_cache
from itertools import groupby

from lorebus.meaning.relating import english
from lorebus.meaning.relating.clauses import Term
from lorebus.meaning.relating.lexing import Token, lex
from lorebus.meaning.relating.outline import Words, outline
from lorebus.meaning.relating.parsing import literals, parse
from lorebus.meaning.tokens import stems

CACHED_TEXTS = 2048

_GRAMMAR = english.AUXILIARIES | english.MODALS | english.VERBS | {"the", *english.LINKS}


class Reading:
    def __init__(self, fact: str) -> None:
        self._fact = fact
        self.tokens = lex(fact)
        if self.tokens[-1:] == [Token(".", "stop")]:
            self.tokens.pop()  # so that two facts line up whether or not they end in one

    @cached_property
    def literals(self) -> set[str]:
        return literals(self.tokens)

    @cached_property
    def terms(self) -> list[Term]:
        return parse(self.tokens)

    @cached_property
    def outline(self) -> Words:
        return outline(self.tokens)

    @cached_property
    def clauses(self) -> list[list[Term]]:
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

    def beyond(self, other: "Reading") -> list[Term]:
        return [term for term in self.terms if term.key not in other.first]


@lru_cache(maxsize=CACHED_TEXTS)
def read(fact: str) -> Reading:
    return Reading(fact)


@lru_cache(maxsize=CACHED_TEXTS)
def topic_of(fact: str) -> frozenset[str]:
    return frozenset(stems(fact))
