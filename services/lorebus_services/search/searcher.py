"""Keep a repository's index up to date with its fold, and search it."""

import asyncio
from collections.abc import Awaitable, Iterable
from itertools import islice

from lorebus.domain.expiry import live_revisions, status
from lorebus.domain.overlay import NO_OVERLAY, OverlaidLedger, Overlay
from lorebus.node_api.protocol import Progress
from lorebus.node_api.questions.search import ONLY_ENGLISH, Found, Match, Search
from lorebus_services.projector.fold import Fold
from lorebus_services.search.index import SearchIndex
from lorebus_services.search.models.embedding import LoadedModel, Vectors
from lorebus_services.search.models.model import PROGRESS_SECONDS, Model
from lorebus_services.search.query import Query, read_query
from lorebus_services.search.repeats import with_alike

INDEX_STEP_MEMORIES = 200
EMBED_STEP_DOCUMENTS = 64
# A search waits this long for vectors. What has none by then is searched by keyword.
BACKLOG_WAIT_SECONDS = 5.0
# So many of the newest memories show in which language a repository's are.
LANGUAGE_SAMPLE = 9


class Searcher:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._index = SearchIndex()
        self._indexed: Fold | None = None
        self._embedding: asyncio.Task[None] | None = None
        self._embedding_since = 0.0

    @property
    def backlog(self) -> int:
        return len(self._index.unembedded) if self._embedding else 0

    def begin(self, search: Search) -> Awaitable[Vectors] | None:
        """Embed its query while the bus is asked for news."""
        if (model := self.model.loaded) and self._index.has_any_since(search.selection.since):
            return model.query(passages) if (passages := _read(search, model).passages) else None
        return None

    async def search(
        self,
        fold: Fold,
        search: Search,
        begun: Awaitable[Vectors] | None,
        progress: Progress,
        overlay: Overlay = NO_OVERLAY,
    ) -> Found:
        fold.unpack_live(search.now)
        index, cosines, notice = await self.index_of(fold, progress, overlay), None, None
        if not index.has_any_since(search.selection.since):
            return Found([], None, 0)
        query = _read(search, model := self.model.loaded)
        if query.passages:
            had_model, model = model, await self.embed(progress, wait_seconds=BACKLOG_WAIT_SECONDS)
            query = query if had_model else _read(search, model)
            if not model:
                notice = f"Searched by keyword only. {self.model.why_not}"
            elif self.backlog > EMBED_STEP_DOCUMENTS:
                notice = f"{self.backlog:,} new memories were searched by keyword only."
        if model and query.passages:
            vectors = await (begun or model.query(query.passages))
            cosines = model.calibrated(index.cosines(vectors).max(axis=0))
        ledger = OverlaidLedger(fold.ledger, overlay)
        live = index.live(ledger.activity, search.now, overlay)
        matches, (best, total) = [], index.search(search, query, live, cosines)
        for memory_id, explanation in best.items():
            # While the query was embedded, the fold may have moved ahead of the index.
            memory = ledger.get(memory_id)
            entry = ledger.entry(memory, search.now) if memory else None
            if entry and live_revisions(entry.memory, search.now):
                matches.append(Match(entry, explanation, ledger.rivals(entry, search.now)))
        expired = index.expired(live, overlay)
        missed = index.search(search, query, expired, cosines)[0] if expired.any() else {}
        if model and (not matches or (query.is_unread and not search.is_unasked)):
            newest = filter(None, map(ledger.find, index.refs[-LANGUAGE_SAMPLE:]))
            notice = _on_language(search, query, model, (r.fact for _, r in newest)) or notice
        if search.is_unasked and matches:
            told = list(filter(None, map(ledger.get, search.told)))
            matches = with_alike(matches, told, index, model)
        return Found(matches, notice, total, expired=_count_expired(fold, missed, search))

    async def index_of(
        self, fold: Fold, progress: Progress, overlay: Overlay = NO_OVERLAY
    ) -> SearchIndex:
        while True:
            if self._indexed is not fold:
                self.close()
                self._index, self._indexed = SearchIndex(), fold
            index, memories = self._index, fold.ledger.memories
            while fold.dropped:
                index.drop(fold.dropped.pop())
            for memory_id in list(islice(fold.unindexed, INDEX_STEP_MEMORIES)):
                del fold.unindexed[memory_id]
                is_wanted = index.knows(memory_id) or not memories.is_packed(memory_id)
                if is_wanted and memory_id in memories:
                    index.update(memories[memory_id])
            if not fold.unindexed:
                index.lay(overlay)
                return index
            progress("Indexing", len(memories) - len(fold.unindexed), len(memories))
            await asyncio.sleep(0)
            if self._indexed is not fold:  # A rebuilt view has taken this one's place.
                return index

    async def embed(self, progress: Progress, *, wait_seconds: float | None) -> LoadedModel | None:
        """Give each document its vectors. A long backlog is waited for once, not by each caller."""
        model = await self.model.get(progress)
        index, clock = self._index, asyncio.get_running_loop()
        if model and index.unembedded and (self._embedding is None or self._embedding.done()):
            self._embedding = asyncio.create_task(_embed_all(index, model))
            self._embedding_since = clock.time()
        while (task := self._embedding) and not task.done():
            if wait_seconds is not None and clock.time() >= self._embedding_since + wait_seconds:
                break
            progress("Embedding", len(index.refs) - len(index.unembedded), len(index.refs))
            await asyncio.wait([task], timeout=PROGRESS_SECONDS)
        return model

    def close(self) -> None:
        embedding, self._embedding = self._embedding, None
        if embedding:
            embedding.cancel()


def _count_expired(fold: Fold, memory_ids: Iterable[str], search: Search) -> int:
    """Count the memories that have expired. A corrected one outlives its expired revision."""
    ledger, now = fold.ledger, search.now
    memories = filter(None, map(ledger.memories.get, memory_ids))
    return sum(status(ledger.entry(each, now).memory, now) == "expired" for each in memories)


def _on_language(search: Search, query: Query, model: LoadedModel, facts: Iterable[str]) -> str:
    """Say if the query's language is in the way. Of a prompt, that must be certain."""
    if not search.is_unasked:
        is_in_the_way = query.is_unread or model.may_misread(search.query)
    elif is_in_the_way := query.is_unread:
        # Where the memories are in the prompt's language, its words would have found them.
        are_foreign = list(map(model.may_misread, facts))
        is_in_the_way = 2 * sum(are_foreign) < len(are_foreign)
    return "Searched by keyword only. " * query.is_unread + ONLY_ENGLISH if is_in_the_way else ""


def _read(search: Search, model: LoadedModel | None) -> Query:
    return read_query(search, reads_only_english=bool(model and model.reads_only_english))


async def _embed_all(index: SearchIndex, model: LoadedModel) -> None:
    while step := dict(islice(reversed(index.unembedded.items()), EMBED_STEP_DOCUMENTS)):
        texts = list(step.values())
        for document, vectors in zip(step, await model.vectors(texts, stored=texts), strict=True):
            index.set_vectors(document, vectors)
