"""Read citations as agents and people write them."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from lorebus.domain.citation import Place


class Parsed(NamedTuple):
    places: tuple[Place, ...]
    notes: tuple[str, ...]


class Files(Protocol):
    def exists(self, path: str) -> bool: ...

    def ending_with(self, suffix: str) -> Sequence[str]: ...


def parse_citations(
    given: str | Sequence[str], *, root: str, repo: str, files: Files, subfolder: str = ""
) -> Parsed:
    places: list[Place] = []
    notes: list[str] = []
    for item in [given] if isinstance(given, str) else given:
        for text in filter(None, map(str.strip, item.split(","))):
            found = re.fullmatch(r"([^\s:]+)(?::(\d+)(?:-(\d+))?)?", text)
            if found is None:
                notes.append(text)
            elif found[2]:
                places.append(Place(found[1], int(found[2]), int(found[3] or found[2])))
            else:
                places.append(Place(found[1].rstrip("/")))
    return Parsed(tuple(dict.fromkeys(places)), tuple(notes))
