"""Find a number that the fact states where the cited lines show another.

Each number is read with every value that it may stand for, so "30 s" agrees with `30_000`.
"""

import math
import operator
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lorebus.base.text import pattern
from lorebus.language.support.assertions import Assertion
from lorebus.language.support.cited_code import (
    MAX_LINE_CHARS,
    CitedCode,
    cited_lines,
    cited_text,
    is_comment,
    is_short,
)
from lorebus.language.words import SPELLED, stems, value_of

# Text, so that a version such as 1.2.3 is a value too.
Value = float | str

_DIGITS = r"\d{1,3}(?:,\d{3}){1,6}(?!\d)|\d[\d_]{0,24}(?:\.\d{1,12}){0,3}(?:e-?\d\d?)?"
_NUMBER = pattern(
    r"(?<![A-Za-z0-9_.])v?"
    rf"(0x[0-9a-f_]{{1,20}}|0[ob][0-7]{{1,32}}|{_DIGITS}|\.\d{{1,9}})"
    r"(?![\d_])(?:([ -]?)([a-z]{1,12}\b|%))?",
    re.IGNORECASE,
)
_OPERAND = r"\d[\d_]{0,12}(?:\.\d{1,6})?"
_ARITHMETIC = pattern(rf"(?<![\w.]){_OPERAND}(?: ?(?:\*\*?|<<) ?{_OPERAND}){{1,6}}")
# Beyond these a float overflows.
_MAX_BASE = 1_024
_MAX_EXPONENT = 64

_SPELLED_NUMBER = pattern(rf"({SPELLED.pattern}|(?<![\w-])twice\b)(?:[ -]([a-z]+))?", re.I | re.A)

_DAY = 86_400
_SECONDS = {
    r"ms|milli(?:sec\w*|s)": 0.001,
    r"s|se[ckg]\w*|秒": 1,
    r"m|min\w*": 60,
    r"h|hrs?|hours?|stunden?|horas?|heures?": 3_600,
    r"d|days?|tagen?|tage|dias?|jours?": _DAY,
    r"weeks?": 7 * _DAY,
    r"months?": 30 * _DAY,
    r"years?": 365 * _DAY,
}
_DURATION = pattern("|".join(f"({unit})" for unit in _SECONDS))
_UNITS_PER_SECOND = (1e9, 1e6, 1e3, 1, 1 / 60, 1 / 3_600, 1 / _DAY)
_SIZE = pattern(r"([kmgt])(?:i?b?|(?:ilo|ega|iga|era)bytes?)")
_FACTORS = {
    "%": (0.01,),
    "percent": (0.01,),
    "hundred": (100,),
    "thousand": (1e3,),
    "million": (1e6,),
    "billion": (1e9,),
    "bit": (1 / 8,),
    "bits": (1 / 8,),
    "bytes": (8,),
    "dollars": (100,),
    "euros": (100,),
}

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


class Quantity(NamedTuple):
    """A number in a text, with every value that it may stand for."""

    text: str
    start: int
    value: Value
    readings: frozenset[Value]
    noun: str  # The word after it: its unit, or what it counts.


def in_prose(text: str) -> list[Quantity]:
    """Find the numbers in prose, in digits or in words."""
    spelled = [
        _quantity(m[1], m.start(), 2.0 if m[1].lower() == "twice" else float(value_of(m[1])), m[2])
        for m in _SPELLED_NUMBER.finditer(text)
    ]
    return _written(text) + spelled


def in_code(text: str) -> list[Quantity]:
    """Find the numbers in code. A product is one number, which also stands for its factors."""
    found = []
    for match in _ARITHMETIC.finditer(text):
        result = _rounded(_evaluated(match[0].replace("_", "")))
        readings = {result, *(factor.value for factor in _written(match[0]))}
        found.append(Quantity(match[0], match.start(), result, frozenset(readings), ""))
    return found + _written(_ARITHMETIC.sub(lambda match: " " * len(match[0]), text))


def agree(one: Quantity, other: Quantity) -> bool:
    """Whether two numbers may stand for one value."""
    if one.value in other.readings or other.value in one.readings:
        return True
    return _starts_version(one.text, other.text) or _starts_version(other.text, one.text)


def _starts_version(short: str, long: str) -> bool:
    is_version = long.count(".") > 1 or "v" in short
    return is_version and long.lstrip("v").startswith(short.lstrip("v") + ".")


def _written(text: str) -> list[Quantity]:
    return [
        _quantity(text[m.start() : m.end(1)], m.start(), _parsed(m[1].lower()), m[3])
        for m in _NUMBER.finditer(text)
    ]


def _quantity(text: str, start: int, value: Value, noun: str | None) -> Quantity:
    noun = (noun or "").lower()
    readings: set[Value] = {value, *_other_spellings(text)}
    if isinstance(value, float):
        readings.update(_rounded(value * factor) for factor in _factors(noun))
    return Quantity(text, start, value, frozenset(readings), noun)


