"""Draw citations of the kinds that agents make."""

from __future__ import annotations

import random
import re
from collections import defaultdict
from collections.abc import Iterator

from benchmarks.drift.cases import Place
from benchmarks.drift.diffs import Diff
from benchmarks.drift.sources import (
    CODE,
    COMMENT,
    CONSTANT,
    DEFINITION,
    TEXT,
    Release,
    Source,
    substantive,
)

CANDIDATES_PER_PAIR = 2500


NEVER_CITED = re.compile(r"(?i)(change(log|s)|history|licen[cs]e)\.md$|_emoji_codes|_cell_widths")
TESTS = re.compile(r"(^|/)(tests?|examples|benchmark)/")


def starts(release: Release, rng: random.Random) -> Iterator[tuple[Source, int, str]]:
    """The lines where a citation may start, with their kind; tests and prose are thinned out."""
    for path, file in release.files.items():
        if not path.endswith(CODE + TEXT) or NEVER_CITED.search(path):
            continue
        odds = 0.1 if TESTS.search(path) else 0.25 if path.endswith(".md") else 1.0
        for n in file.filled:
            line = file.lines[n]
            comment = path.endswith(CODE) and COMMENT.match(line)
            if substantive(line) and not comment and len(line) < 300 and rng.random() < odds:
                kind = "constant" if CONSTANT.match(line) else "block"
                yield file, n, "definition" if DEFINITION.match(line) else kind


def block(file: Source, start: int, length: int) -> Place:
    """Up to so many lines, stopping where the enclosing block does."""
    end, depth = start, len(file.lines[start]) - len(file.lines[start].lstrip())
    for n in file.numbers(start + 1, start + length - 1):
        if file.path.endswith(CODE) and file.lines[n][:depth].strip():
            break
        end = n
    return Place(file.path, start, end)


def candidates(release: Release, rng: random.Random) -> dict[Place, str]:
    """Citations as agents make them: definition lines, constants and blocks of 2-15 lines."""
    pools = defaultdict(list)
    for file, start, kind in starts(release, rng):
        pools[kind].append((file, start))
    found: dict[Place, str] = {}
    for kind in rng.choices(
        ("definition", "constant", "block"), (25, 15, 60), k=CANDIDATES_PER_PAIR
    ):
        if pool := pools["definition" if kind == "block" and rng.random() < 0.4 else kind]:
            cite = block(*rng.choice(pool), rng.randint(2, 15) if kind == "block" else 1)
            if kind != "block" or cite.end > cite.start:
                found.setdefault(cite, kind)
    return found


def suspects(diff: Diff, rng: random.Random) -> dict[Place, str]:
    """Chance gives too few hard negatives, so look for repeated text that lost a line."""
    found: dict[Place, str] = {}
    lines = list(starts(diff.old, rng))
    rng.shuffle(lines)
    for file, start, kind in lines:
        for length in (rng.randint(5, 15), rng.randint(2, 4), 1):
            cite = block(file, start, length)
            numbers = file.numbers(start, cite.end)
            if (kind == "block" and cite.end == start) or all(
                n in diff.lines[file.path] for n in numbers
            ):
                continue
            if diff.new.copies([file.keys[n] for n in numbers]) and not any(
                map(cite.overlaps, found)
            ):
                found[cite] = kind if cite.end == start else "block"
    return found
