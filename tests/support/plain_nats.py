"""Another program on the bus: bare nats-py, told nothing but what `lorebus status` prints."""

import asyncio
import json
import secrets
from datetime import UTC, datetime, timedelta
from pathlib import Path

import nats


def with_jetstream(repo, work):
    bus = repo.lore.status().bus

    async def run():
        client = await nats.connect(bus.url, **json.loads(Path(bus.credentials).read_text()))
        try:
            return await work(client.jetstream(), bus)
        finally:
            await client.close()

    return asyncio.run(run())


def event(repo, **fields):
    envelope = {"type": "memory-created", "id": secrets.token_hex(10), "repo": repo.lore.repo}
    return envelope | {"at": datetime.now(UTC).isoformat(), "agent": "scanner"} | fields


def publish(repo, *messages, suffix=None):
    async def work(jetstream, bus):
        for message in messages:
            is_raw = isinstance(message, bytes)
            tail = suffix or f"ci.{'memory-created' if is_raw else message['type']}"
            data = message if is_raw else json.dumps(message).encode()
            await jetstream.publish(bus.subject.replace(">", tail), data)

    with_jetstream(repo, work)


def work_went_on(repo, days):
    """An event each week over the last days, so that none of them counts as time away."""
    times = (datetime.now(UTC) - timedelta(days=ago) for ago in range(0, days, 7))
    briefings = (event(repo, type="briefing-given", memory_ids=[], at=t.isoformat()) for t in times)
    publish(repo, *briefings)
