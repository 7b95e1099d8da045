"""One repository of real packages, memories that cite it, and what there is to ask of them.

The memories are those of the recall benchmark, and facts from the packages' docstrings.
"""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmarks.drift.cases import Place
from benchmarks.drift.releases import Tree, release
from benchmarks.meaning.sets import LabelledSet, Row, labelled_tree
from benchmarks.peers.documented import documented
from benchmarks.peers.environments import DOWNLOADS
from benchmarks.peers.memories import Finder, Memory, words_of

MEMORIES = 1_000
RESULTS = 5
# Two docstrings with more than this share of their words in common say the same.
MAX_SHARED_WORDS = 0.5
SETS = {
    name: LabelledSet(Path(__file__).parents[1] / "meaning" / name)
    for name in ("dev", "fresh", "heldout")
}

_MORE_PACKAGES = {"werkzeug": "3.1.3", "jinja2": "3.1.4", "rich": "13.7.1", "urllib3": "2.2.3"}


@dataclass(frozen=True)
class Corpus:
    tree: Tree
    stored: list[Memory]
    new: list[Memory]
    # Each restates or contradicts a stored memory.
    near: list[Memory]
    queries: list[str]
    # Files that enough memories cite to fill an answer, and words that just so many hold.
    paths: list[str]
    words: list[str]

    @property
    def finder(self) -> Finder:
        return Finder([*self.stored, *self.new, *self.near])


@cache
def corpus() -> Corpus:
    rng, tree = random.Random(1), _tree()
    written = [memory_of(row, _folder(row)) for row in _rows("memories")]
    others = list(_distinct(_from_docstrings(tree, rng), written))
    missing = MEMORIES - len(written)
    stored = _shuffled([*written, *others[:missing]], rng)
    near = _shuffled(_neighbours(written), rng)
    queries = _shuffled([row["query"] for row in _rows("queries") if row["relevant"]], rng)
    paths, words = _shuffled(_paths(stored), rng), _shuffled(_words(stored), rng)
    return Corpus(tree, stored, others[missing:], near, queries, paths, words)


def memory_of(row: Row, folder: str = "") -> Memory:
    places = tuple(Place.parse(folder + citation) for citation in row["citations"])
    return Memory(row["subject"], row["fact"], places, row["reason"])


def _rows(name: str) -> list[Row]:
    return [row for labelled in SETS.values() for row in labelled.rows(name)]


def _folder(row: Row) -> str:
    return f"packages/{row['package']}/"


def _tree() -> Tree:
    trees = {row["package"]: labelled_tree(row, DOWNLOADS) for row in _rows("packages")}
    trees |= {name: release("pypi", name, at, DOWNLOADS) for name, at in _MORE_PACKAGES.items()}
    return {f"packages/{name}/{path}": trees[name][path] for name in trees for path in trees[name]}


def _from_docstrings(tree: Tree, rng: random.Random) -> list[Memory]:
    sources = [path for path in sorted(tree) if path.endswith(".py")]
    return _shuffled([each for path in sources for each in documented(path, tree[path], rng)], rng)


def _distinct(memories: Sequence[Memory], earlier: Sequence[Memory]) -> Iterator[Memory]:
    seen = [words_of(memory.fact) for memory in earlier]
    for memory in memories:
        words = words_of(memory.fact)
        if all(len(words & each) <= MAX_SHARED_WORDS * len(words | each) for each in seen):
            seen.append(words)
            yield memory


def _neighbours(written: Sequence[Memory]) -> list[Memory]:
    """The second fact of each labelled pair whose first cites the lines of a stored memory."""
    found = {}
    for pair in _rows("pairs"):
        places = memory_of(pair["a"] | {"reason": ""}, _folder(pair)).places
        rival = next((each for each in written if set(places) & set(each.places)), None)
        if rival and pair["label"] in ("duplicate", "conflict"):
            found[rival] = memory_of(pair["b"] | {"reason": rival.reason}, _folder(pair))
    return list(found.values())


def _paths(stored: Sequence[Memory]) -> list[str]:
    cited = Counter(path for each in stored for path in {place.path for place in each.places})
    return sorted(path for path, count in cited.items() if count >= RESULTS)


def _words(stored: Sequence[Memory]) -> list[str]:
    """One peer matches substrings and has no limit, so no other memory may hold even that."""
    texts = [memory.text.lower() for memory in stored]
    held = Counter(word for text in texts for word in words_of(text))
    words = sorted(word for word, count in held.items() if count == RESULTS)
    return [word for word in words if sum(word in text for text in texts) == RESULTS]


def _shuffled(items: Sequence, rng: random.Random) -> list:
    return rng.sample(items, len(items))
