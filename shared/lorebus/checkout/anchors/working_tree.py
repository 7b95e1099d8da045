"""The working tree: uncommitted edits and untracked files count, ignored files do not."""

import os
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from lorebus.base.text import pattern
from lorebus.checkout.anchors.catalogue import Catalogue, catalogue_of
from lorebus.checkout.anchors.disk import Disk, NoData, is_plain_path, version_of
from lorebus.checkout.anchors.tree import Listing, SearchBudget, Tree, paths_in
from lorebus.checkout.git_dir import git_dir_of

# Below this a full search is cheap enough to do every time.
LARGE_TREE_FILES = 2_000
IGNORE_CHECKS_BEFORE_LISTING = 8
MAX_SIBLINGS = 300
RECENT_COMMITS = 30
MAX_SUBMODULE_DEPTH = 4

_SUBMODULE_PATH = pattern(r"^\s*path\s*=\s*\"?(.+?)\"?\s*$", re.MULTILINE)
_NAMES = ("--name-only", "--no-renames", "-z", "--diff-filter=AM", "--relative")


class WorkTree(Tree):
    """The files on disk.

    `search_seconds` is the total for searches of the whole tree, and None sets no limit. `memo` is
    a private folder for this checkout, where searches are remembered.
    """

    def __init__(
        self, root: Path, *, search_seconds: float | None = None, memo: Path | None = None
    ) -> None:
        super().__init__(root, SearchBudget(search_seconds), memo)
        self._disk = Disk(os.fspath(root))
        self._ignored: dict[str, bool] = {}
        self._answers: dict[tuple[str, ...], list[str]] = {}
        self._searched: set[str] = set()
        self._is_listed = False

    def exists(self, path: str) -> bool:
        return self._disk.exists(path)

    def has_entry(self, path: str) -> bool:
        return self.exists(path) or self._disk.is_linked(path)

    def read(self, path: str, max_bytes: int) -> bytes | NoData:
        return self._disk.read(path, max_bytes)

    def may_mention(self, family: str, words: list[bytes], spare: int) -> Iterable[str]:
        if not self.paths or self.listing_failed:
            return super().may_mention(family, words, spare)
        if family not in self._searched:
            self._catalogue.begin_search(family, partial(_listed, self.root), self.budget.check)
            self._searched.add(family)
        return self._catalogue.may_have(family, words, spare)

    def entries(self, folder: str) -> list[str] | None:
        return self._disk.entries(folder)

    @cached_property
    def listing(self) -> Listing:
        listing = self._catalogue.listing(self.list_afresh) or Listing(self.list_paths())
        self._is_listed = True
        return listing

    def list_afresh(self) -> Listing | None:
        """Ask git for the files; None if it could not list them all."""
        paths = self.list_paths()
        return None if self.listing_failed else Listing(paths)

    def list_paths(self) -> list[str]:
        paths = []
        for prefix in (
            "",
            *(f"{path}/" for path in self._submodules if self._is_checked_out(path)),
        ):
            listed = self.budget.git(self.root / prefix, "ls-files", "-zco", "--exclude-standard")
            self.listing_failed |= listed is None
            paths += [prefix + path for path in paths_in(listed)]
        return sorted(dict.fromkeys(paths))

    def is_ignored(self, path: str) -> bool:
        if path not in self._ignored:
            real = self._disk.real_path(path)
            self._ignored[path] = real is None or (real != "." and self._git_ignores(real))
        return self._ignored[path]

    def out_of_sight(self, path: str) -> str:
        for submodule in self._submodules:
            if f"{path}/".startswith(f"{submodule}/") and not self._is_checked_out(submodule):
                return "in a submodule that is not checked out"
        if self.is_partial() and is_plain_path(path):
            tagged = self._ask("--literal-pathspecs", "ls-files", "-zt", "--", path)
            if any(entry.startswith("S ") for entry in tagged):
                return "outside this sparse checkout"
        return ""

    def is_partial(self) -> bool:
        if not (self._git_folder / "info" / "sparse-checkout").exists():
            return False
        return self._ask("config", "-z", "--bool", "core.sparseCheckout") == ["true"]

    def is_large(self) -> bool:
        with suppress(OSError), (self._git_folder / "index").open("rb") as index:
            if int.from_bytes(index.read(12)[8:]) >= LARGE_TREE_FILES:
                return True
        return self._is_listed and len(self.paths) >= LARGE_TREE_FILES

    def stamp(self, path: str) -> str:
        watched = [self._git_folder / name for name in ("index", "HEAD", "logs/HEAD")]
        watched += [self.root, self.root / path, (self.root / path).parent]
        return str([self.budget.seconds, *map(version_of, watched)])

    def likely_destinations(self, path: str) -> Iterator[list[str]]:
        folder = path.rpartition("/")[0]
        siblings = sorted(self.entries(folder or ".") or ())[:MAX_SIBLINGS]
        yield [f"{folder}/{name}".removeprefix("/") for name in siblings]
        yield self._ask("diff-index", "--cached", *_NAMES, "HEAD")
        log = ("log", "--format=", "--no-show-signature", "--min-parents=1", *_NAMES)
        yield self._ask(*log, f"-{RECENT_COMMITS}")
        yield self._ask("diff-files", *_NAMES)
        yield self._ask("ls-files", "-zo", "--exclude-standard")
        yield self._ask("--literal-pathspecs", *log, "-1", "--full-diff", "--", path)

    def _ask(self, *args: str) -> list[str]:
        if args not in self._answers:
            self._answers[args] = paths_in(self.budget.git(self.root, *args))
        return self._answers[args]

    def _git_ignores(self, path: str) -> bool:
        if self._is_listed or len(self._ignored) >= IGNORE_CHECKS_BEFORE_LISTING:
            at = bisect_left(self.paths, path)
            if self.paths[at : at + 1] == [path] or next(self.under(path), None):
                return False
        inner = max((s for s in self._submodules if path.startswith(f"{s}/")), default="")
        folder, name = self.root / inner, path.removeprefix(f"{inner}/")
        # The rules alone are quick to ask. Only a match needs the index, for what was forced in.
        if self.budget.git(folder, "check-ignore", "--no-index", "--", f"./{name}") is None:
            return False
        return not self.budget.git(folder, "--literal-pathspecs", "ls-files", "--", name)

    def _is_checked_out(self, submodule: str) -> bool:
        return ".git" in (self.entries(submodule) or ())

    @cached_property
    def _catalogue(self) -> Catalogue:
        return catalogue_of(self.root)

    @cached_property
    def _submodules(self) -> list[str]:
        found: list[str] = []
        level = [""]
        for _ in range(MAX_SUBMODULE_DEPTH):
            level = [prefix + path for prefix in level for path in self._declared_in(prefix)]
            found += level
            level = [f"{path}/" for path in level]
        return found

    def _declared_in(self, prefix: str) -> list[str]:
        data = self.read(f"{prefix}.gitmodules", 2**20)
        text = "" if isinstance(data, NoData) else data.decode(errors="replace")
        return [path for path in _SUBMODULE_PATH.findall(text) if is_plain_path(path)]

    @cached_property
    def _git_folder(self) -> Path:
        with suppress(OSError):
            return git_dir_of(self.root / ".git")
        return self.root / ".git"


def prepare_for_captures(root: Path) -> None:
    """Learn a large checkout's words in the background, or its first capture would take seconds."""
    if WorkTree(root).is_large():
        catalogue_of(root).expect_searches(partial(_listed, root))


def _listed(root: Path) -> Listing | None:
    return WorkTree(root).list_afresh()
