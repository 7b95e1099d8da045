"""Lines of code as pieces of plain text, each with a style. Only a template makes them markup."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import accumulate, groupby

import msgspec
from msgspec.structs import replace
from pygments.lexer import Lexer
from pygments.lexers import TextLexer, get_lexer_for_filename
from pygments.token import Comment, Keyword, Name, Number, Operator, String
from pygments.util import ClassNotFound

from lorebus.domain.citation import Place

KEPT_LEXERS = 256
# Another program may have written an anchor, and some lexers are slow on odd text.
MAX_STYLED_CHARS = 4_000
TAB_CHARS = 4

_STYLES = (
    (Comment, "comment"),
    (String, "string"),
    (Number, "constant"),
    (Keyword.Constant, "constant"),
    (Keyword, "keyword"),
    (Operator.Word, "keyword"),
    (Name.Function, "name"),
    (Name.Class, "name"),
    (Name.Decorator, "name"),
    (Name.Tag, "name"),
    (Name.Builtin, "constant"),
)
_WORD = re.compile(r"\w+|\s+|.")
_CUT = re.compile(r"… and \d+ more")


class Piece(msgspec.Struct, frozen=True):
    text: str
    style: str
    differs: bool = False


class CodeLine(msgspec.Struct, frozen=True):
    number: int | None
    pieces: list[Piece]
    # cited, removed or added; empty for a line around those.
    role: str = ""

    @property
    def text(self) -> str:
        return "".join(each.text for each in self.pieces)


def highlighted(path: str, start: int, runs: Sequence[tuple[str, str]]) -> list[CodeLine]:
    """Style runs of (text, role). Each is lexed alone, so a cut inside a string spoils no other."""
    runs = [(text.expandtabs(TAB_CHARS), role) for text, role in runs if text]
    rows = [row for text, _ in runs for row in text.split("\n")]
    code = (row for row in rows if row.strip() and not _CUT.fullmatch(row))
    margin = min((len(row) - len(row.lstrip(" ")) for row in code), default=0)
    styled = ((pieces, role) for text, role in runs for pieces in _styled(path, text, margin))
    return [
        CodeLine(None, [Piece(row, "comment")]) if _CUT.fullmatch(row) else CodeLine(number, *each)
        for number, (row, each) in enumerate(zip(rows, styled, strict=True), start)
    ]


def compared(
    old_place: Place, old_text: str, new_place: Place, new_text: str
) -> tuple[list[CodeLine], list[CodeLine]]:
    """Both sides, with the lines and the words that differ marked."""
    old = highlighted(old_place.path, old_place.start or 1, [(old_text, "")])
    new = highlighted(new_place.path, new_place.start or 1, [(new_text, "")])
    matcher = SequenceMatcher(None, [each.text for each in old], [each.text for each in new])
    for verb, old_from, old_to, new_from, new_to in matcher.get_opcodes():
        if verb != "equal":
            old[old_from:old_to] = [replace(e, role="removed") for e in old[old_from:old_to]]
            new[new_from:new_to] = [replace(e, role="added") for e in new[new_from:new_to]]
            for one, other in zip(range(old_from, old_to), range(new_from, new_to), strict=False):
                old[one], new[other] = _marked(old[one], new[other]), _marked(new[other], old[one])
    return old, new


def _marked(line: CodeLine, other: CodeLine) -> CodeLine:
    words = _WORD.findall(line.text)
    starts, differs = [0, *accumulate(map(len, words))], [True] * len(line.text)
    for same in SequenceMatcher(None, words, _WORD.findall(other.text)).get_matching_blocks():
        first, last = starts[same.a], starts[same.a + same.size]
        differs[first:last] = [False] * (last - first)
    styles = [each.style for each in line.pieces for _ in each.text]
    return replace(line, pieces=_pieces(line.text, styles, differs))


def _styled(path: str, text: str, margin: int) -> Iterator[list[Piece]]:
    rows = [row[margin:] if row[:margin].isspace() else row for row in text.split("\n")]
    text = "\n".join(rows)
    styles = [""] * (len(text) + 1)
    if len(text) <= MAX_STYLED_CHARS:
        lexer = _lexer(path.rpartition("/")[2])
        for start, kind, value in lexer.get_tokens_unprocessed(text + "\n"):
            style = next((name for family, name in _STYLES if kind[: len(family)] == family), "")
            styles[start : start + len(value)] = [style] * len(value)
    for row, start in zip(rows, accumulate((len(r) + 1 for r in rows), initial=0), strict=False):
        yield _pieces(row, styles[start : start + len(row)], [False] * len(row))


def _pieces(text: str, styles: list[str], differs: list[bool]) -> list[Piece]:
    runs = groupby(zip(text, styles, differs, strict=True), key=lambda each: each[1:])
    return [Piece("".join(each[0] for each in run), *look) for look, run in runs]


@lru_cache(KEPT_LEXERS)
def _lexer(file_name: str) -> Lexer:
    try:
        lexer: Lexer = get_lexer_for_filename(file_name, startinline=True)
    except ClassNotFound:
        lexer = TextLexer()
    return lexer
