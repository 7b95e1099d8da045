"""Read any client's hook payload as one `HookCall`, and shape the answer for that client."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from lorebus.language.prompts import shortened
from lorebus_services.agents import dialects
from lorebus_services.agents.hooks.shell import VERDICT_CHARS, shell_words, stated_status
from lorebus_services.agents.session_matching import receipts_in

MAX_FILES = 50
MAX_COMMAND_CHARS = 20_000
MAX_RESULT_PARTS = 30
MAX_SEARCH_CHARS = 300

_PATH_KEYS = re.compile(r"(file|notebook|absolute|target)?_?(path|file)s?", re.IGNORECASE)
_FOLDER_KEYS = ("workdir", "cwd", "dir_path", "directory")
_SHELL = re.compile(r"bash|shell|terminal|exec|command", re.IGNORECASE)
_EDIT = re.compile(r"edit|write|replace|create|patch|delete|insert|move|rename", re.IGNORECASE)
_READ = re.compile(r"read|view|open", re.IGNORECASE)
_SEARCH = re.compile(r"grep|glob|find|^ls$|list_dir|(?<!tool)search", re.IGNORECASE)
_NO_PATH = re.compile(r"[\0\ud800-\udfff]")
_PATCHED = re.compile(r"^\*\*\* (?:(?:Update|Add|Delete) File|Move to): (.+?)\r?$", re.MULTILINE)

MAX_PROMPT_CHARS = 16_000
MAX_RESULT_CHARS = 50_000

_OUR_TOOL = re.compile(
    r"(?:^|^MCP:|lorebus\W*_*)(?:(store|confirm|correct|forget)_memory|recall_memories"
    r"|review_changes|(?:save|load)_task_state)$"
)
_STORING_COMMAND = re.compile(r"\blorebus['\"]? (remember|correct|confirm|import)\b")
_OFFLOADING_COMMAND = re.compile(r"\blorebus['\"]? offload\b(?! +--read)")
# Gemini puts the start hook's text in front of the first prompt, as Copilot does for a subagent.
_ECHOED = re.compile(
    r"\A\s*(?:<hook_context>.*?</hook_context>\s*)+"
    r"|\Alorebus keeps (?:.*?\n</lorebus-memory>)?.*?\n\n",
    re.DOTALL,
)
_FRAME_TAG = re.compile(r"^<(/?lorebus-memory)>$", re.MULTILINE)
_LIKE_A_BRACKETED_TAG = re.compile(r"\[(?=\s*/?\s*lorebus-memory)", re.IGNORECASE)
_SERVED_ID = re.compile(r"(?:\[|\bid )([0-9a-f]{20})\b")


class TouchedFiles(NamedTuple):
    paths: tuple[Path, ...] = ()
    # A shell command may have changed them too. Only the files can tell.
    are_edits: bool = False
    # Where a shell command worked, which may be another worktree.
    folders: tuple[Path, ...] = ()


class ToolCall(NamedTuple):
    id: str = ""
    # Of a shell: the command, its status if the client gives that, and the end of its output.
    command: str = ""
    status: int | None = None
    output: str = ""
    # Of a search: what tells it from another.
    search: str = ""


class HookCall(msgspec.Struct, frozen=True, kw_only=True):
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
    touched: TouchedFiles
    call: ToolCall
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


def read_hook_call(client: str, event: str, payload: bytes, cwd: str) -> HookCall | None:
    fields: dict[str, Any] = dialects.fields_in(payload)
    event = dialects.event_of(event, fields)
    if not (fields and client in dialects.CLIENTS and (moment := dialects.moment_of(event))):
        return None
    client, event = _true_caller(client, event, fields)
    folder, session = Path(cwd, dialects.folder_of(fields, cwd)), dialects.session_of(fields)
    if client == "opencode":
        fields = _from_opencode(fields)
    tool = _text(fields, "tool_name", "toolName")
    arguments = _first(fields, "tool_input", "toolArgs")
    is_ours = moment == "after tool" and _OUR_TOOL.search(tool)
    result = _first(fields, "tool_response", "toolResult", "tool_result", "tool_output", "error")
    touched = TouchedFiles() if is_ours else touched_files(tool, arguments, folder)
    failed = event.lower().endswith("failure")
    has_run = moment == "after tool" and not failed
    command = str(arguments)[:MAX_RESULT_CHARS]
    writes = is_ours or (moment == "after tool" and _OFFLOADING_COMMAND.search(command))
    receipts = receipts_in(str(result)[:MAX_RESULT_CHARS]) if writes else ()
    return HookCall(
        client=client,
        event=event,
        moment=moment,
        folder=folder,
        session=session,
        subagent=_text(fields, "agent_id", "agentId", "subagent_id")[: dialects.MAX_ID_CHARS],
        # With no id to tell sessions apart, each start is a new one.
        forgets=dialects.forgets(client, moment, fields) or (moment == "start" and not session),
        compacts=moment == "compaction" or fields.get("source") == "compact",
        prompt=shortened(
            _ECHOED.sub("", _text(fields, "prompt"), count=1).strip(), MAX_PROMPT_CHARS
        ),
        touched=touched if has_run else touched._replace(are_edits=False),
        call=_tool_call(client, fields, tool, arguments, result, failed=failed),
        shown_ids=tuple(_SERVED_ID.findall(str(result)[:MAX_RESULT_CHARS])) if is_ours else (),
        stores=not failed
        and bool((is_ours and is_ours[1] and not receipts) or _STORING_COMMAND.search(command)),
        receipts=receipts,
        transcript=dialects.transcript_of(fields),
        is_prolonged=bool(_first(fields, "stop_hook_active", "loop_count"))
        or fields.get("status") in ("aborted", "error"),
    )


def _tool_call(
    client: str,
    fields: dict[str, Any],
    tool: str,
    arguments: object,
    result: object,
    *,
    failed: bool,
) -> ToolCall:
    if not _SHELL.search(tool):
        is_search = _SEARCH.search(tool) and "web" not in tool.lower()
        return ToolCall(search=f"{tool} {arguments}"[:MAX_SEARCH_CHARS] if is_search else "")
    parts = list(islice(_leaves(result, depth=3), MAX_RESULT_PARTS))
    output = "\n".join(each[-VERDICT_CHARS:] for _, each in parts if isinstance(each, str))
    # Claude Code has an event for a failure. Gemini states a status only if it is not 0.
    status = 1 if failed else stated_status(parts)
    return ToolCall(
        id=_text(fields, "tool_use_id")[: dialects.MAX_ID_CHARS],
        command=_command_in(_parsed(arguments))[:MAX_COMMAND_CHARS],
        status=0 if status is None and client in ("claude", "gemini") else status,
        output=output,
    )


def _leaves(value: object, depth: int, key: str = "") -> Iterator[tuple[str, object]]:
    """Yield the plain values in a result, each with its key."""
    if not isinstance(value, dict | list):
        yield key, value
    elif depth:
        for name, each in value.items() if isinstance(value, dict) else ((key, v) for v in value):
            yield from _leaves(each, depth - 1, name)


def _parsed(arguments: object) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(arguments) if isinstance(arguments, str) else arguments
    return arguments


def context_for(hook: HookCall, text: str) -> bytes:
    """Encode text for the agent. No one shape works everywhere: Codex drops one that has both."""
    if hook.client == "opencode":
        return text.encode()
    if hook.client == "cursor":
        return _encoded({"additional_context": text})
    if hook.client == "gemini":  # It would turn the angle brackets into `&lt;` and `&gt;`.
        text = _FRAME_TAG.sub(r"[\1]", _LIKE_A_BRACKETED_TAG.sub("(", text))
    nested = {"hookSpecificOutput": {"hookEventName": hook.event, "additionalContext": text}}
    flat = {"additionalContext": text}
    if hook.client not in ("copilot", "vscode"):
        return _encoded(nested)
    # Copilot's CLI and VS Code share their hook files, and read one shape each.
    is_cli_only = hook.client == "copilot" and hook.event[:1].islower()
    return _encoded(flat if is_cli_only else nested | flat)


def reminder_for(hook: HookCall, text: str) -> bytes:
    if hook.client == "cursor":
        return _encoded({"followup_message": text})
    if hook.client in ("claude", "opencode"):
        # Claude carries on for this too. A block would reach its model twice, once as an error.
        return context_for(hook, text)
    block = {"decision": "block", "reason": text}
    if hook.client == "vscode":
        return _encoded({"hookSpecificOutput": {"hookEventName": hook.event} | block} | block)
    return _encoded(block)


def _encoded(answer: object) -> bytes:
    return json.dumps(answer, ensure_ascii=False).encode() + b"\n"


def _true_caller(client: str, event: str, fields: dict[str, Any]) -> tuple[str, str]:
    """Find the real client: Copilot and Cursor run Claude's hooks, and VS Code runs Copilot's."""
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


def touched_files(tool: str, arguments: object, folder: Path) -> TouchedFiles:
    """Find the files that a tool call read or changed, whatever its client calls the tool."""
    arguments = _parsed(arguments)
    text = _command_in(arguments)
    is_shell = bool(_SHELL.search(tool))
    folder = _folder_in(arguments, folder) if is_shell else folder
    if (is_shell or "patch" in tool.lower()) and (patched := _PATCHED.findall(text)):
        return TouchedFiles(_resolved(patched, folder), are_edits=True)
    if is_shell:
        return _of_command(text[:MAX_COMMAND_CHARS], folder)
    is_view = isinstance(arguments, dict) and arguments.get("command") == "view"
    if _EDIT.search(tool) or _READ.search(tool):
        is_edit = bool(_EDIT.search(tool)) and not is_view
        return TouchedFiles(_resolved(_paths_in(arguments, depth=2), folder), is_edit)
    return TouchedFiles()


def _command_in(arguments: object) -> str:
    if isinstance(arguments, dict):
        keys = ("command", "cmd", "input", "patch", "patchText")
        arguments = next((arguments[key] for key in keys if key in arguments), "")
    if isinstance(arguments, list):
        return " ".join(map(str, arguments))
    return arguments if isinstance(arguments, str) else ""


def _folder_in(arguments: object, folder: Path) -> Path:
    named = (arguments.get(key) for key in _FOLDER_KEYS) if isinstance(arguments, dict) else ()
    return next(iter(_resolved((each for each in named if isinstance(each, str)), folder)), folder)


def _paths_in(arguments: object, depth: int) -> Iterator[str]:
    for key, value in arguments.items() if isinstance(arguments, dict) and depth else ():
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, str) and _PATH_KEYS.fullmatch(key):
                yield item
            yield from _paths_in(item, depth - 1)


def _of_command(command: str, folder: Path) -> TouchedFiles:
    """Find each word that names a file, and each folder that `cd` or an option -C enters."""
    files, folders = [], [folder]
    for previous, word in pairwise(["", *shell_words(command)]):
        if previous in ("cd", "pushd", "-C") and os.path.isdir(folder / word):  # noqa: PTH112
            folders.append(folder / word)
            folder = folder if previous == "-C" else folder / word
        elif os.path.isfile(folder / word):  # noqa: PTH113
            files.append(str(folder / word))
    return TouchedFiles(_resolved(files, folder), folders=tuple(folders[:MAX_FILES]))


def _resolved(paths: Iterable[str], folder: Path) -> tuple[Path, ...]:
    named = (each.removeprefix("file://") for each in islice(paths, MAX_FILES))
    return tuple(
        dict.fromkeys(folder / each for each in named if each and not _NO_PATH.search(each))
    )
