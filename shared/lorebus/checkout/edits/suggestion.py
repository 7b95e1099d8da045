"""Correct a fact where that is no guess: it states a value, and the edit only replaced that."""

import re
from collections.abc import Sequence
from itertools import groupby

from lorebus.base.text import pattern
from lorebus.checkout.anchors import Span
from lorebus.checkout.anchors.privacy import shown
from lorebus.checkout.anchors.source import Source
from lorebus.checkout.anchors.syntax import CLOSE, OPEN
from lorebus.checkout.anchors.tokens import QUOTED
from lorebus.checkout.edits.code import Code
from lorebus.checkout.edits.comparison import FileDiff
from lorebus.domain.anchor import HIDDEN
from lorebus.language.claims import FactWords
from lorebus.language.secrets import find_secret
from lorebus.language.support.assertions import read_assertion
from lorebus.language.words import SPELLED, value_of

_NUMBER = r"(?<![\w.])\d++(?:[._]\d++)*+(?!\w)"
_NUMBERS = pattern(_NUMBER)
_STRING = rf"{OPEN}[^{CLOSE}]*+{CLOSE}"
_PARTS = pattern(rf"{_STRING}|{_NUMBER}|\w++|\S")
# A value in a settings file needs no quotes.
_SETTING_PARTS = pattern(rf"{_STRING}|[\w./@+-]++|\S")
_NEEDLESS_SPACE = pattern(r" (?=\W)|(?<=\W) ")
_VERSIONS = pattern(r"\d++(?:\.\d++)*+|\D++")
_UNIT = r"(?i:[kmgt]i?b|[nmu]?s|sec|min|[hd]|px)\b"
_BOOLEANS = ("true", "false")
# What follows from a value may not follow from another.
_CONCLUDES = pattern(r"\b(?:so|therefore|hence|thus|which|because|since|meaning)\b", re.IGNORECASE)
_CLAUSE_END = pattern(r"[,;:.!?](?!\S)|[()、，；。（）]| [–—-] ")
# Enough for a unit and what it counts, or for what a name or a switch belongs to.
MAX_WORDS_BEYOND_CODE = 2


def value_pattern(value: str) -> re.Pattern[str]:
    """Match the value alone, or after a `v`, and not as part of a longer one."""
    return re.compile(rf"(?:(?<![\w.])|(?<=\b[vV])){re.escape(value)}(?!\w|\.\d)")


def with_value(fact: str, old: str, new: str) -> str | None:
    """Return the fact with a new value, if it asserts the old one exactly once."""
    spans = [found.span() for found in value_pattern(old).finditer(fact)]
    if old.isdecimal():
        spans += [found.span() for found in re.finditer(rf"(?<![\w.]){old}(?={_UNIT})", fact)]
        # "One" is mostly no number.
        spelled = (found for found in SPELLED.finditer(fact) if value_of(found[0]) == int(old) > 1)
        spans += [found.span() for found in spelled]
    if len(spans) != 1 or find_secret(new):
        return None
    start, end = spans[0]
    is_asserted = bool(read_assertion("", fact).asserted[start:end].strip())
    return fact[:start] + new + fact[end:] if is_asserted else None


def replaced_values(versions: FileDiff, cited: Span) -> set[tuple[str, str]] | None:
    """Return each value of the cited rows with its successor; None if more than that changed."""
    found: set[tuple[str, str]] = set()
    for hunk in versions.hunks_in(cited):
        now = _facing(versions, hunk.old, hunk.new)
        was, new = _parts(versions.old, hunk.old), _parts(versions.new, now)
        if len(was) != len(new) or _hides(versions.old_source, hunk.old):
            return None
        for at, (one, other) in enumerate(zip(was, new, strict=True)):
            if one != other:
                if not all(_is_value(versions.new_source, parts, at) for parts in (was, new)):
                    return None
                found.add(_narrowed(one.strip(OPEN + CLOSE), other.strip(OPEN + CLOSE)))
        if _hides(versions.new_source, now):
            return None
    return found


