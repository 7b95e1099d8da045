"""Measure what a review catches in real histories, and how often it raises a false alarm.

    python -m benchmarks.review CLONE...

The clones are only read. The default branch of a copy is moved along its last commits in steps,
while the node learns behind it. Instruction files are imported, as `init` does. A random sample of
the commits is reviewed as it is. Commits that added one name to lists in several files, or changed
one value in several, are also reviewed with one file left out. The code that finds those commits
shares nothing with the learning. Whether an alarm is true is model-labelled, in slips.tsv.

The rules were made on these (`dev`): axios 23a25af0, black 8947c48e, fastify 83e69762,
flask 2ac89889, fzf 956562da, hyperfine 327d5f4, ruff-vscode c536371, serde-json 827a315, and
uv 26a9dd4b with `--real 66 --lists 15 --values 2 --lag 150`.

These were first run after that (`unseen`): hono 28a9c128, just 4f41f609, puma ff2e2126 and
task b250872d.

To see a habit being learnt that began late, run flask with
`--real 0 --lists 0 --values 1000 --lag 1`. At least 25 of its 32 omissions should be caught.
"""

import argparse
import os
import statistics
import sys
import time
from pathlib import Path

from benchmarks.review.omissions import git
from benchmarks.review.trial import LEARNING_SECONDS, Plan, Score, Trial
from benchmarks.scratch import lorebus, scratch_home
from lorebus import BlockingLore
from lorebus.base.home import Home
from lorebus.node_api.launch import stop_node
from lorebus.results import Finding

# The shares of omissions to catch where a rule was learnt.
LEAST_OF_LISTS, LEAST_OF_VALUES = 0.85, 0.98
MOST_FALSE_ALARMS = 0.03
MOST_INIT_SECONDS = 15
MAX_SHOWN = 4
COMMIT_CHARS = 10

# The real commits whose warnings and errors are all true. Any other that gets one is a false alarm.
_LABELS = Path(__file__).with_name("slips.tsv").read_text(encoding="utf-8")
SLIPS = {row.split("\t")[1] for row in _LABELS.splitlines()[1:]}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clones", nargs="+", type=Path)
    for option, default, meaning in (
        ("later", 300, "how many of the newest commits to draw from"),
        ("real", 100, "how many real commits to review"),
        ("lists", 25, "from how many commits to leave out a list's file"),
        ("values", 3, "from how many commits to leave out a value's line"),
        ("lag", 75, "move the default branch up once it is so many commits behind"),
        ("seed", 1, "chooses the commits, and the places to leave out"),
    ):
        parser.add_argument(f"--{option}", type=int, default=default, help=meaning)
    parser.add_argument("--init", action="store_true", help="time `init`, and review nothing")
    given = parser.parse_args()
    if given.init:
        return int(max(map(_time_init, given.clones)) > MOST_INIT_SECONDS)
    # No finding depends on a model, and they would take most of the time.
    os.environ.setdefault("LOREBUS_MODEL", "off")
    os.environ.setdefault("LOREBUS_JUDGE", "off")
    plan = Plan(*(getattr(given, each) for each in Plan._fields))
    return int(not _report_all([_score(source, plan) for source in given.clones]))


def _clone(source: Path, home: Home) -> Path:
    """With no remote, its own `main` is the default branch, and hides what is to come."""
    clone = home.root.with_name("clones") / source.resolve().name
    git(home.root, "clone", "--quiet", "--shared", str(source.resolve()), str(clone))
    git(clone, "remote", "remove", "origin")
    return clone


def _score(source: Path, plan: Plan) -> Score:
    with scratch_home() as home:
        clone = _clone(source, home)
        with BlockingLore(clone, home=home.root, agent="review") as lore:
            score = Trial(clone, lore, plan).run()
    _report(clone.name, score)
    for miss in (each for each in (*score.lists, *score.values) if not each.is_caught):
        print(f"    missed ({'learnt' if miss.is_learnt else 'no rule'}) {miss.what}")
    for commit, findings in score.real.items():
        label = "slip" if commit[:COMMIT_CHARS] in SLIPS else "false"
        for each in _alarms(findings)[:MAX_SHOWN]:
            where = f"{commit[:COMMIT_CHARS]} {each.path}:{each.line}"
            print(f"    {label}: {each.level} in {where} {each.message}")
    sys.stdout.flush()
    return score


def _alarms(findings: list[Finding]) -> list[Finding]:
    return [each for each in findings if each.level != "note"]


def _false_alarms(score: Score) -> int:
    return sum(bool(_alarms(f)) for at, f in score.real.items() if at[:COMMIT_CHARS] not in SLIPS)


def _report_all(scores: list[Score]) -> bool:
    total = Score(
        rules=sum(each.rules for each in scores),
        list_rules=sum(each.list_rules for each in scores),
        lists=[outcome for each in scores for outcome in each.lists],
        values=[outcome for each in scores for outcome in each.values],
        real={commit: found for each in scores for commit, found in each.real.items()},
    )
    _report("all", total)
    is_quiet = _false_alarms(total) <= MOST_FALSE_ALARMS * len(total.real)
    catches = all(
        sum(e.is_caught for e in outcomes) >= least * sum(e.is_learnt for e in outcomes)
        for outcomes, least in ((total.lists, LEAST_OF_LISTS), (total.values, LEAST_OF_VALUES))
    )
    is_met = catches and is_quiet and _median_output(total) == 0
    print("met" if is_met else "MISSED")
    return is_met


def _report(name: str, score: Score) -> None:
    print(f"{name}: {score.rules} rules, {score.list_rules} of them for lists")
    for kind, outcomes in (("lists", score.lists), ("values", score.values)):
        learnt, caught = sum(e.is_learnt for e in outcomes), sum(e.is_caught for e in outcomes)
        print(
            f"  {kind}: a rule for {_share(learnt, len(outcomes))}; caught {_share(caught, learnt)}"
        )
    alarmed = sum(bool(_alarms(each)) for each in score.real.values())
    notes = sum(each.level == "note" for found in score.real.values() for each in found)
    print(
        f"  real commits: a warning or an error in {_share(alarmed, len(score.real))}, "
        f"a false one in {_share(_false_alarms(score), len(score.real))}; "
        f"{notes} notes; the median has {_median_output(score)} findings"
    )


def _median_output(score: Score) -> int:
    return statistics.median_high(map(len, score.real.values())) if score.real else 0


def _share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.1%})" if whole else "0 of 0"


def _time_init(source: Path) -> float:
    """Return the seconds of `init --yes` with no node running, and wait for what it learns."""
    with scratch_home() as home:
        clone = _clone(source, home)
        stop_node(home)
        began = time.perf_counter()
        lorebus(clone, home, "init", "--yes", "--client=claude")
        returned = time.perf_counter() - began
        with BlockingLore(clone, home=home.root) as lore:
            lore.keep_learning(wait_seconds=LEARNING_SECONDS)
            rules = sum("learnt" in each.tags for each in lore.list())
        print(
            f"{clone.name}: init returned in {returned:.1f} s (at most {MOST_INIT_SECONDS}), "
            f"and {rules} rules were learnt after {time.perf_counter() - began:.0f} s"
        )
    return returned


if __name__ == "__main__":
    raise SystemExit(main())
