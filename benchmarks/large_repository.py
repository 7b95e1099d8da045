"""Recall and store in a 50,000-file repository should be at most twice as slow as in a small one.

Both hold the same 200 memories. Each is timed on an open connection, which hides nothing behind
the start of a process, and as the whole command. When an agent connects to a large checkout, the
node reads every file in the background. That is reported, and so is a store that comes before it
has finished. This needs Linux.

    python -m benchmarks.large_repository [recall|store]
"""

import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from benchmarks.peers.client import Client
from benchmarks.peers.processes import cpu_seconds
from benchmarks.scratch import (
    LOREBUS,
    git,
    interleaved,
    judge,
    lorebus,
    make_repo,
    scratch_home,
    seconds,
    settings,
)
from lorebus import BlockingLore, Draft
from lorebus.base.home import Home
from lorebus.checkout.git_dir import enable
from lorebus.node_api.launch import node_of, stop_node

FILES = 50_000
ROUNDS = 100
COMMAND_ROUNDS = 10
STORE_ROUNDS = 15
# The node has nothing left to do once it takes less than this share of a core, for this long.
QUIET_SHARE, QUIET_SECONDS = 0.03, 5.0

MEMORIES = 200
SOURCES, ALL_DRAFTS = settings(2 * MEMORIES)
DRAFTS, NEW_DRAFTS = ALL_DRAFTS[:MEMORIES], ALL_DRAFTS[MEMORIES:]
QUERY = DRAFTS[0].fact
CITED_FILE = next(iter(SOURCES))


def filler(count: int) -> dict[str, str]:
    body = "".join(f"def step_{n}_{{0}}(value):\n    return value + {n}\n\n\n" for n in range(20))
    return {f"lib/d{n // 100}/m{n}.py": body.format(n) for n in range(count)}


def delete_line(repo: Path) -> None:
    (repo / CITED_FILE).write_text(SOURCES[CITED_FILE].partition("\n")[2], encoding="utf-8")


def commit(repo: Path) -> None:
    git(repo, "commit", "--all", "--message", "Drop a setting")


STAGES: dict[str, Callable[[Path], None]] = {
    "all intact": lambda _: None,
    "one missing, uncommitted": delete_line,
    "one missing, committed": commit,
}


def compare(stage: str, home: Home, lores: dict[Path, BlockingLore]) -> bool:
    large, small = (partial(lore.recall, QUERY) for lore in lores.values())
    first = [1000 * seconds(recall) for recall in (large, small)]
    print(f"{stage}: the first recall took {first[0]:.0f} ms, and {first[1]:.0f} ms in the small")
    for recall in (large, small):
        if (QUERY in [memory.fact for memory in recall().memories]) != (stage == "all intact"):
            sys.exit(f"The recall gave a wrong answer with {stage}.")
    connected = interleaved(ROUNDS, large=large, small=small)
    large, small = (partial(lorebus, repo, home, "recall", QUERY, "--json") for repo in lores)
    whole = interleaved(COMMAND_ROUNDS, large=large, small=small)
    met = judge("  on an open connection", *connected.values(), most=2)
    return judge("  as a command", *whole.values(), most=2) and met


def edit_a_file(repo: Path) -> None:
    with (repo / "lib/d0/m0.py").open("a") as file:
        file.write("# Edited.\n")


def add_a_file(repo: Path) -> None:
    (repo / f"lib/d0/new{time.time_ns()}.py").write_text("NEW = 1\n")


def edit_and_commit(repo: Path) -> None:
    edit_a_file(repo)
    git(repo, "commit", "--message", "Edit", "lib/d0/m0.py")


class Writer:
    """Stores a new fact each time, as an agent does."""

    def __init__(self, repo: Path, home: Home, drafts: Iterator[Draft]) -> None:
        self.repo, self._home, self._drafts = repo, home, drafts
        enable(home, repo / ".git")
        env = os.environ | {"LOREBUS_HOME": str(home.root)}
        self._client = Client([LOREBUS, "mcp"], repo, env, repo.with_suffix(".log"))

    def over_mcp(self) -> None:
        draft = next(self._drafts)
        said = {"subject": draft.subject, "fact": draft.fact, "reason": draft.reason}
        answer = self._client.call("store_memory", said | {"citations": draft.citations})
        if "Stored, with id" not in answer.text:
            sys.exit(f"A new fact was not stored: {answer.text}")

    def by_command(self) -> None:
        draft = next(self._drafts)
        lorebus(self.repo, self._home, "remember", draft.fact, "--cite", draft.citations[0])

    def close(self) -> None:
        self._client.close()


def background_seconds(home: Home) -> float:
    """Wait until the node is quiet, and return the processor time that it took until then."""
    taken = [cpu_seconds(node_of(home).pid())]
    while len(taken) < 2 or taken[-1] - taken[-2] > QUIET_SHARE * QUIET_SECONDS:
        time.sleep(QUIET_SECONDS)
        taken.append(cpu_seconds(node_of(home).pid()))
    return taken[-1] - taken[0]


def compare_stores(home: Home, large: Writer, small: Writer) -> bool:
    print(f"Once agents had connected, the node worked for {background_seconds(home):.1f} s.")
    small.over_mcp()  # The first store of a node loads code, whatever the repository.
    met = judge("The first store", seconds(large.over_mcp), seconds(small.over_mcp), most=2)
    node = node_of(home).pid()
    for what, change, store in (
        ("A store after an edit, on an open connection", edit_a_file, Writer.over_mcp),
        ("  as a command", edit_a_file, Writer.by_command),
        ("  after a new file, on an open connection", add_a_file, Writer.over_mcp),
        ("  after a commit, on an open connection", edit_and_commit, Writer.over_mcp),
    ):
        taken, worked = {large: [], small: []}, {large: 0, small: 0}
        for writer in (large, small) * STORE_ROUNDS:
            change(writer.repo)
            before = cpu_seconds(node)
            taken[writer].append(seconds(partial(store, writer)))
            worked[writer] += 1000 * (cpu_seconds(node) - before) / STORE_ROUNDS
        met &= judge(what, *map(statistics.median, taken.values()), most=2)
        print(f"    the node and its git worked {worked[large]:.0f} ms against {worked[small]:.0f}")
    for name, writer in (("large", large), ("small", small)):
        stop_node(home)
        print(f"A command that starts the node, {name}: {seconds(writer.by_command):.1f} s")
    return met


def main(parts: list[str]) -> bool:
    with scratch_home() as home, ExitStack() as stack:
        # Each of these facts is near the others, and judging that would hide all else.
        home.config.write_text('judge = "off"')
        lores, met = {}, True
        for name, count in (("large", FILES - len(SOURCES)), ("small", 50)):
            repo = make_repo(home.root.parent / name, SOURCES | filler(count))
            lores[repo] = stack.enter_context(BlockingLore(repo, home=home.root))
            list(lores[repo].remember_each(DRAFTS, dedupe=False))
        if "store" in parts:
            drafts = iter(NEW_DRAFTS)  # None is given to both: the second would find its vector.
            writers = [stack.enter_context(closing(Writer(repo, home, drafts))) for repo in lores]
            met &= compare_stores(home, *writers)
        for stage, change in STAGES.items() if "recall" in parts else ():
            for repo in lores:
                change(repo)
            met &= compare(stage, home, lores)
        return met


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:] or ["recall", "store"]))
