"""What lorebus puts into a file, and how it takes that out again. Text in, text out."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from lorebus_services.wiring.commands import LAUNCHER, SERVER_NAME, is_ours
from lorebus_services.wiring.files import LeftAlone, newline_of
from lorebus_services.wiring.json_document import JsonDocument, Keys

NAME_TAKEN = f'it has a server named "{SERVER_NAME}" that `lorebus init` did not write'


@dataclass(frozen=True, eq=False)
class Part(ABC):
    """A missing file reads as empty text, and empty text means that the file can go."""

    path: str
    what: str = field(kw_only=True)
    in_git_dir: bool = field(default=False, kw_only=True)

    @abstractmethod
    def add(self, text: str) -> str: ...

    @abstractmethod
    def remove(self, text: str) -> str: ...

    def is_in(self, text: str) -> bool:
        """Even in a file that no longer parses."""
        try:
            return self.remove(text) != text
        except LeftAlone:
            return LAUNCHER in text


@dataclass(frozen=True, eq=False)
class JsonHooks(Part):
    handlers: Mapping[str, Mapping[str, object]]
    what: str = field(default="hooks", kw_only=True)
    # Handlers stand either in groups that share a matcher, or bare in a file with a version.
    grouped: bool = True

    def add(self, text: str) -> str:
        document = JsonDocument(text)
        if not self.grouped and document.get(("version",)) is None:
            document.put(("version",), 1)
        for event in self._events(document) - self.handlers.keys():
            self._drop(document, event)
        for event, handler in self.handlers.items():
            self._put(document, event, handler)
        return document.text

    def remove(self, text: str) -> str:
        document = JsonDocument(text)
        if not (events := self._events(document)):
            return text
        for event in events:
            self._drop(document, event)
        if not self.grouped and document.get(()) == {"version": 1}:
            document.delete(("version",))
        return "" if document.is_blank() else document.text

    def _put(self, document: JsonDocument, event: str, handler: Mapping[str, object]) -> None:
        """An entry keeps its position, by which Codex remembers that it was reviewed."""
        self._drop(document, event, keep=1)
        if place := next(self._places(document, event), None):
            for key, value in handler.items():
                document.put((*place, key), value)
        else:
            document.append(("hooks", event), {"hooks": [handler]} if self.grouped else handler)

    def _drop(self, document: JsonDocument, event: str, keep: int = 0) -> None:
        for place in reversed(list(self._places(document, event))[keep:]):
            is_alone = self.grouped and len(document.get(place[:-1])) == 1
            document.delete(place[:-2] if is_alone else place)

    def _events(self, document: JsonDocument) -> set[str]:
        hooks = document.get(("hooks",), dict) or {}
        return {event for event, entries in hooks.items() if is_ours(entries)}

    def _places(self, document: JsonDocument, event: str) -> Iterator[Keys]:
        for index, entry in enumerate(document.get(("hooks", event), list) or []):
            place = ("hooks", event, index)
            if is_ours(entry) and not self.grouped:
                yield place
            elif is_ours(entry):
                inner = enumerate(document.get((*place, "hooks"), list) or [])
                yield from ((*place, "hooks", at) for at, handler in inner if is_ours(handler))


@dataclass(frozen=True, eq=False)
class Server(Part):
    """Keys that the user added to our entry, such as an approval, stay."""

    entry: Mapping[str, Any]
    what: str = field(default="MCP server", kw_only=True)

    @property
    def command_line(self) -> list[str]:
        command = self.entry["command"]
        return command if isinstance(command, list) else [command, *self.entry["args"]]


@dataclass(frozen=True, eq=False)
class JsonServer(Server):
    section: str = "mcpServers"

    def add(self, text: str) -> str:
        document, place = JsonDocument(text), (self.section, SERVER_NAME)
        if (present := document.get(place, dict)) and not is_ours(present):
            raise LeftAlone(NAME_TAKEN)
        for key, value in self.entry.items():
            document.put((*place, key), value)
        return document.text

    def remove(self, text: str) -> str:
        document, place = JsonDocument(text), (self.section, SERVER_NAME)
        if not is_ours(document.get(place)):
            return text
        document.delete(place)
        return "" if document.is_blank() else document.text


@dataclass(frozen=True, eq=False)
class WholeFile(Part):
    content: str

    def add(self, text: str) -> str:
        if self.remove(text).strip():
            raise LeftAlone("`lorebus init` did not write it")
        return self.content.replace("\n", newline_of(text))

    def remove(self, text: str) -> str:
        return "" if "Written by `lorebus init`" in text else text


@dataclass(frozen=True, eq=False)
class Exclusion(Part):
    """Keeps a personal file out of commits, without touching the team's .gitignore."""

    pattern: str

    def add(self, text: str) -> str:
        gap = "\n" if text and not text.endswith("\n") else ""
        return text if self._lines in text else text + gap + self._lines

    def remove(self, text: str) -> str:
        return text.replace(self._lines, "")

    @property
    def _lines(self) -> str:
        return f"# Added by `lorebus init`.\n/{self.pattern}\n"
