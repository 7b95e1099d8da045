"""Cut a fact into words, names, numbers and punctuation, losing nothing that may matter."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Literal, NamedTuple

from lorebus.meaning.relating import english
from lorebus.patterns import pattern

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
            tokens += (token for chunk in _plain(piece).split() for token in _chunk(chunk))
    return _with_durations(_with_multiples(tokens))


def _plain(text: str) -> str:
    for idiom, plain in english.IDIOMS:
        text = idiom.sub(plain, text)
    return text


def _quoted(text: str) -> Token:
    return (
        Token(text, "number")
        if text.isascii() and text.isdecimal()
        else Token(text.removesuffix("()"), "name")
    )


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
        number = Token(re.sub(r"[_,]|\.0$", "", match[1]), "number")
        return [number, *_core(match[2])]
    if match := _ASSIGNMENT.fullmatch(text):
        return [Token(match[1], "name"), Token("=", "stop"), *_core(match[2])]
    if _PLAIN.fullmatch(text) or text.lower() in _SHOUTED:
        return [_word(part) for part in text.removesuffix("'s").split("-")]
    return [Token(text, "name")] if text else []


def _word(text: str) -> Token:
    lower = text.lower()
    if lower in english.NUMBER_WORDS:
        return Token(english.NUMBER_WORDS[lower], "number")
    return Token(lower, "word", text != lower)


def _with_multiples(tokens: list[Token]) -> list[Token]:
    joined: list[Token] = []
    for token in tokens:
        if joined and joined[-1].text.isdecimal() and token.text in english.ZEROS:
            joined[-1] = Token(joined[-1].text + english.ZEROS[token.text], "number")
        else:
            joined.append(token)
    return joined


def _with_durations(tokens: list[Token]) -> list[Token]:
    """One unit for all durations, so that 60 s is a minute and 30 s is not 30 ms."""
    for index, (amount, unit) in enumerate(zip(tokens, tokens[1:], strict=False)):  # noqa: RUF007
        if amount.kind == "number" and unit.text in english.MILLISECONDS:
            length = Decimal(amount.text) * english.MILLISECONDS[unit.text]
            tokens[index : index + 2] = Token(str(length.normalize()), "number"), _MILLISECONDS
    return tokens


_MILLISECONDS = Token("ms", "word")
