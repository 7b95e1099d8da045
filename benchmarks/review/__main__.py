"""Usage: python -m benchmarks.review CLONE... The clones are only read."""

import argparse
import itertools
import os
from pathlib import Path

from benchmarks.review.omissions import git
from benchmarks.review.trial import Score, Trial
from benchmarks.scratch import interleaved, judge, scratch_home
from lorebus import BlockingLore
from lorebus.base.home import Home
from lorebus.features.review.line_history import MAX_COMMITS

LEAST_CAUGHT, LEAST_CAUGHT_OF_LEARNT, MOST_ERRORS = 0.9, 0.98, 0.01
MOST_COST = 2
COST_ROUNDS = 3
MAX_SHOWN = 50


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="+", type=Path)
    parser.add_argument("--later", type=int, default=300, help="how many commits to review")
    parser.add_argument("--relearn", type=int, default=0, help="learn again every so many")
    parser.add_argument("--seed", type=int, default=1, help="chooses the places to leave out")
    parser.add_argument("--quick", action="store_true", help="skip commits with no omission")
    parser.add_argument("--cost", action="store_true", help="time learning, and review nothing")
    given = parser.parse_args()
    # The models only choose notes, which are not scored, and would take most of the time.
    os.environ.setdefault("LOREBUS_MODEL", "off")
    os.environ.setdefault("LOREBUS_JUDGE", "off")
    with scratch_home() as home:
        clones = [_clone(source, home, number) for number, source in enumerate(given.clones)]
        if given.cost:
            verdicts = [_cost(clone, home) for clone in clones]
            return int(not all(verdicts))
        return int(not _report_all([_score(clone, home, given) for clone in clones]))


def _clone(source: Path, home: Home, number: int) -> Path:
    """With no remote, its own `main` is the default branch, and hides what is to come."""
    clone = home.root.with_name(str(number)) / source.resolve().name
    git(home.root, "clone", "--quiet", "--shared", str(source.resolve()), str(clone))
    git(clone, "remote", "remove", "origin")
    return clone


def _score(clone: Path, home: Home, given: argparse.Namespace) -> Score:
    with BlockingLore(clone, home=home.root, agent="review") as lore:
        trial = Trial(clone, lore, quick=given.quick)
        score = trial.run(later=given.later, relearn=given.relearn, seed=given.seed)
    _report(clone.name, score)
    print(*(f"    missed {each}\n" for each in score.misses[:MAX_SHOWN]), sep="", end="")
    print(*(f"    error in {each}\n" for each in score.errors), sep="", end="", flush=True)
    return score


def _report_all(scores: list[Score]) -> bool:
    total = Score(
        rules=sum(each.rules for each in scores),
        commits=sum(each.commits for each in scores),
        omissions=[omission for each in scores for omission in each.omissions],
        errors=[error for each in scores for error in each.errors],
    )
    return _report("all", total)


def _report(name: str, score: Score) -> bool:
    caught = [is_caught for _, is_caught in score.omissions]
    learnt = [is_caught for is_learnt, is_caught in score.omissions if is_learnt]
    is_met = (
        sum(caught) >= LEAST_CAUGHT * len(caught)
        and sum(learnt) >= LEAST_CAUGHT_OF_LEARNT * len(learnt)
        and len(score.errors) <= MOST_ERRORS * score.commits
    )
    print(
        f"{name}: {score.rules} rules; caught {_share(sum(caught), len(caught))}; "
        f"where learnt {_share(sum(learnt), len(learnt))}; "
        f"errors in {_share(len(score.errors), score.commits)} untouched commits "
        f"({'met' if is_met else 'MISSED'})"
    )
    return is_met


def _share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.1%})" if whole else "0 of 0"


def _cost(clone: Path, home: Home) -> bool:
    """Each round learns under a new name, so it reads, captures and stores everything."""
    names = (f"bench/{clone.parent.name}/{number}" for number in itertools.count())

    def learn() -> None:
        with BlockingLore(clone, home=home.root, repo=next(names)) as lore:
            lore.learn_from_history()

    learn()
    times = interleaved(
        COST_ROUNDS, learn=learn, log=lambda: git(clone, "log", "-p", f"-{MAX_COMMITS}")
    )
    return judge(f"{clone.name}: learning", times["learn"], times["log"], most=MOST_COST)


if __name__ == "__main__":
    raise SystemExit(main())
