"""Files so short that their content is the value, such as `.nvmrc`. Each of their lines counts."""

from msgspec.structs import replace

from lorebus.checkout.anchors import hazards
from lorebus.checkout.anchors.concealing import has_short_secret
from lorebus.checkout.anchors.display import shown
from lorebus.checkout.anchors.hashing import hash_words
from lorebus.checkout.anchors.located import EDITED, Located, changed, held
from lorebus.checkout.anchors.source import Layer, Source, Span
from lorebus.checkout.anchors.tokens import line_tokens, loose_tokens
from lorebus.checkout.anchors.tree import Tree
from lorebus.checkout.anchors.values import Cited, value_now, view_of
from lorebus.domain.anchor import Anchor, Value
from lorebus.domain.citation import Place

# Comments aside. The limit on the whole text only spares larger files the lexer.
MAX_LINES = 3
MAX_WORDS = 16
MAX_TEXT_CHARS = 2_000


def tiny_lines(source: Source | None) -> Cited | None:
    """The lines that are a file's value; None for an ordinary file."""
    if source is None or len(source.text) > MAX_TEXT_CHARS:
        return None
    rows = source.code.filled
    is_short = len(rows) <= MAX_LINES and 0 < len(source.code.words) <= MAX_WORDS
    if is_short and all(_states_a_value(source, row) for row in rows):
        return source, Span(rows[0], rows[-1])
    return None


def with_lines(anchor: Anchor, source: Source, span: Span, value: Value | None) -> Anchor:
    anchor = replace(anchor, value=value, conceals=has_short_secret(source, span))
    code = view_of(source, anchor).code
    return replace(
        anchor,
        text=shown(source, span),
        line_hashes=tuple(_line_hash(code, row) for row in code.filled),
        token_hash=_token_hash(code),
    )


def locate_tiny(tree: Tree, old: Place, now: Place, anchor: Anchor) -> Located:
    source = tree.source(now)
    span = _lines_left(view_of(source, anchor), anchor) if source else None
    if source is None or span is None:
        return changed(tree, now, EDITED)
    if why := hazards.hazard(source, span, anchor):
        return changed(tree, now, why)
    if anchor.value is None:
        return held(tree, old, now)
    value = value_now(source, span, anchor)
    if value is None or (value != anchor.value.text and tree.is_ignored(now.path)):
        return changed(tree, now, EDITED)
    return held(tree, old, now, value)


def has_same_lines(source: Source, anchor: Anchor) -> bool:
    """Whether it is a tiny file with the cited lines and no others."""
    return (
        bool(tiny_lines(source)) and _token_hash(view_of(source, anchor).code) == anchor.token_hash
    )


def _states_a_value(source: Source, row: int) -> bool:
    """A short program, or a short note, is an ordinary file that has yet to grow."""
    if source.syntax.sort == "prose":
        words = source.code.line_words[row]
        return not source.lines[row].startswith("#") and (
            len(words) == 1 or any(char.isdigit() for word in words for char in word)
        )
    return source.syntax.family in ("data", "other") or bool(source.outline.assigned(row))


def _lines_left(source: Source, anchor: Anchor) -> Span | None:
    """Lines may be added anywhere, or the whole be laid out anew."""
    code = source.code
    rows = {_line_hash(code, row): row for row in reversed(code.filled)}
    if all(kept in rows for kept in anchor.line_hashes):
        found = [rows[kept] for kept in anchor.line_hashes]
        return Span(min(found), max(found))
    if code.filled and len(source.text) <= MAX_TEXT_CHARS:
        is_same = _token_hash(code) == anchor.token_hash
        return Span(code.filled[0], code.filled[-1]) if is_same else None
    return None


def _line_hash(code: Layer, row: int) -> int:
    return hash_words(line_tokens(code.lines[row].rstrip().rstrip(",;"), code.syntax))


def _token_hash(code: Layer) -> int:
    return hash_words(token.text for token in loose_tokens(code.lines, code.filled, code.syntax))
