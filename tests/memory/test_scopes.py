"""User memories follow their owner, and each kind of memory keeps to its rules."""

from datetime import UTC, datetime, timedelta

import pytest

from lorebus import Draft, Refused
from lorebus.base.times import read_time
from tests.support.repos import CITE, FACT, Repo

TASTE = "Write commit subjects in the imperative."
FAILURE = "The deploy failed with ECONNRESET from the registry proxy."
NOW = datetime(2026, 3, 4, 15, tzinfo=UTC)


def test_a_preference_follows_its_owner_and_stays_out_of_the_repository(lone_repo, tmp_path):
    repo, other = lone_repo, Repo.create(tmp_path / "other", lone_repo.home)
    repo.lore.remember(FACT, citations=CITE)
    position = repo.lore.position()
    stored = repo.ask("remember", TASTE, "--scope", "user", "--cite", "nowhere.py:3")

    (found,) = other.ask("recall", "commit subjects")["memories"]
    assert (found["id"], found["scope"], found["expires_at"]) == (stored["id"], "user", None)
    assert (found["citations"], found["notes"]) == ([], ["nowhere.py:3"])
    assert [m.fact for m in repo.lore.briefing(limit=1).memories] == [TASTE, FACT]
    repo.lore.record_briefing(repo.lore.briefing(limit=1).memories)
    assert stored["id"] not in str([e.fields for e in _since(repo, position)])
    assert [m.fact for m in repo.lore.list(scope="repo")] == [FACT]
    assert [m.fact for m in repo.lore.list(as_of=datetime.now(UTC) + timedelta(400))] == [TASTE]
    assert repo.facts("cart items", limit=1) == [FACT]

    outside = repo.at(tmp_path)
    outside.ask("correct", stored["id"][:6], "Keep commit subjects short.")
    assert len(outside.ask("history", stored["id"])["events"]) >= 2
    assert "--yes" in outside.ask("forget", "--scope", "user", status=1)["error"]
    assert outside.ask("forget", "--scope", "user", "--yes")["ids"] == [stored["id"]]
    assert [m.fact for m in repo.lore.list()] == [FACT]
    outside.close()


def _since(repo, position):
    count, events = repo.lore.position() - position, repo.lore.watch(after=position)
    return [next(events) for _ in range(count)]


def test_a_note_belongs_to_its_session_until_it_is_promoted(repo):
    mine, theirs = repo.open(session="one"), repo.open(session="two")
    note = mine.remember(FACT, citations=CITE, scope="session")
    assert [m.scope for m in mine.recall("cart").memories] == ["session"]
    assert (theirs.list(), mine.position()) == ([], 0)
    with pytest.raises(Refused, match="promote"):
        mine.confirm(note.id)

    mine.promote(note.id[:6])
    for lore in (mine, theirs):
        assert [(m.scope, m.verdict) for m in lore.recall("cart").memories] == [("repo", "valid")]


def test_episodes_are_found_by_error_and_by_date_and_never_conflict(repo):
    days = [datetime(2026, 3, day, 9, tzinfo=UTC) for day in (2, 3, 4, 4)]
    facts = [FAILURE, FAILURE.replace("failed", "did not fail"), FAILURE, FAILURE]
    stored = [
        repo.lore.remember(fact, kind="episodic", happened_at=day, citations=CITE)
        for fact, day in zip(facts, days, strict=True)
    ]
    assert [each.outcome for each in stored] == ["created"] * 3 + ["reinforced"]
    assert len(repo.facts("Error: read ECONNRESET")) == 3
    assert repo.facts("what happened on 2026-03-03")[0] == facts[1]
    found = repo.ask("recall", "--since", "2026-03-03", "--until", "2026-03-03")["memories"]
    assert [each["happened_at"] for each in found] == ["2026-03-03T09:00:00Z"]


def test_steps_in_another_order_are_another_procedure(repo):
    steps = ["Run the migrations.", "Restart the workers.", "Clear the cache."]
    one, other = ("To deploy:\n" + "\n".join(order) for order in (steps, steps[::-1]))
    ids = {repo.lore.remember(each, kind="procedural").id for each in (one, other)}
    assert (len(ids), sorted(repo.facts("deploy"))) == (2, sorted([one, other]))
    assert repo.facts("deploy", budget=10) == []


def test_recall_filters_by_kind_and_tag(repo):
    drafts = [
        Draft(FACT, tags=["Cart", "limits"]),
        Draft(FAILURE, kind="episodic", tags=["limits"]),
        Draft("1. Build.\n2. Ship.", kind="procedural"),
    ]
    list(repo.lore.remember_each(drafts))
    assert repo.facts(tags=["cart", "limits"]) == [FACT]
    assert repo.facts(tags="limits", kinds=["episodic", "procedural"]) == [FAILURE]
    assert repo.facts(tags="none") == []
    with pytest.raises(Refused, match="Only an episode"):
        repo.lore.remember(FACT, happened_at=NOW)


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("3d", "2026-03-01T15:00:00+00:00"),
        ("90 minutes ago", "2026-03-04T13:30:00+00:00"),
        ("2 hrs", "2026-03-04T13:00:00+00:00"),
        ("1wk", "2026-02-25T15:00:00+00:00"),
        ("Yesterday", "2026-03-03T00:00:00+00:00"),
        ("2026-05-04T20:00:00-07:00", "2026-05-05T03:00:00+00:00"),
    ],
)
def test_times_are_read_as_people_type_them(text, time):
    assert read_time(text, NOW).isoformat() == time


@pytest.mark.parametrize(
    "text", ["", "2 months", "2 mths", "500ms", "3 decades", "999999w", "03/04/2026"]
)
def test_an_unclear_time_is_refused(text):
    with pytest.raises(Refused, match="no time"):
        read_time(text, NOW)
