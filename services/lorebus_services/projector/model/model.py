"""The node's one model. It loads when it is first needed; without it, search goes by keyword."""

import asyncio
import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np

from lorebus.errors import Unavailable
from lorebus.view.questions import Progress
from lorebus_services.projector.model.embedder import Embedder, Vectors
from lorebus_services.projector.model.files import files_of
from lorebus_services.projector.model.vector_cache import VectorCache

OFF = "off"
# A question waits for a download that moves, up to a limit. The download then goes on without it.
DOWNLOAD_WAIT_SECONDS = 120.0
DOWNLOAD_STALL_SECONDS = 5.0
RETRY_SECONDS = 600.0
MAX_BULK_THREADS = 4
MAX_TEXT_CHUNKS = 48
MAX_QUERY_CHUNKS = 4

log = logging.getLogger(__name__)


class LoadedModel:
    def __init__(self, embedder: Embedder, cache: Path) -> None:
        self.dimensions, self.calibrated = embedder.dimensions, embedder.calibrated
        self._embedder = embedder
        self._cache = VectorCache(cache / f"vectors-{embedder.fingerprint}.sqlite", self.dimensions)
        self._bulk = ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_BULK_THREADS))
        # A query does not queue behind an import.
        self._quick = ThreadPoolExecutor(2)

    async def query(self, text: str) -> Vectors:
        """Never cached: what people ask is not kept."""
        run = asyncio.get_running_loop().run_in_executor
        return await run(self._quick, self._embedder.embed, text, MAX_QUERY_CHUNKS)

    async def vectors(self, texts: Sequence[str]) -> list[Vectors]:
        run, embed = asyncio.get_running_loop().run_in_executor, self._embedder.embed
        known = await run(self._quick, self._cache.get, texts)
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            found = await asyncio.gather(*(run(self._bulk, embed, t, MAX_TEXT_CHUNKS) for t in new))
            computed = dict(zip(new, found, strict=True))
            await run(self._quick, self._cache.put, computed)
            known |= computed
        return [known[text] for text in texts]

    async def cosines(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """Of each pair's closest chunks."""
        vectors = await self.vectors([text for pair in pairs for text in pair])
        best = [(a @ b.T).max() for a, b in zip(vectors[::2], vectors[1::2], strict=True)]
        return [float(each) for each in self.calibrated(np.array(best, np.float32))]

    def close(self) -> None:
        for pool in (self._bulk, self._quick):
            pool.shutdown(cancel_futures=True)
        self._cache.close()


class Model:
    def __init__(self, choose: Callable[[], str], cache: Path) -> None:
        self._choose, self._cache = choose, cache
        self._loading: Future[LoadedModel | str] | None = None
        self._began = self._last_byte = 0.0
        self._bytes = 0, 0
        self._has_files = self._may_fetch = False

    def allow_fetching(self) -> None:
        """Until then only hooks have asked, and a hook never downloads."""
        if not (self._may_fetch or self._has_files):
            self._loading = None
        self._may_fetch = True

    @property
    def _outcome(self) -> LoadedModel | str:
        if self._loading and self._loading.done():
            return self._loading.result()
        return "The model is still being downloaded."

    @property
    def why_not(self) -> str:
        """Why `get` gave no model."""
        return self._outcome if isinstance(self._outcome, str) else ""

    async def get(self, progress: Progress) -> LoadedModel | None:
        loading = self._start()
        while not loading.done() and self._is_worth_waiting():
            if self._bytes[1]:
                progress("Downloading the embedding model", *self._bytes)
            with suppress(TimeoutError):
                await asyncio.wait_for(asyncio.shield(asyncio.wrap_future(loading)), 0.2)
        return None if isinstance(self._outcome, str) else self._outcome

    def close(self) -> None:
        if isinstance(self._outcome, LoadedModel):
            self._outcome.close()

    def _start(self) -> Future[LoadedModel | str]:
        now = time.monotonic()
        may_retry = self.why_not and now - self._began > RETRY_SECONDS
        if self._loading is None or (self._loading.done() and may_retry):
            self._loading, self._began, self._last_byte = Future(), now, now
            # A daemon, so that a download never keeps the node from stopping.
            threading.Thread(target=self._load, args=[self._loading], daemon=True).start()
        return self._loading

    def _is_worth_waiting(self) -> bool:
        now = time.monotonic()
        is_moving = now - self._last_byte < DOWNLOAD_STALL_SECONDS
        return self._has_files or (is_moving and now - self._began < DOWNLOAD_WAIT_SECONDS)

    def _load(self, loading: Future[LoadedModel | str]) -> None:
        try:
            if (name := self._choose().strip()).lower() == OFF:
                loading.set_result("The model is switched off.")
                return
            files = files_of(name, self._on_bytes, may_fetch=self._may_fetch)
            self._has_files = True
            loading.set_result(LoadedModel(Embedder(files), self._cache))
        except Exception as error:
            log.warning("No model: %s", error, exc_info=not isinstance(error, Unavailable))
            loading.set_result(str(error))

    def _on_bytes(self, done: int, total: int) -> None:
        self._bytes, self._last_byte = (done, total), time.monotonic()
