"""Compare working files with a commit's, without reading git's index, which grows with the tree."""

import hashlib
import os
from collections import Counter
from pathlib import Path

from lorebus.evidence.anchoring import is_plain_path
from lorebus.evidence.git import ask_git

# After this many questions about one commit, listing all its files at once is cheaper.
QUESTIONS_BEFORE_LISTING = 16
MAX_HASHED_BYTES = 8 * 2**20

_FOLDER = "folder"


class Blobs:
    def __init__(self, root: Path) -> None:
        self._root = root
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
            return self._list("-t", commit, "--", *paths)
        if commit not in self._listings:
            self._listings[commit] = self._list("-r", "-t", commit)
        return self._listings[commit]

    def _list(self, *args: str) -> dict[str, str]:
        listed = ask_git(self._root, "--literal-pathspecs", "ls-tree", "-z", *args) or ""
        entries = (entry.partition("\t") for entry in listed.split("\0") if entry)
        return {path: info.split()[2] if " blob " in info else _FOLDER for info, _, path in entries}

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


def _blob_id(file: Path, digits: int) -> str:
    data = file.read_bytes()
    algorithm = "sha1" if digits == 40 else "sha256"
    return hashlib.new(
        algorithm, b"blob %d\0%b" % (len(data), data), usedforsecurity=False
    ).hexdigest()
