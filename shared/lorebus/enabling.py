"""Whether a repository's user has let agents capture and receive memory there.

The mark lives in the git directory, so all worktrees share it and no commit can set it. It is found
without running git, because every hook asks.
"""

import os
from contextlib import suppress
from pathlib import Path

from lorebus.errors import DiskTrouble
from lorebus.home import Home

_MARK = "lorebus/enabled"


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


def enabled_root(folder: Path) -> Path | None:
    """The root of the checkout around a folder, if memory is enabled there."""
    with suppress(OSError, ValueError):
        folder = folder.resolve()
        for root in (folder, *folder.parents):
            if (root / ".git").exists():
                return root if (common_dir_of(root / ".git") / _MARK).exists() else None
    return None


def config_version(root: Path) -> tuple[int, int]:
    """Changes when the git configuration of the checkout at this root does."""
    with suppress(OSError):
        found = (common_dir_of(root / ".git") / "config").stat()
        return found.st_ino, found.st_mtime_ns
    return 0, 0


def common_dir_of(entry: Path) -> Path:
    """A linked worktree or a submodule has a file that names its git directory."""
    if entry.is_dir():
        return entry
    git_dir = entry.parent / os.fsdecode(entry.read_bytes()).removeprefix("gitdir:").strip()
    with suppress(FileNotFoundError):
        return git_dir / os.fsdecode((git_dir / "commondir").read_bytes()).strip()
    return git_dir
