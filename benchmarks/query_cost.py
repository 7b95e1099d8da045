"""Each documented query on a long history: `lorebus sql` against Python and DuckDB alone."""

import json
import os
import re
import statistics
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.history import arguments, filled_home
from benchmarks.scratch import interleaved, judge, lorebus, seconds
from lorebus import BlockingLore, QueryLimits, Refused
from lorebus.base.home import Home

EVENTS = 1_000_000
ROUNDS = 5
MOST_TIMES = 2
PAGE = Path(__file__).parents[1] / "docs/sql.md"
RUNAWAY = "SELECT count(*) FROM events a, events b WHERE hash(a.id, b.id) = 1"
BARE = """
import duckdb, json, sys
db = duckdb.connect(sys.argv[1], read_only=True)
db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
print(len(db.execute(sys.argv[2], json.loads(sys.argv[3])).fetchall()))
"""


def measure(home: Home, repo: Path) -> bool:
    with BlockingLore(repo, home=home.root) as lore:
        print(f"{lore.position():,} events")
        latest = """SELECT agent, session, "at"::DATE::VARCHAR AS day FROM events
                    WHERE cause = 'used' AND session IS NOT NULL ORDER BY position DESC LIMIT 1"""
        values = lore.sql(latest).rows[0] | {"words": "billing worker"}
        queries = re.findall(r"^### (.*?)\n.*?```sql\n(.*?)```", PAGE.read_text(), re.M | re.S)
        met = [_compare(home, repo, title, query, values) for title, query in queries]
        print(f"lorebus stats: {seconds(partial(lorebus, repo, home, 'stats')):.2f} s")
        _disturbance(lore)
    return all(met)


def _compare(home: Home, repo: Path, title: str, query: str, values: dict[str, str]) -> bool:
    given = {name: value for name, value in values.items() if f"${name}" in query}
    flags = [f"--param={name}={value}" for name, value in given.items()]
    ours = partial(lorebus, repo, home, "sql", query, "--json", *flags)
    rows = len(json.loads(ours())["rows"])
    file = max(home.snapshots.glob("*/present-*"), key=lambda each: each.stat().st_mtime)
    command = [sys.executable, "-c", BARE, file, query, json.dumps(given)]
    bare = partial(subprocess.check_output, command)
    assert int(bare()) == rows > 0, title
    taken = interleaved(ROUNDS, ours=ours, bare=bare)
    return judge(f"{title} ({rows:,} rows)", taken["ours"], taken["bare"], most=MOST_TIMES)


def _disturbance(lore: BlockingLore) -> None:
    def new_snapshot() -> None:
        lore.remember(f"The log moved on from position {lore.position()}.")
        lore.sql("SELECT 1")

    def runaway() -> None:
        try:
            lore.sql(RUNAWAY, limits=QueryLimits(seconds=5))
        except Refused:
            return
        raise AssertionError("the query came to an end")

    tenth = lore.position() // 10
    lore.recall("billing timeout")
    for name, work in {
        "nothing else": partial(threading.Event().wait, 3),
        "a write and a new snapshot": new_snapshot,
        "a runaway query": runaway,
        "folding a tenth of the log for --as-of": partial(lore.sql, "SELECT 1", as_of=tenth),
    }.items():
        _recall_during(lore, name, work)


def _recall_during(lore: BlockingLore, name: str, work: Callable[[], object]) -> None:
    with ThreadPoolExecutor(1) as pool:
        busy, taken = pool.submit(seconds, work), []
        while not busy.done() or not taken:
            taken.append(1000 * seconds(partial(lore.recall, "billing timeout")))
    times = f"median {statistics.median(taken):.0f} ms, longest {max(taken):.0f} ms"
    print(f"Recall during {name} ({busy.result():.1f} s): {times}", flush=True)


def main(sizes: list[int], keep: Path | None) -> bool:
    os.environ["LOREBUS_MODEL"] = "off"
    with filled_home(sizes[-1], keep) as (home, repo):
        return measure(home, repo)


if __name__ == "__main__":
    sys.exit(not main(**vars(arguments(__doc__, [EVENTS]))))
