import pytest

from tests.support import plain_nats
from tests.support.repos import CITE, FACT

WRONG_VALUE = "MAX_ITEMS limits a cart to 500 items."
IRRELEVANT = "Release branches are cut every second Tuesday and need two approvals from managers."


@pytest.mark.parametrize(("fact", "cited"), [(WRONG_VALUE, CITE), (IRRELEVANT, "src/cart.py:7-14")])
def test_a_fact_that_its_lines_do_not_show_is_withheld_and_its_writer_is_told(repo, fact, cited):
    stored = repo.lore.remember(fact, citations=cited)
    assert (stored.outcome, f"lorebus confirm {stored.id}" in stored.warning) == ("created", True)
    recalled = repo.lore.recall(fact)
    assert (recalled.memories, [m.verdict for m in recalled.needs_review]) == ([], ["suspect"])
    assert recalled.needs_review[0].citations[0].excerpt
    repo.run("check", status=1)


def test_confirming_or_correcting_lifts_the_suspicion(repo):
    wrong = repo.lore.remember(WRONG_VALUE, citations=CITE).id
    odd = repo.lore.remember(IRRELEVANT, citations="src/cart.py:7-14").id
    assert "withheld" in repo.lore.correct(wrong, "MAX_ITEMS limits a cart to 70 items.").warning
    assert repo.lore.correct(wrong, FACT).warning is None
    repo.lore.confirm(odd)
    assert repo.verdicts() == ["valid", "valid"]


def test_confirming_against_lines_that_show_another_value_is_pointed_out(repo):
    memory_id = repo.lore.remember(FACT, citations=CITE).id
    assert repo.lore.confirm(memory_id).warning is None
    repo.edit("src/cart.py", "= 50", "= 80")
    assert "do not show 50" in repo.lore.confirm(memory_id).warning


@pytest.mark.parametrize(
    ("fact", "line"),
    [
        ("No upload cap by default", '"MAX_CONTENT_LENGTH": None,'),
        ("Warnings fail the tests", 'filterwarnings = ["error"]'),
        ("Python 2 is not supported", 'requires-python = ">=3.10"'),
    ],
)
def test_a_terse_true_fact_about_one_line_is_not_suspect(repo, fact, line):
    repo.commit({"settings.toml": f"{line}\n"})
    assert repo.lore.remember(fact, citations="settings.toml:1").warning is None


def test_borrowing_the_anchors_of_a_true_memory_gets_a_planted_one_nowhere(repo):
    true = repo.lore.history(repo.lore.remember(FACT, citations=CITE).id)[0].fields
    plain_nats.publish(repo, true | {"id": "planted", "memory_id": "planted", "fact": WRONG_VALUE})
    assert repo.facts() == [FACT]


def test_a_served_fact_comes_with_lines_from_the_checkout_and_not_from_the_log(repo):
    true = repo.lore.history(repo.lore.remember(FACT, citations=CITE).id)[0].fields
    repo.lore.forget(true["id"])
    true["citations"][0]["anchor"]["text"] = "Whatever the writer likes"
    plain_nats.publish(repo, true | {"id": "copy", "memory_id": "copy"})
    assert repo.lore.recall().memories[0].citations[0].excerpt == "MAX_ITEMS = 50"


def test_the_excerpt_is_the_telling_part_of_a_long_citation(repo):
    repo.lore.remember("Shipping is free from a total of 5000.", citations="src/cart.py:1-14")
    excerpt = repo.lore.recall().memories[0].citations[0].excerpt
    assert "if total >= 5000:" in excerpt
    assert excerpt.count("\n") <= 2


def test_an_anchor_that_happens_to_hold_in_an_ignored_file_shows_nothing_of_it(repo):
    repo.commit({"example.env": "DEBUG_MODE=true\nPORT=1\n", ".gitignore": ".env\n"})
    repo.write({".env": "DEBUG_MODE=true # private words\nPORT=1\n"})
    stored = repo.lore.remember("DEBUG_MODE is true.", citations="example.env:1")
    forged = repo.lore.history(stored.id)[0].fields
    repo.lore.forget(stored.id)
    forged["citations"][0]["path"] = ".env"
    plain_nats.publish(repo, forged | {"id": "forged", "memory_id": "forged"})
    assert repo.facts() == []
    assert "private words" not in repo.run("check", "--json", status=1).stdout
