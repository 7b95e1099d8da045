"""Those that check code, on a sample of the drift benchmark.

Only the verdict is scored, good or doubted, since the peers do not all say where lines went.
"""

import random
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from benchmarks.drift.cases import STALE, VALID, Case, load_cases
from benchmarks.drift.releases import releases
from benchmarks.drift.scoring import Rate
from benchmarks.meaning.tables import print_table
from benchmarks.peers.checkers import CHECKERS
from benchmarks.peers.contender import Contender
from benchmarks.peers.environments import DOWNLOADS
from benchmarks.peers.figures import Figures

CASES = Path(__file__).parents[1] / "drift/dev.jsonl"
SAMPLE = 300

# Which cases each column counts, and whether they should still be called good.
_COLUMNS = {
    "stale caught": ((*STALE, "hard-negative"), False),
    "valid kept": (VALID, True),
    "reformatted kept": (("reformatted",), True),
}


def measure(kinds: Collection[type[Contender]], share: float) -> Figures:
    sample = random.Random(1).sample(load_cases(CASES), max(1, round(share * SAMPLE)))
    checkers = {name: checker for name, checker in CHECKERS.items() if checker.kind in kinds}
    by_pair, good = defaultdict(list), {name: set() for name in checkers}
    for case in sample:
        by_pair[case.pair].append(case)
    for pair, cases in by_pair.items():
        old, new = releases(pair, DOWNLOADS)
        for name, checker in checkers.items():
            good[name] |= checker.still_good(cases, old, new)
    rates = {name: _rates(sample, good[name]) for name in checkers}
    losses = {name: _only_they_got(sample, good[name], good["lorebus"]) for name in checkers}
    lines = [(name, *rates[name].values(), len(losses[name])) for name in checkers]
    print_table((f"Drift, {len(sample)} cases", *_COLUMNS, "right where lorebus is not"), lines)
    return {name: rates[name] | {"right where lorebus is not": losses[name]} for name in checkers}


def _rates(sample: Sequence[Case], good: set[str]) -> dict[str, Rate]:
    def rate(truths: Sequence[str], wanted: bool) -> Rate:
        marks = [(case.id in good) == wanted for case in sample if case.truth in truths]
        return Rate(sum(marks), len(marks))

    return {column: rate(*counted) for column, counted in _COLUMNS.items()}


def _only_they_got(sample: Sequence[Case], theirs: set[str], ours: set[str]) -> list[str]:
    truly = {case.id for case in sample if case.truth in (*VALID, "reformatted")}
    return sorted((ours ^ truly) - (theirs ^ truly))
