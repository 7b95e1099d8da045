"""The targets, scripts and sessions that a task runner's file defines, each with what it does."""

import json
import posixpath
import re
import tomllib
from collections.abc import Iterator
from fnmatch import fnmatchcase, translate
from functools import cache, lru_cache
from itertools import islice, product
from typing import Any

from lorebus.base.text import pattern

Commands = dict[str, str]

MAX_FACTOR_COMBINATIONS = 1_000

_FILES = {
    "make": "[Mm]akefile GNUmakefile Makefile.* *.mk *.make *.inc",
    "just": "[Jj]ustfile .justfile *.just",
    "npm": "package.json",
    "node": "package.json",
    "python": "pyproject.toml hatch.toml Pipfile setup.cfg setup.py",
    "tox": "tox.ini tox.toml pyproject.toml setup.cfg",
    "nox": "noxfile.py",
}
_BODY = r"(?P<body>.*(?:\n[ \t].*)*)"
_TARGETS = pattern(rf"(?m)^(?P<names>[^\s#:=][^#:=\n]*+)::?(?![:=]){_BODY}")
_VARIABLE = pattern(r"(?m)^(\w++)[ \t]*+[:?+]?=(.*)")
_RECIPE = pattern(rf"(?m)^(?:alias +|mod\?? +|@)?(?P<names>[\w-]++)(?:[^:\n]*+:|$){_BODY}")
_ENTRY_POINT = pattern(r"(?m)(?:^|[\"'])[ \t]*+([\w.-]++) *= *([\w.]++:[\w.]++)")
_TOX_SECTION = pattern(r"(?m)^\[testenv:([^\]\n]++)\]((?:\n(?!\[).*)*)")
_TOX_LIST = pattern(rf"(?m)^env_?list *={_BODY}")
_NOX_SESSION = pattern(
    r"(?ms)^@(?:\w+\.)?session\b(.*?)^(?:async )?def (\w+)([^\n]*(?:\n\s[^\n]*)*)"
)
_NOX_NAME = pattern(r"\bname *= *[\"']([^\"']+)")


@lru_cache(50_000)
def is_manifest(runner: str, path: str) -> bool:
    return bool(_file_names(runner).match(path.rpartition("/")[2]))


@cache
def _file_names(runner: str) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, _FILES[runner].split())))


def defines(runner: str, path: str, text: str, name: str) -> bool:
    """Return whether the runner would find the name in this file."""
    commands = commands_of(runner, path.rpartition("/")[2], text)
    if runner in ("tox", "nox"):  # Either can be asked for a session under one version of Python.
        name = name if name in commands else re.sub(r"-\d[\d.]*$", "", name)
    return name in commands or any(fnmatchcase(name, each) for each in commands if "*" in each)


def is_package(selector: str, path: str, text: str) -> bool:
    """Return whether a workspace's selector means this package.json, by its name or its folder."""
    try:
        package = json.loads(text)
    except (ValueError, RecursionError):
        return True
    name = str(package.get("name")) if isinstance(package, dict) else ""
    is_named = any(fnmatchcase(each, selector) for each in (name, name.rpartition("/")[2]))
    return is_named or fnmatchcase(path, f"{posixpath.normpath(selector)}/*")


@lru_cache(64)
def commands_of(runner: str, file_name: str, text: str) -> Commands:
    """Return what a file defines. A `*` in a name stands for anything, as in a pattern rule."""
    text = text.replace("\r\n", "\n")
    try:
        if file_name == "package.json":
            return _package_scripts(json.loads(text), with_programs=runner == "node")
        if file_name.endswith(".toml") or file_name == "Pipfile":
            document = tomllib.loads(text)
            return dict(_toml_sessions(document) if runner == "tox" else _toml_scripts(document))
    except (ValueError, RecursionError):
        # A file that is being edited or merged is taken to define whatever it still mentions.
        return dict.fromkeys(re.findall(r"[\w:.-]+", text), "")
    readers = {"make": _targets, "just": _recipes, "tox": _ini_sessions, "nox": _nox_sessions}
    return dict(readers.get(runner, _ENTRY_POINT.findall)(text))


def _targets(text: str) -> Iterator[tuple[str, str]]:
    text = text.replace("\\\n", " ")
    variables = dict(_VARIABLE.findall(text))
    for rule in _TARGETS.finditer(text):
        names = re.sub(r"\$[({](\w+)[)}]", lambda v: variables.get(v[1], "*"), rule["names"])
        for name in names.replace("%", "*").split():
            if name != "*":  # A rule for everything mostly swallows arguments.
                yield name, rule["body"].strip()


def _recipes(text: str) -> Iterator[tuple[str, str]]:
    for recipe in _RECIPE.finditer(text):
        if not recipe["body"].startswith("=") or recipe[0].startswith("alias "):
            yield recipe["names"], recipe["body"].strip()


def _package_scripts(package: object, *, with_programs: bool) -> Commands:
    programs = (*_table(package, "dependencies"), *_table(package, "devDependencies"))
    found = {each.rpartition("/")[2]: "" for each in programs if with_programs}
    return found | {name: str(body) for name, body in _table(package, "scripts").items()}


def _toml_scripts(document: dict[str, Any]) -> Iterator[tuple[str, str]]:
    tables = ("project.scripts", "project.gui-scripts", "tool.poetry.scripts", "tool.pdm.scripts")
    for table in (*tables, "tool.poe.tasks", "scripts"):
        yield from ((name, str(body)) for name, body in _table(document, table).items())
    for name, environment in (
        _table(document, "tool.hatch.envs") | _table(document, "envs")
    ).items():
        for script, body in _table(environment, "scripts").items():
            yield f"{name}:{script}", str(body)
            if name == "default":
                yield script, str(body)


def _toml_sessions(document: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for tox in (document, _table(document, "tool.tox")):
        listed = tox.get("env_list")
        yield from ((str(name), "") for name in (listed if isinstance(listed, list) else ()))
        yield from ((name, str(body)) for name, body in _table(tox, "env").items())
        yield from _ini_sessions(str(tox.get("legacy_tox_ini", "")))


def _ini_sessions(text: str) -> Iterator[tuple[str, str]]:
    listed = [(found["body"], "") for found in _TOX_LIST.finditer(text)]
    for names, body in (*listed, *_TOX_SECTION.findall(text)):
        for name in re.findall(r"(?:[\w.-]|\{[^{}]*+\})++", re.sub(r"#.*", "", names)):
            factors = (each.split(",") for each in re.split("[{}]", name.replace(" ", "")))
            for parts in islice(product(*factors), MAX_FACTOR_COMBINATIONS):
                yield "".join(parts), body.strip()


def _nox_sessions(text: str) -> Iterator[tuple[str, str]]:
    for options, function, body in _NOX_SESSION.findall(text):
        named = _NOX_NAME.search(options)
        yield named[1] if named else function, body.strip()


def _table(document: object, keys: str) -> dict[str, Any]:
    for key in keys.split("."):
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}
