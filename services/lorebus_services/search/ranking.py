"""How much a document bears on a task, and how much it is trusted. The weights are all here."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lorebus.node_api.questions import Explanation
from lorebus_services.search.indexes import Mask, Scores

# BM25 has no upper bound, so it is bent towards this weight, and gets half of it at the second.
KEYWORD_WEIGHT = 0.3
KEYWORD_HALFWAY = 10.0
# More than meaning and trust together can give a memory that holds none of the words.
ALL_WORDS = 1.25
NAMES_ITS_FILE = 0.3
NAMES_ITS_DAY = 1.0
# More than any relevance, so that these lead.
COVERS_PATH = 5.0
CITES_PATH = 10.0

# A query gets nothing unless something reaches the floor. If something does, the query is on a
# known topic, and others pass lower.
FLOOR = 0.23
FLOOR_ON_TOPIC = 0.15
# With no vector to go by, this share of a query's words stands in for the floor.
SHARE_OF_WORDS_FLOOR = 1 / 3

# Trust multiplies relevance, by so little that it decides only between near equals.
RECENCY_WEIGHT = 0.04
WITNESS_WEIGHT = 0.08
PIN_WEIGHT = 0.08
HALF_LIFE_SECONDS = 14 * 86_400
# With no query, trust and use are all that there is.
USE_WEIGHT = 0.04
USES_HALFWAY = 3.0


class Relevance(NamedTuple):
    meaning: Scores
    keywords: Scores
    all_words: Scores
    files: Scores

    def total(self) -> Scores:
        return self.meaning + self.keywords + self.all_words + self.files

    def of(self, documents: NDArray[np.intp]) -> "Relevance":
        return Relevance(*(part[documents] for part in self))


class Trust(NamedTuple):
    # In double precision, so that seconds still tell new memories apart.
    recency: NDArray[np.float64]
    confirmations: Scores
    pinned: Scores
    use: Scores

    def factor(self) -> NDArray[np.float64]:
        return 1 + self.recency + self.confirmations + self.pinned + self.use


def relevance_of(cosines: Scores, bm25: Scores, share: Scores, files: Scores) -> Relevance:
    keywords = np.float32(KEYWORD_WEIGHT) * bm25 / (bm25 + np.float32(KEYWORD_HALFWAY))
    all_words = np.float32(ALL_WORDS) * (share == 1)
    return Relevance(np.clip(cosines, 0, 1), keywords, all_words, files)


def passes_floor(
    relevance: Relevance, share: Scores, embedded: Mask, live: Mask, floor: float | None
) -> Mask:
    total = relevance.total()
    if floor is None:
        floor = FLOOR_ON_TOPIC if np.any(live & (total >= FLOOR)) else FLOOR
    return live & ((total >= floor) | (~embedded & (share >= np.float32(SHARE_OF_WORDS_FLOOR))))


def trust_of(
    age_seconds: NDArray[np.float64], witnesses: Scores, pinned: Mask, uses: Scores
) -> Trust:
    return Trust(
        recency=RECENCY_WEIGHT / (1 + np.maximum(age_seconds, 0) / HALF_LIFE_SECONDS),
        confirmations=np.float32(WITNESS_WEIGHT) * witnesses / (witnesses + 2),
        pinned=np.float32(PIN_WEIGHT) * pinned,
        use=np.float32(USE_WEIGHT) * uses / (uses + np.float32(USES_HALFWAY)),
    )


def explain(score: float, relevance: Relevance, trust: Trust, at: int) -> Explanation:
    parts = relevance._asdict() | trust._asdict()
    return Explanation(round(score, 4), **{k: round(float(v[at]), 4) for k, v in parts.items()})
