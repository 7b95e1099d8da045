"""Edits that bear on a fact although its cited lines stand: near them, or in a file cited whole.

The further an edit is from the cited lines, the more it must have to do with the fact. Beside them,
any of the fact's words will do. Further off, a line must bring them together as none did before.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lorebus.base.text import pattern
from lorebus.checkout.anchors import Span
from lorebus.checkout.edits.code import Code
from lorebus.checkout.edits.comparison import FileDiff, Hunk
from lorebus.checkout.edits.harmless import entry_words, is_another, same_code
from lorebus.language.claims import FactWords

BESIDE_ROWS = 4
# A file cited whole counts as cited line for line, up to this many rows of code.
SHORT_FILE_ROWS = 40

_DOCKERFILE = pattern(r"(?i)(?:^|[/.])(?:docker|container)file(?:\.[\w-]++)*+$")
# An image has only the last of each. `FROM` begins another image.
_INSTRUCTION = pattern(r"\s*+(FROM|USER|CMD|ENTRYPOINT|WORKDIR|HEALTHCHECK|STOPSIGNAL|SHELL)\s")

Line = tuple[str, ...]


class Bearing(NamedTuple):
    """Why the fact needs a look, with the old and the new rows that show it."""

    why: str
    old: list[int]
    new: list[int]


def around_lines(
    versions: FileDiff, cited: Span, span: Span, claim: FactWords, *, is_same_file: bool
) -> Bearing | None:
    """Weigh what changed around cited rows, which stand at `span` now."""
    found = (
        _new_condition(versions, cited, span)
        or _other_decorators(versions, cited, span)
        or _edited_body(versions, cited, span, claim)
        or _other_rank(versions, cited, span, claim)
        or _overruled(versions, cited, span)
    )
    if not is_same_file:
        return found or _in_function(versions, cited, span, claim)
    return (
        found
        or _beside(versions, span, claim)
        or _lost_block(versions, cited, span, claim)
        or _in_function(versions, cited, span, claim)
        or _reordered(versions, cited, span, claim)
        or _replaced_number(versions, cited, claim)
        or _denied(versions, claim, cited, span)
    )


def in_whole_file(versions: FileDiff, claim: FactWords) -> Bearing | None:
    """Weigh the edits of a file cited whole, which stands for its lines that bear on the fact."""
    old = versions.old
    words = {row: entry_words(old, row, claim) for row in old.lines}
    entries = [words[row] for row in words if old.is_entry(row) and row not in versions.removed]
    is_all_cited = len(words) <= SHORT_FILE_ROWS or not any(words.values())
    for hunk in versions.hunks:
        gone = [row for row in hunk.old if row in versions.removed and not old.is_import(row)]
        if old.source.syntax.sort != "code" or all(map(old.is_entry, gone)):
            gone = [row for row in gone if not is_another(words[row], entries)]
        # A fact about where something is holds for as long as that is there.
        bears = bool(_words(old, gone, claim) - _words(versions.new, hunk.new, claim)) or (
            not claim.is_about_a_place
            and (is_all_cited or any(_bears(old, r, claim) for r in gone))
        )
        if gone and bears and not _is_harmless(versions, hunk, claim):
            return Bearing("lines that bear on the fact were edited", hunk.old, hunk.new)
    return _denied(versions, claim)


def _bears(code: Code, row: int, claim: FactWords) -> bool:
    """Whether a row has two words of the fact, or is of a function that has one in its name."""
    function = code.function_around(Span(row, row))
    name = code.source.outline.name(function.first) if function else ""
    return len(claim.words_in(code.text(row))) > 1 or bool(claim.words_in(name))


def _is_harmless(versions: FileDiff, hunk: Hunk, claim: FactWords) -> bool:
    if not hunk.new:
        return False
    was, now = Span(hunk.old[0], hunk.old[-1]), Span(hunk.new[0], hunk.new[-1])
    return same_code(versions, was, now, claim) == now


def _new_condition(versions: FileDiff, cited: Span, span: Span) -> Bearing | None:
    was, now = versions.old.rows(cited), versions.new.rows(span)
    if not (was and now):
        return None
    conditions = versions.new.conditions(now[0])
    if len(conditions) <= len(versions.old.conditions(was[0])):
        return None
    return Bearing("the cited lines now run only under a condition", [], [*conditions, now[0]])


def _other_decorators(versions: FileDiff, cited: Span, span: Span) -> Bearing | None:
    """Find a decorator that a cited definition has gained or lost. It changes what that does."""
    old, new = versions.old, versions.new
    if not (old.rows(cited) and new.rows(span)):
        return None
    was, now = old.decorators(old.rows(cited)[0]), new.decorators(new.rows(span)[0])
    if _decorator_names(old, was) == _decorator_names(new, now):
        return None
    return Bearing("the cited definition has other decorators", was, now)


def _decorator_names(code: Code, rows: Iterable[int]) -> set[str]:
    heads = (row for row in rows if code.source.outline.decorated(row) != row)
    return {code.text(row).partition("(")[0] for row in heads}


def _other_rank(versions: FileDiff, cited: Span, span: Span, claim: FactWords) -> Bearing | None:
    old, new = versions.old, versions.new
    was, now = old.rows(cited), new.rows(span)
    if not (was and now) or old.rank_in_enum(was[0]) == new.rank_in_enum(now[0]):
        return None
    if not claim.has_a_number_beyond(*map(old.text, was)):
        return None
    enum = Span(old.source.outline.parent(was[0]), was[0])
    hunks = versions.hunks_in(enum)
    gone, come = [r for h in hunks for r in h.old], [r for h in hunks for r in h.new]
    return Bearing("the cited member has another place in its enum", gone, come)


def _overruled(versions: FileDiff, cited: Span, span: Span) -> Bearing | None:
    """Find a later instruction of a Dockerfile that has taken the place of a cited one."""
    old, new = versions.old, versions.new
    if not _DOCKERFILE.search(new.source.path):
        return None
    was, now = _last_instructions(old, cited), _last_instructions(new, span)
    rows = [
        row
        for name, row in now.items()
        if row > span.last and was.get(name) in cited.rows and old.text(was[name]) != new.text(row)
    ]
    return Bearing("a later instruction overrules the cited one", [], rows) if rows else None


def _last_instructions(code: Code, span: Span) -> dict[str, int]:
    """Return the row of the last of each such instruction, from a span to the end of its stage."""
    last: dict[str, int] = {}
    for row in code.rows(Span(span.first, len(code.source.lines) - 1)):
        if found := _INSTRUCTION.match(code.source.code.lines[row]):
            if found[1] == "FROM" and row > span.last:
                break
            last[found[1]] = row
    return last


def _edited_body(versions: FileDiff, cited: Span, span: Span, claim: FactWords) -> Bearing | None:
    """Weigh the body of a function of which only the head is cited, as if that were cited too."""
    old, new = versions.old, versions.new
    was, now = old.function_around(cited), new.function_around(span)
    rows = old.rows(cited)
    if not (was and now and was.first in rows and rows[-1] <= _end_of_head(old, was)):
        return None
    if same_code(versions, was, now, claim) == Span(now.first, new.rows(now)[-1]):
        return None
    gone = [row for row in old.rows(was) if row in versions.removed] or old.rows(was)
    come = [row for row in new.rows(now) if row in versions.added]
    return Bearing("the body of the cited function was edited", gone, come)


def _end_of_head(code: Code, function: Span) -> int:
    lines, depth = code.source.code.lines, 0
    for row in code.rows(function):
        depth += code.lines[row].count("(") - code.lines[row].count(")")
        if depth <= 0 or lines[row].rstrip().endswith("{"):
            return row
    return function.first


def _beside(versions: FileDiff, span: Span, claim: FactWords) -> Bearing | None:
    old, new = versions.old, versions.new
    entries = [entry_words(new, row, claim) for row in new.rows(span) if new.is_entry(row)]

    def counts(row: int) -> bool:
        if claim.excludes or not new.is_entry(row):
            return True
        # Another entry of a list must be about the same thing, and as much as the cited ones are.
        words = entry_words(new, row, claim)
        is_akin = len(words) > 1 or words <= _words(new, span.rows, claim).keys()
        return is_akin and not is_another(words, entries)

    come = list(filter(counts, _added(versions, _rows_beside(new, span))))
    hunks = [hunk for hunk in versions.hunks if not set(come).isdisjoint(hunk.new)]
    gained = _words(new, (row for hunk in hunks for row in hunk.new), claim)
    gained -= _words(old, (row for hunk in hunks for row in hunk.old), claim)
    rows = [row for row in come if gained & _words(new, [row], claim)]
    why = "new code beside the cited lines bears on the fact"
    return Bearing(why, [], rows) if rows else None


def _lost_block(versions: FileDiff, cited: Span, span: Span, claim: FactWords) -> Bearing | None:
    """Find a removed block, such as `with lock:`, that alone had a word of the fact."""
    old, new = versions.old, versions.new
    function, now = old.function_around(cited), new.function_around(span)
    if not (function and now and old.rows(cited)):
        return None
    around = old.source.outline.ancestors(old.rows(cited)[0])
    gone = [row for row in around if row > function.first and row in versions.removed]
    if not gone:
        return None
    kept = _words(new, new.rows(now), claim).keys()
    rows = [row for row in gone if _words(old, [row], claim).keys() - kept]
    return Bearing("a block around the cited lines was removed", rows, []) if rows else None


def _reordered(versions: FileDiff, cited: Span, span: Span, claim: FactWords) -> Bearing | None:
    """Find a statement that has passed the cited lines, if the fact says what comes first."""
    old, new = versions.old, versions.new
    was, now = old.function_around(cited), new.function_around(span)
    if not (claim.is_about_order and was and now):
        return None
    earlier, later = _sides(old, was, cited)
    earlier_now, later_now = _sides(new, now, span)
    passed = (later - earlier) & (earlier_now - later_now)
    passed |= (earlier - later) & (later_now - earlier_now)
    rows = [row for row in new.rows(now) if new.lines[row] in passed]
    why = "the cited lines now run in another order"
    return Bearing(why, [], sorted({*rows, *new.rows(span)})) if rows else None


def _sides(code: Code, function: Span, span: Span) -> tuple[set[Line], set[Line]]:
    """Return a function's lines before a span, and those after it."""
    before, after = Span(function.first, span.first - 1), Span(span.last + 1, function.last)
    return {code.lines[r] for r in code.rows(before)}, {code.lines[r] for r in code.rows(after)}


