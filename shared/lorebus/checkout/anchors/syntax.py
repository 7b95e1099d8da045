"""The comments and strings of each family of languages, and a lexer that knows only those.

The lexer splits a file into code and comments, line for line. In the code, each line's piece of a
string stands between OPEN and CLOSE, whichever quotes it had, so that any line can be read alone.
"""

import re
from functools import cache
from typing import NamedTuple

from lorebus.base.text import pattern

_HASH = r"\#(?<![^\s]\#)[^\n]*"
_ANY_HASH = r"\#[^\n]*"
_SLASHES = r"//[^\n]*"
_BLOCK = r"/\*(?s:.*?)(?:\*/|\Z)"
_MARKUP = r"<!--(?s:.*?)(?:-->|\Z)"
_BEGIN_END = r"=begin(?<![^\n]=begin)(?s:.*?)(?:\n=end[^\n]*|\Z)"
_C = (_SLASHES, _BLOCK)

_DOUBLE = r'"(?:[^"\\\n]++|\\(?s:.))*+"'
_SINGLE = r"'(?:[^'\\\n]++|\\(?s:.))*+'"
_CHARACTER = r"'(?:[^'\\\n]|\\[^\n][^'\n]{0,8})'"
_TRIPLE_DOUBLE = r'"""(?:[^"\\]++|\\(?s:.)|"(?!""))*+(?:"""|\\?\Z)'
_TRIPLE_SINGLE = _TRIPLE_DOUBLE.replace('"', "'")
_LONG_DOUBLE = r'"(?:[^"\\]++|\\(?s:.))*+"'
_RAW_HASHED = r'\#"(?<=r\#")(?s:.*?)(?:"\#|\Z)'
_TEMPLATE = r"`(?:[^`\\]++|\\(?s:.))*+`"
_RAW_BACKTICKS = r"`[^`]*+`"
# Where text and code mix, a quote inside a word is an apostrophe.
_SINGLE_APART = r"'(?<!\w')" + _SINGLE[1:]
_QUOTES = (_DOUBLE, _SINGLE_APART)
_REGEX_LITERAL = (
    r"/(?:(?<=[(=,:!&|?\[]/)|(?<=[(=,:!&|?>] /)|(?<=return /)|(?<=  /))(?![*/>])"
    r"(?:[^/\\\n\[]|\\.|\[(?:[^\]\\\n]|\\.){0,200}+\]){1,400}+/"
)


OPEN, CLOSE = "\x02", "\x03"
# Opens a piece of a docstring, in which spaces are only layout.
OPEN_PROSE = OPEN * 2

_QUOTE = pattern(r'"""|\'\'\'|\#"|["\'`]')
_BEFORE_ARGUMENT = frozenset(("(", "[", "{", "=", ", ", "= ", ": "))
_NOT_PLAIN = pattern(r"[\\\n$#]")
_ESCAPED_QUOTE = pattern(r"\\(['\"])|(\\\\)")
_UNICODE_PREFIX = pattern(rf"(?<!\w)[uU](?={OPEN})")
_MARKERS = pattern(
    r"^[^\S\n]*+(?:<!--|--\[\[|[{(<][-*\#]|=begin|=end|[/*\#;%!-]++)|(?:\*/|-->|\]\]|-\}|\*\)|\#>)$",
    re.MULTILINE,
)
_EXPRESSION = pattern(r"\$\{[^{}]*+\}")
_DEFINITION = pattern(r"\b(?:def|class) [^\n]*:\Z")
_CONDITIONAL = pattern(r"\s*+#\s*+(if|else|elif|endif)(\s++(?:0|false)\s*$)?")


class Syntax(NamedTuple):
    """How a language is lexed. Moved code is looked for only in files of the same `family`."""

    family: str
    comments: tuple[str, ...] = ()
    strings: tuple[str, ...] = ()
    # Literals that may hold quotes or comment markers, and are otherwise left as they are.
    opaque: tuple[str, ...] = ()
    # "code", "data" (keys and values) or "prose".
    sort: str = "code"
    indentation_matters: bool = False
    double_quotes_expand: bool = False


def _code(family: str, comments: tuple[str, ...], *strings: str) -> Syntax:
    return Syntax(family, comments, strings)


def _script(family: str, *comments: str) -> Syntax:
    return Syntax(family, comments, _QUOTES, double_quotes_expand=True)


def _data(*comments: str) -> Syntax:
    return Syntax("data", comments, _QUOTES, sort="data")


PLAIN = Syntax("prose", sort="prose")
_OTHER = _script("other", _HASH, r"//(?<!\S//)[^\n]*", r"/\*(?<!\S/\*)\s(?s:.*?)(?:\*/|\Z)")
_PYTHON = _code("python", (_ANY_HASH,), _TRIPLE_DOUBLE, _TRIPLE_SINGLE, _DOUBLE, _SINGLE)
_JAVASCRIPT = Syntax("javascript", _C, (*_QUOTES, _TEMPLATE), (_REGEX_LITERAL,))
_URL_SAFE_SLASHES = r"//(?<![:(]//)[^\n]*"

