"""The tools' schemas, and reading arguments as models really send them.

Schemas are flat, since some client mangles every other form. Each shows one type for an argument,
and more are taken.
"""

import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from lorebus.errors import Refused

INSTRUCTIONS = (
    "This repository's shared memory, with its citations checked. Use recall_memories before you "
    "work in an unfamiliar area, store_memory for durable facts that you had to work out, and "
    "save_task_state in a long task."
)

Schema = dict[str, Any]

_ALIASES = {
    "id": ("ids", "memory_ids", "memory_id", "memoryId"),
    "paths": ("path",),
    "citations": ("citation",),
    "tags": ("tag",),
    "kind": ("kinds",),
    "happened_at": ("at",),
    "name": ("task", "task_name"),
    "findings": ("finding", "notes"),
    "next_steps": ("nextSteps", "next"),
    "pointer": ("id",),
    "search": ("query",),
}
# Text of which a list gives one line for each item.
_LINED = ("fact", "plan", "next_steps", "output", "kind", "id")
_OUTSIDE_BRACES = re.compile(r",(?![^{}]{0,200}\})")
_TYPES: dict[str, Any] = {"string": str, "boolean": bool, "integer": int, "array": list[str]}
_WANTED = {
    "string": "text",
    "boolean": "true or false",
    "integer": "a whole number",
    "array": "a list of strings",
}
# A schema asks for all that makes a good memory. Only these cannot be done without.
_INDISPENSABLE = ("id", "fact")


class Tool(NamedTuple):
    description: str
    properties: dict[str, Schema]
    required: tuple[str, ...] = ()
    is_read_only: bool = False
    # It takes a memory from everyone. The other writes add to the log, or keep an agent's task.
    is_destructive: bool = False

    @property
    def annotations(self) -> dict[str, bool]:
        """Say what it does. By these hints, clients choose the tools that they run unasked."""
        if self.is_read_only:
            return {"readOnlyHint": True, "openWorldHint": False}
        return {"destructiveHint": self.is_destructive, "openWorldHint": False}

    @property
    def schema(self) -> Schema:
        required = {"required": list(self.required)} if self.required else {}
        return {"type": "object", "properties": self.properties} | required


def _text(description: str = "", **more: object) -> Schema:
    return {"type": "string"} | ({"description": description} if description else {}) | more


def _list(description: str = "") -> Schema:
    return _text(description) | {"type": "array", "items": {"type": "string"}}


_ID = _text()
_NUMBER: Schema = {"type": "integer"}
_KINDS = ["semantic", "episodic", "procedural"]
_FLAG: Schema = {"type": "boolean"}
_WORKTREE = _text()

# Every session pays for these bytes. An argument whose name says enough has no description.
TOOLS = {
    "store_memory": Tool(
        "Keep a durable fact that is not obvious from one file, for the team's agents: a "
        "convention, a trap, a command that works. No progress, guesses or secrets.",
        {
            "subject": _text(),
            "fact": _text(),
            "citations": _list('path:line, path:start-end, or User input: "..."'),
            "reason": _text(),
            "sync": _FLAG | {"description": "The cited places must change together"},
            "paths": _list("Globs"),
            "forbid": _text("To enforce a ban: regex that no new line in paths may match"),
            "tags": _list(),
            "kind": _text(enum=_KINDS),
            "happened_at": _text(),
            "scope": _text(
                "user: a personal preference", enum=["repo", "repository", "user", "session"]
            ),
            "worktree": _text("Its folder, if you work in another"),
        },
        required=("subject", "fact", "citations", "reason"),
    ),
    "recall_memories": Tool(
        "Look up what is known about this repository, by meaning, file or id.",
        {
            "query": _text(),
            "paths": _list(),
            "limit": _NUMBER,
            "kind": _text(enum=_KINDS),
            "tags": _list(),
            "since": _text("A date, or an age: 3d"),
            "until": _text(),
            "needs_review": _FLAG,
            "worktree": _WORKTREE,
        },
        is_read_only=True,
    ),
    "confirm_memory": Tool(
        "Say that a memory is still true, after checking the code.",
        {
            "id": _text("Several with commas"),
            "citations": _list(),
            "scope": _text("Makes a session note last", enum=["repo", "user"]),
            "worktree": _WORKTREE,
        },
        required=("id",),
    ),
    "correct_memory": Tool(
        "Replace a wrong or outdated memory.",
        {
            "id": _ID,
            "fact": _text(),
            "citations": _list(),
            "reason": _text(),
            "forbid": _text(),
            "worktree": _WORKTREE,
        },
        required=("id", "fact"),
    ),
    "review_changes": Tool(
        "Check your changes against the memories before you commit.",
        {"base": _text(), "worktree": _WORKTREE},
        is_read_only=True,
    ),
    "forget_memory": Tool(
        "Forget a memory that no longer applies.",
        {"id": _ID, "reason": _text()},
        required=("id",),
        is_destructive=True,
    ),
    "save_task_state": Tool(
        "Save a long task at each milestone, to get it back after compaction. Findings add up.",
        {
            "name": _text("To share it"),
            "plan": _text(),
            "findings": _list(),
            "next_steps": _text(),
            "done": _FLAG,
            "output": _text("Large text to put behind a pointer"),
            "label": _text(),
        },
    ),
    "load_task_state": Tool(
        "Read this session's task, a named one, or the lines behind a pointer.",
        {
            "name": _text(),
            "pointer": _text('Or "transcript"'),
            "search": _text(),
            "start": _NUMBER | {"description": "-50: the last 50"},
            "end": _NUMBER,
            "offset": _NUMBER,
        },
        is_read_only=True,
    ),
}


def read_arguments(tool: Tool, given: dict[str, Any]) -> dict[str, Any]:
    """Coerce arguments to the schema. Nulls and unknown ones, as Copilot's `category`, drop out."""
    named = {
        name: given[each]
        for name in tool.properties
        for each in (*_ALIASES.get(name, ()), name)
        if given.get(each) is not None
    }
    arguments = {
        name: _coerced(name, named[name], schema)
        for name, schema in tool.properties.items()
        if name in named and (named[name] != "" or name in _INDISPENSABLE)
    }
    for name in tool.required:
        if name in _INDISPENSABLE and name not in arguments:
            raise Refused(f"`{name}` is missing.\nCall again with it.")
    return arguments


def _coerced(name: str, value: object, schema: Schema) -> object:
    kind = schema["type"]
    if kind == "array":
        value = _as_list(value, is_parsed_later=name == "citations", is_prose=name == "findings")
    elif name in _LINED and isinstance(value, list) and all(isinstance(v, str) for v in value):
        value = "\n".join(value)
    elif kind == "string" and isinstance(value, int | float) and not isinstance(value, bool):
        value = str(value)
    try:
        return msgspec.convert(value, _TYPES[kind], strict=False)
    except (msgspec.ValidationError, UnicodeError):
        raise Refused(f"`{name}` must be {_WANTED[kind]}.\nCall again with that.") from None


def _as_list(value: object, *, is_parsed_later: bool, is_prose: bool) -> list[object]:
    """Make a list of a value. The citation parser reads lists in strings, and objects, itself."""
    if isinstance(value, str) and value.lstrip().startswith("[") and not is_parsed_later:
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, str) and not (is_parsed_later or is_prose):
        value = [each.strip() for each in _OUTSIDE_BRACES.split(value)]
    items = [each for each in (value if isinstance(value, list) else [value]) if each is not None]
    if is_parsed_later:
        return [json.dumps([each]) if isinstance(each, dict) else each for each in items]
    return items
