"""Pace the tries at a bus that is away: the longer it has been, the longer the pause.

A restart is then noticed at once, and a laptop that is offline for a day does next to nothing.
"""

import asyncio
import time
from contextlib import suppress

SHORTEST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 15.0
# Of the time that the bus has been away.
PAUSE_SHARE = 0.25


def pause_after(away_seconds: float) -> float:
    return min(max(PAUSE_SHARE * away_seconds, SHORTEST_PAUSE_SECONDS), LONGEST_PAUSE_SECONDS)


class Outage:
    def __init__(self) -> None:
        self._began: float | None = None
        self._was_reset = asyncio.Event()

    async def pause(self) -> None:
        self._was_reset.clear()
        self._began = self._began or time.monotonic()
        seconds = pause_after(time.monotonic() - self._began)
        await asyncio.sleep(SHORTEST_PAUSE_SECONDS)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds - SHORTEST_PAUSE_SECONDS):
                await self._was_reset.wait()

    def reset(self) -> None:
        """Cut a long pause short: the bus has answered, or someone is waiting for it."""
        self._began = None
        self._was_reset.set()