def _rows_beside(code: Code, span: Span) -> list[int]:
    """Return the rows of code next to a span, short of any other function or class."""
    rows = code.rows(code.source.clamp(span.first - BESIDE_ROWS, span.last + BESIDE_ROWS))
    own = code.definitions(min(code.rows(span), default=span.first))
    return [row for row in rows if row not in span.rows and code.definitions(row) == own]


def _in_function(versions: FileDiff, cited: Span, span: Span, claim: FactWords) -> Bearing | None:
    old, new = versions.old, versions.new
    was, now = old.function_around(cited), new.function_around(span)
    # A fact about a parameter is not about all that the function does.
    if not (was and now) or span.last < _end_of_head(new, now):
        return None
    come = _added(versions, (row for row in new.rows(now) if row not in span.rows))
    rows = _unlike(new, come, old, old.rows(was)[1:], claim)
    why = "new code in the same function bears on the fact"
    return Bearing(why, [], rows) if rows else None


def _replaced_number(versions: FileDiff, cited: Span, claim: FactWords) -> Bearing | None:
    """Find a number of the fact's that stood beside its other words, and was replaced."""
    old, new = versions.old, versions.new
    for hunk in versions.hunks:
        gone = (row for row in hunk.old if row in versions.removed and row not in cited.rows)
        said = {row: claim.words_in(old.text(row)) for row in gone}
        numbered = [row for row in said if len(said[row]) > 1 and any(map(str.isdigit, said[row]))]
        if rows := _unlike(old, numbered, new, new.lines, claim):
            now = [row for row in hunk.new if claim.words_in(new.text(row))]
            return Bearing("a value that the fact states was edited in its file", rows, now)
    return None


