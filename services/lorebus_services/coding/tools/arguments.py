"""Read arguments as models really send them. Each schema shows one type, and more are taken."""

import json
import re
from contextlib import suppress
from typing import Any

import msgspec

from lorebus.errors import Refused
from lorebus_services.coding.tools.catalogue import Schema, Tool

_ALIASES = {
    "id": ("memory_id", "memoryId"),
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
_LINED = ("fact", "plan", "next_steps", "output", "kind")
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


def read_arguments(tool: Tool, given: dict[str, Any]) -> dict[str, Any]:
    """Unknown arguments, such as Copilot's `category`, are ignored; null means the default."""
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
    """The citation parser reads lists in strings, and objects, itself."""
    if isinstance(value, str) and value.lstrip().startswith("[") and not is_parsed_later:
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, str) and not (is_parsed_later or is_prose):
        value = [each.strip() for each in _OUTSIDE_BRACES.split(value)]
    items = [each for each in (value if isinstance(value, list) else [value]) if each is not None]
    if is_parsed_later:
        return [json.dumps([each]) if isinstance(each, dict) else each for each in items]
    return items
