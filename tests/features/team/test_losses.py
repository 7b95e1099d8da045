import shutil
from pathlib import Path

import pytest

from lorebus import Refused
from tests.support import plain_nats
from tests.support.repos import CITE, FACT, eventually


def test_a_lost_log_is_served_and_queued_writes_count_after_its_restore(members, server, tmp_path):
    lore, nightly = members.add("one").lore, tmp_path / "nightly"
    lore.join_team(server.url)
    wrong = lore.remember("A wrong fact.").id
    lore.remember(FACT, citations=CITE)
    lore.backup(nightly)
    server.stop()
    assert lore.forget(wrong).queued
    shutil.rmtree(server.folder / "jetstream")
    server.start()

    assert lore.outbox(wait_seconds=60).refused == []
    assert ([each.fact for each in lore.list()], "lacks 2 of" in lore.notice()) == ([FACT], True)
    newcomer = members.add("two").lore
    newcomer.join_team(server.url)
    with pytest.raises(Refused, match="not overwritten"):
        newcomer.backup(nightly)
    assert lore.backup(nightly, replaced=True).events == 3
    assert lore.restore().published == 2
    for each in (lore, newcomer):
        assert ([memory.fact for memory in each.list()], each.notice()) == ([FACT], None)
    assert lore.status().view.replaced is None


def test_leaving_a_damaged_log_saves_what_only_the_view_holds(members, server):
    member = members.add("one")
    member.lore.join_team(server.url)
    member.lore.remember("One.")
    assert member.facts() == ["One."]
    plain_nats.with_jetstream(member, lambda jetstream, bus: jetstream.delete_msg(bus.stream, 1))
    assert "One." in Path(member.lore.leave_team().backup).read_text()


def test_leaving_while_offline_loses_neither_the_log_nor_a_queued_write(members, make_server):
    member, server, other = members.add("one"), make_server(), make_server()
    member.lore.join_team(server.url)
    ids = [member.lore.remember(fact).id for fact in ("One.", "Two.")]
    server.stop()
    member.lore.forget(ids[0], erase=True), member.lore.correct(ids[1], "Three.")
    assert "Offline" in member.run("list").stderr
    with pytest.raises(Refused, match="team leave"):
        member.lore.join_team(other.url)

    left = member.lore.leave_team()
    assert (left.events, "Two." in Path(left.backup).read_text()) == (3, True)
    server.start()
    member.lore.join_team(server.url, share=True)
    assert member.facts() == ["Three."]
    member.lore.remember(FACT, citations=CITE)
    server.stop()
    member.lore.leave_team(keep=True)
    assert member.facts("cart") == [FACT]


def test_writes_that_never_arrived_take_effect_locally_also_after_a_later_keep(members, server):
    lore = members.add("one").lore
    lore.join_team(server.url)
    corrected, forgotten, _ = (lore.remember(fact).id for fact in ("Old.", "Wrong.", "Theirs."))
    server.stop()
    lore.correct(corrected, "New."), lore.forget(forgotten)
    lore.leave_team()
    assert [each.fact for each in lore.list()] == ["New."]

    server.start()
    lore.join_team(server.url, share=True)
    lore.leave_team(keep=True)
    assert [each.fact for each in lore.list()] == ["New.", "Theirs."]


def test_leaving_without_the_right_to_read_shows_the_corrections_that_stay_behind(members, server):
    member = members.add("one")
    lore = member.lore
    lore.join_team(server.url)
    theirs = lore.remember("Builds run at noon.").id
    server.stop()
    lore.correct(theirs, "Builds run at [b]midnight.")
    lore.correct(lore.remember("Logs are plain text.").id, "Logs are JSON.")
    server.configure('authorization { token: "another" }')
    server.start()
    eventually(lambda: not lore.status().view.team.may_read)

    said = member.run("team", "leave").stdout
    assert "Builds run at [b]midnight." in said
    assert "JSON" not in said
    assert [each.fact for each in lore.list()] == ["Logs are JSON."]


def test_a_full_log_refuses_a_write_and_says_so(members, server):
    member = members.add("one")
    member.lore.join_team(server.url)
    member.lore.remember("One.")

    async def fill(jetstream, bus):
        config = (await jetstream.stream_info(bus.stream)).config
        await jetstream.update_stream(config, max_msgs=1, discard="new")

    plain_nats.with_jetstream(member, fill)
    with pytest.raises(Refused, match="is full"):
        member.lore.remember("Two.")
