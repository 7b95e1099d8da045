"""Edit JSON as text, so that comments and layout stay. Deleting undoes adding, to the byte."""

import json
import re
from dataclasses import dataclass, field
from typing import Any, NoReturn

from lorebus_services.agents.setup.settings_files import LeftAlone, newline_of

MAX_DEPTH = 100

_GAP = re.compile(r"(?:[ \t\r\n]+|//[^\r\n]*|/\*.*?\*/)*+", re.DOTALL)
_LINE_END = re.compile(r"\r\n?|\n")
_scalar_at = json.JSONDecoder().raw_decode

Keys = tuple[str | int, ...]

_BLANK = " \t\r\n"
_KINDS: dict[type, str] = {dict: "an object", list: "a list"}


@dataclass
class JsonNode:
    value: Any
    start: int
    end: int
    children: list["JsonNode"] = field(default_factory=list)
    # As a child: its key or index, where it starts with its key, and where its comma is.
    key: str | int = 0
    lead: int = 0
    comma: int | None = None


class JsonDocument:
    def __init__(self, text: str) -> None:
        self._newline = newline_of(text)
        indented = re.search(r'[\r\n]([ \t]+)"', text)
        self._step = indented[1] if indented else "  "
        if skip_gap(text, 0) == len(text):
            gap = self._newline if text and not text.endswith(("\r", "\n")) else ""
            text += f"{gap}{{}}{self._newline}"
        self.text, self._root = text, parse(text)

    def get(self, keys: Keys, kind: type = object) -> Any:
        """The value at a path, or None if there is none."""
        node = self._find(keys)
        return None if node is None else _require(node, keys, kind).value

    def put(self, keys: Keys, value: object) -> None:
        if node := self._find(keys):
            if node.value != value:
                text = self._lay_out(value, self._indent_at(node.lead))
                self._splice((node.start, node.end, text))
        elif parent := self._find(keys[:-1]):
            self._add(parent, f"{json.dumps(keys[-1])}: ", value)
        else:
            self.put(keys[:-1], {keys[-1]: value})

    def append(self, keys: Keys, value: object) -> None:
        if node := self._find(keys):
            self._add(_require(node, keys, list), "", value)
        else:
            self.put(keys, [value])

    def delete(self, keys: Keys) -> None:
        """Delete a value, and each container but the root that held nothing else."""
        node, parent = self._find(keys), self._find(keys[:-1])
        if node is None or parent is None:
            return
        last_but_one = parent.children[-2:-1]
        comma = last_but_one[0].comma if node.comma is None and last_but_one else node.comma
        cuts = [self._extent(node, parent)] + ([] if comma is None else [(comma, comma + 1)])
        self._splice(*((start, end, "") for start, end in cuts))
        if len(keys) > 1 and self._is_bare(keys[:-1]):
            self.delete(keys[:-1])

    def is_blank(self) -> bool:
        return "".join(self.text.split()) == "{}"

    def _is_bare(self, keys: Keys) -> bool:
        node = self._find(keys)
        return node is not None and not self.text[node.start + 1 : node.end - 1].strip()

    def _find(self, keys: Keys) -> JsonNode | None:
        node = self._root
        for depth, key in enumerate(keys):
            _require(node, keys[:depth], dict if isinstance(key, str) else list)
            found = [child for child in node.children if child.key == key]
            if len(found) > 1:
                raise LeftAlone(f'it has "{key}" twice')
            if not found:
                return None
            node = found[0]
        return node

    def _add(self, parent: JsonNode, label: str, value: object) -> None:
        at = len(self.text[: parent.end - 1].rstrip(_BLANK))
        last = parent.children[-1] if parent.children else None
        entry = self._entry(parent, label, value)
        if last is None:
            self._splice((at, at, entry))
        elif last.comma is None:
            self._splice((last.end, last.end, ","), (at, at, entry))
        else:
            self._splice((at, at, f"{entry},"))

    def _entry(self, parent: JsonNode, label: str, value: object) -> str:
        """Lay out a new entry as its neighbours are."""
        inside, outer = self.text[parent.start : parent.end], self._indent_at(parent.start)
        has_lines = "\n" in inside or "\r" in inside
        if parent.children and not has_lines:
            return f" {label}{json.dumps(value)}"
        indent = self._indent_at(parent.children[-1].lead) if parent.children else outer
        indent += self._step if indent == outer else ""
        closing = "" if has_lines else self._newline + outer
        return f"{self._newline}{indent}{label}{self._lay_out(value, indent)}{closing}"

    def _extent(self, node: JsonNode, parent: JsonNode) -> tuple[int, int]:
        """Find what to cut: with the space before, unless a line comment would swallow the rest."""
        start = len(self.text[: node.lead].rstrip(_BLANK))
        earlier = [child.end for child in parent.children if child.end <= start]
        previous_line = re.split(r"[\r\n]", self.text[max([parent.start, *earlier]) : start])[-1]
        ends_its_line = re.match(r",?[ \t]*[\r\n]", self.text[node.end :])
        return (node.lead if "//" in previous_line and not ends_its_line else start), node.end

    def _lay_out(self, value: object, indent: str) -> str:
        return json.dumps(value, indent=self._step).replace("\n", self._newline + indent)

    def _indent_at(self, at: int) -> str:
        line = self.text[max(self.text.rfind(end, 0, at) for end in "\r\n") + 1 : at]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _splice(self, *edits: tuple[int, int, str]) -> None:
        """Apply edits from the back, so that offsets hold. Two at one place keep their order."""
        for start, end, text in sorted(edits, key=lambda edit: edit[0])[::-1]:
            self.text = self.text[:start] + text + self.text[end:]
        self._root = parse(self.text)


def _require(node: JsonNode, keys: Keys, kind: type) -> JsonNode:
    if not isinstance(node.value, kind):
        name = f'"{".".join(map(str, keys))}"' if keys else "its top level"
        raise LeftAlone(f"{name} is not {_KINDS[kind]}")
    return node


def parse(text: str) -> JsonNode:
    """Parse JSON with comments and trailing commas, and remember where each value stands."""
    root = _value(text, skip_gap(text, 0), depth=0)
    if (end := skip_gap(text, root.end)) < len(text):
        _fail(text, end, "the end of the file")
    return root


def skip_gap(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def _value(text: str, at: int, depth: int) -> JsonNode:
    if depth > MAX_DEPTH:
        _fail(text, at, f"at most {MAX_DEPTH} levels")
    if text.startswith(("{", "["), at):
        return _container(text, at, depth)
    try:
        value, end = _scalar_at(text, at)
    except ValueError:
        _fail(text, at, "a value")
    return JsonNode(value, at, end)


def _container(text: str, start: int, depth: int) -> JsonNode:
    close = "}" if text[start] == "{" else "]"
    children: list[JsonNode] = []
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
    return JsonNode(values if close == "}" else list(values.values()), start, at + 1, children)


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
