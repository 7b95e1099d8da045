"""What a row measured, and whether that meets its target."""

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

OURS = "lorebus"
BARE_PYTHON = "python -c pass"

Figures = dict[str, Any]


class Timings(NamedTuple):
    seconds: Mapping[str, Sequence[float]]
    note: str = ""

    def by_contender(self) -> dict[str, Figures]:
        return {name: _summary(taken) for name, taken in self.seconds.items() if taken}


class Amounts(NamedTuple):
    amounts: Mapping[str, float]
    note: str = ""

    def by_contender(self) -> dict[str, Figures]:
        return {name: {"value": round(amount, 2)} for name, amount in self.amounts.items()}


class Target(NamedTuple):
    """At most so many times the best of the rivals. With no rivals, at most so much."""

    most: float
    rivals: tuple[str, ...] = ()

    def judged(self, contenders: Mapping[str, Figures]) -> Figures | None:
        """Nothing, if what it takes was not measured."""
        typical = {name: typical_of(figures) for name, figures in contenders.items()}
        rival = min(typical.keys() & self.rivals, key=typical.get, default=None)
        if OURS not in typical or (self.rivals and not rival):
            return None
        measured = typical[OURS] / typical.get(rival, 1)
        verdict = {"measured": round(measured, 3), "most": round(self.most, 3), "against": rival}
        return verdict | {"met": measured <= self.most}


def typical_of(figures: Figures) -> float:
    return figures["p50"] if "p50" in figures else figures["value"]


def _summary(seconds: Sequence[float]) -> Figures:
    """By nearest rank, so p99 is the slowest of up to a hundred."""
    ms = sorted(round(1000 * each, 2) for each in seconds)
    p99 = ms[math.ceil(0.99 * len(ms)) - 1]
    return {"p50": round(statistics.median(ms), 2), "p99": p99, "n": len(ms), "samples": ms}
