"""Replay 100,000 and 1,000,000 events, beside the barest possible read of the same stream.

The replay is `lorebus replay` as an operator runs it: with the live view open, which stays in
memory until the swap. Memory is the node's peak (Linux only). Give other sizes as arguments.
"""

import asyncio
import json
import os
import re
import sys
import time
from pathlib import Path

import nats

from benchmarks.history import fill
from benchmarks.scratch import scratch_home, seconds
from lorebus import BlockingLore, Overview
from lorebus.node_api.launch import stop_node

SIZES = (100_000, 1_000_000)
PULL_MESSAGES = 10_000
LEAST_SHARE_OF_BARE = 1 / 8
MOST_MB = 1_000
MOST_GROWTH = 1.2


async def bare_read(overview: Overview, count: int) -> None:
    """Hand-made pulls on a core subscription, with no acknowledgements and no decoding."""
    bus, seen, filled = overview.bus, 0, asyncio.Event()

    async def receive(_: object) -> None:
        nonlocal seen
        seen += 1
        if seen % PULL_MESSAGES == 0 or seen == count:
            filled.set()

    client = await nats.connect(bus.url, **json.loads(Path(bus.credentials).read_text()))
    await client.jetstream().add_consumer(bus.stream, name="bare", ack_policy="none")
    await client.subscribe(inbox := client.new_inbox(), cb=receive)
    while seen < count:
        filled.clear()
        body = json.dumps({"batch": PULL_MESSAGES}).encode()
        await client.publish(f"$JS.API.CONSUMER.MSG.NEXT.{bus.stream}.bare", body, inbox)
        await filled.wait()
    await client.jetstream().delete_consumer(bus.stream, "bare")
    await client.close()


def peak_mb(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1_000


def measure(count: int) -> tuple[float, bool]:
    with scratch_home() as home:
        fill(home, home.root.parent / "repo", count)
        with BlockingLore(home.root.parent / "repo", home=home.root) as lore:
            first = seconds(lore.status)
            stop_node(home)
            opening, overview = seconds(lore.status), lore.status()
            bare = [seconds(lambda: asyncio.run(bare_read(overview, count)))]
            began, replayed = time.perf_counter(), lore.replay()
            took, peak = time.perf_counter() - began, peak_mb(overview.node.pid)
            bare.append(seconds(lambda: asyncio.run(bare_read(overview, count))))
        file_mb = Path(overview.view.path).stat().st_size / 1e6
    assert replayed.events == count
    share = sum(bare) / len(bare) / took
    print(
        f"{count:,} events, {sum(overview.view.memories.values()):,} memories: "
        f"replay {took:.1f} s ({count / took:,.0f}/s), bare read {bare[0]:.1f}, {bare[1]:.1f} s: "
        f"1/{1 / share:.1f} of its rate (at least 1/8). Peak {peak:,.0f} MB (under {MOST_MB:,}). "
        f"First build {first:.1f} s, opening {opening:.1f} s, file {file_mb:,.0f} MB.",
        flush=True,
    )
    return took, share >= LEAST_SHARE_OF_BARE and peak < MOST_MB


def main(sizes: list[int]) -> bool:
    os.environ["LOREBUS_MODEL"] = "off"  # A replay needs none.
    times, met = zip(*map(measure, sizes), strict=True)
    growth, most = times[-1] / times[0], MOST_GROWTH * sizes[-1] / sizes[0]
    print(f"{sizes[-1]:,} took {growth:.1f} times as long as {sizes[0]:,} (at most {most:g}).")
    return met[-1] and growth <= most


if __name__ == "__main__":
    sys.exit(not main([int(each) for each in sys.argv[1:]] or list(SIZES)))
