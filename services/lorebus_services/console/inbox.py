"""Find the memories that wait for a person. A whole check can be slow, so it runs aside."""

import asyncio
import time
from contextlib import suppress

from lorebus.errors import LorebusError
from lorebus.flows.verifying import Verification
from lorebus.flows.workspace import Inspection, Workspace
from lorebus_services.console.catalogue import Row

# A check that nobody asked for waits this many times as long as the last one took.
REST_FACTOR = 20
# After this a page is shown with what the last check found, and fetches itself again.
CHECK_WAIT_SECONDS = 1.0


class Inbox:
    def __init__(self, workspace: Workspace, *, has_checkout: bool) -> None:
        self._workspace, self._has_checkout = workspace, has_checkout
        self._checking: asyncio.Task[None] | None = None
        self._withheld: set[str] | None = None
        self._rests_until, self._is_closed = 0.0, False
        self.done = self.total = 0

    @property
    def is_checking(self) -> bool:
        return self._checking is not None and not self._checking.done()

    async def check(self, rows: dict[str, Row], *, afresh: bool) -> None:
        """Start one if it is due, and give it a moment to end."""
        is_due = afresh or time.monotonic() >= self._rests_until
        if self._has_checkout and is_due and not self.is_checking:
            self._checking = asyncio.create_task(
                self._check([r for r in rows.values() if r.is_live])
            )
            await asyncio.wait([self._checking], timeout=CHECK_WAIT_SECONDS)

    def waiting(self, rows: dict[str, Row]) -> list[Row] | None:
        """As the newest whole check found them. None until the first has ended."""
        if not self._has_checkout:
            return [row for row in rows.values() if row.status == "stale"]
        if (ended := self._checking) and ended.done():
            self._checking = None  # Its failure is told once, and does not outlast its cause.
            ended.result()
        if self._withheld is None:
            return None
        return [row for row in rows.values() if row.is_live and row.id in self._withheld]

    def drop(self, memory_id: str) -> None:
        if self._withheld:
            self._withheld.discard(memory_id)

    async def close(self) -> None:
        self._is_closed = True
        if self._checking:
            with suppress(LorebusError):
                await self._checking

    async def _check(self, rows: list[Row]) -> None:
        began, self.done, self.total = time.monotonic(), 0, len(rows)
        verification = Verification(self._workspace, Inspection(self._workspace))
        await verification.look_closely([row.entry for row in rows])

        def is_withheld(row: Row) -> bool:
            self.done += 1
            return verification.judge(row.entry).verdict in ("stale", "suspect")

        wanted = (row.id for row in rows if not self._is_closed and is_withheld(row))
        self._withheld = await asyncio.to_thread(set, wanted)
        self._rests_until = time.monotonic() + REST_FACTOR * (time.monotonic() - began)