def _other_spellings(text: str) -> list[float]:
    if text.startswith("0o"):  # A file mode, which prose gives by its digits.
        return [float(int(text[2:], 8))]
    if re.fullmatch(r"\d{1,3}\.\d{3}", text):  # A thousand, in much of Europe.
        return [float(text.replace(".", ""))]
    # In code, [100,200] is two numbers.
    return [float(part) for part in text.split(",")] if re.fullmatch(r"\d+,[\d,]+", text) else []


def _parsed(digits: str) -> Value:
    plain = digits.replace("_", "").replace(",", "").removeprefix("0o")
    try:
        return _rounded(int(plain, 0) if plain.startswith(("0x", "0b")) else float(plain))
    except ValueError:
        return plain


def _factors(unit: str) -> list[float]:
    factors: list[float] = list(_FACTORS.get(unit, ()))
    if duration := _DURATION.fullmatch(unit):
        seconds = list(_SECONDS.values())[(duration.lastindex or 1) - 1]
        factors += [seconds * per_second for per_second in _UNITS_PER_SECOND]
    if size := _SIZE.fullmatch(unit):
        power = "kmgt".index(size[1]) + 1
        factors += [base**step for base in (1_000, 1_024) for step in range(-1, power + 1)]
    return factors


def _evaluated(expression: str) -> float:
    return math.prod(map(_power, re.split(r"(?<!\*)\*(?!\*)", expression)))


def _power(term: str) -> float:
    base, *rest = map(float, re.split(r"\*\*|<<", term))
    exponent = int(min(rest[0], _MAX_EXPONENT)) if rest else 1
    if "**" in term:
        return min(base, _MAX_BASE) ** exponent
    return base * 2.0**exponent if rest else base


def _rounded(value: float) -> float:
    return float(f"{value:.12g}")


def stated_numbers(text: str) -> list[Quantity]:
    """Find the numbers that a fact states, without labels, dates, references and estimates."""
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


def wrong_number(assertion: Assertion, citations: Sequence[CitedCode]) -> str | None:
    """Return a number of the fact in whose place the cited lines show another."""
    stated = [n for n in stated_numbers(assertion.asserted) if n.value not in TRIVIAL_NUMBERS]
    if not stated:
        return None
    text = cited_text(citations)
    shown = in_code(text) + in_prose(text)
    for number in stated:
        if shows(shown, number) or _is_implied(number, text):
            continue
        if not _has_other_number(number, assertion, citations):
            continue
        nearby = _nearby_numbers(citations)
        if not shows(nearby, number) and not _is_computed(number, nearby, text):
            return number.text
    return None


def _is_implied(number: Quantity, text: str) -> bool:
    """Whether a name like HTTP_404, a longer version, a status class or a bound implies it."""
    digits = re.escape(number.text)
    if re.search(rf"[A-Za-z_]{digits}(?!\d)|[\"'^~>]=?{digits}\.\d", text):
        return True
    if not number.text.isdecimal() or number.value in SMALL_NUMBERS:
        return False
    value = int(number.text)
    status_class = rf"|>= ?{value // 100}00\b" if value in HTTP_STATUSES else ""
    return bool(re.search(rf"< ?{value + 1}\b|> ?{value - 1}\b{status_class}", text))


def _is_computed(number: Quantity, constants: Sequence[Quantity], text: str) -> bool:
    """Whether the code computes the number from a constant, as in `LIMIT - 6`."""
    values = {constant.value for constant in constants if isinstance(constant.value, float)}
    return any(
        _OPERATIONS[sign](value, int(operand)) in number.readings
        for sign, operand in set(_ON_A_CONSTANT.findall(text))
        for value in values
    )


def _has_other_number(
    number: Quantity, assertion: Assertion, citations: Sequence[CitedCode]
) -> bool:
    """Whether another number stands in its place. One merely absent may come from elsewhere."""
    mentioned = in_prose(assertion.text)
    topic = _narrow_topic(number, assertion)
    for code in citations:
        for line in cited_lines(code):
            if any(not shows(mentioned, other) for other in _same_kind(number, line)):
                on_topic = stems(line) & (assertion.stems if topic is None else topic)
                if on_topic or (topic is None and is_short(code)):
                    return True
    return False


def _narrow_topic(number: Quantity, assertion: Assertion) -> set[str] | None:
    """Return what a line must be about to refute the number: Python, for "Python 3.9"."""
    if product := _PRODUCT.search(assertion.text[: number.start]):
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


def _nearby_numbers(citations: Sequence[CitedCode]) -> list[Quantity]:
    """The numbers in nearby comments, and those of the constants that the cited lines use."""
    lines: list[str] = []
    for code in citations:
        lines += filter(is_comment, cited_lines(code, NEARBY_LINES))
        constants = list(dict.fromkeys(_CONSTANT.findall(cited_text([code]))))
        for constant in constants[:MAX_CONSTANTS_FOLLOWED]:
            lines.append(next((line for line in code.lines if constant in line), ""))
    return [number for line in lines for number in in_code(line[:MAX_LINE_CHARS])]
