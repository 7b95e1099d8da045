from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import astuple

from lorebus import Draft
from tests.support.repos import CITE, FACT

CHINESE = "缓存键必须包含租户编号"
ASSETS = "Assets go to S3 over IPv6"
HEADER = "Call parseHttpHeader first"
CAFE = "The café menu is cached"


@pytest.mark.parametrize(
    ("fact", "queries"),
    [
        (CHINESE, ["租户", "键"]),
        (ASSETS, ["s3", "ipv6", "the assets", "ＡＳＳＥＴ"]),
        (HEADER, ["parse_http_header", "parse-http-header", "http header", "PARSEHTTPHEADER"]),
        (CAFE, ["cafe", "CAFE\u0301", "caching"]),
    ],
)
def test_a_word_is_found_however_it_is_spelt(repo, fact, queries):
    list(repo.lore.remember_each(map(Draft, (CHINESE, ASSETS, HEADER, CAFE))))
    assert [repo.facts(query)[:1] for query in queries] == [[fact]] * len(queries)


@pytest.mark.parametrize("query", ["s4", "???", "%", "_", "*"])
def test_nothing_is_a_wildcard(repo, query):
    repo.lore.remember(ASSETS)
    assert repo.facts(query, paths=[f"\udcff\0{query}"]) == []


def test_a_query_has_no_operators(repo):
    texts = ["pre-commit", "don't", '"open', "src/a.ts:12", "NOT", "100%", "a_b", "(x", "--force"]
    drafts = [Draft(f"Remember {text} here") for text in texts]
    list(repo.lore.remember_each(drafts, dedupe=False))
    assert [repo.facts(text)[0] for text in texts] == [draft.fact for draft in drafts]


def test_memories_that_cite_or_cover_a_path_lead(repo):
    repo.lore.remember("Deploys happen on Fridays.")
    repo.lore.remember("Modules are typed.", paths=["src/**/*.{py,pyi}"])
    repo.lore.remember(FACT, citations=CITE)
    leading = [FACT, "Modules are typed."]
    assert repo.facts(paths=["src/cart.py"]) == leading
    assert repo.facts("deploys", paths=["src/cart.py"]) == [*leading, "Deploys happen on Fridays."]
    assert repo.at(repo.root / "src").facts(paths=["cart.py"]) == leading
    assert repo.facts(paths=[str(repo.root / "src/new.py")]) == ["Modules are typed."]


def test_withheld_memories_are_replaced_by_the_next_valid_ones(repo):
    repo.commit({"pools.py": "".join(f"POOL_{n} = 5\n" for n in range(40))})
    drafts = (Draft(f"POOL_{n} is a pool of 5.", citations=f"pools.py:{n + 1}") for n in range(40))
    list(repo.lore.remember_each(drafts, dedupe=False))
    repo.write({"pools.py": "".join(f"POOL_{n} = {5 if n < 3 else 9}\n" for n in range(40))})
    recalled = repo.lore.recall("pool", limit=3)
    assert sorted(m.fact for m in recalled.memories) == [
        f"POOL_{n} is a pool of 5." for n in range(3)
    ]
    assert len(recalled.needs_review) == 3


def test_an_answer_is_bounded_and_cut_between_memories(repo):
    drafts = [Draft(f"Rule r{n}: " + "be careful " * 30) for n in range(30)]
    list(repo.lore.remember_each(drafts, dedupe=False))
    assert (len(repo.facts("rule")), len(repo.facts("rule", limit=25))) == (10, 25)
    small = repo.lore.recall("rule", budget=300)
    assert (len(small.memories), small.left_out) == (3, 7)
    assert {m.fact for m in small.memories} <= {draft.fact.strip() for draft in drafts}


def test_a_paraphrase_is_found_and_an_unrelated_query_finds_nothing(repo):
    login = "Sessions expire after 30 minutes without activity."
    list(repo.lore.remember_each(map(Draft, (ASSETS, login, HEADER))))
    assert repo.facts("users keep getting logged out when idle") == [login]
    assert repo.facts("bake a lemon tart") == []


def test_all_the_words_outrank_any_nearness_of_meaning(repo):
    literal = "The mascot costume, a car and a wash bucket are kept in the basement archive."
    repo.lore.remember("Clean the automobile.", pin=True), repo.lore.remember(literal)
    assert repo.facts("car wash") == [literal, "Clean the automobile."]


def test_a_query_that_names_a_cited_file_finds_its_memories(repo):
    repo.lore.remember(FACT, citations=CITE)
    (memory,) = repo.lore.recall("tidy the lint errors in cart.py.", explain=True).memories
    assert memory.explanation.files > 0


def test_the_end_of_a_long_text_is_found_by_meaning(repo):
    steps = " ".join(f"Step {n}: open ledger page {n} and initial it." for n in range(60))
    long = f"{steps} {'Afterwards walk the puppy and feed the kitten. ' * 8}".strip()
    repo.lore.remember(long, kind="procedural")
    assert repo.facts("looking after pets") == [long]


@pytest.mark.parametrize("favour", ["recency", "confirmations", "pinned"])
def test_trust_decides_between_equals_and_explain_says_so(repo, favour):
    then = datetime.now(UTC) - timedelta(days=5)
    old = repo.open(clock=lambda: then)
    _, favoured = (s.id for s in old.remember_each([Draft(ASSETS)] * 2, dedupe=False))
    if favour == "pinned":
        old.pin(favoured)
    else:
        (repo.lore if favour == "recency" else repo.open(agent="b", clock=lambda: then)).confirm(
            favoured
        )
    first, second = repo.lore.recall("assets", explain=True).memories
    assert first.id == favoured
    assert getattr(first.explanation, favour) > getattr(second.explanation, favour)
    score, *parts = astuple(first.explanation)
    assert score == pytest.approx(sum(parts[:4]) * (1 + sum(parts[4:])), abs=0.001)


def test_with_no_query_the_most_used_and_most_recent_come_first(repo):
    for fact in (ASSETS, CAFE, HEADER):
        repo.lore.remember(fact)
    assert repo.facts() == [HEADER, CAFE, ASSETS]
    for session in "abc":
        repo.open(session=session).recall("s3", limit=1)
    repo.lore.remember(CHINESE)
    assert repo.facts() == [ASSETS, CHINESE, HEADER, CAFE]
    assert "Score" in repo.run("recall", "assets", "--explain").stdout


def test_a_use_counts_once_after_the_asker_has_forgotten_it(repo, monkeypatch):
    monkeypatch.setattr("lorebus.memory.workspace.MAX_KNOWN_USES", 1)
    repo.lore.remember(ASSETS), repo.lore.remember(CHINESE)
    asker = repo.open(session="a")
    for query in (ASSETS, CHINESE) * 2:
        assert asker.recall(query, limit=1).memories[0].fact == query
    assert repo.ask("sql", "SELECT uses FROM memories")["rows"] == [{"uses": 1}] * 2
