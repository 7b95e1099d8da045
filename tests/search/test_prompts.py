"""What a prompt brings, with the real model. No checkout is needed until the last few."""

import asyncio
from contextlib import closing

import pytest

from lorebus.base.settings import Settings
from lorebus.domain.anchor import Anchor
from lorebus.domain.citation import Citation
from lorebus.domain.state import Selection
from lorebus.draft import Draft
from lorebus.node_api.questions.search import Search
from lorebus_services.projector.fold import Fold
from lorebus_services.search.models.model import Model
from lorebus_services.search.searcher import Searcher
from tests.agents.hooks.test_budget import Hooks, store
from tests.support import events
from tests.support.folds import message

CHINESE = (
    "提交代码之前必须运行全部测试。",
    "数据库连接的超时时间是三十秒。",
    "日志里不能出现用户的密码。",
    "所有金额都以分为单位保存。",
)
LIMIT = "A cart holds at most 50 items."
SPANISH = "¿Cuántos artículos caben en el carrito?"
CENTS = "Prices are stored in cents."


@pytest.fixture(scope="module")
def model(model_files, tmp_path_factory):
    model = Model(lambda: Settings(judge="off"), tmp_path_factory.mktemp("vectors"))
    with closing(asyncio.run(model.get(lambda *_: None))):
        yield model


def search(model, memories, text, *, unasked=True):
    """Each memory is a fact, or a fact and the fields of its event."""
    fold = Fold.empty(events.REPO)
    for n, each in enumerate(memories, 1):
        fact, fields = (each, {}) if isinstance(each, str) else each
        fold.apply([message(n, events.created(f"m{n}", fact, **fields))])
    asked = Search(events.REPO, events.day(1), text, is_unasked=unasked)
    return asyncio.run(Searcher(model).search(fold, asked, None, lambda *_: None))


def facts(found):
    return [match.entry.memory.revisions[0].fact for match in found.matches]


def citing(path, line, code=""):
    return {"citations": (Citation(path, line, line, Anchor(text=code)),)}


def test_a_request_is_found_under_a_long_log(model):
    log = "\n".join(f"10:00:{n:02} INFO price feed stored {n} prices" for n in range(60))
    assert facts(search(model, [LIMIT, CENTS], f"{log}\nWhy is my cart full?"))[0] == LIMIT


def test_a_frame_brings_the_memory_of_its_lines_before_others_of_its_file(model):
    memories = [(CENTS, citing("src/cart.py", 90)), (LIMIT, citing("src/cart.py", 10))]
    prompt = 'fix this\n  File "/srv/shop/src/cart.py", line 12, in add\nAssertionError'
    assert facts(search(model, memories, prompt))[0] == LIMIT


def test_an_identifier_counts_for_the_memory_whose_cited_code_has_it(model):
    memories = [
        (LIMIT, citing("a.py", 1, "MAX_ITEMS = 50")),
        ("Carts hold no gift cards.", citing("b.py", 1)),
    ]
    found = search(model, memories, "make --max-items change how much a cart holds")
    assert [m.entry.memory.id for m in found.matches if m.explanation.files] == ["m1"]


def test_a_word_that_most_memories_have_counts_for_none(model):
    memories = [f"Acme {thing} are audited." for thing in "abcdefghijkl"]
    found = search(model, memories, "Acme")
    assert {(m.explanation.keywords, m.explanation.all_words) for m in found.matches} <= {(0, 0)}
    assert search(model, memories, "Acme", unasked=False).matches[0].explanation.keywords


def test_a_folders_rule_waits_for_its_files_unless_the_prompt_asks_about_it(model):
    rule = [(LIMIT, {"origin": "instruction", "paths": ("shop/**",)})]
    task = "customers say that adding more things to their basket fails"
    assert [facts(search(model, each, task)) for each in ([LIMIT], rule)] == [[LIMIT], []]
    assert facts(search(model, rule, "How many items can a cart hold?")) == [LIMIT]


