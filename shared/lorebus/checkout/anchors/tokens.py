"""Cut code into words and tokens, and hash them.

Tokens come exact, or loose: without all that a formatter may add or drop. Anchors store the hashes,
so none of this may change within an anchor version.
"""

import re
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

from lorebus.base.text import pattern
from lorebus.checkout.anchors.syntax import CLOSE, OPEN, OPEN_PROSE, Syntax

_WORD_BYTES = b"abcdefghijklmnopqrstuvwxyz0123456789_\n" + bytes(range(128, 256))
_SHORT_BITS = 0xFFFFFF
_ONLY_WORDS = bytes(b if b in _WORD_BYTES else 32 for b in bytes(range(256)).lower())

# Leads each token that lies in a string, so that it is never taken for a bracket or a keyword.
QUOTED = OPEN

_WORD = r"(?:[0-9A-Za-z_]|[^\x00-\x7f\s])++"
_TOKEN = pattern(
    rf"{OPEN}[^{CLOSE}]*+{CLOSE}?|{_WORD}|[=!]==?|[<>:+*/%&|^-]=|=>|->|::|&&|\|\||\?\?|\*\*|\S"
)
_PLAIN_TOKEN = pattern(rf"{_WORD}|-++|\S")
_PIECE_TOKEN = pattern(rf"{_WORD}|.", re.DOTALL)
_QUOTED_KEY = pattern(rf"(^\s*+|[{{,]\s*+){OPEN}(\w++){CLOSE}(?=\s*:)")

OPENERS, CLOSERS = frozenset("([{"), frozenset(")]}")
_COMMA, _ASSIGNED, _ATOM = 1, 2, 99
_AROUND_LOOP_TUPLES = (("for", "in"), ("in", ":"))
_LOOSEST_FIRST = (
    "= += -= *= /= %= &= |= ^= ; return import del",
    ",",
    "=> -> lambda yield := : for as assert raise throw case while elif with",
    "? if else",
    "|| or ??",
    "&& and",
    "not",
    "== != === !== < > <= >= in is instanceof",
    "|",
    "^",
    "&",
    "+ -",
    "* / %",
    "! ~ await typeof new",
    "**",
    ". ::",
)
_BINDING = {token: rank for rank, level in enumerate(_LOOSEST_FIRST) for token in level.split()}
_FIRST_OPERATOR = _BINDING["||"]
_CONTINUES = frozenset(t for t, rank in _BINDING.items() if rank and not t.isalpha()) - {",", ":"}


class Token(NamedTuple):
    text: str
    row: int
    # Whether it belongs with the token before it: on one line, or in one wrapped expression.
    joined: bool


def line_tokens(line: str, syntax: Syntax) -> list[str]:
    if syntax.sort == "prose":
        plain = _PLAIN_TOKEN.findall(line.replace("'", '"'))
        return ["-" if token[0] == "-" else token for token in plain]
    if syntax.family == "javascript":
        line = _QUOTED_KEY.sub(r"\1\2", line)
    tokens: list[str] = []
    for token in _TOKEN.findall(line):
        if token[0] == OPEN:
            tokens += _string_tokens(token)
        else:
            tokens.append(token.lower() if token[0].isdigit() else token)
    return tokens


def loose_tokens(lines: list[str], rows: list[int], syntax: Syntax) -> list[Token]:
    found = [(text, row) for row in rows for text in _without_line_ending(lines[row], syntax)]
    texts, token_rows = [text for text, _ in found], [row for _, row in found]
    dropped, wrapped = _optional(texts, token_rows, syntax)
    tokens: list[Token] = []
    for at, (text, row) in enumerate(found):
        if at not in dropped:
            joined = bool(tokens) and (tokens[-1].row == row or at in wrapped)
            if tokens and syntax.sort == "code":
                joined = joined or text in _CONTINUES or tokens[-1].text in _CONTINUES - {">"}
            tokens.append(Token(text, row, joined))
    return tokens


def only_word_bytes(data: bytes) -> bytes:
    """Fold ASCII case and turn punctuation into spaces; lines stay as they are."""
    return data.translate(_ONLY_WORDS)


def only_words(text: str) -> str:
    return only_word_bytes(text.encode(errors="replace")).decode()


def words_of(text: str) -> list[str]:
    return only_words(text).split()


def short_hash(text: str) -> int:
    """Hash evidence that is only weighed, where a rare collision costs little."""
    return crc32(text.encode(errors="replace")) & _SHORT_BITS


def short_hashes(words: Iterable[bytes]) -> set[int]:
    return {code & _SHORT_BITS for code in map(crc32, words)}


def hash_words(words: Iterable[str]) -> int:
    return short_hash(" ".join(words))


def hash_pairs(text: str) -> list[int]:
    """Hash each two words in a row, leaving out numbers."""
    words = [word for word in words_of(text) if not word[0].isdigit()]
    return list(map(hash_words, pairwise(words)))


def digest(tokens: Iterable[str]) -> str:
    """Hash evidence that decides a match."""
    return blake2b("\n".join(tokens).encode(errors="replace"), digest_size=6).hexdigest()


