"""Give each content word of a fact its place in the sentence. A guess, without a grammar."""

from collections.abc import Iterator
from typing import Literal

from lorebus.meaning.relating import english
from lorebus.meaning.relating.clauses import (
    Clause,
    Term,
    assign_roles,
    has_predicate,
    in_active_voice,
)
from lorebus.meaning.relating.lexing import Token

_AFTER_NOUN_PHRASE = english.ARTICLES | english.AUXILIARIES | {"but", *english.STATEMENT_OPENERS}


class _Parser:
    def __init__(self, tokens: list[Token]) -> None:
        self.clauses = [Clause()]
        self._statement = self._conjunct = self._phrase = self._count = 0
        self._link = self._previous = ""
        self._negated = self._conditional = self._after_copula = self._lacking = False
        for before, token, after in _in_context(tokens):
            self._take(before, token, after)

    def _take(self, before: Token, token: Token, after: Token) -> None:
        if self._lacking and _ends_noun_phrase(before, token):
            self._negated, self._lacking, self._link = not self._negated, False, ""
        if _is_name(before, token, after):
            self._add(token, "name")
        elif token.kind == "number":
            self._add(token, "number")
        else:
            self._take_word(before, token, after)

    def _take_word(self, before: Token, token: Token, after: Token) -> None:
        if token.text == "both" and "name" in (before.kind, after.kind):
            self._phrase += 1
        elif token.text == ":" and has_predicate(self.clauses[-1]):
            self._open_statement(Token(";", "stop"))
        elif token.text in ("while", "since", "which") and before.text != ",":
            self._open_phrase(token.text, before)
        elif token.text in english.STATEMENT_OPENERS:
            self._open_statement(token)
        elif token.text == "," or token.text in english.COORDINATORS:
            self._coordinate(before, token, after)
        elif token.text in english.LINKS and _has_object(after):
            self._open_phrase(english.LINKS[token.text], before)
        elif not self._took_function_word(token.text):
            self._add(token, "word")

    def _open_statement(self, token: Token) -> None:
        self._statement += 1
        self._open_clause()
        self._negated = self._conditional = False
        opener = english.STATEMENT_OPENERS[token.text]
        if opener in ("because", "so", "otherwise", "while"):
            self._add(token._replace(text=opener), "word")

    def _coordinate(self, before: Token, token: Token, after: Token) -> None:
        if token.text == "and" and before.text == ",":
            self._open_statement(Token(";", "stop"))
        elif token.text == "and" and before.kind == after.kind == "name":
            self._phrase += 1
            self._previous = "and"
        else:
            self._open_clause()
            self._conjunct += token.text != ","
            if token.text in (",", "but", "nor"):
                self._negated, self._conditional = token.text == "nor", False
            if token.text == "or":
                self._add(token, "word")

    def _open_clause(self) -> None:
        self.clauses.append(Clause())
        self._phrase += 1
        self._link = ""
        self._after_copula = False

    def _open_phrase(self, link: str, before: Token) -> None:
        chained = before.kind == "word" and before.text in english.LINKS and self._link
        if link in english.CONDITIONS:
            self._open_clause()
            self._negated, self._conditional = False, True
        self._negated &= link != "before"
        self._link = f"{self._link} {link}" if chained else link
        self._phrase += 1

    def _open_predicate(self, auxiliary: str) -> None:
        clause = self.clauses[-1]
        if clause.verb_at is None:
            clause.verb_at = len(clause.terms)
        elif auxiliary in ("is", "are"):
            self._negated = False  # what was negated so far was a relative clause
        self._after_copula = auxiliary in english.COPULAS
        if auxiliary in ("has", "have"):
            self._link = "with"
        elif self._link not in english.CONDITIONS:
            self._link = ""

    def _took_function_word(self, word: str) -> bool:
        if word in english.AUXILIARIES or word in english.MODALS:
            self._open_predicate(word)
        elif word == "non":
            self._previous = word
        elif word in english.NEGATORS:
            self._negated = not self._negated
            if word == "without":
                self._link, self._lacking = "with", True
        elif word not in english.ARTICLES:
            return False
        self._phrase += 1
        return word not in english.MODALS

    def _add(self, token: Token, kind: Literal["word", "name", "number"]) -> None:
        clause = self.clauses[-1]
        place = self._statement, len(self.clauses), self._conjunct, self._phrase
        state = self._link, self._negated, self._conditional
        term = Term(_key(token), token.text, kind, *state, *place, self._after_copula, self._count)
        self._count += 1
        term.negated ^= self._previous == "non"
        clause.terms.append(term)
        if self._previous == "and":
            _sort_pair(clause)
        self._previous = ""
        if self._after_copula and kind == "word" and english.is_participle(token.text):
            clause.passive = clause.passive or term
            term.passive = True
        self._after_copula &= token.text in english.NEXT_TO_VERB or token.text.endswith("ly")


def parse(tokens: list[Token]) -> list[Term]:
    """The terms in the order of the active voice."""
    terms: list[Term] = []
    for clause in _Parser(tokens).clauses:
        assign_roles(clause)
        terms += in_active_voice(clause)
    return terms


def literals(tokens: list[Token]) -> set[str]:
    """The keys of the terms that are names or numbers. These take no parsing."""
    return {
        _key(token)
        for before, token, after in _in_context(tokens)
        if token.kind == "number" or _is_name(before, token, after)
    }


def _in_context(tokens: list[Token]) -> Iterator[tuple[Token, Token, Token]]:
    padded = [Token(".", "stop"), *tokens, Token(".", "stop")]
    return zip(padded, tokens, padded[2:], strict=False)


def _key(token: Token) -> str:
    return english.key_of(token.text) if token.kind == "word" else token.text


def _is_name(before: Token, token: Token, after: Token) -> bool:
    if token.kind != "word":
        return token.kind == "name"
    if token.text == "a" and (after.kind == "stop" or after.text in english.AUXILIARIES):
        return True
    return token.text in english.BOOLEANS or (token.capital and before.text not in ".!:;")


def _ends_noun_phrase(before: Token, token: Token) -> bool:
    if before.text == "without":
        return False
    return token.kind == "stop" or token.text in _AFTER_NOUN_PHRASE


def _has_object(after: Token) -> bool:
    """In "caching is on" and "on by default", `on` is a value."""
    ends = after.text in english.COORDINATORS or after.text in ("default", "for", "in", "only")
    return after.kind != "stop" and not ends


def _sort_pair(clause: Clause) -> None:
    """Two names may come in either order, unless words before them might speak of an order."""
    if len(clause.terms) > 1 and all(term.kind == "name" for term in clause.terms):
        first, second = clause.terms[-2:]
        second.phrase = first.phrase
        if first.key > second.key:
            first.at, second.at = second.at, first.at
            clause.terms[-2:] = second, first
