from datetime import timedelta
from itertools import pairwise

import pytest

from lorebus.domain.events import Receipt, Replaced
from lorebus.domain.evidence_sets import MAX_EVIDENCE_SETS, predecessors
from lorebus.domain.expiry import live_revisions, shown_revision, status
from lorebus.domain.ids import conflict_id
from lorebus.domain.ledger import Ledger
from tests.support import events
from tests.support.events import (
    FACT,
    cite,
    corrected,
    created,
    day,
    fold,
    forgotten,
    pinned,
    verified,
)

A, B, C = "a" * 40, "b" * 40, "c" * 40


def statuses(ledger, on=0):
    return [status(memory, day(on)) for memory in ledger.memories.values()]


def live_facts(ledger, on=0):
    return [each.fact for each in live_revisions(ledger.memories["m1"], day(on))]


def revision(ledger):
    return ledger.memories["m1"].revisions[0]


def test_a_memory_expires_after_exactly_672_hours():
    memory = fold(created()).memories["m1"]
    assert status(memory, day(28) - timedelta(microseconds=1)) == "active"
    assert status(memory, day(28)) == "expired"


@pytest.mark.parametrize("cause", ["confirmed", "restated", "used"])
def test_vouching_and_use_renew(cause):
    ledger = fold(created(), verified("v1", cause, on=20))
    assert (statuses(ledger, on=47), statuses(ledger, on=48)) == (["active"], ["expired"])


@pytest.mark.parametrize("cause", ["checked", "a-later-cause"])
def test_other_causes_do_not_renew(cause):
    assert statuses(fold(created(), verified("v1", cause, on=20, default_commit=A)), 28) == [
        "expired"
    ]


def test_a_late_event_does_not_shorten_a_life():
    ledger = fold(created(), verified("v1", "used", on=20), verified("v2", "used", on=1))
    assert revision(ledger).renewed_at == day(20)


def test_a_clock_in_the_future_makes_nothing_immortal():
    assert statuses(fold(created(on=3650), recorded_at=day(0)), on=28) == ["expired"]


def test_a_pinned_memory_lasts_until_28_days_after_it_is_unpinned():
    assert statuses(fold(created(pinned=True)), on=9999) == ["active"]
    ledger = fold(created(pinned=True), pinned("p1", on=100, pinned=False))
    assert (statuses(ledger, on=127), statuses(ledger, on=128)) == (["active"], ["expired"])


def test_identical_text_merges_into_the_earlier_memory_with_both_sets():
    later = created("m2", f"  {FACT.replace(' ', '  ')}", on=5, citations=cite("b.py"), agent="b")
    ledger = fold(created(citations=cite("a.py")), later)
    assert statuses(ledger, on=30) == ["active", "superseded"]
    assert [each.paths for each in revision(ledger).evidence] == [("a.py",), ("b.py",)]
    assert revision(ledger).witnesses == ("dev/b",)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Uploads time out after 30 s", "Uploads time out after 60 s"),
        ("Retry while n < 3", "Retry while n <= 3"),
        ("Write it in C", "Write it in C++"),
        ("Pass -f to the linker", "Pass -F to the linker"),
        ("The client calls the server", "The server calls the client"),
    ],
)
def test_text_that_differs_at_all_is_not_merged(one, other):
    assert statuses(fold(created(fact=one), created("m2", other))) == ["active", "active"]


def test_the_same_words_about_other_files_are_not_merged():
    ledger = fold(created(paths=("web/**",)), created("m2", paths=("api/**",)))
    assert statuses(ledger) == ["active", "active"]


def test_a_memory_that_is_not_mergeable_stays_apart():
    assert statuses(fold(created(), created("m2", mergeable=False))) == ["active", "active"]


def test_an_expired_or_forgotten_fact_can_be_stored_again():
    assert statuses(fold(created(), *events.work(28), created("m2", on=28)), on=28) == [
        "expired",
        "active",
    ]
    assert statuses(fold(created(), forgotten(), created("m2"))) == ["forgotten", "active"]


def test_an_event_for_a_merged_memory_reaches_the_survivor():
    ledger = fold(created(), created("m2"), corrected("c1", "New.", "m2", replaces="m2"))
    assert live_facts(ledger) == ["New."]


