"""The spellings of line numbers, and the ranges that they stand for."""

import re
from collections.abc import Iterator

from lorebus.base.text import pattern
from lorebus.errors import Refused

MAX_LINE_NUMBER = 10_000_000
_MAX_DIGITS = 20

_COLUMN = r"(?:[:C][0-9]++)?"
_DASH = r"(?:[-–—−‑~]|\.\.\.?| ?[-–—] ?(?=L?[0-9]++(?! ?+\w))| (?:to|through|thru) )"
_RANGE = rf"L?([0-9]++){_COLUMN}(?:{_DASH}L?([0-9]++){_COLUMN})?"
_FIRST_AND_LAST = pattern(_RANGE, re.IGNORECASE)
RANGE = _RANGE.replace("([0-9]", "(?:[0-9]")

# In `a.py:1, 404.html` and `a.py:1, 3 tests fail`, the number after the comma is no line.
ENDS_HERE = (
    r"(?=\.?[ \t]*+(?:$|[\r\n,;，、；。()\[\]`\"'”’*】|])|\. |:\s| [-–—] | (?:and|&|of|in|from) )"
)
RANGES = rf"{RANGE}(?:(?:,? and | & |[,，、] ?+)[:#]?{RANGE}{ENDS_HERE})*+"
WORDED = (
    rf"(?:(?:lines?|ln\.?|ll?\.)[ \t]*+[:#=]?[ \t]*+|(?=(?-i:L)[0-9]++(?:-L?[0-9]|{ENDS_HERE})))"
)

# What may touch the end of a path. Compilers write `(line,column)`.
SUFFIX = pattern(
    r"[`\"'”’*]{0,3}(?:"
    rf"(?:[:：](?:lines? ?)?|[:：] (?={RANGE}{ENDS_HERE})"
    rf"|(?:#(?:lines?-?)?|[†@](?=L))(?={RANGE}(?![\w-])))"
    rf"(?P<plain>-?{RANGES})(?!\w*+[/\\])"
    r"|\((?P<compiler>[0-9]++)(?:, ?[0-9]++){0,3}\)"
    rf"| ?[(\[](?P<bracketed>(?=[0-9]++[-–—]){RANGES})[)\]]"
    r")",
    re.IGNORECASE,
)


def read_ranges(text: str, path: str) -> Iterator[tuple[int, int]]:
    """Yield first and last line of each range in `text`. Columns are ignored."""
    if text.startswith("-"):
        raise _no_such_line(text, path)
    for first, last in _FIRST_AND_LAST.findall(text):
        start, end = _line(first, path), _line(last or first, path)
        yield min(start, end), max(start, end)


def _line(digits: str, path: str) -> int:
    # The length comes first because Python refuses to convert thousands of digits.
    if len(digits) > _MAX_DIGITS or not 1 <= int(digits) <= MAX_LINE_NUMBER:
        raise _no_such_line(digits, path)
    return int(digits)


def _no_such_line(text: str, path: str) -> Refused:
    shown = text if len(text) <= _MAX_DIGITS else f"{text[:_MAX_DIGITS]}…"
    return Refused(
        f"{path} has no line {shown}: lines count from 1, up to {MAX_LINE_NUMBER:,}.\n"
        "Give the lines that show the fact, or none to cite the whole file."
    )
