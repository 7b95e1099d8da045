"""Pair the lines of two releases by git's diff."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from benchmarks.drift.cases import Place
from benchmarks.drift.releases import git
from benchmarks.drift.sources import Release, defined, substantive

HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


class Diff:
    """Which old line is which new line, according to one algorithm of git's."""

    def __init__(self, repo: Path, algorithm: str, old: Release, new: Release) -> None:
        self.old, self.new = old, new
        self.target = {path: path for path in old.files if path in new.files}
        self.lines: dict[str, dict[int, int]] = defaultdict(dict)
        self.origin: dict[tuple[str, int], tuple[str, int]] = {}
        edited = set()
        for row in git(repo, "diff", "--name-status", "-M", "-l0", "HEAD~", "HEAD").splitlines():
            status, *paths = row.split("\t")
            if status[0] in "MR" and paths[0] in old.files:
                self.target[paths[0]] = paths[-1]
                edited.add(paths[0])
        for path, target in self.target.items():
            options = [
                "-w",
                "-U0",
                f"--diff-algorithm={algorithm}",
                f"HEAD~:{path}",
                f"HEAD:{target}",
            ]
            patch = git(repo, "diff", *options) if path in edited else ""
            gone: set[int] = set()
            added: set[int] = set()
            for hunk in filter(None, map(HUNK.match, patch.split("\n"))):
                a, a_count, b, b_count = map(int, hunk.groups("1"))
                gone.update(range(a, a + a_count))
                added.update(range(b, b + b_count))
            before = [n for n in range(1, len(old.files[path].lines)) if n not in gone]
            after = [n for n in range(1, len(new.files[target].lines)) if n not in added]
            for a, b in zip(before, after, strict=True):
                self.lines[path][a] = b
                self.origin[target, b] = path, a

    @cached_property
    def added(self) -> set[str]:
        """The added lines, and the definitions that they open."""
        found = set()
        for path, file in self.new.files.items():
            for n in file.filled:
                if (path, n) not in self.origin:
                    found |= {file.keys[n], defined(file.lines[n])}
        return found

    def sources(self, place: Place) -> list[tuple[str, int] | None]:
        """Where each non-blank line of a new place came from; None if it was added."""
        numbers = self.new.files[place.path].numbers(place.start, place.end)
        return [self.origin.get((place.path, n)) for n in numbers]

    def region(self, cite: Place) -> Place | None:
        """What lies between the nearest surviving substantive lines around the citation."""
        if cite.path not in self.target:
            return None
        file, kept = self.old.files[cite.path], self.lines[cite.path]
        target = self.new.files[self.target[cite.path]]

        def anchors(numbers: range) -> Iterator[int]:
            return (kept[n] for n in numbers if n in kept and substantive(file.lines[n]))

        start = next(anchors(range(cite.start - 1, 0, -1)), 0) + 1
        end = next(anchors(range(cite.end + 1, len(file.lines))), len(target.lines)) - 1
        return Place(target.path, start, end) if start <= end else None
