"""The shape in which each client takes a hook's words."""

import json

from lorebus_services.coding.hooks.signals import Signal


def context_for(signal: Signal, text: str) -> bytes:
    """No one shape works everywhere: Codex drops an object that has both."""
    if signal.client == "opencode":
        return text.encode()
    if signal.client == "cursor":
        return _encoded({"additional_context": text})
    nested = {"hookSpecificOutput": {"hookEventName": signal.event, "additionalContext": text}}
    flat = {"additionalContext": text}
    if signal.client not in ("copilot", "vscode"):
        return _encoded(nested)
    # Copilot's CLI and VS Code share their hook files, and read one shape each.
    is_cli_only = signal.client == "copilot" and signal.event[:1].islower()
    return _encoded(flat if is_cli_only else nested | flat)


def reminder_for(signal: Signal, text: str) -> bytes:
    if signal.client == "cursor":
        return _encoded({"followup_message": text})
    if signal.client == "claude":
        # It carries on for this too. A block would reach its model twice, once as an error.
        return context_for(signal, text)
    block = {"decision": "block", "reason": text}
    if signal.client == "vscode":
        return _encoded({"hookSpecificOutput": {"hookEventName": signal.event} | block} | block)
    return _encoded(block)


def _encoded(answer: object) -> bytes:
    return json.dumps(answer, ensure_ascii=False).encode() + b"\n"
