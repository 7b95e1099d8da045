"""Given the live memories near a fact, when it is stated, then these events follow."""

from msgspec.structs import replace

from lorebus.domain.commands import Neighbour, Recompare, Remember, Stamp, Statement
from lorebus.domain.decide import Decision, decide_fact
from lorebus.domain.events import ConflictRaised, MemoryMerged, type_of
from lorebus.domain.ids import conflict_id, derived_id
from lorebus.domain.state import RevisionRef
from tests.support.events import FACT, REPO, created, day, fold, paired, verified

STAMP = Stamp(id="new", at=day(0), repo=REPO, agent="unknown")
WORDS = "Money is kept as whole cents."
REMEMBER = Remember(statement=Statement(fact=WORDS))
CREATED = created("new", WORDS, memory_id="new", compared=True)
STORED = Recompare(RevisionRef("new", "new"))


def near(relation, memory_id="m1", fact=FACT, **fields):
    memory = fold(created(memory_id, fact)).memories[memory_id]
    return Neighbour(memory=memory, revision=memory.revisions[0], relation=relation, **fields)


def decision(*, given, when):
    return decide_fact(when, given, STAMP)


def conflict(other, **fields):
    return paired(ConflictRaised, conflict_id("new", other), "new", other, **fields)


def test_a_fact_that_is_only_similar_to_others_is_created():
    given = [near("similar", is_served=True)]
    assert decision(given=given, when=REMEMBER) == Decision("created", "new", [CREATED])


def test_the_same_words_restate_a_memory_even_if_it_is_withheld():
    restated = verified("new", "restated", revision_id="m1")
    given = [near("identical", fact=WORDS)]
    assert decision(given=given, when=REMEMBER) == Decision("restated", "m1", [restated])


def test_other_words_restate_a_memory_that_is_served_and_are_kept_in_the_event():
    restated = verified("new", "restated", revision_id="m1", wording=WORDS)
    given = [near("conflict", "m0"), near("duplicate", is_served=True)]
    assert decision(given=given, when=REMEMBER) == Decision("restated", "m1", [restated])


def test_other_words_are_not_dropped_for_a_memory_that_is_withheld():
    assert decision(given=[near("duplicate")], when=REMEMBER).events == [CREATED]


def test_restating_with_a_pin_pins():
    events = decision(given=[near("identical")], when=replace(REMEMBER, pin=True)).events
    assert list(map(type_of, events)) == ["memory-verified", "memory-pinned"]


def test_a_contradiction_is_created_together_with_its_conflict():
    events = [CREATED, conflict("m1", reason="cents or euros")]
    given = [near("conflict", why="cents or euros")]
    assert decision(given=given, when=REMEMBER) == Decision("conflict", "new", events)


def test_only_the_nearest_three_conflicts_are_raised():
    given = [near("conflict", f"m{number}") for number in range(5)]
    assert decision(given=given, when=STORED).events == list(map(conflict, ("m0", "m1", "m2")))


def test_a_stored_fact_merges_into_a_duplicate_that_came_between():
    merged = paired(MemoryMerged, derived_id("merged", "new", "m1"), "new", "m1")
    given = [near("duplicate", is_served=True)]
    assert decision(given=given, when=STORED) == Decision("merged", "m1", [merged])


def test_a_correction_never_merges():
    correction = Recompare(RevisionRef("m2", "new"))
    assert decision(given=[near("duplicate", is_served=True)], when=correction).events == []