def test_a_repeated_event_id_changes_nothing():
    use = verified("v1", "used")
    assert revision(fold(created(), use, use, created(fact="Another."))).uses == 1


def test_no_late_event_undoes_forgetting():
    late = (corrected("c1", "New."), verified("v1", "confirmed"), created("x", memory_id="m1"))
    assert statuses(fold(created(), forgotten(), *late)) == ["forgotten"]


def test_an_event_for_an_unknown_memory_is_harmless():
    assert fold(forgotten(), corrected("c1", "New."), verified("v1", "used")).memories == {}


def test_a_wrong_revision_is_retired_and_an_outdated_one_lives_out_its_time():
    assert live_facts(fold(created(), corrected("c1", "New.", was_wrong=True))) == ["New."]
    ledger = fold(created(), corrected("c1", "New.", on=10, was_wrong=False))
    assert (live_facts(ledger, on=27), live_facts(ledger, on=28)) == (["New.", FACT], ["New."])


def test_two_corrections_of_one_revision_conflict_and_neither_is_lost():
    rivals = (corrected("c1", "One.", replaces="m1"), corrected("c2", "Two.", replaces="m1"))
    ledger = fold(created(), *rivals)
    assert live_facts(ledger) == ["Two.", "One."]
    entry = ledger.entry(ledger.memories["m1"], day(0))
    assert [each.id for each in entry.conflicts] == [conflict_id("c2", "c1")]


def test_a_correction_that_was_corrected_again_is_still_a_rival():
    twice = (corrected("c1", "One.", replaces="m1"), corrected("c2", "Two.", replaces="c1"))
    ledger = fold(created(), *twice, corrected("c3", "Other.", replaces="m1"))
    assert list(ledger.conflicts) == [conflict_id("c2", "c3")]


def test_a_conflict_closes_when_one_side_is_retired():
    rivals = (corrected("c1", "One.", replaces="m1"), corrected("c2", "Two.", replaces="m1"))
    ledger = fold(created(), *rivals, corrected("c3", "Three.", replaces="c2"))
    assert ledger.entry(ledger.memories["m1"], day(0)).conflicts == ()


def test_the_same_correction_twice_is_one_revision():
    twins = (corrected("c1", "New.", replaces="m1"), corrected("c2", "New.", replaces="m1"))
    ledger = fold(created(), *twins, corrected("c3", "Newer.", replaces="c2"))
    assert (live_facts(ledger), ledger.conflicts) == (["Newer."], {})


def test_the_view_shows_the_revision_that_the_default_branch_has():
    on_branch = (created(default_commit=A), corrected("c1", "New.", was_wrong=False))
    merged = verified("v1", "checked", revision_id="c1", follows=A, default_commit=B)
    assert shown_revision(fold(*on_branch).memories["m1"], day(0)).fact == FACT
    assert shown_revision(fold(*on_branch, merged).memories["m1"], day(0)).fact == "New."


def test_a_check_that_another_has_overtaken_is_ignored():
    fails = verified("v1", "checked", holds=False, follows=A, default_commit=B)
    confirms = verified("v2", "confirmed", default_commit=C)
    assert statuses(fold(created(default_commit=A), fails)) == ["stale"]
    assert statuses(fold(created(default_commit=A), confirms, fails)) == ["active"]


def test_sets_of_evidence_stay_few_and_keep_their_line_back_to_the_first():
    ids = ["m1", *(f"v{n}" for n in range(30))]
    moves = (
        verified(new, "confirmed", citations=cite("a.py", n + 2), replaces=(Replaced(old, True),))
        for n, (old, new) in enumerate(pairwise(ids))
    )
    sets = revision(fold(created(citations=cite("a.py")), *moves)).evidence
    assert len(sets) == MAX_EVIDENCE_SETS
    assert predecessors(sets, sets[-1]) == list(reversed(sets[:-1]))
    assert (sets[0].id, sets[-1].id) == ("m1", "v29")


def test_erasing_a_memory_spares_one_that_an_undo_has_parted_from_it():
    log = [
        events.created("m1"),
        events.corrected("c1", "Two."),
        events.created("m2", "Two."),
        events.undone("u1", ("c1",)),
        events.erased("x1", "m1"),
    ]
    assert list(Ledger.of([(each, Receipt("dev", each.at)) for each in log]).memories) == ["m2"]
