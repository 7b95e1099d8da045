"""What each client's name for an event means. The relay needs this too, when it has to wait."""

import json

MOMENTS = {
    "start": "sessionstart subagentstart systemtransform experimentalchatsystemtransform",
    "prompt": "userpromptsubmit userpromptsubmitted beforeagent beforesubmitprompt chatmessage",
    "before tool": "pretooluse",
    "after tool": "posttooluse aftertool toolexecuteafter",
    "compaction": "precompact precompress sessioncompacted",
    "stop": "stop agentstop afteragent",
}
_MOMENT_OF = {name: moment for moment, names in MOMENTS.items() for name in names.split()}


def fields_in(payload: bytes) -> dict[str, object]:
    """Nothing, if it is no JSON object. Cursor on Windows starts with a byte order mark."""
    try:
        fields = json.loads(payload.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}


def event_of(given: str, fields: dict[str, object]) -> str:
    """Copilot's payloads do not name their event, so without EVENT their keys must tell."""
    if named := given or fields.get("hook_event_name"):
        return str(named)
    telling = {
        "source": "sessionStart",
        "toolResult": "postToolUse",
        "prompt": "userPromptSubmitted",
        "stopReason": "agentStop",
        "trigger": "preCompact",
    }
    return next((event for key, event in telling.items() if key in fields), "")


def moment_of(event: str) -> str:
    return _MOMENT_OF.get(event.lower().replace(".", ""), "")


def is_start(given: str, payload: bytes) -> bool:
    return bool(payload) and moment_of(given or event_of("", fields_in(payload))) == "start"


def folder_of(fields: dict[str, object], otherwise: str) -> str:
    roots = fields.get("workspace_roots")
    named = fields.get("cwd") or (roots[0] if isinstance(roots, list) and roots else None)
    return named if isinstance(named, str) and named else otherwise
