"""Publish events for callers that do not wait for them.

Use is recorded at nearly every recall, and hardly any answer depends on it. So it is held back for
a moment and sent in one go, when the caller has long had its answer. A session's report is held
for longer, so that one event covers many of its hooks.

A node that is killed loses what it still holds.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Coroutine, Sequence
from typing import Literal

from lorebus.domain.events import BriefingGiven, Event, MemoryVerified, SessionReported
from lorebus.domain.ledger import Ledger
from lorebus.domain.state import FOLDER_AGENT
from lorebus_services.node.session_reports import SessionReports

HOLD_USE_SECONDS = 0.5
HOLD_REPORT_SECONDS = 120.0
WAIT_SECONDS = 5.0

Publish = Callable[[str, Sequence[Event]], Coroutine[None, None, object]]
# What an answer depends on. Each includes those before it.
Needs = Literal["checks", "renewals", "reports"]


class Recorder:
    def __init__(self, publish: Publish, reports: SessionReports) -> None:
        self._publish, self._reports = publish, reports
        self._held: dict[str, list[Event]] = {}
        self._report_timers: dict[str, asyncio.TimerHandle] = {}
        # What is being published, and whether it only records use.
        self._underway: defaultdict[str, dict[asyncio.Task[None], bool]] = defaultdict(dict)

    def add(self, repo: str, events: Sequence[Event], ledger: Ledger | None = None) -> None:
        """Take events to publish. The view's ledger tells which uses must renew their memories."""
        if not events:
            return
        loop = asyncio.get_running_loop()
        if repo not in self._held:
            loop.call_later(HOLD_USE_SECONDS, self._release, repo)
        held = self._held.setdefault(repo, [])
        for each in events:
            held += self._reports.add(each, ledger) if isinstance(each, SessionReported) else [each]
        if repo in self._reports.repos and repo not in self._report_timers:
            timer = loop.call_later(HOLD_REPORT_SECONDS, self._release, repo, "reports")
            self._report_timers[repo] = timer
        if not all(map(_is_only_use, events)):
            self._release(repo)

    async def settle(self, repo: str, needs: Needs = "reports") -> None:
        if needs != "checks":
            self._release(repo, needs)
        underway = self._underway.get(repo, {})
        if awaited := [t for t, is_use in underway.items() if needs != "checks" or not is_use]:
            await asyncio.wait(awaited, timeout=WAIT_SECONDS)

    async def close(self) -> None:
        repos = {*self._held, *self._underway, *self._reports.repos}
        await asyncio.gather(*map(self.settle, repos))

    def _release(self, repo: str, needs: Needs = "renewals") -> None:
        events, timer = self._held.pop(repo, None), None
        if needs == "reports" and (timer := self._report_timers.pop(repo, None)):
            timer.cancel()
        if events:
            self._start(repo, self._send(repo, events), is_use=all(map(_is_only_use, events)))
        if (events is not None or timer) and repo in self._reports.repos:
            self._start(repo, self._send_reports(repo, of_sessions=bool(timer)), is_use=True)

    def _start(self, repo: str, work: Coroutine[None, None, None], *, is_use: bool) -> None:
        task = asyncio.create_task(work)
        self._underway[repo][task] = is_use
        task.add_done_callback(self._underway[repo].pop)

    async def _send(self, repo: str, events: Sequence[Event]) -> None:
        if events:
            await self._publish(repo, events)

    async def _send_reports(self, repo: str, *, of_sessions: bool) -> None:
        await self._send(repo, await self._reports.take(repo, of_sessions=of_sessions))


def _is_only_use(event: Event) -> bool:
    """Whether no recall depends on it. Recalls get what a shared folder says from its overlay."""
    return (
        event.agent == FOLDER_AGENT
        or isinstance(event, BriefingGiven | SessionReported)
        or (isinstance(event, MemoryVerified) and event.cause == "used")
    )
