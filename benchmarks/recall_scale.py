"""Recall should slow little as a repository's memories grow from 1,000 to 100,000.

It is timed on an open connection, by meaning, verified, and with a new query each time. Setting up
embeds every memory, which takes some minutes.
"""

import random
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack

from benchmarks.scratch import interleaved, judge, make_repo, scratch_home, settings
from lorebus import BlockingLore

SIZES = (1_000, 10_000, 100_000)
ROUNDS = 300
QUESTIONS = (
    "why does the {} give up so early",
    "is it safe to raise the limit of the {}",
    "where is the {} configured",
)


def recaller(lore: BlockingLore, topics: list[str]) -> Callable[[], None]:
    rng = random.Random(1)

    def recall() -> None:
        found = lore.recall(rng.choice(QUESTIONS).format(rng.choice(topics)), limit=5)
        if found.notice or len(found.memories) != 5:
            sys.exit(f"Expected 5 memories by meaning, and found {len(found.memories)}.")

    return recall


def main() -> bool:
    topics = [" ".join(draft.fact.rstrip(".").split()[-2:]) for draft in settings(SIZES[0])[1]]
    with scratch_home() as home, ExitStack() as stack:
        contenders = {}
        for size in SIZES:
            files, drafts = settings(size)
            repo = make_repo(home.root.parent / str(size), files)
            lore = stack.enter_context(BlockingLore(repo, home=home.root))
            list(lore.remember_each(drafts, dedupe=False))
            while lore.status().view.unembedded:
                time.sleep(2)
            print(f"{size:,} memories are stored and embedded.", flush=True)
            contenders[f"at {size}"] = recaller(lore, topics)
        small, medium, large = interleaved(ROUNDS, **contenders).values()
    met = judge("Recall at 10,000 against 1,000", medium, small, most=1.5)
    return judge("Recall at 100,000 against 1,000", large, small, most=5) and met


if __name__ == "__main__":
    sys.exit(not main())
