"""Try again through a fault that may pass, such as a restart of the server."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from lorebus.bus.link import Bus, Interrupted, Link

PATIENCE_SECONDS = 15.0
FIRST_PAUSE_SECONDS = 0.02
LONGEST_PAUSE_SECONDS = 0.5

T = TypeVar("T")


async def patiently(
    bus: Bus, attempt: Callable[[Link], Awaitable[T]], patience_seconds: float = PATIENCE_SECONDS
) -> T:
    """Raise the last `Interrupted` once patience runs out."""
    deadline, pause = time.monotonic() + patience_seconds, FIRST_PAUSE_SECONDS
    while True:
        try:
            return await attempt(await bus.link())
        except Interrupted:
            if time.monotonic() + pause > deadline:
                raise
        await asyncio.sleep(pause)
        pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
