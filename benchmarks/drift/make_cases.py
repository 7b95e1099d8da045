"""Generate the cases for drift_bench.py: seeded citations, labelled by git's diff.

A case is kept only if myers, patience and histogram give it the same label and place, and
no rule below finds it ambiguous; the dropped are counted by reason. No verifier is consulted.
Without --pair, the pairs already named in OUT.jsonl are used again. Another version of git
or Python may label a few cases differently, so the case file is the record.

    python -m benchmarks.drift.make_cases fresh.jsonl --pair pypi werkzeug 1.0.1 2.0.3
"""

from __future__ import annotations

import argparse
import hashlib
import json
import random
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.drift.cases import Pair, load_cases
from benchmarks.drift.diffs import Diff
from benchmarks.drift.labels import Ambiguous, judge
from benchmarks.drift.releases import commit_tree, default_cache, init_repo, releases
from benchmarks.drift.sampling import candidates, suspects
from benchmarks.drift.sources import Release

ALGORITHMS = ("myers", "patience", "histogram")


SHARES = {
    "intact": 0.17,
    "moved": 0.12,
    "relocated": 0.11,  # moved to another file, or jumped within its own
    "repeated": 0.06,  # intact or moved, with a twin: refusing all duplicates must not pay
    "changed": 0.18,
    "missing": 0.16,
    "hard-negative": 0.11,
    "reformatted": 0.09,
}


Row = dict[str, str]


def label_pair(pair: Pair, cache: Path, seed: int, tally: Counter[str]) -> dict[str, list[Row]]:
    """The pair's unambiguous candidates by stratum, in random order."""
    before, after = releases(pair, cache)
    old, new = Release(before), Release(after)
    with tempfile.TemporaryDirectory() as scratch:
        repo = Path(scratch, "repo")
        init_repo(repo, pair.package)
        commit_tree(repo, {}, before)
        commit_tree(repo, before, after)
        diffs = [Diff(repo, algorithm, old, new) for algorithm in ALGORITHMS]
    rng = random.Random(f"{seed} {pair.package}")
    drawn = candidates(old, rng)
    strata = defaultdict(list)
    for cite, kind in (drawn | suspects(diffs[0], rng)).items():
        how = "drawn" if cite in drawn else "sought"
        try:
            label = judge(diffs, cite)
        except Ambiguous as reason:
            tally[f"{how}, dropped: {reason}"] += 1
            continue
        tally[f"{how}, labelled: {label.truth}"] += 1
        if cite in drawn or label.truth == "hard-negative":
            digest = hashlib.sha256(" ".join([*pair, str(cite)]).encode()).hexdigest()
            row = {"id": f"case-{digest[:10]}", **pair._asdict(), "cite": str(cite), "kind": kind}
            row |= {"truth": label.truth, **({"now": str(label.now)} if label.now else {})}
            strata[label.stratum or label.truth].append(row)
    return strata


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("out", type=Path, metavar="OUT.jsonl")
    add("--pair", nargs=4, action="append", metavar=("pypi|npm", "PKG", "OLD", "NEW"))
    add("--cache", type=Path, default=default_cache(), metavar="DIR")
    add("--count", type=int, default=1500)
    add("--seed", type=int, default=1)
    args = parser.parse_args()
    named = [Pair(*p) for p in args.pair] if args.pair else [c.pair for c in load_cases(args.out)]
    tally: Counter[str] = Counter()
    pools = [
        label_pair(pair, args.cache.resolve(), args.seed, tally) for pair in sorted(set(named))
    ]
    rows: list[Row] = []
    for stratum, share in SHARES.items():  # the pairs take turns, so that none dominates
        turns = [(i, row) for pool in pools for i, row in enumerate(pool[stratum])]
        turns.sort(key=lambda turn: turn[0])
        rows += [row for _, row in turns[: round(share * args.count)]]
    rows.sort(key=lambda row: (row["package"], row["id"]))
    args.out.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    tally.update(f"written: {row['truth']}" for row in rows)
    for what, count in sorted(tally.items()):
        print(f"{count:>6} {what}")


if __name__ == "__main__":
    main()
