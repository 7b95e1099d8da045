"""Tell an edited rule from one that was deleted while another was added."""

import re
from collections.abc import Sequence
from typing import NamedTuple

# The share of words that an edit leaves, if the rule has also changed places.
MIN_LIKENESS = 0.5
MAX_COMPARISONS = 250_000


class Line(NamedTuple):
    fact: str
    # The id of the nearest rule above it that is still as it was.
    follows: str | None


def paired(old: Sequence[Line], new: Sequence[Line]) -> dict[int, int]:
    """For each old rule that was edited, the new one, by their positions in these lists."""
    old = old[: MAX_COMPARISONS // max(len(new), 1)]
    old_words, new_words = list(map(_words, old)), list(map(_words, new))
    candidates = []
    for i, before in enumerate(old):
        for j, after in enumerate(new):
            sizes = len(old_words[i]) + len(new_words[j])
            likeness = 2 * len(old_words[i] & new_words[j]) / max(sizes, 1)
            is_in_place = before.follows == after.follows
            if is_in_place or likeness >= MIN_LIKENESS:
                candidates.append((-likeness, not is_in_place, i, j))
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for *_, i, j in sorted(candidates):
        if i not in pairs and j not in taken:
            pairs[i] = j
            taken.add(j)
    return pairs


def _words(line: Line) -> set[str]:
    return set(re.findall(r"\w+", line.fact.lower()))
