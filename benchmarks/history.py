"""A realistic log of any length: a team's two years with a copy of this project's source.

Every citation is captured from that code as a write would capture it. Most events are uses, each an
event of its own as 0.1 wrote them, and most fall on memories that are still alive.
`benchmarks.team_year` generates what is written today, with sessions' reports.
"""

import argparse
import asyncio
import random
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from benchmarks.scratch import make_repo, settings
from lorebus.base.home import Home
from lorebus.checkout.anchors import WorkTree
from lorebus.checkout.collector import Collector
from lorebus.checkout.history import History
from lorebus.checkout.repository import identify
from lorebus.checkout.worktrees import Checkout
from lorebus.domain import events
from lorebus.domain.citation import Citation
from lorebus.log.address import BusAddress
from lorebus.log.codec import FIRST_RECORDED_HEADER
from lorebus.log.link import Bus, patiently
from lorebus.log.streams import stream_state
from lorebus.log.subjects import event_subject
from lorebus.node_api.launch import stop_node, wait_until
from lorebus_services.node.nats_program import fetch_nats_server, find_nats_server

SOURCE = Path(__file__).parents[1] / "shared"
SPAN = timedelta(days=730)
CAPTURES = 600
EVENTS_PER_ACK = 2_000
# Of each 1,000 events.
MIX = {
    "used": 640,
    "briefing": 120,
    "created": 60,
    "checked": 80,
    "restated": 25,
    "confirmed": 25,
    "corrected": 25,
    "forgotten": 10,
    "pinned": 3,
    "raised": 7,
    "resolved": 5,
}
AUTHORS = [f"dev{number}" for number in range(1, 20)] + ["ci"]
AGENTS = ["claude", "codex", "copilot", "gemini", "cursor", "review", "cli"]


def fill(home: Home, repo: Path, count: int) -> str:
    """Make the repository, and its log of so many events. Return its name. The node is stopped."""
    name, citations = cited_repo(repo)
    stop_node(home)
    home.prepare()
    alive = max(count * MIX["created"] // 1_000 * 28 // SPAN.days, 20)
    with plain_server(home.bus) as address:
        asyncio.run(publish(Bus.at(address), name, Team(name, citations, alive, count).log(count)))
    return name


def cited_repo(repo: Path) -> tuple[str, list[Citation]]:
    sources = {str(p.relative_to(SOURCE)): p.read_text() for p in sorted(SOURCE.rglob("*.py"))}
    checkout = Checkout.around(make_repo(repo, sources))
    name = identify(checkout).name
    return name, list(_captures(checkout, name, sources))


@contextmanager
def filled_home(count: int, keep: Path | None) -> Iterator[tuple[Home, Path]]:
    """Give a home with a history, and its repository. In `keep`, they are made only once."""
    with tempfile.TemporaryDirectory(prefix="lorebus-bench-") as scratch:
        folder = (keep or Path(scratch)).resolve() / f"history-{count}"
        home, repo, done = Home(folder / "home"), folder / "repo", folder / "filled"
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)
            fill(home, repo, count)
            done.touch()
        try:
            yield home, repo
        finally:
            stop_node(home)


def arguments(description: str | None, sizes: list[int]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sizes", nargs="*", type=int, default=sizes)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the histories for next time")
    return parser.parse_args()


def _captures(checkout: Checkout, name: str, sources: dict[str, str]) -> Iterator[Citation]:
    collector = Collector(name, WorkTree(checkout.root), History(checkout, None))
    lines = [
        (path, number)
        for path, text in sources.items()
        for number, line in enumerate(text.splitlines()[:-8], 1)
        if line.lstrip().startswith(("def ", "async def ", "class ", "MAX_"))
    ]
    rng = random.Random(1)
    for path, start in rng.sample(lines, CAPTURES):
        place = f"{path}:{start}-{start + rng.choice([0, 0, 2, 4, 8])}"
        yield from collector.collect(collector.parse(place), sync=False).citations


