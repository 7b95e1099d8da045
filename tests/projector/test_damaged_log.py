import json
import shutil
from pathlib import Path

import duckdb
import pytest

from lorebus import Refused
from lorebus.log.codec import RESTORED_HEADER
from lorebus.log.subjects import stream_name
from lorebus.node_api.launch import stop_node
from lorebus.node_api.questions.log import LogFilter
from tests.support import damage, plain_nats

WORD = "zanzibarquokka"


def fill(repo, count):
    events = [
        plain_nats.event(repo, id=f"memory-{n:03}", fact=f"Fact number {n}.", compared=True)
        for n in range(count)
    ]
    plain_nats.publish(repo, *events)
    assert len(repo.lore.list()) == count
    return [each["id"] for each in events]


def harm(repo, how):
    stop_node(repo.home)
    how(repo.home.store)


def stream_folder(repo):
    (folder,) = repo.home.store.glob(f"*/streams/{stream_name(repo.lore.repo)}")
    return folder


def delete(repo, *positions):
    for position in positions:
        plain_nats.with_jetstream(repo, lambda js, bus, at=position: js.delete_msg(bus.stream, at))


def served(repo):
    return sorted((each.id, each.fact, each.author, each.created_at) for each in repo.lore.list())


def assert_a_fresh_machine_agrees(*repos):
    before = [(served(repo), repo.lore.replay().digest) for repo in repos]
    for repo in repos:
        assert (repo.lore.notice(), repo.lore.status().view.gaps) == (None, 0)
    stop_node(repos[0].home)
    shutil.rmtree(repos[0].home.views)
    for repo, (memories, digest) in zip(repos, before, strict=True):
        assert served(repo) == memories
        verified = repo.lore.replay(verify=True)
        assert (verified.digest, verified.matches) == (digest, True)


def test_300_memories_outlast_a_zeroed_block_an_erasure_and_a_replay(lone_repo):
    repo, lore = lone_repo, lone_repo.lore
    fill(repo, 299)
    leaked = lore.remember(f"The door opens to {WORD}.").id
    before = served(repo)
    harm(repo, damage.zero_4_kb)

    assert served(repo) == before and len(before) == 300
    assert "`lorebus restore`" in lore.recall("fact").notice
    assert "`lorebus restore`" in repo.run("status").stdout
    assert "`lorebus restore`" in repo.run("doctor", status=1).stdout
    lore.forget(leaked, erase=True)
    files = (path for path in repo.home.root.rglob("*") if path.is_file())
    assert [path for path in files if WORD.encode() in path.read_bytes()] == []
    assert lore.replay().lost_events > 100
    stop_node(repo.home)
    assert served(repo) == [each for each in before if each[0] != leaked]

    repo.run("restore")
    assert lore.restore().published == 0 and len(served(repo)) == 299
    assert_a_fresh_machine_agrees(repo)


def test_later_writes_count_before_and_after_the_log_is_mended(repos_for, own_home, subtests):
    repos = repos_for(
        damage.change_a_byte,
        damage.change_a_byte_of_the_last,
        damage.cut_the_tail,
        damage.delete_the_block,
        damage.delete_the_stream,
    )
    ids = {how: fill(repo, 12) for how, repo in repos.items()}
    stop_node(own_home)
    for how, repo in repos.items():
        how(stream_folder(repo))
    for how, repo in repos.items():
        with subtests.test(how.__name__):
            write_and_mend(repo, ids[how])
    assert_a_fresh_machine_agrees(*repos.values())


def write_and_mend(repo, ids):
    lore = repo.lore
    assert "The log is damaged" in repo.run("replay", "--verify", status=1).stdout
    lore.correct(ids[7], "Seven is corrected."), lore.forget(ids[11]), lore.remember("New.")
    lore.replay()
    facts = {each.fact for each in lore.list()}
    assert len(facts) == 12 and {"Seven is corrected.", "New."} <= facts
    assert [each.type for each in lore.history(ids[7])] == ["memory-created", "memory-corrected"]

    before, digest = served(repo), lore.replay().digest
    assert lore.restore().published > 0
    assert (served(repo), lore.replay().digest) == (before, digest)
    assert lore.replay(until=lore.position()).digest == digest


