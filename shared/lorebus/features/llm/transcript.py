"""The rows of a transcript, which is JSON Lines or one JSON document."""

import io
import json
import re
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple, TextIO

from lorebus.base.text import encoding_of
from lorebus.errors import Refused

WINDOW_CHARS = 2**17
MAX_KEPT_CHARS = 2**20
MAX_MEMBERS = 1_000
# A label such as a row's type is kept even when it follows more than can be.
MAX_LABEL_CHARS = 200
GAP = "\n[…]\n"

_SPACE = re.compile(r"\s*+")
_STRING_PIECE = re.compile(r'(?:[^"\\]++|\\u[0-9a-fA-F]{4}|\\[^u])*+')
_LONGEST_ESCAPE_CHARS = len(r"\u0000")
_decoder = json.JSONDecoder(strict=False)


Row = dict[str, Any]


MAX_DEPTH = 12
# Gemini writes a message again each time that one of its tool calls moves on.
REMEMBERED_TURNS = 200

Role = Literal["user", "agent", "tool call", "tool output"]

_GEMINI_ATTACHMENTS = "--- Content from referenced "
_NOT_TEXT = ("type", "id", "mimeType", "media_type", "inlineData", "source", "image_url", "data")


# Read JSON values of any size through a window.
#
# What fits the window goes to the standard decoder. Only what does not is taken apart here: a long
# string keeps its two ends, and a long list its start. Streaming parsers hold each string whole.


class Scanner:
    """Raises ValueError or RecursionError where the text is not JSON."""

    def __init__(self, start: str, read: Callable[[int], str]) -> None:
        self._text, self._at, self._read = start, 0, read
        self._kept_chars = 0
        self._has_ended = False

    def rows(self) -> Iterator[Any]:
        """Each value, with a list or a document's `messages` taken item by item."""
        while first := self._peek():
            if first == "[":
                yield from self._each_item()
            elif first == "{":
                yield from self._document()
            else:
                raise ValueError("not a row")

    def _document(self) -> Iterator[Any]:
        row: dict[str, Any] = {}
        self._kept_chars = 0
        for _ in self._between("{", "}"):
            if (name := self._name()) == "messages" and self._peek() == "[":
                yield row
                yield from self._each_item()
                row = {}
            else:
                self._add(row, name)
        yield row

    def _each_item(self) -> Iterator[Any]:
        for _ in self._between("[", "]"):
            self._kept_chars = 0
            yield self._value()

    def _value(self) -> Any:
        first = self._peek()
        try:
            value, end = _decoder.raw_decode(self._text, self._at)
        except ValueError:
            if first not in ('"', "[", "{"):
                raise
        else:
            self._kept_chars, self._at = self._kept_chars + end - self._at, end
            return value
        return self._string() if first == '"' else self._list() if first == "[" else self._object()

    def _object(self) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for _ in self._between("{", "}"):
            self._add(members, self._name())
        return members

    def _add(self, members: dict[str, Any], name: str) -> None:
        before, value = self._kept_chars, self._value()
        is_label = self._kept_chars - before <= MAX_LABEL_CHARS
        if len(members) < MAX_MEMBERS and (before < MAX_KEPT_CHARS or is_label):
            members[name[:MAX_LABEL_CHARS]] = value

    def _list(self) -> list[Any]:
        items = []
        for _ in self._between("[", "]"):
            before, value = self._kept_chars, self._value()
            if before < MAX_KEPT_CHARS:
                items.append(value)
        return items

    def _string(self) -> str:
        self._at += 1
        pieces = self._pieces()
        head, tail = next(pieces), deque(pieces, maxlen=3)
        if len(tail) == tail.maxlen:
            tail[0] = GAP
        text = str(_decoder.decode(f'"{head}{"".join(tail)}"'))
        self._kept_chars += len(text)
        return text

    def _pieces(self) -> Iterator[str]:
        """Of a string, still escaped, and never cut within an escape."""
        while True:
            self._fill()
            start, piece = self._at, _STRING_PIECE.match(self._text, self._at)
            self._at = piece.end() if piece else start
            yield self._text[start : self._at]
            if self._text.startswith('"', self._at):
                self._at += 1
                return
            if self._has_ended or len(self._text) - self._at > _LONGEST_ESCAPE_CHARS:
                raise ValueError("a string does not end")

    def _name(self) -> str:
        name = self._value()
        self._take(":")
        return str(name)

    def _between(self, opening: str, closing: str) -> Iterator[None]:
        """Stop at each item, which the caller must read."""
        self._take(opening)
        while self._peek() != closing:
            yield
            if self._peek() != closing:
                self._take(",")
        self._take(closing)

    def _take(self, sign: str) -> None:
        if self._peek() != sign:
            raise ValueError(f"no {sign}")
        self._at += 1

    def _peek(self) -> str:
        """The next character that is no space, with a whole window after it."""
        while True:
            self._fill()
            space = _SPACE.match(self._text, self._at)
            if space is None or space.end() == self._at:
                return self._text[self._at : self._at + 1]
            self._at = space.end()

    def _fill(self) -> None:
        if not self._has_ended and len(self._text) - self._at < WINDOW_CHARS:
            more = self._read(2 * WINDOW_CHARS)
            self._text, self._at, self._has_ended = self._text[self._at :] + more, 0, not more


