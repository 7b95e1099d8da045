"""The names from which a repository's memories were copied. Their logs hold them still."""

from contextlib import suppress
from pathlib import Path

from lorebus.domain.ids import derived_id
from lorebus.home import Home
from lorebus.saving import write_private


def former_names(home: Home, repo: str) -> list[str]:
    with suppress(FileNotFoundError):
        return _path(home, repo).read_text(encoding="utf-8").split("\n")
    return []


def note_former_name(home: Home, repo: str, old_name: str) -> None:
    names = dict.fromkeys([*former_names(home, repo), old_name])
    write_private(_path(home, repo), "\n".join(names).encode())


def _path(home: Home, repo: str) -> Path:
    return home.bus / f"{derived_id(repo)}.former"
