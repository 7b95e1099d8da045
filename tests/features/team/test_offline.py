import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from lorebus import Login, Refused
from lorebus.log.subjects import repo_key
from lorebus.node_api.launch import stop_node
from tests.support.repos import CITE, FACT, eventually
from tests.support.teams import NAME

OFFLINE_FACT = "Shipping is free from a total of 5000 cents."


def with_rights(*allowed):
    subjects = ", ".join(f'"{each}"' for each in ("$JS.API.>", *allowed))
    user = f"{{user: writer, password: pw, permissions: {{publish: [{subjects}]}}}}"
    return f"authorization {{ users: [{user}] }}"


def test_three_homes_work_at_once_go_offline_and_end_with_the_same_digest(members, server):
    homes = {name: members.add(name) for name in ("one", "two", "three")}
    with ThreadPoolExecutor() as pool:

        def at_once(work):
            return list(pool.map(lambda name: work(name, homes[name].lore), homes))

        def write(phase):
            return lambda name, lore: [lore.remember(f"{phase}_{name}_{n}") for n in range(4)]

        at_once(lambda name, lore: lore.join_team(server.url, Login(principal=name)))
        shared = homes["one"].lore.remember(FACT, citations=CITE).id
        assert not any(each.queued for stored in at_once(write("before")) for each in stored)
        assert at_once(lambda _, lore: len(lore.list())) == [13] * 3

        server.stop()
        assert all(each.queued for stored in at_once(write("during")) for each in stored)
        corrected = at_once(lambda name, lore: lore.correct(shared, f"A cart is for {name}."))
        assert all(each.queued for each in corrected)
        assert at_once(lambda _, lore: len(lore.list())) == [17] * 3

        server.start()
        eventually(lambda: not any(list(h.home.team.glob("*/outbox*")) for h in homes.values()))
        assert at_once(lambda _, lore: len(lore.list())) == [25] * 3
        assert len(set(at_once(lambda _, lore: lore.replay().digest))) == 1

    lore = homes["two"].lore
    entries = [e for e, _ in zip(lore.watch(after=0), range(lore.position() - 1), strict=False)]
    for name in homes:
        facts = [e.fields.get("fact", "") for e in entries if e.author == name]
        assert [f for f in facts if "during" in f] == [f"during_{name}_{n}" for n in range(4)]
    assert len(lore.conflicts()) == 3


def test_offline_recall_says_its_age_and_shows_queued_writes_through_a_restart(members, server):
    member = members.add("one")
    member.lore.join_team(server.url)
    member.lore.remember(FACT, citations=CITE)
    assert member.lore.recall("cart").notice.startswith("Searched")
    server.stop()
    assert "Queued" in member.run("remember", OFFLINE_FACT, "--cite", "src/cart.py:12").stdout
    stop_node(member.home)

    recalled = member.lore.recall()
    assert {(m.fact, m.queued) for m in recalled.memories} == {(FACT, False), (OFFLINE_FACT, True)}
    assert "Offline" in recalled.notice and " old (" in recalled.notice
    assert (recalled.team.online, recalled.team.queued) == (False, 1)
    assert member.lore.status().view.memories == {"active": 2}
    assert [each["fact"] for each in member.ask("team", "outbox", status=1)["queued"]] == [
        OFFLINE_FACT
    ]

    server.start()
    eventually(lambda: not list(member.home.team.glob("*/outbox*")))
    assert [m.queued for m in member.lore.list()] == [False, False]


def test_a_bus_that_hangs_counts_as_offline_and_a_late_delivery_is_not_doubled(members, server):
    member = members.add("one")
    member.lore.join_team(server.url)
    member.lore.remember(FACT, citations=CITE)
    server.process.send_signal(signal.SIGSTOP)
    assert member.lore.remember(OFFLINE_FACT).queued
    assert sorted(member.facts()) == [FACT, OFFLINE_FACT]
    server.process.send_signal(signal.SIGCONT)
    assert member.lore.outbox(wait_seconds=60).queued == []
    assert member.lore.replay().events == 2


def test_a_queued_write_that_is_then_refused_is_kept_and_can_be_sent_again(members, make_server):
    writing = with_rights(f"lorebus.{repo_key(NAME)}.writer.*")
    server, member = make_server(writing), members.add("one")
    member.lore.join_team(server.url, Login(user="writer", password="pw"))
    server.stop()
    member.lore.remember(FACT, citations=CITE)
    assert member.facts("cart") == [FACT]

    server.configure(with_rights())
    server.start()
    (refused,) = eventually(lambda: member.lore.outbox().refused)
    assert (refused.fact, "no write right" in refused.refusal) == (FACT, True)
    recalled = member.lore.recall("cart")
    assert recalled.memories == [] and "refused 1" in recalled.notice
    server.stop()
    with pytest.raises(Refused, match="no write right"):
        member.lore.remember(OFFLINE_FACT)

    server.configure(writing)
    server.start()
    status = member.lore.outbox(retry=True, wait_seconds=60)
    assert (status.queued, status.refused, member.facts("cart")) == ([], [], [FACT])
