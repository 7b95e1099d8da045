"""The index is a step behind the fold, and must do no harm there."""

import asyncio
from datetime import UTC, datetime

import pytest

from lorebus.base.settings import Settings
from lorebus.domain.commands import Statement
from lorebus.node_api.questions.search import Compare, Probe, Search
from lorebus_services.projector.fold import Fold
from lorebus_services.search import index, neighbours
from lorebus_services.search.models.model import Model
from lorebus_services.search.searcher import Searcher
from tests.support import events
from tests.support.folds import message

NOW = datetime.now(UTC)
FACTS = ("Deploys need a green build.", "Deploys wait for a review.")


def quietly(*_):
    pass


@pytest.fixture
def fold():
    fold = Fold.empty(events.REPO)
    for number, fact in enumerate(FACTS, 1):
        fold.apply([message(number, events.created(f"m{number}", fact, pinned=True))])
    return fold


@pytest.fixture
def searcher(tmp_path):
    return Searcher(Model(lambda: Settings(model="off", judge="off"), tmp_path))


def found(searcher, fold):
    search = searcher.search(fold, Search(events.REPO, NOW, "deploys"), None, quietly)
    return [match.entry.memory.id for match in asyncio.run(search).matches]


def forget_while_embedding(searcher, fold):
    async def embed(*_, **__):
        fold.apply([message(3, events.forgotten(memory_id="m1"))])

    searcher.embed = embed


def test_a_memory_that_is_forgotten_during_a_search_is_not_found(searcher, fold):
    forget_while_embedding(searcher, fold)
    assert found(searcher, fold) == ["m2"]


def test_a_memory_that_is_forgotten_during_a_comparison_is_not_restated(searcher, fold):
    def duplicates():
        probe = Probe.of(Statement(fact=FACTS[0].lower()), ())
        question = Compare(events.REPO, NOW, (probe,))
        (related,) = asyncio.run(neighbours.compare(searcher, fold, question, quietly)).related
        return [each.entry.memory.id for each in related if each.kind == "duplicate"]

    assert duplicates() == ["m1"]
    forget_while_embedding(searcher, fold)
    assert duplicates() == []


def test_a_memory_that_cannot_be_indexed_leaves_the_others_to_be_found(searcher, fold, monkeypatch):
    def fail(_):
        raise MemoryError

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(index, "index_terms", fail)
        found(searcher, fold)
    assert found(searcher, fold) == ["m2"]
