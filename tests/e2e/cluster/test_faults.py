"""Three homes write and watch on a cluster of `lorebus team init`, while its leaders fail."""

import json
from collections import Counter
from contextlib import ExitStack

import pytest

from tests.e2e.cluster.crew import Worker, all_go_on
from tests.support.clusters import replicas_differ, settled_leader, stored_messages
from tests.support.operated import OperatedBus
from tests.support.teams import NAME

KILLS = 5
HOMES = ("one", "two", "three")


@pytest.fixture
def bus(nats_program, tmp_path):
    with OperatedBus(nats_program, tmp_path / "team", nodes=3) as bus:
        bus.add(NAME)
        yield bus


@pytest.fixture
def workers(bus, members):
    homes = {name: members.add(name) for name in HOMES}
    for name, member in homes.items():
        member.lore.join_team(bus.grant(name, NAME))
    with ExitStack() as stack:
        workers = [Worker(name, member) for name, member in homes.items()]
        for each in workers:
            stack.callback(each.stop)
        yield workers


def test_nothing_is_lost_or_doubled_as_leaders_are_killed_and_paused(bus, workers):
    kill_and_pause_leaders(bus, workers)
    events = final_log(workers)

    ids = [each["id"] for each in events]
    assert [each for each, times in Counter(ids).items() if times > 1] == []
    for each in workers:
        each.wait_for(lambda watched=each.watched: ids[-1] in watched)
        own = [e["id"] for e in events if e.get("fact", "").startswith(f"{each.name}_")]
        assert own == [stored.id for stored in each.written]
        assert any(stored.queued for stored in each.written)
        assert each.watched == ids
        assert len(each.member.lore.list()) == sum(len(w.written) for w in workers)
        assert not each.has_rebuilt
    assert len({each.member.lore.replay().digest for each in workers}) == 1
    report(bus, workers)


def kill_and_pause_leaders(bus, workers):
    servers, address = {each.name: each for each in bus.servers}, workers[0].address
    all_go_on(workers)
    for _ in range(KILLS):
        leader = servers[settled_leader(address)]
        leader.kill()
        all_go_on(workers)
        leader.start()
    leader = servers[settled_leader(address)]
    leader.pause()
    all_go_on(workers)
    leader.resume()
    settled_leader(address)
    all_go_on(workers)


def final_log(workers):
    for each in workers:
        each.may_write = False
    for each in workers:
        each.wait_for(lambda w=each: w.has_written.is_set() and w.seat.outbox.is_empty)
    assert not replicas_differ(workers[0].address)
    return [json.loads(message.data) for message in stored_messages(workers[0].address)]


def report(bus, workers):
    written = [stored for each in workers for stored in each.written]
    longest = max(each.longest_wait_seconds for each in workers)
    print(
        f"nats-server {'.'.join(map(str, bus.program.version))}: {len(written):,} writes, "
        f"{sum(each.queued for each in written):,} of them queued. "
        f"The longest wait between two acknowledgements was {longest:.1f} s."
    )
