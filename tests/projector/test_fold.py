"""Any events, in any batches, with repeats and restarts, give the view of a clean replay."""

import os
import tempfile
from datetime import timedelta
from pathlib import Path

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from lorebus.domain.events import ConflictRaised, ConflictResolved, MemoryMerged, Replaced, Told
from lorebus.domain.packing import digest
from lorebus.domain.retractions import fingerprint
from lorebus.memory.present import unchecked
from lorebus_services.projector.fold import Fold
from lorebus_services.projector.rows import HeldEvent
from lorebus_services.projector.view_file import ViewFile
from tests.support import events
from tests.support.folds import NOW, TODAY, message, replayed, settled
from tests.support.properties import examples

memory_ids = st.sampled_from(["e0", "e1", "e2", "e3"])
event_ids = st.integers(0, 12).map("e{}".format)
facts = st.sampled_from(["One.", "Two.", "Three\n'; DROP TABLE log; --\0"])
commits = st.sampled_from([None, "a" * 40, "b" * 40])
citing = {
    "citations": st.sampled_from([(), events.cite("a.py"), events.cite("b.py"), ("c.py:3",)]),
    "default_commit": commits,
    "agent": st.sampled_from(["cli", "review"]),
}
new_id = st.just("new")
pair = (new_id, memory_ids, memory_ids)
creations = st.builds(
    events.created,
    new_id,
    facts,
    sync=st.booleans(),
    pinned=st.booleans(),
    mergeable=st.booleans(),
    **citing,
)
any_event = st.one_of(
    creations,
    st.builds(
        events.corrected,
        new_id,
        facts,
        memory_ids,
        replaces=memory_ids | event_ids,
        was_wrong=st.booleans(),
        sync=st.booleans(),
        **citing,
    ),
    st.builds(
        events.verified,
        new_id,
        st.sampled_from(["confirmed", "restated", "renewed", "used", "checked", "anchored"]),
        memory_ids,
        holds=st.booleans(),
        follows=commits,
        replaces=st.tuples(st.builds(Replaced, event_ids, st.booleans())),
        **citing,
    ),
    st.builds(events.paired, st.sampled_from([MemoryMerged, ConflictRaised]), *pair),
    st.builds(events.paired, st.just(ConflictResolved), *pair, keep=st.tuples(memory_ids)),
    st.builds(
        events.reported, new_id, used=st.tuples(st.builds(Told, memory_ids, st.none() | event_ids))
    ),
    st.builds(events.pinned, new_id, memory_ids, pinned=st.booleans()),
    st.builds(events.forgotten, new_id, memory_ids),
    st.builds(
        events.erased,
        new_id,
        memory_ids,
        fingerprints=st.tuples(facts.map(fingerprint)),
        spared=st.tuples(memory_ids),
    ),
    st.builds(events.undone, new_id, st.lists(event_ids, max_size=3).map(tuple)),
    st.sampled_from([b"{", b"\xff"]),
)


@st.composite
def logs(draw):
    """A log without repeats, and the same with events published again later."""
    drawn = draw(st.lists(creations, min_size=1, max_size=3)) + draw(
        st.lists(any_event, min_size=3)
    )
    clean, repeated = [], []
    for number, event in enumerate(drawn):
        if not isinstance(event, bytes):
            event = replace(event, id=f"e{number}", at=TODAY - timedelta(draw(st.integers(0, 80))))
        clean.append(event)
        repeated += [event, *draw(st.lists(st.sampled_from(list(clean)), max_size=2))]
    return [[message(n, each) for n, each in enumerate(log, 1)] for log in (clean, repeated)]


def state(fold):
    """Repeats move the later events, so only the order of the ordinals counts."""
    in_order = sorted(fold.ledger.memories.values(), key=lambda each: each.ordinal)
    memories, conflicts = [replace(each, ordinal=0) for each in in_order], fold.ledger.conflicts
    return memories, conflicts, fold.events, digest(memories, conflicts.values())


def reloaded(file):
    file.close()
    return file.load()


@pytest.mark.parametrize("named", ["p1", "u1"])
def test_an_undo_of_an_event_that_is_yet_to_come_counts_at_once(named):
    log = [events.created(), events.undone("u1", (named,)), events.pinned("p1")]
    messages = [message(n, each) for n, each in enumerate(log, 1)]
    live, again = replayed(messages), settled(replayed(messages), messages)
    assert (state(live), live.counts) == (state(again), again.counts)