class Transcript:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.damaged = self.read_bytes = self.total_bytes = 0

    def __iter__(self) -> Iterator[Row]:
        try:
            with self.path.open("rb") as file:
                self.total_bytes = self.path.stat().st_size
                encoding = encoding_of(file.peek(4))
                for row in self._values(io.TextIOWrapper(file, encoding, errors="replace")):
                    self.read_bytes = file.tell() if self.total_bytes else 0  # A pipe has no size.
                    if isinstance(row, dict):
                        yield row
        except OSError as error:
            raise Refused(
                f"Cannot read {self.path}: {error.strerror}.\nName one transcript file."
            ) from error

    def _values(self, text: TextIO) -> Iterator[Any]:
        is_first = True
        while start := text.readline(WINDOW_CHARS):
            # Files that were joined end to end have a byte order mark at each start.
            start = start.removeprefix("\ufeff")
            if not start.strip():
                continue
            if is_first and start.endswith("\n") and start.rstrip().endswith(("{", "[")):
                yield from self._scanned(Scanner(start, text.read))
            else:
                yield from self._line(_Line(start, text))
            is_first = False

    def _line(self, line: "_Line") -> Iterator[Any]:
        try:
            row = json.loads(line.start, strict=False)
        except (ValueError, RecursionError):
            row = None
        if isinstance(row, dict) and "messages" not in row and line.has_ended:
            yield row
            return
        yield from self._scanned(Scanner(line.start, line.read))
        while line.read(WINDOW_CHARS):
            pass

    def _scanned(self, scanner: Scanner) -> Iterator[Any]:
        try:
            yield from scanner.rows()
        except (ValueError, RecursionError):
            self.damaged += 1


class _Line:
    """A damaged line must not take the next one with it."""

    def __init__(self, start: str, text: TextIO) -> None:
        self.start, self._text = start, text
        self.has_ended = start.endswith("\n")

    def read(self, most_chars: int) -> str:
        more = "" if self.has_ended else self._text.readline(most_chars)
        self.has_ended = not more or more.endswith("\n")
        return more


# Who said what, in the rows of Claude Code, Codex, Copilot CLI and Gemini CLI.
#
# Each of them files under "user" much that no user typed: tools' output, hooks' text, summaries and
# one agent's orders to another. The formats change, so no field's type is taken for granted.


class Turn(NamedTuple):
    role: Role
    text: str
    # Ties a tool's output to its call.
    call_id: str = ""


class Conversation:
    def __init__(self) -> None:
        # Whether any row was of one of the four clients.
        self.is_recognised = False
        self._asker: Role = "user"
        self._codex_has_events = False
        self._gemini_seen: deque[int] = deque(maxlen=REMEMBERED_TURNS)

    def turns(self, row: Row) -> Iterator[Turn]:
        kind = str(row.get("type"))
        if isinstance(row.get("payload"), dict):
            turns = self._codex(kind, row["payload"])
        elif "." in kind and isinstance(row.get("data"), dict):
            turns = _copilot(kind, row)
        elif kind in ("user", "assistant", "attachment") and row.keys() & {"message", "attachment"}:
            turns = _claude(kind, row)
        elif "projectHash" in row or (kind in ("user", "gemini") and "content" in row):
            turns = self._gemini(kind, row)
        else:
            return iter(())
        self.is_recognised = True
        return turns

    def _codex(self, kind: str, payload: Row) -> Iterator[Turn]:
        if kind == "session_meta":
            self._asker = "agent" if "subagent" in _object(payload, "source") else "user"
        elif kind == "event_msg":
            self._codex_has_events = True
            item = _object(payload, "item") or payload
            said = _said(item.get("content") or item.get("message"))
            if item.get("type") in ("UserMessage", "user_message"):
                yield Turn(self._asker, said)
            elif item.get("type") in ("AgentMessage", "agent_message"):
                yield Turn("agent", said)
        elif kind == "response_item":
            yield from self._codex_item(str(payload.get("type")), payload)

    def _codex_item(self, kind: str, item: Row) -> Iterator[Turn]:
        if kind in ("function_call", "custom_tool_call", "local_shell_call"):
            given = item.get("arguments") or item.get("input") or item.get("action")
            name = f"{item.get('namespace') or ''} {item.get('name') or 'shell'}".strip()
            yield _call(name, given, item.get("call_id"))
        elif kind.endswith("_call_output"):
            yield _output(item.get("output"), item.get("call_id"))
        # These messages hold injected text too, so they count only where no event repeats them.
        elif kind == "message" and not self._codex_has_events:
            said = _said(item.get("content"))
            if item.get("role") == "assistant":
                yield Turn("agent", said)
            elif item.get("role") == "user" and not said.startswith("# AGENTS.md instructions"):
                yield Turn(self._asker, said)

    def _gemini(self, kind: str, row: Row) -> Iterator[Turn]:
        if row.get("kind") == "subagent":
            self._asker = "agent"
        if kind == "user":
            typed = _said(row.get("content")).partition(_GEMINI_ATTACHMENTS)[0]
            # After a command or a hook, `content` is what they made of the user's words.
            turns = [Turn(self._asker, _said(row.get("displayContent")) or typed)]
        else:
            turns = [Turn("agent", _said(row.get("content")))]
        for call in _objects(row.get("toolCalls")):
            turns.append(_call(call.get("name"), call.get("args"), call.get("id")))
            parts = _objects(call.get("result"))
            result = [_object(each, "functionResponse").get("response", each) for each in parts]
            turns.append(_output(result or call.get("result"), call.get("id")))
        for turn in turns:
            if turn.text and (key := hash((str(row.get("id")), turn))) not in self._gemini_seen:
                self._gemini_seen.append(key)
                yield turn


