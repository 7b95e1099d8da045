"""Erase and undo in a history of 1,000,000 events, against one of 10,000.

The memories and sessions are taken at even steps through each history, and the two take turns.
Each time runs until a recall has answered:

* An erasure as a member meets it, from the tombstone that another machine has published.
* The whole of `forget --erase`, which also waits until no file and no stream has the bytes.
* An undo of one session, which has corrected a memory.
"""

import asyncio
import json
import os
import secrets
import statistics
import sys
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import nats

from benchmarks.history import arguments, filled_home
from benchmarks.scratch import judge, seconds
from lorebus import BlockingLore, Overview
from lorebus.domain.retractions import fingerprint
from lorebus.node_api.questions.log import LogFilter

SIZES = [10_000, 1_000_000]
ROUNDS = 3
MOST = 3


async def publish(overview: Overview, event: dict) -> None:
    bus = overview.bus
    client = await nats.connect(bus.url, **json.loads(Path(bus.credentials).read_text()))
    subject = bus.subject.replace(">", f"other.{event['type']}")
    await client.jetstream().publish(subject, json.dumps(event).encode())
    await client.close()


def last_event(lore: BlockingLore, kind: str, share: float) -> dict:
    """Return the last event of a type within this share of the history."""
    through = int(lore.position() * share)
    wanted = LogFilter(types=(kind,), dispositions=("applied",), through=through)
    return lore.log(wanted, limit=1)[0].event


def until_answered(lore: BlockingLore, work: Callable[[], object]) -> float:
    return seconds(lambda: (work(), lore.recall("timeout of the billing worker")))


def erase_elsewhere(lore: BlockingLore, share: float) -> float:
    created, overview = last_event(lore, "memory-created", share), lore.status()
    tombstone = {
        "type": "memory-erased",
        "id": secrets.token_hex(10),
        "at": datetime.now(UTC).isoformat(),
        "repo": lore.repo,
        "memory_id": created["id"],
        "fingerprints": [fingerprint(created["fact"])],
    }
    took = until_answered(lore, lambda: asyncio.run(publish(overview, tombstone)))
    assert not lore.forget(created["id"], erase=True).pending
    return took


def erase(lore: BlockingLore, share: float) -> float:
    memory_id = last_event(lore, "memory-created", share)["id"]
    return until_answered(lore, lambda: lore.forget(memory_id, erase=True))


def undo(lore: BlockingLore, share: float) -> float:
    whose = LogFilter(sessions=(last_event(lore, "memory-corrected", share)["session"],))
    return until_answered(lore, lambda: lore.undo(whose, dry_run=False))


WORK = {
    "An erasure, until a member is answered": erase_elsewhere,
    "An erasure, until its bytes are gone": erase,
    "An undo": undo,
}


def main(sizes: list[int], keep: Path | None) -> bool:
    os.environ["LOREBUS_MODEL"] = "off"
    with ExitStack() as stack:
        homes = [stack.enter_context(filled_home(each, keep)) for each in (sizes[0], sizes[-1])]
        both = [stack.enter_context(BlockingLore(repo, home=home.root)) for home, repo in homes]
        for lore in both:
            until_answered(lore, lore.status)
        met = []
        for what, work in WORK.items():
            shares = ((step + 1) / ROUNDS for step in range(ROUNDS))
            times = [[work(lore, share) for lore in both] for share in shares]
            short, long = map(statistics.median, zip(*times, strict=True))
            met.append(judge(what, long, short, most=MOST))
        assert both[0].replay(verify=True).matches
    return all(met)


if __name__ == "__main__":
    sys.exit(not main(**vars(arguments(__doc__, SIZES))))
