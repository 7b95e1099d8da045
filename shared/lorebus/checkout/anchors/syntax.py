"""The little that the verifier knows about each family of languages: comments and strings."""

from typing import NamedTuple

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
_PATTERN = (
    r"/(?:(?<=[(=,:!&|?\[]/)|(?<=[(=,:!&|?>] /)|(?<=return /)|(?<=  /))(?![*/>])"
    r"(?:[^/\\\n\[]|\\.|\[(?:[^\]\\\n]|\\.){0,200}+\]){1,400}+/"
)


class Syntax(NamedTuple):
    """Code may move between the files of one family, and is not looked for in any other."""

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
_JAVASCRIPT = Syntax("javascript", _C, (*_QUOTES, _TEMPLATE), (_PATTERN,))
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
