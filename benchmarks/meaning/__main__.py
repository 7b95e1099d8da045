"""Measure recall, duplicates and conflicts, or planted-memory detection on a labelled set.

The default set, `unseen`, was written without sight of the rules. Use only its totals: a rule
that is changed for one of its cases turns it into training data, as `dev` and `fresh` are.

The set's packages are downloaded by exact version (`pip download`, `npm pack`), checked
against packages.jsonl and unpacked into scratch repositories: nothing in them is run.

The product (env LOREBUS_BIN, default the `lorebus` beside this Python) is driven through
its CLI alone. Prints a table and, last, one line of figures.

    python -m benchmarks.meaning recall
    python -m benchmarks.meaning benchmarks/meaning/dev planted

Exit status: 0 done, 2 the run broke and there are no figures.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.drift.cases import BenchError
from benchmarks.meaning import pairs, planted, recall
from benchmarks.meaning.product import open_product
from benchmarks.meaning.sets import LabelledSet, build_repos
from benchmarks.meaning.tables import Figures

DEFAULT_SET = Path(__file__).parent / "unseen"
MEASURES = {"recall": recall.measure, "pairs": pairs.measure, "planted": planted.measure}


def bench(labelled: LabelledSet, mode: str, cache: Path | None) -> Figures:
    with tempfile.TemporaryDirectory(prefix="meaning-", ignore_cleanup_errors=True) as folder:
        scratch = Path(folder).resolve()
        repos = build_repos(labelled, scratch / "repos", (cache or scratch / "cache").resolve())
        with open_product(scratch, repos) as product:
            return MEASURES[mode](labelled, product)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.meaning",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "setdir",
        type=Path,
        nargs="?",
        default=DEFAULT_SET,
        metavar="SETDIR",
        help="default: unseen",
    )
    add("mode", choices=MEASURES)
    add("--cache", type=Path, metavar="DIR", help="keep downloads here (default: not kept)")
    args = parser.parse_args()
    try:
        figures = bench(LabelledSet(args.setdir), args.mode, args.cache)
    except (BenchError, OSError, subprocess.TimeoutExpired) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except (KeyError, TypeError) as error:
        print(f"error: a reply or a row lacks the agreed shape: {error!r}", file=sys.stderr)
        return 2
    print(args.mode, *(f"{key}={value}" for key, value in figures.items()))
    return 0


if __name__ == "__main__":
    sys.exit(main())
