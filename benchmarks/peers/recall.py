"""Those that search by meaning, on the recall benchmark's sets. Peers are tried in several ways.

A peer's figure is its best with and without paths in the text, a threshold, and hybrid search. A
threshold is what lets it serve nothing where nothing fits, and that costs it recall.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from statistics import mean
from typing import NamedTuple

from benchmarks.meaning.sets import LabelledSet, Row, labelled_tree
from benchmarks.meaning.tables import print_table
from benchmarks.peers.contender import Contender
from benchmarks.peers.corpus import RESULTS, SETS, memory_of
from benchmarks.peers.environments import DOWNLOADS
from benchmarks.peers.figures import Figures
from benchmarks.peers.memories import Finder, Memory
from benchmarks.peers.ours import Lorebus
from benchmarks.peers.stores import empty, store
from benchmarks.peers.theirs import Mem0, MemoryService

MEASURED_SETS = ("dev", "heldout")

_COLUMNS = ("recall@5", "mrr@5", "paraphrase", "identifier", "path", "none empty")
# What is added to a search's arguments, by how the table names it.
_SEARCHES = {
    Lorebus: {"": {}},
    Mem0: {"": {}, "threshold 0.25": {"threshold": 0.25}},
    MemoryService: {"": {}, "hybrid": {"mode": "hybrid"}},
}


class Asked(NamedTuple):
    query: Row
    found: list[str]


def measure(kinds: Collection[type[Contender]], share: float) -> Figures:
    """The sets are small, so every query is asked, whatever the share."""
    return {name: _measure_set(name, kinds) for name in MEASURED_SETS}


def _measure_set(name: str, kinds: Collection[type[Contender]]) -> Figures:
    asked = defaultdict(list)
    for kind in filter(kinds.__contains__, _SEARCHES):
        # Some queries name a file, which the peers can know only from a memory's text.
        for with_paths in (False,) if kind is Lorebus else (False, True):
            for package in SETS[name].rows("packages"):
                for way, each in _ask(kind, SETS[name], package, with_paths):
                    parts = (kind.name, way, "with paths" if with_paths else "")
                    asked[", ".join(filter(None, parts))].append(each)
    scores = {way: _scores(each) for way, each in asked.items()}
    lines = [(way, *(f"{each[column]:.3f}" for column in _COLUMNS)) for way, each in scores.items()]
    print_table((f"Recall, {name}", *_COLUMNS), lines)
    return scores


def _ask(
    kind: type[Contender], labelled: LabelledSet, package: Row, with_paths: bool
) -> Iterator[tuple[str, Asked]]:
    rows = labelled.rows("memories", package["package"])
    memories = [_with_paths(each) if with_paths else each for each in map(memory_of, rows)]
    ids, finder = dict(zip(memories, (row["id"] for row in rows), strict=True)), Finder(memories)
    with empty(kind, labelled_tree(package, DOWNLOADS)) as contender:
        for memory in memories:
            store(contender, memory)
        contender.settle()
        for query in labelled.rows("queries", package["package"]):
            tool, arguments = contender.search(query["query"], RESULTS)
            for way, more in _SEARCHES[kind].items():
                found = finder.found_in(contender.client.call(tool, arguments | more).text)
                yield way, Asked(query, [ids[memory] for memory in found[:RESULTS]])


def _with_paths(memory: Memory) -> Memory:
    paths = ", ".join(dict.fromkeys(place.path for place in memory.places))
    return memory._replace(reason=f"{memory.reason} See {paths}.")


def _scores(asked: Sequence[Asked]) -> dict[str, float]:
    """A kind's column is its recall. With nothing relevant, the right answer is an empty one."""
    marks = defaultdict(list)
    for query, found in asked:
        if not query["relevant"]:
            marks["none empty"].append(not found)
            continue
        ranks = [found.index(each) + 1 for each in query["relevant"] if each in found]
        marks["mrr@5"].append(1 / min(ranks) if ranks else 0)
        for column in ("recall@5", query["kind"]):
            marks[column].append(len(ranks) / len(query["relevant"]))
    return {column: round(mean(marks[column]), 3) for column in _COLUMNS}
