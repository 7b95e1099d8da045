"""The working tree: uncommitted edits and untracked files count, ignored files do not.

Each capture looks for twins in every file of its language. A process that lives long keeps the
vocabulary of each file, so that it reads only the few that could hold one. A vocabulary counts only
for the version of the file that it was made from.
"""

import os
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from threading import Lock
from zlib import crc32

from lorebus.base.text import pattern
from lorebus.checkout.anchors.disk import Disk, NoData, Version, is_plain_path, version_of
from lorebus.checkout.anchors.tree import Budget, Tree, paths_in
from lorebus.checkout.git_dir import git_dir_of

# Below this a full search is cheap enough to do every time.
LARGE_TREE_FILES = 2_000
IGNORE_CHECKS_BEFORE_LISTING = 8
MAX_SIBLINGS = 300
RECENT_COMMITS = 30
MAX_SUBMODULE_DEPTH = 4

MAX_CHECKOUTS = 4
MAX_BYTES_A_CHECKOUT = 4 * 2**20
ENTRY_OVERHEAD_BYTES = 400
# So about one in twenty-four of the words that a file lacks is taken to be there.
BYTES_PER_WORD = 3
# Making vocabularies costs several searches, which a short command would never win back.
OPERATIONS_BEFORE_KEEPING = 2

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
        super().__init__(root, Budget(search_seconds), memo)
        self._disk = Disk(os.fspath(root))
        self._ignored: dict[str, bool] = {}
        self._answers: dict[tuple[str, ...], list[str]] = {}
        self._current: dict[str, Vocabulary | None] = {}
        self._is_listed = False

    def exists(self, path: str) -> bool:
        return self._disk.exists(path)

    def has_entry(self, path: str) -> bool:
        return self.exists(path) or self._disk.is_linked(path)

    def read(self, path: str, max_bytes: int) -> bytes | NoData:
        return self._disk.read(path, max_bytes)

    def has_words(self, path: str, words: list[bytes], spare: int = 0) -> bool:
        if path not in self._current:
            self.budget.check()
            self._current[path] = self._vocabulary(path)
        known = self._current[path]
        return (not known or known.may_have(words, spare)) and super().has_words(path, words, spare)

    def entries(self, folder: str) -> list[str] | None:
        return self._disk.entries(folder)

    def list_paths(self) -> list[str]:
        paths = set()
        for prefix in (
            "",
            *(f"{path}/" for path in self._submodules if self._is_checked_out(path)),
        ):
            listed = self.budget.git(self.root / prefix, "ls-files", "-zco", "--exclude-standard")
            self.listing_failed |= listed is None
            paths |= {prefix + path for path in paths_in(listed)}
        self._is_listed = True
        return sorted(paths)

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

    def _vocabulary(self, path: str) -> "Vocabulary | None":
        kept = self._vocabularies
        known = kept.of(path)
        if known and version_of(f"{self.root}/{path}") == known.version:
            return known
        may_add = known or (kept.takes_more and not self.budget.is_running)
        version = self._disk.version(path) if may_add else None
        # No words may mean that the read failed, and the next one may not.
        if not (version and (words := self.read_words(path))):
            return None
        kept.keep(path, made := Vocabulary(version, words))
        return made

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
    def _vocabularies(self) -> "Vocabularies":
        kept = vocabularies_of(self.root)
        kept.begin_operation(self.paths if self._is_listed else None)
        return kept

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


class Vocabulary:
    """A Bloom filter of a file's words. It may err that one is there, never that it is not."""

    __slots__ = ("_bits", "version")

    def __init__(self, version: Version, text: bytes) -> None:
        words = set(text.decode(errors="replace").split())
        self.version, self._bits = version, bytearray(BYTES_PER_WORD * len(words) or 1)
        for code in map(crc32, map(str.encode, words)):
            self._bits[(code >> 3) % len(self._bits)] |= 1 << (code & 7)

    @property
    def size_bytes(self) -> int:
        return len(self._bits) + ENTRY_OVERHEAD_BYTES

    def may_have(self, words: Iterable[bytes], spare: int) -> bool:
        """Whether the file may have all these words, but for at most `spare`."""
        bits, size = self._bits, len(self._bits)
        for code in map(crc32, words):
            spare -= not bits[(code >> 3) % size] >> (code & 7) & 1
            if spare < 0:
                return False
        return True


class Vocabularies:
    """The vocabularies of one checkout.

    Once full it takes no more: a search reads in order, and would push out what comes next.
    """

    def __init__(self) -> None:
        self._kept: dict[str, Vocabulary] = {}
        self._bytes = self._operations = 0
        self._is_full = False
        self._lock = Lock()

    @property
    def takes_more(self) -> bool:
        return self._operations > OPERATIONS_BEFORE_KEEPING and not self._is_full

    def begin_operation(self, paths: Iterable[str] | None) -> None:
        """Count an operation; if full, drop the files that are no longer among `paths`."""
        with self._lock:
            self._operations += 1
            if self._is_full and paths is not None:
                for gone in set(self._kept).difference(paths):
                    self._drop(gone)

    def of(self, path: str) -> Vocabulary | None:
        return self._kept.get(path)

    def keep(self, path: str, vocabulary: Vocabulary) -> None:
        with self._lock:
            self._drop(path)
            self._is_full = self._bytes + vocabulary.size_bytes > MAX_BYTES_A_CHECKOUT
            if not self._is_full:
                self._kept[path] = vocabulary
                self._bytes += vocabulary.size_bytes

    def _drop(self, path: str) -> None:
        if kept := self._kept.pop(path, None):
            self._bytes -= kept.size_bytes
            self._is_full = False


@lru_cache(MAX_CHECKOUTS)
def vocabularies_of(root: Path) -> Vocabularies:
    return Vocabularies()
