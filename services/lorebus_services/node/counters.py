"""What the node has done since it started. Counting is cheap; only a scrape loads Prometheus."""

from bisect import bisect_left
from collections import Counter, defaultdict

LATENCY_BOUNDS_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


class Counters:
    def __init__(self) -> None:
        self.verdicts: Counter[str] = Counter()
        # For each kind of question, how many fell into each bucket, and their time in all.
        self.buckets: defaultdict[str, Counter[int]] = defaultdict(Counter)
        self.seconds: defaultdict[str, float] = defaultdict(float)

    def note_latency(self, question: str, seconds: float) -> None:
        self.buckets[question][bisect_left(LATENCY_BOUNDS_SECONDS, seconds)] += 1
        self.seconds[question] += seconds
