"""`Lore` for code that is not async."""

import asyncio
import copy
import functools
import threading
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from lorebus.base.event_loop import EventLoop
from lorebus.log.codec import LogEntry
from lorebus.lore import Lore
from lorebus.working import WorkingMemory

P = ParamSpec("P")
T = TypeVar("T")


def _constructed_like(
    make: Callable[P, Lore],
) -> Callable[Concatenate["BlockingLore", P], None]:
    def __init__(self: "BlockingLore", /, *args: P.args, **kwargs: P.kwargs) -> None:  # noqa: N807
        self._lore = make(*args, **kwargs)
        # A loop of its own works inside a notebook's, and answers the server's pings between calls.
        self._loop = EventLoop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="lorebus", daemon=True)
        self._thread.start()

    functools.update_wrapper(__init__, Lore.__init__, assigned=())
    return __init__


def _blocking(
    method: Callable[Concatenate[Lore, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["BlockingLore", P], T]:
    def call(self: "BlockingLore", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._wait(method(self._lore, *args, **kwargs))

    functools.update_wrapper(call, method)
    return call


def _iterating(
    method: Callable[Concatenate[Lore, P], AsyncGenerator[T]],
) -> Callable[Concatenate["BlockingLore", P], Generator[T]]:
    def call(self: "BlockingLore", /, *args: P.args, **kwargs: P.kwargs) -> Generator[T]:
        return self._iterate(method(self._lore, *args, **kwargs))

    functools.update_wrapper(call, method)
    return call


class BlockingLore:
    """The same arguments and methods as `Lore`. Each returns when it is done."""

    _lore: Lore
    _loop: asyncio.AbstractEventLoop
    _thread: threading.Thread

    __init__ = _constructed_like(Lore)

    remember = _blocking(Lore.remember)
    remember_each = _iterating(Lore.remember_each)
    promote = _blocking(Lore.promote)

    recall = _blocking(Lore.recall)
    briefing = _blocking(Lore.briefing)
    record_briefing = _blocking(Lore.record_briefing)
    get = _blocking(Lore.get)
    check = _blocking(Lore.check)
    list = _blocking(Lore.list)
    unapproved = _blocking(Lore.unapproved)
    cited_paths = _blocking(Lore.cited_paths)

    confirm = _blocking(Lore.confirm)
    confirm_each = _blocking(Lore.confirm_each)
    fix = _blocking(Lore.fix)
    correct = _blocking(Lore.correct)
    pin = _blocking(Lore.pin)
    renew = _blocking(Lore.renew)
    forget = _blocking(Lore.forget)
    unforget = _blocking(Lore.unforget)
    forgotten_by_others = _blocking(Lore.forgotten_by_others)
    note_told = _blocking(Lore.note_told)
    clear = _blocking(Lore.clear)
    conflicts = _blocking(Lore.conflicts)
    resolve = _blocking(Lore.resolve)

    review = _blocking(Lore.review)
    review_edits = _blocking(Lore.review_edits)
    learn_from_history = _blocking(Lore.learn_from_history)
    keep_learning = _blocking(Lore.keep_learning)
    stop_learning = _blocking(Lore.stop_learning)
    learn_from_diff = _blocking(Lore.learn_from_diff)
    learn_from_transcript = _blocking(Lore.learn_from_transcript)
    judge = _blocking(Lore.judge)

    import_files = _iterating(Lore.import_files)
    share = _blocking(Lore.share)
    mistakes = _blocking(Lore.mistakes)
    export = _blocking(Lore.export)
    export_markdown = _blocking(Lore.export_markdown)

    history = _blocking(Lore.history)
    log = _blocking(Lore.log)
    position = _blocking(Lore.position)
    replay = _blocking(Lore.replay)
    backup = _blocking(Lore.backup)
    restore = _blocking(Lore.restore)
    undo = _blocking(Lore.undo)
    scrub = _blocking(Lore.scrub)
    move = _blocking(Lore.move)

    sql = _blocking(Lore.sql)
    sql_to_parquet = _blocking(Lore.sql_to_parquet)
    snapshot = _blocking(Lore.snapshot)
    why = _blocking(Lore.why)
    stats = _blocking(Lore.stats)

    status = _blocking(Lore.status)
    notice = _blocking(Lore.notice)
    join_team = _blocking(Lore.join_team)
    share_with_team = _blocking(Lore.share_with_team)
    leave_team = _blocking(Lore.leave_team)
    outbox = _blocking(Lore.outbox)

    def watch(self, *, after: int | None = None) -> Generator[LogEntry]:
        """Yield events as they are stored: from this call on, or all after a position."""
        return self._iterate(self._lore.watch(after=self.position() if after is None else after))

    def acting_as(self, agent: str, *, session: str | None = None) -> "BlockingLore":
        """Return the same memory and connections, for another agent or session."""
        other = copy.copy(self)
        other._lore = self._lore.acting_as(agent, session=session)
        return other

    def having_seen(self, *fingerprints: str) -> "BlockingLore":
        """Return the same for acting on memories that were shown, and only as they were shown."""
        other = copy.copy(self)
        other._lore = self._lore.having_seen(*fingerprints)
        return other

    @property
    def repo(self) -> str:
        """The repository's name."""
        return self._lore.repo

    @property
    def working(self) -> WorkingMemory:
        """Task state, session notes and offloaded output."""
        return self._lore.working

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the connections. The node runs on."""
        if not self._loop.is_closed():
            self._wait(self._wind_up())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    async def _wind_up(self) -> None:
        await self._lore.close()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self._loop.shutdown_asyncgens()

    def _wait(self, work: Coroutine[Any, Any, T]) -> T:
        if self._loop.is_closed():
            work.close()
            raise RuntimeError("This BlockingLore is closed. Make a new one.")
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()

    def _iterate(self, items: AsyncGenerator[T]) -> Generator[T]:
        """Yield an async generator's items. The loop closes one that is dropped early."""

        async def step() -> tuple[T, ...]:
            async for item in items:
                return (item,)
            return ()

        while found := self._wait(step()):
            yield from found
