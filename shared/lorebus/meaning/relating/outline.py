"""A fact read flat: its words in order, cut at punctuation and conjunctions.

The parser guesses at subjects and verbs, and a long sentence misleads it. This guesses at neither.
"""

from typing import NamedTuple

from lorebus.meaning.relating import english
from lorebus.meaning.relating.lexing import Token

_NEGATORS = english.NEGATORS | {"non"}
_SILENT = english.ARTICLES | english.AUXILIARIES | {"will", "still"}
_STATEMENT_ENDS = frozenset(";.!:")
_BREAKS = english.COORDINATORS | {",", ":", "though", "although", *english.STATEMENT_OPENERS}


class Word(NamedTuple):
    key: str
    literal: bool  # a name or a number
    negated: bool  # the first word of substance after a negation
    link: str  # the preposition that was last seen in its clause
    condition: str  # "if", "unless" or nothing
    passive: bool
    clause: int
    statement: int


Words = tuple[Word, ...]


class _Reader:
    def __init__(self, tokens: list[Token]) -> None:
        self.words: list[Word] = []
        self._clause = self._statement = 0
        self._link = self._condition = ""
        self._negated = self._after_copula = False
        for token in [*tokens, Token(".", "stop")]:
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
        elif text in _SILENT:
            self._after_copula |= text in english.COPULAS
        else:
            return False
        return True

    def _cut(self, text: str, condition: str) -> None:
        if self._negated:
            self._add(Token("", "word"))
        self._clause += 1
        self._statement += text in _STATEMENT_ENDS
        self._link, self._after_copula, self._negated = "", False, text == "nor"
        if text not in ("and", "or"):
            self._condition = condition
        joint = english.STATEMENT_OPENERS.get(text, text)
        if joint in ("or", "because", "so"):
            self._add(Token(joint, "word"))

    def _add(self, token: Token) -> None:
        plain = token.kind == "word" and token.text not in english.BOOLEANS
        key = english.key_of(token.text) if plain else token.text
        participle = plain and (english.is_participle(token.text) or token.text == "set")
        passive = self._after_copula and participle
        negated = self._negated and key != english.key_of("already")
        state = negated, self._link, self._condition, passive
        self.words.append(Word(key, not plain, *state, self._clause, self._statement))
        self._negated &= not negated
        self._after_copula &= token.text in english.NEXT_TO_VERB or token.text.endswith("ly")


def outline(tokens: list[Token]) -> Words:
    plain = [t._replace(text="only") if t[:2] == ("just", "word") else t for t in tokens]
    return tuple(_Reader(plain).words)


def has_negator(tokens: list[Token]) -> bool:
    return any(token.text in _NEGATORS for token in tokens)


def keys_of(words: Words) -> set[str]:
    return {word.key for word in words}
