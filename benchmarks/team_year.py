"""A year of a team of 50: the size of its log, and what a new member waits for.

Each person has four agent sessions on each of 250 days. A session is briefed, is told up to 120
memories in three reports, and stores half a memory on average, with the corrections, checks and
conflicts that go with that in `benchmarks.history`. Each week one session is undone. Give another
number of people as the argument. Memory is the node's peak (Linux only).
"""

import asyncio
import shutil
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from benchmarks.history import AGENTS, MIX, Team, arguments, cited_repo, plain_server, publish
from benchmarks.replay_scale import compare_replay, peak_mb
from benchmarks.scratch import scratch_home, seconds
from lorebus import BlockingLore
from lorebus.domain import events
from lorebus.log.link import Bus
from lorebus.node_api.launch import stop_node

PEOPLE = 50
SESSIONS_A_DAY = 4
WORKDAYS = 250
CREATED_A_SESSION = 0.5
BRIEFED, REPORTS, TOLD_A_REPORT = 12, 3, 40
POLL_SECONDS = 1.0
QUERY = "How long may the billing worker take?"

_WRITES = {kind: share for kind, share in MIX.items() if kind not in ("used", "briefing")}
_WRITES_A_SESSION = CREATED_A_SESSION * sum(_WRITES.values()) / _WRITES["created"]


class Year(Team):
    def sessions(self, people: int) -> Iterator[tuple[str, events.Event]]:
        now, rng, count = datetime.now(UTC), self._rng, people * SESSIONS_A_DAY
        days = (now - timedelta(days=ago) for ago in range(366, 0, -1))
        self._used_on: dict[str, date] = {}
        for day in [each for each in days if each.weekday() < 5][-WORKDAYS:]:
            for number in range(count):
                stamp = {
                    "at": day + timedelta(hours=8) * number / count,
                    "repo": self._repo,
                    "agent": rng.choice(AGENTS),
                    "session": f"{rng.getrandbits(128):032x}",
                    "branch": rng.choice(["main", f"topic-{day:%j}-{number % people}"]),
                    "commit": f"{rng.getrandbits(160):040x}",
                }
                written = self._writes(stamp)
                if day.weekday() == 0 and number == 0:
                    ids = tuple(e.id for e in written if not isinstance(e, events.MemoryCreated))
                    written.append(events.EventsUndone(**self._new(stamp), event_ids=ids))
                yield from ((f"dev{number % people}", e) for e in (*written, *self._uses(stamp)))

    def _new(self, stamp: dict) -> dict:
        return stamp | {"id": f"{self._rng.getrandbits(80):020x}"}

    def _writes(self, stamp: dict) -> list[events.Event]:
        count = int(_WRITES_A_SESSION + self._rng.random())
        kinds = self._rng.choices(list(_WRITES), list(_WRITES.values()), k=count)
        return [self._event(k if self._ids[1:] else "created", self._new(stamp)) for k in kinds]

    def _uses(self, stamp: dict) -> Iterator[events.Event]:
        """A memory's first use of the day is an event of its own."""
        briefed = tuple({self._pick(): None for _ in range(BRIEFED)})
        revisions = tuple(self._revision[each] for each in briefed)
        yield events.BriefingGiven(**self._new(stamp), memory_ids=briefed, revision_ids=revisions)
        told, today = set(briefed), stamp["at"].date()
        for _ in range(REPORTS):
            used = []
            for memory_id in (self._pick() for _ in range(TOLD_A_REPORT)):
                if memory_id in told:
                    continue
                told.add(memory_id)
                if self._used_on.get(memory_id) == today:
                    used.append(events.Told.of(memory_id, self._revision[memory_id]))
                else:
                    self._used_on[memory_id] = today
                    yield self._verified(
                        "used", memory_id, self._new(stamp) | {"memory_id": memory_id}
                    )
            yield events.SessionReported(**self._new(stamp), used=tuple(used))


def megabytes(folder: Path) -> float:
    return sum(each.stat().st_size for each in folder.rglob("*") if each.is_file()) / 1e6


def generate(folder: Path, people: int) -> None:
    name, citations = cited_repo(folder / "repo")
    alive = int(people * SESSIONS_A_DAY * CREATED_A_SESSION * WORKDAYS * 28 / 365)
    with plain_server(folder / "bus") as address:
        log = Year(name, citations, alive, people).sessions(people)
        asyncio.run(publish(Bus.at(address), name, log))
    (folder / "filled").touch()


def join(folder: Path, people: int) -> None:
    with (
        plain_server(folder / "bus") as address,
        scratch_home() as home,
        BlockingLore(folder / "repo", home=home.root) as lore,
    ):
        began = time.perf_counter()
        lore.join_team(address.url)
        assert lore.recall(QUERY).memories
        answered = time.perf_counter() - began
        while (overview := lore.status()).view.unembedded:
            time.sleep(POLL_SECONDS)
        indexed, peak, view = time.perf_counter() - began, peak_mb(overview.node.pid), overview.view
        assert "keyword" not in (lore.recall(QUERY).notice or ""), "There is no embedding model."
        stop_node(home)
        again = seconds(lambda: lore.recall(QUERY))
        print(
            f"{people} people: {view.events:,} events, memories {view.memories}.\n"
            f"The log takes {megabytes(folder / 'bus'):,.0f} MB, and a member's view "
            f"{megabytes(home.views):,.0f} MB.\n"
            f"A new member's first answer: {answered:.0f} s. A whole index: {indexed:.0f} s. "
            f"Peak {peak:,.0f} MB. The first answer of a later node: {again:.1f} s."
        )
        compare_replay(lore)


def main(sizes: list[int], keep: Path | None) -> None:
    for people in sizes:
        with tempfile.TemporaryDirectory(prefix="lorebus-bench-") as scratch:
            folder = (keep or Path(scratch)).resolve() / f"year-{people}"
            if not (folder / "filled").exists():
                shutil.rmtree(folder, ignore_errors=True)
                generate(folder, people)
            join(folder, people)


if __name__ == "__main__":
    main(**vars(arguments(__doc__, [PEOPLE])))
