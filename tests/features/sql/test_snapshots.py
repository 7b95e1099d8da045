"""Which rows a snapshot holds, and how long it lasts."""

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lorebus import Refused
from lorebus.base.home import Home
from lorebus.log.address import BusAddress
from lorebus.log.link import Bus
from lorebus.node_api.questions.log import Cut
from lorebus_services.projector.projection import Projection
from lorebus_services.projector.snapshots import MAX_KEPT, SnapshotStore
from tests.features.sql.histories import rows, sandbox, snapshots
from tests.support.repos import CITE, FACT, eventually
from tests.support.teams import PlainServer

SECRET = "The staging door opens with quokka marmalade."


def path_of(repo, as_of=None):
    return Path(snapshots(repo.home, repo.lore.repo, as_of).paths[repo.lore.repo])


def test_one_is_used_again_until_the_log_moves_and_old_ones_go(repo):
    repo.lore.remember(FACT, citations=CITE)
    first = path_of(repo)
    inode = first.stat().st_ino
    assert path_of(repo).stat().st_ino == path_of(repo, 99).stat().st_ino == inode
    for fact in ("Deploys are on Mondays.", "Logs are in JSON."):
        repo.lore.remember(fact)
        assert path_of(repo) != first
    assert len(list(first.parent.iterdir())) == MAX_KEPT["present"]
    writer = [sys.executable, "-c", "import duckdb, sys; duckdb.connect(sys.argv[1])"]
    done = subprocess.run([*writer, repo.lore.status().view.path], capture_output=True, text=True)
    assert "Could not set lock" in done.stderr


def test_queries_at_once_each_see_their_own_write_and_mend_a_damaged_snapshot(repo):
    def write_and_read(fact):
        memory_id = repo.lore.remember(fact).id
        return repo.lore.sql("SELECT fact FROM memories WHERE id = ?", parameters=[memory_id]).rows

    facts = ["Deploys are on Mondays.", "Logs are in JSON.", "Tabs are banned."]
    with ThreadPoolExecutor(len(facts)) as pool:
        assert list(pool.map(write_and_read, facts)) == [[{"fact": each}] for each in facts]
    path_of(repo).write_bytes(b"junk" * 5_000)
    assert repo.lore.sql("SELECT count(*) AS n FROM memories").rows == [{"n": 3}]


@pytest.mark.parametrize("cut", [None, Cut(position=1)])
def test_a_snapshot_that_an_erasure_overtakes_holds_nothing_of_it(repo, tmp_path, cut):
    memory_id = repo.lore.remember(SECRET).id
    repo.lore.remember(FACT, citations=CITE)
    home = Home(tmp_path / "member")
    home.prepare()

    async def take():
        bus = Bus.at(BusAddress.saved_in(repo.home))
        path = home.views / "view.duckdb"
        projection = Projection(path, repo.lore.repo, bus, lambda _: asyncio.sleep(0))
        await projection.open()
        use = projection.file.use

        async def erasing_midway(work):
            done = await use(work)
            if any(home.snapshots.glob("*/making-*")):
                projection.file.use = use
                await asyncio.to_thread(repo.lore.forget, memory_id, erase=True)
                await projection.current(print)
            return done

        projection.file.use = erasing_midway
        await SnapshotStore(home).take(projection, cut, print)
        await projection.close()
        await bus.close()
        return projection.fold.logged.retractions.erased

    assert asyncio.run(take()) == {memory_id}
    left = [each.read_bytes() for each in home.snapshots.rglob("*") if each.is_file()]
    assert [b"quokka" in each or b"staging" in each for each in left] == [False]
    with sandbox(snapshots(repo.home, repo.lore.repo, 1)) as db:
        assert rows(db, "FROM memories") == rows(db, "FROM events") == []


def test_all_means_all_that_may_be_read(lone_repo, tmp_path, nats_program):
    lore, query = lone_repo.lore, "SELECT repo, fact FROM memories ORDER BY repo"

    def seen(**reach):
        result = lore.sql(query, **reach)
        return [tuple(each.values()) for each in result.rows], result.notice

    lore.remember(FACT, citations=CITE)
    lore.remember("I like short names.", scope="user")
    lone_repo.open(repo="old").remember("Logs are in JSON.")
    lone_repo.open(repo="new").move("old")
    ours = [("@user", "I like short names."), (lore.repo, FACT), ("new", "Logs are in JSON.")]
    assert seen() == ([(lore.repo, FACT)], None)
    with pytest.raises(Refused, match="position belongs to one"):
        seen(all_repos=True, as_of=1)

    server, team = PlainServer(nats_program, tmp_path / "server").start(), lone_repo.open(repo="t")
    try:
        team.join_team(server.url)
        team.remember(SECRET)
        assert seen(all_repos=True) == ([*ours, ("t", SECRET)], None)
        server.stop()
        server.configure('authorization { token: "another" }')
        server.start()
        eventually(lambda: not team.status().view.team.may_read)
        rows_seen, notice = seen(all_repos=True)
        assert (rows_seen, notice.startswith("t is left out")) == (ours, True)
        assert any(lone_repo.home.snapshots.glob("*-team/*"))
        team.leave_team()
        assert not any(lone_repo.home.snapshots.glob("*-team"))
    finally:
        server.stop()
