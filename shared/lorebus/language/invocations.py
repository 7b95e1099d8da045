"""Read which target, script or session a command line asks a task runner for."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from lorebus.base.text import pattern

LOOKED_BACK_CHARS = 40
MAX_TARGETS = 6

# The package managers that can replace each other, each with its lock files.
_RIVALS = (
    {
        "npm": ("package-lock.json",),
        "pnpm": ("pnpm-lock.yaml",),
        "yarn": ("yarn.lock",),
        "bun": ("bun.lock", "bun.lockb"),
    },
    {
        "uv": ("uv.lock",),
        "poetry": ("poetry.lock",),
        "pdm": ("pdm.lock",),
        "pipenv": ("Pipfile.lock",),
    },
)
LOCK_FILES = {program: files for rivals in _RIVALS for program, files in rivals.items()}

_RUNNERS = "make|just|npm|pnpm|yarn|bun|uv|poetry|pdm|pipenv|hatch|poe|tox|nox"
_RUNNER = pattern(
    rf"(?<![0-9A-Za-z_./-])({_RUNNERS})[ \t]++(?=([!$%(-:<=>@-_a-{{}}~ \t\"']{{0,120}}+))"
)
_PROGRAM = pattern(r"(?m)(?:^|&& )[ \t]*+(?:\$ )?([a-z][\w-]++) (?=[a-z-])")
_CHANGE_OF_FOLDER = pattern(r"(?<![\w-])cd[ \t]++([^\s;&)]++)")
# In prose, `make` and `just` are far more often plain words.
_BEFORE_A_PLAIN_WORD = pattern(
    r"(?:\b(?:to|not|n't|never|should|must|will|can|may|would|that|which|is|are|it|we|you|they)"
    r"|n['’]t) $"
)
_BEFORE_A_COMMAND = pattern(r"(?:\A|[\n$>&;|(]|\b(?:run:?|sudo|exec|time)|=\S*|--)[ \t]*\Z")
_NAME = pattern(r"\w[\w:./-]*+")
_OPTIONS_OF_FOLDER = ("-C", "--directory", "--prefix", "--dir", "--cwd", "--project")
_OPTIONS_OF_PACKAGE = ("--filter", "-F", "--workspace", "workspace")
_OPTIONS_OF_ANY_FOLDER = ("--package", "-f", "--file", *_OPTIONS_OF_PACKAGE)
# A name, a glob of names, or a folder. Other selectors, such as `web...`, take in more packages.
_ONE_PACKAGE = pattern(r"(?!.*\.\.\.)[\w@.*][\w@./*-]*+")
# Each with its option for choosing a package.
_NODE_MANAGERS = {"npm": "--workspace", "pnpm": "--filter", "yarn": "workspace", "bun": "--filter"}
_OPTIONS_WITH_VALUE = ("--with", "--extra", "--group", "--python", "-p", "--env-file")
_OPTIONS_OF_SESSION = ("-e", "-s", "--session", "--sessions")
_NPM_SHORTHANDS = ("test", "start", "stop", "restart")
# These run the package manager's own command, whatever scripts there are.
_BUILT_IN = ("install", "i", "add", "remove", "update", "publish", "pack", "audit", "link", "exec")
# These work on the project's lock file. To pnpm, yarn and bun, the last three may be scripts.
_INSTALLS = ("install", "i", "add", "remove")
_OTHER_INSTALLS = ("ci", "sync", "lock")
_GLOBAL = ("-g", "--global")


class Invocation(NamedTuple):
    # As it was typed, such as `pnpm`.
    program: str
    # "make", "just", "npm", "node" (which also runs a dependency's program), "python", "tox" or
    # "nox". It is empty for a package manager's own command, such as `npm install`.
    runner: str
    name: str
    # In its plainest form, such as `make docs`.
    text: str
    # Of the name.
    offset: int
    # Where it is run, from where the text is. None if that may be any package.
    folder: str | None
    # Whether the name can be nothing else.
    is_sure: bool = True
    # The package of a workspace that it is run in, as the command names it.
    package: str = ""


def rivals_of(manager: str) -> list[str]:
    return [each for rivals in _RIVALS if manager in rivals for each in rivals if each != manager]


def invocations_in(text: str, *, is_prose: bool) -> Iterator[Invocation]:
    moves = [] if is_prose else list(_CHANGE_OF_FOLDER.finditer(text))
    for found in _RUNNER.finditer(text):
        program, before = found[1], text[max(0, found.start() - LOOKED_BACK_CHARS) : found.start()]
        is_a_word = program in ("make", "just")
        in_prose = is_prose or (is_a_word and not _BEFORE_A_COMMAND.search(before))
        if in_prose and is_a_word and _BEFORE_A_PLAIN_WORD.search(before):
            continue
        words, folder, package = _arguments(found[2].split(), program)
        if entered := [each[1] for each in moves if each.start() < found.start()]:
            folder = folder and posixpath.normpath(posixpath.join(*entered, folder))
        for runner, name, said in _asked_for(program, words, is_prose=in_prose):
            if runner or set(found[2].split()).isdisjoint(_GLOBAL):
                offset = found.end() + found[2].find(name)
                chosen = f"{program} {_NODE_MANAGERS[program]} {package}" if package else program
                said = said.replace(program, chosen, 1)
                yield Invocation(program, runner, name, said, offset, folder, not in_prose, package)
    for found in () if is_prose else _PROGRAM.finditer(text):
        if not re.fullmatch(_RUNNERS, name := found[1]):
            yield Invocation(name, "python", name, name, found.start(1), None, is_sure=False)


def _arguments(words: list[str], program: str) -> tuple[list[str], str | None, str]:
    """Return the words that are no options, and the folder or package that the options choose."""
    # uv also runs the scripts of a workspace's other members.
    folder: str | None = None if program == "uv" else "."
    plain, packages, rest = [], [], iter(words)
    for word in rest:
        option, _, value = word.partition("=")
        if program in ("tox", "nox"):
            plain += (value or next(rest, "")).split(",") if option in _OPTIONS_OF_SESSION else []
        elif option in _OPTIONS_OF_FOLDER:
            folder = posixpath.normpath(value or next(rest, "."))
        elif option in _OPTIONS_WITH_VALUE:
            _ = value or next(rest, "")
        elif option in _OPTIONS_OF_ANY_FOLDER or (program, option) == ("npm", "-w"):
            folder, chosen = None, (value or next(rest, "")).strip("\"'")
            packages += [chosen] if option in ("-w", *_OPTIONS_OF_PACKAGE) else []
        elif word in ("-r", "--recursive", "--workspaces"):
            folder = None
        elif not (word.startswith("-") or value):
            plain.append(word)
    is_one = (
        program in _NODE_MANAGERS and len(packages) == 1 and _ONE_PACKAGE.fullmatch(packages[0])
    )
    return (
        [each.strip("\"'").rstrip(".,:)") for each in plain],
        folder,
        packages[0] if is_one else "",
    )


def _asked_for(program: str, words: list[str], *, is_prose: bool) -> Iterator[tuple[str, str, str]]:
    """Yield the runner, the name and the plain form of each thing that is asked for."""
    is_run = words[:1] in (["run"], ["run-script"]) and program not in ("make", "just", "poe")
    first = words[is_run : is_run + 1]
    if program in LOCK_FILES and first and _installs(program, first[0]) and not is_run:
        runner, names, lead = "", first, program
    elif program in ("tox", "nox"):
        runner, names, lead = program, words, f"{program} -{'e' if program == 'tox' else 's'}"
    elif program in ("make", "just"):
        runner, names, lead = (
            program,
            first if is_prose or program == "just" else words[:MAX_TARGETS],
            program,
        )
    elif program in _NODE_MANAGERS:
        is_script = is_run or any(_is_script_without_run(program, each) for each in first)
        runner, names = "npm" if program == "npm" else "node", first if is_script else []
        lead = program + " run" * is_run
    else:
        runner, names = "python", first if is_run or program == "poe" else []
        lead = program + " run" * is_run
    for name in filter(_NAME.fullmatch, names):
        if runner == "make" or not re.search(r"/|\.[a-z]{2,3}$", name):  # Or it is a script file.
            yield runner, name, f"{lead} {name}"


def _installs(program: str, name: str) -> bool:
    return name in _INSTALLS or (name in _OTHER_INSTALLS and program not in ("pnpm", "yarn", "bun"))


def _is_script_without_run(program: str, name: str) -> bool:
    if program == "npm":
        return name in _NPM_SHORTHANDS
    return name not in _BUILT_IN and not (program == "bun" and name in ("test", "build"))
