"""Judge a citation verifier on real code evolution.

Each case cites lines of an old release of a package and says what became of them in a
newer one. Releases are downloaded by exact version (`pip download`, `npm pack`), cached
and only ever read: nothing in them is built or run.

The product (env LOREBUS_BIN, default the `lorebus` beside this Python) is driven through its
CLI alone: `import` on the old release, `check` on the new one, then `down`.

    python -m benchmarks.drift.drift_bench benchmarks/drift/dev.jsonl --bar

Exit status: 0 done, 1 below the bar (with --bar), 2 the benchmark could not run.
"""

from __future__ import annotations

import argparse
import sys
from collections import defaultdict
from pathlib import Path

from benchmarks.drift.baselines import BASELINES, ask_baseline
from benchmarks.drift.cases import CLASSES, UNREPORTED, Answer, BenchError, Case, Pair, load_cases
from benchmarks.drift.product import ask_product
from benchmarks.drift.releases import default_cache, releases
from benchmarks.drift.scoring import correct, rate, report


def bench(args: argparse.Namespace) -> bool:
    by_pair: dict[Pair, list[Case]] = defaultdict(list)
    for case in load_cases(args.cases):
        if args.only in (None, case.pair.package):
            by_pair[case.pair].append(case)
    if not by_pair:
        raise BenchError(f"{args.cases}: no cases" + (f" for {args.only}" if args.only else ""))
    results: list[tuple[Case, Answer]] = []
    seconds = 0.0
    for pair, cases in by_pair.items():
        old, new = releases(pair, args.cache.resolve())
        if args.baseline:
            answers, took = ask_baseline(cases, old, new, args.baseline)
        else:
            answers, took = ask_product(cases, old, new, history=not args.no_history)
        batch = [(case, answers.get(case.id, UNREPORTED)) for case in cases]
        title = f"{pair.package} {pair.old} -> {pair.new}"
        print(f"{title:<42} correct {rate(batch, *CLASSES)} in {took:.2f} s", flush=True)
        for case, answer in batch:
            if args.misses and not correct(case, answer):
                print(
                    f"  {case.id} {case.cite}: is {case.truth} {case.now or '-'},"
                    f" reported {answer.status} {answer.place or '-'}"
                )
        results += batch
        seconds += took
    return report(results, seconds)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("cases", type=Path, metavar="CASES.jsonl")
    add("--cache", type=Path, default=default_cache(), metavar="DIR", help="keep downloads here")
    add("--baseline", choices=BASELINES, help="judge a naive verifier instead of the product")
    add("--only", metavar="PKG", help="only this package's cases")
    add("--no-history", action="store_true", help="check in a fresh repo without the old objects")
    add("--misses", action="store_true", help="list each wrong answer")
    add("--bar", action="store_true", help="exit 1 below 99.5%% stale caught or 99%% valid kept")
    args = parser.parse_args()
    try:
        passed = bench(args)
    except (BenchError, OSError) as error:
        print(f"drift_bench: {error}", file=sys.stderr)
        return 2
    return 1 if args.bar and not passed else 0


if __name__ == "__main__":
    sys.exit(main())
