"""Eight agents work in one repository for a long time, over MCP and hooks.

They start with the 1,000 memories of `benchmarks.peers`. The run passes if no call fails, the node
logs no trouble and is never replaced, its memory is level, and the view equals its replay.
Memory is counted without pages of files, whose eviction would hide a leak.

    python -m benchmarks.soak 100000
    python -m benchmarks.soak 100000 --steady --minutes 45

When its minutes are over, or at Ctrl-C, it stops and judges the operations that it has done.
With --steady nothing is stored or forgotten. Corrections still add revisions.

Exit status: 0 passed, 1 failed.
"""

import argparse
import math
import re
import signal
import sys
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from statistics import linear_regression, median
from typing import NamedTuple

from benchmarks.peers.ours import Lorebus
from benchmarks.peers.processes import role_of, size_of
from benchmarks.peers.stores import filled
from benchmarks.soak_agent import AGENTS, Agent, Team
from lorebus import BlockingLore
from lorebus.base.home import Home
from lorebus.node_api.launch import node_of

SAMPLE_SECONDS = 1.0
PRINTED_SAMPLES = 20
# The last quarter of the run may take so many times the memory of the second.
MAX_GROWTH = 1.1
MAX_STEADY_GROWTH = 1.02
SHOWN_ERRORS = 20

_TROUBLE = re.compile(r"(?m)(?:WARNING|ERROR|CRITICAL|\[(?:WRN|ERR|FTL)\]|^[\w.]+Error\b).*")
# nats-server says this at every start, of the password that only the home's user can read.
_EXPECTED = "Plaintext passwords detected"


class Sample(NamedTuple):
    operations: int
    seconds: float
    megabytes: Counter
    node_files: int
    node_threads: int

    @property
    def lasting_megabytes(self) -> float:
        """The judge and the relays come and go."""
        return self.megabytes["node"] + self.megabytes["nats-server"]

    def __str__(self) -> str:
        sizes = (
            f"{role} {self.megabytes[role]:.0f} MB" for role in ("node", "nats-server", "judge")
        )
        held = f"{self.node_files} files, {self.node_threads} threads"
        return f"{self.operations:>9,} in {self.seconds:5.0f} s: {', '.join(sizes)}; {held}"


def soak(operations: int, seconds: float, *, is_steady: bool) -> bool:
    with filled(Lorebus, keep=True) as ours:
        ours.settle()
        print(f"{AGENTS} agents, {operations:,} operations, nats-server {ours.nats_version()}")
        team, node = Team(ours, operations, is_steady=is_steady), node_of(Home(ours.home))
        # A kept store may be from an earlier version, which the node says as it starts.
        first_node, earlier_trouble = node.pid(), Counter(_logged_trouble(ours))
        with ThreadPoolExecutor(AGENTS) as pool:
            working = [pool.submit(Agent(team, number).work) for number in range(AGENTS)]
            try:
                samples = _watch(team, working, first_node, seconds)
            finally:
                team.operations = 0  # So that they stop.
        for each in working:
            each.result()
        print("Done:", ", ".join(f"{name} {n:,}" for name, n in team.done.most_common()))
        print("Seen:", ", ".join(f"{name} {n:,}" for name, n in team.seen.most_common()))
        team.errors.update(Counter(_logged_trouble(ours)) - earlier_trouble)
        team.errors.update(["The node was replaced."] if node.pid() != first_node else [])
        print("Memories at the end:", ours.status()["view"]["memories"])
        is_level = _is_level(samples, MAX_STEADY_GROWTH if is_steady else MAX_GROWTH)
        return all([_has_no_error(team.errors), is_level, _equals_replay(ours)])


def _watch(team: Team, working: Sequence[Future], node: int, seconds: float) -> list[Sample]:
    """Take samples until the work is done, the time is up, or the user stops it."""
    began, samples, printed = time.monotonic(), [], -1
    with suppress(KeyboardInterrupt):
        while True:
            megabytes = Counter()
            for pid in team.ours.processes():
                # Until a child has started its program, it shows the node's name and memory.
                if (role := role_of(pid)) != "node" or pid == node:
                    megabytes[role] += size_of(pid).anonymous
            held = (len(list(Path(f"/proc/{node}").glob(f"{each}/*"))) for each in ("fd", "task"))
            samples.append(last := Sample(team.begun, time.monotonic() - began, megabytes, *held))
            progress = max(last.operations / team.operations, last.seconds / seconds)
            if (step := int(PRINTED_SAMPLES * progress)) > printed:
                print(f"{last}; {team.errors.total()} errors", flush=True)
                printed = step
            if last.seconds >= seconds or all(each.done() for each in working):
                break
            wait(working, SAMPLE_SECONDS)
    return samples


def _logged_trouble(ours: Lorebus) -> list[str]:
    logs = [ours.folder / "log", *Home(ours.home).logs.iterdir()]
    text = "".join(log.read_text(errors="replace") for log in logs if log.is_file())
    return [line for line in _TROUBLE.findall(text) if _EXPECTED not in line]


def _has_no_error(errors: Counter) -> bool:
    print(f"Errors: {errors.total()}")
    for error, count in errors.most_common(SHOWN_ERRORS):
        print(f"  {count} times: {error}")
    return not errors


def _is_level(samples: Sequence[Sample], max_growth: float) -> bool:
    """The first quarter is left to loading the model and filling the caches."""
    total = samples[-1].operations
    later = [each for each in samples if each.operations >= total / 4]
    second = [each.lasting_megabytes for each in later if each.operations < total / 2]
    last = [each.lasting_megabytes for each in later if each.operations >= 3 * total / 4]
    if not second:
        print("Memory: the run was too short to tell.")
        return False
    points = ((each.operations, each.lasting_megabytes) for each in later)
    slope = linear_regression(*zip(*points, strict=True)).slope
    is_level = median(last) <= max_growth * median(second)
    print(
        f"Memory of the node and nats-server: {median(second):.0f} MB in the second quarter, "
        f"{median(last):.0f} MB in the last, {1000 * slope:+.1f} MB per 1,000 operations: "
        + ("level" if is_level else "NOT LEVEL")
    )
    return is_level


def _equals_replay(ours: Lorebus) -> bool:
    with BlockingLore(ours.repo, home=ours.home) as lore:
        replayed = lore.replay(verify=True)
    verdict = "equals" if replayed.matches else "DIFFERS FROM"
    print(
        f"The view {verdict} its replay: {replayed.events:,} events, {replayed.set_aside} set aside"
    )
    return bool(replayed.matches) and not replayed.set_aside


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("operations", type=int, nargs="?", default=100_000)
    parser.add_argument("--steady", action="store_true", help="keep the same memories alive")
    parser.add_argument("--minutes", type=float, default=math.inf, help="stop after so long")
    if (args := parser.parse_args()).operations < 1 or args.minutes <= 0:
        parser.error("the operations and the minutes must be more than 0")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # It stops as at Ctrl-C.
    sys.exit(not soak(args.operations, 60 * args.minutes, is_steady=args.steady))
