"""Tell whether one fact entails or contradicts another, with a model in a child process.

The model needs over half of the node's memory and is seldom asked, so its process is ended when
idle. If that process fails there is no opinion, and the rules decide alone.
The child runs `deberta` as a program.
"""

import asyncio
import logging
import os
import sys
import time
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from pathlib import Path

import msgspec

from lorebus.language.relation import Entailment

IDLE_SECONDS = 60.0
ANSWER_SECONDS = 20.0
# After a failure, so that a child that hangs does not hold up every write.
PAUSE_SECONDS = 60.0
CACHED_OPINIONS = 4_096

# -P keeps a repository's files from being imported as ours.
_COMMAND = sys.executable, "-P", "-m", "lorebus_services.search.models.deberta"
# For matrices this small, more threads cost more than they save.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}

log = logging.getLogger(__name__)


class EntailmentModel:
    """Start the child process when it is needed, ask it, and cache its opinions."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # Cached, since a writer asks before it publishes, and again after.
        self.known: dict[tuple[str, str], Entailment | None] = {}
        self._child: Process | None = None
        self._idle: asyncio.TimerHandle | None = None
        self._lock = asyncio.Lock()
        self._paused_until = 0.0

    async def opinion(self, stored: str, new: str) -> Entailment | None:
        """Return the model's opinion, or None if the pair is too long or the child failed."""
        if (stored, new) not in self.known:
            # A caller that gives up must not leave its answer in the pipe for the next one.
            await asyncio.shield(self._ask_and_cache(stored, new))
        return self.known.get((stored, new))

    async def close(self) -> None:
        self._paused_until = float("inf")
        await self._stop()

    async def _ask_and_cache(self, stored: str, new: str) -> None:
        async with self._lock:
            if (stored, new) in self.known or time.monotonic() < self._paused_until:
                return
            try:
                self.known[stored, new] = await asyncio.wait_for(
                    self._ask(stored, new), ANSWER_SECONDS
                )
            except (OSError, msgspec.DecodeError) as error:
                log.warning("The entailment model gave no answer: %r", error)
                self._paused_until = max(self._paused_until, time.monotonic() + PAUSE_SECONDS)
                await self._stop()
            if len(self.known) > CACHED_OPINIONS:
                del self.known[next(iter(self.known))]

    async def _ask(self, stored: str, new: str) -> Entailment | None:
        if self._idle:
            self._idle.cancel()
        child = await self._running_child()
        assert child.stdin and child.stdout
        child.stdin.write(msgspec.json.encode((stored, new)) + b"\n")
        answer = await child.stdout.readline()
        self._idle = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._kill)
        opinion: Entailment | None = msgspec.json.decode(answer, type=Entailment | None)
        return opinion

    async def _running_child(self) -> Process:
        if self._child is None or self._child.returncode is not None:
            # In a session of its own, Ctrl-C reaches only the node, which then ends it.
            self._child = await asyncio.create_subprocess_exec(
                *_COMMAND,
                self.folder,
                stdin=PIPE,
                stdout=PIPE,
                env=os.environ | _ONE_THREAD,
                start_new_session=True,
            )
        return self._child

    async def _stop(self) -> None:
        if child := self._kill():
            await child.wait()

    def _kill(self) -> Process | None:
        child, self._child = self._child, None
        if child:
            with suppress(ProcessLookupError):
                child.kill()
        return child
