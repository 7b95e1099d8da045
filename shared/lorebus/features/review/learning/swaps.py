"""What an edit to one line put in the place of what. Only values count, never names."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lorebus.checkout.anchors.syntax import syntax_of
from lorebus.checkout.anchors.values import MONTH, NUMBERS

MAX_VALUE_CHARS = 100

_MASKED = re.compile(rf"(?:\bv(?=\d))?{NUMBERS.pattern}|{MONTH}(?= \d)")
_LAYOUT = str.maketrans("", "", " \t\r\"'`,;")
_DIGIT = re.compile(r"\d")
_VERSION = re.compile(r"v\d|\d+\.\d+\.\d|[0-9a-f]{40}$")
_QUOTE = re.compile("[\"'`]")
_WORD = re.compile(r"\w+")
_LITERAL = re.compile(r"(?<![\w\]])([\"'`])([^\"'`]*+)\1")
_SETTING = re.compile(r"[-\s]*+(?:export |ARG |ENV )?[\w.-]++\s*+[:?]?[:=]\s*+(\w[\w+/@:.-]*+)")
_SWITCHES = ("true", "false", "yes", "no", "on", "off", "null")
_IMPORT = re.compile(r"(?:import|from|use|#include|require)\b|.*(?:\bfrom [\"']|\brequire\()")


class Swap(NamedTuple):
    old: str
    new: str


def frame_of(line: str) -> str:
    """What stays of a line from one bump to the next, whatever a formatter does."""
    return _MASKED.sub("\0", line).translate(_LAYOUT)


def paired(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Which new line took the place of which old one. An entry that is only added has none."""
    if len(old) == len(new) == 1:
        yield 0, 0
        return
    waiting: dict[str, list[int]] = {}
    for at, line in enumerate(old):
        if _DIGIT.search(line) and line not in new:
            waiting.setdefault(frame_of(line), []).append(at)
    found = {}
    for at, line in enumerate(new if waiting else ()):
        if _DIGIT.search(line) and line not in old and (alike := waiting.get(frame_of(line))):
            found[at] = alike.pop(0)
    if len(old) == len(new):
        found |= {at: at for at in range(len(new)) if at not in found and at not in found.values()}
    yield from ((before, after) for after, before in found.items())


def swaps_in(path: str, old: str, new: str) -> frozenset[Swap]:
    if _DIGIT.search(old) and (swaps := _numbers(old, new)):
        return swaps
    swap = _literal(old, new) or _setting(path, old, new)
    return frozenset([swap] if swap and not _IMPORT.match(new) else [])


def renamed_in(old: str, new: str) -> set[str]:
    """The names that an edit brought into the code itself, as against into its strings."""
    before, after = (set(_WORD.findall(_LITERAL.sub("", line))) for line in (old, new))
    return after - before


def is_version(value: str) -> bool:
    """Not `1.5`, which is as often a quantity."""
    return bool(_VERSION.match(value))


def holds(line: str, value: str) -> bool:
    return value in NUMBERS.findall(line) if NUMBERS.fullmatch(value) else value in line


def _numbers(old: str, new: str) -> frozenset[Swap]:
    before, after = NUMBERS.findall(old), NUMBERS.findall(new)
    if before == after or not before or not after:
        return frozenset()
    if _words(old) != _words(new):
        return frozenset()
    if len(before) == len(after):
        return frozenset(
            Swap(*pair) for pair in zip(before, after, strict=True) if pair[0] != pair[1]
        )
    # A list, such as of supported versions, grew or shrank.
    gone, come = [n for n in before if n not in after], [n for n in after if n not in before]
    return frozenset([Swap(" ".join(gone), (come or after)[0])] if gone or come else [])


def _words(line: str) -> set[str]:
    return set(_WORD.findall(_MASKED.sub(" ", line)))


def _literal(old: str, new: str) -> Swap | None:
    if not _QUOTE.search(new):
        return None
    at = next((at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), 0)
    around = (found for found in _LITERAL.finditer(new) if found.start() < at < found.end())
    if (found := next(around, None)) is None:
        return None
    rest = new[found.end(2) :]
    is_key = rest[1:].lstrip().startswith(":")
    return None if is_key else _between(old, found[2], found.start(2), rest)


def _setting(path: str, old: str, new: str) -> Swap | None:
    """Outside code, a value needs no quotes."""
    found = _SETTING.fullmatch(new)
    if found is None or not old.startswith(new[: found.start(1)]):
        return None
    syntax = syntax_of(path)
    if (syntax.sort == "code" and syntax.family != "other") or found[1].lower() in _SWITCHES:
        return None
    return _between(old, found[1], found.start(1), "")


def _between(old: str, value: str, start: int, rest: str) -> Swap | None:
    """A phrase that was reworded is no value, and nor is a line that changed elsewhere too."""
    was = old[start : len(old) - len(rest)]
    is_value = all(_WORD.search(v) and " " not in v for v in (was, value))
    fits = old.endswith(rest) and was != value and len(value) <= MAX_VALUE_CHARS
    return Swap(was, value) if is_value and fits else None
