"""Importing ten times the memories should cost about ten times as much.

Each import is the whole `lorebus import` process, with the node running and an empty log. Every
row is embedded and compared. The small import is the mean of one before and one after the large.
"""

import json
import sys

import msgspec

from benchmarks.scratch import judge, lorebus, make_repo, scratch_home, seconds, settings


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
    before, large, after = map(import_seconds, (1_000, 10_000, 1_000))
    return judge("Import of 10,000 against 1,000", large, (before + after) / 2, most=12)


if __name__ == "__main__":
    sys.exit(not main())
