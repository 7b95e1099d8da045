"""Find a number that the fact states where the cited lines show another."""

import operator
import re
from collections.abc import Iterator, Sequence

from lorebus.meaning.grounding.exhibit import (
    MAX_LINE_CHARS,
    Exhibit,
    cited_lines,
    cited_text,
    is_comment,
    is_pointed,
)
from lorebus.meaning.grounding.quantities import Quantity, agree, in_code, in_prose
from lorebus.meaning.grounding.statement import Statement
from lorebus.meaning.tokens import stems
from lorebus.patterns import pattern

# Prose counts things with these, and code indexes with them.
SMALL_NUMBERS = range(10)
TRIVIAL_NUMBERS = (0, 1)
MAX_CONSTANTS_FOLLOWED = 8
NEARBY_LINES = 3
HTTP_STATUSES = range(200, 600)

_REFERENCE = pattern(
    r"""(?:\#|§|\b(?:issue|pr|bug|ticket|rule|step|phase|stage|tier|item|option|section|chapter
        |lines?|rfc|pep|iso|adr|cve|gh|commit|migration|incident|sprint)[ -]?)\d[\w.-]*
    |\b(?-i:[A-Z][A-Za-z]{1,12})[-/]\d[\d.-]*
    |\b\d{4}-\d\d(?:-\d\d)?|\b\d\d?[/.]\d\d?[/.]\d{4}|\b\d\d?:\d\d\b|\.[a-z]{1,4}:\d+(?:-\d+)?
    |\b(?:in|since|until|from|q\d)\ (?:19|20)\d\d\b
    |(?:\b\d\d?\ )?\b(?-i:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}
        \ \d{1,4}(?:,\ \d{4})?
    |(?:~|\b(?:about|around|roughly|approximately|nearly)\ )\d[\d.,]*
    |^\W{0,3}\d+[.):]\s|\(\d\)|\b\d+(?:xx|st|nd|rd|th)\b|\b\d+[a-f]+\d\w*""",
    re.IGNORECASE | re.VERBOSE,
)
# These count the code itself, which does not state them.
_COUNTED = pattern(r"places?|files?|copies|spaces?|modules?|constants?|ways?|steps?")
_PRODUCT = pattern(r"(?<=\w )(?!HTTP )([A-Z][\w.]*) $|^(Python|Node|Java|Go) $")
_DIGIT = pattern(r"\d")
_CONSTANT = pattern(r"\b[A-Z][A-Z0-9_]{2,}\b")
_ON_A_CONSTANT = pattern(r"[A-Z]{2} ([-+*]) (\d{1,9})\b")
_OPERATIONS = {"-": operator.sub, "+": operator.add, "*": operator.mul}


def stated_numbers(text: str) -> list[Quantity]:
    """Labels, dates, references and estimates are not the code's values."""
    if _DIGIT.search(text):
        text = _REFERENCE.sub(lambda match: " " * len(match[0]), text)
    return [number for number in in_prose(text) if not _counts_code(number)]


def _counts_code(number: Quantity) -> bool:
    return number.value in SMALL_NUMBERS and bool(_COUNTED.fullmatch(number.noun))


def shows(shown: Sequence[Quantity], number: Quantity) -> bool:
    # Three attempts are two retries.
    retries = number.noun in ("attempts", "tries") and isinstance(number.value, float)
    fewer = float(number.value) - 1 if retries else None
    return any(agree(number, other) or other.value == fewer for other in shown)


def wrong_number(statement: Statement, exhibits: Sequence[Exhibit]) -> str | None:
    stated = [n for n in stated_numbers(statement.asserted) if n.value not in TRIVIAL_NUMBERS]
    if not stated:
        return None
    text = cited_text(exhibits)
    shown = in_code(text) + in_prose(text)
    for number in stated:
        if shows(shown, number) or _is_implied(number, text):
            continue
        if not _has_rival(number, statement, exhibits):
            continue
        behind = _behind(exhibits)
        if not shows(behind, number) and not _is_computed(number, behind, text):
            return number.text
    return None


def _is_implied(number: Quantity, text: str) -> bool:
    """By a name such as HTTP_404, a longer version, a class of statuses, or a strict bound."""
    digits = re.escape(number.text)
    if re.search(rf"[A-Za-z_]{digits}(?!\d)|[\"'^~>]=?{digits}\.\d", text):
        return True
    if not number.text.isdecimal() or number.value in SMALL_NUMBERS:
        return False
    value = int(number.text)
    status_class = rf"|>= ?{value // 100}00\b" if value in HTTP_STATUSES else ""
    return bool(re.search(rf"< ?{value + 1}\b|> ?{value - 1}\b{status_class}", text))


def _is_computed(number: Quantity, constants: Sequence[Quantity], text: str) -> bool:
    """As in LIMIT - 6."""
    values = {constant.value for constant in constants if isinstance(constant.value, float)}
    return any(
        _OPERATIONS[sign](value, int(operand)) in number.readings
        for sign, operand in set(_ON_A_CONSTANT.findall(text))
        for value in values
    )


def _has_rival(number: Quantity, statement: Statement, exhibits: Sequence[Exhibit]) -> bool:
    """A number that is merely absent may come from elsewhere; another in its place refutes it."""
    mentioned = in_prose(statement.text)
    topic = _narrow_topic(number, statement)
    for exhibit in exhibits:
        for line in cited_lines(exhibit):
            if any(not shows(mentioned, other) for other in _same_kind(number, line)):
                on_topic = stems(line) & (statement.stems if topic is None else topic)
                if on_topic or (topic is None and is_pointed(exhibit)):
                    return True
    return False


def _narrow_topic(number: Quantity, statement: Statement) -> set[str] | None:
    """Only a line about Python refutes "Python 3.9", and only one about hooks "two hooks"."""
    if product := _PRODUCT.search(statement.text[: number.start]):
        return stems(product[0])
    is_count = number.value in SMALL_NUMBERS and len(number.readings) == 1
    return stems(number.noun) if is_count and number.text.isalpha() else None


def _same_kind(number: Quantity, line: str) -> Iterator[Quantity]:
    for other in in_code(line):
        is_operand = other.value in TRIVIAL_NUMBERS and not re.search(
            r"\w[\"']? ?[=:] ?$", line[max(other.start - 5, 0) : other.start]
        )
        if not is_operand and (type(other.value) is type(number.value) or "." in number.text):
            yield other


def _behind(exhibits: Sequence[Exhibit]) -> list[Quantity]:
    """The numbers in nearby comments, and those of the constants that the cited lines use."""
    lines: list[str] = []
    for exhibit in exhibits:
        lines += filter(is_comment, cited_lines(exhibit, NEARBY_LINES))
        constants = list(dict.fromkeys(_CONSTANT.findall(cited_text([exhibit]))))
        for constant in constants[:MAX_CONSTANTS_FOLLOWED]:
            lines.append(next((line for line in exhibit.lines if constant in line), ""))
    return [number for line in lines for number in in_code(line[:MAX_LINE_CHARS])]
