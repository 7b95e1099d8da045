"""Replay and open 100,000 and 1,000,000 events, beside the barest possible read of the stream.

The replay is `lorebus replay` as an operator runs it: with the live view open, which stays in
memory until the swap. Opening is a first `status`, with the start of the node that it takes.
Memory is the node's peak (Linux only).
"""

import asyncio
import json
import os
import re
import shutil
import statistics
import sys
import time
from pathlib import Path

import nats

from benchmarks.history import arguments, filled_home
from benchmarks.scratch import judge, seconds
from lorebus import BlockingLore, Overview
from lorebus.node_api.launch import stop_node

SIZES = [100_000, 1_000_000]
PULL_MESSAGES = 10_000
OPENINGS = 3
MOST_MB = 1_000
MOST_GROWTH = 1.2


async def bare_read(overview: Overview) -> None:
    """Hand-made pulls on a core subscription, with no acknowledgements and no decoding."""
    bus, seen, filled = overview.bus, 0, asyncio.Event()

    async def receive(_: object) -> None:
        nonlocal seen
        seen += 1
        if seen % PULL_MESSAGES == 0 or seen == count:
            filled.set()

    client = await nats.connect(bus.url, **json.loads(Path(bus.credentials).read_text()))
    consumer = await client.jetstream().add_consumer(bus.stream, name="bare", ack_policy="none")
    count = consumer.num_pending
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


def cpu_seconds(pid: int) -> tuple[float, float]:
    """Return what the process has used, and what its main thread has."""
    paths = (Path(f"/proc/{pid}/stat"), Path(f"/proc/{pid}/task/{pid}/stat"))
    whole, main = (sum(map(int, p.read_text().rpartition(")")[2].split()[11:13])) for p in paths)
    return whole / os.sysconf("SC_CLK_TCK"), main / os.sysconf("SC_CLK_TCK")


def compare_replay(lore: BlockingLore) -> tuple[float, float]:
    """Replay between two bare reads, and return its seconds and their mean."""
    overview = lore.status()
    own, node = time.process_time(), cpu_seconds(overview.node.pid)
    before = seconds(lambda: asyncio.run(bare_read(overview)))
    took = seconds(lore.replay)
    after = seconds(lambda: asyncio.run(bare_read(overview)))
    own, (whole, main) = time.process_time() - own, cpu_seconds(overview.node.pid)
    print(
        f"Bare reads {before:.1f} and {after:.1f} s, with {own / 2:.1f} s of CPU each. The replay "
        f"{took:.1f} s, with {whole - node[0]:.1f} s, of which {main - node[1]:.1f} in one thread."
    )
    return took, (before + after) / 2


def measure(count: int, keep: Path | None) -> tuple[float, bool]:
    with filled_home(count, keep) as (home, repo), BlockingLore(repo, home=home.root) as lore:
        shutil.rmtree(home.views, ignore_errors=True)
        first, openings = seconds(lore.status), []
        for _ in range(OPENINGS):
            stop_node(home)
            openings.append(seconds(lore.status))
        (took, bare), overview = compare_replay(lore), lore.status()
        peak, file_mb = peak_mb(overview.node.pid), Path(overview.view.path).stat().st_size / 1e6
    print(
        f"{overview.view.events:,} events, {sum(overview.view.memories.values()):,} memories: "
        f"first build {first:.1f} s, file {file_mb:,.0f} MB, "
        f"peak {peak:,.0f} MB (under {MOST_MB:,})."
    )
    met = [
        judge("Replay, against a bare read", took, bare, most=5),
        judge("Opening, against a bare read", statistics.median(openings), bare, most=0.25),
    ]
    return took, all(met) and peak < MOST_MB


def main(sizes: list[int], keep: Path | None) -> bool:
    os.environ["LOREBUS_MODEL"] = "off"  # A replay needs none.
    times, met = zip(*(measure(each, keep) for each in sizes), strict=True)
    most = MOST_GROWTH * sizes[-1] / sizes[0]
    is_linear = judge("The longest replay, against the shortest", times[-1], times[0], most=most)
    return met[-1] and is_linear


if __name__ == "__main__":
    sys.exit(not main(**vars(arguments(__doc__, SIZES))))
