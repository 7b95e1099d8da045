"""What a long-lived process keeps of a checkout, so that a search reads only a few of its files.

Each capture looks for twins in every file of its language. The catalogue has the list of files and
the vocabulary of each. Invariants:

* Nothing in it is used before it is known to be current. Where the tree is watched, that takes one
  system call. Elsewhere git lists the files, and each one's inode, size and times are compared.
* A file with no current vocabulary is a candidate in every search.
* Vocabularies are made in the background, and no search waits for them.
"""

import os
import threading
import time
from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import copy_context
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from lorebus.checkout.anchors import disk
from lorebus.checkout.anchors.disk import Disk, NoData, version_of
from lorebus.checkout.anchors.syntax import syntax_of
from lorebus.checkout.anchors.tree import MAX_ANALYSED_BYTES, Listing, words_in
from lorebus.checkout.anchors.vocabularies import Vocabularies, bloom_filter
from lorebus.errors import LorebusError

if TYPE_CHECKING:
    from lorebus.checkout.anchors.tree_watch import TreeWatch

MAX_CHECKOUTS = 4
MAX_BYTES_A_CHECKOUT = 32 * 2**20
# Filling costs several searches, which a short command would never win back.
OPERATIONS_BEFORE_FILLING = 2
# It has the images and archives too, so it is read only once a file of it is cited.
UNKNOWN_FAMILY = "other"

# Asks git for the files; None if it failed.
Lister = Callable[[], Listing | None]

_lives_long = threading.Event()


def fill_catalogues_early() -> None:
    """Say that this process will search again, so that its first search is its only slow one."""
    _lives_long.set()


