"""The files of a release as lines, tokens and statements, for labelling."""

from __future__ import annotations

import ast
import io
import re
import tokenize
import warnings
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from benchmarks.drift.cases import Place
from benchmarks.drift.releases import Tree

CODE = (".py", ".pyi", ".js", ".cjs", ".mjs", ".ts", ".tsx", ".c", ".cc", ".h", ".rs", ".go")
TEXT = (".md", ".json", ".toml", ".yml", ".yaml", ".cfg", ".gyp", ".gypi")


DEFINITION = re.compile(
    r"\s*(export\s+)?(default\s+)?(declare\s+)?(abstract\s+)?(async\s+)?"
    r"(def|class|function|interface|enum|struct|namespace|fn|func)\s+\w"
    r"|\s*(export\s+)?type \w+.*=|.*\w\s*[=:]\s*(async )?function\b|#{1,4} \S|inline .*\("
    r"|\s*(?!(if|for|while|switch|catch|else|return)\b)\w[\w:<>&* ]*\([^=]*\)(: .+| const)? \{$"
)
CONSTANT = re.compile(
    r"\s*_?[A-Z][A-Z0-9_]+\s*(:[^=]+)?=[^=]|[a-z_]\w*\s*(:[^=]+)?=[^=]|#define \w"
    r"|(export )?(const|var|let) \w+(:[^=]+)? = (?!require)|\s*[\"'][\w.-]+[\"']: *[\"'\dtf]"
)
COMMENT = re.compile(r"\s*(#(?!\w)|//+|/\*+|\*+(/|(?!\S)))")
TOKEN = re.compile(r"\w+|\S")
STRING = re.compile(r"\"[^\"\n]*\"|'[^'\n]*'")


PUNCTUATION = frozenset("(){},;'\\")


def substantive(line: str) -> bool:
    """More than braces, `else:` or `return`."""
    return sum(map(str.isalnum, line)) > 6


def defined(line: str) -> str:
    """The words that name what the line defines, if anything."""
    if len(line) < 300 and (DEFINITION.match(line) or re.match(r"\s*(test|it|describe)\(", line)):
        return " ".join(re.findall(r"\w+", re.split(r"\((?!['\"`])|,", line)[0]))
    return ""


class Statement(NamedTuple):
    """A Python statement; of a compound one, only the header."""

    start: int
    end: int
    dump: str


class Stream(NamedTuple):
    tokens: list[str]
    lines: list[int]

    def span(self, start: int, end: int) -> tuple[int, int]:
        return bisect_left(self.lines, start), bisect_right(self.lines, end)


