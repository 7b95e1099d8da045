"""The JavaScript examples on an operator's bus: TLS, and a member's real permissions."""

import json

import pytest

from tests.support.javascript import events_in, run, running
from tests.support.operated import OperatedBus
from tests.support.repos import CITE, FACT, eventually
from tests.support.teams import NAME


@pytest.fixture(params=[1, 3], ids=["one server", "three servers"])
def bus(nats_program, tmp_path, request):
    with OperatedBus(nats_program, tmp_path / "team", nodes=request.param) as bus:
        bus.add(NAME)
        yield bus


def test_a_reader_follows_a_writer_through_a_restart_and_cannot_publish(bus, members, tmp_path):
    writer, reader, file = members.add("writer"), members.add("reader"), tmp_path / "mirror.jsonl"
    writer.lore.join_team(bus.grant("writer", NAME, "write"))
    reader.lore.join_team(bus.grant("reader", NAME, "read"))

    refused = run(reader, "publish.js", "A reader wrote this.")
    assert refused.returncode == 1 and "Permissions Violation" in refused.stderr
    with running(reader, "mirror.js", file):
        first = json.loads(run(writer, "publish.js", FACT, CITE).stdout)["id"]
        eventually(lambda: events_in(file))
        bus.leader(NAME).restart()
        second = writer.lore.remember("Written after the restart.").id
        eventually(lambda: second in [each["id"] for each in events_in(file)])

    created = [e for e in events_in(file) if e["type"] == "memory-created"]
    assert [(e["id"], e["author"]) for e in created] == [(first, "writer"), (second, "writer")]
    assert [e["position"] for e in events_in(file)] == list(range(1, len(events_in(file)) + 1))
    (memory,) = reader.lore.recall("cart items").memories
    assert (memory.id, memory.verdict, memory.author) == (first, "valid", "writer")


@pytest.mark.parametrize("bus", [3], indirect=True)
def test_a_reader_leaves_a_server_that_does_not_answer(bus, members, tmp_path):
    member, file = members.add("one"), tmp_path / "mirror.jsonl"
    member.lore.join_team(bus.grant("one", NAME, "write"))
    member.lore.remember(FACT)
    with running(member, "mirror.js", file):
        eventually(lambda: events_in(file))
        for server in bus.servers:  # It is connected to one of them.
            server.pause()
            written = member.lore.remember(f"It paused {server.name}.").id
            eventually(lambda: written in [each["id"] for each in events_in(file)])  # noqa: B023
            server.resume()
