"""Logs with chosen authors and times, and queries on them without a process for each."""

import asyncio
from contextlib import closing
from datetime import UTC, datetime

from msgspec.structs import replace

from lorebus.features.sql.job import Job, QueryLimits, Read
from lorebus.log.address import BusAddress
from lorebus.log.append import publish
from lorebus.log.codec import encode
from lorebus.log.link import Bus
from lorebus.memory.raw_log import cut_at
from lorebus.node_api.client import NodeClient
from lorebus.node_api.questions.log import TakeSnapshots
from lorebus_services.projector.sql import queries
from lorebus_services.projector.sql.sandbox import open_snapshots


def record(home, name, log):
    """Each of the log is an author, the time that it was recorded, and an event."""

    async def send():
        bus = Bus.at(BusAddress.saved_in(home))
        for author, time, event in log:
            known = {"author": author, "first_recorded_ns": int(time.timestamp()) * 10**9}
            await publish(bus, name, [replace(encode(replace(event, repo=name)), **known)])
        await bus.close()

    asyncio.run(send())


def snapshots(home, name, as_of=None):
    async def ask():
        with closing(NodeClient(home, notify=print, progress=lambda *_: None)) as node:
            cut = None if as_of is None else cut_at(as_of)
            return await node.ask(TakeSnapshots(name, datetime.now(UTC), cut))

    return asyncio.run(ask())


def sandbox(taken):
    return open_snapshots(Job(list(taken.paths.values()), taken.moment, Read(["SHOW"], (), LIMITS)))


def rows(db, query, **parameters):
    return queries.table(db, query, parameters, LIMITS).rows


LIMITS = QueryLimits()
