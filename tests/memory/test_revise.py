"""What is put right with nobody asked."""

import pytest

from tests.support import plain_nats
from tests.support.repos import CART, CITE, FACT

RULE = "The API version must match in the client, the server and the docs."
VERSIONED = {
    "client.ts": 'export const API_VERSION = "{}";\n',
    "server.py": 'DEBUG = False\nAPI_VERSION = "{}"\n',
    "api.md": "# API\n\nThe current API version is {}.\n",
}
PLACES = ["client.ts:1", "server.py:2", "api.md:3"]


def recorded_places(repo):
    return [(c.path, c.start) for memory in repo.lore.list() for c in memory.citations]


def set_version(repo, version, *paths):
    repo.commit({path: VERSIONED[path].format(version) for path in paths or VERSIONED})


def test_a_move_is_recorded_for_everyone_once_it_is_on_the_default_branch(repo):
    memory_id = repo.lore.remember(FACT, citations=CITE).id
    old, feat = repo.worktree("old"), repo.worktree("feat")
    feat.git("mv", "src/cart.py", "src/basket.py")
    feat.commit({"src/basket.py": f"import os\n{CART}"})
    assert (feat.facts(), recorded_places(repo)) == ([FACT], [("src/cart.py", 3)])
    repo.git("merge", "feat")
    assert [repo.lore.check()[0].citations[0].status for _ in range(2)] == ["moved", "intact"]
    assert recorded_places(repo) == [("src/basket.py", 4)]
    assert repo.facts(paths=["src/basket.py"]) == old.facts(paths=["src/cart.py"]) == [FACT]
    causes = [entry.fields.get("cause") for entry in repo.lore.history(memory_id)]
    assert causes == [None, "checked", "used"]


def test_an_old_checkout_never_moves_a_citation_back(repo):
    repo.lore.remember(FACT, citations=CITE)
    old = repo.clone("old")
    for imports in range(1, 12):
        repo.commit({"src/cart.py": "import os\n" * imports + CART})
        assert (repo.verdicts(), old.verdicts()) == (["valid"], ["valid"])
    assert recorded_places(repo) == [("src/cart.py", 14)]
    repo.edit("src/cart.py", "= 50", "= 80")
    assert (repo.verdicts(), old.verdicts()) == (["stale"], ["valid"])


def test_a_check_that_finds_nothing_new_publishes_nothing(repo):
    repo.lore.remember(FACT, citations=CITE)
    repo.commit({"other.txt": "Main moves on.\n"})
    repo.lore.check()
    assert repo.lore.position() == 1
    repo.edit("src/cart.py", "= 50", "= 80")
    for _ in range(2):
        repo.commit(), repo.lore.check()
    assert repo.lore.position() == 2


def test_a_memory_whose_code_comes_back_is_valid_again(repo):
    repo.lore.remember(FACT, citations=CITE)
    repo.git("rm", "src/cart.py")
    repo.commit()
    assert (repo.facts(), repo.statuses()) == ([], ["stale"])
    repo.git("revert", "--no-edit", "HEAD")
    assert (repo.facts(), repo.statuses()) == ([FACT], ["active"])


def test_a_revert_brings_back_the_revision_that_was_corrected(repo):
    memory_id = repo.lore.remember(FACT, citations=CITE).id
    repo.edit("src/cart.py", "= 50", "= 80")
    repo.commit()
    repo.lore.correct(memory_id, "A cart holds at most 80 items.")
    repo.git("revert", "--no-edit", "HEAD")
    assert repo.facts() == [memory.fact for memory in repo.lore.list()] == [FACT]


@pytest.mark.parametrize(
    ("new", "verdict"),
    [
        ("MAX_ITEMS = 50  # The warehouse's limit.", "valid"),
        ("# MAX_ITEMS = 50", "stale"),
        ("MAX_ITEMS = 50\nMAX_ITEMS = 80", "stale"),
        ("<<<<<<< HEAD\nMAX_ITEMS = 50\n=======\nMAX_CART = 80\n>>>>>>> feat", "stale"),
    ],
)
def test_only_an_added_comment_is_a_change_that_keeps_a_memory(repo, new, verdict):
    repo.lore.remember(FACT, citations=CITE)
    repo.edit("src/cart.py", "MAX_ITEMS = 50", new)
    (memory,) = repo.lore.check()
    assert (memory.verdict, memory.citations[0].status) == (verdict, "changed")


@pytest.mark.parametrize("cited", ["src/cart.py", "src/"])
def test_a_whole_file_or_folder_survives_edits_but_not_its_removal(repo, cited):
    repo.lore.remember("The shopping cart code lives under src.", citations=cited)
    repo.edit("src/cart.py", "= 50", "= 80")
    repo.commit({"src/tax.py": "RATE = 19\n"})
    assert repo.verdicts() == ["valid"]
    repo.git("rm", "-r", "src")
    assert repo.verdicts() == ["stale"]


def test_a_file_outside_a_sparse_checkout_is_withheld_here_and_nothing_is_published(repo):
    repo.lore.remember(FACT, citations=CITE)
    repo.git("sparse-checkout", "set", "docs")
    assert (repo.facts(), repo.verdicts(), repo.lore.position()) == ([], ["elsewhere"], 1)


