"""Which files a tool call read or changed, whatever its client calls the tool and its arguments."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

MAX_FILES = 50
MAX_COMMAND_CHARS = 20_000
MAX_COMMAND_WORDS = 300

_PATH_KEYS = re.compile(r"(file|notebook|absolute|target)?_?(path|file)s?", re.IGNORECASE)
_FOLDER_KEYS = ("workdir", "cwd", "dir_path", "directory")
_SHELL = re.compile(r"bash|shell|terminal|exec|command", re.IGNORECASE)
_EDIT = re.compile(r"edit|write|replace|create|patch|delete|insert|move|rename", re.IGNORECASE)
_READ = re.compile(r"read|view|open", re.IGNORECASE)
_NO_PATH = re.compile(r"[\0\ud800-\udfff]")
_PATCHED = re.compile(r"^\*\*\* (?:(?:Update|Add|Delete) File|Move to): (.+?)\r?$", re.MULTILINE)


class Touches(NamedTuple):
    paths: tuple[Path, ...] = ()
    # A shell command may have changed them too. Only the files can tell.
    are_edits: bool = False
    # Where a shell command worked, which may be another worktree.
    folders: tuple[Path, ...] = ()


def touches_of(tool: str, arguments: object, folder: Path) -> Touches:
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    text = _command_in(arguments)
    is_shell = bool(_SHELL.search(tool))
    folder = _folder_in(arguments, folder) if is_shell else folder
    if (is_shell or "patch" in tool.lower()) and (patched := _PATCHED.findall(text)):
        return Touches(_resolved(patched, folder), are_edits=True)
    if is_shell:
        return _of_command(text[:MAX_COMMAND_CHARS], folder)
    is_view = isinstance(arguments, dict) and arguments.get("command") == "view"
    if _EDIT.search(tool) or _READ.search(tool):
        is_edit = bool(_EDIT.search(tool)) and not is_view
        return Touches(_resolved(_paths_in(arguments, depth=2), folder), is_edit)
    return Touches()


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


def _of_command(command: str, folder: Path) -> Touches:
    """Any word that names a file, and any folder that `cd` or git's and make's -C enters."""
    files, folders = [], [folder]
    for previous, word in pairwise(["", *_words(command)]):
        if previous in ("cd", "pushd", "-C") and os.path.isdir(folder / word):  # noqa: PTH112
            folders.append(folder / word)
            folder = folder if previous == "-C" else folder / word
        elif os.path.isfile(folder / word):  # noqa: PTH113
            files.append(str(folder / word))
    return Touches(_resolved(files, folder), folders=tuple(folders[:MAX_FILES]))


def _words(command: str) -> Iterator[str]:
    words = shlex.shlex(command, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    with suppress(ValueError):  # An unclosed quote ends what can be read.
        yield from islice(words, MAX_COMMAND_WORDS)


def _resolved(paths: Iterable[str], folder: Path) -> tuple[Path, ...]:
    named = (each.removeprefix("file://") for each in islice(paths, MAX_FILES))
    return tuple(
        dict.fromkeys(folder / each for each in named if each and not _NO_PATH.search(each))
    )
