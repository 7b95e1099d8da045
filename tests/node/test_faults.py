import os
import random
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from lorebus import Unavailable
from lorebus.node_api.launch import node_of, server_of
from tests.support.repos import CITE, FACT, eventually

WRITERS = 3
KILLS = 7


def test_no_acknowledged_event_is_lost_or_applied_twice_when_processes_are_killed(lone_repo):
    rng, acknowledged, stop = random.Random(2), [], threading.Event()
    node, server = node_of(lone_repo.home), server_of(lone_repo.home)

    def write(writer):
        lore, number = lone_repo.open(), 0
        while not stop.is_set():
            number += 1
            with suppress(Unavailable):
                acknowledged.append(lore.remember(f"Shard {writer}x{number} exists.").id)

    with ThreadPoolExecutor(WRITERS) as pool:
        writers = [pool.submit(write, writer) for writer in range(WRITERS)]
        try:
            victims = [[node], [server], [node, server], [server, node]] * 2
            for residents in rng.sample(victims, KILLS):
                wanted = len(acknowledged) + rng.randint(10, 60)
                eventually(lambda: len(acknowledged) >= wanted)  # noqa: B023
                for pid in [resident.pid() for resident in residents]:
                    with suppress(ProcessLookupError, TypeError):
                        os.kill(pid, signal.SIGKILL)
        finally:
            stop.set()
        for writer in writers:
            writer.result()

    survived = lone_repo.lore.list(all=True)
    ids = [memory.id for memory in survived]
    assert len(set(acknowledged)) == len(acknowledged) >= 10 * KILLS
    assert set(acknowledged) <= set(ids)
    assert len({memory.fact for memory in survived}) == len(survived)
    assert [len(lone_repo.lore.history(each)) for each in ids] == [1] * len(ids)
    assert lone_repo.lore.replay().events == len(ids)
    assert lone_repo.lore.list(all=True) == survived


def test_a_full_disk_gets_one_message_and_loses_nothing(repo, monkeypatch):
    repo.lore.remember(FACT, citations=CITE)
    usage = shutil.disk_usage(repo.home.root)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=4096))
        with pytest.raises(Unavailable, match=r"is full. What was stored before is safe.\nFree"):
            repo.lore.remember("Another fact.")
        assert repo.facts() == [FACT]
    assert repo.lore.remember("Another fact.").outcome == "created"
