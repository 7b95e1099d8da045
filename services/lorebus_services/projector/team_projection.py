"""Keep a view up to date with a team's bus, which may be slow, away, or no longer ours to read.

A question waits briefly for the bus, and for as long as events keep coming. Then it is answered
from the view as it is, with this machine's queued writes laid over it.
"""

import asyncio
import time

from lorebus.errors import Unavailable
from lorebus.log.link import Bus, patiently
from lorebus.log.membership import MemberFolder, Membership
from lorebus.log.rights import Forbidden
from lorebus.node_api.protocol import Progress
from lorebus.node_api.questions.status import TeamState
from lorebus_services.projector.fold import Fold
from lorebus_services.projector.outage import Outage
from lorebus_services.projector.projection import BeforeRebuild, Projection

WAIT_SECONDS = 2.5
# For a bus that was away a moment ago, and for a briefing.
BRIEF_WAIT_SECONDS = 0.15
# Enough for a second try, on a new link.
PATIENCE_SECONDS = 0.05
DENIED_RETRY_SECONDS = 15.0
CHECK_SECONDS = 20.0
SYNC_NOTE_SECONDS = 1.0


class TeamProjection(Projection):
    def __init__(
        self, folder: MemberFolder, membership: Membership, before_rebuild: BeforeRebuild
    ) -> None:
        super().__init__(folder.view, folder.repo, Bus.at(membership.address), before_rebuild)
        self.membership = membership
        self._folder, self._author = folder, membership.address.principal
        self._trouble: str | None = None
        self._denial = folder.denial
        self._outage, self._noted_at = Outage(), 0.0
        self._overlaid: tuple[Fold, tuple[int, ...]] | None = None
        self._attempts: set[asyncio.Task[None]] = set()

    async def open(self) -> None:
        await super().open()
        self._watcher = asyncio.create_task(self._keep_up())

    async def current(self, progress: Progress, *, in_a_hurry: bool = False) -> Fold:
        await self._wait_for_bus(progress, in_a_hurry and self._folder.synced_at is not None)
        fold, signature = self.fold, self._folder.outbox.signature()
        if self._overlaid != (fold, signature):
            self._overlaid = fold, signature
            fold.overlay(self._folder.outbox.waiting(), self._author)
        return fold

    def require_read_right(self) -> None:
        if self._denial:
            raise Forbidden(self._denial)

    def team_state(self) -> TeamState:
        outbox = self._folder.outbox
        return TeamState(
            online=self._trouble is None,
            trouble=self._trouble,
            synced_at=self._folder.synced_at,
            may_read=self._denial is None,
            may_write=self._denial is None and self._folder.may_write,
            queued=len(outbox.asked_for()),
            refused=len(outbox.refused()),
        )

    @property
    def is_online(self) -> bool:
        return self._trouble is None

    async def close(self) -> None:
        tasks = [self._watcher, *self._attempts]
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        await super().close()
        await self._bus.close()

    async def _wait_for_bus(self, progress: Progress, in_a_hurry: bool) -> None:
        is_away = not (self.is_online or self._denial)
        attempt = next(iter(self._attempts)) if is_away and self._attempts else self._try(progress)
        while not attempt.done():
            before, is_brief = self.fold.mark, in_a_hurry or is_away
            await asyncio.wait([attempt], timeout=BRIEF_WAIT_SECONDS if is_brief else WAIT_SECONDS)
            if attempt.done() or in_a_hurry:
                break
            if self.fold.mark == before and not self._is_busy:
                self._trouble = self._trouble or "it does not answer"
                break
        if attempt.done() and not attempt.cancelled():
            attempt.result()

    def _try(self, progress: Progress) -> asyncio.Task[None]:
        """Start an attempt to catch up, which outlasts a question that stops waiting for it."""
        attempt = asyncio.create_task(self._sync(progress))
        self._attempts.add(attempt)
        attempt.add_done_callback(self._attempts.discard)
        return attempt

    async def _sync(self, progress: Progress) -> None:
        try:
            await patiently(
                self._bus, lambda link: self._catch_up(link, progress), PATIENCE_SECONDS
            )
        except Forbidden as refusal:
            self._trouble = str(refusal).partition("\n")[0]
            self._note_denial(str(refusal))
        except Unavailable as trouble:
            self._trouble = str(trouble).partition("\n")[0]
        else:
            self._trouble = None
            self._outage.reset()
            self._note_denial(None)
            if time.monotonic() - self._noted_at > SYNC_NOTE_SECONDS:
                self._noted_at = time.monotonic()
                self._folder.note_synced()

    def _note_denial(self, denial: str | None) -> None:
        if denial != self._denial:
            self._denial = denial
            self._folder.note_denial(denial)

    async def _keep_up(self) -> None:
        """Follow unasked, so that the view is fresh when the bus goes, and erasures arrive."""
        while True:
            await asyncio.wait([self._try(lambda *_: None)])
            if self.is_online and self._follower:
                await asyncio.wait([self._follower], timeout=CHECK_SECONDS)
            elif self._denial:
                await asyncio.sleep(DENIED_RETRY_SECONDS)
            else:
                await self._outage.pause()
