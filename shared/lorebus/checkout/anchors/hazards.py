"""What can make cited lines untrue although they stand there unchanged."""

from bisect import bisect_right

from lorebus.base.text import pattern
from lorebus.checkout.anchors.hashing import short_hash
from lorebus.checkout.anchors.lexing import CLOSE, OPEN
from lorebus.checkout.anchors.outline import TOP
from lorebus.checkout.anchors.source import Source, Span
from lorebus.domain.anchor import Anchor

MAX_LATER_ASSIGNMENTS = 50

_NEVER = pattern(r"\s*if\s*\(?\s*(False|false|0)\s*\)?\s*([:{]|then|$)")
_CLASS = pattern(r"\s*(?:\w+\s+){0,3}(class|module|object)\s")
_LINK = r"[?&]?\.[A-Za-z_$]"
_LEADING_LINK = pattern(rf"\s*+{_LINK}")
# Without a space after it, a sign may begin a statement: `*p = 0`, `-x`, `++i`.
_LEADING_OPERATOR = pattern(rf"\s*+(?:{_LINK}|&&|\|\||\?\?|(?:[-+*/%&|^?]|\*\*|[=!]==?|[<>]=)\s)")
_CONTINUATIONS = {
    **dict.fromkeys(("javascript", "python", "c", "jvm", "csharp"), _LEADING_OPERATOR),
    **dict.fromkeys(("rust", "swift", "dart", "php", "sql"), _LEADING_OPERATOR),
    "ruby": _LEADING_LINK,
}
_STRING = pattern(f"{OPEN}[^{CLOSE}]*")


def hazard(source: Source, code: Span, anchor: Anchor) -> str:
    """Why matched code no longer shows what it did; empty if it still does."""
    if in_conflict(source, code) and not anchor.in_conflict:
        return "merge conflict"
    if is_disabled(source, code) and not anchor.disabled:
        return "switched off by a condition that is never true"
    later = later_assignments(source, code)
    if anchor.later_assignments and not any(_is_named_constant(source, row) for row in later):
        return ""  # It was assigned more than once all along, so it is a variable.
    if len(later) > anchor.later_assignments:
        return f"assigned again at line {source.place(Span(later[-1], later[-1])).start}"
    return ""


def in_conflict(source: Source, span: Span) -> bool:
    return any(conflict.overlaps(span) for conflict in source.conflicts)


def is_disabled(source: Source, code: Span) -> bool:
    return any(_NEVER.match(source.code.lines[row]) for row in source.outline.ancestors(code.first))


def is_continued(source: Source, code: Span) -> bool:
    """Whether the next line carries on the cited expression. A chain may gain a link."""
    operator, layer = _CONTINUATIONS.get(source.syntax.family), source.code
    following, last = bisect_right(layer.filled, code.last), layer.lines[code.last].strip()
    if operator is None or not last or following == len(layer.filled):
        return False
    is_open = not last.endswith((";", ",", ":", "(", "[", "{")) and not operator.match(last)
    return is_open and bool(operator.match(layer.lines[layer.filled[following]]))


def later_assignments(source: Source, code: Span) -> list[int]:
    """The rows below the citation that give one of its constants another value."""
    outline, found = source.outline, set[int]()
    for row in source.code.filled_in(code):
        name = outline.assigned(row)
        if name and _is_constant(source, row):
            rows = outline.assignments[outline.scope(row), name]
            start = bisect_right(rows, code.last)
            nearest = rows[start : start + MAX_LATER_ASSIGNMENTS]
            found.update(later for later in nearest if _overrides(source, row, later))
    return sorted(found)


def _is_constant(source: Source, row: int) -> bool:
    scope = source.outline.scope(row)
    return (
        _is_named_constant(source, row)
        or scope == TOP
        or bool(_CLASS.match(source.code.lines[scope]))
    )


def _is_named_constant(source: Source, row: int) -> bool:
    name = source.outline.assigned(row) or ""
    return source.syntax.sort == "data" or name.rpartition(".")[2].isupper()


def _overrides(source: Source, row: int, later: int) -> bool:
    outline, lines = source.outline, source.code.lines
    repeats = lines[row].split() == lines[later].split()
    if repeats and not lines[row].rstrip().endswith(("(", "[", "{", ":")):
        return False
    if outline.parent(row) == outline.parent(later):
        return True
    # A declaration in an inner block only shadows, and another branch is only an alternative.
    return not outline.declares(later) and (
        outline.parent(row) in (TOP, *outline.ancestors(later))
        or outline.parent(later) in (TOP, *outline.ancestors(row))
    )


def nesting(source: Source, code: Span) -> int:
    """A hash of which statement stands deeper than which, where that changes the meaning."""
    if not source.syntax.indentation_matters:
        return 0
    indents, depth, continued = [], 0, False
    for row in source.code.filled_in(code):
        line = source.code.lines[row]
        if not (depth or continued or line.lstrip().startswith((OPEN, "- "))):
            indents.append(len(line) - len(line.lstrip()))
        bare = _STRING.sub("", line)
        depth += sum(map(bare.count, "([{")) - sum(map(bare.count, ")]}"))
        if depth < 0:  # The citation began inside brackets, where indentation is only layout.
            indents, depth = [], 0
        continued = line.rstrip().endswith(("\\", ",", CLOSE)) and source.syntax.sort == "code"
    levels = sorted(set(indents))
    return short_hash(str([levels.index(indent) for indent in indents])) if len(levels) > 1 else 0
