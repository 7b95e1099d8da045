"""Cut a fact into words, names, numbers and punctuation, losing nothing that may matter."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from lorebus.meaning.relating import english
from lorebus.meaning.spelled import NUMBER_WORDS, SCALES, SPELLED, value_of
from lorebus.patterns import pattern

CACHED_CHUNKS = 4096

Kind = Literal["word", "name", "number", "stop"]

_QUOTED = pattern(r"""(`[^`]+`|(?<!\w)"[^"]+"(?!\w)|(?<!\w)'[^']+'(?!\w))""")
_PLAIN = pattern(r"[A-Za-z][a-z]*(?:-[a-z]+)*(?:'s)?")
_NUMBER = pattern(r"([-+]?\d+(?:[_,]\d{3})*(?:\.\d+)?)-?([A-Za-z%]*)", re.ASCII)
_ASSIGNMENT = pattern(r"([\w.]+)=([\w.]+)")
_SHOUTED = english.NEGATORS | english.MODALS | {"always", "only", "do"}


class Token(NamedTuple):
    """A name is kept exactly as written: its case and its symbols count."""

    text: str
    kind: Kind
    capital: bool = False


def lex(fact: str) -> list[Token]:
    tokens: list[Token] = []
    for index, piece in enumerate(_QUOTED.split(fact.replace("’", "'"))):
        if index % 2:
            tokens.append(_quoted(piece[1:-1]))
        else:
            for chunk in english.without_idioms(SPELLED.sub(_in_digits, piece)).split():
                tokens += _tokens_of(chunk)
    return _with_durations(_with_multiples(tokens))


def _in_digits(spelled: re.Match[str]) -> str:
    """One word alone may be part of a name, as in `one.py`, so that waits for its chunk."""
    return spelled[0] if spelled[0].isalpha() else str(value_of(spelled[0]))


def _quoted(text: str) -> Token:
    return (
        Token(text, "number")
        if text.isascii() and text.isdecimal()
        else Token(text.removesuffix("()"), "name")
    )


@lru_cache(maxsize=CACHED_CHUNKS)
def _tokens_of(chunk: str) -> tuple[Token, ...]:
    return tuple(_chunk(chunk))


def _chunk(chunk: str) -> Iterator[Token]:
    if chunk in (",", ".", ";", ":", "="):
        yield Token(chunk, "stop")
        return
    core = chunk.rstrip(".,;:!") or chunk
    inner = core.removesuffix("()")
    opens = inner.startswith("(") and ")" not in inner[:-1]
    closes = inner.endswith(")") and "(" not in inner[1:]
    if opens:
        yield Token(",", "stop")
    yield from _core(inner[opens : len(inner) - closes])
    if closes or core != chunk:
        yield Token(chunk[-1] if core != chunk else ",", "stop")


def _core(text: str) -> list[Token]:
    if match := _NUMBER.fullmatch(text):
        number = Token(re.sub(r"[_,]|\.00?$", "", match[1]), "number")
        return [number, *_core(match[2])]
    if match := _ASSIGNMENT.fullmatch(text):
        return [Token(match[1], "name"), Token("=", "stop"), *_core(match[2])]
    if _PLAIN.fullmatch(text) or text.lower() in _SHOUTED:
        return [_word(part) for part in text.removesuffix("'s").split("-")]
    return [Token(text, "name")] if text else []


def _word(text: str) -> Token:
    lower = text.lower()
    if lower in NUMBER_WORDS:
        return Token(str(NUMBER_WORDS[lower]), "number")
    return Token(lower, "word", text != lower)


def _times(number: Token, factor: int) -> Decimal:
    return (Decimal(number.text) * factor).normalize()


def _with_multiples(tokens: list[Token]) -> list[Token]:
    joined: list[Token] = []
    for token in tokens:
        if token.text in SCALES and joined and joined[-1].kind == "number":
            joined[-1] = Token(f"{_times(joined[-1], SCALES[token.text]):f}", "number")
        else:
            joined.append(token)
    return joined


def _with_durations(tokens: list[Token]) -> list[Token]:
    """One unit for all durations, so that 60 s is a minute and 30 s is not 30 ms."""
    for index, (amount, unit) in enumerate(pairwise(tokens)):
        if amount.kind == "number" and unit.text in english.MILLISECONDS:
            # As 5E+3, which keeps five seconds apart from port 5000.
            tokens[index] = Token(str(_times(amount, english.MILLISECONDS[unit.text])), "number")
            tokens[index + 1] = Token("ms", "word")
    return tokens
