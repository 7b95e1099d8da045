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
)
from lorebus.meaning.grounding.names import MAX_NAMES, is_in_file, names
from lorebus.meaning.grounding.statement import Statement
from lorebus.meaning.tokens import STOP_WORDS, stems
from lorebus.patterns import pattern

MIN_TELLING_WORDS = 3
SETTLING_SHARE = 0.4
SETTLING_WORDS = 4
MIN_COSINE = 0.28
MIN_COSINE_WITH_SHARED_WORDS = 0.22
MIN_COSINE_WITH_STRANGE_NAMES = 0.35
# The model sees only a sample of a whole file.
MIN_COSINE_FOR_WHOLE_FILES = 0.15
# A line or two, such as one setting, has few words to be near with.
MIN_COSINE_FOR_FEW_LINES = 0.15
FEW_LINES = 3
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
_ABOUT_FORM = pattern(
    r"\b(?:tabs|indent\w*|semicolons?|(?:single|double)[ -]quote[sd]?|trailing commas?|braces"
    r"|\w+[_ -]?(?-i:Case)|(?:snake|kebab)[_-]case|naming|docstrings?|jsdoc|comments|line length"
    r"|type (?:hints?|annotations?)|f-strings?|arrow functions?|early returns?|guard clauses?"
    r"|(?:named|default) exports?|(?:absolute|relative) imports?|keyword-only|commonjs)\b",
    re.IGNORECASE,
)
_SYNC_RULE = pattern(r"\b(?:in sync|in step|together|must (?:match|agree)|both|mirrors?)\b")
# Signs, and keywords that are rare in prose: a fact that has one is quoting code.
_VERBATIM = pattern(
    r"(?<!\w)[%@$]\w+|\b(?:const|async|await|enum|defer|lambda|(?<=with )require)\b"
)
_LONG_NUMBER = pattern(r"\b\d{3,}\b")
_BACKTICKED = pattern(r"`([^`\n]{2,80})`")


def is_irrelevant(statement: Statement, exhibits: Sequence[Exhibit], cosines: Cosines) -> bool:
    said = stems(statement.text)
    shown = {stem for stem in stems(cited_text(exhibits)) if not stem.isdigit()}
    enough = _settling_words(statement, min(len(said), len(shown)))
    if len(said & shown) >= enough:
        return False
    shared_words = len(said & (shown | _surroundings(exhibits)))
    if shared_words >= enough or _is_quoted(statement, cited_text(exhibits)):
        return False
    if not _can_judge(statement, exhibits):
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
    commands = [words.split()[-1:] for words in _BACKTICKED.findall(statement.text)]
    quoted = [word for last in commands for word in last if len(word) > 2]
    quoted += names(statement.text) + _VERBATIM.findall(statement.text)
    numbers = _LONG_NUMBER.findall(statement.asserted)
    return any(name in text for name in (*quoted, *numbers))


def _surroundings(exhibits: Sequence[Exhibit]) -> set[str]:
    return stems("\n".join(line for e in exhibits for line in (e.path, *headings(e))))


def _settling_words(statement: Statement, available: int) -> float:
    # Most words of a sync rule are about the other places.
    if _SYNC_RULE.search(statement.text):
        return 1
    return max(min(SETTLING_WORDS, SETTLING_SHARE * available), 1)


def _floor(statement: Statement, exhibits: Sequence[Exhibit], shared_words: int) -> float:
    """The words tip the balance where the model is unsure."""
    if any(exhibit.start is None for exhibit in exhibits):
        return MIN_COSINE_FOR_WHOLE_FILES
    named = names(statement.asserted)[:MAX_NAMES]
    if named and not any(is_in_file(name, exhibits) for name in named):
        return MIN_COSINE_WITH_STRANGE_NAMES
    if sum(len(cited_lines(exhibit)) for exhibit in exhibits) <= FEW_LINES:
        return MIN_COSINE_FOR_FEW_LINES
    return MIN_COSINE_WITH_SHARED_WORDS if shared_words > 1 else MIN_COSINE


def _passage(statement: Statement, exhibit: Exhibit) -> str:
    """The model reads only the start of a text, so give it the most promising lines."""
    start, end = telling_lines(statement.text, exhibit, PASSAGE_LINES) or (None, None)
    lines = cited_lines(exhibit._replace(start=start, end=end))
    text = " ".join([exhibit.path, *headings(exhibit)[-1:], *lines])
    return " ".join(text.split())[:MAX_PASSAGE_CHARS]
