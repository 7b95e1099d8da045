from concurrent.futures import ThreadPoolExecutor

import pytest

from lorebus import Draft, Refused
from tests.support import plain_nats

TEN, FIFTY = "The database pool size is 10.", "The database pool size is 50."
REWORDED = [
    "Async views need asgiref, which comes with the async extra.",
    "Async views require asgiref, which comes with the async extra.",
]


@pytest.fixture
def conflict(repo):
    repo.lore.remember(TEN), repo.lore.remember(FIFTY)
    (found,) = repo.lore.conflicts()
    return found


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (TEN, FIFTY),
        ("Use tabs in Go templates", "Do not use tabs in Go templates"),
        ("Uploads time out after 30 s", "Uploads time out after 60 s"),
        ("Values in .env override those in .local.", "Values in .local override those in .env."),
    ],
)
def test_a_contradiction_is_kept_marked_and_served_with_its_rival(repo, old, new):
    first, second = repo.lore.remember(old), repo.lore.remember(new)
    assert (second.outcome, [each.id for each in second.similar]) == ("conflict", [first.id])
    served = repo.lore.recall(old, limit=1).memories
    assert {memory.fact for memory in served} == {old, new}
    assert served[0].conflicts == served[1].conflicts == second.similar[0].conflicts != ()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (Draft("Amounts are integer cents", "billing"), Draft("Invoices render as PDF", "billing")),
        (
            Draft("Run codegen before the build"),
            Draft("Don't forget to run codegen before the build"),
        ),
        (
            Draft("Indent with 2 spaces.", paths=["web/**"]),
            Draft("Indent with 4 spaces.", paths=["api/**"]),
        ),
        (Draft("In src/web, indent with 2 spaces."), Draft("In src/api, indent with 4 spaces.")),
    ],
)
def test_facts_that_can_both_be_true_do_not_conflict(repo, old, new):
    list(repo.lore.remember_each([old])), list(repo.lore.remember_each([new]))
    assert repo.lore.conflicts() == []
    assert old.fact in [memory.fact for memory in repo.lore.list()]


def test_a_safe_paraphrase_renews_the_stored_memory_and_its_words_stay_in_the_log(repo):
    first, second = (repo.lore.remember(fact) for fact in REWORDED)
    assert (second.outcome, second.id, len(repo.lore.list(all=True))) == ("reinforced", first.id, 1)
    assert [each.fact for each in second.similar] == REWORDED[:1]
    assert repo.lore.history(first.id)[1].event.wording == REWORDED[1]


def test_a_paraphrase_that_says_more_is_stored_and_shown_its_neighbour(repo):
    first = repo.lore.remember("Async views need asgiref.")
    second = repo.lore.remember(
        "Async views need asgiref, and run in a worker thread of their own."
    )
    assert (second.outcome, [each.id for each in second.similar]) == ("created", [first.id])


def test_a_paraphrase_is_not_merged_into_a_memory_that_is_withheld(repo):
    repo.commit({"views.py": "import asgiref  # Async views need the async extra.\n"})
    repo.lore.remember(REWORDED[0], citations="views.py:1")
    repo.git("rm", "views.py")
    assert repo.lore.remember(REWORDED[1]).outcome == "created"
    assert repo.facts() == [REWORDED[1]]


@pytest.mark.parametrize(
    ("facts", "outcomes", "active"),
    [(REWORDED, ["created", "reinforced"], 1), ([TEN, FIFTY], ["created", "conflict"], 2)],
)
def test_facts_that_land_together_are_compared_once_folded(repo, facts, outcomes, active):
    assert [each.outcome for each in repo.lore.remember_each(map(Draft, facts))] == outcomes
    repo.lore.replay()
    assert (len(repo.lore.list()), len(repo.lore.conflicts())) == (active, active - 1)


def test_writers_at_the_same_moment_raise_one_conflict(repo):
    writers = [(repo.open(agent=fact[-3:]), fact) for fact in (TEN, FIFTY)]
    with ThreadPoolExecutor(2) as pool:
        stored = list(pool.map(lambda writer: writer[0].remember(writer[1]), writers))
    assert sorted(each.outcome for each in stored) == ["conflict", "created"]
    assert len(repo.lore.conflicts()) == 1


def test_facts_whose_writer_had_no_view_are_compared_later(repo):
    plain_nats.publish(repo, *(plain_nats.event(repo, fact=fact) for fact in (TEN, FIFTY)))
    assert [len(memory.conflicts) for memory in repo.lore.recall("pool").memories] == [1, 1]
    repo.lore.resolve(repo.lore.conflicts()[0].id, keep="both")
    repo.lore.replay()
    assert repo.lore.conflicts() == []


