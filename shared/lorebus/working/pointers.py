"""What a pointer leads to. Whoever has one may read it, so that it can be handed to another."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from lorebus.base.text import as_text
from lorebus.errors import Refused
from lorebus.working.excerpts import Text
from lorebus.working.notes import Note
from lorebus.working.outputs import cleaned, lines_of
from lorebus.working.storage import (
    ANYONE,
    NAMED_SAVE,
    NOTE,
    OUTPUT,
    OWN_SAVE,
    TRANSCRIPT,
    WorkingFiles,
    decoded,
)
from lorebus.working.tasks import Save, TaskState, folded, task_text

MAX_ROW_BYTES = 2**24

_BOOKKEEPING = re.compile(
    r"(?:^|_)(?:uu)?ids?$|[a-z](?:Id|ID|Uuid|UUID)$|^(?:type|role|timestamp|cwd|version|model|usage"
    r"|signature|encrypted_content|gitBranch|userType|entrypoint|permissionMode|stop_reason"
    r"|base_instructions|toolUseResult|systemPrompt|lastUpdated)$"
)
_SAID = ("", "text", "content", "message", "output")
# These repeat the conversation, or hold only settings.
_SKIPPED_ROWS = (
    *("api-request", "queue-operation", "tools-used", "last-prompt", "call-started"),  # Claude
    *("session_meta", "turn_context"),  # Codex
    *("hook.", "system.message", "tool.execution_start"),  # Copilot
)


# A client's own transcript, as plain lines. It is read where it lies, and never copied.
#
# Each client has a format of its own, and changes it. All are JSON Lines, so this keeps every
# string
# of a row but its bookkeeping. What tools printed is kept too, since that is what summaries drop.


class TranscriptPath(msgspec.Struct, frozen=True):
    path: str


def rows_of(path: Path) -> Iterator[str]:
    """They are not masked yet."""
    if not path.is_file():
        raise FileNotFoundError(path)
    with path.open("rb") as file:
        while row := file.readline(MAX_ROW_BYTES):
            if len(row) == MAX_ROW_BYTES and not row.endswith(b"\n"):
                while (rest := file.readline(MAX_ROW_BYTES)) and not rest.endswith(b"\n"):
                    pass
                yield f"(A row of more than {MAX_ROW_BYTES // 2**20} MiB is left out.)"
            elif text := _plain(as_text(row).strip()):
                yield text.replace("\r\n", "\n")


def _plain(row: str) -> str:
    """A row that is damaged, or half written, is given as it is."""
    try:
        fields = json.loads(row)
        if not isinstance(fields, dict):
            return row
        if str(fields.get("type")).startswith(_SKIPPED_ROWS):
            return ""
        said = "\n".join(dict.fromkeys(_strings(fields, "")))
    except (ValueError, RecursionError):
        return row
    return said and f"{_speaker(fields)}: {said}"


def _speaker(fields: dict[str, object]) -> str:
    inner = payload if isinstance(payload := fields.get("payload"), dict) else fields
    return str(inner.get("role") or inner.get("type") or "row")


def _strings(value: object, key: str) -> Iterator[str]:
    """A value keeps its name, by which a secret may be known."""
    if isinstance(value, str) and value.strip():
        yield value.rstrip() if key in _SAID else f"{key}: {value.rstrip()}"
    elif isinstance(value, list):
        for each in value:
            yield from _strings(each, key)
    elif isinstance(value, dict) and value.get("type") != "base64":
        for name, each in value.items():
            if not _BOOKKEEPING.search(name):
                yield from _strings(each, name)


class UnknownPointer(Refused):
    def __init__(self) -> None:
        super().__init__(
            "Nothing in this repository has that pointer. It may have expired, or made room.\n"
            "`lorebus offload --list` shows what is kept."
        )


def text_at(shelf: WorkingFiles, pointer: str) -> Text:
    def found(*kinds: str) -> list[Path]:
        return list(filter(None, (shelf.find(ANYONE, kind, pointer) for kind in kinds)))

    for path in found(OUTPUT):
        return Text(_reading(lines_of, path))
    for kept in decoded(found(TRANSCRIPT), TranscriptPath):
        return Text(_reading(rows_of, Path(kept.path)), cleaned)
    for note in decoded(found(NOTE), Note):
        return _fixed(list(filter(None, (note.memory.fact, note.memory.reason))))
    if state := folded(decoded(found(OWN_SAVE, NAMED_SAVE), Save)):
        return text_of_task(state)
    raise UnknownPointer


def text_of_task(state: TaskState) -> Text:
    return _fixed(list(task_text(state)))


def _fixed(rows: list[str]) -> Text:
    return Text(lambda: rows)


def _reading(read: Callable[[Path], Iterator[str]], path: Path) -> Callable[[], Iterator[str]]:
    def rows() -> Iterator[str]:
        try:
            yield from read(path)
        except (OSError, ValueError) as error:
            raise Refused(
                "The file behind that pointer is gone, or cannot be read.\n"
                "Clients delete old transcripts. `lorebus offload --list` shows what is kept."
            ) from error

    return rows
