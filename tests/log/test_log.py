import asyncio
import secrets
from contextlib import aclosing

import pytest

from lorebus.log import follow as following
from lorebus.log.address import BusAddress
from lorebus.log.append import publish
from lorebus.log.codec import Mark, Outgoing
from lorebus.log.follow import LogReplaced, StallCheck, follow
from lorebus.log.link import Bus, Interrupted
from lorebus.log.streams import stream_state
from lorebus.log.subjects import stream_name


class Log:
    def __init__(self, bus):
        self.bus, self.repo = bus, secrets.token_hex(8)

    async def add(self, *ids, size=0):
        events = [Outgoing(str(i), "memory-created", str(i).encode().ljust(size)) for i in ids]
        await publish(self.bus, self.repo, events)

    async def api(self, operation, body=None):
        await (await self.bus.link()).api(f"{operation}.{stream_name(self.repo)}", body)

    async def read(self, mark=None):
        link, messages = await self.bus.link(), []
        end = (await stream_state(link, self.repo)).last_position
        async with aclosing(follow(link, self.repo, mark or Mark())) as batches:
            async for batch in batches:
                messages += batch.messages
                if batch.through >= end:
                    return messages
        return None

    async def ids(self, mark=None):
        return [int(message.data) for message in await self.read(mark)]


@pytest.fixture
def on_log(nats_url, tmp_path):
    credentials = tmp_path / "credentials.json"
    credentials.write_text('{"user": "dev", "password": "unchecked"}')

    async def locate():
        return BusAddress(url=nats_url, principal="dev", credentials=str(credentials))

    async def run(work):
        bus = Bus(locate)
        try:
            return await work(Log(bus))
        finally:
            await bus.close()

    return lambda work: asyncio.run(run(work))


def test_events_come_back_in_order_across_many_pulls(on_log, monkeypatch):
    monkeypatch.setattr(following, "PULL_MESSAGES", 7)

    async def work(log):
        await log.add(*range(300))
        return await log.ids()

    assert on_log(work) == list(range(300))


def test_large_events_are_pulled_within_the_byte_limit(on_log):
    async def work(log):
        await log.add(*range(30), size=800_000)
        return await log.ids()

    assert on_log(work) == list(range(30))


def test_publishing_an_id_again_stores_nothing(on_log):
    async def work(log):
        await log.add(1, 2)
        await log.add(2, 3)
        return await log.ids()

    assert on_log(work) == [1, 2, 3]


def test_a_reader_goes_on_from_its_mark(on_log):
    async def work(log):
        await log.add(1, 2, 3)
        marks = [message.mark for message in await log.read()]
        return [await log.ids(mark) for mark in (*marks, Mark(1), Mark(99))]

    assert on_log(work) == [[2, 3], [3], [], [2, 3], []]


def test_deleted_messages_are_gaps_even_at_the_end(on_log):
    async def work(log):
        await log.add(1, 2, 3, 4)
        for position in (2, 4):
            await log.api("STREAM.MSG.DELETE", {"seq": position})
        return await log.ids()

    assert on_log(work) == [1, 3]


@pytest.mark.parametrize("replacement", [(), (7,), (7, 8), (7, 8, 9)])
def test_a_replaced_log_is_noticed_whatever_its_length(on_log, replacement):
    async def work(log):
        await log.add(1, 2)
        mark = (await log.read())[-1].mark
        await log.api("STREAM.DELETE")
        await log.add(*replacement)
        await log.read(mark)

    with pytest.raises(LogReplaced):
        on_log(work)


def test_a_reader_that_hears_only_heartbeats_while_the_log_grows_is_interrupted(on_log):
    async def work(log):
        await log.add(1)
        stalls = StallCheck(await log.bus.link(), log.repo, 1, is_replicated=True)
        await stalls.on_heartbeat()
        await log.add(2)
        await stalls.on_heartbeat()
        stalls.reached(2)  # It was only on its way.
        await log.add(3)
        await stalls.on_heartbeat()
        with pytest.raises(Interrupted, match="fallen behind"):
            await stalls.on_heartbeat()

    on_log(work)