def test_rows_imported_without_dedupe_are_never_compared(repo):
    list(repo.lore.remember_each(map(Draft, (TEN, FIFTY, *REWORDED)), dedupe=False))
    assert (repo.lore.conflicts(), repo.statuses()) == ([], ["active"] * 4)


def test_a_correction_can_raise_a_conflict_and_can_end_one(repo):
    repo.lore.remember(TEN)
    other = repo.lore.remember("Deploys happen on Fridays.").id
    assert repo.lore.correct(other, FIFTY).outcome == "conflict"
    assert repo.lore.correct(other, "Deploys happen on Mondays.").outcome == "corrected"
    assert repo.lore.conflicts() == []


def test_the_code_settles_a_conflict_in_each_checkout(repo):
    repo.commit({"db.py": "DATABASE_POOL_SIZE = 10\n"})
    repo.lore.remember(TEN, citations="db.py:1")
    feat = repo.worktree("feat")
    feat.commit({"db.py": "DATABASE_POOL_SIZE = 50\n"})
    assert feat.lore.remember(FIFTY, citations="db.py:1").outcome == "conflict"
    assert (repo.facts("pool"), feat.facts("pool")) == ([TEN], [FIFTY])
    assert [m.verdict for m in feat.lore.conflicts()[0].memories] == ["stale", "valid"]
    assert repo.statuses() == ["active", "active"]


@pytest.mark.parametrize(
    ("choice", "statuses"),
    [
        ("1", ["active", "superseded"]),
        ("2", ["superseded", "active"]),
        ("both", ["active", "active"]),
    ],
)
def test_resolving_keeps_the_chosen_sides_also_after_a_replay(repo, conflict, choice, statuses):
    assert [memory.fact for memory in conflict.memories] == [TEN, FIFTY]
    assert repo.lore.resolve(conflict.id[:6], keep=choice) == []
    repo.lore.replay()
    assert (repo.statuses(), repo.lore.conflicts()) == (statuses, [])
    for memory in conflict.memories:
        types = [entry.type for entry in repo.lore.history(memory.id)]
        assert types == ["memory-created", "conflict-raised", "conflict-resolved"]


def test_both_sides_can_be_replaced_by_one_fact(repo, conflict):
    assert repo.lore.resolve(conflict.id, replace="The database pool size is 20.") == []
    assert repo.facts() == ["The database pool size is 20."]


def test_rival_corrections_are_resolved_by_number(repo):
    memory_id = repo.lore.remember("Deploys happen weekly.").id
    rival = {"type": "memory-corrected", "memory_id": memory_id, "replaces": memory_id}
    plain_nats.publish(repo, *(plain_nats.event(repo, fact=f, **rival) for f in ("One.", "Two.")))
    (conflict,) = repo.lore.conflicts()
    with pytest.raises(Refused, match="Keep 1, 2 or both"):
        repo.lore.resolve(conflict.id, keep=memory_id)
    repo.lore.resolve(conflict.id, keep="1")
    assert repo.facts() == ["One."]


def test_a_refused_replacement_leaves_the_conflict_open(repo, conflict):
    with pytest.raises(Refused):
        repo.lore.resolve(conflict.id, replace="It is 20.", citations="gone.py:1")
    assert repo.lore.conflicts() == [conflict]


def test_the_commands_show_both_sides_and_settle_them(repo, conflict):
    shown = repo.run("conflicts").stdout
    assert shown.index("1. ") < shown.index(TEN) < shown.index("2. ") < shown.index(FIFTY)
    assert "--keep" in repo.ask("resolve", conflict.id, status=2)["error"]
    assert repo.ask("resolve", conflict.id, "--keep", conflict.memories[1].id) == {"conflicts": []}
    assert repo.facts() == [FIFTY]


def test_a_conflict_is_shown_unchecked_and_resolved_outside_a_checkout(repo, conflict):
    (
        repo.lore.remember("Uploads time out after 30 s"),
        repo.lore.remember("Uploads time out after 60 s"),
    )
    outside = repo.at(repo.root.parent).open(repo=repo.lore.repo)
    (left,) = outside.resolve(conflict.id, keep="2")
    assert [(each.fact[-4:], each.verdict) for each in left.memories] == [
        ("30 s", None),
        ("60 s", None),
    ]
    assert outside.conflicts() == [left]
