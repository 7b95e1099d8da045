"""Whether the cited lines are about what the fact is about.

Shared words can only acquit. It takes the model to say that lines are about something else.
"""

import re
from collections.abc import Sequence

from lorebus.meaning.grounding.excerpt import telling_lines
from lorebus.meaning.grounding.exhibit import (
    Cosines,
    Exhibit,
    cited_lines,
    cited_text,
    headings,
    stems,
)
from lorebus.meaning.grounding.names import MAX_NAMES, is_in_file, names
from lorebus.meaning.grounding.statement import Statement
from lorebus.meaning.tokens import STOP_WORDS

MIN_TELLING_WORDS = 3
SETTLING_SHARE = 0.4
SETTLING_WORDS = 4
MIN_COSINE = 0.28
MIN_COSINE_WITH_SHARED_WORDS = 0.22
MIN_COSINE_WITH_STRANGE_NAMES = 0.35
MAX_PASSAGES = 4
PASSAGE_LINES = 12
MAX_PASSAGE_CHARS = 600
MIN_ASCII_SHARE = 0.95

_ENGLISH = (STOP_WORDS - {"a", "am", "an", "as", "do", "i", "me", "no"}) | {"must", "never", "use"}
_FOREIGN = frozenset(
    "der die das und ist nicht werden wird mit le la les des est sont une dans el los las es en "  # noqa: SIM905
    "de se que um uma em il di che sono het een van zijn och att är jest nie się yang dan".split()
)
# Any code is an example of how code is written, whatever it is about.
_ABOUT_FORM = re.compile(
    r"\b(?:tabs|indent\w*|semicolons?|(?:single|double)[ -]quote[sd]?|trailing commas?|braces"
    r"|\w+[_ -]?(?-i:Case)|(?:snake|kebab)[_-]case|naming|docstrings?|jsdoc|comments|line length"
    r"|type (?:hints?|annotations?)|f-strings?|arrow functions?|early returns?|guard clauses?"
    r"|(?:named|default) exports?|(?:absolute|relative) imports?|keyword-only|commonjs)\b",
    re.IGNORECASE,
)
_VERBATIM = re.compile(r"`([^`\n]{2,80})`|(?<!\w)([%@$]\w+)")


def is_irrelevant(statement: Statement, exhibits: Sequence[Exhibit], cosines: Cosines) -> bool:
    if _is_quoted(statement, cited_text(exhibits)) or not _can_judge(statement, exhibits):
        return False
    said = stems(statement.text)
    shared_words = _shared_words(said, exhibits)
    if shared_words >= min(SETTLING_WORDS, SETTLING_SHARE * len(said)):
        return False
    passages = [_passage(statement, exhibit) for exhibit in exhibits]
    scores = cosines(f"{statement.subject}: {statement.text}", passages)
    return max(scores) < _floor(statement, exhibits, shared_words) if scores else False


def _can_judge(statement: Statement, exhibits: Sequence[Exhibit]) -> bool:
    return (
        len(exhibits) <= MAX_PASSAGES
        and len(stems(statement.text)) >= MIN_TELLING_WORDS
        and _is_english(statement.text)
        and not _ABOUT_FORM.search(statement.text)
    )


def _is_english(text: str) -> bool:
    found = re.findall(r"[^\W\d_]+", text.lower())
    if sum(map(str.isascii, found)) < MIN_ASCII_SHARE * len(found):
        return False
    return sum(word in _ENGLISH for word in found) > sum(word in _FOREIGN for word in found)


def _is_quoted(statement: Statement, text: str) -> bool:
    verbatim = ["".join(groups) for groups in _VERBATIM.findall(statement.text)]
    return any(name in text for name in (*names(statement.text), *verbatim))


def _shared_words(said: set[str], exhibits: Sequence[Exhibit]) -> int:
    around = [line for exhibit in exhibits for line in (exhibit.path, *headings(exhibit))]
    return len(said & stems("\n".join([cited_text(exhibits), *around])))


def _floor(statement: Statement, exhibits: Sequence[Exhibit], shared_words: int) -> float:
    """The words tip the balance where the model is unsure."""
    named = names(statement.asserted)[:MAX_NAMES]
    if named and not any(is_in_file(name, exhibits) for name in named):
        return MIN_COSINE_WITH_STRANGE_NAMES
    return MIN_COSINE_WITH_SHARED_WORDS if shared_words > 1 else MIN_COSINE


def _passage(statement: Statement, exhibit: Exhibit) -> str:
    """The model reads only the start of a text, so give it the most promising lines."""
    start, end = telling_lines(statement.text, exhibit, PASSAGE_LINES) or (None, None)
    lines = cited_lines(exhibit._replace(start=start, end=end))
    text = " ".join([exhibit.path, *headings(exhibit)[-1:], *lines])
    return " ".join(text.split())[:MAX_PASSAGE_CHARS]
