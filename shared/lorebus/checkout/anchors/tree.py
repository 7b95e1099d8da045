"""Read access to one state of a repository, its lookups, and the time that searches may take."""

import re
import time
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate, islice
from pathlib import Path
from zlib import crc32

from lorebus.checkout.anchors.disk import MAX_FILE_BYTES, NoData
from lorebus.checkout.anchors.source import Source, decode, grouped
from lorebus.checkout.anchors.syntax import stem_of, syntax_of
from lorebus.checkout.anchors.tokens import only_word_bytes, short_hashes
from lorebus.checkout.git import GIT_TIMEOUT_SECONDS, GitTimedOut, run_git
from lorebus.domain.anchor import Origin
from lorebus.domain.citation import Place
from lorebus.limits import MAX_CITED_LINES

# A larger file is not searched, and only the part around a citation is analysed.
MAX_ANALYSED_BYTES = 2 * 2**20
EXCERPT_MARGIN_LINES = 1_000
MAX_CACHED_BYTES = 64 * 2**20
MAX_CACHED_SOURCE_CHARS = 8 * 2**20
# An index costs about as much as so many scans, and far more memory.
SCANS_BEFORE_INDEX = 60
MAX_NAMESAKES = 12


class File:
    __slots__ = ("checksum", "data")

    def __init__(self, data: bytes) -> None:
        self.data, self.checksum = data, crc32(data)

    @property
    def stamp(self) -> str:
        """Names these bytes. It would give away short secrets, so it stays on this machine."""
        return f"{self.checksum}:{len(self.data)}"


class Listing:
    """The paths of a tree, in order, and their groups. `check` may cut a grouping short."""

    def __init__(self, paths: list[str]) -> None:
        self.paths = paths
        self._groups: dict[str, dict[str, list[str]]] = {}

    def by_family(self, check: Callable[[], None]) -> dict[str, list[str]]:
        return self._grouped("family", lambda path: syntax_of(path).family, check)

    def by_name(self, check: Callable[[], None]) -> dict[str, list[str]]:
        return self._grouped("name", lambda path: path.rpartition("/")[2], check)

    def with_stem(self, stem: str) -> Iterator[str]:
        """Yield the files of one name, whatever their ending. That is quicker than grouping all."""
        text = self._joined
        for found in re.finditer(rf"/{re.escape(stem)}(?:\.[^./\0]*)?(?=\0)", text):
            if stem_of(path := text[text.rindex("\0", 0, found.end()) + 2 : found.end()]) == stem:
                yield path

    @cached_property
    def _joined(self) -> str:
        return "\0/" + "\0/".join(self.paths) + "\0"

    def _grouped(
        self, name: str, key: Callable[[str], str], check: Callable[[], None]
    ) -> dict[str, list[str]]:
        def checked_key(path: str) -> str:
            check()
            return key(path)

        if name not in self._groups:
            self._groups[name] = grouped(self.paths, checked_key)
        return self._groups[name]