def test_a_server_that_is_restored_from_an_older_copy_brings_back_nothing_erased(
    lone_repo, tmp_path
):
    repo, lore = lone_repo, lone_repo.lore
    leaked = lore.remember(f"The door opens to {WORD}.").id
    harm(repo, lambda store: shutil.copytree(store, tmp_path / "copy"))
    lore.remember("Newer than the copy."), lore.forget(leaked, erase=True)
    harm(repo, shutil.rmtree)
    shutil.copytree(tmp_path / "copy", repo.home.store)

    assert repo.facts() == ["Newer than the copy."]
    assert lore.replay(drop_lost=True).lost_events == 1 and repo.facts() == []
    assert lore.restore().published == 1
    assert_a_fresh_machine_agrees(repo)


def test_undos_keep_their_order_when_the_first_is_lost(repo):
    lore, memory_id = repo.lore, fill(repo, 1)[0]
    repo.open(agent="first").correct(memory_id, "Corrected.")
    repo.open(agent="second").undo(LogFilter(agents=("first",)), dry_run=False)
    assert [each.fact for each in lore.list()] == ["Fact number 0."]
    delete(repo, 1, lore.position())
    lore.undo(LogFilter(agents=("second",)), dry_run=False)
    assert [each.fact for each in lore.list()] == ["Corrected."]
    assert lore.restore().published == 2
    assert [each.fact for each in lore.list()] == ["Corrected."]
    assert lore.replay(verify=True).matches


def test_a_message_whose_payload_differs_is_not_served_and_is_replaced(lone_repo):
    repo = lone_repo
    fill(repo, 2)
    originals = [each.event for each in repo.lore.log()]
    harm(repo, damage.delete_the_stream)
    shutil.move(repo.home.views, repo.home.root / "aside")
    plain_nats.publish(repo, originals[0], originals[1] | {"fact": "Altered."})
    stop_node(repo.home)
    shutil.rmtree(repo.home.views)
    shutil.move(repo.home.root / "aside", repo.home.views)

    assert sorted(repo.facts()) == ["Fact number 0.", "Fact number 1."]
    assert repo.lore.restore().published == 1
    assert_a_fresh_machine_agrees(repo)


def test_a_backup_fills_a_gap_for_a_machine_whose_view_never_had_it(lone_repo, tmp_path):
    repo, lore = lone_repo, lone_repo.lore
    ids = fill(repo, 3)
    lore.backup(tmp_path / "backup")
    lore.correct(ids[1], "Corrected.")
    before = served(repo)
    delete(repo, 2)
    stop_node(repo.home)
    shutil.rmtree(repo.home.views)
    assert (len(served(repo)), lore.status().view.gaps) == (2, 1)
    with pytest.raises(Refused, match="not overwritten"):
        lore.backup(tmp_path / "backup")
    assert lore.restore(tmp_path / "backup").published == 1
    assert served(repo) == before
    assert_a_fresh_machine_agrees(repo)


def test_the_view_of_an_earlier_version_gives_what_the_log_has_lost(repos_for, own_home, subtests):
    repos, before = repos_for(".duckdb", ".replaced", ".replaced-17"), {}
    for repo in repos.values():
        fill(repo, 12)
        before[repo] = served(repo), Path(repo.lore.status().view.path)
    stop_node(own_home)
    for suffix, repo in repos.items():
        damage.change_a_byte(stream_folder(repo))
        _, path = before[repo]
        with duckdb.connect(path) as db:
            db.execute("UPDATE mark SET format = 'older'; DELETE FROM memory_states")
            db.execute("CREATE OR REPLACE TABLE log AS SELECT * EXCLUDE (order_ns, lost) FROM log")
        path.rename(path.with_suffix(suffix))
    for suffix, repo in repos.items():
        with subtests.test(suffix):
            memories, path = before[repo]
            assert served(repo) == memories and "lacks 1 of" in repo.lore.notice()
            assert list(path.parent.glob(f"{path.stem}.replaced*")) == []
            assert repo.lore.restore().published == 1


def test_claiming_an_earlier_place_takes_over_no_event_and_no_memory(repo):
    (memory_id,) = fill(repo, 1)

    async def claim(jetstream, bus):
        for names in ({"id": memory_id}, {"memory_id": memory_id}):
            data = json.dumps(plain_nats.event(repo, fact="Mine.", **names)).encode()
            subject = bus.subject.replace(">", "other.memory-created")
            await jetstream.publish(subject, data, headers={RESTORED_HEADER: "1"})

    plain_nats.with_jetstream(repo, claim)
    assert repo.lore.replay(verify=True).matches
    assert [(each.fact, each.author) for each in repo.lore.list()] == [("Fact number 0.", "ci")]
