"""The memory that three agents cost, and the processor time that doing nothing costs."""

import time
from collections import Counter
from collections.abc import Sequence

from benchmarks.peers.contender import Contender
from benchmarks.peers.corpus import RESULTS
from benchmarks.peers.figures import Amounts
from benchmarks.peers.processes import cpu_seconds, role_of, size_of
from benchmarks.peers.speed import Race
from benchmarks.peers.stores import store
from benchmarks.peers.theirs import MemoryService

AGENTS = 3
# For each agent, before its memory is read.
RECALLS, NEW_FACTS, NEAR_FACTS = 5, 5, 5
# What the last call left to do is not idleness.
QUIET_SECONDS = 3
IDLE_SECONDS = 20


def three_agents(race: Race) -> Amounts:
    """Read right after the stores, so the judge's process counts. It ends after an idle minute."""
    contenders = [race.ours, *(each for each in race.contenders if isinstance(each, MemoryService))]
    for agent in range(AGENTS):
        _work(race, contenders, agent)
    sizes = {each.name: {pid: size_of(pid) for pid in each.processes()} for each in contenders}
    parts = Counter()
    for pid, size in sizes[race.ours.name].items():
        parts[role_of(pid)] += size.resident
    for contender in contenders:
        while len(contender.clients) > 1:
            contender.clients.pop().close()
    shared = {name: sum(size.proportional for size in sizes[name].values()) for name in sizes}
    return Amounts(
        {name: sum(size.resident for size in sizes[name].values()) for name in sizes},
        f"lorebus: {_listed(parts)}; with shared pages counted once: {_listed(shared)}",
    )


def idle(race: Race) -> Amounts:
    time.sleep(QUIET_SECONDS)
    pids = {each.name: each.processes() for each in race.contenders}
    began, before = time.monotonic(), {pid: cpu_seconds(pid) for name in pids for pid in pids[name]}
    time.sleep(race.rounds(IDLE_SECONDS))
    # One that ended meanwhile has no time to read, and its parent is then given all that it used.
    used = {name: sum(cpu_seconds(pid) - before[pid] for pid in pids[name]) for name in pids}
    took = time.monotonic() - began
    percent = {name: 100 * max(seconds, 0) / took for name, seconds in used.items()}
    return Amounts(percent, f"over {took:.0f} s, with an agent connected, all processes")


def _work(race: Race, contenders: Sequence[Contender], agent: int) -> None:
    queries = race.take("queries", RECALLS)
    facts = [*race.take("new", NEW_FACTS), *race.take("near", NEAR_FACTS)]
    for contender in contenders:
        client = contender.connect() if agent else contender.client
        for query in queries:
            race.search(contender, contender.search(query, RESULTS), client)
        for fact in facts:
            store(contender, fact, client)


def _listed(megabytes: dict[str, float]) -> str:
    return ", ".join(f"{name} {size:.0f}" for name, size in megabytes.items())
