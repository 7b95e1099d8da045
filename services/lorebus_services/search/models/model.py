"""Load the node's models in the background. The node works on without one that is missing."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from lorebus.base.settings import Settings
from lorebus.errors import Unavailable
from lorebus.node_api.protocol import Progress
from lorebus.node_api.questions.search import KEYWORD_ONLY
from lorebus_services.search.models.embedding import Embedder, LoadedModel
from lorebus_services.search.models.entailment import EntailmentModel
from lorebus_services.search.models.files import (
    EmbeddingFiles,
    OnBytes,
    embedding_files,
    entailment_folder,
)

OFF = "off"
# A request waits for a download while bytes arrive, up to a limit. The download then goes on.
DOWNLOAD_WAIT_SECONDS = 120.0
DOWNLOAD_STALL_SECONDS = 5.0
RETRY_SECONDS = 600.0
# Files that are on the disk are found within this time.
FIND_SECONDS = 0.2
# How often a waiting request is told the progress.
PROGRESS_SECONDS = 0.2

_TRIAL_PAIR = "The pool is 10.", "The pool is 50."

Files = TypeVar("Files")
Loaded = TypeVar("Loaded")

log = logging.getLogger(__name__)


class Loader(Generic[Files, Loaded]):
    """Find a model's files and load it, once, in a thread. A failure is tried again later.

    `find` is told whether it may download. It and `load` raise to say why there is no model.
    """

    def __init__(
        self, title: str, find: Callable[[OnBytes, bool], Files], load: Callable[[Files], Loaded]
    ) -> None:
        self._title, self._find, self._load = title, find, load
        self._loading: Future[Loaded | str] | None = None
        self._began = self._last_byte = 0.0
        self._bytes = 0, 0
        self._has_files = self._may_fetch = False

    def allow_fetching(self) -> None:
        """Allow downloads from now on. Before, only hooks have asked, and they never download."""
        if not (self._may_fetch or self._has_files):
            self._loading = None
        self._may_fetch = True

    @property
    def loaded(self) -> Loaded | None:
        outcome = self._outcome
        return None if isinstance(outcome, str) else outcome

    @property
    def why_not(self) -> str:
        """The reason why `get` returned no model, or an empty string."""
        return self._outcome if isinstance(self._outcome, str) else ""

    def begin(self) -> None:
        """Start loading, and do not wait for it."""
        self._start()

    async def is_missing(self) -> bool:
        """Return whether there is no model, without waiting for one to download or load."""
        loading, deadline = self._start(), time.monotonic() + FIND_SECONDS
        while not (loading.done() or self._has_files) and time.monotonic() < deadline:
            await asyncio.sleep(FIND_SECONDS / 20)
        return self.loaded is None if loading.done() else not self._has_files

    async def get(self, progress: Progress) -> Loaded | None:
        """Return the model, or None if it failed to load or its download takes too long."""
        loading = self._start()
        while not loading.done() and self._is_worth_waiting():
            if self._bytes[1]:
                progress(f"Downloading the {self._title}", *self._bytes)
            with suppress(TimeoutError):
                await asyncio.wait_for(
                    asyncio.shield(asyncio.wrap_future(loading)), PROGRESS_SECONDS
                )
        return self.loaded

    @property
    def _outcome(self) -> Loaded | str:
        if self._loading and self._loading.done():
            return self._loading.result()
        return f"The {self._title} is still being downloaded."

    def _start(self) -> Future[Loaded | str]:
        now = time.monotonic()
        may_retry = self.why_not and now - self._began > RETRY_SECONDS
        if self._loading is None or (self._loading.done() and may_retry):
            self._loading, self._began, self._last_byte = Future(), now, now
            # A daemon, so that a download never keeps the node from stopping.
            threading.Thread(target=self._run, args=[self._loading], daemon=True).start()
        return self._loading

    def _is_worth_waiting(self) -> bool:
        now = time.monotonic()
        is_moving = now - self._last_byte < DOWNLOAD_STALL_SECONDS
        return self._has_files or (is_moving and now - self._began < DOWNLOAD_WAIT_SECONDS)

    def _run(self, loading: Future[Loaded | str]) -> None:
        try:
            files = self._find(self._on_bytes, self._may_fetch)
            self._has_files = True
            loading.set_result(self._load(files))
        except Exception as error:
            log.warning(
                "No %s: %s", self._title, error, exc_info=not isinstance(error, Unavailable)
            )
            loading.set_result(str(error))

    def _on_bytes(self, done: int, total: int) -> None:
        self._bytes, self._last_byte = (done, total), time.monotonic()


class Model(Loader[EmbeddingFiles, LoadedModel]):
    """Load the embedding model, and hold the loader of the entailment model.

    They come together, since only facts whose vectors are near are checked for entailment.
    """

    def __init__(self, settings: Callable[[], Settings], cache: Path) -> None:
        super().__init__(
            "embedding model",
            self._find_embedding,
            lambda files: LoadedModel(Embedder(files), cache),
        )
        self._settings = settings
        self.entailment = Loader("judge model", self._find_entailment, EntailmentModel)

    def allow_fetching(self) -> None:
        super().allow_fetching()
        self.entailment.allow_fetching()

    async def trouble(self, progress: Progress) -> str:
        """Fetch, load and try the models. Return what the user lacks and why, if anything."""
        self.allow_fetching()
        if not await self.get(progress):
            return f"{KEYWORD_ONLY}. {self.why_not}"
        entailment = await self.entailment.get(progress)
        if entailment and await entailment.opinion(*_TRIAL_PAIR):
            return ""
        why = self.entailment.why_not
        if entailment:
            why = (
                f"The judge in {entailment.folder} does not run.\n"
                "Replace or delete that folder, then run `lorebus down`."
            )
        return f"Rules alone tell duplicates from conflicts. {why}"

    async def close(self) -> None:
        if entailment := self.entailment.loaded:
            await entailment.close()
        if model := self.loaded:
            model.close()

    def _find_embedding(self, on_bytes: OnBytes, may_fetch: bool) -> EmbeddingFiles:
        name = _unless_off(self._settings().model, "model")
        return embedding_files(name, on_bytes, may_fetch=may_fetch)

    def _find_entailment(self, on_bytes: OnBytes, may_fetch: bool) -> Path:
        name = _unless_off(self._settings().judge, "judge")
        return entailment_folder(name, on_bytes, may_fetch=may_fetch)


def _unless_off(name: str, setting: str) -> str:
    if name.strip().lower() == OFF:
        raise Unavailable(f"The {setting} is switched off.")
    return name.strip()
