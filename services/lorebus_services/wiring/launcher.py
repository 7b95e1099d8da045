"""The script in the git directory that knows where this user's lorebus and home are."""

import os
import shlex
import sys
from pathlib import Path

from lorebus.home import Home

# A node that an agent starts needs these, and Codex hands its servers almost no environment.
_REMEMBERED = ("LOREBUS_NATS_SERVER", "LOREBUS_MODEL", "LOREBUS_JUDGE", "XDG_CACHE_HOME")


def launcher_script(home: Home) -> str:
    given = {name: os.environ[name] for name in _REMEMBERED if os.environ.get(name)}
    program = _this_program()
    lines = [
        "#!/bin/sh",
        "# Written by `lorebus init`. Coding agents start lorebus through it.",
        _default("LOREBUS_HOME", str(home.root)),
        *(_default(name, value) for name, value in given.items()),
        f"program={shlex.quote(program[0])}",
        'test -x "$program" || exec lorebus "$@"',
        " ".join(('exec "$program"', *program[1:], '"$@"')),
    ]
    return "".join(f"{line}\n" for line in lines)


def program_in(script: str) -> Path | None:
    _, found, rest = script.partition("\nprogram=")
    try:
        return Path(shlex.split(rest)[0]) if found else None
    except (ValueError, IndexError):
        return None


def names_home(script: str, home: Home) -> bool:
    return _default("LOREBUS_HOME", str(home.root)) in script


def _default(name: str, value: str) -> str:
    return f'test -n "${name}" || export {name}={shlex.quote(value)}'


def _this_program() -> tuple[str, ...]:
    """Links are not followed: an installer keeps its link in place across upgrades."""
    for script in (Path(sys.executable).with_name("lorebus"), Path(sys.argv[0]).absolute()):
        if script.name == "lorebus" and os.access(script, os.X_OK):
            return (str(script),)
    return (sys.executable, "-P", "-m", "lorebus_services")
