"""Read what a pointer leads to. Whoever has one may read it, so it can be handed to another.

A client's transcript is read where it lies, and never copied. Each client has a format of its own,
and changes it. All are JSON Lines, so every string of a row is kept but its bookkeeping. What tools
printed is kept too, since that is what summaries drop.
"""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import msgspec

from lorebus.base.text import as_text
from lorebus.errors import Refused
from lorebus.working.clean_text import cleaned
from lorebus.working.excerpts import Text
from lorebus.working.notes import Note
from lorebus.working.outputs import lines_of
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


class TranscriptPath(msgspec.Struct, frozen=True):
    path: str


class UnknownPointer(Refused):
    def __init__(self) -> None:
        super().__init__(
            "Nothing in this repository has that pointer. It may have expired, or made room.\n"
            "`lorebus offload --list` shows what is kept."
        )


def text_at(files: WorkingFiles, pointer: str) -> Text:
    def found(*kinds: str) -> list[Path]:
        return list(filter(None, (files.find(ANYONE, kind, pointer) for kind in kinds)))

    for path in found(OUTPUT):
        return Text(partial(_read, lines_of, path))
    for kept in decoded(found(TRANSCRIPT), TranscriptPath):
        return Text(partial(_read, _transcript_rows, Path(kept.path)), cleaned)
    for note in decoded(found(NOTE), Note):
        return Text(partial(filter, None, (note.memory.fact, note.memory.reason)))
    if state := folded(decoded(found(OWN_SAVE, NAMED_SAVE), Save)):
        return text_of_task(state)
    raise UnknownPointer


def text_of_task(state: TaskState) -> Text:
    return Text(partial(task_text, state))


def _read(read: Callable[[Path], Iterator[str]], path: Path) -> Iterator[str]:
    try:
        yield from read(path)
    except (OSError, ValueError) as error:
        raise Refused(
            "The file behind that pointer is gone, or cannot be read.\n"
            "Clients delete old transcripts. `lorebus offload --list` shows what is kept."
        ) from error


def _transcript_rows(path: Path) -> Iterator[str]:
    """Yield a transcript's rows as plain text, not yet masked."""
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
    """Return a row's speaker and strings. One that is damaged or half written stays as it is."""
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
    """Yield the strings in a value, each with its name, by which a secret may be known."""
    if isinstance(value, str) and value.strip():
        yield value.rstrip() if key in _SAID else f"{key}: {value.rstrip()}"
    elif isinstance(value, list):
        for each in value:
            yield from _strings(each, key)
    elif isinstance(value, dict) and value.get("type") != "base64":
        for name, each in value.items():
            if not _BOOKKEEPING.search(name):
                yield from _strings(each, name)
