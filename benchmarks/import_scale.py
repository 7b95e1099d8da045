"""Importing ten times the memories should cost about ten times as much.

Each import is the whole `lorebus import` process, with the node running and an empty log.
"""

import json
import statistics
import sys

import msgspec

from benchmarks.scratch import judge, lorebus, make_repo, scratch_home, seconds, settings

ROUNDS = 3


def import_seconds(count: int) -> float:
    files, drafts = settings(count)
    with scratch_home() as home:
        repo, rows = make_repo(home.root.parent / "repo", files), home.root.parent / "rows.jsonl"
        rows.write_bytes(msgspec.json.Encoder().encode_lines(drafts))
        took = seconds(lambda: lorebus(repo, home, "import", str(rows)))
        stored = json.loads(lorebus(repo, home, "status", "--json"))["view"]["memories"]
    if stored != {"active": count}:
        sys.exit(f"Expected {count} memories, and found {stored}.")
    return took


def main() -> bool:
    rounds = [(import_seconds(10_000), import_seconds(1_000)) for _ in range(ROUNDS)]
    large, small = map(statistics.median, zip(*rounds, strict=True))
    return judge("Import of 10,000 against 1,000", large, small, most=12)


if __name__ == "__main__":
    sys.exit(not main())
