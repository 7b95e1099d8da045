"""Find a name or literal that the fact gives where the cited lines show another of its kind.

A name that is merely absent proves nothing: it may be a command, or live in another file.
"""

import re
from collections.abc import Iterator, Sequence

from lorebus.meaning.grounding.exhibit import (
    Exhibit,
    cited_lines,
    cited_text,
    headings,
)
from lorebus.meaning.grounding.statement import QUOTED, Statement
from lorebus.meaning.tokens import stems
from lorebus.patterns import pattern

MAX_NAMES = 12
NEARBY_LINES = 3
# In a longer citation some name is always alike.
MAX_RIVAL_LINES = 40
MAX_ANY_LITERAL_LINES = 15

_TOKEN = pattern(r"(?<![\w-])-{0,2}[A-Za-z_][A-Za-z0-9_]*(?:-[A-Za-z0-9]+)*", re.ASCII)
_SHAPES = pattern(
    r"(_*[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)"  # A_CONSTANT
    r"|(_*[a-z][a-z0-9]*(?:_[a-z0-9]+)+)"  # a_function
    r"|([a-z]{2,}[0-9]*[A-Z]\w+)"  # aMethod
    r"|((?=\w*[a-z]{2})[A-Z]\w+?[A-Z][a-z]{2}\w*)"  # AClass
    r"|([A-Z][A-Za-z]*(?:-[A-Z][A-Za-z]*)+)"  # A-Header
    r"|(--[a-z][\w-]+)"  # --a-flag
)
_NAMING_STYLE = pattern(r"(?:snake|camel|pascal|kebab|upper)\w*case", re.IGNORECASE)
_ELSEWHERE = pattern(r"\b(?:in|from|by|[Rr]un|[Uu]pdate|[Ee]dit|match\w*|with) `?$")


def names(text: str) -> list[str]:
    """The words that are spelt as only identifiers are."""
    found = dict.fromkeys(token for token in _TOKEN.findall(text) if not _is_plain(token))
    return [name for name in found if _shape(name) and not _NAMING_STYLE.search(name)]


def wrong_name(statement: Statement, exhibits: Sequence[Exhibit]) -> str | None:
    focused = [exhibit for exhibit in exhibits if len(cited_lines(exhibit)) <= MAX_RIVAL_LINES]
    text, said = cited_text(focused), _flat(statement.text)
    for suspects, is_shown in (
        (_lookalikes(statement, text), is_in_file),
        (_literals(statement, focused), _is_near),
    ):
        for name, rivals in suspects:
            if _is_contested(rivals, said) and not is_shown(name, exhibits):
                return name
    return None


def _lookalikes(statement: Statement, text: str) -> Iterator[tuple[str, list[str]]]:
    for name in names(statement.asserted)[:MAX_NAMES]:
        if name not in text and (name.isupper() or not _is_placed_elsewhere(name, statement)):
            yield name, [other for other in names(text) if _are_alike(name, other)]


def _literals(statement: Statement, exhibits: Sequence[Exhibit]) -> Iterator[tuple[str, list[str]]]:
    # Quoted words with spaces are as often a paraphrase or a command as a literal.
    literals = [text for text in _quoted(statement.asserted) if " " not in text.strip()]
    lines = [line for exhibit in exhibits for line in cited_lines(exhibit)] if literals else []
    for literal in literals[:MAX_NAMES]:
        # One that the file has elsewhere needs a rival in a line on the fact's own topic.
        is_any_line = len(lines) <= MAX_ANY_LITERAL_LINES and not is_in_file(literal, exhibits)
        places = [line for line in lines if is_any_line or stems(line) & statement.stems]
        yield (
            literal,
            [text for line in places for text in _quoted(line) if _could_be(literal, text)],
        )


def _could_be(literal: str, other: str) -> bool:
    is_same_sort = literal.isupper() == other.isupper() and ("://" in literal) == ("://" in other)
    return is_same_sort and " " not in other


def _are_alike(name: str, other: str) -> bool:
    """Spelt in the same style, with at least half of the parts in common."""
    if _shape(name) != _shape(other):
        return False
    ours, theirs = stems(name), stems(other)
    return 2 * len(ours & theirs) >= max(len(ours), len(theirs)) and not theirs <= ours


def _is_contested(rivals: Sequence[str], said: str) -> bool:
    return any(_flat(rival) not in said for rival in rivals)


def _is_placed_elsewhere(name: str, statement: Statement) -> bool:
    return bool(_ELSEWHERE.search(statement.asserted.partition(name)[0][-20:]))


def _is_near(name: str, exhibits: Sequence[Exhibit]) -> bool:
    around = [line for exhibit in exhibits for line in (exhibit.path, *headings(exhibit))]
    return _flat(name) in _flat("\n".join([cited_text(exhibits, NEARBY_LINES), *around]))


def is_in_file(name: str, exhibits: Sequence[Exhibit]) -> bool:
    files = {exhibit.path: exhibit.lines for exhibit in exhibits}
    return any(_flat(name) in _flat("\n".join([path, *lines])) for path, lines in files.items())


def _quoted(text: str) -> list[str]:
    return ["".join(groups) for groups in QUOTED.findall(text)]


def _is_plain(word: str) -> bool:
    return word.isalpha() and word[1:].islower()


def _shape(name: str) -> int | None:
    match = _SHAPES.fullmatch(name)
    return match.lastindex if match else None


def _flat(text: str) -> str:
    """maxAge, max_age and Max-Age are one name."""
    return text.lower().replace("_", "").replace("-", "")
