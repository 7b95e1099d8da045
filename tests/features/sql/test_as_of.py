"""An answer as of a moment is that of a replay of the events recorded by then."""

import secrets
from datetime import UTC, datetime, timedelta

from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from lorebus.domain.events import MemoryErased, Receipt
from lorebus.domain.ledger import Ledger
from lorebus.memory.present import unchecked
from tests.features.sql.histories import record, rows, sandbox, snapshots
from tests.projector.test_fold import TODAY, any_event, creations

NOON = TODAY.replace(microsecond=0)
times = st.integers(0, 60).map(lambda days: NOON - timedelta(days))
# An erasure reaches into the past, so it has a test of its own.
lasting = any_event.filter(lambda each: not isinstance(each, bytes | MemoryErased))


@st.composite
def logs(draw):
    """Its times are in no order, as in a log that was restored or shared into."""
    drawn = draw(st.lists(creations, min_size=3, max_size=3))
    drawn += draw(st.lists(lasting, min_size=12, max_size=25))
    numbered = (replace(each, id=f"e{n}", at=draw(times)) for n, each in enumerate(drawn))
    return [("dev", draw(times), each) for each in numbered]


def replayed(log, now):
    ledger = Ledger.of([(event, Receipt(author, time)) for author, time, event in log])
    ledger = ledger.with_work_from(min(now, datetime.now(UTC)))
    shown = [unchecked(ledger.entry(m, now), now) for _, m in sorted(ledger.memories.items())]
    return [(m.id, m.revision, m.fact, m.status, m.expires_at, list(m.conflicts)) for m in shown]


@settings(max_examples=5, phases=[Phase.generate])
@given(log=logs(), time=times, position=st.integers(1, 15), ahead=st.integers(1, 40))
def test_as_of_equals_a_replay(shared_home, log, time, position, ahead):
    name, later = f"example.com/{secrets.token_hex(6)}", NOON + timedelta(ahead)
    snapshots(shared_home, name)
    record(shared_home, name, log)
    for as_of, kept, now in (
        (time, [each for each in log if each[1] <= time], time),
        (position, log[:position], max(each[1] for each in log[:position])),
        (later, log, later),
    ):
        with sandbox(snapshots(shared_home, name, as_of)) as db:
            memories = "SELECT id, revision, fact, status, expires_at, conflicts FROM memories"
            assert rows(db, f"{memories} ORDER BY id") == replayed(kept, now)
            assert rows(db, "SELECT id FROM events ORDER BY position") == [
                (e.id,) for *_, e in kept
            ]