class Source:
    """One file of one release. Line numbers start at 1."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path, self.text = path, data.decode(errors="replace")
        self.lines = ["", *(self.text.removesuffix("\n").split("\n") if data else ())]
        self.keys = [" ".join(TOKEN.findall(line)) for line in self.lines]
        self.filled = [n for n, key in enumerate(self.keys) if key]

    def numbers(self, start: int, end: int) -> list[int]:
        return self.filled[bisect_left(self.filled, start) : bisect_right(self.filled, end)]

    def stream(self, loose: bool) -> Stream:
        """Tokens less what formatters change; if loose, less all that they might change."""
        found = [
            (token, n)
            for n in self.filled
            for token in TOKEN.findall(self.bare(n, loose).replace('"', "'"))
        ]
        following = [token for token, _ in found[1:]] + [""]
        semicolons = not self.path.endswith((".js", ".cjs", ".mjs", ".ts", ".tsx"))
        kept = [
            (token, n)
            for (token, n), after in zip(found, following, strict=False)
            if not (loose and token in PUNCTUATION)
            and not (token == "," and after in (")", "]", "}", ">"))
            and (token != ";" or semicolons)
        ]
        return Stream([token for token, _ in kept], [n for _, n in kept])

    def bare(self, n: int, loose: bool) -> str:
        marker = COMMENT.match(self.lines[n]) if loose and self.path.endswith(CODE) else None
        return self.lines[n][marker.end() if marker else 0 :]

    @cached_property
    def strict(self) -> Stream:
        return self.stream(loose=False)

    @cached_property
    def loose(self) -> Stream:
        return self.stream(loose=True)

    def words(self, start: int, end: int) -> str:
        i, j = self.loose.span(start, end)
        return "".join(self.loose.tokens[i:j])

    @cached_property
    def module(self) -> ast.Module | None:
        if not self.path.endswith((".py", ".pyi")):
            return None
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return ast.parse(self.text)
        except SyntaxError:
            return None

    @cached_property
    def statements(self) -> list[Statement]:
        found = []
        for node in ast.walk(self.module) if self.module else ():
            if not isinstance(node, (ast.stmt, ast.ExceptHandler)):
                continue
            start, end, parts = node.lineno, node.end_lineno or node.lineno, [type(node).__name__]
            for name, value in ast.iter_fields(node):
                if name in ("body", "orelse", "finalbody", "handlers", "cases"):
                    continue
                items = value if isinstance(value, list) else [value]
                dumps = [ast.dump(x) if isinstance(x, ast.AST) else repr(x) for x in items]
                if name == "decorator_list":
                    found += [
                        Statement(x.lineno, x.end_lineno, dump)
                        for x, dump in zip(items, dumps, strict=True)
                    ]
                else:
                    parts += [name, *dumps]
            if body := getattr(node, "body", None):
                first = min(x.lineno for x in [body[0], *getattr(body[0], "decorator_list", ())])
                end = max(start, first - 1)
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                parts = str(node.value.value).split()  # a docstring: its words
            found.append(Statement(start, end, " ".join(parts).replace(", kind='u'", "")))
        return sorted(found)

    @cached_property
    def comments(self) -> dict[int, str]:
        tokens = tokenize.generate_tokens(io.StringIO(self.text).readline)
        return {t.start[0]: t.string for t in tokens if t.type == tokenize.COMMENT}

    def remarks(self, start: int, end: int) -> str:
        return re.sub(
            r"[\s#]", "", "".join(self.comments.get(n, "") for n in range(start, end + 1))
        )

    def scope(self, n: int) -> tuple[str, ...]:
        """The names of the definitions around a line, by indentation."""
        names, depth = [], len(self.lines[n]) - len(self.lines[n].lstrip())
        markdown = self.path.endswith(".md")
        for above in reversed(self.numbers(1, n - 1)):
            line = self.lines[above]
            if markdown and line.startswith("#"):
                return (self.keys[above],)
            indent = len(line) - len(line.lstrip())
            if not markdown and indent < depth and re.match(r"\s*\w", line):
                depth = indent
                names.append(defined(line))
        return tuple(filter(None, names))


class Release:
    def __init__(self, tree: Tree) -> None:
        self.files = {path: Source(path, data) for path, data in sorted(tree.items())}
        self.by_key: dict[str, list[tuple[Source, int]]] = defaultdict(list)
        for file in self.files.values():
            for i, n in enumerate(file.filled):
                self.by_key[file.keys[n]].append((file, i))

    def copies(self, keys: Sequence[str]) -> list[Place]:
        """Every place with these non-blank lines, whitespace aside."""
        found = []
        for file, i in self.by_key.get(keys[0], ()):
            numbers = file.filled[i : i + len(keys)]
            if [file.keys[n] for n in numbers] == keys:
                found.append(Place(file.path, numbers[0], numbers[-1]))
        return found

    @cached_property
    def by_token(self) -> dict[str, list[tuple[Source, int]]]:
        index = defaultdict(list)
        for file in self.files.values():
            for i, token in enumerate(file.loose.tokens):
                index[token].append((file, i))
        return index

    def lookalikes(self, tokens: list[str]) -> Iterator[Place]:
        """Every run of whole lines with these loose tokens."""
        rare = min(range(len(tokens)), key=lambda i: len(self.by_token.get(tokens[i], ())))
        for file, at in self.by_token.get(tokens[rare], ()):
            i, j, stream = at - rare, at - rare + len(tokens), file.loose
            if i >= 0 and stream.tokens[i:j] == tokens:
                place = Place(file.path, stream.lines[i], stream.lines[j - 1])
                if stream.span(place.start, place.end) == (i, j):
                    yield place
