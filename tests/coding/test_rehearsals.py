import asyncio
from contextlib import closing

import pytest

from lorebus.evidence import support
from lorebus.evidence.kept import Kept
from lorebus.view.client import NodeClient
from lorebus_services.coding.rehearsals import QUIET_SECONDS, Rehearsals
from tests.support.repos import CITE, FACT


def rehearsing(repo, work):
    async def run():
        with closing(NodeClient(repo.home, notify=print, progress=print)) as view:
            rehearsals = Rehearsals(view)
            await work(rehearsals, rehearsals.prepare(repo.lore.repo, repo.root))

    support._judged = Kept(support.MAX_KEPT_BYTES)
    asyncio.run(run())


def test_a_recall_finds_support_judged_and_still_verifies_each_citation(repo, monkeypatch):
    true = repo.lore.remember(FACT, citations=CITE).id
    false = repo.lore.remember("Shipping costs 777 cents.", citations="src/cart.py:14").id
    rehearsing(repo, lambda _, preparing: preparing)
    assert [each.type for each in repo.lore.history(true)] == ["memory-created"]

    for costly in ("doubt", "excerpt_lines"):
        monkeypatch.setattr(support, costly, lambda *_: pytest.fail("It was judged again."))
    found = repo.lore.recall(paths=["src/cart.py"])
    assert [(m.id, m.citations[0].excerpt) for m in found.memories] == [(true, "MAX_ITEMS = 50")]
    assert [(each.id, each.verdict) for each in found.needs_review] == [(false, "suspect")]

    monkeypatch.undo()
    repo.edit("src/cart.py", "= 50\n", "= 80\n")
    assert repo.facts(paths=["src/cart.py"]) == []


def test_nothing_is_rehearsed_while_an_agent_waits_for_an_answer(repo, monkeypatch):
    repo.lore.remember(FACT, citations=CITE)
    judged = []
    monkeypatch.setattr(support, "doubt", lambda _, fact, *__: judged.append(fact))

    async def work(rehearsals, preparing):
        with rehearsals.giving_way():
            task = asyncio.create_task(preparing)
            await asyncio.wait([task], timeout=4 * QUIET_SECONDS)
            assert not judged
        await task
        assert judged == [FACT]

    rehearsing(repo, work)
