"""Keep one repository's view level with its stream.

Invariants:

* `current` returns only once everything that the stream had acknowledged is folded.
* A file that is missing or damaged, or a log that has lost messages, leads to a rebuild.
* No rebuild drops an event that the view held, unless it was erased or the user asks for that.
* After an erasure or an undo, the view is made anew before the next answer.
* A view that cannot be saved, on a full disk for one, still answers from memory.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import aclosing, asynccontextmanager, suppress
from typing import TypeVar

from lorebus.domain.retractions import Retractions
from lorebus.errors import DiskTrouble, LorebusError, Unavailable
from lorebus.log.follow import LogReplaced, follow
from lorebus.log.link import Bus, Interrupted, Link, patiently
from lorebus.log.streams import stream_state
from lorebus.node_api.questions import Progress, TeamState
from lorebus_services.projector.fold import Fold
from lorebus_services.projector.replaying import fill
from lorebus_services.projector.rows import Held
from lorebus_services.projector.stored_fold import MAX_UNSAVED_EVENTS, StoredFold
from lorebus_services.projector.view_file import Damaged, ViewFile

# A save costs much the same for one event as for a hundred. Whoever reads the file saves first.
SAVE_DELAY_SECONDS = 5.0
STALL_SECONDS = 2.0

T = TypeVar("T")

log = logging.getLogger(__name__)


class Projection:
    def __init__(self, stored: StoredFold, bus: Bus) -> None:
        self.stored, self._bus, self._repo = stored, bus, stored.fold.repo
        self._follower: asyncio.Task[None] | None = None
        self._saver: asyncio.Task[None] | None = None
        self._remaking: asyncio.Task[None] | None = None
        self._stream_created, self._known_end = "", 0
        # How many gaps the stream had when they last led to a rebuild.
        self._gaps_seen = 0
        # None until the follower has shown that the log is still the one that the view came from.
        self._through: int | None = None
        self._moved = asyncio.Event()
        self._steering = asyncio.Lock()
        self._replaying = asyncio.Lock()
        # Is shown an outdated fold, while that still holds what is about to be erased.
        self.before_remaking: Callable[[Fold], Awaitable[None]] | None = None

    async def current(self, progress: Progress, *, in_a_hurry: bool = False) -> Fold:
        await patiently(self._bus, lambda link: self._catch_up(link, progress))
        return self.stored.fold

    @property
    def unread(self) -> int:
        """How far the stream was ahead when it was last asked."""
        return max(self._known_end - (self._through or self.stored.fold.mark.position), 0)

    @property
    def is_level(self) -> bool:
        return self._is_following and self._through is not None and not self.unread

    @property
    def gaps(self) -> int:
        """Positions with no message, less the restored events. Erasing leaves gaps too."""
        fold = self.stored.fold
        empty = max(self._through or 0, fold.mark.position) - fold.in_stream
        return 0 if fold.logged.retractions.erased else max(empty - fold.restored, 0)

    def require_read_right(self) -> None:
        """The home's own bus refuses nothing."""

    def team_state(self) -> TeamState | None:
        return None

    async def read_file(self, read: Callable[[ViewFile], T], progress: Progress) -> T:
        try:
            return await self._read_file(read, progress)
        except Damaged as damage:
            await self._start_over(damage)
            return await self._read_file(read, progress)

    async def save_now(self, progress: Progress) -> int:
        """Return how many events the file still lacks."""
        with suppress(DiskTrouble):
            await self.read_file(lambda _: None, progress)
        return len(self.stored.fold.unsaved.log)

    async def replay(self, progress: Progress, *, drop_lost: bool = False) -> Fold:
        """Build a new view beside the live one, which answers until they are swapped."""
        async with self._replaying:
            await patiently(
                self._bus, lambda link: self._remake(link, Retractions(), progress, drop_lost)
            )
        return await self.current(progress)

    async def refold(self, through: int, progress: Progress) -> Fold:
        """Fold the log up to a position. The live view learns only what the log has lost."""
        async with self._replaying, self._fresh() as fresh:

            async def attempt(link: Link) -> None:
                await fill(fresh, link, with_held, Retractions(), progress, through)

            async def with_held(work: Callable[[Iterator[Held]], None]) -> None:
                await self.stored.with_held(
                    lambda held: work(e for e in held if e.lost or e.message.position <= through)
                )

            await patiently(self._bus, attempt)
            self.stored.is_in_doubt |= not fresh.fold.lost <= self.stored.fold.lost
        await self.current(progress)
        return fresh.fold

    async def _remake(
        self, link: Link, foresight: Retractions, progress: Progress, drop_lost: bool = False
    ) -> None:
        async def with_held(work: Callable[[Iterator[Held]], None]) -> None:
            await self.stored.with_held(lambda all_: work(_tombstones(all_) if drop_lost else all_))

        if self.before_remaking:
            await self.before_remaking(self.stored.fold)
        async with self._fresh() as fresh:
            await fill(fresh, link, with_held, foresight, progress)
            async with self._steering:
                await self._stop_following()
                await self.stored.take_over(fresh)

    @asynccontextmanager
    async def _fresh(self) -> AsyncIterator[StoredFold]:
        fresh = StoredFold(self.stored.file.path.with_suffix(".replay"), self._repo)
        try:
            yield fresh
        except Damaged as damage:
            await self._start_over(damage)
            raise Interrupted("the view's file was damaged") from damage
        finally:
            await fresh.use(ViewFile.discard)

    async def close(self) -> None:
        if self._remaking:
            self._remaking.cancel()
            await asyncio.wait([self._remaking])
        await self._stop_following()
        if self._saver:
            self._saver.cancel()
        with suppress(Damaged, Unavailable):
            await self.stored.save()
        await self.stored.use(ViewFile.close)

    async def _read_file(self, read: Callable[[ViewFile], T], progress: Progress) -> T:
        await self.current(progress)
        await self.stored.save()
        return await self.stored.use(read)

    async def _catch_up(self, link: Link, progress: Progress) -> None:
        await self._reach_end(link, progress)
        while self._needs_remaking:
            await self._await_remaking(link, progress)
            await self._reach_end(link, progress)

    async def _await_remaking(self, link: Link, progress: Progress) -> None:
        """All askers share one, which goes on when they give up."""
        if self._remaking is None or self._remaking.done():
            self._remaking = asyncio.create_task(self._remake_if_due(link, progress))
            self._remaking.add_done_callback(lambda done: done.cancelled() or done.exception())
        await asyncio.shield(self._remaking)

    async def _remake_if_due(self, link: Link, progress: Progress) -> None:
        async with self._replaying:
            if self._needs_remaking or self._is_far_behind:
                foresight = self.stored.fold.logged.retractions.as_foresight()
                with self.stored.being_remade():
                    await self._remake(link, foresight, progress)

    @property
    def _needs_remaking(self) -> bool:
        return self.stored.fold.is_outdated or self.stored.is_in_doubt

    @property
    def _is_far_behind(self) -> bool:
        """A replay is quicker than following, as it writes each state only once."""
        return self.stored.fold.mark.position == 0 and self._known_end > 2 * MAX_UNSAVED_EVENTS

    async def _reach_end(self, link: Link, progress: Progress) -> None:
        if self.stored.was_tampered_with():
            await self._start_over(Damaged("something else changed it"))
        known = self._through or 0
        stream = await stream_state(link, self._repo)
        self._known_end = stream.last_position
        if self._is_far_behind or self.stored.is_in_doubt:
            await self._await_remaking(link, progress)
        if stream.created != self._stream_created or stream.last_position < known:
            self._stream_created = stream.created
            async with self._steering:
                await self._stop_following()
        while (
            not self._is_following or self._through is None or self._through < stream.last_position
        ):
            progress("Reading the log", self._through or 0, stream.last_position)
            await self._advance(link)
            if self.stored.is_in_doubt:
                return
            if self._stream_created != stream.created:
                raise Interrupted("the stream was made anew")
        if self._gaps_seen != stream.gaps > self._through - self.stored.fold.in_stream:
            self._gaps_seen, self.stored.is_in_doubt = stream.gaps, True

    @property
    def _is_following(self) -> bool:
        return self._follower is not None and not self._follower.done()

    async def _advance(self, link: Link) -> None:
        async with self._steering:
            if self._follower is None or self._follower.done():
                self._through = None
                self._follower = asyncio.create_task(self._follow(link))
                self._follower.add_done_callback(self._on_follower_end)
            follower, moved = self._follower, self._moved
        with suppress(TimeoutError):
            await asyncio.wait_for(moved.wait(), STALL_SECONDS)
        if follower.done() and not follower.cancelled():
            follower.result()
        elif not moved.is_set() and self._through is not None and not self.stored.is_busy:
            # What we wait for may have been deleted. A new consumer finds the true end.
            async with self._steering:
                await self._stop_following()
            raise Interrupted("the log's newest events did not arrive")

    def _on_follower_end(self, follower: asyncio.Task[None]) -> None:
        error = None if follower.cancelled() else follower.exception()
        if error and not isinstance(error, LorebusError):
            log.error("Stopped following %s", self.stored.file.path.name, exc_info=error)
        self._announce()

    def _announce(self) -> None:
        self._moved.set()
        self._moved = asyncio.Event()

    async def _follow(self, link: Link) -> None:
        try:
            async with aclosing(follow(link, self._repo, self.stored.fold.mark)) as batches:
                async for batch in batches:
                    fold, began = self.stored.fold, time.monotonic()
                    fold.apply(batch.messages)
                    self._through = batch.through
                    self._announce()
                    if fold.ledger is not fold.logged:  # Laying it anew is slow, so do it seldom.
                        await asyncio.sleep(time.monotonic() - began)
                    await self._keep_file_close()
        except LogReplaced:
            self.stored.is_in_doubt = True

    async def _keep_file_close(self) -> None:
        if len(self.stored.fold.unsaved.log) >= MAX_UNSAVED_EVENTS:
            with suppress(Damaged, Unavailable):  # The saver meets the same, and deals with it.
                await self.stored.save()
        if self._saver is None or self._saver.done():
            self._saver = asyncio.create_task(self._save_soon())

    async def _save_soon(self) -> None:
        while self.stored.fold.unsaved.log or not self.stored.file.path.exists():
            await asyncio.sleep(SAVE_DELAY_SECONDS)
            try:
                await self.stored.save()
                await self.stored.use(ViewFile.drop_cache)
            except Damaged as damage:
                await self._start_over(damage)
            except Unavailable as trouble:
                log.warning("Cannot save the view: %s", trouble)

    async def _start_over(self, damage: Damaged) -> None:
        async with self._steering:
            await self._stop_following()
            await self.stored.start_over(damage)

    async def _stop_following(self) -> None:
        follower, self._follower = self._follower, None
        if follower:
            follower.cancel()
            await asyncio.wait([follower])
        self._through = None


def _tombstones(events: Iterator[Held]) -> Iterator[Held]:
    """Without one, a log that was rolled back would bring an erased memory back."""
    return (each for each in events if each.message.subject.endswith(".memory-erased"))
