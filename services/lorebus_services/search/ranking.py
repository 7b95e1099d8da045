"""How much a document bears on a task, and how much it is trusted. The weights are all here."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lorebus.domain.state import INSTRUCTION, MemoryState, Revision
from lorebus.node_api.questions.search import Explanation
from lorebus_services.search.indexes import Mask, Scores
from lorebus_services.search.models.embedding import UNRELATED_COSINE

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

# Nobody asked for what a prompt brings, so it must bear on the task more clearly.
PROMPT_FLOOR = 0.29
PROMPT_FLOOR_ON_TOPIC = 0.24
# One shared word makes a short prompt fit well, and such a prompt seldom starts a task. So both
# floors are this much higher up to the first number of words, and less so up to the second.
SHORT_PROMPT_RISE = 0.03
FEW_WORDS, MANY_WORDS = 8, 20
# The more memories there are, the better the best fits by chance. So both floors rise each time
# that their number doubles, from the first of these to the second.
PROMPT_FLOOR_PER_DOUBLING = 0.02
FEW_MEMORIES, MANY_MEMORIES = 32, 256
# An imported rule for some files will come with them. To come sooner, it must fit this well.
PROMPT_FLOOR_FOR_A_FILES_RULE = 0.6
# With no vector to go by, so many words are enough, however long the prompt is.
PROMPT_WORDS_FLOOR = 3
# What a prompt names. The more memories have the name, the less each of them gets.
NAMES_ITS_LINE = 0.3
NAMES_ITS_IDENTIFIER = 0.1
# What fits the whole repository tells no memory from another: a word that this share of them has,
# and the cosine that they have on average. It takes some memories to tell what that is.
COMMON_WORD_SHARE = 0.25
COMMON_MEANING_DISCOUNT = 0.5
MIN_TO_TELL_COMMON = 12

# Trust multiplies relevance, by so little that it decides only between near equals.
RECENCY_WEIGHT = 0.04
WITNESS_WEIGHT = 0.08
PIN_WEIGHT = 0.08
HALF_LIFE_SECONDS = 14 * 86_400
# With no query, trust and use are all that there is.
USE_WEIGHT = 0.04
USES_HALFWAY = 3.0

# A fact has proved useful once the queries or prompts of so many sessions have brought it.
PROVEN_BY_TASKS = 3
# Less than a fact about the same path gets, whatever its trust. Rules are many, and facts few.
RULE_COVERS_PATH = 3.5


class Role(IntEnum):
    """Where a memory belongs. A briefing takes the highest first, and none below `ENFORCED`."""

    LEARNT_RULE = 0
    RULE_OF_A_FILE = 1
    ENFORCED = 2
    OF_A_FILE = 3
    GENERAL = 4
    PROVEN = 5
    PINNED = 6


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


def role_of(memory: MemoryState, revision: Revision) -> Role:
    if memory.waits_for_its_edit:
        return Role.LEARNT_RULE
    if revision.origin == INSTRUCTION:  # All are pinned, since their file says how long they last.
        return Role.RULE_OF_A_FILE if revision.paths else Role.GENERAL
    if memory.pinned:
        return Role.PINNED
    if revision.is_enforced:  # The edit that breaks it brings it.
        return Role.ENFORCED
    if revision.task_uses >= PROVEN_BY_TASKS:
        return Role.PROVEN
    is_in_a_file = revision.places and revision.kind != "procedural"
    is_bound = is_in_a_file or revision.paths or revision.kind == "episodic"
    return Role.OF_A_FILE if is_bound else Role.GENERAL


def relevance_of(cosines: Scores, bm25: Scores, has_all_words: Mask, files: Scores) -> Relevance:
    keywords = np.float32(KEYWORD_WEIGHT) * bm25 / (bm25 + np.float32(KEYWORD_HALFWAY))
    all_words = np.float32(ALL_WORDS) * has_all_words
    return Relevance(np.clip(cosines, 0, 1), keywords, all_words, files)


def is_common(holders: int, memories: int) -> bool:
    return memories >= MIN_TO_TELL_COMMON and holders > COMMON_WORD_SHARE * memories


def less_common_meaning(cosines: Scores, live: Mask) -> Scores:
    if np.count_nonzero(live) < MIN_TO_TELL_COMMON:
        return cosines
    common = max(float(cosines[live].mean()) - UNRELATED_COSINE, 0)
    return cosines - np.float32(COMMON_MEANING_DISCOUNT * common)


def least_share(words: int, *, is_prompt: bool, is_foreign: bool) -> float:
    """Return the share of the words that passes where no vector can be compared."""
    enough = PROMPT_WORDS_FLOOR if is_prompt else 1 if is_foreign else words
    return min(SHARE_OF_WORDS_FLOOR, max(enough, 1) / max(words, 1))


def floors(
    given: float | None, memories: int, words: int, *, is_prompt: bool
) -> tuple[float, float]:
    """Return what the best match must reach, and what others must reach once it has."""
    if given is not None:
        return given, given
    if not is_prompt:
        return FLOOR, FLOOR_ON_TOPIC
    doublings = math.log2(min(max(memories, FEW_MEMORIES), MANY_MEMORIES) / FEW_MEMORIES)
    rise = PROMPT_FLOOR_PER_DOUBLING * doublings
    rise += float(np.interp(words, (FEW_WORDS, MANY_WORDS), (SHORT_PROMPT_RISE, 0)))
    return PROMPT_FLOOR + rise, PROMPT_FLOOR_ON_TOPIC + rise


def passes_floor(relevance: Relevance, live: Mask, floor: float, on_topic: float) -> Mask:
    total = relevance.total()
    return total >= (on_topic if np.any(live & (total >= floor)) else floor)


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
