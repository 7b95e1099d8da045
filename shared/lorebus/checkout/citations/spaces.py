"""Join the words of a path that holds spaces, such as `docs/Release Notes.md`."""

from collections.abc import Iterator, Sequence

from lorebus.base.text import pattern
from lorebus.checkout.citations.lines import SUFFIX
from lorebus.checkout.citations.paths import Resolver
from lorebus.checkout.citations.shapes import Shape, has_extension, has_slash, shape_of
from lorebus.checkout.citations.tokens import Kind, Token
from lorebus.limits import MAX_PATH_CHARS

_MAX_TOKENS_IN_A_PATH = 8
_OPENING_QUOTES = "`\"'“‘"
_PLAIN = pattern(r"[\w./\\:-]*+")
_NEVER_IN_A_PATH = pattern(r"[:`\"“”\n]")
_BOUNDARIES = (Kind.STOP, Kind.BULLET, Kind.COMMA, Kind.LINK, Kind.SAID, Kind.PATH)


def as_one_path(text: str, resolver: Resolver) -> Token | None:
    """A file's name may hold any punctuation, so a text that names one exactly is not cut up."""
    text = text.strip("`")
    if len(text) > MAX_PATH_CHARS or _PLAIN.fullmatch(text):
        return None
    path, colon, _ = text.partition(":")
    lines = SUFFIX.fullmatch(text, len(path))
    if (colon and not lines) or not (has_slash(path) or has_extension(path)):
        return None
    numbers = (lines["plain"] or "") if lines else ""
    return Token(Kind.PATH, 0, len(text), path, numbers) if resolver.exists(path) else None


def join_spaced_paths(tokens: Sequence[Token], text: str, resolver: Resolver) -> Iterator[Token]:
    index = 0
    while index < len(tokens):
        first = tokens[index]
        last_index = _end_of_path(tokens, index) if _may_begin_a_path(first) else index
        last = tokens[last_index]
        path = text[first.start : last.start] + last.text
        if last_index > index and _is_one_path(first, last, path, text, resolver):
            yield Token(Kind.PATH, first.start, last.end, path, last.lines)
            index = last_index + 1
        else:
            yield first
            index += 1


def _may_begin_a_path(token: Token) -> bool:
    return token.kind is Kind.WORD and not token.lines and not has_extension(token.text)


def _end_of_path(tokens: Sequence[Token], first: int) -> int:
    for index in range(first + 1, min(first + _MAX_TOKENS_IN_A_PATH, len(tokens))):
        token = tokens[index]
        if token.kind in _BOUNDARIES:
            break
        if token.kind is Kind.WORD and shape_of(token.text) is Shape.PATH:
            return index
    return first


def _is_one_path(first: Token, last: Token, path: str, text: str, resolver: Resolver) -> bool:
    if _NEVER_IN_A_PATH.search(path, 2):
        return False
    is_quoted = first.start > 0 and text[first.start - 1] in _OPENING_QUOTES
    if not is_quoted and not has_slash(first.text) and resolver.exists(last.text):
        return False
    if resolver.exists(path) or (is_quoted and resolver.matches(path)):
        return True
    # Quotes hold commands as well: `scripts/lint src/tax.py`.
    is_cut_short = has_slash(first.text) and not first.text.endswith("/") and " -" not in path
    return is_quoted and is_cut_short and not resolver.exists(first.text)
