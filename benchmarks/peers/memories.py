"""A memory as every contender is given it, and finding memories in an answer of any shape."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from benchmarks.drift.cases import Place


class Memory(NamedTuple):
    subject: str
    fact: str
    places: tuple[Place, ...]
    reason: str

    @property
    def text(self) -> str:
        """For those that take one text."""
        return f"{self.subject}: {self.fact} {self.reason}"


class Finder:
    def __init__(self, memories: Iterable[Memory]) -> None:
        self._memories = {_letters(memory.fact): memory for memory in memories}

    def found_in(self, answer: str) -> list[Memory]:
        """In the answer's order."""
        letters = _letters(answer)
        starts = ((letters.find(key), key) for key in self._memories)
        return [self._memories[key] for start, key in sorted(starts) if start >= 0]


def words_of(text: str) -> set[str]:
    return set(re.findall(r"[a-z]+", text.lower()))


def _letters(text: str) -> str:
    """What is the same in plain text, in Markdown and in JSON."""
    return re.sub(r"\\u[0-9a-f]{4}|[^A-Za-z0-9]", "", text)
