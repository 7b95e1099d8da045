"""Which line stands under which, judged by indentation, headings and sections alone."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from lorebus.base.text import pattern
from lorebus.checkout.anchors.lexing import CLOSE, OPEN
from lorebus.checkout.anchors.syntax import Syntax

TOP = -1
MAX_DEPTH = 40
MAX_HEADER_CHARS = 300
MAX_DECORATOR_ROWS = 60

_BRANCH = pattern(
    r"\s*(if|else|elif|elsif|unless|for|while|do|try|except|catch|finally|with|switch|case|"
    r"default|match|loop|begin|rescue|ifeq|ifneq|ifdef|ifndef)\b(?!\s*=)"
)
# These neither open a block nor end one: closers, a brace on its own line, labels, directives.
_ASIDE = pattern(rf"[)\]}}>#]|\{{\s*$|(public|private|protected):|where\b|{OPEN}[^{CLOSE}]*.\s*$")
_HEADER = pattern(rf"\s*(?:func \([^)]*\))?[^(,]*(?:\({OPEN}[^{CLOSE}]*)?")
_WORD = pattern(r"\w+")
MODIFIERS = frozenset(
    {"export", "default", "async", "pub", "crate", "public", "private", "protected", "static"}
    | {"final", "abstract", "inline", "const", "let", "var", "function", "def"}
)
_ASSIGNMENT = pattern(
    rf"\s*+(?P<declared>(?:(?:export|const|let|var|val|static|final|readonly|local|pub|mut|"
    rf"override|ENV|ARG)\s++)*+)(?P<name>[$\w.]++)\s*+(?::[^=(){OPEN}]{{1,80}}+)?"
    rf"(?:[-+*/|&:?]|<<|>>|//|\*\*)?=(?![=>~])"
    rf"|\s*+#\s*+define\s++(?P<macro>\w++)"
)
_KEY = pattern(rf"\s*+(?:export\s++)?{OPEN}?(?P<name>\w[\w.-]*+){CLOSE}?\s*+[:=]")
_AT_SIGN = pattern(r"\s*+@[\w.]++(?:\(.*[),]|\([{\[]?)?\s*$")
_ATTRIBUTE = pattern(r"\s*+#\[")
_DECORATORS = {
    **dict.fromkeys(("python", "javascript", "jvm", "dart", "swift"), _AT_SIGN),
    **dict.fromkeys(("rust", "php"), _ATTRIBUTE),
    "csharp": pattern(r"\s*+\[[A-Z].*\]\s*$"),
}
_SECTION = pattern(r"\[.*\]\s*$|---\s*$")


class Outline:
    def __init__(self, code: list[str], syntax: Syntax) -> None:
        self._code, self._syntax = code, syntax
        self._parents: list[int] = []
        # The depth and the row of each block that is open after the rows read so far.
        self._open = [(-100, TOP)]

    def _read_to(self, last: int) -> None:
        parents, stack = self._parents, self._open
        for row in range(len(parents), last + 1):
            depth = self._depth(self._code[row])
            while depth is not None and stack[-1][0] >= depth:
                stack.pop()
            parents.append(stack[-1][1])
            if depth is not None:
                stack.append((depth, row))

    def _depth(self, line: str) -> int | None:
        text = line.lstrip()
        if self._syntax.family == "prose":
            return min(len(line) - len(line.lstrip("#")), 9) if line.startswith("#") else None
        if self._syntax.sort == "data":
            if _SECTION.match(line):
                return -1
            # A YAML list may stand as deep as its key.
            return 2 * (len(line) - len(text)) + text.startswith("- ") if text else None
        return None if not text or _ASIDE.match(text) else len(line) - len(text)

    def ancestors(self, row: int) -> Iterator[int]:
        """The lines that a row stands under, nearest first."""
        for _ in range(MAX_DEPTH):
            row = self.parent(row)
            if row == TOP:
                return
            yield row

    def parent(self, row: int) -> int:
        if row >= len(self._parents):
            self._read_to(row)
        return self._parents[row]

    def scopes(self, row: int) -> Iterator[int]:
        """The ancestors that are no mere branches or loops."""
        is_code = self._syntax.sort == "code"
        return (r for r in self.ancestors(row) if not (is_code and _BRANCH.match(self._code[r])))

    def scope(self, row: int) -> int:
        return next(self.scopes(row), TOP)

    def header(self, row: int) -> str:
        """The start of a line, up to its parameters."""
        header = _HEADER.match(self._code[row][:MAX_HEADER_CHARS])
        return header[0] if header else ""

    def name(self, row: int) -> str:
        """What a line defines, without its parameters and modifiers."""
        words = _WORD.findall(self.header(row))
        return " ".join([word for word in words if word not in MODIFIERS])

    def decorated(self, row: int) -> int:
        """The row that a decorator applies to; for any other line, its own."""
        decorator = _DECORATORS.get(self._syntax.family)
        if decorator is None or not decorator.match(self._code[row]):
            return row
        indent = len(self._code[row]) - len(self._code[row].lstrip())
        for below, line in enumerate(self._code[row : row + MAX_DECORATOR_ROWS], row):
            depth = self._depth(line)
            if depth is not None and depth <= indent and not decorator.match(line):
                return below
        return row

    def assigned(self, row: int) -> str | None:
        """The name, or the key, that a line gives a value."""
        if self._syntax.sort == "prose":
            return None
        found = (_KEY if self._syntax.sort == "data" else _ASSIGNMENT).match(self._code[row])
        return found and (found["name"] or found["macro"])

    def declares(self, row: int) -> bool:
        found = _ASSIGNMENT.match(self._code[row])
        return bool(found and found["declared"] and self._syntax.family != "other")

    @cached_property
    def assignments(self) -> dict[tuple[int, str], list[int]]:
        """The rows that assign each name in each scope."""
        rows = defaultdict(list)
        for row in range(len(self._code)):
            if name := self.assigned(row):
                rows[self.scope(row), name].append(row)
        return dict(rows)
