"""Mark the matches that may say the same as a better one, or as one that the reader was told.

The caller decides, since only a checkout knows which of them hold.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from lorebus.domain.state import MemoryState
from lorebus.language.relation import SAID_ALREADY
from lorebus.language.relation.fact_pairs import topic_of
from lorebus.node_api.questions.search import Alike, Match
from lorebus_services.search.index import SearchIndex
from lorebus_services.search.models.embedding import LoadedModel

MAX_COMPARED = 200
MAX_ALIKE = 3


def with_alike(
    matches: list[Match], told: Sequence[MemoryState], index: SearchIndex, model: LoadedModel | None
) -> list[Match]:
    earlier = {each.id: each for each in told[:MAX_COMPARED] if not each.forgotten}
    new = {m.entry.memory.id: m.entry.memory for m in matches[:MAX_COMPARED]}
    memories = [*earlier.values(), *(each for each in new.values() if each.id not in earlier)]
    cosines = index.cosines_among([each.id for each in memories])
    cosines = model.calibrated(cosines) if model else cosines
    by_words: defaultdict[frozenset[str], list[int]] = defaultdict(list)
    alike = {}
    for at, memory in enumerate(memories):
        same_words = by_words[topic_of(memory.revisions[-1].fact)]
        if at >= len(earlier):
            near = np.flatnonzero(cosines[at, :at] >= SAID_ALREADY)
            found = [_alike(memories[each], None) for each in same_words[:MAX_ALIKE]]
            found += [_alike(memories[each], float(cosines[at, each])) for each in near[:MAX_ALIKE]]
            alike[memory.id] = tuple(found)
        same_words.append(at)
    return [replace(each, alike=alike.get(each.entry.memory.id, ())) for each in matches]


def _alike(memory: MemoryState, cosine: float | None) -> Alike:
    revision = memory.revisions[-1]
    return Alike(memory.id, revision.fact, revision.paths, cosine)