@settings(max_examples=examples(15))
@given(logs(), st.data())
def test_any_batching_with_repeats_and_crashes_gives_the_clean_replay(both, data):
    clean, log = both
    with tempfile.TemporaryDirectory() as folder:
        file, fold = ViewFile(Path(folder, "view.duckdb"), events.REPO), Fold.empty(events.REPO)
        crashes = 0
        while fold.mark.position < len(log):
            redelivered = data.draw(st.integers(0, min(fold.mark.position, 3)))
            end = fold.mark.position + data.draw(st.integers(1, 12))
            fold.apply(log[fold.mark.position - redelivered : end])
            if data.draw(st.booleans()):
                file.commit(fold.take_unsaved())
            if crashes < 2 and data.draw(st.booleans()):
                fold, crashes = reloaded(file), crashes + 1
        file.commit(fold.take_unsaved())
        stored = reloaded(file)
        file.close()
    assert state(fold) == state(stored) == state(replayed(clean))
    assert stored.logged.retractions == fold.logged.retractions


@settings(max_examples=examples(150))
@given(logs(), st.integers(1, 8))
def test_a_fold_that_is_remade_along_the_way_ends_like_one_replay(both, step):
    log, fold = both[1], Fold.empty(events.REPO)
    for end in range(step, len(log) + step, step):
        fold.apply(log[:end])
        fold = settled(fold, log[:end])
    once = settled(replayed(log), log)
    assert state(fold)[-1] == state(once)[-1]


@settings(max_examples=examples(150))
@given(logs())
def test_deleting_the_messages_of_erased_memories_changes_no_digest(both):
    fold = settled(replayed(both[1]), both[1])
    left = [each for each in both[1] if each.position not in fold.to_delete]
    assert state(settled(replayed(left), left))[-1] == state(fold)[-1]
    assert fold.logged.retractions.erased.isdisjoint(fold.logged.memories)


@settings(max_examples=examples(15))
@given(logs())
def test_sql_shows_what_the_library_shows(both):
    fold = replayed(both[0])
    with tempfile.TemporaryDirectory() as folder:
        file = ViewFile(Path(folder, "view.duckdb"), events.REPO)
        file.commit(fold.take_unsaved())
        file.close()
        with duckdb.connect(file.path, read_only=True, config={"threads": 1}) as db:
            db.execute("SET VARIABLE moment = ?", [NOW])
            columns = "id, revision, fact, status, expires_at, pinned, conflicts"
            rows = db.execute(f"SELECT {columns} FROM memories ORDER BY id").fetchall()
            valid = db.execute("SELECT id FROM valid_memories").fetchall()
            cited = db.execute("SELECT memory_id, path, start FROM citations").fetchall()
            (logged,) = db.execute("SELECT count(*) FROM events").fetchone()
    states = (memory for _, memory in sorted(fold.ledger.memories.items()))
    shown = [unchecked(fold.ledger.entry(memory, NOW), NOW) for memory in states]
    assert rows == [
        (m.id, m.revision, m.fact, m.status, m.expires_at, m.pinned, list(m.conflicts))
        for m in shown
    ]
    assert set(valid) == {(m.id,) for m in shown if m.status == "active"}
    assert set(cited) == {(m.id, c.path, c.start) for m in shown for c in m.citations}
    assert logged == fold.events


def test_a_fold_of_a_files_own_events_packs_the_dead_as_it_goes(monkeypatch):
    monkeypatch.setattr("lorebus_services.projector.fold.EVENTS_BETWEEN_PACKINGS", 1)
    fold = Fold.empty(events.REPO)
    for position, event in enumerate([events.created(), events.forgotten("f1")], 1):
        fold.apply_held([HeldEvent(event.id, (), False, message(position, event))])
    assert fold.logged.memories.is_packed("m1")


def test_a_file_that_is_written_in_bulk_keeps_each_memorys_last_state(tmp_path):
    file, fold = ViewFile(tmp_path / "view.duckdb", events.REPO), Fold.empty(events.REPO)
    file.begin_bulk()
    for position, event in enumerate([events.created(), events.pinned("p1")], 1):
        fold.apply([message(position, event)])
        file.commit(fold.take_unsaved())
    file.end_bulk()
    assert file.run("SELECT id, pinned FROM memory_states") == [("m1", True)]
    file.close()


@pytest.mark.stress
def test_a_view_gives_back_the_memory_that_writing_it_took(tmp_path):
    file, fold = ViewFile(tmp_path / "view.duckdb", events.REPO), Fold.empty(events.REPO)
    fold.apply(message(n, os.urandom(1_000).hex().encode()) for n in range(1, 15_000))
    file.commit(fold.take_unsaved())
    file.run("SELECT max(payload) FROM log")
    held = "SELECT sum(memory_usage_bytes) / 2**20 FROM duckdb_memory()"
    before = file.run(held)[0][0]
    file.drop_cache()
    assert file.run(held)[0][0] < before / 2
    assert file.run("SELECT count(*) FROM log") == [(14_999,)]
    file.close()
