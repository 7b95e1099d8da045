"""A labelled set, and scratch repositories of the packages that it describes."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from benchmarks.drift.cases import BenchError
from benchmarks.drift.releases import Tree, commit_tree, download, init_repo, members, slug

Row = dict[str, Any]


@dataclass(frozen=True)
class LabelledSet:
    """A folder of JSON lines files: packages, memories, planted, queries and pairs."""

    folder: Path

    def rows(self, name: str, package: str | None = None) -> list[Row]:
        path = self.folder / f"{name}.jsonl"
        try:
            lines = path.read_text(encoding="utf-8").splitlines()
            rows = [json.loads(line) for line in lines if line.strip()]
        except ValueError as error:
            raise BenchError(f"{path}: bad row: {error}") from error
        return [row for row in rows if package in (None, row["package"])]


def labelled_tree(package: Row, cache: Path) -> Tree:
    """The files of the very archive that the labels were written for."""
    archive = download(package["registry"], package["package"], package["version"], cache)
    if hashlib.sha256(archive.read_bytes()).hexdigest() != package["sha256"]:
        raise BenchError(f"{archive} has another sha256; delete its folder and retry")
    tree = dict(members(archive))
    for path in map(PurePosixPath, tree):
        if path.is_absolute() or ".." in path.parts:
            raise BenchError(f"{archive.name}: unsafe path {path}")
    return tree


def build_repos(labelled: LabelledSet, parent: Path, cache: Path) -> dict[str, Path]:
    """A repository for each package, by the package's name."""
    repos = {}
    for package in labelled.rows("packages"):
        name = package["package"]
        repos[name] = parent / slug(name)
        init_repo(repos[name], name)
        commit_tree(repos[name], {}, labelled_tree(package, cache))
    return repos
