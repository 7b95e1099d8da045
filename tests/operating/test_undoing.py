from datetime import UTC, datetime

import pytest

from lorebus import LogFilter, Refused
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
    live = lore.replay(verify=True).live_digest
    assert lore.replay().digest == live


def test_a_memory_that_someone_else_has_restated_is_kept(repo):
    repo.lore.acting_as("rogue").remember(FACT, citations=CITE)
    repo.lore.remember(FACT, citations=CITE)
    (step,) = repo.lore.undo(LogFilter(agents=("rogue",)), dry_run=False).steps
    assert (step.action, repo.facts()) == ("keep", [FACT])
    with pytest.raises(Refused, match="Name an author"):
        repo.lore.undo(LogFilter())