def _claude(kind: str, row: Row) -> Iterator[Turn]:
    if any(row.get(mark) for mark in ("isMeta", "isCompactSummary", "isSidechain")):
        return
    if kind == "attachment":  # What the user types while the agent works arrives as one.
        attached = _object(row, "attachment")
        is_typed = attached.get("commandMode") == "prompt" and _is_from_a_person(attached)
        if attached.get("type") == "queued_command" and is_typed:
            yield Turn("user", _said(attached.get("prompt")))
        return
    content = _object(row, "message").get("content")
    yield Turn("user" if kind == "user" and _is_from_a_person(row) else "agent", _said(content))
    for block in _objects(content):
        if block.get("type") == "tool_use":
            yield _call(block.get("name"), block.get("input"), block.get("id"))
        elif block.get("type") == "tool_result":
            yield _output(block.get("content"), block.get("tool_use_id"))


def _is_from_a_person(row: Row) -> bool:
    return not row.get("isMeta") and _object(row, "origin").get("kind", "human") == "human"


def _copilot(kind: str, row: Row) -> Iterator[Turn]:
    data = row["data"]
    if kind == "user.message":
        is_injected = data.get("source") not in (None, "user") or row.get("agentId")
        if not (is_injected or data.get("isAutopilotContinuation")):
            yield Turn("user", _said(data.get("content")))
    elif kind == "assistant.message":
        yield Turn("agent", _said(data.get("content")))
    elif kind == "tool.execution_start":
        yield _call(data.get("toolName"), data.get("arguments"), data.get("toolCallId"))
    elif kind == "tool.execution_complete":
        result = _object(data, "result").get("content") or data.get("error")
        yield _output(result, data.get("toolCallId"))


def _call(name: object, arguments: object, call_id: object) -> Turn:
    return Turn("tool call", f"{name}\n{_flat(_decoded(arguments))}", str(call_id))


def _output(result: object, call_id: object) -> Turn:
    return Turn("tool output", _flat(_decoded(result)), str(call_id))


def _said(content: object) -> str:
    """A message's words: a string, or the text blocks of a list."""
    parts = content if isinstance(content, list) else [content]
    texts = (
        part.get("text") if isinstance(part, dict) and not part.get("thought") else part
        for part in parts
    )
    return "\n".join(text for text in texts if isinstance(text, str))


def _decoded(value: object) -> object:
    try:
        return json.loads(value) if isinstance(value, str) and value.startswith("{") else value
    except (ValueError, RecursionError):
        return value


def _flat(value: object, depth: int = 0) -> str:
    """Plain text, because a secret is harder to recognise under JSON's escapes."""
    if value is None or depth > MAX_DEPTH:
        return ""
    if isinstance(value, list):
        return "\n".join(_flat(item, depth + 1) for item in value)
    if not isinstance(value, dict):
        return str(value)
    is_block = "type" in value or "inlineData" in value
    named = (each for each in value.items() if not (is_block and each[0] in _NOT_TEXT))
    return "\n".join(f"{name}: {_flat(member, depth + 1)}" for name, member in named)


def _object(row: Row, name: str) -> Row:
    return value if isinstance(value := row.get(name), dict) else {}


def _objects(value: Any) -> list[Row]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
