"""Three real servers as one cluster, and what their stream holds as a bystander reads it."""

import asyncio
import json
import socket
from contextlib import aclosing, suppress
from itertools import zip_longest

from lorebus import Unavailable
from lorebus.log.follow import read_log
from lorebus.log.link import Bus, patiently
from lorebus.log.subjects import stream_name
from tests.support.repos import WAIT_SECONDS, eventually
from tests.support.teams import PlainServer, free_port

NAMES = ("nats-1", "nats-2", "nats-3")
# Each reading comes from a replica that the cluster picks at random.
READINGS = 24
READING_SECONDS = 4


def plain_cluster(program, folder):
    """Servers by name, as someone might have set them up without lorebus. None runs yet."""
    ports = {name: free_port() for name in NAMES}
    routes = ", ".join(f'"nats://127.0.0.1:{port}"' for port in ports.values())
    config = "server_name: {}\ncluster {{ name: plain, listen: 127.0.0.1:{}, routes: [{}] }}"
    return {
        name: PlainServer(program, folder / name, config.format(name, port, routes))
        for name, port in ports.items()
    }


def greeting(server):
    with socket.create_connection((server.host, server.port)) as link, link.makefile() as lines:
        return json.loads(lines.readline().removeprefix("INFO"))


def on_bus(address, work, patience_seconds=WAIT_SECONDS):
    async def run():
        bus = Bus.at(address)
        try:
            return await patiently(bus, work, patience_seconds)
        finally:
            await bus.close()

    return asyncio.run(run())


def stored_messages(address):
    async def read(link):
        async with asyncio.timeout(WAIT_SECONDS), aclosing(read_log(link, address.repo)) as batches:
            return [message async for messages, _ in batches for message in messages]

    return on_bus(address, read)


def replicas_differ(address):
    """As far as each has come: one that is behind differs from none."""

    async def read(link):
        log = []
        with suppress(TimeoutError):
            async with asyncio.timeout(READING_SECONDS):
                async with aclosing(read_log(link, address.repo)) as batches:
                    async for messages, _ in batches:
                        log += messages
        return log

    async def read_many(link):
        return await asyncio.gather(*(read(link) for _ in range(READINGS)))

    return any(len(set(row) - {None}) > 1 for row in zip_longest(*on_bus(address, read_many)))


def settled_leader(address):
    """The name of the stream's leader, once both other replicas keep up with it."""

    def leader():
        with suppress(Unavailable):
            operation = f"STREAM.INFO.{stream_name(address.repo)}"
            cluster = on_bus(address, lambda link: link.insist(lambda: link.api(operation)), 0)[
                "cluster"
            ]
            following = [each for each in cluster.get("replicas", ()) if each["current"]]
            return len(following) == 2 and cluster.get("leader")
        return None

    return eventually(leader)
