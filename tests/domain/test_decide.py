import pytest
from msgspec.structs import replace

from lorebus.domain import commands
from lorebus.domain.decide import MemoryIsForgotten, decide
from tests.support.events import FACT, REPO, corrected, created, day, fold, forgotten

STAMP = commands.Stamp(id="e1", at=day(0), repo=REPO, agent="unknown")
MEMORY = fold(created()).memories["m1"]
REVISION = MEMORY.revisions[0]
STATEMENT = commands.Statement(fact=FACT)


@pytest.mark.parametrize("still_held", [True, False])
def test_a_correction_names_what_it_replaces_and_whether_that_was_wrong(still_held):
    correct = commands.Correct(revision=REVISION, statement=STATEMENT, still_held=still_held)
    expected = corrected("e1", FACT, replaces="m1", was_wrong=still_held, compared=True)
    assert decide(correct, MEMORY, STAMP) == [expected]


def test_a_repeat_yields_no_events():
    assert decide(commands.Forget(), MEMORY, STAMP) == [forgotten("e1")]
    assert decide(commands.Forget(), replace(MEMORY, forgotten=True), STAMP) == []
    assert decide(commands.Pin(pinned=False), MEMORY, STAMP) == []


def test_a_forgotten_memory_cannot_be_confirmed():
    with pytest.raises(MemoryIsForgotten, match="store it anew"):
        decide(commands.Confirm(revision=REVISION), replace(MEMORY, forgotten=True), STAMP)


def test_use_counts_once_a_session_and_without_one_once_a_day():
    def event_id(**stamp):
        return decide(commands.Use(revision=REVISION), MEMORY, replace(STAMP, **stamp))[0].id

    assert event_id() == event_id(id="e2", at=day(0.5)) != event_id(at=day(1))
    assert event_id(session="s") == event_id(session="s", at=day(1)) != event_id(session="t")
