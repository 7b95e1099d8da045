"""Read citations as agents and people write them, into places and notes.

This module unwraps lists that a client sent as one string, in JSON or as Python prints them.
`scanner` cuts each text up, `reader` decides which words are citations and which are notes, and
`resolver` places them in the checkout. Nothing here touches the disk.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from lorebus.base.text import pattern
from lorebus.checkout.citations.reader import CitationReader
from lorebus.checkout.citations.resolver import Files, Resolver
from lorebus.domain.citation import Place
from lorebus.errors import Refused
from lorebus.limits import MAX_CITATION_TEXT_CHARS

_MAX_DEPTH = 8
_STRING = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
_MEMBER = pattern(_STRING)
_ESCAPE = pattern(r"\\(.)")
_LIST = pattern(rf"[\[(]\s*+{_STRING}(?:\s*+,\s*+{_STRING})*+\s*+,?\s*+[\])]", re.IGNORECASE)
_ESCAPED = pattern(r"""(?:[^\\]|\\[\\'"n]|\\r\\n)*+""", re.IGNORECASE)
_NOTHING = pattern(
    r"[<(\[]?(?:none|null|nil|undefined|n/a|empty|no (?:citations?|sources?|evidence))[>)\]]?\.?",
    re.IGNORECASE,
)
_PATH_KEYS = ("path", "file", "file_path", "filePath", "filename", "url")
_START_KEYS = ("start", "start_line", "startLine", "line", "lines")
_END_KEYS = ("end", "end_line", "endLine")


class Parsed(NamedTuple):
    """The places and the notes of one memory, in the order given and without repeats."""

    places: tuple[Place, ...]
    notes: tuple[str, ...]


def parse_citations(
    given: str | Sequence[str],
    *,
    root: str,
    repo: str,
    files: Files,
    subfolder: str = "",
    is_beside: Callable[[str], bool] | None = None,
) -> Parsed:
    """Read every citation in `given`; evidence that is not code becomes a note.

    A path that does not exist is still a place, so that a typo is refused by the caller and
    never stored as a note that nobody checks. `root` is the checkout's absolute path, `repo` its
    name, and `subfolder` the working directory, relative to `root`. A file outside the root
    is refused, unless `is_beside` is true of its absolute path, which its place then keeps.
    """
    items = [given] if isinstance(given, str) else given
    _refuse_if_too_long(items)
    resolver = Resolver(root=root, subfolder=subfolder, files=files, is_beside=is_beside)
    places: list[Place] = []
    notes: list[str] = []
    for text in dict.fromkeys(text for item in items for text in _unwrap(item)):
        reader = CitationReader(text, resolver, repo)
        reader.read()
        places += reader.places()
        notes += reader.notes
    return Parsed(tuple(dict.fromkeys(places)), tuple(dict.fromkeys(notes)))


def _refuse_if_too_long(items: Sequence[str]) -> None:
    size = max(sum(map(len, items)), len(items))
    if size > MAX_CITATION_TEXT_CHARS:
        raise Refused(
            f"The citations hold {size:,} characters, and the limit is "
            f"{MAX_CITATION_TEXT_CHARS:,}.\nCite places such as src/app.py:10-20, not their text."
        )


def _unwrap(item: str, depth: int = 0) -> Iterator[str]:
    """Yield the texts in `item`: itself, unless it is a list or says that there is nothing."""
    item = item.strip().removeprefix("\ufeff")
    inner = _members(item) if item.startswith(("[", "(", "{")) and depth < _MAX_DEPTH else None
    if inner is not None:
        for member in inner:
            yield from _unwrap(member, depth + 1)
    elif item and not _NOTHING.fullmatch(item):
        yield item


def _members(text: str) -> list[str] | None:
    try:
        return _texts(msgspec.json.decode(text))
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        if not _LIST.fullmatch(text):
            return None
    return [_unescape(quoted[1:-1]) for quoted in _MEMBER.findall(text)]


def _texts(value: object) -> list[str] | None:
    match value:
        case None:
            return []
        case str():
            return [value]
        case dict():
            return _object(value)
        case list():
            members = [_texts(member) for member in value]
            return None if None in members else [text for m in members for text in m or ()]
        case _:
            return None


def _object(fields: dict[str, object]) -> list[str] | None:
    """Read a citation that an agent echoed as lorebus prints it: `{"path", "start", "end"}`."""
    path, start, end = (
        next((fields[key] for key in keys if fields.get(key) is not None), None)
        for keys in (_PATH_KEYS, _START_KEYS, _END_KEYS)
    )
    if not isinstance(path, str):
        return None
    if isinstance(start, list):  # Two are a range, as in an editor's `view_range`.
        start = ("-" if len(start) == 2 else ",").join(map(str, start)) or None
    lines = "" if start is None else f":{start}" if end is None else f":{start}-{end}"
    return [f"`{path}{lines}`"]


def _unescape(body: str) -> str:
    # Any other backslash was never escaped by its writer: it separates Windows folders.
    if not _ESCAPED.fullmatch(body):
        return body
    return _ESCAPE.sub(lambda m: {"n": "\n", "r": "\r"}.get(m[1], m[1]), body)