def _string_tokens(piece: str) -> list[str]:
    """Tokenise a string without its quotes, so that adjacent literals read as one."""
    parts = _PIECE_TOKEN.findall(piece.strip(OPEN + CLOSE))
    if piece.startswith(OPEN_PROSE):
        parts = [part for part in parts if not part.isspace()]
    return [QUOTED + part for part in parts] or [QUOTED]


def _without_line_ending(line: str, syntax: Syntax) -> list[str]:
    tokens = line_tokens(line, syntax)
    return tokens[:-1] if tokens[-1:] == ["\\"] else tokens


def _optional(texts: list[str], rows: list[int], syntax: Syntax) -> tuple[set[int], set[int]]:
    """Find the tokens that change nothing, and those inside redundant parentheses."""
    dropped = {at for at in range(len(texts)) if _is_filler(texts, rows, at, syntax)}
    if syntax.family == "rust":
        dropped |= _arm_commas(texts, rows)
    wrapped: set[int] = set()
    for start, end, inside in _brackets(texts) if syntax.sort == "code" else ():
        if _is_single_tuple(texts, start, end, inside) and syntax.family in ("python", "rust"):
            dropped.discard(end - 1)
        elif _is_redundant(texts, rows, start, end, [texts[i] for i in inside if i not in dropped]):
            dropped |= {start, end}
            wrapped.update(inside[1:])
        elif syntax.family == "rust" and _is_bare_block(texts, start, end, inside):
            dropped |= {start, end}
    return dropped, wrapped


def _is_filler(texts: list[str], rows: list[int], at: int, syntax: Syntax) -> bool:
    text, following = texts[at], texts[at + 1] if at + 1 < len(texts) else ""
    ends_line = bool(following) and rows[at + 1] != rows[at]
    if text == ",":
        return following in CLOSERS or following == ">"
    if text == ";":
        # Only in the head of a loop does it matter on which side of one something stands.
        return "for" not in texts[max(0, at - 20) : at] or following in ("", "}") or ends_line
    return (
        text == "|"
        and syntax.family == "javascript"
        and at > 0
        and texts[at - 1] in ("=", ":", "(", "<")
    )


def _arm_commas(texts: list[str], rows: list[int]) -> set[int]:
    """Find the commas between Rust's match arms, which rustfmt adds and drops with blocks."""
    arms = {row for text, row in zip(texts, rows, strict=True) if text == "=>"}
    line_ends = (at for at in range(len(texts) - 1) if rows[at] != rows[at + 1])
    return {at for at in line_ends if texts[at] == "," and rows[at + 1] in arms}


def _brackets(texts: list[str]) -> Iterator[tuple[int, int, list[int]]]:
    """Yield each pair of brackets, inner ones first, with the tokens directly in it."""
    stack: list[tuple[int, list[int]]] = [(-1, [])]
    for at, text in enumerate(texts):
        if text in CLOSERS and len(stack) > 1:
            start, inside = stack.pop()
            yield start, at, inside
        stack[-1][1].append(at)
        if text in OPENERS:
            stack.append((at, []))


def _is_call(texts: list[str], start: int) -> bool:
    before = texts[start - 1] if start else ""
    is_member = start > 1 and texts[start - 2] in (".", "::")
    return bool(before) and (is_member or before not in _BINDING) and before not in OPENERS


def _is_single_tuple(texts: list[str], start: int, end: int, inside: list[int]) -> bool:
    commas = [at for at in inside if texts[at] == ","]
    is_import = start > 0 and texts[start - 1] == "import"
    grouping = texts[start] == "(" and not is_import and not _is_call(texts, start)
    return grouping and commas == [end - 1]


def _is_redundant(
    texts: list[str], rows: list[int], start: int, end: int, inside: list[str]
) -> bool:
    """Whether what the parentheses hold binds more tightly than what stands on either side."""
    if texts[start] != "(" or not inside or _is_call(texts, start):
        return False
    before, after = texts[start - 1] if start else "", "".join(texts[end + 1 : end + 2])
    if "for" in texts[max(0, start - 12) : start] and (before, after) in _AROUND_LOOP_TUPLES:
        return True
    held = min(
        max(_BINDING.get(text, _ATOM), _ASSIGNED) if text != "," else _COMMA for text in inside
    )
    left = _COMMA if before in OPENERS else _BINDING.get(before, 0)
    right = _COMMA if after in CLOSERS else _BINDING.get(after, 0)
    if after and rows[end + 1] != rows[end] and after not in _CONTINUES:
        right = 0
    elif after in ("(", "["):
        right = _BINDING["."]
    if max(left, right) < _FIRST_OPERATOR and held > _COMMA:
        # A whole operand of an assignment, a list or a condition; only conditions can regroup.
        return held > right or after not in ("?", "if")
    return held > left and (held > right or held == right >= _FIRST_OPERATOR) and after != "**"


def _is_bare_block(texts: list[str], start: int, end: int, inside: list[int]) -> bool:
    """Whether these braces hold the single expression of a closure or a match arm."""
    opens_body = texts[start] == "{" and start > 0 and texts[start - 1] in ("=>", "|", "||")
    return opens_body and all(texts[at] != ";" or at == end - 1 for at in inside)
