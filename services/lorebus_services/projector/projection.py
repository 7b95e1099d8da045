"""Keep one repository's view, which is a fold and its file, up to date with its stream.

Invariants:

* `current` returns only once everything that the stream had acknowledged is folded.
* A file that is missing or damaged, or a log that has lost messages, leads to a rebuild.
* No rebuild drops an event that the view held, unless it was erased or the user asks for that.
* After an erasure or an undo, the view is amended or made anew before the next answer.
* A view that cannot be saved, on a full disk for one, still answers from memory.
"""

import asyncio
import logging
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from lorebus.domain.retractions import Retractions
from lorebus.errors import LorebusError, Unavailable
from lorebus.log.follow import LogReplaced, follow
from lorebus.log.link import Bus, Interrupted, Link, patiently
from lorebus.log.membership import Membership
from lorebus.log.streams import stream_state
from lorebus.node_api.protocol import Progress
from lorebus.node_api.questions.log import Cut
from lorebus.node_api.questions.status import TeamState
from lorebus_services.projector import log_copy, rebuild
from lorebus_services.projector.amendment import amend
from lorebus_services.projector.fold import Fold
from lorebus_services.projector.rebuild import MAX_UNSAVED_EVENTS
from lorebus_services.projector.rows import HeldEvent
from lorebus_services.projector.view_file import ViewDamaged, ViewFile, replaced_views

# A save costs much the same for one event as for a hundred. Whoever reads the file saves first.
SAVE_DELAY_SECONDS = 5.0
STALL_SECONDS = 2.0

T = TypeVar("T")
# Is shown a fold that is about to be replaced, while that still holds what was erased.
BeforeRebuild = Callable[[Fold], Awaitable[None]]

log = logging.getLogger(__name__)