def corrected(fact: str, replaced: set[tuple[str, str]], code_now: str, path: str) -> str | None:
    """Return the fact with the one value replaced, unless more of it may depend on that value."""
    if len(replaced) != 1 or _CONCLUDES.search(fact):
        return None
    ((old, new),) = replaced
    if not (old and new) or value_pattern(old).search(code_now):
        return None
    if not (result := with_value(fact, old, new)):
        return None
    # Another number may have been worked out from it, as in "7200 seconds, or 2 hours".
    rest = value_pattern(new).sub("", result)
    numbers = [*_NUMBERS.findall(rest), *(str(value_of(each)) for each in SPELLED.findall(rest))]
    is_shown = all(value_pattern(each).search(code_now) for each in numbers)
    return result if is_shown and _only_states(result, new, f"{path}\n{code_now}") else None


def _only_states(fact: str, value: str, code: str) -> bool:
    """Whether a fact says little but the value. A reason or a gloss may not fit another one.

    In any language, those are words that the code lacks: in another clause, or after the value. A
    name or a switch is also described by the words before it, as in "the slow hash bcrypt".
    """

    def beyond(*texts: str) -> int:
        return len(FactWords(" ".join(texts), "").words_lacking_in(*code.split("\n")))

    before, _, after = fact.rpartition(value)
    *earlier, lead = _CLAUSE_END.split(before)
    tail, *later = _CLAUSE_END.split(after)
    described = (tail,) if any(map(str.isdigit, value)) else (lead, tail)
    is_brief = beyond(*described) <= MAX_WORDS_BEYOND_CODE and " to " not in tail
    return is_brief and not beyond(*earlier, *later)


def _facing(versions: FileDiff, old: Sequence[int], new: Sequence[int]) -> Sequence[int]:
    """Return the new rows that begin as the old ones do, if lines next to them changed too."""
    if len(old) == len(new):
        return new
    starts = {versions.old.lines[row][:2] for row in old}
    return [row for row in new if versions.new.lines[row][:2] in starts] if len(old) == 1 else new


def _parts(code: Code, rows: Sequence[int]) -> list[str]:
    """Return the tokens of some rows, with each string and each number in one piece."""
    text = ""
    for is_quoted, run in groupby((t for row in rows for t in code.lines[row]), _is_quoted):
        if is_quoted:
            text += OPEN + "".join(run).replace(QUOTED, "") + CLOSE
        else:
            text += _NEEDLESS_SPACE.sub("", " ".join(run))
    return (_PARTS if _has_quotes(code.source) else _SETTING_PARTS).findall(text)


def _is_quoted(token: str) -> bool:
    return token.startswith(QUOTED)


def _has_quotes(source: Source) -> bool:
    return source.syntax.sort == "code" and source.syntax.family != "other"


def _hides(source: Source, rows: Sequence[int]) -> bool:
    return any(shown(source, Span(row, row)) == HIDDEN for row in rows)


def _is_value(source: Source, parts: Sequence[str], at: int) -> bool:
    part = parts[at]
    if parts[at + 1 : at + 2] in (["="], [":"]) and not part[0].isdigit():
        return False
    if part[0] == OPEN or part[0].isdigit() or part.lower() in _BOOLEANS:
        return True
    return not _has_quotes(source) and at == len(parts) - 1 > 0 and parts[at - 1] in ("=", ":")


def _narrowed(old: str, new: str) -> tuple[str, str]:
    """Return the one version in which two texts differ, as in a URL, or else both whole."""
    was, now = _VERSIONS.findall(old), _VERSIONS.findall(new)
    differing = {pair for pair in zip(was, now, strict=False) if pair[0] != pair[1]}
    if len(was) == len(now) and len(differing) == 1:
        one, other = differing.pop()
        if all(each[0].isdigit() and "." in each for each in (one, other)):
            return one, other
    return old, new
