"""Edits of cited lines that leave a fact valid.

Either they cannot change what the code does, or they change another entry of a list than those
that the fact speaks of. Anything that is not shown to be one of the two needs a look.
"""

from collections.abc import Sequence

from lorebus.base.text import pattern
from lorebus.checkout.anchors import Span
from lorebus.checkout.anchors.syntax import CLOSE, OPEN
from lorebus.checkout.anchors.tokens import CLOSERS, OPENERS, QUOTED, words_of
from lorebus.checkout.edits.code import Code
from lorebus.checkout.edits.comparison import FileDiff
from lorebus.language.claims import FactWords

MIN_LIST_ROWS = 4
# A function with a few arguments on lines of their own is no list.
MIN_SHARE_OF_ENTRIES = 0.6
# A comment with so many of the fact's words that the code lacks is where the fact came from.
MIN_WORDS_FROM_A_COMMENT = 2

_STRING = pattern(f"{OPEN}([^{CLOSE}]++)")
_SWITCH = pattern(r"(?i)\W*+(?:enabled?|disabled?|active|skip|if)\W*[:=]")
_DECLARES = frozenset({"const", "let", "var", "mut", "for", "as"})
_NOT_TYPES = frozenset({"return", "else", "do", "case", "yield", "await", "throw", "in"})
# Elsewhere a caller may pass an argument by its parameter's name.
_POSITIONAL = ("javascript", "go", "rust", "c")


def same_code(versions: FileDiff, cited: Span, near: Span, claim: FactWords) -> Span | None:
    """Find the cited code at `near`, if only its types, locals' names or comments were edited."""
    old, new = versions.old, versions.new
    wanted = old.positions(cited)
    reach = new.source.clamp(near.first - len(cited.rows), near.last)
    for row in new.rows(reach) if wanted else ():
        start = new.positions(Span(row, row)).start
        found = range(start, start + len(wanted))
        if found.stop <= len(new.tokens):
            span = Span(row, new.token_rows[found[-1]])
            is_candidate = new.positions(span) == found and _with_remarks(new, span).overlaps(near)
            if is_candidate and _does_the_same(versions, wanted, found):
                return None if _is_spoken_of(versions, cited, span, claim) else span
    return None


def _does_the_same(versions: FileDiff, wanted: range, found: range) -> bool:
    old, new = versions.old, versions.new
    renamed: dict[str, str] = {}
    for here, there in zip(wanted, found, strict=True):
        was, now = old.tokens[here], new.tokens[there]
        if was != now:
            if not (_is_variable(old, here) and _is_variable(new, there)):
                return False
            if renamed.setdefault(was, now) != now:
                return False
    before, after = _span_of(old, wanted), _span_of(new, found)
    if old.is_retyped(wanted, new, found) or old.nesting(wanted) != new.nesting(found):
        return False
    return not renamed or _are_locals(versions, before, after, renamed)


def _span_of(code: Code, positions: range) -> Span:
    return Span(code.token_rows[positions[0]], code.token_rows[positions[-1]])


def _texts(code: Code, at: int) -> tuple[str, str, str]:
    """Return a token with those on either side."""
    before, own, after = (
        code.tokens[each] if 0 <= each < len(code.tokens) else "" for each in (at - 1, at, at + 1)
    )
    return before, own, after


def _bracket_around(code: Code, at: int) -> str:
    depth = 0
    for position in range(at - 1, -1, -1):
        text = code.tokens[position]
        depth += (text in CLOSERS) - (text in OPENERS)
        if depth < 0:
            return text
    return ""


def _is_variable(code: Code, at: int) -> bool:
    """Whether a token names a variable, and not a member, a key or a keyword argument."""
    before, own, after = _texts(code, at)
    if not own.isidentifier() or before in (".", "->", "::"):
        return False
    if code.source.syntax.family == "python":
        return not (after == "=" and before in ("(", ",") and _bracket_around(code, at) == "(")
    is_like_key = before in ("{", ",") and after in (":", ",", "}")
    return not (is_like_key and _bracket_around(code, at) == "{")


def _are_locals(versions: FileDiff, before: Span, after: Span, renamed: dict[str, str]) -> bool:
    """Whether each name is its function's own, and was replaced throughout by one not in use."""
    old, new = versions.old, versions.new
    was, now = old.function_around(before), new.function_around(after)
    if not (was and now) or len(set(renamed.values())) < len(renamed):
        return False
    return all(
        _is_bound(old, was, _uses(old, was, name)[0])
        and not (_uses(new, now, name) or _uses(old, was, other))
        for name, other in renamed.items()
    )


def _uses(code: Code, function: Span, name: str) -> list[int]:
    named = (at for at in code.positions(function) if code.tokens[at] == name)
    return [at for at in named if _is_variable(code, at)]


def _is_bound(code: Code, function: Span, at: int) -> bool:
    """Whether the first use of a name in a function declares it."""
    before, _, after = _texts(code, at)
    row, family = code.token_rows[at], code.source.syntax.family
    if row == function.first or code.source.code.lines[row].rstrip().endswith(","):
        return family in _POSITIONAL and row == function.first and before in ("(", ",")
    line = code.lines[row]
    rest = line[at - code.positions(Span(row, row)).start :]
    if before in _DECLARES or ":=" in rest or (line[0] == "for" and "in" in rest):
        return True
    if family in ("python", "ruby"):
        return after == "=" or (after == "," and "=" in rest)
    is_typed = (before.isidentifier() and before not in _NOT_TYPES) or before in (">", "]")
    return (is_typed and after == "=") or _texts(code, at - 1)[0] == "catch"


