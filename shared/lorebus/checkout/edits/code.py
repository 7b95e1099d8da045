"""A file as what it does: its tokens without layout, comments, docstrings and type annotations."""

import weakref
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate, pairwise

from lorebus.base.text import pattern
from lorebus.checkout.anchors.hazards import DEFINITION
from lorebus.checkout.anchors.source import TOP, Source, Span, indent_of
from lorebus.checkout.anchors.syntax import CLOSE, OPEN, OPEN_PROSE
from lorebus.checkout.anchors.tokens import CLOSERS, OPENERS, QUOTED
from lorebus.checkout.edits.tokenised import tokenised

MAX_JOINED_ROWS = 6
MAX_RECORD_ROWS = 20

_TYPE = pattern(r"\s*+(?:[\w()]++\s++){0,4}?(?:class|struct|enum|interface|trait|impl|module)\b")
_CLOSURE = pattern(r".*(?:\bfunction\b.*\(|=>\s*\{\s*$)")
_METHOD = pattern(r"\s*+(?!(?:if|for|while|switch|catch)\b)[\w\s*#]++(?:<.*>)?\(.*\)\s*:.*\{\s*$")
_CONDITION = pattern(r"\s*+(?:\}\s*+)?(?:if|else|elif|elsif|unless|case|when)\b(?!\s*[=.])")
# The pieces of a string are tokens. Two words in a row are of two strings, or of code and a string.
_WITHIN_A_STRING = pattern(rf"(?<!\w) {QUOTED}| {QUOTED}(?!\w)")
_DIRECTIVE = pattern(r"\s*+#\s*+(end)?if")
_ENUM = pattern(r"(?i)enum\b|^const \($")
_IMPORT = pattern(
    r"\s*+(?:import\b(?!\s*[(=.])|import \($|from \S++ import\b|#\s*include\b|use \w)"
)
_LISTED = pattern(r"\s*+(?:[-*+]\s|\|)")


