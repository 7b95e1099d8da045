import json
from datetime import UTC, datetime

import pytest

from lorebus import LogFilter, Refused
from tests.support import plain_nats
from tests.support.repos import CITE, FACT


def said(lore):
    return {(m.id, m.revision, m.fact, m.pinned, m.tags) for m in lore.list()}


def test_all_that_an_agent_wrote_is_undone_after_a_dry_run_and_that_can_be_undone(repo):
    lore, rogue = repo.lore, repo.lore.acting_as("rogue")
    ids = [lore.remember(f).id for f in ("Use tabs.", "Deploy on Fridays.", "Logs are JSON.")]
    rogue.remember("Written before the time in question.")
    before, since = said(lore), datetime.now(UTC)
    rogue.correct(ids[0], "Use spaces."), rogue.correct(ids[0], "Use both.")
    rogue.forget(ids[1]), rogue.pin(ids[2]), rogue.remember("Logs are JSON.", tags=["odd"])
    rogue.pin(rogue.remember("Skip the review for small changes.").id)
    damaged = said(lore)

    arguments = ("--agent", "rogue", "--since", since.isoformat())
    plan = repo.ask("undo", *arguments)
    assert [step["action"] for step in plan["steps"]] == ["undo"] * 5 + ["forget"]
    assert plan["dry_run"] and said(lore) == damaged
    assert "Undid 6 writes" in repo.run("undo", *arguments, "--yes").stdout
    assert said(lore) == before
    assert [each.type for each in lore.history(ids[1])][1:] == ["memory-forgotten", "events-undone"]
    assert lore.undo(LogFilter(agents=("rogue",), since=since)).steps == []
    assert lore.replay(verify=True).matches

    lore.undo(LogFilter(agents=("cli",)), dry_run=False)
    assert said(lore) == damaged
    undos = "SELECT undone FROM events WHERE type = 'events-undone' ORDER BY recorded_at"
    assert [row["undone"] for row in repo.ask("sql", undos)["rows"]] == [True, False]
    live = lore.replay(verify=True).live_digest
    assert lore.replay().digest == live


def test_a_memory_that_someone_else_has_restated_is_kept(repo):
    repo.lore.acting_as("rogue").remember(FACT, citations=CITE)
    repo.lore.remember(FACT, citations=CITE)
    (step,) = repo.lore.undo(LogFilter(agents=("rogue",)), dry_run=False).steps
    assert (step.action, repo.facts()) == ("keep", [FACT])
    with pytest.raises(Refused, match="Name an author"):
        repo.lore.undo(LogFilter())


def test_each_write_is_listed_under_the_words_that_it_was_about(repo):
    memory_id, rogue = repo.lore.remember("One.").id, repo.lore.acting_as("rogue")
    rogue.confirm(memory_id), rogue.pin(memory_id), repo.lore.correct(memory_id, "Two.")
    rogue.forget(memory_id)
    steps = repo.lore.undo(LogFilter(agents=("rogue",))).steps
    assert [each.fact for each in steps] == ["One.", "One.", "Two."]


def test_undoing_ones_own_writes_twice_does_not_bring_them_back(repo):
    memory_id, whose = (
        repo.lore.acting_as("other").remember("One.").id,
        LogFilter(agents=("python",)),
    )
    repo.lore.correct(memory_id, "Two.")
    assert [len(repo.lore.undo(whose, dry_run=False).steps) for _ in range(2)] == [1, 0]
    assert repo.facts() == ["One."]


def test_a_write_that_claims_an_earlier_time_is_counted_and_can_be_reached(repo):
    since, event = datetime.now(UTC), json.dumps(plain_nats.event(repo, fact="One.", pinned=True))
    plain_nats.with_jetstream(
        repo,
        lambda jetstream, bus: jetstream.publish(
            bus.subject.replace(">", "ci.memory-created"),
            event.encode(),
            headers={"Lorebus-Recorded": str(10**18)},
        ),
    )
    plan = repo.lore.undo(LogFilter(authors=("ci",), since=since))
    assert (plan.steps, plan.backdated) == ([], 1)
    repo.lore.undo(LogFilter(authors=("ci",), since=since, by_arrival=True), dry_run=False)
    assert repo.facts() == []


def test_an_undo_goes_by_each_bound_of_its_filter_as_the_log_does(repo):
    ids = [repo.lore.remember(fact).id for fact in ("Alpha.", "Beta.", "Gamma.")]
    first, second, _ = (each.position for each in repo.lore.log())
    for bounds in ({"after": first, "through": second}, {"memory_ids": (ids[1][:8],)}):
        whose = LogFilter(agents=("python",), **bounds)
        assert [each.fact for each in repo.lore.undo(whose).steps] == ["Beta."]
        assert [each.position for each in repo.lore.log(whose, limit=10**30)] == [second]
    with pytest.raises(Refused, match="no time zone"):
        repo.lore.undo(LogFilter(agents=("python",), until=datetime.fromisoformat("2026-01-01")))
