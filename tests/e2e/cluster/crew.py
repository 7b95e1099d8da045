"""Members who write and watch without a break, and keep what they were told."""

import asyncio
import threading
import time
from concurrent.futures import Future
from contextlib import aclosing, suppress
from itertools import count, pairwise

from lorebus import Draft, Lore
from lorebus.log.membership import MemberFolder
from tests.support.repos import eventually
from tests.support.teams import NAME

WRITE_PAUSE_SECONDS = 0.01
WRITES_PER_PHASE = 20
BATCH_EVERY, BATCH_SIZE = 10, 5


class Worker:
    """One home's writer and watcher, on a thread of their own."""

    def __init__(self, name, member):
        self.name, self.member, self.seat = name, member, MemberFolder(member.home, NAME)
        self.address = self.seat.membership().address
        self.written, self.acknowledged_at, self.watched = [], [], []
        self.may_write, self.may_watch = True, True
        self.has_written, self.ended = threading.Event(), Future()
        self.thread = threading.Thread(target=self._run, daemon=True)
        self.thread.start()

    def _run(self):
        try:
            self.ended.set_result(asyncio.run(self._work()))
        except BaseException as error:
            self.ended.set_exception(error)

    async def _work(self):
        async with Lore(self.member.root, home=self.member.home.root) as lore:
            watching = asyncio.create_task(self._watch(lore))
            await self._write(lore)
            self.has_written.set()
            while self.may_watch and not watching.done():
                await asyncio.wait([watching], timeout=WRITE_PAUSE_SECONDS)
            watching.cancel()
            with suppress(asyncio.CancelledError):
                await watching

    async def _write(self, lore):
        for step in count():
            if not self.may_write:
                return
            size = 1 if step % BATCH_EVERY else BATCH_SIZE
            drafts = [Draft(f"{self.name}_{step}_{n}") for n in range(size)]
            if size == 1:
                stored = [await lore.remember(drafts[0].fact)]
            else:
                stored = [each async for each in lore.remember_each(drafts)]
            self.written += stored
            if not stored[0].queued:
                self.acknowledged_at.append(time.monotonic())
            await asyncio.sleep(WRITE_PAUSE_SECONDS)

    async def _watch(self, lore):
        async with aclosing(lore.watch(after=0)) as entries:
            async for entry in entries:
                self.watched.append(entry.event.id)

    def wait_for(self, condition):
        """Raise what the writer or the watcher raised, if they ended."""
        eventually(lambda: self.ended.done() or self.has_rebuilt or condition())
        if self.ended.done():
            self.ended.result()
        assert not self.has_rebuilt

    @property
    def has_rebuilt(self):
        return "Rebuilding" in self.member.home.node_log.read_text()

    @property
    def longest_wait_seconds(self):
        return max(after - before for before, after in pairwise(self.acknowledged_at))

    def stop(self):
        self.may_write = self.may_watch = False
        self.thread.join()


def all_go_on(workers):
    """Wait until each has had more writes acknowledged, and each watcher has seen them."""
    goals = {each: len(each.acknowledged_at) + WRITES_PER_PHASE for each in workers}
    for each in workers:
        each.wait_for(lambda w=each: len(w.acknowledged_at) >= goals[w])
    newest = {each.written[-1].id for each in workers}
    for each in workers:
        each.wait_for(lambda w=each: newest.issubset(w.watched))
