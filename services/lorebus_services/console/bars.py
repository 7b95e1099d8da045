"""The geometry of stacked bars over days. Widths are shares, so a chart fits any window."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from itertools import accumulate

import msgspec

MAX_COLUMNS = 92
GRID_LINES = 4

# For each series, from the bottom up: a number for each day.
Series = Mapping[str, Mapping[date, int]]


class Column(msgspec.Struct, frozen=True):
    label: str
    values: list[int]

    def blocks(self, top: int) -> Iterator[tuple[float, float]]:
        """For each value: how far down it starts, and its height, in percent."""
        for value, reach in zip(self.values, accumulate(self.values), strict=True):
            yield 100 * (1 - reach / top), 100 * value / top


class Bars(msgspec.Struct, frozen=True):
    names: list[str]
    columns: list[Column]
    totals: list[int]
    days_each: int

    @property
    def top(self) -> int:
        """The least round number that no bar passes."""
        least = max(max(sum(each.values) for each in self.columns) / GRID_LINES, 1)
        unit = 10 ** math.floor(math.log10(least))
        return GRID_LINES * next(int(n * unit) for n in (1, 2, 3, 5, 10) if n * unit >= least)

    @property
    def grid(self) -> list[int]:
        return list(range(0, self.top + 1, self.top // GRID_LINES))


def bars(series: Series, first: date, last: date, *, running: bool = False) -> Bars:
    """`running` adds up all that came before, days before the first too."""
    days = (last - first).days + 1
    width = math.ceil(days / MAX_COLUMNS)
    count = math.ceil(days / width)
    rows = [_bucketed(each, last, width, count, running=running) for each in series.values()]
    ends = (last - timedelta(days=width * back) for back in reversed(range(count)))
    columns = [Column(end.isoformat(), [row[n] for row in rows]) for n, end in enumerate(ends)]
    return Bars(list(series), columns, [row[-1] if running else sum(row) for row in rows], width)


def _bucketed(
    by_day: Mapping[date, int], last: date, width: int, count: int, *, running: bool
) -> list[int]:
    """Counted back from the last day, so that the newest column is as wide as the others."""
    buckets = Counter[int]()
    for day, number in by_day.items():
        back = (last - day).days // width
        buckets[min(back, count - 1) if running else back] += number
    values = [buckets[back] for back in reversed(range(count))]
    return list(accumulate(values)) if running else values
