"""Which numbered documents cite or cover a file."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from lorebus.meaning.globs import covers

_FILE_NAME = re.compile(r"[\w.@+/-]+")


class PlaceIndex:
    def __init__(self) -> None:
        self._citing: defaultdict[str, list[int]] = defaultdict(list)
        self._below: defaultdict[str, list[int]] = defaultdict(list)
        self._by_name: defaultdict[str, set[str]] = defaultdict(set)
        self._by_glob: defaultdict[str, list[int]] = defaultdict(list)

    def add(self, document: int, cited: Iterable[str], globs: Iterable[str]) -> None:
        for path in cited:
            self._citing[path].append(document)
            self._by_name[path.rpartition("/")[2]].add(path)
            for folder in _folders(path):
                self._below[folder].append(document)
        for glob in globs:
            self._by_glob[glob].append(document)

    def paths(self) -> list[str]:
        return list(self._citing)

    def named_in(self, text: str) -> list[int]:
        """Those that cite a file whose path ends as one in the text does, or the reverse."""
        found = []
        for name in {each.rstrip(".") for each in _FILE_NAME.findall(text.replace("\\", "/"))}:
            for path in self._by_name.get(name.rpartition("/")[2], ()):
                if f"/{path}".endswith(f"/{name}") or name.endswith(f"/{path}"):
                    found += self._citing[path]
        return found

    def citing(self, path: str) -> list[int]:
        """Those that cite the file, or something in the folder."""
        return self._citing.get(path, []) + self._below.get(path, [])

    def covering(self, path: str) -> list[int]:
        """Those that cite a folder around it, or have a glob that matches it."""
        groups = [self._citing.get(folder, []) for folder in _folders(path)]
        groups += [documents for glob, documents in self._by_glob.items() if covers(glob, path)]
        return [document for group in groups for document in group]


def _folders(path: str) -> Iterator[str]:
    """Up to the root, which is the empty path."""
    while path:
        path = path.rpartition("/")[0]
        yield path