def _with_remarks(code: Code, span: Span) -> Span:
    """Widen a span over the rows next to it that have no code."""
    first, last = span
    while first > 0 and first - 1 not in code.lines:
        first -= 1
    while last + 1 < len(code.source.lines) and last + 1 not in code.lines:
        last += 1
    return Span(first, last)


def _is_spoken_of(versions: FileDiff, cited: Span, span: Span, claim: FactWords) -> bool:
    """Whether the fact is about the very type, name or comment that was edited."""
    old, new, wide = versions.old, versions.new, _with_remarks(versions.new, span)
    had = claim.words_in(*old.source.lines[cited.first : cited.last + 1])
    if had.keys() - claim.words_in(*new.source.lines[wide.first : wide.last + 1]).keys():
        return True
    if claim.is_about_types and _types(old, cited) != _types(new, span):
        return True
    said = " ".join(word for row in wide.rows for word in words_of(new.remarks(row)))
    remarks = [" ".join(words_of(old.remarks(row))) for row in cited.rows]
    if claim.is_about_comments and " ".join(filter(None, remarks)) != said:
        return True
    edited = claim.words_in(*(remark for remark in remarks if remark not in said))
    in_code = claim.words_in(*map(old.text, old.rows(cited)))
    return len(edited.keys() - in_code.keys()) >= MIN_WORDS_FROM_A_COMMENT


def _types(code: Code, span: Span) -> list[list[str]]:
    rows = [code.source.code.line_words[row] for row in code.rows(span)]
    return rows if code.annotations else []


def other_entries(versions: FileDiff, cited: Span, claim: FactWords) -> Span | None:
    """Return where a list is now, if the fact speaks of none of the entries that changed."""
    old, new = versions.old, versions.new
    hunks, rows, span = versions.hunks_in(cited), old.rows(cited), versions.counterpart(cited)
    if claim.is_exhaustive or len(rows) < MIN_LIST_ROWS or not hunks or span is None:
        return None
    gone = [row for hunk in hunks for row in hunk.old]
    come = [row for hunk in hunks for row in hunk.new]
    if not (all(map(old.is_entry, gone)) and all(map(new.is_entry, come))):
        return None
    is_list = sum(map(old.is_entry, rows)) >= MIN_SHARE_OF_ENTRIES * len(rows)
    if not is_list or any(map(claim.quotes, _strings(old, gone) - _strings(new, come))):
        return None
    kept = {row: entry_words(old, row, claim) for row in rows if row not in gone}
    changed = [entry_words(old, row, claim) for row in gone]
    changed += [entry_words(new, row, claim) for row in come]
    if not all(is_another(words, list(kept.values())) for words in changed):
        return None
    spoken = [row for row in kept if not is_another(kept[row], list(kept.values()))]
    # A number that no entry of the fact's words accounts for may be that of the edited one.
    is_unaccounted = _has_a_number(old, gone) and not _has_a_number(old, spoken)
    if is_unaccounted and claim.has_a_number_beyond(*map(old.text, kept)):
        return None
    depends = any(_depends_on(old, row, gone) for row in spoken)
    return None if depends or _is_enumerated(old, rows, claim) else span


def _has_a_number(code: Code, rows: Sequence[int]) -> bool:
    return any(token.removeprefix(QUOTED)[:1].isdigit() for r in rows for token in code.lines[r])


def _strings(code: Code, rows: Sequence[int]) -> set[str]:
    return {text for row in rows for text in _STRING.findall(code.source.code.lines[row])}


def entry_words(code: Code, row: int, claim: FactWords) -> set[str]:
    """Return the fact's words in an entry, in what it stands under, and in its record."""
    rows = [row, *code.source.outline.ancestors(row), *code.record(row)]
    return set(claim.words_in(*map(code.text, rows)))


def is_another(words: set[str], entries: Sequence[set[str]]) -> bool:
    """Whether some entry fits the fact better, in every word that this one shares with it."""
    return any(words < each for each in entries)


def _depends_on(code: Code, row: int, gone: Sequence[int]) -> bool:
    """Whether an entry stands under one of these rows, uses their names, or is switched by one."""
    outline = code.source.outline
    switches = (each for each in gone if _SWITCH.match(code.text(each)))
    if any(outline.parent(each) in outline.ancestors(row) for each in switches):
        return True
    names = {outline.assigned(each) for each in gone} - {outline.assigned(row)}
    used = {token.removeprefix(QUOTED) for token in code.lines[row]}
    return not (names.isdisjoint(used) and set(gone).isdisjoint(outline.ancestors(row)))


def _is_enumerated(code: Code, rows: Sequence[int], claim: FactWords) -> bool:
    """Whether the fact names every entry, and so is taken to say that there are no others."""
    leaves = [row for row in rows if code.is_entry(row) and code.block(row).last == row]
    return all(claim.words_in(code.text(row)) for row in leaves if words_of(code.text(row)))
