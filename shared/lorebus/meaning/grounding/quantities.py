"""Read numbers in prose and in code, with every value that each may stand for."""

import math
import re
from typing import NamedTuple

from lorebus.meaning.spelled import SPELLED, value_of
from lorebus.patterns import pattern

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


class Quantity(NamedTuple):
    text: str
    start: int
    value: Value
    readings: frozenset[Value]
    noun: str  # The word after it: its unit, or what it counts.


def in_prose(text: str) -> list[Quantity]:
    spelled = [
        _quantity(m[1], m.start(), 2.0 if m[1].lower() == "twice" else float(value_of(m[1])), m[2])
        for m in _SPELLED_NUMBER.finditer(text)
    ]
    return _written(text) + spelled


def in_code(text: str) -> list[Quantity]:
    """A product counts as one number, which its factors also stand for."""
    found = []
    for match in _ARITHMETIC.finditer(text):
        result = _rounded(_evaluated(match[0].replace("_", "")))
        readings = {result, *(factor.value for factor in _written(match[0]))}
        found.append(Quantity(match[0], match.start(), result, frozenset(readings), ""))
    return found + _written(_ARITHMETIC.sub(lambda match: " " * len(match[0]), text))


def agree(one: Quantity, other: Quantity) -> bool:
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
