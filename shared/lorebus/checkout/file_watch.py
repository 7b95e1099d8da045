"""Notice cheaply when files that memories follow have changed: an edit, a pull, a branch switch.

While nothing has changed, asking costs one `stat` for each watched path, and runs no git.
"""

import os
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lorebus.base.files import keep, kept
from lorebus.base.version import build
from lorebus.checkout.anchors.disk import Version, version_of
from lorebus.checkout.history import History

MAX_KEPT_RECORDS = 16


class _Seen(msgspec.Struct, frozen=True, kw_only=True):
    build: str = ""
    # By path, what `stat` gave before it was last read.
    versions: dict[str, int] = {}
    # The files that were listed, and git's index at that time.
    listed: list[str] = []
    index: str = ""
    # HEAD and the default branch, if a commit or a push may give something to publish.
    tips: str | None = None


class FileWatch:
    """Remembers in `record` how one checkout's files stood. Its methods read files.

    A new file shows in a watched folder, or in what `list_files` gives once git's index changes.
    """

    def __init__(self, record: Path, history: History, list_files: Callable[[], list[str]]) -> None:
        self._record, self._history, self._list_files = record, history, list_files
        self._before = _Seen()

    def has_changed(self, also: Iterable[str] = ()) -> bool:
        """Whether the files must be read again. `also` are paths at which a new one may be."""
        seen = self._seen
        if seen.build != str(build()) or seen.tips not in (None, self._tips()):
            return True
        unknown = [path for path in also if path not in seen.versions]
        if any(self._versions(unknown)) or self._versions(seen.versions) != [
            *seen.versions.values()
        ]:
            return True
        if (index := self._index()) != seen.index:
            if self._list_files() != seen.listed:
                return True
            keep(self._record, replace(seen, index=index))
        return False

    def begin(self, paths: Iterable[str]) -> None:
        """Note how the files stand before they are read, so that no later edit is missed."""
        index, listed = self._index(), self._list_files()
        watched = [*listed, *paths]
        versions = dict(zip(watched, self._versions(watched), strict=True))
        self._before = _Seen(
            build=str(build()), versions=versions, listed=listed, index=index, tips=self._tips()
        )

    def finish(self, read: Iterable[str], *, awaits_commit: bool) -> None:
        """Note that all is taken in. A file that `begin` did not know is read once more."""
        before = self._before
        versions = dict.fromkeys(read, 0) | before.versions
        self._seen = replace(before, versions=versions, tips=before.tips if awaits_commit else None)
        keep(self._record, self._seen)

    @cached_property
    def _seen(self) -> _Seen:
        return _read(self._record, version_of(self._record))

    def _tips(self) -> str:
        return f"{self._history.head} {self._history.default_tip}"

    def _index(self) -> str:
        return str(version_of(self._history.checkout.git_dir / "index"))

    def _versions(self, paths: Iterable[str]) -> list[int]:
        """Return a number for each file that any edit changes, or 0. There may be thousands."""
        versions = []
        root = os.open(self._history.checkout.root, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for path in paths:
                try:
                    status = os.lstat(path, dir_fd=root)
                    versions.append(hash((status.st_ino, status.st_size, status.st_ctime_ns)))
                except (OSError, ValueError):
                    versions.append(0)
        finally:
            os.close(root)
        return versions


@lru_cache(MAX_KEPT_RECORDS)
def _read(record: Path, version: Version | None) -> _Seen:
    return kept(record, _Seen) or _Seen()
