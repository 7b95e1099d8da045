"""Many subscribers, each on its own connection, in a process apart from the writers."""

import asyncio
import multiprocessing
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection

from benchmarks.fan_out.clients import Client

PATIENCE_SECONDS = 60
POLL_SECONDS = 0.05
# Logins are slow on purpose, so they are spread out.
NEXT_LOGIN_SECONDS = 0.02


class Heard:
    """What one subscriber got, and when. The monotonic clock is the same in every process."""

    def __init__(self) -> None:
        self.ids: list[str] = []
        self.times: list[float] = []

    def add(self, event_id: str) -> None:
        self.times.append(time.monotonic())
        self.ids.append(event_id)


class Audience:
    def __init__(self, clients: Sequence[Client]) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, other_end = context.Pipe()
        self._process = context.Process(target=_listen, args=(clients, other_end), daemon=True)
        self._process.start()
        other_end.close()

    async def heard(self, expected: Sequence[int]) -> list[Heard]:
        """What each has heard since it was last asked, once that is as many as expected."""
        self._pipe.send(expected)
        return await asyncio.to_thread(self._pipe.recv)

    def close(self) -> None:
        self._process.kill()
        self._process.join()


def _listen(clients: Sequence[Client], pipe: Connection) -> None:
    asyncio.run(_serve(clients, pipe))


async def _serve(clients: Sequence[Client], pipe: Connection) -> None:
    heard, tasks = [Heard() for _ in clients], []
    for client, own in zip(clients, heard, strict=True):
        tasks.append(asyncio.create_task(client.subscribe(own.add)))
        await asyncio.sleep(NEXT_LOGIN_SECONDS)
    while True:
        expected = list(zip(heard, await asyncio.to_thread(pipe.recv), strict=True))
        await _until(lambda: all(len(own.ids) >= most for own, most in expected))  # noqa: B023
        for task in tasks:
            if task.done():
                task.result()
        pipe.send(heard)
        for own in heard:
            own.ids.clear()
            own.times.clear()


async def _until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(POLL_SECONDS)