class Code:
    """Use `code_of`, which works it out once for a source."""

    def __init__(self, source: Source) -> None:
        # The source keeps this, and must be freed as soon as its tree is.
        self.source: Source = weakref.proxy(source)
        found = tokenised(source)
        self.tokens, self.token_rows, self._joined = found.texts, found.rows, found.joined
        self.annotations = found.annotations

    @cached_property
    def lines(self) -> dict[int, tuple[str, ...]]:
        """The tokens of each row that has any."""
        counts = Counter(self.token_rows)
        bounds = pairwise(accumulate(counts.values(), initial=0))
        return {row: tuple(self.tokens[a:b]) for row, (a, b) in zip(counts, bounds, strict=True)}

    def text(self, row: int) -> str:
        return _WITHIN_A_STRING.sub("", " ".join(self.lines.get(row, ()))).replace(QUOTED, "")

    def positions(self, span: Span) -> range:
        rows = self.token_rows
        return range(bisect_left(rows, span.first), bisect_right(rows, span.last))

    def is_retyped(self, positions: range, other: "Code", others: range) -> bool:
        """Whether a type among some tokens is another one there, and not just added or respelt."""
        pairs = zip(positions, others, strict=True)
        types = ((self.annotations.get(a + 1), other.annotations.get(b + 1)) for a, b in pairs)
        return any(was and now and was != now for was, now in types)

    def rows(self, span: Span) -> list[int]:
        return [row for row in span.rows if row in self.lines]

    def nesting(self, positions: range) -> list[int]:
        """Rank how deep each statement stands, in a language where that changes the meaning."""
        syntax, indents, depth = self.source.syntax, list[int](), 0
        for at in positions if syntax.indentation_matters else ():
            token = self.tokens[at]
            is_wrapped = self._joined[at] or (syntax.sort == "code" and token[0] == QUOTED)
            if not (depth or is_wrapped):
                indents.append(indent_of(self.source.lines[self.token_rows[at]]))
            depth += (token in OPENERS) - (token in CLOSERS)
            if depth < 0:  # They began inside brackets, where indentation is only layout.
                indents, depth = [], 0
        return [sorted(set(indents)).index(indent) for indent in indents]

    def block(self, row: int) -> Span:
        """Return a row with all that stands under it."""
        outline, last = self.source.outline, row
        filled = self.source.code.filled
        for below in filled[bisect_right(filled, row) :]:
            if row not in outline.ancestors(below):
                break
            last = below
        return Span(row, last)

    def is_function(self, row: int) -> bool:
        line = self.source.code.lines[row]
        if self.source.syntax.sort != "code" or _TYPE.match(line):
            return False
        return bool(DEFINITION.match(line) or _CLOSURE.match(line) or _METHOD.match(line))

    def function_around(self, span: Span) -> Span | None:
        """Return the innermost function that holds the span, which may be that function."""
        rows = [row for row in self.rows(span) if self.lines[row] != ("end",)]
        first = self.source.outline.decorated(rows[0]) if rows else span.first
        for row in (first, *self.source.outline.ancestors(first)):
            if self.is_function(row) and (block := self.block(row)).last >= max(rows or [first]):
                return block
        return None

    def definitions(self, row: int) -> list[int]:
        """Return the rows of the functions and classes that a row begins or stands in."""
        lines, outline = self.source.code.lines, self.source.outline
        rows = (outline.decorated(row), *outline.ancestors(row))
        is_code = self.source.syntax.sort == "code"
        return [r for r in rows if is_code and (self.is_function(r) or _TYPE.match(lines[r]))]

    def conditions(self, row: int) -> list[int]:
        """Return the rows of the branches that a row stands in."""
        lines, above = self.source.code.lines, self.source.outline.ancestors(row)
        is_code = self.source.syntax.sort == "code"
        branches = [each for each in above if is_code and _CONDITION.match(lines[each])]
        directives: list[int] = []
        for each, is_end in self._directives:
            if each < row:
                directives = directives[:-1] if is_end else [*directives, each]
        return [*directives, *branches]

    @cached_property
    def _directives(self) -> list[tuple[int, bool]]:
        """The row of each `#if` and `#endif`, and whether it is the latter."""
        if self.source.syntax.family not in ("c", "csharp", "swift"):
            return []
        matches = enumerate(map(_DIRECTIVE.match, self.source.code.lines))
        return [(row, bool(found[1])) for row, found in matches if found]

    def decorators(self, row: int) -> list[int]:
        """Return the rows of the decorators, attributes or annotations above a definition."""
        outline, reach = self.source.outline, self.source.clamp(row - MAX_RECORD_ROWS, row)
        first = next((r for r in self.rows(reach) if outline.decorated(r) == row), row)
        return self.rows(Span(first, row))[:-1]

    def rank_in_enum(self, row: int) -> int | None:
        """Return how many members come before one whose value follows from its place."""
        outline, lines = self.source.outline, self.source.code.lines
        parent = outline.parent(row)
        if parent == TOP or not _ENUM.search(lines[parent]):
            return None
        return sum(outline.parent(each) == parent for each in self.rows(Span(parent, row - 1)))

    def is_entry(self, row: int) -> bool:
        """Whether a row is one of several alike: a setting, an item of a list, a row of a table."""
        source, lines = self.source, self.source.code.lines
        if source.syntax.sort == "data":
            return True
        if source.syntax.sort == "prose":
            return bool(_LISTED.match(lines[row])) or source.path.endswith((".txt", ".in"))
        before = bisect_left(source.code.filled, row) - 1
        previous = lines[source.code.filled[before]].rstrip() if before >= 0 else ""
        if lines[row].rstrip().endswith(",") or previous.endswith((",", "[")):
            return True
        parent = source.outline.parent(row)
        is_setting = parent == TOP or _TYPE.match(lines[parent])
        return bool(is_setting and source.outline.assigned(row) and not self.is_function(row))

    def record(self, row: int) -> range:
        """Return the rows of the nameless item of a list that a row is a field of, if any."""
        lines, parent = self.source.code.lines, self.source.outline.parent(row)
        if parent != TOP and lines[parent].startswith("[["):
            return self.block(parent).rows
        depth = indent_of(lines[row])
        reach = self.source.clamp(row - MAX_RECORD_ROWS, row + MAX_RECORD_ROWS)
        edges = [r for r in self.rows(reach) if indent_of(lines[r]) < depth]
        first = max((edge for edge in edges if edge < row), default=row)
        is_nameless = lines[first].strip() in OPENERS and indent_of(lines[first]) > 0
        last = min((edge for edge in edges if edge > row), default=row)
        return range(first, last + 1) if is_nameless else range(0)

    def is_import(self, row: int) -> bool:
        lines, rows = self.source.code.lines, (row, *self.source.outline.ancestors(row))
        return self.source.syntax.sort == "code" and any(_IMPORT.match(lines[r]) for r in rows)

    def statements(self, rows: Iterable[int]) -> list[list[int]]:
        """Group rows as a formatter might join them: a short call with its arguments."""
        groups: list[list[int]] = []
        depth = 0
        for row in rows:
            if depth <= 0 or len(groups[-1]) >= MAX_JOINED_ROWS:
                groups.append([])
                depth = 0
            groups[-1].append(row)
            depth += self.lines[row].count("(") - self.lines[row].count(")")
        return groups

    def remarks(self, row: int) -> str:
        """Return a row's comment, or its piece of a docstring."""
        line = self.source.code.lines[row]
        prose = line.strip().strip(OPEN + CLOSE) if OPEN_PROSE in line else ""
        return f"{prose} {self.source.comment_at.get(row, '')}".strip()


def code_of(source: Source) -> Code:
    code = source.readings.get(Code)
    if not isinstance(code, Code):
        code = source.readings[Code] = Code(source)
    return code
