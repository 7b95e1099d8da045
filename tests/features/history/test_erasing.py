import sqlite3
from contextlib import closing

import pytest

from lorebus import Login, Refused
from lorebus.log.subjects import repo_key
from lorebus.node_api.launch import stop_node
from tests.support import plain_nats
from tests.support.repos import CITE, FACT, eventually
from tests.support.teams import NAME

WORD = "zanzibarquokka"
LEAK = f"The staging door opens to {WORD}."


def traces(*folders):
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return [path for path in files if WORD.encode() in path.read_bytes()]


def test_after_an_erase_no_byte_of_the_home_holds_the_text(lone_repo):
    lore, home = lone_repo.lore, lone_repo.home
    lore.remember(FACT, citations=CITE)
    lore.forget(lore.remember(LEAK).id, reason=f"Said {WORD}.")
    leaked = lore.remember(LEAK, citations=CITE, reason=WORD, tags=[WORD]).id
    later = plain_nats.event(lone_repo, type="memory-praised", memory_id=leaked, words=WORD)
    plain_nats.publish(lone_repo, plain_nats.event(lone_repo, fact=LEAK), later)
    lore.correct(leaked, f"It opens to {WORD} twice.")
    lore.replay(until=lore.position())
    renamed = lone_repo.open(repo="acme/renamed")
    renamed.move(lore.repo)
    assert renamed.status().view.lag == 0 and len(traces(home.root)) > 2

    assert lone_repo.ask("forget", leaked, "--erase", "--repo", renamed.repo) == {
        "outcome": "erased",
        "id": leaked,
    }
    assert traces(home.root) == []
    for each in (lore, renamed):
        assert [memory.fact for memory in each.list(all=True)] == [FACT]
        assert each.replay(verify=True).matches
    assert lore.forget(leaked[:8], erase=True).outcome == "erased"
    stop_node(home)
    assert (lone_repo.facts(), lore.replay().set_aside, traces(home.root)) == ([FACT], 0, [])
    assert lore.status().view.gaps == 0
    assert lore.remember(LEAK).outcome == "created" and LEAK in lone_repo.facts()


def test_an_erasure_leaves_no_vector_of_anything_that_was_said_with_it(lone_repo, model_files):
    repo = lone_repo
    repo.home.config.write_text('judge = "off"')

    def saved_vectors():
        with closing(sqlite3.connect(next(repo.home.cache.glob("vectors-*.sqlite")))) as cache:
            return set(cache.execute("SELECT key FROM vectors"))

    repo.lore.remember("Payroll runs in Lisbon on the last day of the month.")
    fact = "The payroll clerk in Lisbon was dismissed over the affair."
    repo.lore.forget(repo.lore.remember("Payroll in Lisbon is audited.").id)
    repo.lore.recall("payroll")
    before = saved_vectors()
    memory_id = repo.lore.remember(fact, citations="src/cart.py:7-8").id
    repo.lore.remember(fact, subject="staff", reason="It was said again.")
    with pytest.raises(Refused):
        repo.lore.remember(fact, subject="refused", citations="src/cart.py:900")
    repo.lore.recall("payroll")
    assert saved_vectors() > before
    repo.lore.forget(memory_id, erase=True)
    assert saved_vectors() == before


def test_an_erased_memory_leaves_no_mark_on_its_rival_and_a_live_twin_is_named(repo):
    lore = repo.lore
    loser = lore.remember("Uploads time out after 30 s.").id
    winner = lore.remember("Uploads time out after 60 s.").id
    lore.resolve(lore.conflicts()[0].id, keep=winner)
    twin = lore.remember("Uploads time out after 60 s.", paths=["src/**"]).id
    assert twin in lore.forget(winner, erase=True).warning
    assert {each.id for each in lore.list()} == {loser, twin}
    assert lore.replay(verify=True).matches
    with pytest.raises(Refused, match="No memory"):
        lore.confirm(winner)


def test_an_erasure_reaches_each_member_and_late_writes_do_not_undo_it(members, make_server):
    allowed = '"$JS.API.STREAM.INFO.*", "$JS.API.STREAM.CREATE.*", "$JS.API.CONSUMER.>"'
    own = f'"lorebus.{repo_key(NAME)}.>"'
    server = make_server(f"""authorization {{ users: [
        {{user: admin, password: pw}}
        {{user: writer, password: pw, permissions: {{publish: [{allowed}, {own}]}}}}
    ] }}""")
    first, away, operator = (members.add(name) for name in ("first", "away", "operator"))
    leaked = first.lore.remember(LEAK, citations=CITE).id
    for member in (first, away):
        member.lore.join_team(server.url, Login(user="writer", password="pw"), share=True)
    assert away.facts() == [LEAK]
    server.stop()
    assert away.lore.correct(leaked, f"{WORD} is the word.").queued
    assert away.lore.remember(LEAK, paths=["src/**"]).queued
    stop_node(away.home)
    server.start()

    eventually(lambda: first.lore.status().view.team.online)
    assert first.lore.forget(leaked, erase=True).pending
    assert traces(first.home.root) == [] and traces(server.folder)
    assert away.lore.outbox(wait_seconds=60).queued == []
    assert away.lore.list(all=True) == first.lore.list(all=True) == []
    eventually(lambda: not traces(away.home.root))

    operator.lore.join_team(server.url, Login(user="admin", password="pw"))
    eventually(lambda: not first.lore.forget(leaked, erase=True).pending)
    assert traces(server.folder, first.home.root, operator.home.root) == []
    assert len({each.lore.replay().digest for each in (first, away, operator)}) == 1