def _denied(
    versions: FileDiff, claim: FactWords, cited: Span | None = None, span: Span | None = None
) -> Bearing | None:
    """Weigh what a file has gained against a fact that says "only", "never" or how many.

    What only the cited code did before is news when other code does it too.
    """
    if not claim.excludes:
        return None
    old, new = versions.old, versions.new
    was = (old.function_around(cited) or cited).rows if cited else ()
    now = (new.function_around(span) or span).rows if span else ()
    others = [row for row in old.lines if row not in was and not old.is_import(row)]
    rows = _unlike(
        new, _added(versions, (r for r in new.lines if r not in now)), old, others, claim
    )
    # A mere "not" says less than "only", so one word is too little against it.
    rows = [row for row in rows if claim.is_absolute or len(_words(new, [row], claim)) > 1]
    return Bearing("its file has gained what the fact may rule out", [], rows) if rows else None


def _added(versions: FileDiff, rows: Iterable[int]) -> list[int]:
    return [row for row in rows if row in versions.added and not versions.new.is_import(row)]


def _unlike(
    code: Code, rows: Sequence[int], other: Code, other_rows: Iterable[int], claim: FactWords
) -> list[int]:
    """Return the rows with words of the fact that no statement of the other version has all of."""
    said = {row: frozenset(claim.words_in(code.text(row))) for row in rows}
    if not any(said.values()):
        return []
    known = {frozenset(_words(other, each, claim)) for each in other.statements(other_rows)}
    return [row for row in rows if said[row] and not any(said[row] <= each for each in known)]


def _words(code: Code, rows: Iterable[int], claim: FactWords) -> Counter[str]:
    return claim.words_in(*map(code.text, rows))
