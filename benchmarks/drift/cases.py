"""A case: a citation of an old release, and what became of it in a newer one."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

VALID = ("intact", "moved")
STALE = ("changed", "missing")
CLASSES = (*VALID, *STALE, "hard-negative", "reformatted")


class BenchError(Exception):
    """The benchmark could not run; this is not a verdict on the verifier."""


class Pair(NamedTuple):
    registry: str  # "pypi" or "npm"
    package: str
    old: str
    new: str


class Place(NamedTuple):
    path: str
    start: int
    end: int

    def __str__(self) -> str:
        return f"{self.path}:{self.start}" + (f"-{self.end}" if self.end != self.start else "")

    @classmethod
    def parse(cls, text: str) -> Place:
        path, _, span = text.rpartition(":")
        start, _, end = span.partition("-")
        return cls(path, int(start), int(end or start))

    def overlaps(self, other: Place) -> bool:
        return self.path == other.path and self.start <= other.end and other.start <= self.end


@dataclass(frozen=True)
class Case:
    id: str
    pair: Pair
    cite: Place
    truth: str  # one of CLASSES
    now: Place | None  # exact if intact or moved; the region if changed or reformatted


class Answer(NamedTuple):
    status: str
    place: Place | None = None


UNREPORTED = Answer("unreported")


def load_cases(path: Path) -> list[Case]:
    cases = []
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        try:
            row = json.loads(line)
            if row["truth"] not in CLASSES:
                raise ValueError(f"unknown truth {row['truth']!r}")
            pair = Pair(row["registry"], row["package"], row["old"], row["new"])
            now = Place.parse(row["now"]) if row.get("now") else None
            cases.append(Case(row["id"], pair, Place.parse(row["cite"]), row["truth"], now))
        except (ValueError, KeyError, TypeError) as error:
            raise BenchError(f"{path}:{number}: bad case: {error!r}") from error
    return cases
