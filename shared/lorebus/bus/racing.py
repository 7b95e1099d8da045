"""Start several attempts, one soon after another, so that one which hangs holds nothing up."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, TypeVar

T = TypeVar("T")


async def race(
    attempts: Sequence[Callable[[], Coroutine[Any, Any, T]]],
    head_start_seconds: float,
    *,
    outlasts_failures: bool = False,
    discard: Callable[[T], Awaitable[None]] | None = None,
) -> T:
    """The first outcome, or with `outlasts_failures` the first success, else the last error."""
    untried, trying = list(reversed(attempts)), set[asyncio.Task[T]]()
    try:
        while True:
            if untried:
                trying.add(asyncio.create_task(untried.pop()()))
            wait = head_start_seconds if untried else None
            done, _ = await asyncio.wait(trying, timeout=wait, return_when="FIRST_COMPLETED")
            for attempt in done:
                trying.remove(attempt)
                if not (outlasts_failures and attempt.exception() and (untried or trying)):
                    return attempt.result()
    finally:
        for attempt in trying:
            attempt.cancel()
        for outcome in await asyncio.gather(*trying, return_exceptions=True):
            if discard and not isinstance(outcome, BaseException):
                await discard(outcome)
