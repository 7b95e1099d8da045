import pytest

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