class Tree(ABC):
    """The files of a working tree or of a commit.

    An instance serves one operation: it caches what it reads, and never looks again.
    """

    def __init__(self, root: Path, budget: "SearchBudget", memo: Path | None) -> None:
        self.root, self.budget, self.memo = root, budget, memo
        # What the modules for whole files and folders have worked out so far.
        self.sketches: dict[tuple[str, bool], Sequence[int]] = {}
        self.origins: dict[str, Origin] = {}
        self.folders_by_name: dict[int, set[str]] = {}
        # Then a search that found nothing has shown nothing.
        self.listing_failed = False
        self._files: dict[str, File | NoData] = {}
        self._sources: dict[str, Source | None] = {}
        self._searchable: dict[str, bytes] = {}
        self._indexes: dict[str, dict[bytes, list[str]]] = {}
        self._scans: Counter[str] = Counter()
        self._file_bytes = self._cached_bytes = self._cached_chars = 0

    @abstractmethod
    def exists(self, path: str) -> bool:
        """Whether there is such a file or folder."""

    @abstractmethod
    def read(self, path: str, max_bytes: int) -> bytes | NoData: ...

    @abstractmethod
    def entries(self, folder: str) -> list[str] | None:
        """List a folder, perhaps with ignored names; None if it is no folder."""

    @abstractmethod
    def list_paths(self) -> list[str]:
        """List every file, in order."""

    def read_ahead(self, paths: Iterable[str]) -> None:  # noqa: B027
        """Prepare to read these files, where reading them together is cheaper."""

    def has_entry(self, path: str) -> bool:
        """Whether it exists, or is behind a link that leads nowhere or out of the repository."""
        return self.exists(path)

    def is_ignored(self, path: str) -> bool:
        return False

    def out_of_sight(self, path: str) -> str:
        """Say why an absent path may be in the repository after all; empty if it cannot."""
        return ""

    def is_partial(self) -> bool:
        """Whether code could have moved to a file that this checkout leaves out."""
        return False

    def is_large(self) -> bool:
        return False

    def stamp(self, path: str) -> str:
        """Return a text that changes when a remembered miss for this file should lapse."""
        return ""

    def likely_destinations(self, path: str) -> Iterator[list[str]]:
        """Yield batches of files to which code from this one may have gone, cheapest first."""
        return iter(())

    @cached_property
    def listing(self) -> Listing:
        return Listing(self.list_paths())

    @property
    def paths(self) -> list[str]:
        return self.listing.paths

    def may_mention(self, family: str, words: list[bytes], spare: int) -> Iterable[str]:
        """List a language's files, less any that surely lack more than `spare` of the words."""
        return self.listing.by_family(self.budget.check).get(family, [])

    def ending_with(self, suffix: str) -> Sequence[str]:
        named = self.listing.by_name(self.budget.check).get(suffix.rpartition("/")[2], ())
        return [path for path in named if path.endswith("/" + suffix) and self.has_entry(path)]

    def under(self, folder: str) -> Iterator[str]:
        prefix = "" if folder == "." else folder + "/"
        at = bisect_left(self.paths, prefix)
        while at < len(self.paths) and self.paths[at].startswith(prefix):
            yield self.paths[at]
            at += 1

    def names_under(self, folder: str) -> set[str]:
        """Return the names in a folder that are, or lead to, listed files."""
        skipped = 0 if folder == "." else len(folder) + 1
        return {path[skipped:].partition("/")[0] for path in self.under(folder)}

    def file(self, path: str) -> File | NoData:
        found = self._files.get(path)
        if found is None:
            data = self.read(path, MAX_FILE_BYTES)
            found = self._files[path] = data if isinstance(data, NoData) else File(data)
            self._count_cached(0 if isinstance(data, NoData) else len(data), keeping=path)
        return found

    def source(self, place: Place) -> Source | None:
        """Return a file's text, or of a huge one the part around the place; None if binary."""
        path = place.path
        if path in self._sources:
            return self._sources[path]
        source = self._read_source(place)
        if not (source and source.is_excerpt):
            size = len(source.text) if source else 0
            self._cached_chars += size
            if self._cached_chars > MAX_CACHED_SOURCE_CHARS:
                self._sources, self._cached_chars = {}, size
            self._sources[path] = source
        return source

    def lines_with(self, path: str, wanted: str, most: int) -> list[int]:
        """Return the numbers of the lines that hold a text; none if there are more than `most`."""
        file = self.file(path)
        text = "" if isinstance(file, NoData) else decode(file.data) or ""
        if not (wanted and 0 < text.count(wanted) <= most):
            return []
        return list(accumulate((part.count("\n") for part in text.split(wanted)[:-1]), initial=1))[
            1:
        ]

    def candidate(self, path: str) -> Source | None:
        """Return the text of a file that a search tries.

        Analysed, it takes dozens of times its size, so it is kept only once there are many
        searches, as in an import.
        """
        if path in self._sources or self._scans.total() > SCANS_BEFORE_INDEX:
            return self.source(Place(path))
        return self._read_source(Place(path))

    def mentioning(self, words: list[str], like: str, *, spare: int = 0) -> Iterator[str]:
        """Yield the files of `like`'s language or name that lack at most `spare` of the words."""
        family = syntax_of(like).family
        self._scans[family] += 1
        seen, wanted = {like}, [word.encode() for word in words]
        akin: Iterable[str]
        if words and self._scans[family] > SCANS_BEFORE_INDEX and not self.budget.is_running:
            index = self._index(family)
            rarest = sorted((index.get(word.encode(), []) for word in words), key=len)[: spare + 1]
            akin = (path for paths in rarest for path in paths)
        else:
            akin = self.may_mention(family, wanted, spare)
        namesakes = islice(self.listing.with_stem(stem_of(like)), MAX_NAMESAKES)
        for paths in (namesakes, akin):
            for path in paths:
                if path not in seen and self.has_words(path, wanted, spare):
                    yield path
                seen.add(path)

    def has_words(self, path: str, words: list[bytes], spare: int = 0) -> bool:
        self.budget.check()
        text = self._words_of(path)
        for word in words:
            spare -= word not in text
            if spare < 0:
                return False
        return True

    def has_half_of(self, path: str, word_hashes: Sequence[int]) -> bool:
        self.budget.check()
        if not word_hashes:
            return True
        found = short_hashes(set(self._words_of(path).split())).intersection(word_hashes)
        return 2 * len(found) >= len(set(word_hashes))

    def _read_source(self, place: Place) -> Source | None:
        file = self.file(place.path)
        if isinstance(file, NoData) or (text := decode(file.data)) is None:
            return None
        if len(text) > MAX_ANALYSED_BYTES:
            return _excerpt(text, place)
        return Source(place.path, text, syntax_of(place.path))

    def _words_of(self, path: str) -> bytes:
        text = self._searchable.get(path)
        if text is None:
            text = words_in(self.read(path, MAX_ANALYSED_BYTES))
            if self._cached_bytes < MAX_CACHED_BYTES:
                self._searchable[path] = text
                self._cached_bytes += len(text)
        return text

    def _count_cached(self, size: int, *, keeping: str) -> None:
        self._file_bytes += size
        if self._file_bytes > MAX_CACHED_BYTES:
            self._files, self._file_bytes = {keeping: self._files[keeping]}, size
            # A source must be of the very bytes that `file` gives.
            self._sources, self._cached_chars = {}, 0

    def _index(self, family: str) -> dict[bytes, list[str]]:
        if family not in self._indexes:
            index = defaultdict(list)
            for path in self.listing.by_family(self.budget.check).get(family, ()):
                for word in set(self._words_of(path).split()):
                    index[word].append(path)
            self._indexes[family] = dict(index)
        return self._indexes[family]


