"""The search index of one repository. Each revision is a document; a memory ranks as its best."""

import math
from array import array
from collections.abc import Sequence
from datetime import datetime

import numpy as np

from lorebus.domain.expiry import expires_at
from lorebus.domain.state import MemoryState, Revision
from lorebus.meaning.tokens import index_terms, query_words
from lorebus_services.projector.search.keywords import KeywordIndex, Scores
from lorebus_services.projector.search.places import PlaceIndex

CITES_BONUS = 2_000.0
COVERS_BONUS = 1_000.0
ALL_WORDS_BONUS = 100.0
RECENCY_SECONDS = 14 * 86_400

_DEAD = -math.inf


class SearchIndex:
    def __init__(self) -> None:
        self._keywords, self._places = KeywordIndex(), PlaceIndex()
        self._documents: dict[str, tuple[int, object]] = {}
        self._memory_ids: list[str] = []
        self._expires, self._renewed = array("d"), array("d")

    def update(self, memory: MemoryState) -> None:
        for revision in memory.revisions:
            if revision.id in self._documents:
                self._expires[self._documents[revision.id][0]] = _DEAD
            if not (memory.forgotten or memory.merged_into or revision.retired):
                document, end = self._document(memory, revision), expires_at(memory, revision)
                self._expires[document] = end.timestamp() if end else math.inf
                self._renewed[document] = revision.renewed_at.timestamp()

    def search(
        self, query: str, paths: Sequence[str], now: datetime, limit: int
    ) -> list[tuple[str, float]]:
        live = np.array(self._expires) > now.timestamp()
        scores, held = self._keywords.match(query_words(query), live)
        nearness = self._nearness(paths)
        wanted = (held > 0) | (nearness > 0) if query.strip() or paths else live
        documents = np.flatnonzero(live & wanted)
        age = np.maximum(now.timestamp() - np.array(self._renewed)[documents], 0)
        total = (scores + nearness + ALL_WORDS_BONUS * (held == 1))[documents]
        total = total + 0.1 / (1 + age / RECENCY_SECONDS)
        best: dict[str, float] = {}
        for i in np.argsort(-total, kind="stable"):
            best.setdefault(self._memory_ids[documents[i]], float(total[i]))
            if len(best) == limit:
                break
        return list(best.items())

    def _nearness(self, paths: Sequence[str]) -> Scores:
        nearness = np.zeros(len(self._memory_ids), np.float32)
        for path in paths:
            nearness[self._places.covering(path)] = COVERS_BONUS
        for path in paths:
            nearness[self._places.citing(path)] = CITES_BONUS
        return nearness

    def _document(self, memory: MemoryState, revision: Revision) -> int:
        """A revision's words never change, but its files and tags do. Then it is added anew."""
        cited = tuple(dict.fromkeys(path for each in revision.evidence for path in each.paths))
        document, indexed = self._documents.get(revision.id, (0, None))
        if indexed != (cited, revision.tags):
            document = len(self._memory_ids)
            self._documents[revision.id] = document, (cited, revision.tags)
            self._memory_ids.append(memory.id)
            self._expires.append(_DEAD)
            self._renewed.append(0)
            self._places.add(document, cited, revision.paths)
            text = (revision.subject, revision.fact, revision.reason, *revision.tags, *cited)
            self._keywords.add(index_terms("\n".join(text)))
        return document
