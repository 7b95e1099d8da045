"""A working tree, found from any folder in it."""

import os
from pathlib import Path

import msgspec

from lorebus.domain.ids import derived_id
from lorebus.enabling import root_around
from lorebus.errors import Unavailable
from lorebus.evidence.git import run_git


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
        """A path that a caller gave, from the root. The file need not exist."""
        path = path.replace("\\", "/").replace("\0", "").encode(errors="replace").decode()
        here = self.root / self.subfolder / path
        full = self.root / path if not here.exists() and (self.root / path).exists() else here
        for candidate in (Path(os.path.normpath(full)), full.resolve()):
            if candidate.is_relative_to(self.root):
                return "/".join(candidate.relative_to(self.root).parts)
        return path
