"""One reading of every client's hook payload."""

import re
from pathlib import Path
from typing import Any

import msgspec

from lorebus_services.coding.agents import CLIENTS
from lorebus_services.coding.hooks.touches import Touches, touches_of
from lorebus_services.coding.receipts import receipts_in
from lorebus_services.coding.relay.moments import (
    MAX_ID_CHARS,
    event_of,
    fields_in,
    folder_of,
    forgets,
    moment_of,
    session_of,
    transcript_of,
)

MAX_PROMPT_CHARS = 4_000
MAX_RESULT_CHARS = 50_000

_OUR_TOOL = re.compile(
    r"(?:^|^MCP:|lorebus\W*_*)(?:(store|confirm|correct|forget)_memory|recall_memories"
    r"|review_changes|(?:save|load)_task_state)$"
)
_STORING_COMMAND = re.compile(r"\blorebus['\"]? (remember|correct|confirm|import)\b")
_OFFLOADING_COMMAND = re.compile(r"\blorebus['\"]? offload\b(?! +--read)")
# Gemini puts the start hook's text in front of the first prompt.
_ECHOED = re.compile(r"\A\s*(?:<hook_context>.*?</hook_context>\s*)+", re.DOTALL)
_SERVED_ID = re.compile(r"(?:\[|\bid )([0-9a-f]{20})\b")


class Signal(msgspec.Struct, frozen=True, kw_only=True):
    client: str
    event: str
    moment: str
    folder: Path
    session: str
    # A subagent has a context of its own.
    subagent: str
    # The agent has lost what it was told.
    forgets: bool
    # Its context is about to be compacted, or just was.
    compacts: bool
    prompt: str
    touches: Touches
    # The memories that one of our own tools has just shown the agent.
    shown_ids: tuple[str, ...]
    stores: bool
    # What the tool call has just written to working memory.
    receipts: tuple[str, ...]
    transcript: str
    # The turn goes on because a hook has kept it from stopping, or was cut short.
    is_prolonged: bool

    @property
    def can_inject(self) -> bool:
        if self.moment == "before tool":
            return self.client in ("claude", "codex", "copilot", "vscode")
        if self.moment == "prompt":
            return self.client != "vscode"
        return self.moment in ("start", "after tool")


def read_signal(client: str, event: str, payload: bytes, cwd: str) -> Signal | None:
    fields: dict[str, Any] = fields_in(payload)
    event = event_of(event, fields)
    if not (fields and client in CLIENTS and (moment := moment_of(event))):
        return None
    client, event = _true_caller(client, event, fields)
    folder, session = Path(cwd, folder_of(fields, cwd)), session_of(fields)
    if client == "opencode":
        fields = _from_opencode(fields)
    tool = _text(fields, "tool_name", "toolName")
    arguments = _first(fields, "tool_input", "toolArgs")
    is_ours = moment == "after tool" and _OUR_TOOL.search(tool)
    result = _first(fields, "tool_response", "toolResult", "tool_result", "tool_output")
    touches = Touches() if is_ours else touches_of(tool, arguments, folder)
    command = str(arguments)[:MAX_RESULT_CHARS]
    writes = is_ours or (moment == "after tool" and _OFFLOADING_COMMAND.search(command))
    receipts = receipts_in(str(result)[:MAX_RESULT_CHARS]) if writes else ()
    return Signal(
        client=client,
        event=event,
        moment=moment,
        folder=folder,
        session=session,
        subagent=_text(fields, "agent_id", "agentId", "subagent_id")[:MAX_ID_CHARS],
        # With no id to tell sessions apart, each start is a new one.
        forgets=forgets(client, moment, fields) or (moment == "start" and not session),
        compacts=moment == "compaction" or fields.get("source") == "compact",
        prompt=_ECHOED.sub("", _text(fields, "prompt"), count=1).strip()[:MAX_PROMPT_CHARS],
        touches=touches if moment == "after tool" else touches._replace(are_edits=False),
        shown_ids=tuple(_SERVED_ID.findall(str(result)[:MAX_RESULT_CHARS])) if is_ours else (),
        stores=bool((is_ours and is_ours[1] and not receipts) or _STORING_COMMAND.search(command)),
        receipts=receipts,
        transcript=transcript_of(fields),
        is_prolonged=bool(_first(fields, "stop_hook_active", "loop_count"))
        or fields.get("status") in ("aborted", "error"),
    )


def _true_caller(client: str, event: str, fields: dict[str, Any]) -> tuple[str, str]:
    """Copilot and Cursor run Claude's hooks too, and VS Code runs Copilot's."""
    if "cursor_version" in fields:
        return "cursor", event
    client = "copilot" if client == "claude" and "timestamp" in fields else client
    own_name = _text(fields, "hook_event_name")
    is_vscode = client == "copilot" and event[:1].islower() and own_name[:1].isupper()
    return ("vscode", own_name) if is_vscode else (client, event)


def _from_opencode(fields: dict[str, Any]) -> dict[str, Any]:
    given, made = (
        each if isinstance(each := fields.get(key), dict) else {} for key in ("input", "output")
    )
    parts = made.get("parts") if isinstance(made.get("parts"), list) else []
    return {
        "prompt": "\n".join(_text(part, "text") for part in parts or () if isinstance(part, dict)),
        "tool_name": given.get("tool"),
        "tool_input": given.get("args"),
        "tool_response": made,
    }


def _first(fields: dict[str, Any], *keys: str) -> object:
    return next((fields[key] for key in keys if fields.get(key)), None)


def _text(fields: dict[str, Any], *keys: str) -> str:
    found = _first(fields, *keys)
    return found.encode(errors="replace").decode() if isinstance(found, str) else ""
