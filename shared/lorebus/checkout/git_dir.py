"""Find a checkout's git directory, and the mark in it that enables memory for agents.

All worktrees share the mark, and no commit can set it. A cloud agent's machine has one mark for all
of its checkouts, in the home. Nothing here runs git: every hook asks.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from lorebus.base.home import Home
from lorebus.base.invocation import environment
from lorebus.errors import DiskTrouble

_MARK = "lorebus/enabled"
# The name that a repository keeps when its remotes change.
KEPT_NAME = "lorebus/kept-name"


def enable(home: Home, common_dir: Path) -> None:
    home.prepare()
    try:
        home.sessions.mkdir(mode=0o700, exist_ok=True)
        (common_dir / _MARK).parent.mkdir(exist_ok=True)
        (common_dir / _MARK).touch()
    except OSError as error:
        raise DiskTrouble(common_dir, error) from error


def disable(common_dir: Path) -> None:
    (common_dir / _MARK).unlink(missing_ok=True)


def enable_everywhere(home: Home) -> None:
    home.prepare()
    try:
        home.sessions.mkdir(mode=0o700, exist_ok=True)
        home.cloud_mark.touch()
    except OSError as error:
        raise DiskTrouble(home.root, error) from error


def disable_everywhere(home: Home) -> None:
    home.cloud_mark.unlink(missing_ok=True)


def enabled_root(folder: Path) -> Path | None:
    """Return the root of the checkout around a folder, if memory is enabled there."""
    with suppress(OSError, ValueError):
        if (root := root_around(folder)) and (
            (common_dir_of(root / ".git") / _MARK).is_file() or Home().cloud_mark.is_file()
        ):
            return root
    return None


def enabled_roots(folder: Path) -> Iterator[Path]:
    """Yield every enabled checkout around a folder, nearest first, as around a submodule."""
    root = root_around(folder)
    while root:
        if enabled_root(root):
            yield root
        root = root_around(root.parent) if root != root.parent else None


def root_around(folder: Path) -> Path | None:
    """Return the nearest folder that has a `.git`, which is a name that no commit can hold.

    Git's own search also stops at a folder with `HEAD`, `objects` and `refs`. Those can be
    committed, with a `config` that names programs to run.
    """
    ceilings = environment().get("GIT_CEILING_DIRECTORIES", "").split(os.pathsep)
    with suppress(OSError, ValueError):
        folder = Path(os.path.realpath(folder, strict=True))
        for root in (folder, *takewhile(lambda each: str(each) not in ceilings, folder.parents)):
            if (root / ".git/HEAD").exists() or (root / ".git").is_file():
                return root
    return None


def naming_version(root: Path) -> tuple[object, ...]:
    """Return a value that changes whenever the repository's name, or its user's, may have."""
    user = Path(os.path.expanduser("~"))  # noqa: PTH111
    files = [user / ".gitconfig", user / ".config/git/config"]
    with suppress(OSError):
        files += [common_dir_of(root / ".git") / name for name in ("config", KEPT_NAME)]
    return tuple(map(_version, files))


def _version(path: Path) -> tuple[int, int]:
    with suppress(OSError):
        found = path.stat()
        return found.st_ino, found.st_mtime_ns
    return 0, 0


def git_dir_of(entry: Path) -> Path:
    """Return the git directory of a `.git`, which in a linked worktree or a submodule is a file."""
    if entry.is_dir():
        return entry
    return entry.parent / os.fsdecode(entry.read_bytes()).removeprefix("gitdir:").strip()


def common_dir_of(entry: Path) -> Path:
    git_dir = git_dir_of(entry)
    if git_dir != entry:
        with suppress(FileNotFoundError):
            return git_dir / os.fsdecode((git_dir / "commondir").read_bytes()).strip()
    return git_dir
