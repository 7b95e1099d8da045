"""The node's models. Each loads when it is first needed, and the node works on without it."""

import asyncio
import os
from collections.abc import Callable, Container, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np

from lorebus.errors import Unavailable
from lorebus.settings import Settings
from lorebus.view.questions import Progress
from lorebus_services.projector.model.embedder import Embedder, Vectors
from lorebus_services.projector.model.files import ModelFiles, OnBytes, files_of, judge_folder
from lorebus_services.projector.model.judge import Judge
from lorebus_services.projector.model.loader import Loader
from lorebus_services.projector.model.vector_cache import VectorCache

OFF = "off"
MAX_BULK_THREADS = 4
MAX_TEXT_CHUNKS = 48
MAX_QUERY_CHUNKS = 4
# One new memory has two texts. In one job they leave the other cores to its capture.
TEXTS_PER_JOB = 2
MAX_RECENT_TEXTS = 1_024

_TRIAL = "The pool is 10.", "The pool is 50."

Job = asyncio.Future[dict[str, Vectors]]


class LoadedModel:
    def __init__(self, embedder: Embedder, cache: Path) -> None:
        self.dimensions, self.calibrated = embedder.dimensions, embedder.calibrated
        self._embedder = embedder
        self._cache = VectorCache(cache / f"vectors-{embedder.fingerprint}.sqlite", self.dimensions)
        self._bulk = ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_BULK_THREADS))
        # A query does not queue behind an import.
        self._quick = ThreadPoolExecutor(2)
        # What is not saved. A writer asks for the same texts before it publishes and after.
        self._recent: dict[str, Job] = {}

    def query(self, text: str) -> asyncio.Future[Vectors]:
        """Never cached: what people ask is not kept."""
        run = asyncio.get_running_loop().run_in_executor
        return run(self._quick, self._embedder.embed, text, MAX_QUERY_CHUNKS)

    async def vectors(self, texts: Sequence[str], *, stored: Container[str] = ()) -> list[Vectors]:
        """Only the `stored` texts are saved: an erasure can find no others."""
        run, saved = asyncio.get_running_loop().run_in_executor, {}
        if older := [text for text in dict.fromkeys(texts) if text not in self._recent]:
            saved = await run(self._quick, self._cache.get, older)
        unsaved: dict[str, Vectors] = {}
        for job in self.begin([text for text in texts if text not in saved]):
            unsaved |= await asyncio.shield(job)
        if kept := {text: each for text, each in unsaved.items() if text in stored}:
            await run(self._quick, self._cache.put, kept)
            self._drop(kept)
        return list(map((saved | unsaved).__getitem__, texts))

    def begin(self, texts: Sequence[str]) -> set[Job]:
        """Start on those that are not under way. Return the jobs that will have them all."""
        new = [text for text in dict.fromkeys(texts) if text not in self._recent]
        for start in range(0, len(new), TEXTS_PER_JOB):
            self._start(new[start : start + TEXTS_PER_JOB])
        jobs = {self._recent[text] for text in texts}
        self._drop(list(islice(self._recent, max(len(self._recent) - MAX_RECENT_TEXTS, 0))))
        return jobs

    async def cosines(
        self, pairs: Sequence[tuple[str, str]], *, stored: Container[str] = ()
    ) -> list[float]:
        """Of each pair's closest chunks."""
        vectors = await self.vectors([text for pair in pairs for text in pair], stored=stored)
        best = [(a @ b.T).max() for a, b in zip(vectors[::2], vectors[1::2], strict=True)]
        return [float(each) for each in self.calibrated(np.array(best, np.float32))]

    def close(self) -> None:
        for pool in (self._bulk, self._quick):
            pool.shutdown(cancel_futures=True)
        self._cache.close()

    def _start(self, texts: list[str]) -> None:
        def drop_if_failed(job: Job) -> None:
            if job.cancelled() or job.exception():
                self._drop(texts)

        job = asyncio.get_running_loop().run_in_executor(self._bulk, self._load_or_embed, texts)
        job.add_done_callback(drop_if_failed)
        self._recent |= dict.fromkeys(texts, job)

    def _drop(self, texts: Iterable[str]) -> None:
        for text in texts:
            self._recent.pop(text, None)

    def _load_or_embed(self, texts: Sequence[str]) -> dict[str, Vectors]:
        saved = self._cache.get(texts)
        return {
            t: self._embedder.embed(t, MAX_TEXT_CHUNKS) for t in texts if t not in saved
        } | saved


class Model(Loader[ModelFiles, LoadedModel]):
    """The embedding model. The judge comes with it, as it hears only what that one finds near."""

    def __init__(self, settings: Callable[[], Settings], cache: Path) -> None:
        super().__init__(
            "embedding model", self._find_model, lambda files: LoadedModel(Embedder(files), cache)
        )
        self._settings = settings
        self.judge = Loader("judge model", self._find_judge, Judge)

    def allow_fetching(self) -> None:
        super().allow_fetching()
        self.judge.allow_fetching()

    async def trouble(self, progress: Progress) -> str:
        """Fetch and try both. Say what the user goes without, and why."""
        if not await self.get(progress):
            return f"Recall goes by keyword only. {self.why_not}"
        judge = await self.judge.get(progress)
        if judge and await judge.opinion(*_TRIAL):
            return ""
        why = self.judge.why_not
        if judge:
            why = (
                f"The judge in {judge.folder} does not run.\n"
                "Replace or delete that folder, then run `lorebus down`."
            )
        return f"Rules alone tell duplicates from conflicts. {why}"

    async def close(self) -> None:
        if judge := self.judge.loaded:
            await judge.close()
        if model := self.loaded:
            model.close()

    def _find_model(self, on_bytes: OnBytes, may_fetch: bool) -> ModelFiles:
        return files_of(_chosen(self._settings().model, "model"), on_bytes, may_fetch=may_fetch)

    def _find_judge(self, on_bytes: OnBytes, may_fetch: bool) -> Path:
        return judge_folder(_chosen(self._settings().judge, "judge"), on_bytes, may_fetch=may_fetch)


def _chosen(name: str, setting: str) -> str:
    if name.strip().lower() == OFF:
        raise Unavailable(f"The {setting} is switched off.")
    return name.strip()