class Projection:
    """Follows the home's own bus. `TeamProjection` follows a team's."""

    membership: Membership | None = None

    def __init__(self, path: Path, repo: str, bus: Bus, before_rebuild: BeforeRebuild) -> None:
        self.repo, self._bus, self._before_rebuild = repo, bus, before_rebuild
        self.fold, self.file = Fold.empty(repo), ViewFile(path, repo)
        # Whether the view must be compared with the whole log before it follows it any further.
        self.is_in_doubt = False
        self._is_rebuilding = False
        self._follower: asyncio.Task[None] | None = None
        self._saver: asyncio.Task[None] | None = None
        self._rebuilding: asyncio.Task[None] | None = None
        self._stream_created, self._known_end = "", 0
        # How many gaps the stream had when they last led to a rebuild.
        self._gaps_seen = 0
        # None until the follower has shown that the log is still the one that the view came from.
        self._through: int | None = None
        self._moved = asyncio.Event()
        self._follower_lock = asyncio.Lock()
        self._rebuild_lock = asyncio.Lock()

    async def open(self) -> None:
        try:
            self.fold = await self.file.use(ViewFile.load)
        except ViewDamaged as damage:
            await self._start_over(damage)
        self.is_in_doubt |= bool(replaced_views(self.file.path))

    async def close(self) -> None:
        if self._rebuilding:
            self._rebuilding.cancel()
            await asyncio.wait([self._rebuilding])
        await self._stop_following()
        if self._saver:
            self._saver.cancel()
        with suppress(ViewDamaged, Unavailable):
            await self.save()
            await self.compact()
        await self.file.use(ViewFile.close)

    async def current(self, progress: Progress, *, in_a_hurry: bool = False) -> Fold:
        await patiently(self._bus, lambda link: self._catch_up(link, progress))
        return self.fold

    @property
    def unread(self) -> int:
        """How far the stream was ahead when it was last asked."""
        return max(self._known_end - (self._through or self.fold.mark.position), 0)

    @property
    def is_caught_up(self) -> bool:
        return self._is_following and self._through is not None and not self.unread

    @property
    def gaps(self) -> int:
        """Positions with no message, less the restored events. Erasing leaves gaps too."""
        fold = self.fold
        empty = max(self._through or 0, fold.mark.position) - fold.in_stream
        return 0 if fold.logged.retractions.erased else max(empty - fold.restored, 0)

    @property
    def is_online(self) -> bool:
        return True

    def require_read_right(self) -> None:
        """Raise if the bus no longer lets us read. The home's own refuses nothing."""

    def team_state(self) -> TeamState | None:
        return None

    async def read_file(self, read: Callable[[ViewFile], T], progress: Progress) -> T:
        """Catch up, save, and then read the file in a thread."""

        async def attempt() -> T:
            await self.current(progress)
            await self.save()
            return await self.file.use(read)

        try:
            return await attempt()
        except ViewDamaged as damage:
            await self._start_over(damage)
            return await attempt()

    async def save(self) -> None:
        await self.file.in_turn(self._commit)

    async def compact(self) -> None:
        """Return once the file's bytes hold nothing that was erased. Answers go on meanwhile."""

        async def compacted() -> None:
            if self.fold.holds_erased:
                await asyncio.to_thread(self.file.compact)
                self.fold.holds_erased = False

        if self.fold.holds_erased:
            async with self._rebuild_lock:
                self.file.beside(".replay").discard()  # A crash may have left one.
                try:
                    await self.file.in_turn(compacted)
                except ViewDamaged as damage:
                    await self._start_over(damage)

    async def note_deleted(self, positions: list[int]) -> None:
        """Forget these messages of erased memories, which the stream no longer has."""
        fold, gone = self.fold, set(positions)
        fold.to_delete = [each for each in fold.to_delete if each not in gone]
        fold.counts["erased"] = len(fold.to_delete)
        with suppress(ViewDamaged):
            await self.save()
            await self.file.use(lambda file: file.drop_erased(positions))

    async def replay(self, progress: Progress, *, drop_lost: bool = False) -> Fold:
        """Build a new view beside the live one, which answers until they are swapped."""
        async with self._rebuild_lock:
            await patiently(
                self._bus, lambda link: self._rebuild(link, Retractions(), progress, drop_lost)
            )
        return await self.current(progress)

    async def refold(self, through: int, progress: Progress) -> Fold:
        """Fold the stream up to a position. The live view learns only what the log has lost."""
        held = partial(self._with_held, lambda each: each.lost or each.message.position <= through)

        async def attempt(link: Link) -> Fold:
            known = Retractions()
            return await rebuild.replay(link, self.repo, held, known, None, progress, through)

        async with self._rebuild_lock, self._repairing_damage():
            fold = await patiently(self._bus, attempt)
            self.is_in_doubt |= not fold.lost <= self.fold.lost
        await self.current(progress)
        return fold

    async def rewind(self, cut: Cut, progress: Progress, path: Path | None = None) -> Fold:
        """Fold the state of an earlier moment. A file of it appears at `path` once it is whole."""
        undoing = replace(log_copy.within(cut), types=("events-undone",))
        undos = await self.read_file(partial(log_copy.messages, wanted=undoing), progress)
        if path is None:
            return await rebuild.rewind(self.file, cut, undos, None, progress)
        target = ViewFile(path, self.repo)
        async with target.draft(f"{path.suffix}.{secrets.token_hex(4)}.partial") as draft:
            fold = await rebuild.rewind(self.file, cut, undos, draft, progress)
            time_at = partial(log_copy.time_at, position=cut.position or 0)
            as_of = cut.time or await self.file.use(time_at)
            await draft.use(lambda file: file.set_as_of(as_of))
            await draft.use(target.take_over)
        return fold

    async def _commit(self) -> None:
        fold = self.fold  # Only now, since a rebuild may have replaced it while we waited.
        unsaved = fold.take_unsaved()
        try:
            if unsaved.log or not self.file.path.exists():
                await asyncio.to_thread(self.file.commit, unsaved)
        except Exception:
            fold.put_back(unsaved)
            raise

    async def _amend(self) -> bool:
        async def saved_and_amended() -> bool:
            await self._commit()
            return await amend(self.file, self.fold)

        async with self._repairing_damage(), self._follower_lock:
            await self._stop_following()
            await self._before_rebuild(self.fold)
            return await self.file.in_turn(saved_and_amended)

    async def _rebuild(
        self, link: Link, known: Retractions, progress: Progress, drop_lost: bool = False
    ) -> None:
        held = partial(self._with_held, lambda each: not drop_lost or _is_tombstone(each))
        await self._before_rebuild(self.fold)
        async with self.file.draft(".replay") as draft, self._repairing_damage():
            fold = await self._replay_if_whole(link, known, draft, progress)
            fold = fold or await rebuild.replay(link, self.repo, held, known, draft, progress)
            async with self._follower_lock:
                await self._stop_following()
                async with self.file.turn:
                    await asyncio.to_thread(self.file.take_over, draft)
                    self.fold, self.is_in_doubt = fold, False
                    for path in replaced_views(self.file.path):
                        ViewFile(path, self.repo).discard()

    async def _replay_if_whole(
        self, link: Link, known: Retractions, draft: ViewFile, progress: Progress
    ) -> Fold | None:
        """Replay without looking for lost events, and let DuckDB show that there were none."""
        if self._needs_rebuild or self.fold.lost:
            return None
        checksum = partial(log_copy.checksum, through=self.fold.mark.position)
        await self.save()
        held = await self.file.use(checksum)
        fold = await rebuild.replay(link, self.repo, None, known, draft, progress)
        return fold if held == await draft.use(checksum) else None

    async def _with_held(
        self, keep: Callable[[HeldEvent], bool], work: Callable[[Iterator[HeldEvent]], None]
    ) -> None:
        await self.save()
        await self.file.use(lambda file: work(filter(keep, file.held_with_replaced())))

    @asynccontextmanager
    async def _repairing_damage(self) -> AsyncIterator[None]:
        try:
            yield
        except ViewDamaged as damage:
            await self._start_over(damage)
            raise Interrupted("the view's file was damaged") from damage

    async def _catch_up(self, link: Link, progress: Progress) -> None:
        await self._reach_end(link, progress)
        while self._needs_rebuild:
            await self._await_rebuild(link, progress)
            await self._reach_end(link, progress)

    async def _await_rebuild(self, link: Link, progress: Progress) -> None:
        """Start a rebuild or join the one under way. It goes on when its askers give up."""
        if self._rebuilding is None or self._rebuilding.done():
            self._rebuilding = asyncio.create_task(self._rebuild_if_due(link, progress))
            self._rebuilding.add_done_callback(lambda done: done.cancelled() or done.exception())
        await asyncio.shield(self._rebuilding)

    async def _rebuild_if_due(self, link: Link, progress: Progress) -> None:
        async with self._rebuild_lock:
            if self._needs_rebuild or self._is_far_behind:
                self._is_rebuilding = True
                try:
                    if self.is_in_doubt or self._is_far_behind or not await self._amend():
                        known = self.fold.logged.retractions.for_next_fold()
                        await self._rebuild(link, known, progress)
                finally:
                    self._is_rebuilding = False

    @property
    def _is_busy(self) -> bool:
        return self.file.turn.locked() or self._is_rebuilding

    @property
    def _needs_rebuild(self) -> bool:
        return self.fold.is_outdated or self.is_in_doubt

    @property
    def _is_far_behind(self) -> bool:
        """Whether to replay. That is quicker than following, as it writes each state once."""
        return self.fold.mark.position == 0 and self._known_end > 2 * MAX_UNSAVED_EVENTS

    async def _reach_end(self, link: Link, progress: Progress) -> None:
        if not self._is_busy and self.file.was_tampered_with():
            await self._start_over(ViewDamaged("something else changed it"))
        known = self._through or 0
        stream = await stream_state(link, self.repo)
        self._known_end = stream.last_position
        if self._is_far_behind or self.is_in_doubt:
            await self._await_rebuild(link, progress)
        if stream.created != self._stream_created or stream.last_position < known:
            self._stream_created = stream.created
            async with self._follower_lock:
                await self._stop_following()
        while (
            not self._is_following or self._through is None or self._through < stream.last_position
        ):
            progress("Reading the log", self._through or 0, stream.last_position)
            await self._advance(link)
            if self.is_in_doubt:
                return
            if self._stream_created != stream.created:
                raise Interrupted("the stream was made anew")
        if self._gaps_seen != stream.gaps > self._through - self.fold.in_stream:
            self._gaps_seen, self.is_in_doubt = stream.gaps, True

    @property
    def _is_following(self) -> bool:
        return self._follower is not None and not self._follower.done()

    async def _advance(self, link: Link) -> None:
        async with self._follower_lock:
            if self._follower is None or self._follower.done():
                self._through = None
                self._follower = asyncio.create_task(self._follow(link))
                self._follower.add_done_callback(self._on_follower_end)
            follower, moved = self._follower, self._moved
        with suppress(TimeoutError):
            await asyncio.wait_for(moved.wait(), STALL_SECONDS)
        if follower.done() and not follower.cancelled():
            follower.result()
        elif not moved.is_set() and self._through is not None and not self._is_busy:
            # What we wait for may have been deleted. A new consumer finds the true end.
            async with self._follower_lock:
                await self._stop_following()
            raise Interrupted("the log's newest events did not arrive")

    def _on_follower_end(self, follower: asyncio.Task[None]) -> None:
        error = None if follower.cancelled() else follower.exception()
        if error and not isinstance(error, LorebusError):
            log.error("Stopped following %s", self.file.path.name, exc_info=error)
        self._announce()

    def _announce(self) -> None:
        self._moved.set()
        self._moved = asyncio.Event()

    async def _follow(self, link: Link) -> None:
        try:
            async with aclosing(follow(link, self.repo, self.fold.mark)) as batches:
                async for batch in batches:
                    fold, began = self.fold, time.monotonic()
                    fold.apply(batch.messages)
                    self._through = batch.through
                    self._announce()
                    if fold.ledger is not fold.logged:  # An overlay is slow, so redo it seldom.
                        await asyncio.sleep(time.monotonic() - began)
                    await self._schedule_save()
        except LogReplaced:
            self.is_in_doubt = True

    async def _schedule_save(self) -> None:
        if len(self.fold.unsaved.log) >= MAX_UNSAVED_EVENTS:
            with suppress(ViewDamaged, Unavailable):  # The saver meets the same, and deals with it.
                await self.save()
        if self._saver is None or self._saver.done():
            self._saver = asyncio.create_task(self._save_soon())

    async def _save_soon(self) -> None:
        while self.fold.unsaved.log or not self.file.path.exists():
            await asyncio.sleep(SAVE_DELAY_SECONDS)
            try:
                await self.save()
                await self.file.use(ViewFile.drop_cache)
            except ViewDamaged as damage:
                await self._start_over(damage)
            except Unavailable as trouble:
                log.warning("Cannot save the view: %s", trouble)

    async def _start_over(self, damage: ViewDamaged) -> None:
        """Fold the events that the file still gives, which takes no bus."""

        async def recover() -> None:
            try:
                self.fold, self.is_in_doubt = await rebuild.recover(self.file), True
            except ViewDamaged:
                await asyncio.to_thread(self.file.discard, keep_as=".damaged")
                self.fold = Fold.empty(self.repo)

        log.warning("Rebuilding %s: %s", self.file.path.name, damage)
        async with self._follower_lock:
            await self._stop_following()
            await self.file.in_turn(recover)

    async def _stop_following(self) -> None:
        follower, self._follower = self._follower, None
        if follower:
            follower.cancel()
            await asyncio.wait([follower])
        self._through = None


def _is_tombstone(held: HeldEvent) -> bool:
    # These are never dropped, or a log that was rolled back would bring an erased memory back.
    return held.message.subject.endswith(".memory-erased")
