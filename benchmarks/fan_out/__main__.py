"""From publish to subscriber, lorebus should take at most 3 times as long as bare nats-py at p99.

    python -m benchmarks.fan_out [--rounds N] [--seconds S] [--rate EVENTS] [crowd] [estate]

`crowd` has 100 subscribers and 20 writers on one repository. `estate` has 200 repositories on one
server, each with a writer and a subscriber. Every one has its own TLS connection. The contenders
take turns on the same seeded random arrivals. LOREBUS_NATS_SERVER picks the server.
"""

import argparse
import asyncio
import os
import random
import resource
import statistics
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, ExitStack
from pathlib import Path

from benchmarks.fan_out.clients import Bare, Lorebus
from benchmarks.fan_out.side import Shape, Side
from benchmarks.scratch import judge
from lorebus_services.node.nats_program import fetch_nats_server, find_nats_server
from tests.support.operated import OperatedBus

SHAPES = {
    "crowd": Shape(repos=1, writers=20, subscribers=100, events_per_second=20),
    "estate": Shape(repos=200, writers=1, subscribers=1, events_per_second=200),
}
DESCRIPTORS = 4_096


def arrivals(shape: Shape, seconds: float, seed: int) -> Iterator[tuple[float, int]]:
    rng, offset = random.Random(seed), 0.0
    while (offset := offset + rng.expovariate(shape.events_per_second)) < seconds:
        yield offset, rng.randrange(shape.repos * shape.writers)


def admit_member(bus: OperatedBus, repos: Sequence[str]) -> None:
    """With one reload, where a grant for each would take one each."""
    bus.grant("member", repos[0])
    with bus.folder.locked() as team:
        for repo in repos:
            team.roster.set_right("member", repo, "write")
        bus.folder.save(team)
    bus.change(bus.operator.apply(sweep=False))


async def compete(buses: Sequence[OperatedBus], shape: Shape, rounds: int, seconds: float) -> bool:
    async with AsyncExitStack() as stack:
        sides = []
        for kind, bus in zip((Lorebus, Bare), buses, strict=True):
            sides.append(Side(kind, bus, shape))
            stack.push_async_callback(sides[-1].close)
            await sides[-1].warm_up()
        for number in range(rounds):
            for side in sides if number % 2 else reversed(sides):
                await side.run(list(arrivals(shape, seconds, number)))
        return report(*sides)


def p99(values: Sequence[float]) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[98]


def report(ours: Side, bare: Side) -> bool:
    pooled = [[each for taken in side.rounds for each in taken] for side in (ours, bare)]
    medians = (f"{1000 * statistics.median(each):,.2f} ms" for each in pooled)
    ratios = (f"{p99(a) / p99(b):.2f}" for a, b in zip(ours.rounds, bare.rounds, strict=True))
    print(f"  {len(pooled[0]):,} deliveries each: none lost, doubled or out of order")
    print(f"  lorebus's server: {ours.server_use()}")
    print(f"  p50: {' against '.join(medians)}")
    print(f"  p99 ratio by round: {', '.join(ratios)}; load average {os.getloadavg()[0]:.1f}")
    return judge("  p99", *map(p99, pooled), most=3)


def measure(shape: Shape, rounds: int, seconds: float) -> bool:
    program = find_nats_server() or fetch_nats_server(print)
    print(f"{shape}, nats-server {'.'.join(map(str, program.version))}", flush=True)
    with tempfile.TemporaryDirectory(prefix="lorebus-bench-") as folder, ExitStack() as stack:
        buses = [stack.enter_context(OperatedBus(program, Path(folder, n))) for n in "ab"]
        for bus in buses:
            bus.add(*shape.names)
            admit_member(bus, shape.names)
        return asyncio.run(compete(buses, shape, rounds, seconds))


def main() -> bool:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES))
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=3, help="of one contender's round")
    parser.add_argument("--rate", type=float, help="events a second, of all writers together")
    options = parser.parse_args()
    if unknown := set(options.shapes) - SHAPES.keys():
        parser.error(f"There is no shape {unknown.pop()}.")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(DESCRIPTORS, hard)), hard))
    shapes = [SHAPES[name] for name in options.shapes]
    if options.rate:
        shapes = [each._replace(events_per_second=options.rate) for each in shapes]
    met = [measure(each, options.rounds, options.seconds) for each in shapes]
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
