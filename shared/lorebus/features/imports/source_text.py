"""A file's text, however an editor or a shell saved it."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from lorebus.base.text import as_text
from lorebus.errors import Refused

MAX_FILE_BYTES = 256 * 2**20
MAX_MARKDOWN_CHARS = 2**20
MAX_MARKDOWN_LINES = 20_000
BINARY_PROBE_CHARS = 4_096

_LINE_END = re.compile(r"(?<!\r)\r++\n|\r")

MAX_BRACKET_DEPTH = 10

_BLOCK = re.compile(r"\s*---[ \t]*\n((?:.*\n)*?)(?:---|\.\.\.)[ \t]*(?:\n|\Z)")
_KEY = re.compile(r"^([A-Za-z_][\w-]*)[ \t]*:(?!//)", re.MULTILINE)
_OPENS_WITH_KEY = re.compile(r"(?:[ \t]*(?:#.*)?\n)*+(?:\Z|[ \t]*[A-Za-z_][\w-]*[ \t]*:)")
_GLOB = re.compile(r"(?:\{[^{}\n]*\}|[^,\n])+")
_QUOTES = " \t\xa0\"'`“”‘’"
_NOTHING = ("", "null", "~")


class Piped(os.PathLike[str]):
    """What was read already from a pipe, under the name that it was given by."""

    def __init__(self, name: str, data: bytes) -> None:
        self.name, self.data = name, data

    def __fspath__(self) -> str:
        return self.name


def bytes_of(path: os.PathLike[str]) -> bytes:
    if isinstance(path, Piped):
        data = path.data
    else:
        try:
            with Path(path).open("rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
        except OSError as error:
            raise Refused(f"Cannot read it: {error.strerror}. Check the path.") from error
    if len(data) > MAX_FILE_BYTES:
        raise Refused(f"It is over {MAX_FILE_BYTES // 2**20} MB. Split it.")
    return data


def text_of(data: bytes) -> str:
    text = as_text(data)
    if "\0" in text[:BINARY_PROBE_CHARS]:
        raise Refused("It is not text. Save it as Markdown, or as JSON Lines.")
    return _LINE_END.sub("\n", text).lstrip("\ufeff")


def refuse_long_markdown(text: str) -> None:
    if len(text) > MAX_MARKDOWN_CHARS or text.count("\n") > MAX_MARKDOWN_LINES:
        most = f"{MAX_MARKDOWN_CHARS // 2**20} MB or {MAX_MARKDOWN_LINES:,} lines"
        raise Refused(f"It is over {most} of Markdown. Split it.")


# YAML frontmatter as people write it, which is often not YAML.


class Split(NamedTuple):
    # Keys are in lower case, and values are text, or lists and mappings of text.
    fields: dict[str, Any]
    # With blank lines where the frontmatter stood, so that lines keep their numbers.
    body: str


class _Loader(yaml.BaseLoader):
    """It makes nothing but text, and no more of it than the file holds."""

    def fetch_alias(self) -> None:
        raise yaml.YAMLError("Each alias may double the value.")

    def fetch_flow_collection_start(self, token_class: type) -> None:
        if self.flow_level >= MAX_BRACKET_DEPTH:
            raise yaml.YAMLError("Each open bracket slows every later token.")
        super().fetch_flow_collection_start(token_class)

    def construct_scalar(self, node: Any) -> str:
        """JSON writes an emoji as two escapes, and one of them alone is no character."""
        halves = str(super().construct_scalar(node)).encode("utf-16", errors="surrogatepass")
        return halves.decode("utf-16", errors="replace")


def split_frontmatter(text: str) -> Split:
    """Tools stack a new block on an old one. The first to give a value decides."""
    fields: dict[str, Any] = {}
    at = 0
    while (block := first_block(text, at)) and (not at or block[0]):
        fields |= {key: value for key, value in block[0].items() if not fields.get(key)}
        at = block[1]
    return Split(fields, "\n" * text.count("\n", 0, at) + text[at:])


def first_block(text: str, at: int = 0) -> tuple[dict[str, Any], int] | None:
    """Its fields, and where it ends. Text between two rules is no frontmatter."""
    block = _BLOCK.match(text, at)
    if block is None or not _OPENS_WITH_KEY.match(block[1]):
        return None
    parts = _KEY.split(block[1].removeprefix(" "))
    pairs = zip(parts[1::2], parts[2::2], strict=True)
    return {key.lower(): _value_of(raw) for key, raw in pairs}, block.end()


def _value_of(raw: str) -> Any:
    """Each alone, so that one bad value spoils no other."""
    try:
        value = yaml.load(f"key: {raw}", Loader=_Loader)["key"]
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        return raw.strip()
    return raw.strip() if isinstance(value, dict) and raw.lstrip().startswith("{") else value


def globs_in(value: object) -> list[str]:
    """From a list, or from text with commas outside its braces, quoted or not."""
    items = value if isinstance(value, list) else [value]
    texts = (_unbracketed(each.strip()) for each in items if isinstance(each, str))
    parts = (part.strip().removeprefix("- ") for text in texts for part in _GLOB.findall(text))
    globs = (part.strip(_QUOTES) for part in parts)
    return list(dict.fromkeys(glob for glob in globs if glob not in _NOTHING))


def _unbracketed(text: str) -> str:
    return text[1:-1] if text.startswith("[") and text.endswith("]") else text
