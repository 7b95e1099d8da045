"""Where a checkout stands in git's history."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path

from lorebus.checkout.anchors import CommitTree, is_plain_path
from lorebus.checkout.blobs import Blobs
from lorebus.checkout.git import COMMIT, GitTimedOut, ask_git, ask_git_once, run_git
from lorebus.checkout.refs import AskGit, Refs
from lorebus.checkout.worktrees import Checkout

# How far back a citation is looked for. Past either limit, it is taken to have never been here.
MAX_VERSIONS = 20
LOG_SECONDS = 2.0

_DEFAULT_NAMES = ("main", "master")
_REMOTE_NAMES = ("HEAD", *_DEFAULT_NAMES)


class History:
    """Answers questions about commits. It serves one operation, and asks git each thing once."""

    def __init__(self, checkout: Checkout, remote: str | None) -> None:
        self.checkout, self._root = checkout, checkout.root
        self._tip_names = (
            *(f"refs/remotes/{remote or 'origin'}/{name}" for name in _REMOTE_NAMES),
            *(f"refs/heads/{name}" for name in _DEFAULT_NAMES),
        )
        self._refs = Refs(checkout.common_dir)
        self._expected: list[tuple[str, str]] = []
        self._forks: dict[str, str | None] = {}
        # These hold no reference to `self`: that cycle would keep the files of every tree alive.
        self.tree: Callable[[str], CommitTree] = cache(partial(CommitTree, self._root))
        self._log = cache(partial(_log, self._root))
        self._resolve = cache(partial(_resolve, self._root))

    @cached_property
    def _tips(self) -> list[str | None]:
        try:
            return [self._refs.commit_of(name) for name in self._tip_names]
        except AskGit:
            return self._resolve("HEAD", *self._tip_names)[1:]

    @cached_property
    def head(self) -> str | None:
        """The commit that is checked out."""
        named = self._head_file
        if COMMIT.fullmatch(named):
            return named
        with suppress(AskGit):
            return self._refs.commit_of(named.removeprefix("ref: "))
        return self._resolve("HEAD", *self._tip_names)[0]

    @cached_property
    def _is_fixed(self) -> bool:
        """Whether an id means the same files and ancestors for good, so answers may be kept."""
        has_grafts = (self.checkout.common_dir / "info" / "grafts").exists()
        return not (self.is_shallow or has_grafts or self._refs.may_have("refs/replace"))

    @cached_property
    def _blobs(self) -> Blobs:
        return Blobs(self.checkout, may_keep=self._is_fixed)

    @cached_property
    def _head_file(self) -> str:
        with suppress(OSError):
            return os.fsdecode((self.checkout.git_dir / "HEAD").read_bytes()).strip()
        return ""

    @cached_property
    def branch(self) -> str | None:
        ref = self._head_file
        if ref == "ref: refs/heads/.invalid":  # The refs are in a reftable.
            ref = f"ref: {ask_git(self._root, 'symbolic-ref', '--quiet', 'HEAD')}"
        name = ref.partition("ref: refs/heads/")[2]
        return os.fsencode(name).decode(errors="replace") or None

    @cached_property
    def has_remote_refs(self) -> bool:
        return any(self._tips[: len(_REMOTE_NAMES)]) or (
            self._refs.may_have("refs/remotes")
            and bool(ask_git(self._root, "for-each-ref", "--count=1", "refs/remotes"))
        )

    @cached_property
    def default_tip(self) -> str | None:
        """The remote's default branch; local main or master where there are no remote refs."""
        remote, local = self._tips[: len(_REMOTE_NAMES)], self._tips[len(_REMOTE_NAMES) :]
        return next(filter(None, remote if self.has_remote_refs else local), None)

    @property
    def default_base(self) -> str | None:
        """The newest commit of the default branch that HEAD contains."""
        return self.fork_point(self.default_tip)

    @property
    def is_on_default(self) -> bool:
        return self.head is not None and self.default_base == self.head

    @cached_property
    def is_shallow(self) -> bool:
        return (self.checkout.common_dir / "shallow").exists()

    def knows(self, commit: str | None) -> bool:
        return commit is not None and (commit == self.head or any(self._resolve(commit)))

    def fork_point(self, commit: str | None) -> str | None:
        """Return the newest commit that both this one and HEAD contain."""
        if commit is None or self.head in (None, commit):
            return commit and self.head
        if commit not in self._forks:
            ask = ask_git_once if self._is_fixed and COMMIT.fullmatch(commit) else ask_git
            self._forks[commit] = ask(self._root, "merge-base", commit, str(self.head))
        return self._forks[commit]

    def contains(self, commit: str | None) -> bool:
        return commit is not None and (self.fork_point(commit) or "").startswith(commit)

    def is_behind(self, commit: str | None) -> bool:
        return (
            commit != self.head and self.head is not None and self.fork_point(commit) == self.head
        )

    def descends(self, commit: str | None, *, ancestor: str | None) -> bool:
        if commit is None or ancestor in (None, commit):
            return commit is not None
        if commit == self.head:
            return self.contains(ancestor)
        return ask_git(self._root, "merge-base", "--is-ancestor", str(ancestor), commit) is not None

    def is_as_in(self, commit: str | None, paths: tuple[str, ...]) -> bool:
        """Whether the working tree has these files as that commit has them."""
        return commit is not None and self._blobs.match(commit, paths)

    def is_committed(self, paths: tuple[str, ...]) -> bool:
        return self.is_as_in(self.head, paths)

    def has_kept(self, commit: str, path: str, data: bytes) -> bool:
        """Whether that commit has these bytes at this path, and HEAD still has a file there."""
        if (head := self.head) is None:
            return False
        files, self._expected = [*self._expected, (commit, path)], []
        self._blobs.expected += [*files, *((head, each) for _, each in files)]
        return self._blobs.has_bytes(commit, path, data) and bool(self._blobs.id_of(head, path))

    def blob_of(self, commit: str, path: str) -> str:
        """Return the id of a commit's file; empty if this clone has no such file."""
        return self._blobs.id_of(commit, path)

    def expect(self, files: Iterable[tuple[str, str]]) -> None:
        """Name the commits and paths that `has_kept` may be given, so that git runs once."""
        self._expected += files

    def edits(self, paths: tuple[str, ...], *, since: str | None) -> list[str]:
        """Return the commits after `since` that changed these files, newest first."""
        return [] if self.head in (None, since) else self._log(paths, since)


def _log(root: Path, paths: tuple[str, ...], since: str | None) -> list[str]:
    span = f"{since}..HEAD" if since else "HEAD"
    args = ("--literal-pathspecs", "rev-list", f"--max-count={MAX_VERSIONS}", span, "--")
    try:
        done = run_git(root, *args, *filter(is_plain_path, paths), timeout_seconds=LOG_SECONDS)
    except GitTimedOut:
        return []
    return done.stdout.decode().split()


def _resolve(root: Path, *names: str) -> list[str | None]:
    asked = os.fsencode("".join(f"{name}^{{commit}}\n" for name in names))
    done = run_git(root, "cat-file", "--batch-check=%(objectname)", stdin=asked)
    answers = os.fsdecode(done.stdout).splitlines()
    found = [None if " " in answer else answer for answer in answers]
    return found + [None] * (len(names) - len(found))