def test_a_sync_rule_is_kept_through_bump_after_bump(repo):
    set_version(repo, "v1.0")
    repo.lore.remember(RULE, citations=PLACES, sync=True)
    for version in ("v1.1", "v2.0", "v10.3.1"):
        set_version(repo, version)
        assert (repo.facts(), repo.statuses()) == ([RULE], ["active"])


def test_a_sync_rule_whose_places_disagree_is_up_for_review_until_they_agree(repo):
    set_version(repo, "v1.0")
    memory_id = repo.lore.remember(RULE, citations=PLACES, sync=True).id
    set_version(repo, "v2.0", "server.py")
    (memory,) = repo.lore.recall().needs_review
    assert "1.0 in client.ts:1, 2.0 in server.py:2" in memory.review.why
    assert "being broken" in repo.ask("confirm", memory_id, status=1)["error"]
    set_version(repo, "v2.0")
    assert (repo.facts(), repo.statuses()) == ([RULE], ["active"])


def test_a_sync_rule_that_names_its_value_goes_stale_with_it_also_after_a_move(repo):
    set_version(repo, "v1.0")
    repo.lore.remember("The API version is 1.0 in all places.", citations=PLACES, sync=True)
    repo.git("mv", "api.md", "reference.md")
    repo.commit()
    assert repo.verdicts() == ["valid"]
    for path in ("client.ts", "server.py", "reference.md"):
        repo.edit(path, "v1.0", "v2.0")
    assert repo.verdicts() == ["stale"]


def test_a_bare_citation_is_anchored_at_its_commit_and_followed_from_there(repo):
    commit = repo.git("rev-parse", "HEAD")
    repo.commit({"src/cart.py": f"import os\nimport re\n{CART}"})
    plain_nats.publish(repo, plain_nats.event(repo, fact=FACT, citations=[CITE], commit=commit))
    (memory,) = repo.lore.recall().memories
    assert (memory.author, memory.agent, memory.citations[0].start) == ("ci", "scanner", 5)
    assert repo.lore.history(memory.id)[1].event.cause == "anchored"


def test_a_bare_citation_whose_line_changed_since_its_commit_is_stale(repo):
    commit = repo.git("rev-parse", "HEAD")
    repo.edit("src/cart.py", "= 50", "= 80")
    repo.commit()
    plain_nats.publish(repo, plain_nats.event(repo, fact=FACT, citations=[CITE], commit=commit))
    assert repo.verdicts() == repo.verdicts() == ["stale"]


@pytest.mark.parametrize("cited", [CITE, "src/cart.py#L3", {"path": "src/cart.py", "start": 3}])
def test_without_a_commit_the_first_checkout_anchors_it_for_good(repo, cited):
    plain_nats.publish(repo, plain_nats.event(repo, fact=FACT, citations=[cited]))
    assert repo.facts() == [FACT]
    repo.edit("src/cart.py", "= 50", "= 80")
    assert repo.verdicts() == ["stale"]


def test_bad_citations_from_another_program_are_never_served_and_leak_nothing(repo):
    private = "the private words"
    repo.write({".gitignore": ".env\n", ".env": f"{private}\n"})
    (repo.root.parent / "outside.txt").write_text(f"{private}\n")
    (repo.root / "escape.txt").symlink_to("../outside.txt")
    outside = str(repo.root.parent / "outside.txt")
    paths = [
        ".env",
        "../outside.txt",
        "escape.txt",
        outside,
        ".git/config",
        "gone.py",
        "a\0b",
        "-x",
    ]
    bare = [f"{path}:1" for path in paths] + ["src/cart.py:999", "no file at all"]
    stored = repo.lore.history(repo.lore.remember(FACT, citations=CITE).id)[0].fields
    anchors = ({}, stored["citations"][0]["anchor"])
    forged = [{"path": p, "start": 1, "end": 1, "anchor": a} for p in paths for a in anchors[:1]]
    repo.lore.forget(stored["id"])
    repo.edit("src/cart.py", "MAX_ITEMS = 50\n", "")
    forged += [{"path": p, "start": 1, "end": 1, "anchor": anchors[1]} for p in paths]
    for number, cited in enumerate(bare + forged):
        plain_nats.publish(repo, plain_nats.event(repo, fact=f"Fact {number}.", citations=[cited]))
    assert repo.facts(limit=100) == []
    report = repo.run("check", "--json", status=1).stdout
    assert private not in report
    assert repo.verdicts()[: len(bare)] == ["suspect"] * len(bare)
    assert len(repo.verdicts()) == len(bare + forged)


def test_a_secret_from_another_program_is_withheld_and_masked(repo):
    token = "gh" + "p_" + "Zr8Kq2Lm9Xv4Tb7Nc1Wd6Hy3Js5Pf0Ga2Ue8"
    plain_nats.publish(repo, plain_nats.event(repo, fact=f"Deploy with {token}"))
    recalled = repo.lore.recall("deploy")
    assert recalled.memories == []
    assert [m.fact for m in recalled.needs_review + repo.lore.list()] == [
        "Deploy with [secret]"
    ] * 2
