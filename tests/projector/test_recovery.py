import shutil
from pathlib import Path

import duckdb
import pytest

from lorebus import Unavailable
from lorebus.node_api.launch import stop_node
from tests.support import plain_nats
from tests.support.repos import CITE, FACT


def truncate(path):
    with path.open("r+b") as file:
        file.truncate(100)


def empty(path):
    path.write_bytes(b"")


def scramble(path):
    data = path.read_bytes()
    path.write_bytes(data[:12_288] + b"\x55" * (len(data) - 12_288) if data[12_288:] else b"junk")


def stored(repo):
    memory_id = repo.lore.remember(FACT, citations=CITE).id
    return memory_id, Path(repo.lore.status().view.path)


@pytest.mark.parametrize("while_running", [True, False])
def test_a_damaged_view_is_moved_aside_and_rebuilt(repos_for, own_home, while_running, subtests):
    repos = repos_for(truncate, empty, scramble, Path.unlink)
    if not while_running:
        before = {damage: stored(repo) for damage, repo in repos.items()}
        stop_node(own_home)
    for damage, repo in repos.items():
        with subtests.test(damage.__name__):
            memory_id, path = stored(repo) if while_running else before[damage]
            damage(path)
            assert repo.facts() == [FACT]
            assert [entry.type for entry in repo.lore.history(memory_id)] == ["memory-created"]
            assert path.exists()
            assert path.with_suffix(".damaged").exists() == (damage is not Path.unlink)


def test_a_view_of_another_fold_is_rebuilt(lone_repo):
    _, path = stored(lone_repo)
    stop_node(lone_repo.home)
    with duckdb.connect(path) as db:
        db.execute("UPDATE mark SET format = 'older'; DELETE FROM memory_states")
    assert lone_repo.facts() == [FACT]


def test_a_stopped_node_leaves_a_view_that_duckdb_reads_and_nobody_is_put_out_of_it(lone_repo):
    _, path = stored(lone_repo)
    stop_node(lone_repo.home)
    with duckdb.connect(path, read_only=True) as db:
        assert db.execute("SELECT fact FROM valid_memories").fetchall() == [(FACT,)]
        with pytest.raises(Unavailable, match="Another program has"):
            lone_repo.facts()
        assert lone_repo.lore.remember("A write lands without the view.").outcome == "created"
    assert len(lone_repo.facts()) == 2


def test_a_write_after_the_store_was_deleted_is_not_lost(lone_repo):
    stored(lone_repo)
    shutil.rmtree(lone_repo.home.store)
    shutil.rmtree(lone_repo.home.views)
    lone_repo.lore.remember("This one lasts.")
    stop_node(lone_repo.home)
    shutil.rmtree(lone_repo.home.views, ignore_errors=True)
    assert lone_repo.facts() == ["This one lasts."]


def test_bad_events_are_set_aside_and_counted_and_the_rest_go_on(repo):
    good = plain_nats.event(repo, fact="One.", team="web")
    later = plain_nats.event(repo, type="memory-praised")
    bad = (b'{"fact":"cut', plain_nats.event(repo, fact=None))
    plain_nats.publish(repo, good, *bad, later, good, plain_nats.event(repo, fact="Two."))
    view = repo.lore.status().view
    assert sorted(repo.facts()) == ["One.", "Two."]
    assert (view.events, view.set_aside, view.position, view.lag) == (3, 2, 6, 0)
    replayed = repo.lore.replay()
    assert (replayed.events, replayed.set_aside) == (3, 2)


def test_a_replay_gives_the_same_view_and_the_digest_follows_the_state(repo):
    memory_id, _ = stored(repo)
    before, first = repo.lore.list(all=True), repo.lore.replay()
    assert (repo.lore.list(all=True), repo.lore.replay()) == (before, first)
    repo.lore.forget(memory_id)
    assert repo.lore.replay().digest != first.digest
    assert repo.statuses() == ["forgotten"]