_BY_ENDINGS = {
    "py pyi pyx pyw bzl bazel star": _PYTHON._replace(indentation_matters=True),
    "js jsx mjs cjs ts tsx mts cts": _JAVASCRIPT,
    "vue svelte astro": _JAVASCRIPT._replace(comments=(_URL_SAFE_SLASHES, _BLOCK, _MARKUP)),
    "c h cc cpp cxx hh hpp hxx inl ipp cu cuh m mm": _code("c", _C, _DOUBLE, _CHARACTER),
    "java kt kts scala": _code("jvm", _C, _TRIPLE_DOUBLE, _DOUBLE, _CHARACTER),
    "groovy gradle": _code("jvm", _C, _TRIPLE_DOUBLE, *_QUOTES),
    "cs": _code("csharp", _C, _TRIPLE_DOUBLE, _DOUBLE, _CHARACTER),
    "go": _code("go", _C, _DOUBLE, _CHARACTER, _RAW_BACKTICKS),
    "rs": _code("rust", _C, _RAW_HASHED, _LONG_DOUBLE, _CHARACTER),
    "swift": _code("swift", _C, _TRIPLE_DOUBLE, _DOUBLE),
    "dart": _code("dart", _C, _TRIPLE_DOUBLE, _TRIPLE_SINGLE, _DOUBLE, _SINGLE),
    "proto thrift sol zig v sv": _code("other", _C, *_QUOTES),
    "css scss sass less": _code("css", (_URL_SAFE_SLASHES, _BLOCK), *_QUOTES),
    "rb rake gemspec gemfile rakefile": _script("ruby", _HASH, _BEGIN_END),
    "php": _script("php", *_C, r"\#(?!\[)[^\n]*"),
    "sh bash zsh fish mk makefile dockerfile cmake pl pm": _script("other", _HASH),
    "ex exs jl r nim graphql": _code("other", (_HASH,), _TRIPLE_DOUBLE, *_QUOTES),
    "ps1 psm1": _script("other", r"<\#(?s:.*?)(?:\#>|\Z)", _HASH),
    "sql": _script("sql", r"--[^\n]*", _BLOCK),
    "lua": _code("lua", (r"--\[\[(?s:.*?)(?:\]\]|\Z)", r"--[^\n]*"), *_QUOTES),
    "hs elm": _code("haskell", (r"\{-(?!\#)(?s:.*?)(?:-\}|\Z)", r"--[^\n]*"), _DOUBLE),
    "ml mli fs fsx": _code("ml", (r"\(\*(?!\))(?s:.*?)(?:\*\)|\Z)", _SLASHES), _DOUBLE),
    "clj cljs cljc edn el lisp scm rkt asm": _code("lisp", (r";[^\n]*",), _DOUBLE),
    "erl hrl tex": _code("other", (r"%(?<!\\%)[^\n]*",), _DOUBLE),
    "json jsonc json5": _data(*_C),
    "yaml yml": _data(_HASH)._replace(indentation_matters=True),
    "toml": _data(_HASH)._replace(strings=(_TRIPLE_DOUBLE, _TRIPLE_SINGLE, *_QUOTES)),
    "ini cfg conf properties env editorconfig": _data(_HASH, r";(?<!\S;)[^\n]*"),
    "tf tfvars hcl": _data(_HASH, *_C),
    "txt in": Syntax("prose", (_HASH,), sort="prose"),
    "html htm xml xsd svg csproj props": Syntax("markup", (_MARKUP,), sort="prose"),
    "md mdx markdown rst adoc": Syntax("prose", (r"<!--(?s:.{0,20000}?)-->",), sort="prose"),
}
_BY_ENDING = {key: syntax for keys, syntax in _BY_ENDINGS.items() for key in keys.split()}


def syntax_of(path: str) -> Syntax:
    name = path.rpartition("/")[2].lower()
    if name.startswith(".env"):
        return _BY_ENDING["env"]
    return _BY_ENDING.get(name.rpartition(".")[2], _OTHER)


def stem_of(path: str) -> str:
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] or name


def split_comments(text: str, syntax: Syntax) -> tuple[list[str], dict[int, str]]:
    """Return the lines without comments, and the comments without markers, by line."""
    lexer = _Lexer(text.replace(OPEN, " ").replace(CLOSE, " "), syntax)
    code = _pattern(syntax).sub(lexer.replace, lexer.text)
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

    def replace(self, match: re.Match[str]) -> str:
        found = match[0]
        if found[0] in "\"'" and self._is_plain(found, match.start()):
            return f"{OPEN}{found[1:-1]}{CLOSE}"
        if found[0] in "\"'`" or (self.syntax.family == "rust" and found[0] == "#"):
            return self._string(found, match.start())
        if found[0] == "/" and found[1] not in "/*":
            return found
        return self._comment(found, match.start())

    def _is_plain(self, string: str, start: int) -> bool:
        """Whether only its quotes change. Most strings are such, and this is much quicker."""
        is_argument = self.text[start - 1 : start] in _BEFORE_ARGUMENT
        return (is_argument or self.text[start - 2 : start] in _BEFORE_ARGUMENT) and not (
            string[0] == string[1] or _NOT_PLAIN.search(string)
        )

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
    """Mark each line of a string, without its margins: re-indenting a block changes those."""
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
