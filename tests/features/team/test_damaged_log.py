from pathlib import Path

import duckdb
import pytest

from lorebus import Login, Refused
from lorebus.log.subjects import repo_key
from lorebus.node_api.launch import stop_node
from tests.support import damage, plain_nats
from tests.support.repos import eventually
from tests.support.teams import NAME


def writer(name):
    allowed = '"$JS.API.STREAM.INFO.*", "$JS.API.STREAM.CREATE.*", "$JS.API.CONSUMER.>"'
    rights = f'{{publish: [{allowed}, "lorebus.{repo_key(NAME)}.{name}.*"]}}'
    return f"{{user: {name}, password: pw, permissions: {rights}}}"


def served(member):
    return sorted((each.id, each.fact, each.author) for each in member.lore.list())


def test_no_member_loses_an_event_and_only_the_operator_restores_anothers(
    members, make_server, tmp_path
):
    users = f"{{user: admin, password: pw}}, {writer('one')}, {writer('two')}"
    server = make_server(f"authorization {{ users: [{users}] }}")

    def join(name):
        member = members.add(name)
        member.lore.join_team(server.url, Login(user=name, password="pw"))
        return member

    one, two = join("one"), join("two")
    ids = [
        (one, two)[n % 2].lore.remember(f"Fact number {n}.", paths=[f"{n}/**"]).id
        for n in range(30)
    ]
    assert len(served(one)) == len(served(two)) == 30
    server.stop()
    damage.zero_4_kb(server.folder)
    server.start()
    eventually(lambda: all(each.lore.status().view.team.online for each in (one, two)))

    one.lore.forget(ids[28], erase=True), one.lore.correct(ids[29], "Corrected.")
    before = served(one)
    assert len(before) == 29 and served(two) == before and "damaged" in two.lore.notice()
    with pytest.raises(Refused, match="may not publish as two"):
        one.lore.restore()
    assert served(one) == served(two) == before
    one.lore.backup(tmp_path / "rescued")
    operator = join("admin")
    assert operator.lore.restore(tmp_path / "rescued").published > 0
    for each in (one, two, operator):
        assert (served(each), each.lore.notice()) == (before, None)
    assert len({each.lore.replay().digest for each in (one, two, operator)}) == 1


def test_a_damaged_local_log_is_mended_before_it_is_shared(members, server):
    member = members.add("one")
    member.lore.remember("One."), member.facts()
    plain_nats.with_jetstream(member, lambda jetstream, bus: jetstream.delete_msg(bus.stream, 1))
    with pytest.raises(Refused, match="`lorebus restore` first"):
        member.lore.join_team(server.url, share=True)
    member.lore.restore()
    assert member.lore.join_team(server.url, share=True).shared == 1


def test_the_view_of_an_earlier_version_is_served_while_the_bus_is_away(members, server):
    member = members.add("one")
    member.lore.join_team(server.url)
    member.lore.remember("One.")
    path = Path(member.lore.status().view.path)
    stop_node(member.home), server.stop()
    with duckdb.connect(path) as db:
        db.execute("UPDATE mark SET format = 'older'; DELETE FROM memory_states")
    assert member.facts() == ["One."]
