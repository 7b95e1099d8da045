"""The parts that live in TOML: Codex's server, and the reminder's switch in our own settings."""

import json
import re
import tomllib
from dataclasses import dataclass
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from lorebus_services.wiring.commands import SERVER_NAME, is_ours
from lorebus_services.wiring.files import LeftAlone, newline_of
from lorebus_services.wiring.parts import NAME_TAKEN, Part, Server

_SECTION = "mcp_servers"
_HEADER = f"[{_SECTION}.{SERVER_NAME}]"
# One of our tables, up to its last key. The comments after that belong to what follows.
_OUR_TABLE = re.compile(
    rf"(?:^\r?\n)?^[ \t]*\[{_SECTION}\.{SERVER_NAME}[.\]].*\n"
    r"(?:(?:[ \t]*(?:#.*|\r)?\n)*+[ \t]*[^\s\[#].*(?:\n|\Z))*",
    re.MULTILINE,
)


@dataclass(frozen=True, eq=False)
class TomlServer(Server):
    """A table of its own is added and cut as text, since tomlkit moves blank lines and drops the
    comments below a table. Any other shape goes through tomlkit."""

    def add(self, text: str) -> str:
        present = _servers(text).get(SERVER_NAME)
        if present is None:
            appended = self._appended(text)
            return appended if _parses(appended) else self._updated(text)
        if not (isinstance(present, dict) and is_ours(present)):
            raise LeftAlone(NAME_TAKEN)
        return text if present | dict(self.entry) == present else self._updated(text)

    def remove(self, text: str) -> str:
        others = _servers(text)
        if not is_ours(others.pop(SERVER_NAME, None)):
            return text
        cut = _OUR_TABLE.sub("", text)
        cut = cut if text.endswith("\n") else cut.removesuffix(newline_of(text))
        expected = _load(text) | {_SECTION: others}
        if _parses(cut) and {_SECTION: {}} | _load(cut) == expected:
            return cut
        document = _editable(text)
        del document[_SECTION][SERVER_NAME]
        return _dumped(document, like=text)

    def _appended(self, text: str) -> str:
        newline, keys = newline_of(text), (f"{k} = {json.dumps(v)}" for k, v in self.entry.items())
        table = newline.join([_HEADER, *keys])
        if not text or text.endswith("\n"):
            return f"{text}{newline if text else ''}{table}{newline}"
        return f"{text}{newline}{newline}{table}"

    def _updated(self, text: str) -> str:
        document = _editable(text)
        if SERVER_NAME not in document[_SECTION]:
            document[_SECTION][SERVER_NAME] = tomlkit.inline_table()
        document[_SECTION][SERVER_NAME].update(self.entry)
        return _dumped(document, like=text)


@dataclass(frozen=True, eq=False)
class NoReminder(Part):
    def add(self, text: str) -> str:
        if _load(text).get("remind") is False:
            return text
        document = _editable(text)
        document["remind"] = False
        return _dumped(document, like=text)

    def remove(self, text: str) -> str:
        return text  # It is the user's choice for every repository.


def _load(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise LeftAlone(f"it is not valid TOML ({error})") from error


def _parses(text: str) -> bool:
    try:
        _load(text)
    except LeftAlone:
        return False
    return True


def _servers(text: str) -> dict[str, Any]:
    servers = _load(text).get(_SECTION, {})
    if not isinstance(servers, dict):
        raise LeftAlone(f'"{_SECTION}" is not a table')
    return servers


def _editable(text: str) -> Any:
    try:
        return tomlkit.parse(text)
    except TOMLKitError as error:
        raise LeftAlone(f"it is not valid TOML ({error})") from error


def _dumped(document: tomlkit.TOMLDocument, *, like: str) -> str:
    text = re.sub(r"(?<!\r)\n", newline_of(like), document.as_string())
    if not _parses(text):
        raise LeftAlone("its layout cannot be edited safely")
    return text