class Team:
    """Writes events. Most fall on the newest memories, of which `alive` were written in 28 days."""

    def __init__(self, repo: str, citations: list[Citation], alive: int, seed: int) -> None:
        self._repo, self._citations, self._alive = repo, citations, alive
        self._rng, self._drafts = random.Random(seed), settings(5_000)[1]
        self._ids: list[str] = []
        self._revision: dict[str, str] = {}
        self._evidence: dict[str, str] = {}
        self._checked_at: dict[str, str] = {}
        self._conflicts: list[dict[str, str]] = []

    def log(self, count: int) -> Iterator[tuple[str, events.Event]]:
        began, rng = datetime.now(UTC) - SPAN, self._rng
        kinds = rng.choices(list(MIX), list(MIX.values()), k=count)
        for number, kind in enumerate(kinds):
            session = random.Random(number // 400 * 20 + rng.randrange(20))
            stamp = {
                "id": f"{rng.getrandbits(80):020x}",
                "at": began + SPAN * number / count,
                "repo": self._repo,
                "agent": session.choice(AGENTS),
                "session": f"{session.getrandbits(128):032x}",
                "branch": session.choice(["main", "main", f"topic-{number // 5_000}"]),
                "commit": f"{random.Random(number // 200).getrandbits(160):040x}",
            }
            yield session.choice(AUTHORS), self._event(kind if self._ids[1:] else "created", stamp)

    def _event(self, kind: str, stamp: dict) -> events.Event:
        if kind == "created":
            self._ids.append(stamp["id"])
            return events.MemoryCreated(**stamp, **self._statement(stamp["id"], stamp))
        memory_id = self._pick()
        about = stamp | {"memory_id": memory_id}
        match kind:
            case "briefing":
                return events.BriefingGiven(
                    **stamp, memory_ids=tuple({self._pick() for _ in range(8)})
                )
            case "corrected":
                old = {"replaces": self._revision[memory_id], "was_wrong": False}
                return events.MemoryCorrected(**about, **old, **self._statement(memory_id, stamp))
            case "forgotten":
                return events.MemoryForgotten(**about, reason="That code is gone.")
            case "pinned":
                return events.MemoryPinned(**about)
            case "raised" | "resolved":
                return self._dispute(kind, stamp)
        return self._verified(kind, memory_id, about)

    def _verified(self, cause: str, memory_id: str, about: dict) -> events.Event:
        about |= {"revision_id": self._revision[memory_id], "cause": cause}
        if cause == "checked":
            about |= {"follows": self._checked_at[memory_id], "default_commit": about["commit"]}
            about |= {"holds": self._rng.random() < 0.6, "evidence_id": self._evidence[memory_id]}
            self._checked_at[memory_id] = about["commit"]
        elif cause != "used":
            old = (events.Replaced(self._evidence[memory_id]),) if cause == "confirmed" else ()
            about |= {"replaces": old, **self._cited(memory_id, about)}
        return events.MemoryVerified(**about)

    def _dispute(self, kind: str, stamp: dict) -> events.Event:
        if kind == "resolved" and self._conflicts:
            sides = self._conflicts.pop()
            return events.ConflictResolved(**stamp, **sides, keep=(sides["revision_id"],))
        one, other = self._pick(), self._pick()
        sides = {"memory_id": one, "revision_id": self._revision[one], "other_memory_id": other}
        self._conflicts.append(sides | {"other_revision_id": self._revision[other]})
        return events.ConflictRaised(**stamp, **self._conflicts[-1], reason="the values differ")

    def _statement(self, memory_id: str, stamp: dict) -> dict:
        draft, self._revision[memory_id] = self._rng.choice(self._drafts), stamp["id"]
        fact = f"{draft.fact} It was last raised for release {self._rng.randrange(10**6)}."
        words = {"fact": fact, "subject": draft.subject, "reason": draft.reason, "compared": True}
        return words | self._cited(memory_id, stamp)

    def _cited(self, memory_id: str, stamp: dict) -> dict:
        self._evidence[memory_id], self._checked_at[memory_id] = stamp["id"], stamp["commit"]
        citations = self._rng.sample(self._citations, self._rng.choice([1, 1, 1, 2, 2, 3]))
        return {"citations": tuple(citations), "default_commit": stamp["commit"]}

    def _pick(self) -> str:
        back = int(self._rng.expovariate(2 / self._alive))
        return self._ids[-1 - back % len(self._ids)]


@contextmanager
def plain_server(store: Path) -> Iterator[BusAddress]:
    """Run a server with no logins on a store. It does not sync each event to disk."""
    program = find_nats_server() or fetch_nats_server(print)
    with tempfile.TemporaryDirectory() as folder:
        command = [program.path, "-js", "-sd", store, "-a", "127.0.0.1", "-p", "-1"]
        with subprocess.Popen(
            [*command, "--ports_file_dir", folder], stderr=subprocess.DEVNULL
        ) as server:
            try:
                yield _address(Path(folder))
            finally:
                server.terminate()


def _address(folder: Path) -> BusAddress:
    def url() -> str | None:
        with suppress(StopIteration, msgspec.DecodeError):
            return msgspec.json.decode(next(folder.glob("*.ports")).read_bytes())["nats"][0]
        return None

    wait_until(url, 120)
    (folder / "login.json").write_text("{}")
    return BusAddress(url=str(url()), principal="bench", credentials=str(folder / "login.json"))


async def publish(bus: Bus, repo: str, log: Iterator[tuple[str, events.Event]]) -> None:
    await patiently(bus, lambda link: stream_state(link, repo))
    link, number = await bus.link(), 0
    for number, (author, event) in enumerate(log, 1):
        subject = event_subject(repo, author, events.type_of(event))
        headers = {FIRST_RECORDED_HEADER: f"{event.at.timestamp():.6f}000".replace(".", "")}
        if number % EVENTS_PER_ACK:
            await link.client.publish(subject, msgspec.json.encode(event), headers=headers)
        else:
            await link.client.request(subject, msgspec.json.encode(event), 60, headers=headers)
    while (await stream_state(link, repo)).last_position < number:
        await asyncio.sleep(0.1)
    await bus.close()
