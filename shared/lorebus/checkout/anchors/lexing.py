"""Split a file into its code and its comments, line for line.

In the code, each line's piece of a string stands between OPEN and CLOSE, whichever quotes it
had. Later steps can then read any line alone, without knowing what came before it.
"""

import re
from functools import cache

from lorebus.base.text import pattern
from lorebus.checkout.anchors.syntax import Syntax

OPEN, CLOSE = "\x02", "\x03"
# Opens a piece of a docstring, in which spaces are only layout.
OPEN_PROSE = OPEN * 2

_QUOTE = pattern(r'"""|\'\'\'|\#"|["\'`]')
_ESCAPED_QUOTE = pattern(r"\\(['\"])|(\\\\)")
_UNICODE_PREFIX = pattern(rf"(?<!\w)[uU](?={OPEN})")
_MARKERS = pattern(
    r"^[^\S\n]*+(?:<!--|--\[\[|[{(<][-*\#]|=begin|=end|[/*\#;%!-]++)|(?:\*/|-->|\]\]|-\}|\*\)|\#>)$",
    re.MULTILINE,
)
_EXPRESSION = pattern(r"\$\{[^{}]*+\}")
_DEFINITION = pattern(r"\b(?:def|class) [^\n]*:\Z")
_CONDITIONAL = pattern(r"\s*+#\s*+(if|else|elif|endif)(\s++(?:0|false)\s*$)?")


def split_comments(text: str, syntax: Syntax) -> tuple[list[str], dict[int, str]]:
    """Return the lines without comments, and the comments without markers, by line."""
    lexer = _Lexer(text.replace(OPEN, " ").replace(CLOSE, " "), syntax)
    code = lexer.run()
    if syntax.family == "python" and (f"u{OPEN}" in code or f"U{OPEN}" in code):
        code = _UNICODE_PREFIX.sub("", code)
    lines = code.split("\n")
    if syntax.family in ("c", "csharp", "swift") and ("if 0" in code or "if false" in code):
        _drop_excluded(lines, lexer.comments)
    return lines, lexer.comments


@cache
def _pattern(syntax: Syntax) -> re.Pattern[str]:
    # Without groups, and with a literal at the head of each branch, `re` skips ahead quickly.
    return re.compile("|".join((*syntax.opaque, *syntax.strings, *syntax.comments)) or "(?!)")


class _Lexer:
    def __init__(self, text: str, syntax: Syntax) -> None:
        self.text, self.syntax = text, syntax
        self.comments: dict[int, str] = {}
        self._line = self._counted_to = 0

    def run(self) -> str:
        return _pattern(self.syntax).sub(self._replace, self.text)

    def _replace(self, match: re.Match[str]) -> str:
        found = match[0]
        if found[0] in "\"'`" or (self.syntax.family == "rust" and found[0] == "#"):
            return self._string(found, match.start())
        if found[0] == "/" and found[1] not in "/*":
            return found
        return self._comment(found, match.start())

    def _comment(self, found: str, start: int) -> str:
        self._line += self.text.count("\n", self._counted_to, start)
        self._counted_to = start
        for line, body in enumerate(_MARKERS.sub("", found).split("\n"), self._line):
            self.comments[line] = self.comments.get(line, "") + " " + body
        return " " + "\n" * found.count("\n")

    def _string(self, found: str, start: int) -> str:
        quote = opening[0] if (opening := _QUOTE.match(found)) else ""
        body = found[len(quote) : -len(quote)]
        if "\\" in body:
            body = _ESCAPED_QUOTE.sub(r"\1\2", body)
        if quote == "`" and "${" in body:
            body = _EXPRESSION.sub(lambda found: found[0].replace("'", '"'), body)
        kept = quote if self._quote_matters(quote, body) else ""
        if self.syntax.family == "python" and self._is_docstring(start, quote):
            body = _pieces(body, OPEN_PROSE)
        else:
            body = _pieces(body, OPEN) if "\n" in body else f"{OPEN}{body}{CLOSE}"
        return kept + body + "\n" * (found.count("\n") - body.count("\n"))

    def _is_docstring(self, start: int, quote: str) -> bool:
        earlier, _, own_line = self.text[max(0, start - 200) : start].rpartition("\n")
        if own_line.strip() not in ("", "r", "u"):
            return False
        if len(quote) == 3:
            return not earlier.rstrip().endswith(("(", "[", ",", "=", "\\"))
        return bool(_DEFINITION.search(earlier))

    def _quote_matters(self, quote: str, body: str) -> bool:
        expands = "$" in body or "#{" in body
        return expands and (quote == "`" or (quote == "'" and self.syntax.double_quotes_expand))


def _pieces(body: str, opening: str) -> str:
    """Re-indenting a block re-indents the long strings in it, so their margins do not count."""
    lines = [line.strip() for line in body.split("\n")]
    return "\n".join(f"{opening}{line}{CLOSE}" if line else "" for line in lines)


def _drop_excluded(lines: list[str], comments: dict[int, str]) -> None:
    """Treat what stands under `#if 0` as a comment."""
    depth = 0
    for number, line in enumerate(lines):
        found = _CONDITIONAL.match(line)
        word = found[1] if found else ""
        if word == "if" and found and (depth or found[2]):
            depth += 1
        elif depth and (word == "endif" or (word and depth == 1)):
            depth -= 1
        elif depth:
            comments[number] = line.replace(OPEN, '"').replace(CLOSE, '"')
            lines[number] = ""
