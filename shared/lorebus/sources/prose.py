"""Take out of Markdown what is not said to the reader. Every line keeps its number."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

_CODE = r"``[^\n]{1,1000}?``|`[^`\n]{1,1000}`"
_FENCE = r"^[ \t>]*(?:[-*+] |\d+[.)] )?(?P<mark>`{3,}+(?=[^`\n]*$)|~{3,}+).*"
_FENCED = rf"{_FENCE}(?:\n.*)*?(?:\n[ \t>]*(?P=mark)[`~]*[ \t]*$|\Z)"
_COMMENT = r"(?P<comment><!--[\s\S]*?(?:-->|\Z))"
_CODE_OR_COMMENT = re.compile(f"{_FENCED}|{_CODE}|{_COMMENT}", re.MULTILINE)
_CODE_SPAN = re.compile(_CODE)

_IMPORT = re.compile(r"(?<!\S)@((?:\\ |[^\s`])+)")
_ONLY_IMPORTS = re.compile(r"[ \t]*(?:[-*+] +)?(?:@(?=\S*[./\\])(?:\\ |\S)++[ \t]*)+")
_ONLY_TAGS = re.compile(r"[ \t]*(?:</?[A-Za-z][\w-]*(?:\s[^<>]*)?/?>[ \t]*)+")
_SUMMARY = re.compile(r"[ \t]*(?:<details>)?<summary>(.*)</summary>[ \t]*")
_CALLOUT = re.compile(r"^([ \t]*>[ \t]*)\[![A-Za-z]+\][-+]?")
_BULLET = re.compile(r"^([ \t]*)(?:[•◦▪▫‣⁃●○■·・][ \t]*|[–—−→➤][ \t]+|-(?=[A-Z][a-z]))")
_MARKED = re.compile(r"^([ \t]*)(?=[✅❌✓✔✗✘🚫⛔])")
_NUMBER = re.compile(r"^([ \t]*)\((\d{1,3})\)(?= )")

_LINK = re.compile(
    r"(!?)\[([^\[\]]{0,300})\]\(<?((?:[^()\s<>]|\([^()\s]*\)){0,500})>?(?: \"[^\"]*\")?\)"
)
_BOLD = re.compile(r"(?<![A-Za-z0-9/*])\*\*(?=[^\s/*])([^*]{1,1000})(?<=[^\s/])\*\*(?![/*])")
_ESCAPE = re.compile(r"\\([_*\[\]#<>])")
_HIDDEN = re.compile("\0(\\d+)\0")


class Prose(NamedTuple):
    text: str
    # Each `@path` outside code, with its line.
    imports: list[tuple[int, str]]


def prose_of(markdown: str) -> Prose:
    text = _CODE_OR_COMMENT.sub(_without_comment, markdown.replace("\0", ""))
    outside_code = _CODE_OR_COMMENT.sub(lambda m: re.sub(r"[^\n]+", "`", m[0]), text).split("\n")
    pairs = zip(text.split("\n"), outside_code, strict=True)
    lines = (line if seen == "`" else _plain_line(line) for line, seen in pairs)
    return Prose("\n".join(lines), list(_imports(outside_code)))


def _without_comment(match: re.Match[str]) -> str:
    return "\n" * match[0].count("\n") if match["comment"] else match[0]


def _imports(lines: list[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines, 1):
        for written in _IMPORT.findall(line):
            if path := written.partition("#")[0].rstrip(".,:;!?)*").replace("\\ ", " "):
                yield number, path


def _plain_line(line: str) -> str:
    line = line.replace("\xa0", " ").replace("\u200b", "").strip("\ufeff\x1a")
    if _ONLY_IMPORTS.fullmatch(line) or _ONLY_TAGS.fullmatch(line):
        return ""
    if summary := _SUMMARY.fullmatch(line):
        return f"###### {re.sub('</?[a-z]+>', '', summary[1])}"
    line = _MARKED.sub(r"\1- ", _BULLET.sub(r"\1- ", _CALLOUT.sub(r"\1", line)))
    return _NUMBER.sub(r"\1\2.", line)


def sentence_of(inline: str) -> str:
    """On one line, without bold or link marks. Code, underscores and stars stay as they are."""
    spans: list[str] = []

    def hide(code: re.Match[str]) -> str:
        spans.append(code[0])
        return f"\0{len(spans) - 1}\0"

    def show(text: str) -> str:
        return _HIDDEN.sub(lambda m: spans[int(m[1])], text)

    text = _CODE_SPAN.sub(hide, " ".join(inline.replace("\0", "").split()))
    for _ in range(2):  # A badge is an image in a link.
        text = _LINK.sub(lambda m: "" if m[1] else _linked(show(m[2]), m[3]), text)
    return show(" ".join(_ESCAPE.sub(r"\1", _BOLD.sub(r"\1", text)).split()))


def _linked(words: str, target: str) -> str:
    if target.startswith("#") or not (target and words):
        return words
    if "://" in target:
        return words if words == target else f"{words} ({target})"
    path = unquote(target.removeprefix("mdc:")).replace("\0", "").removeprefix("/")
    return path if f"/{path}".endswith("/" + words.strip("`")) else f"{words} ({path})"


def is_only_link(inline: str) -> bool:
    """As in a table of contents."""
    return bool(_LINK.fullmatch(inline.strip(" *")))
