"""Being away expires nothing, and what does expire is named and can be brought back."""

from datetime import UTC, datetime, timedelta

from lorebus.node_api.launch import stop_node
from tests.support.plain_nats import work_went_on
from tests.support.repos import CITE, FACT

CURRENCY = "Prices are in EUR."


def days_ago(repo, days):
    return repo.open(clock=lambda: datetime.now(UTC) - timedelta(days=days))


def test_five_weeks_away_lose_nothing_even_through_a_restart(lone_repo):
    repo = lone_repo
    days_ago(repo, 35).remember(FACT, citations=CITE)
    assert repo.lore.status().view.memories == {"active": 1}
    stop_node(repo.home)
    assert repo.lore.sql("SELECT fact FROM valid_memories").rows == [{"fact": FACT}]
    assert repo.ask("export", "out.jsonl")["memories"] == 1
    for ahead, status in ((17, "active"), (19, "expired")):
        as_of = datetime.now(UTC) + timedelta(days=ahead)
        assert repo.statuses(as_of=as_of) == [status]
        assert repo.lore.sql("SELECT status FROM memories", as_of=as_of).rows == [
            {"status": status}
        ]
    assert repo.facts("cart") == [FACT]


def test_a_sync_rule_that_only_readers_use_goes_on_finding_omissions(repo):
    repo.commit({"a.py": 'VERSION = "1.2.3"\n', "b.py": 'PINNED = "1.2.3"\n'})
    days_ago(repo, 90).remember("These must match.", citations=["a.py:1", "b.py:1"], sync=True)
    work_went_on(repo, 90)
    repo.edit("a.py", "1.2.3", "1.3.0")
    assert [each.rule for each in repo.lore.review().findings] == ["sync-omission"]


def test_expiry_is_said_where_one_looks_and_one_command_brings_back_what_holds(repo):
    past = days_ago(repo, 40)
    holding = past.remember(FACT, citations=CITE).id
    changed = past.remember(CURRENCY, citations="src/cart.py:4").id
    replaced = past.remember("Uploads time out after 30 s.").id
    work_went_on(repo, 40)
    repo.edit("src/cart.py", "EUR", "USD")
    repo.lore.remember("Uploads time out after 60 s.")

    assert "lorebus renew" in repo.lore.recall("cart items").notice
    assert repo.lore.recall("zebra").notice is None
    for command in (["recall", "zebra"], ["list"], ["check"], ["export", "out.jsonl"], ["status"]):
        done = repo.run(*command)
        assert "3 memories expired" in done.stdout + done.stderr

    assert repo.ask("renew", "--dry-run")["ids"] == [holding]
    assert repo.facts("cart items") == []
    renewed = repo.ask("renew")
    assert (renewed["ids"], {each["id"] for each in renewed["left"]}) == (
        [holding],
        {changed, replaced},
    )
    assert repo.facts("cart items") == [FACT]
