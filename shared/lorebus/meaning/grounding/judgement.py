"""Decide whether to doubt a fact.

A doubted memory is withheld, so doubt takes evidence against it: another value, another name, or
lines about something else. Subtler errors are left to the reader.
"""

from collections.abc import Sequence

from lorebus.meaning.grounding.exhibit import (
    MAX_LINE_CHARS,
    Cosines,
    Exhibit,
    cited_text,
)
from lorebus.meaning.grounding.names import MAX_NAMES, names, wrong_name
from lorebus.meaning.grounding.numbers import wrong_number
from lorebus.meaning.grounding.relevance import is_irrelevant
from lorebus.meaning.grounding.settings import wrong_setting
from lorebus.meaning.grounding.statement import Statement, read
from lorebus.meaning.tokens import stems

# So much code shows nearly any word or number, and takes long to read.
MAX_CITED_CHARS = 20_000
MAX_QUOTE_CHARS = 60


def doubt(subject: str, fact: str, exhibits: Sequence[Exhibit], cosines: Cosines) -> str | None:
    """Why the memory should be withheld, if it should. Never quotes code: it may hold a secret."""
    # A folder, a binary file or an empty one shows nothing, so it excuses nothing.
    readable = [exhibit for exhibit in exhibits if any(map(str.strip, exhibit.lines))]
    if not readable:
        return None
    statement = read(subject, fact)
    text = cited_text(readable)
    if len(text) > MAX_CITED_CHARS:
        return _not_shown(wrong_setting(statement, _lines_naming(statement, text)))
    if wrong := _wrong_value(statement, readable, text):
        return _not_shown(wrong)
    if any(_is_named(statement, each) for each in exhibits if each not in readable):
        return None
    is_unrelated = is_irrelevant(statement, readable, cosines)
    return "the cited lines are about something else" if is_unrelated else None


def _wrong_value(statement: Statement, exhibits: Sequence[Exhibit], text: str) -> str | None:
    return (
        wrong_number(statement, exhibits)
        or wrong_setting(statement, text)
        or wrong_name(statement, exhibits)
    )


def _is_named(statement: Statement, exhibit: Exhibit) -> bool:
    """A fact about a folder may cite lines beside it that are only an example."""
    name = stems(exhibit.path.rstrip("/").rpartition("/")[2].lstrip(".").partition(".")[0])
    return bool(name) and name <= statement.stems


def _lines_naming(statement: Statement, text: str) -> str:
    present = [name for name in names(statement.asserted)[:MAX_NAMES] if name in text]
    lines = text.split("\n") if present else []
    found = "\n".join(
        line for line in lines if len(line) <= MAX_LINE_CHARS and any(n in line for n in present)
    )
    return found if len(found) <= MAX_CITED_CHARS else ""


def _not_shown(claim: str | None) -> str | None:
    return f"the cited lines do not show {claim[:MAX_QUOTE_CHARS]}" if claim else None
