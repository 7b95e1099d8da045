"""A store asks the node once before it publishes, and again only if another write came between."""

import asyncio
from contextlib import closing

from lorebus import Lore
from lorebus.node_api.client import NodeClient
from lorebus.node_api.questions.search import Compare
from lorebus.node_api.questions.status import GetNodeInfo
from tests.support.repos import CITE, FACT


def store(repo, fact, *, meanwhile=lambda: None, **details):
    """Return the outcome, and the questions that the store put to the real node."""
    asked = []

    class Listening(NodeClient):
        async def ask(self, question):
            answer = await super().ask(question)
            if not isinstance(
                question, GetNodeInfo
            ):  # That only finds the bus, once for a connection.
                asked.append(type(question))
            if asked == [Compare] and isinstance(question, Compare):
                await asyncio.to_thread(meanwhile)
            return answer

    async def run():
        with closing(Listening(repo.home, notify=print, progress=lambda *_: None)) as view:
            async with Lore(repo.root, home=repo.home.root, view=view) as lore:
                return await lore.remember(fact, **details)

    return asyncio.run(run()), asked


def test_a_new_fact_a_restatement_and_a_conflict_each_take_one_question(repo):
    for fact, citations, outcome in (
        (FACT, CITE, "created"),
        (FACT, CITE, "reinforced"),
        ("A cart holds at most 80 items.", (), "conflict"),
    ):
        stored, asked = store(repo, fact, citations=citations)
        assert (stored.outcome, asked) == (outcome, [Compare])
    assert [len(each.conflicts) for each in stored.similar] == [1]


def test_a_write_that_came_between_is_compared_too(repo):
    rival = "Uploads time out after 60 s."
    stored, asked = store(
        repo, "Uploads time out after 30 s.", meanwhile=lambda: repo.lore.remember(rival)
    )
    assert (stored.outcome, asked) == ("conflict", [Compare, Compare])
    assert len(repo.lore.conflicts()) == 1


def test_the_same_words_that_came_between_take_the_fact(repo):
    stored, _ = store(repo, FACT, meanwhile=lambda: repo.lore.remember(FACT))
    assert [("reinforced", each.id) for each in repo.lore.list()] == [(stored.outcome, stored.id)]
