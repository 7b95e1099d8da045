"""Recall in a 50,000-file repository should be at most twice as slow as in a small one.

Both hold the same 200 memories. Recall is timed on an open connection, which hides nothing behind
the start of a process, and as the whole command.
"""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.scratch import (
    git,
    interleaved,
    judge,
    lorebus,
    make_repo,
    scratch_home,
    seconds,
    settings,
)
from lorebus import BlockingLore
from lorebus.base.home import Home

FILES = 50_000
ROUNDS = 100
COMMAND_ROUNDS = 10

SOURCES, DRAFTS = settings(200)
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


def main() -> bool:
    with scratch_home() as home, ExitStack() as stack:
        lores, met = {}, True
        for name, count in (("large", FILES - len(SOURCES)), ("small", 50)):
            repo = make_repo(home.root.parent / name, SOURCES | filler(count))
            lores[repo] = stack.enter_context(BlockingLore(repo, home=home.root))
            list(lores[repo].remember_each(DRAFTS, dedupe=False))
        for stage, change in STAGES.items():
            for repo in lores:
                change(repo)
            met &= compare(stage, home, lores)
        return met


if __name__ == "__main__":
    sys.exit(not main())
