"""Time away does not count against a memory, and a sync rule lasts while it holds."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorebus.domain.expiry import Activity, expires_at, status
from tests.support.events import cite, corrected, created, day, fold, verified

A, B = "a" * 40, "b" * 40


def work(*days):
    return [created(f"w{each}", f"Work of day {each}.", on=each) for each in days]


def end(ledger, on, revision=0):
    memory = ledger.entry(ledger.memories["m1"], day(on)).memory
    return expires_at(memory, memory.revisions[revision])


@pytest.mark.parametrize(
    ("busy", "asked", "ends"),
    [
        ((), 5, 28),
        ((), 35, 53),
        ((), 400, 418),
        ((10, 20, 30), 35, 28),
        ((35,), 35, 53),
        ((35, 70, 105), 200, 78),
        ((10, 20), 200, 28),
    ],
)
def test_a_silence_counts_as_ten_days_at_most(busy, asked, ends):
    assert end(fold(created(), *work(*busy)), asked) == day(ends)


def test_a_question_about_the_future_assumes_that_work_goes_on():
    assert end(fold(created()).with_work_from(day(35)), 400) == day(53)


def test_a_fact_said_again_after_a_holiday_joins_the_first():
    ledger = fold(created(), created("m2", on=35))
    assert ledger.survivor("m2").id == "m1"


@given(st.lists(st.integers(0, 150), min_size=1, max_size=12), st.integers(0, 200))
def test_the_order_of_events_is_no_matter_and_search_agrees_with_lookup(days, now):
    ledger, ordered = fold(*work(*dict.fromkeys(days))), Activity()
    for each in sorted(days):
        ordered.note(day(each))
    assert ledger.activity.spans == ordered.spans
    cutoff = ordered.expired_if_renewed_by(day(now))
    for memory in ledger.memories.values():
        is_live = status(ledger.entry(memory, day(now)).memory, day(now)) == "active"
        assert is_live == (memory.revisions[0].renewed_at > cutoff)


RULE = created(sync=True, citations=cite("a.py"), default_commit=A)
BUSY = work(*range(1, 200, 9))


def test_a_sync_rule_lasts_while_it_holds():
    assert end(fold(RULE, *BUSY), 200) is None


def test_a_broken_sync_rule_has_a_whole_life_left():
    broken = verified("v1", "checked", on=100, holds=False, follows=A, default_commit=B)
    assert end(fold(RULE, *BUSY, broken), 110) == day(100) + timedelta(days=28)


def test_a_corrected_sync_rule_lasts_until_the_correction_is_on_the_default_branch():
    on_a_branch = corrected("c1", "New.", on=50, sync=True, was_wrong=False)
    merged = verified("v1", "checked", on=100, follows=A, default_commit=B)
    assert end(fold(RULE, *BUSY, on_a_branch), 90) is None
    ledger = fold(RULE, *BUSY, on_a_branch, merged)
    assert (end(ledger, 110), end(ledger, 110, revision=1)) == (day(128), None)