def test_a_prompt_of_one_word_does_not_ask_for_what_has_that_word(model):
    fact = "When the printer of invoices jams, the billing run skips the page and will continue."
    assert facts(search(model, [fact], "continue")) == []


@pytest.mark.parametrize("unasked", [True, False])
def test_a_language_that_the_model_cannot_read_goes_by_keyword(model, unasked):
    assert facts(search(model, CHINESE, "今天晚饭吃什么", unasked=unasked)) == []
    prompt = "请帮我看看为什么线上的数据库连接总是超时, 昨天还是好好的"
    assert facts(search(model, CHINESE, prompt, unasked=unasked)) == [CHINESE[1]]


@pytest.mark.parametrize(
    "question",
    [SPANISH, "Quantos produtos cabem no cesto?", "Berapa banyak barang dalam keranjang?"],
)
def test_a_question_that_the_model_cannot_read_names_the_setting(model, question):
    found = search(model, [LIMIT], question, unasked=False)
    assert (facts(found), "`model`" in found.notice) == ([], True)


def test_no_setting_is_named_where_language_is_not_what_is_in_the_way(model):
    assert search(model, CHINESE, "今天晚饭吃什么").notice is None
    assert search(model, [LIMIT], "how is gunicorn daemonized?", unasked=False).notice is None
    assert search(model, [LIMIT], "How much fits in a basket?", unasked=False).notice is None


def test_tags_that_were_stored_in_another_form_can_be_asked_for(model):
    fold = Fold.empty(events.REPO)
    fold.apply([message(1, events.created(tags=("['ci', 'infra']", "#db")))])
    asked = Search(events.REPO, events.day(1), selection=Selection(tags=("infra", "db")))
    assert asyncio.run(Searcher(model).search(fold, asked, None, lambda *_: None)).matches


def test_a_prompt_brings_nothing_far_behind_its_best_match(repo):
    near = "Carts that nobody has touched for a week are emptied."
    for fact in (LIMIT, near):
        repo.lore.remember(fact)
    prompt = "How many items can a cart hold at most?"
    assert [m.fact for m in repo.lore.recall(prompt).memories] == [LIMIT, near]
    assert [m.fact for m in repo.lore.recall(prompt, unasked=True).memories] == [LIMIT]


def test_of_two_memories_that_say_the_same_an_agent_is_told_one(repo):
    said = ("Run the database migrations before you start the tests.",
            "Before starting the tests, the database migrations have to be run first.")  # fmt: skip
    ids = [each.id for each in repo.lore.remember_each(map(Draft, said), dedupe=False)]
    prompt = "the tests fail with a missing table, do I need migrations?"
    assert len(repo.lore.recall(prompt).memories) == 2
    assert len(repo.lore.recall(prompt, unasked=True).memories) == 1
    for told in ids:
        found = repo.lore.recall(prompt, unasked=True, told=[told]).memories
        assert {each.id for each in found} <= {told}


def test_facts_in_another_language_conflict_by_a_number_and_are_not_all_alike(repo):
    stored = [repo.lore.remember(fact) for fact in CHINESE]
    assert {(each.outcome, len(each.similar)) for each in stored} == {("created", 0)}
    templates = "Der Timeout beträgt {} Sekunden.", "Limit wynosi {} sekund.", "Maximal {} Versuche"
    for template in templates:
        outcomes = [repo.lore.remember(template.format(n)).outcome for n in (30, 60)]
        assert outcomes == ["created", "conflict"]


def test_an_agent_is_told_once_that_prompts_in_this_language_bring_nothing(repo, tmp_path):
    store(repo, [Draft(LIMIT, paths=["src/**"])])
    hooks, said = Hooks(repo, tmp_path, briefing_bytes=0), []
    repo.lore.recall("cart")
    for _ in range(2):
        hooks.session.prompt, hooks.session.is_prompt_answered = SPANISH, False
        said.append(hooks())
    assert ("`model`" in said[0], said[1]) == (True, "")
