"""What sessions report, and what `stats` makes of it."""

from datetime import UTC, datetime, timedelta

from lorebus import Draft
from lorebus.checkout.missed_hooks import record_miss
from lorebus.node_api.launch import stop_node
from tests.agents.hooks.test_hooks import PLACES, store_rule
from tests.agents.payloads import Agent
from tests.support.repos import CITE, FACT


def test_stats_count_what_was_injected_withheld_mended_caught_and_missed(repo):
    repo.enable().commit(PLACES)
    store_rule(repo)
    false = repo.lore.remember(FACT, citations=CITE).id
    true = repo.lore.remember("The CURRENCY is EUR.", citations="src/cart.py:4").id
    repo.lore.remember("Shipping costs 495 cents.", citations="src/cart.py:14")
    for old, new in (("= 50", "= 80"), ('"EUR"', 'str("EU" + "R")'), ("495", "595")):
        repo.edit("src/cart.py", old, new)
    repo.commit()
    agent, trial = Agent(repo), Agent(repo)
    trial.session = "doctor-1"
    trial.start()
    said = [agent.start(), agent.read("src/cart.py"), agent.edit("server.py", "2.4", "2.5")]
    said += [agent.edit("client.ts", "2.4", "2.5"), agent.edit("api.md", "The", "Our")]
    repo.lore.correct(false, "A cart holds at most 80 items."), repo.lore.confirm(true)
    record_miss(repo.home, repo.root, "claude", "start", "timeout")
    worth = repo.lore.stats().worth
    assert (worth.omissions_caught, worth.omissions_fixed) == (2, 1)

    repo.edit("api.md", "Our", "The"), repo.lore.review(fix=True)
    assert repo.ask("stats")["worth"] == {
        "tokens_injected": len("".join(said).encode()) // 4,
        "sessions_injected": 1,
        "false_facts_withheld": 1,
        "true_facts_withheld": 1,
        "unsettled_facts_withheld": 1,
        "facts_mended": 1,
        "omissions_caught": 2,
        "omissions_fixed": 2,
        "hooks_missed": 1,
    }


def test_a_session_that_got_only_guidance_is_told_apart_from_one_that_got_a_memory(repo):
    repo.lore.forget(repo.enable().lore.remember("So that there is a log.").id)
    Agent(repo).start(), repo.lore.remember(FACT, citations=CITE), Agent(repo).start()
    said = repo.run("stats").stdout
    assert "memories reached 1 session\n" in said and "guidance, by hooks in 2 sessions" in said


def test_a_learnt_rule_is_not_among_the_most_used(repo):
    repo.commit(PLACES)
    places = [f"{path}:1" for path in PLACES]
    repo.lore.remember(
        "API_VERSION changes together.", citations=places, sync=True, tags=["learnt"]
    )
    repo.lore.remember(FACT, citations=CITE)
    assert len(repo.facts(paths=["api.md", "src/cart.py"])) == 2
    assert [each["fact"] for each in repo.lore.stats().most_used] == [FACT]


def test_a_hook_records_only_what_it_had_room_to_tell(repo):
    repo.enable().commit({"a.py": "".join(f"LIMIT_{n} = {n}\n" for n in range(30))})
    agent = Agent(repo)
    repo.lore.position(), agent.start()
    drafts = [Draft(f"LIMIT_{n} is {n}.", citations=[f"a.py:{n + 1}"]) for n in range(30)]
    ids = {each.id for each in repo.lore.remember_each(drafts, dedupe=False)}
    said = agent.read("a.py")
    told = {row["memory_id"] for row in repo.lore.sql("FROM told").rows}
    assert told == {each for each in ids if each[:8] in said} < ids


def test_a_memory_is_renewed_once_a_day_and_each_sessions_use_counts_once(lone_repo):
    repo, now = lone_repo, datetime.now(UTC).replace(hour=0)
    memory_id = repo.open(clock=lambda: now - timedelta(2)).remember(FACT, citations=CITE).id

    def use(session, days_ago=0):
        lore = repo.open(session=session, clock=lambda: now - timedelta(days_ago))
        assert lore.recall(paths=["src/cart.py"]).memories

    for session, days_ago in (("a", 1), ("b", 1), ("c", 0), ("d", 0), ("d", 0), (None, 0)):
        use(session, days_ago)
    stop_node(repo.home)
    use("c"), use("d"), use(None), use("e")

    uses = [(each.type, each.event.session) for each in repo.lore.history(memory_id)[1:]]
    assert [session for kind, session in uses if kind == "memory-verified"] == ["a", "c"]
    told = repo.lore.sql("SELECT session FROM told WHERE how = 'recall' ORDER BY 1").rows
    assert [each["session"] for each in told] == [*"abcde", None]
    counted = repo.lore.sql("SELECT uses FROM memories").rows[0]["uses"]
    assert (len(uses), counted, repo.lore.stats().uses) == (6, 6, 6)
    assert repo.lore.replay(verify=True).matches
