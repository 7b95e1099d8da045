"""Read refs from git's files, where those say it plainly.

A recall records HEAD. Asking git for it would take one or two processes, each of which costs most
of what the rest of a recall by path does.
"""

import os
from functools import cached_property
from pathlib import Path

from lorebus.base.text import pattern
from lorebus.checkout.git import COMMIT

MAX_REF_FILE_BYTES = 256 * 2**10
MAX_SYMBOLIC_HOPS = 4

_BRANCH = pattern(r"refs/(?:heads|remotes)(?:/(?!\.)[^\0\s/\\]++)++")


class AskGit(Exception):
    """The files do not say it plainly, so git has to be asked."""


class Refs:
    def __init__(self, common_dir: Path) -> None:
        self._folder = common_dir

    def commit_of(self, branch: str) -> str | None:
        """Return where a branch stands, given its full name; None if there is none."""
        for _ in range(MAX_SYMBOLIC_HOPS):
            if not _BRANCH.fullmatch(branch) or self._is_reftable:
                break
            loose = self._read(branch)
            said = self._packed(branch) if loose is None else os.fsdecode(loose).strip()
            if said is None or COMMIT.fullmatch(said):
                return said
            branch = said.removeprefix("ref: ")
        raise AskGit

    def may_have(self, kind: str) -> bool:
        """False only if there is surely no ref under `refs/remotes`, or the like."""
        try:
            if self._is_reftable or (self._folder / kind).exists():
                return True
            return f" {kind}/".encode() in (self._read("packed-refs") or b"")
        except AskGit:
            return True

    @cached_property
    def _is_reftable(self) -> bool:
        return (self._folder / "reftable").exists()

    def _packed(self, branch: str) -> str | None:
        """Read a packed ref anew each time, since git may be moving a loose one in here."""
        packed = self._read("packed-refs") or b""
        end = packed.find(os.fsencode(f" {branch}\n"))
        return None if end < 0 else os.fsdecode(packed[packed.rfind(b"\n", 0, end) + 1 : end])

    def _read(self, name: str) -> bytes | None:
        file = self._folder / name
        try:
            if file.lstat().st_size > MAX_REF_FILE_BYTES or file.is_symlink():
                raise AskGit
            return file.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise AskGit from error
