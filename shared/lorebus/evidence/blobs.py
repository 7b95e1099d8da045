"""Compare working files with a commit's, without reading git's index, which grows with the tree."""

import hashlib
import os
from collections import Counter
from pathlib import Path

from lorebus.evidence.anchoring import is_plain_path
from lorebus.evidence.checkout import Checkout
from lorebus.evidence.git import OFFLINE, ask_git, ask_git_once
from lorebus.evidence.refs import COMMIT

# After this many questions about one commit, listing all its files at once is cheaper.
QUESTIONS_BEFORE_LISTING = 16
MAX_HASHED_BYTES = 8 * 2**20
# Some 2,000 files. To list so few costs little more than to ask for one, and the list is kept.
SMALL_INDEX_BYTES = 200_000

_FOLDER = "folder"
_LIST = ("--literal-pathspecs", "ls-tree", "-z", "-t")


class Blobs:
    def __init__(self, checkout: Checkout, *, may_keep: bool) -> None:
        self._root = checkout.root
        self._keeps_listings = may_keep and _is_small(checkout)
        self._questions: Counter[str] = Counter()
        self._listings: dict[str, dict[str, str]] = {}
        self._matches: dict[tuple[str, str], bool] = {}

    def match(self, commit: str, paths: tuple[str, ...]) -> bool:
        if not all(map(is_plain_path, paths)):
            return False
        if new := [path for path in paths if (commit, path) not in self._matches]:
            committed = self._committed(commit, new)
            for path in new:
                self._matches[commit, path] = self._is_same(path, committed.get(path))
        return all(self._matches[commit, path] for path in paths)

    def _committed(self, commit: str, paths: list[str]) -> dict[str, str]:
        self._questions[commit] += 1
        if self._questions[commit] <= QUESTIONS_BEFORE_LISTING:
            if self._keeps_listings and (listing := self._kept_listing(commit)):
                return _parsed(_rows_of(paths, listing))
            return _parsed(ask_git(self._root, *_LIST, commit, "--", *paths))
        if commit not in self._listings:
            self._listings[commit] = _parsed(ask_git(self._root, *_LIST, "-r", commit))
        return self._listings[commit]

    def _kept_listing(self, commit: str) -> str | None:
        is_id = COMMIT.fullmatch(commit)
        return ask_git_once(self._root, *OFFLINE, *_LIST, "-r", commit) if is_id else None

    def _is_same(self, path: str, blob: str | None) -> bool:
        file = self._root / path
        try:
            if blob is None:
                return not os.path.lexists(file)
            if blob == _FOLDER or not file.is_file():
                return blob == _FOLDER and file.is_dir()
            if file.stat().st_size <= MAX_HASHED_BYTES and _blob_id(file, len(blob)) == blob:
                return True
        except OSError:
            return False
        # Line endings and filters make a clean file differ from its blob. Git knows how.
        return ask_git(self._root, "hash-object", "--", path) == blob


def _is_small(checkout: Checkout) -> bool:
    """The index of a sparse checkout may be small however many files a commit has."""
    try:
        is_sparse = (checkout.git_dir / "info" / "sparse-checkout").exists()
        return not is_sparse and (checkout.git_dir / "index").stat().st_size <= SMALL_INDEX_BYTES
    except OSError:
        return False


def _rows_of(paths: list[str], listing: str) -> str:
    endings = tuple(f"\t{path}" for path in paths)
    return "\0".join([row for row in listing.split("\0") if row.endswith(endings)])


def _parsed(listing: str | None) -> dict[str, str]:
    entries = (entry.partition("\t") for entry in (listing or "").split("\0") if entry)
    return {path: info.split()[2] if " blob " in info else _FOLDER for info, _, path in entries}


def _blob_id(file: Path, digits: int) -> str:
    data = file.read_bytes()
    algorithm = "sha1" if digits == 40 else "sha256"
    return hashlib.new(
        algorithm, b"blob %d\0%b" % (len(data), data), usedforsecurity=False
    ).hexdigest()
