"""Cut a file into the tokens that say what it does, and set its type annotations aside.

That is most of the work of weighing an edit. Each fact about a file asks for the same two versions,
often in another operation, so the tokens of recent versions are kept, compressed.
"""

import zlib
from itertools import pairwise

import msgspec

from lorebus.base.lru import Lru
from lorebus.checkout.anchors.source import Source
from lorebus.checkout.anchors.syntax import OPEN_PROSE
from lorebus.checkout.anchors.tokens import CLOSERS, OPENERS, QUOTED, Token, loose_tokens
from lorebus.checkout.edits.templates import with_holes

# Compressed tokens take about as much as their source.
MAX_KEPT_BYTES = 2 * 2**20

_BLOCKS = frozenset({"else", "try", "finally", "except", "lambda"})
# Python has several spellings of a union, of the built-in types, and of a module's name.
# `Any` says no more than leaving it out.
_SPELLING = frozenset({"any", "union", "typing", "t", "collections", "abc"})

_kept = Lru[bytes](MAX_KEPT_BYTES)


class Tokenised(msgspec.Struct, array_like=True):
    """The first three lists have one item for each token."""

    texts: list[str] = []
    rows: list[int] = []
    # Whether it is on one line, or in one wrapped expression, with the token before it.
    joined: list[bool] = []
    # The words of each annotation, by the number of tokens before it.
    annotations: dict[int, frozenset[str]] = {}

    def extend(self, tokens: list[Token]) -> None:
        self.texts += (token.text for token in tokens)
        self.rows += (token.row for token in tokens)
        self.joined += (token.joined for token in tokens)


def version_of(source: Source) -> tuple[str, int]:
    """Name a source's text, within this process."""
    return source.path, hash(source.text)


def tokenised(source: Source) -> Tokenised:
    if kept := _kept.get(version_of(source)):
        return msgspec.msgpack.decode(zlib.decompress(kept), type=Tokenised)
    found = _tokenise(source)
    _kept.keep(version_of(source), zlib.compress(msgspec.msgpack.encode(found), level=1))
    return found


def _tokenise(source: Source) -> Tokenised:
    lines, family = source.code.lines, source.syntax.family
    rows = [row for row in source.code.filled if OPEN_PROSE not in lines[row]]
    tokens = with_holes(loose_tokens(lines, rows, source.syntax), family)
    tokens = [_respelt(each, source) for each in tokens]
    found, done = Tokenised(), 0
    for start, stop in _annotations(tokens, family):
        found.extend(tokens[done:start])
        found.annotations[len(found.texts)] = _type_words(tokens[start:stop], family)
        done = stop
    found.extend(tokens[done:])
    return found


def _respelt(token: Token, source: Source) -> Token:
    """Return a token without what is only style: the grouping of digits, and case in SQL."""
    text = token.text
    if source.syntax.family == "sql" and text.isalpha():
        return token._replace(text=text.lower())
    is_grouped = "_" in text and text[0].isdigit() and source.syntax.sort == "code"
    return token._replace(text=text.replace("_", "")) if is_grouped else token


def _annotations(tokens: list[Token], family: str) -> list[tuple[int, int]]:
    """Return where each annotation starts and stops, in Python, TypeScript and Rust's `let`.

    Any other type decides what runs. PHP, for one, converts or refuses a value by it.
    """
    if family == "rust":
        colons = (at for at, token in enumerate(tokens) if token.text == ":")
        lets = (at for at in colons if _follows_let(tokens, at))
        return [(at, _end_of_type(tokens, at, is_in_brackets=False)) for at in lets]
    return _find_types(tokens, family) if family in ("python", "javascript") else []


def _find_types(tokens: list[Token], family: str) -> list[tuple[int, int]]:
    """Find the colons and arrows that begin a type, and not a value, a branch or a block."""
    found: list[tuple[int, int]] = []
    # Each open bracket, with the number of colons that a `?` or a `lambda` in it still awaits.
    brackets, awaited, statement = [""], [0], 0
    for at, token in enumerate(tokens):
        if found and at < found[-1][1]:
            continue
        if len(brackets) == 1 and not token.joined:
            statement = at
        if token.text in OPENERS:
            brackets.append(token.text)
            awaited.append(0)
        elif token.text in CLOSERS and len(brackets) > 1:
            del brackets[-1], awaited[-1]
        elif token.text in ("?", "lambda", "case"):
            awaited[-1] += _awaits_colon(tokens, at, family)
        elif token.text == ":" and awaited[-1]:
            awaited[-1] -= 1
        elif token.text in (":", "->") and _annotates(tokens, at, statement, brackets[-1], family):
            found.append((at, _end_of_type(tokens, at, is_in_brackets=brackets[-1] == "(")))
    return found


def _follows_let(tokens: list[Token], at: int) -> bool:
    before_name = [token.text for token in tokens[max(0, at - 3) : at]][:-1]
    return before_name[-1:] == ["let"] or before_name == ["let", "mut"]


def _awaits_colon(tokens: list[Token], at: int, family: str) -> bool:
    following = "".join(token.text for token in tokens[at + 1 : at + 2])
    if family == "python":
        return tokens[at].text == "lambda"
    return tokens[at].text != "lambda" and following not in (".", ":", ",", ")")


def _annotates(tokens: list[Token], at: int, statement: int, bracket: str, family: str) -> bool:
    if tokens[at].text == "->" or bracket == "(":
        return True
    if family == "javascript":
        before = [token.text for token in tokens[max(0, at - 2) : at]]
        return before[-1:] == [")"] or before[:1] in (["const"], ["let"], ["var"])
    target = [token.text for token in tokens[statement:at]]
    is_name = len(target) % 2 == 1 and set(target[1::2]) <= {"."}
    return not bracket and is_name and target[0] not in _BLOCKS


def _end_of_type(tokens: list[Token], start: int, *, is_in_brackets: bool) -> int:
    depth = 0
    for at in range(start + 1, len(tokens)):
        text, before = tokens[at].text, tokens[at - 1].text
        is_begun = at > start + 1 and before not in ("|", "&")
        ends_line = not (is_in_brackets or tokens[at].joined)
        is_body = text == "{" or (text == "=>" and before != ")")
        if not depth and (
            text in (",", "=", ":", *CLOSERS) or (is_begun and (ends_line or is_body))
        ):
            return at
        depth += (text in (*OPENERS, "<")) - (text in (*CLOSERS, ">"))
        if depth < 0 or text == ">=":
            return at
    return start + 1


def _type_words(tokens: list[Token], family: str) -> frozenset[str]:
    """Return the names in a type, the same however it is spelt. In Rust, every sign counts."""
    if family == "rust":
        return frozenset({" ".join(token.text for token in tokens)})
    texts = [token.text.removeprefix(QUOTED).lower() for token in tokens]
    names = {"none" if text == "optional" else text for text in texts if text[:1].isalnum()}
    is_array = ("[", "]") in pairwise(texts)
    return frozenset(names - _SPELLING | ({"array"} if is_array else set()))
