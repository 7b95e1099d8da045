"""A working tree, found from any folder in it, and which worktree a path leads into.

One worktree may lie beside another, or within it. A submodule has a git directory of its own, so it
stays a folder of the worktree around it.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from lorebus.checkout.citations import Parsed
from lorebus.checkout.git import run_git
from lorebus.checkout.git_dir import common_dir_of, root_around
from lorebus.domain.ids import derived_id
from lorebus.errors import Refused, Unavailable


class NotARepository(Unavailable):
    def __init__(self, folder: Path, git_says: str = "") -> None:
        plain = not git_says or "not a git repository" in git_says
        super().__init__(
            f"{folder} is not in a git repository, and memories belong to one.\n"
            "Change to a checkout, or run `git init` here."
            if plain
            else f"Git cannot use {folder} as a working tree: {git_says}\n"
            "Make `git status` work there, then try again."
        )


class Checkout(msgspec.Struct, frozen=True, kw_only=True):
    root: Path
    # The caller's folder, from the root. Empty at the root.
    subfolder: str
    git_dir: Path
    # What all the worktrees of one repository share.
    common_dir: Path

    @classmethod
    def around(cls, folder: Path) -> "Checkout":
        if (root := root_around(folder)) is None:
            raise NotARepository(folder)
        # `--resolve-git-dir` fails for a damaged `.git`, where git would go on searching.
        places = ("--show-toplevel", "--absolute-git-dir", "--git-common-dir")
        done = run_git(root, "rev-parse", "--resolve-git-dir", ".git", *places)
        lines = os.fsdecode(done.stdout).split("\n")[1:]
        if done.returncode or len(lines) != len(places) + 1:
            complaint = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
            raise NotARepository(folder, complaint.partition("\n")[0])
        return cls(
            root=Path(lines[0]),
            git_dir=Path(lines[1]),
            common_dir=(root / lines[2]).resolve(),
            subfolder="/".join(folder.resolve().relative_to(root).parts),
        )

    @property
    def id(self) -> str:
        """Tells this working tree from others, without saying where it is."""
        return derived_id(os.uname().nodename, str(self.root))

    def relative(self, path: str) -> str:
        """Return a path that a caller gave, from the root. The file need not exist."""
        path = path.replace("\\", "/").replace("\0", "").encode(errors="replace").decode()
        here = self.root / self.subfolder / path
        full = self.root / path if not here.exists() and (self.root / path).exists() else here
        for candidate in (Path(os.path.normpath(full)), full.resolve()):
            if candidate.is_relative_to(self.root):
                return "/".join(candidate.relative_to(self.root).parts)
        return path


class InOtherWorktree(Refused):
    """The cited files are in the worktree at `root`, where `citations` names them."""

    def __init__(self, root: Path, citations: Sequence[str]) -> None:
        super().__init__(
            f"The cited files are in another worktree, at {root}.\n"
            "Run this there, and cite them by their paths from its root."
        )
        self.root, self.citations = root, citations


class WorktreePath(NamedTuple):
    root: Path
    path: str


class Worktrees:
    """Finds the worktree of a path without running git. It caches, so it serves one operation."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout, self._own = checkout, checkout.root
        self._roots: dict[Path, Path | None] = {self._own: self._own}

    def home_of(self, path: str) -> WorktreePath:
        """Place a path that is absolute or from our root. One in no worktree stays as it is."""
        full = Path(os.path.normpath(self._own / path))
        if not full.is_relative_to(self._own):
            full = Path(os.path.realpath(full.parent), full.name)
        root = self._root_around(full)
        return (
            WorktreePath(root, "/".join(full.relative_to(root).parts))
            if root
            else WorktreePath(self._own, path)
        )

    def home_of_given(self, given: str) -> WorktreePath:
        """Place a path as a caller writes it. The file need not exist."""
        path = self._checkout.relative(given)
        leads_out = path.startswith("../")
        return self.home_of(f"./{self._checkout.subfolder}/{path}" if leads_out else path)

    def has(self, absolute: str) -> bool:
        """Whether a file or a folder of any worktree has this path."""
        return self.home_of(absolute).path != absolute and os.path.lexists(absolute)

    def kept_here(self, parsed: Parsed) -> Parsed:
        """Refuse places in other worktrees, whose folders nobody else has."""
        homes = [self.home_of(place.path) for place in parsed.places]
        roots = list(dict.fromkeys(each.root for each in homes))
        if len(roots) > 1:
            raise Refused(
                f"The cited files are in different worktrees: {roots[0]} and {roots[1]}.\n"
                "Cite them all in one."
            )
        if not all(each.path for each in homes):
            raise Refused(f"{roots[0]} is a whole worktree.\nCite a file or a folder in it.")
        pairs = zip(parsed.places, homes, strict=True)
        places = tuple(dict.fromkeys(replace(place, path=home.path) for place, home in pairs))
        if roots and roots != [self._own]:
            raise InOtherWorktree(roots[0], [*map(str, places), *parsed.notes])
        return Parsed(places, parsed.notes)

    def _root_around(self, path: Path) -> Path | None:
        passed = []
        for each in (path, *path.parents):
            if each in self._roots:
                break
            passed.append(each)
            if self._is_root(each):
                self._roots[each] = each
                break
        found = self._roots.get(each)
        self._roots |= dict.fromkeys(passed, found)
        return found

    def _is_root(self, folder: Path) -> bool:
        entry = folder / ".git"
        with suppress(OSError, ValueError):
            is_plain = entry.is_file() or entry.is_dir()
            return is_plain and common_dir_of(entry).samefile(self._checkout.common_dir)
        return False
