"""Parse JSON with comments and trailing commas, remembering where each value stands."""

import json
import re
from dataclasses import dataclass, field
from typing import Any, NoReturn

from lorebus_services.wiring.files import LeftAlone

MAX_DEPTH = 100

_GAP = re.compile(r"(?:[ \t\r\n]+|//[^\r\n]*|/\*.*?\*/)*+", re.DOTALL)
_LINE_END = re.compile(r"\r\n?|\n")
_scalar_at = json.JSONDecoder().raw_decode


@dataclass
class Node:
    value: Any
    start: int
    end: int
    children: list["Node"] = field(default_factory=list)
    # As a child: its key or index, where it starts with its key, and where its comma is.
    key: str | int = 0
    lead: int = 0
    comma: int | None = None


def parse(text: str) -> Node:
    root = _value(text, skip_gap(text, 0), depth=0)
    if (end := skip_gap(text, root.end)) < len(text):
        _fail(text, end, "the end of the file")
    return root


def skip_gap(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def _value(text: str, at: int, depth: int) -> Node:
    if depth > MAX_DEPTH:
        _fail(text, at, f"at most {MAX_DEPTH} levels")
    if text.startswith(("{", "["), at):
        return _container(text, at, depth)
    try:
        value, end = _scalar_at(text, at)
    except ValueError:
        _fail(text, at, "a value")
    return Node(value, at, end)


def _container(text: str, start: int, depth: int) -> Node:
    close = "}" if text[start] == "{" else "]"
    children: list[Node] = []
    at = skip_gap(text, start + 1)
    while not text.startswith(close, at):
        if children and children[-1].comma is None:
            _fail(text, at, f"a comma or {close}")
        key, value_at = _key(text, at) if close == "}" else (len(children), at)
        child = _value(text, value_at, depth + 1)
        child.key, child.lead, at = key, at, skip_gap(text, child.end)
        if text.startswith(",", at):
            child.comma, at = at, skip_gap(text, at + 1)
        children.append(child)
    values = {child.key: child.value for child in children}
    return Node(values if close == "}" else list(values.values()), start, at + 1, children)


def _key(text: str, at: int) -> tuple[str, int]:
    if not text.startswith('"', at):
        _fail(text, at, "a name in double quotes")
    key = _value(text, at, depth=0)
    colon = skip_gap(text, key.end)
    if not text.startswith(":", colon):
        _fail(text, colon, "a colon")
    return key.value, skip_gap(text, colon + 1)


def _fail(text: str, at: int, expected: str) -> NoReturn:
    line = len(_LINE_END.findall(text, 0, at)) + 1
    raise LeftAlone(f"it is not valid JSON (line {line}: expected {expected})")