class OutOfTime(Exception):
    """The budget is spent. It never leaves this package."""


class SearchBudget:
    """The time that one operation may spend on searching the whole tree.

    The clock runs only inside `spending`, so that capture and plain reads are never cut.
    """

    def __init__(self, seconds: float | None) -> None:
        self.seconds = self.seconds_left = seconds
        self._deadline: float | None = None

    @contextmanager
    def spending(self) -> Iterator[None]:
        if self.seconds_left is not None:
            self._deadline = time.monotonic() + self.seconds_left
        try:
            yield
        finally:
            if self._deadline is not None:
                self.seconds_left = max(0.0, self._deadline - time.monotonic())
            self._deadline = None

    @property
    def is_running(self) -> bool:
        return self._deadline is not None

    def check(self) -> None:
        if self._deadline is not None and time.monotonic() >= self._deadline:
            raise OutOfTime

    def git(self, folder: Path, *args: str) -> bytes | None:
        """Run git within the time left. Return its output, or None if it failed."""
        self.check()
        seconds = GIT_TIMEOUT_SECONDS
        if self._deadline is not None:
            seconds = min(seconds, self._deadline - time.monotonic())
        try:
            done = run_git(folder, *args, timeout_seconds=seconds)
        except GitTimedOut:
            if self._deadline is None:
                raise
            raise OutOfTime from None
        return done.stdout if done.returncode == 0 else None


def paths_in(output: bytes | None) -> list[str]:
    """Split a NUL-separated list, less paths that are not UTF-8, which no event could hold."""
    paths = (output or b"").decode(errors="replace").split("\0")
    return [path for path in paths if path and "\ufffd" not in path]


def words_in(data: bytes | NoData) -> bytes:
    """Return every word of a file at least once, in any order, with spaces between."""
    if isinstance(data, NoData):
        return b""
    return only_word_bytes(data if data.isascii() else (decode(data) or "").encode())


def _excerpt(text: str, place: Place) -> Source:
    # Split no further than needed: the file may have millions of lines.
    start = place.start or 1
    end = min(max(start, place.end or start), start + MAX_CITED_LINES)
    lines = text.removesuffix("\n").split("\n", end + EXCERPT_MARGIN_LINES)
    lines = lines[: end + EXCERPT_MARGIN_LINES]
    skipped = max(0, min(start, len(lines)) - 1 - EXCERPT_MARGIN_LINES)
    excerpt = "\n".join(lines[skipped:]) + "\n"
    return Source(place.path, excerpt, syntax_of(place.path), skipped=skipped)
