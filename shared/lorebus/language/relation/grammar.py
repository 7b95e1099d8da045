"""Split a fact into tokens, and give each content word its clause and its role.

The roles are guessed from word order and from short word lists.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from lorebus.base.text import pattern
from lorebus.language.relation import english
from lorebus.language.words import NUMBER_WORDS, SCALES, SPELLED, value_of

CACHED_CHUNKS = 4096

Kind = Literal["word", "name", "number", "stop"]

_QUOTED = pattern(r"""(`[^`]+`|(?<!\w)"[^"]+"(?!\w)|(?<!\w)'[^']+'(?!\w))""")
_PLAIN = pattern(r"[A-Za-z][a-z]*(?:-[a-z]+)*(?:'s)?")
_NUMBER = pattern(r"([-+]?\d+(?:[_,]\d{3})*(?:\.\d+)?)-?([A-Za-z%]*)", re.ASCII)
_ASSIGNMENT = pattern(r"([\w.]+)=([\w.]+)")
_STRESSED_IN_CAPITALS = english.NEGATORS | english.MODALS | {"always", "only", "do"}

_AFTER_NOUN_PHRASE = english.ARTICLES | english.AUXILIARIES | {"but", *english.STATEMENT_OPENERS}


class FactToken(NamedTuple):
    """A word, name, number or stop. A name is kept as written: its case and symbols count."""

    text: str
    kind: Kind
    capital: bool = False


def lex(fact: str) -> list[FactToken]:
    """Split a fact into tokens, with idioms, numbers and durations in one form each."""
    tokens: list[FactToken] = []
    for index, piece in enumerate(_QUOTED.split(fact.replace("’", "'"))):
        if index % 2:
            tokens.append(_quoted(piece[1:-1]))
        else:
            for chunk in english.without_idioms(SPELLED.sub(_in_digits, piece)).split():
                tokens += _tokens_of(chunk)
    return _with_durations(_with_multiples(tokens))


def _in_digits(spelled: re.Match[str]) -> str:
    """Write a number of several words in digits. One word may be in a name, as in `one.py`."""
    return spelled[0] if spelled[0].isalpha() else str(value_of(spelled[0]))


def _quoted(text: str) -> FactToken:
    return (
        FactToken(text, "number")
        if text.isascii() and text.isdecimal()
        else FactToken(text.removesuffix("()"), "name")
    )


@lru_cache(maxsize=CACHED_CHUNKS)
def _tokens_of(chunk: str) -> tuple[FactToken, ...]:
    return tuple(_chunk(chunk))


def _chunk(chunk: str) -> Iterator[FactToken]:
    if chunk in (",", ".", ";", ":", "="):
        yield FactToken(chunk, "stop")
        return
    core = chunk.rstrip(".,;:!") or chunk
    inner = core.removesuffix("()")
    opens = inner.startswith("(") and ")" not in inner[:-1]
    closes = inner.endswith(")") and "(" not in inner[1:]
    if opens:
        yield FactToken(",", "stop")
    yield from _core(inner[opens : len(inner) - closes])
    if closes or core != chunk:
        yield FactToken(chunk[-1] if core != chunk else ",", "stop")


def _core(text: str) -> list[FactToken]:
    if match := _NUMBER.fullmatch(text):
        number = FactToken(re.sub(r"[_,]|\.00?$", "", match[1]), "number")
        return [number, *_core(match[2])]
    if match := _ASSIGNMENT.fullmatch(text):
        return [FactToken(match[1], "name"), FactToken("=", "stop"), *_core(match[2])]
    if _PLAIN.fullmatch(text) or text.lower() in _STRESSED_IN_CAPITALS:
        return [_word(part) for part in text.removesuffix("'s").split("-")]
    return [FactToken(text, "name")] if text else []


def _word(text: str) -> FactToken:
    lower = text.lower()
    if lower in NUMBER_WORDS:
        return FactToken(str(NUMBER_WORDS[lower]), "number")
    return FactToken(lower, "word", text != lower)


def _times(number: FactToken, factor: int) -> Decimal:
    return (Decimal(number.text) * factor).normalize()


def _with_multiples(tokens: list[FactToken]) -> list[FactToken]:
    joined: list[FactToken] = []
    for token in tokens:
        if token.text in SCALES and joined and joined[-1].kind == "number":
            joined[-1] = FactToken(f"{_times(joined[-1], SCALES[token.text]):f}", "number")
        else:
            joined.append(token)
    return joined


def _with_durations(tokens: list[FactToken]) -> list[FactToken]:
    """Convert durations to milliseconds, so that 60 s is a minute and 30 s is not 30 ms."""
    for index, (amount, unit) in enumerate(pairwise(tokens)):
        if amount.kind == "number" and unit.text in english.MILLISECONDS:
            # As 5E+3, which keeps five seconds apart from port 5000.
            tokens[index] = FactToken(
                str(_times(amount, english.MILLISECONDS[unit.text])), "number"
            )
            tokens[index + 1] = FactToken("ms", "word")
    return tokens


@dataclass(slots=True, eq=False)
class Term:
    """A content word, name or number, with its place in the sentence."""

    key: str
    text: str
    kind: Literal["word", "name", "number"]
    link: str  # the preposition or conjunction that governs it
    negated: bool
    conditional: bool
    statement: int
    clause: int
    conjunct: int
    phrase: int
    after_copula: bool
    at: int  # its position as written, before any change of voice
    passive: bool = False
    role: Literal["subject", "verb", "rest"] = "rest"


@dataclass
class Clause:
    terms: list[Term] = field(default_factory=list)
    verb_at: int | None = None  # where an auxiliary showed that the predicate starts
    passive: Term | None = None


def assign_roles(clause: Clause) -> None:
    """Mark the subject and the verb. With no sign of a verb, as in a heading, all is subject."""
    verb_at = _verb_at(clause)
    for term in clause.terms[:verb_at]:
        term.role = "subject"
    for term in clause.terms[verb_at:]:
        if term.text not in english.NEXT_TO_VERB:
            if term.kind == "word" and (term is clause.passive or not term.after_copula):
                _make_verb(term, clause)
            return


def _make_verb(verb: Term, clause: Clause) -> None:
    """Mark the verb and end a preposition there: in "a chain of A raises B", B is not "of"."""
    verb.role = "verb"
    if clause.verb_at is None and verb.key in english.VERBS and verb.text.endswith("s"):
        for term in clause.terms:
            if term.phrase == verb.phrase and term.at >= verb.at:
                term.link = ""


def has_predicate(clause: Clause) -> bool:
    """Whether the clause is a statement, and not a heading whose value follows a colon."""
    return _verb_at(clause) < len(clause.terms) - (clause.verb_at is None)


def _verb_at(clause: Clause) -> int:
    if clause.verb_at is not None:
        return clause.verb_at
    for index, term in enumerate(clause.terms):
        plural = term.text.endswith("s") and not term.text.endswith(("ss", "us"))
        if term.kind != "word" or (index == 0 and (plural or term.text.endswith("ing"))):
            continue
        after_plural = index > 0 and clause.terms[index - 1].text.endswith("s") and not term.link
        if term.key in english.VERBS or term.text in english.NEXT_TO_VERB or plural or after_plural:
            following = clause.terms[index + 1 : index + 2]
            is_noun = plural and term.key not in english.VERBS
            return index + any(is_noun and each.key in english.VERBS for each in following)
    return 0 if clause.terms and clause.terms[0].negated else len(clause.terms)


def in_active_voice(clause: Clause) -> list[Term]:
    if (verb := clause.passive) is None or verb.conditional:
        return clause.terms
    at = clause.terms.index(verb)
    patient = [term for term in clause.terms[:at] if term.role == "subject"]
    helpers = [term for term in clause.terms[:at] if term.role != "subject"]
    agent = [term for term in clause.terms[at + 1 :] if term.link == "by"]
    rest = [term for term in clause.terms[at + 1 :] if term.link != "by"]
    for term in patient:
        term.negated |= verb.negated
    for term in agent:
        term.link, term.negated = "", term.negated and not verb.negated
    return [*agent, *helpers, verb, *patient, *rest]


class _ClauseParser:
    def __init__(self, tokens: list[FactToken]) -> None:
        self.clauses = [Clause()]
        self._statement = self._conjunct = self._phrase = self._count = 0
        self._link = self._previous = ""
        self._negated = self._conditional = self._after_copula = self._lacking = False
        for before, token, after in _in_context(tokens):
            self._take(before, token, after)

    def _take(self, before: FactToken, token: FactToken, after: FactToken) -> None:
        if self._lacking and _ends_noun_phrase(before, token):
            self._negated, self._lacking, self._link = not self._negated, False, ""
        if _is_name(before, token, after):
            self._add(token, "name")
        elif token.kind == "number":
            self._add(token, "number")
        else:
            self._take_word(before, token, after)

    def _take_word(self, before: FactToken, token: FactToken, after: FactToken) -> None:
        if token.text == "both" and "name" in (before.kind, after.kind):
            self._phrase += 1
        elif token.text == ":" and has_predicate(self.clauses[-1]):
            self._open_statement(FactToken(";", "stop"))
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

    def _open_statement(self, token: FactToken) -> None:
        self._statement += 1
        self._open_clause()
        self._negated = self._conditional = False
        opener = english.STATEMENT_OPENERS[token.text]
        if opener in ("because", "so", "otherwise", "while"):
            self._add(token._replace(text=opener), "word")

    def _coordinate(self, before: FactToken, token: FactToken, after: FactToken) -> None:
        if token.text == "and" and before.text == ",":
            self._open_statement(FactToken(";", "stop"))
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

    def _open_phrase(self, link: str, before: FactToken) -> None:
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

    def _add(self, token: FactToken, kind: Literal["word", "name", "number"]) -> None:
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


def parse(tokens: list[FactToken]) -> list[Term]:
    """The terms in the order of the active voice."""
    terms: list[Term] = []
    for clause in _ClauseParser(tokens).clauses:
        assign_roles(clause)
        terms += in_active_voice(clause)
    return terms


def literals(tokens: list[FactToken]) -> set[str]:
    """The keys of the terms that are names or numbers. These take no parsing."""
    return {
        _key(token)
        for before, token, after in _in_context(tokens)
        if token.kind == "number" or _is_name(before, token, after)
    }


def _in_context(tokens: list[FactToken]) -> Iterator[tuple[FactToken, FactToken, FactToken]]:
    padded = [FactToken(".", "stop"), *tokens, FactToken(".", "stop")]
    return zip(padded, tokens, padded[2:], strict=False)


def _key(token: FactToken) -> str:
    return english.key_of(token.text) if token.kind == "word" else token.text


def _is_name(before: FactToken, token: FactToken, after: FactToken) -> bool:
    if token.kind != "word":
        return token.kind == "name"
    if token.text == "a" and (after.kind == "stop" or after.text in english.AUXILIARIES):
        return True
    return token.text in english.BOOLEANS or (token.capital and before.text not in ".!:;")


def _ends_noun_phrase(before: FactToken, token: FactToken) -> bool:
    if before.text == "without":
        return False
    return token.kind == "stop" or token.text in _AFTER_NOUN_PHRASE


def _has_object(after: FactToken) -> bool:
    """Whether a preposition has an object. In "caching is on", `on` is a value."""
    ends = after.text in english.COORDINATORS or after.text in ("default", "for", "in", "only")
    return after.kind != "stop" and not ends


def _sort_pair(clause: Clause) -> None:
    """Sort two names joined by "and", unless words before them might speak of an order."""
    if len(clause.terms) > 1 and all(term.kind == "name" for term in clause.terms):
        first, second = clause.terms[-2:]
        second.phrase = first.phrase
        if first.key > second.key:
            first.at, second.at = second.at, first.at
            clause.terms[-2:] = second, first