class _Family:
    """The files of one language."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.vocabularies, self.unread = Vocabularies(), set(paths)
        # The hash of the version that each vocabulary was made from.
        self.versions: dict[str, int] = {}

    def drop(self, path: str, *, is_listed: bool) -> None:
        self.vocabularies.drop(path)
        self.versions.pop(path, None)
        (self.unread.add if is_listed else self.unread.discard)(path)

    def drop_changed(self, root: Path, check: Callable[[], None]) -> None:
        for path, version in list(self.versions.items()):
            check()
            if hash(version_of(f"{root}/{path}")) != version:
                self.drop(path, is_listed=True)


class Catalogue:
    """Safe to use from several threads."""

    def __init__(self, root: Path) -> None:
        self._root, self._lock = root, threading.RLock()
        self._listing = Listing([])
        self._families: dict[str, _Family] = {}
        self._watch: TreeWatch | None = None
        self._searches = 0
        self._filler: threading.Thread | None = None

    def listing(self, list_files: Lister) -> Listing | None:
        """Return the files as they are now; None if git could not list them."""
        with self._lock:
            watch, self._watch = self._watch, None  # Until its news has been taken in.
            if watch and self._follow(watch):
                self._watch = watch
            elif listing := list_files():
                self._replace(listing)
            else:
                return None
            return self._listing

    def begin_search(self, family: str, list_files: Lister, check: Callable[[], None]) -> None:
        """Update a language's vocabularies. Call it once an operation, after `listing`."""
        with self._lock:
            self._searches += 1
            self._add(family, check)
            if not self._watch:
                self._families[family].drop_changed(self._root, check)
            if _lives_long.is_set() or self._searches > OPERATIONS_BEFORE_FILLING:
                self._start_filling(list_files)

    def expect_searches(self, list_files: Lister) -> None:
        """Start on the vocabularies of all known languages, before any search needs them."""
        with self._lock:
            if listing := self.listing(list_files):
                for family in listing.by_family(lambda: None).keys() - {UNKNOWN_FAMILY}:
                    self._add(family, lambda: None)
                self._start_filling(list_files)

    def may_have(self, family: str, words: Sequence[bytes], spare: int) -> list[str]:
        """List, in order, the files that may have all these words, but for at most `spare`."""
        with self._lock:
            kept = self._families[family]
            return sorted(kept.unread | kept.vocabularies.may_have(words, spare))

    def fill(self, list_files: Lister) -> None:
        """Start to watch the tree, and make the vocabularies that are missing."""
        if not self._watch:
            self._start_watching(list_files)
        files = Disk(os.fspath(self._root))
        with self._lock:
            unread = [(each, sorted(each.unread)) for each in self._families.values()]
        for family, paths in unread:
            for path in paths:
                if not self._read(files, family, path):
                    return

    def _add(self, family: str, check: Callable[[], None]) -> None:
        if family not in self._families:
            self._families[family] = _Family(self._listing.by_family(check).get(family, ()))

    def _start_filling(self, list_files: Lister) -> None:
        if not (self._filler and self._filler.is_alive()):
            work = (self._fill_soon, list_files)
            self._filler = threading.Thread(target=copy_context().run, args=work, daemon=True)
            self._filler.start()

    def _fill_soon(self, list_files: Lister) -> None:
        """Wait until the search is over, and the files that were just written have settled."""
        time.sleep(disk.SETTLED_AFTER_NS / 10**9)
        with suppress(LorebusError, OSError):  # The checkout may be gone.
            self.fill(list_files)

    def _read(self, files: Disk, family: _Family, path: str) -> bool:
        """Make a file's vocabulary, and return whether there is room for more."""
        if (version := files.version(path)) is None:
            return True
        data = files.read(path, MAX_ANALYSED_BYTES)
        if isinstance(data, NoData) and data is not NoData.TOO_LARGE:
            return True
        bits = bloom_filter(words_in(data))
        with self._lock:
            kept_bytes = sum(each.vocabularies.size_bytes for each in self._families.values())
            if kept_bytes + len(bits) > MAX_BYTES_A_CHECKOUT:
                return False
            # The news of an edit since it was read may have been taken already.
            if path in family.unread and version_of(f"{self._root}/{path}") == version:
                family.vocabularies.keep(path, bits)
                family.versions[path] = hash(version)
                family.unread.remove(path)
        return True

    def _start_watching(self, list_files: Lister) -> None:
        from lorebus.checkout.anchors.inotify import CannotWatch
        from lorebus.checkout.anchors.tree_watch import TreeWatch

        with suppress(CannotWatch, OSError):
            watch = TreeWatch(self._root, self._listing.paths)
            with self._lock:
                # From now on it tells of each change, so one more look finds the earlier ones.
                if (listing := self.listing(list_files)) and watch.covers(listing.paths):
                    for family in self._families.values():
                        family.drop_changed(self._root, lambda: None)
                    self._watch = watch

    def _follow(self, watch: "TreeWatch") -> bool:
        """Apply what has changed, and return whether that is all."""
        if (changes := watch.changes()) is None:
            return False
        for path in filter(self._has, changes.written):
            self._drop(path, is_listed=True)
        unsure = {path for path in changes.written if self._has(path) != self._exists(path)}
        if not (unsure := unsure | changes.tracked):
            return True
        if (listed := watch.listed(unsure)) is None:
            return False
        paths = list(self._listing.paths)
        for path in (each for each in unsure if self._has(each) != (each in listed)):
            at = bisect_left(paths, path)
            paths[at : at + (path not in listed)] = [path] if path in listed else []
            self._drop(path, is_listed=path in listed)
        self._listing = Listing(paths)
        return watch.covers(listed)

    def _replace(self, listing: Listing) -> None:
        if listing.paths == self._listing.paths:
            return
        if self._families:
            now = set(listing.paths)
            for path in now.symmetric_difference(self._listing.paths):
                self._drop(path, is_listed=path in now)
        self._listing = listing

    def _drop(self, path: str, *, is_listed: bool) -> None:
        if family := self._families.get(syntax_of(path).family):
            family.drop(path, is_listed=is_listed)

    def _has(self, path: str) -> bool:
        at = bisect_left(self._listing.paths, path)
        return self._listing.paths[at : at + 1] == [path]

    def _exists(self, path: str) -> bool:
        return os.path.lexists(f"{self._root}/{path}")


@lru_cache(MAX_CHECKOUTS)
def catalogue_of(root: Path) -> Catalogue:
    return Catalogue(root)
