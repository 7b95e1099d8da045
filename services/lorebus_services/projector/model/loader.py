"""Get something ready in the background, once, when that may take a download."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Generic, TypeVar

from lorebus.errors import Unavailable
from lorebus.view.questions import Progress
from lorebus_services.projector.model.files import OnBytes

# A question waits for a download that moves, up to a limit. The download then goes on without it.
DOWNLOAD_WAIT_SECONDS = 120.0
DOWNLOAD_STALL_SECONDS = 5.0
RETRY_SECONDS = 600.0
# How often whoever waits is told how far it is.
PROGRESS_SECONDS = 0.2

Files = TypeVar("Files")
Loaded = TypeVar("Loaded")

log = logging.getLogger(__name__)


class Loader(Generic[Files, Loaded]):
    def __init__(
        self, title: str, find: Callable[[OnBytes, bool], Files], load: Callable[[Files], Loaded]
    ) -> None:
        """`find` is told whether it may fetch. Either raises to say why there is nothing."""
        self._title, self._find, self._load = title, find, load
        self._loading: Future[Loaded | str] | None = None
        self._began = self._last_byte = 0.0
        self._bytes = 0, 0
        self._has_files = self._may_fetch = False

    def allow_fetching(self) -> None:
        """Until then only hooks have asked, and a hook never downloads."""
        if not (self._may_fetch or self._has_files):
            self._loading = None
        self._may_fetch = True

    @property
    def loaded(self) -> Loaded | None:
        outcome = self._outcome
        return None if isinstance(outcome, str) else outcome

    @property
    def why_not(self) -> str:
        """Why `get` gave nothing."""
        return self._outcome if isinstance(self._outcome, str) else ""

    def begin(self) -> None:
        """For whoever will soon ask for it."""
        self._start()

    async def get(self, progress: Progress) -> Loaded | None:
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
