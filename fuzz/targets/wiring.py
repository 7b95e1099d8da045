"""The editors with which `lorebus init` changes a client's settings."""

import json
import tomllib
from collections.abc import Callable
from typing import Any

from fuzz.target import Target, tokens
from lorebus.errors import Refused
from lorebus_services.agents.setup.json_document import parse, skip_gap
from lorebus_services.agents.setup.launcher import LAUNCHER
from lorebus_services.agents.setup.parts import JsonHooks, JsonServer, NoReminder, Part, TomlServer

# Python's own TOML parser is quadratic in the parts of a dotted key.
MAX_KEY_PARTS = 100
# Each of our entries that is taken out costs one parse of the file, and `init` writes few.
MAX_OWN_ENTRIES = 20

_ENTRY = {"command": "sh", "args": [LAUNCHER]}
_HOOKS = JsonHooks("settings.json", {"Stop": {"command": LAUNCHER}})
_JSON_SERVER, _TOML_SERVER = JsonServer("mcp.json", _ENTRY), TomlServer("config.toml", _ENTRY)


def json_settings(text: str) -> None:
    if text.count(LAUNCHER) > MAX_OWN_ENTRIES:
        return
    for part in (_JSON_SERVER, _HOOKS):
        _edit(part, text, lambda t: parse(t).value if skip_gap(t, 0) < len(t) else {})


def toml_settings(text: str) -> None:
    if text.count(".") > MAX_KEY_PARTS:
        return
    _edit(_TOML_SERVER, text, tomllib.loads)
    assert tomllib.loads(NoReminder("settings.toml", what="switch").add(text))["remind"] is False


def _edit(part: Part, text: str, load: Callable[[str], dict[str, Any]]) -> None:
    added = part.add(text)
    try:
        again, removed = part.add(added), part.remove(added)
    except Refused as refusal:
        raise AssertionError(f"what was added cannot be taken out: {refusal}") from refusal
    assert again == added, "adding twice changes the file"
    if LAUNCHER not in text:
        assert LAUNCHER not in removed, "our entry stays"
        assert _values(load(removed)) == _values(load(text)), "the user's settings have changed"


def _values(value: object, path: str = "") -> set[str]:
    """A table with nothing in it says nothing."""
    if isinstance(value, dict | list):
        members = value.items() if isinstance(value, dict) else enumerate(value)
        return {each for key, member in members for each in _values(member, f"{path}/{key}")}
    return {f"{path}={value!r}"}


_SETTINGS = {"mcpServers": {"db": {"command": "db"}}, "hooks": {"Stop": [{"hooks": [{"a": 1}]}]}}
_JSON = [
    json.dumps(_SETTINGS),
    json.dumps(_SETTINGS, indent=2),
    '// Ours\r\n{\r\n\t"hooks": { /* none */ },\r\n\t"mcpServers": {"a": 1, // last\r\n},\r\n}',
]
_TOML = [
    'model = "a" # Ours\nremind = true\n\n[mcp_servers.db]\ncommand = "db"\n\n# End\n[[b]]\nc = 1',
    'mcp_servers = { db = { command = "db" } }\r\nnote = """\r\n[a]\r\n"""\r\n',
    "mcp_servers.db.args = [\n  'a', # One\n]\n[remind.a]\n",
]

TARGETS = {
    "json-settings": Target(
        json_settings,
        [*_JSON, *(_HOOKS.add(_JSON_SERVER.add(text)) for text in _JSON)],
        tokens('{ } [ ] , : // /* */ /**/ "a":1, "hooks": "lorebus":{}, null NaN {}', LAUNCHER),
    ),
    "toml-settings": Target(
        toml_settings,
        [*_TOML, *map(_TOML_SERVER.add, _TOML)],
        tokens("[ ] [[ { } = # , ' ''' \"\"\" a. .lorebus", "\n[mcp_servers]\n", "\na = 1\n"),
    ),
}
