"""Read who said what in a transcript of Claude Code, Codex, Copilot CLI or Gemini CLI.

Each client files under "user" much that no user typed: tools' output, hooks' text, summaries and
one agent's orders to another. The formats are not stable, so no field's type is taken for granted.
"""

import io
import json
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple, TextIO

from lorebus.base.text import encoding_of
from lorebus.errors import Refused

# A line, or a transcript that is one JSON document, is held whole while it is decoded.
MAX_ROW_CHARS = 2**26
# A file with no row of a known client among so many is not read to its end.
MAX_STRANGE_ROWS = 1_000
MAX_DEPTH = 12
# Gemini writes a message again each time that one of its tool calls moves on.
REMEMBERED_TURNS = 200

# Files that were joined end to end have a byte order mark at each start.
_SPACE = re.compile(r"[\s\ufeff]*")
_decoder = json.JSONDecoder(strict=False)

Row = dict[str, Any]
Role = Literal["user", "agent", "tool call", "tool output"]

_GEMINI_ATTACHMENTS = "--- Content from referenced "
_NOT_TEXT = ("type", "id", "mimeType", "media_type", "inlineData", "source", "image_url", "data")


class Turn(NamedTuple):
    role: Role
    text: str
    # Ties a tool's output to its call.
    call_id: str = ""


class Transcript:
    """A transcript's file, which is JSON Lines or one JSON document."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # `skipped_rows` counts those that are damaged or too long.
        self.skipped_rows = self.read_bytes = self.total_bytes = 0
        self._problem = ""

    def turns(self) -> Iterator[Turn]:
        """Yield each turn as it was recorded. Refuse a file that no known client wrote."""
        conversation = Conversation()
        for number, row in enumerate(self.rows()):
            yield from conversation.turns(row)
            if number > MAX_STRANGE_ROWS and not conversation.is_recognised:
                break
        if not conversation.is_recognised:
            problem = self._problem or (
                "is not a transcript of Claude Code, Codex, Copilot CLI or Gemini CLI.\n"
                "`lorebus learn --help` says where they keep theirs."
            )
            raise Refused(f"{self.path} {problem}")

    def rows(self) -> Iterator[Row]:
        try:
            with self.path.open("rb") as file:
                self.total_bytes = self.path.stat().st_size
                text = io.TextIOWrapper(file, encoding_of(file.peek(4)), errors="replace")
                for value in (each for piece in self._pieces(text) for each in self._values(piece)):
                    self.read_bytes = file.tell() if self.total_bytes else 0  # A pipe has no size.
                    yield from _rows_in(value)
        except OSError as error:
            raise Refused(
                f"Cannot read {self.path}: {error.strerror}.\nName one transcript file."
            ) from error

    def _pieces(self, text: TextIO) -> Iterator[str]:
        """Yield each line, or the whole text if its first line opens a document."""
        is_first = True
        while piece := text.readline(MAX_ROW_CHARS + 1):
            is_document = is_first and piece.endswith("\n") and piece.rstrip().endswith(("{", "["))
            is_first = is_first and bool(_SPACE.fullmatch(piece))
            if is_document:
                piece += text.read(MAX_ROW_CHARS)
            if len(piece) <= MAX_ROW_CHARS:
                yield piece
                continue
            self.skipped_rows += 1
            self._problem = (
                f"has a line or a document of over {MAX_ROW_CHARS:,} characters.\n"
                "Save it as JSON Lines, with one message on each line."
            )
            if is_document:
                return
            while piece and not piece.endswith("\n"):
                piece = text.readline(MAX_ROW_CHARS)

    def _values(self, piece: str) -> Iterator[object]:
        """Yield the JSON values of a line or a document, as far as it is sound."""
        at = 0
        while (space := _SPACE.match(piece, at)) and space.end() < len(piece):
            try:
                value, at = _decoder.raw_decode(piece, space.end())
            except (ValueError, RecursionError):
                self.skipped_rows += 1
                if '"projectHash"' in piece:
                    self._problem = "is damaged or cut short.\nCopy the whole file again."
                return
            self.skipped_rows += not isinstance(value, dict | list)
            yield value


def _rows_in(value: object) -> list[Row]:
    """Return a row itself, the rows of a list, or a document and then its `messages`."""
    return [value, *_objects(value.get("messages"))] if isinstance(value, dict) else _objects(value)


class Conversation:
    """Turns the rows of one transcript into turns. Each row shows which client wrote it."""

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
    """Return a message's words: a string, or the text blocks of a list."""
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
    """Return a value as plain text, since JSON's escapes make a secret harder to recognise."""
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
