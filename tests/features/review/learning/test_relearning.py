"""Learnt rules follow the default branch, and the log holds each of them once."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from lorebus import Unavailable
from lorebus.features.review.learning import patches, value_rules
from tests.features.review.learning.test_learn import API, CLIENT, SERVER, bump, cited, filled
from tests.support.repos import eventually

TWO = {"client.py": CLIENT, "server.go": SERVER}
MORE = API | {"app.toml": 'api = "{}"\n'}


def errors(repo):
    return [each.path for each in repo.lore.review().findings if each.level == "error"]


def test_a_habit_that_begins_late_is_learnt_by_itself_until_that_is_stopped(repo):
    assert repo.ask("init", "--client", "claude", "--yes")["learnt"] == []
    bump(repo, TWO)
    (rule,) = eventually(repo.lore.list)
    assert (rule.agent, cited([rule])) == ("review", [["client.py:1", "server.go:3"]])
    # A review waits for what there is to learn. Neither a branch nor an edit teaches anything.
    bump(repo, API, ["2.0.0", "2.1.0"])
    repo.git("switch", "--create", "topic"), bump(repo, MORE, ["2.1.0", "2.2.0"])
    repo.write(filled(TWO, "3.0.0"))
    assert errors(repo) == ["docs/api.md"]
    assert [(each.id, len(each.citations)) for each in repo.lore.list()] == [(rule.id, 3)]
    repo.run("learn", "--stop")
    repo.git("checkout", "."), repo.git("switch", "main"), repo.git("merge", "topic")
    assert (errors(repo), [each.revision for each in repo.lore.list()]) == ([], [2])


def test_nothing_is_learnt_unasked(repo):
    bump(repo, API)
    assert (errors(repo), repo.lore.list()) == ([], [])


def test_git_is_asked_only_for_the_new_commits(repo, tmp_path, monkeypatch):
    bump(repo, API)
    patches.edits_up_to(repo.root, "HEAD", tmp_path / "kept")
    repo.git("mv", "client.py", "api.py")
    new, asked, read = repo.commit(), [], patches._read
    monkeypatch.setattr(patches, "_read", lambda *args: asked.append(args[1]) or read(*args))
    edits = patches.edits_up_to(repo.root, "HEAD", tmp_path / "kept")
    assert asked == [[new]]
    assert edits == patches.edits_up_to(repo.root, "HEAD", tmp_path / "fresh")
    assert {each.path for each in edits[1]} == {"api.py", "server.go", "docs/api.md"}


def test_two_that_learn_at_once_store_a_rule_once_and_correct_it_once(repo):
    for files, revision in ((TWO, 1), (API, 2)):
        bump(repo, files)
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda lore: lore.learn_from_history(), [repo.open(), repo.open()]))
        assert [each.revision for each in repo.lore.list(all=True)] == [revision]
    assert repo.lore.conflicts() == []


def test_one_who_is_behind_does_not_take_a_rule_back(repo):
    bump(repo, TWO)
    earlier = repo.git("rev-parse", "HEAD")
    bump(repo, API, ["2.0.0", "2.1.0"])
    repo.lore.learn_from_history(at="HEAD")
    assert repo.lore.learn_from_history(at=earlier) == []


def test_a_rule_that_was_learnt_twice_becomes_one(repo, tmp_path):
    bump(repo, TWO)
    other = repo.open(repo=f"{repo.lore.repo}-other")
    other.learn_from_history()
    bump(repo, API, ["2.0.0", "2.1.0"])
    (rule,) = repo.lore.learn_from_history()
    (tmp_path / "other.jsonl").write_bytes(other.export())
    list(repo.lore.import_files([tmp_path / "other.jsonl"]))
    assert repo.statuses() == ["active", "active"]
    repo.lore.learn_from_history()
    assert [each.id for each in repo.lore.list()] == [rule.id]
    repo.write(filled({"client.py": CLIENT}, "3.0.0"))
    assert errors(repo) == ["docs/api.md", "server.go"]


@pytest.mark.parametrize("is_forgotten", [False, True])
def test_members_who_each_learnt_a_rule_share_it_once(members, server, is_forgotten):
    ann, bob = members.add("ann"), members.add("bob")
    bump(ann, TWO), bump(bob, API)
    (rule,), _ = ann.lore.learn_from_history(), bob.lore.learn_from_history()
    assert ann.lore.join_team(server.url, share=True).shared == 1
    if is_forgotten:
        ann.lore.forget(rule.id)
    assert bob.lore.join_team(server.url, share=True).shared == 0
    bob.lore.learn_from_history()
    kept = [] if is_forgotten else [(rule.id, 3)]
    assert [(each.id, len(each.citations)) for each in bob.lore.list()] == kept


def test_an_erased_rule_is_not_learnt_again(repo):
    bump(repo, API)
    repo.lore.forget(repo.lore.learn_from_history()[0].id, erase=True)
    assert (repo.lore.learn_from_history(), repo.lore.list(all=True)) == ([], [])


def test_a_rule_has_all_of_its_places_and_names_whose_version_it_is(repo, monkeypatch):
    crates = {
        f"crates/c{n:02}/Cargo.toml": f'[package]\nname = "shop-c{n:02}"\nversion = "{{}}"\n'
        for n in range(67)
    }
    bump(repo, crates)
    with monkeypatch.context() as patch:
        patch.setattr(value_rules, "MAX_LEARNT_PLACES", 60)
        assert "Of their 67, only 60 are" in repo.lore.learn_from_history(dry_run=True)[0].reason
    (rule,) = repo.lore.learn_from_history()
    assert rule.fact.startswith("The version for `shop-c00`, `shop-c01` and others must match")
    left, _ = crates.popitem()
    repo.write(filled(crates, "2.1.0"))
    assert errors(repo) == [left]


@pytest.mark.parametrize(
    ("text", "thing"),
    [
        ('{\n  "name": "shop",\n  "version": "{}"\n}\n', "shop"),
        ("- uses: acme/setup@v1\n  with:\n    version: {}\n", "acme/setup"),
        ('[dependencies]\nserde = { version = "{}" }\n', "serde"),
        ('[tool.lint]\nversion = "{}"\n', "tool.lint"),
    ],
)
def test_a_bare_version_is_named_by_its_owner(repo, text, thing):
    bump(repo, {"a.txt": text, "b.txt": text}, ["1.0.0", "1.1.0", "1.2.0"])
    assert repo.lore.learn_from_history(dry_run=True)[0].subject == f"version for {thing}"


def test_a_blobless_clone_is_told_the_command_that_makes_it_work(repo):
    bump(repo, API), repo.git("config", "uploadpack.allowFilter", "true")
    clone = repo.clone("blobless", "--filter=blob:none")
    for attempt in (lambda: clone.lore.review(base="HEAD~2"), clone.lore.learn_from_history):
        with pytest.raises(Unavailable, match="`git fetch --refetch --no-filter origin`"):
            attempt()
    clone.git("fetch", "--refetch", "--no-filter", "origin")
    assert (clone.lore.review(base="HEAD~2").files, len(clone.lore.learn_from_history())) == (3, 1)
