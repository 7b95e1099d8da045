"""Compare answers with the truth, and print the figures."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.drift.cases import CLASSES, STALE, VALID, Answer, Case

STALE_BAR = 0.995
VALID_BAR = 0.99


def near(case: Case, answer: Answer) -> bool:
    return bool(case.now and answer.place and case.now.overlaps(answer.place))


def correct(case: Case, answer: Answer) -> bool:
    """An unreported memory or an unknown status is wrong in every class."""
    if case.truth in VALID:
        return answer == Answer(case.truth, case.now)
    if case.truth == "reformatted":
        return answer.status in VALID and near(case, answer)
    return answer.status in STALE


class Rate(NamedTuple):
    hits: int
    total: int

    def __str__(self) -> str:
        return f"{self.hits / self.total:.2%} ({self.hits}/{self.total})" if self.total else "n/a"

    def reaches(self, bar: float) -> bool:
        return not self.total or self.hits / self.total >= bar


Results = Sequence[tuple[Case, Answer]]


def rate(results: Results, *classes: str) -> Rate:
    marks = [correct(case, answer) for case, answer in results if case.truth in classes]
    return Rate(sum(marks), len(marks))


def report(results: Results, seconds: float) -> bool:
    """Print the confusion table and the closing line; return whether the bar is met."""
    counts = Counter((case.truth, answer.status) for case, answer in results)
    columns = [*VALID, *STALE, *sorted({status for _, status in counts} - {*VALID, *STALE})]
    print("\ntruth \\ reported" + "".join(f"{c:>11}" for c in columns) + "  wrong place  correct")
    for truth in CLASSES:
        misplaced = sum(
            case.truth == truth and answer.status in VALID and not correct(case, answer)
            for case, answer in results
            if answer.status == truth or truth == "reformatted"
        )
        cells = "".join(f"{counts[truth, column]:>11}" for column in columns)
        print(f"{truth:<16}{cells}{misplaced:>13}  {rate(results, truth)}")
    guesses = [
        a.status == "changed" and near(c, a) for c, a in results if c.truth == "changed" and c.now
    ]
    print(f"changed, reported so and in the right region: {Rate(sum(guesses), len(guesses))}\n")
    stale, valid = rate(results, *STALE, "hard-negative"), rate(results, *VALID)
    print(
        f"stale caught {stale}, valid kept {valid}, "
        f"reformatted kept {rate(results, 'reformatted')}, "
        f"{1000 * seconds / len(results):.2f} ms per citation"
    )
    return stale.reaches(STALE_BAR) and valid.reaches(VALID_BAR)
