"""Learn what has changed in a working tree, without looking at the rest of it."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from lorebus.base.invocation import environment
from lorebus.checkout.anchors.disk import version_of
from lorebus.checkout.anchors.inotify import CannotWatch, Inotify
from lorebus.checkout.anchors.tree import paths_in
from lorebus.checkout.git import ask_git, run_git
from lorebus.checkout.git_dir import common_dir_of, git_dir_of

# Beyond this, listing all files is as quick.
MAX_ASKED_PATHS = 200

# These decide which folders git looks into.
_RULING_NAMES = (".git", ".gitignore", ".gitmodules")
_RULING_VARIABLES = ("GIT_CONFIG", "HOME", "XDG_CONFIG_HOME")


class TreeChanges(NamedTuple):
    # The files that were made, edited or deleted.
    written: set[str]
    # Those that git has begun or ceased to track.
    tracked: set[str]


class TreeWatch:
    """Watches each folder that git does not ignore, and the files that say which those are.

    It raises `CannotWatch` or `OSError` where it could miss a change.
    """

    def __init__(self, root: Path, paths: list[str]) -> None:
        if (root / ".gitmodules").exists():  # Each submodule has an index and rules of its own.
            raise CannotWatch
        self._root, self._inotify = root, Inotify(root)
        self._rule_files = _rule_files(root)
        self._rules = self._rules_now()
        self._index_file = git_dir_of(root / ".git") / "index"
        self._index, self._tracked = version_of(self._index_file), self._list("--cached")
        self._folders = set[str]()
        level, listed = [""], _folders_of(paths)
        while level:
            inner = [each for folder in level for each in self._enter(folder, listed)]
            # With its slash, the rule `build/*` would count for the folder `build` itself.
            ignored = self._ignored({each[:-1] for each in inner if each not in listed})
            level = [each for each in inner if each[:-1] not in ignored]

    def covers(self, paths: Iterable[str]) -> bool:
        """Whether it watches these files. If an absent folder comes, it will see that."""
        unwatched = _folders_of(paths) - self._folders
        return not any(os.path.lexists(self._root / each) for each in unwatched)

    def changes(self) -> TreeChanges | None:
        """Return what has changed since the last call; None once it has lost track."""
        written = self._inotify.changes()
        if written is None or self._rules != self._rules_now():
            return None
        if any(path.rpartition("/")[2] in _RULING_NAMES for path in written):
            return None
        before = self._tracked
        if (index := version_of(self._index_file)) != self._index:
            self._index, self._tracked = index, self._list("--cached")
        if before is None or self._tracked is None:
            return None
        if before == self._tracked:
            return TreeChanges(written, set())
        names = set(before.split(b"\0")).symmetric_difference(self._tracked.split(b"\0"))
        return TreeChanges(written, set(paths_in(b"\0".join(names))))

    def listed(self, paths: set[str]) -> set[str] | None:
        """Return those that git tracks or does not ignore; None if it cannot tell quickly."""
        if len(paths) > MAX_ASKED_PATHS:
            return None
        said = self._list("--cached", "--others", "--exclude-standard", "--", *paths)
        return None if said is None else paths.intersection(paths_in(said))

    def _list(self, *args: str) -> bytes | None:
        done = run_git(self._root, "--literal-pathspecs", "ls-files", "-z", *args)
        return None if done.returncode else done.stdout

    def _ignored(self, paths: set[str]) -> set[str]:
        """Return those that git's rules ignore."""
        if not paths:
            return set()
        asked = os.fsencode("".join(f"./{each}\0" for each in paths))
        said = run_git(self._root, "check-ignore", "--no-index", "--stdin", "-z", stdin=asked)
        return paths & {each.removeprefix("./") for each in os.fsdecode(said.stdout).split("\0")}

    def _enter(self, folder: str, listed: set[str]) -> list[str]:
        """Watch a folder, and then return those in it, so that none is made unseen."""
        self._inotify.add(folder)
        self._folders.add(folder)
        with os.scandir(f"{self._root}/{folder}") as entries:
            inner = [each.name for each in entries if each.is_dir(follow_symlinks=False)]
        if folder not in listed and os.path.lexists(f"{self._root}/{folder}.git"):
            return []  # Git does not look into another repository.
        return [f"{folder}{name}/" for name in inner if name != ".git"]

    def _rules_now(self) -> object:
        named = {n: v for n, v in environment().items() if n.startswith(_RULING_VARIABLES)}
        return named, [version_of(os.path.realpath(each)) for each in self._rule_files]


def _folders_of(paths: Iterable[str]) -> set[str]:
    """Return the folders that lead to these files. Git lists another repository with a slash."""
    found, level = {""}, set(paths)
    while level := {path[: path.rfind("/", 0, -1) + 1] for path in level} - found:
        found |= level
    return found


def _rule_files(root: Path) -> list[Path]:
    """List the files outside the tree that say what is ignored, or would if they existed."""
    home, common_dir = Path(environment().get("HOME", "/")), common_dir_of(root / ".git")
    own = Path(environment().get("XDG_CONFIG_HOME") or home / ".config", "git")
    origins = (ask_git(root, "config", "--list", "--show-origin", "-z") or "").split("\0")[::2]
    named = [each.removeprefix("file:") for each in origins if each.startswith("file:")]
    named += filter(None, [ask_git(root, "config", "--path", "core.excludesFile")])
    usual = (common_dir / "info/exclude", home / ".gitconfig", own / "config", own / "ignore")
    return list({*usual, *(root / each for each in named)})
