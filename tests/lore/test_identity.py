import pytest

from lorebus import Refused, Unavailable
from tests.support.repos import CART, CITE, FACT, Repo


@pytest.fixture
def unnamed(tmp_path, shared_home):
    repo = Repo.create(tmp_path / "unnamed", shared_home, remote=False)
    repo.commit({"src/cart.py": CART})
    yield repo
    repo.close()


def test_the_name_is_the_argument_else_the_setting_else_the_remote(repo):
    repo.git("remote", "set-url", "origin", "git@github.com:Acme/web-ui.js.git")
    assert repo.open().repo == "github.com/acme/web-ui.js"
    repo.git("config", "lorebus.repo", "acme/configured")
    assert (repo.open().repo, repo.open(repo="given").repo) == ("acme/configured", "given")
    assert repo.open(repo="https://ci:word@github.com/acme/shop.git").repo == "github.com/acme/shop"


def test_a_shorthand_is_expanded_but_a_mirror_renames_nothing(repo):
    repo.git("config", "url.https://example.com/.insteadOf", "ex:")
    repo.git("remote", "set-url", "origin", "ex:acme/shop")
    assert repo.open().repo == "example.com/acme/shop"
    repo.git("config", "url.https://mirror.example.com/.insteadOf", "https://example.com/")
    repo.git("remote", "set-url", "origin", "https://example.com/acme/shop")
    assert repo.open().repo == "example.com/acme/shop"


def test_subfolders_and_worktrees_share_a_repository_without_a_remote(unnamed):
    unnamed.at(unnamed.root / "src").lore.remember(FACT, citations="cart.py:3")
    (memory,) = unnamed.worktree("feat").lore.recall().memories
    assert memory.citations[0].path == "src/cart.py"


def test_repositories_never_share_memories(repo, unnamed, tmp_path):
    unnamed.lore.remember(FACT)
    another = unnamed.at(Repo.create(tmp_path / "b/unnamed", repo.home, remote=False).root)
    assert (repo.facts(), another.facts(), unnamed.facts()) == ([], [], [FACT])


def test_a_repository_without_a_commit_works(repo, tmp_path):
    new = repo.at(Repo.create(tmp_path / "new", repo.home).root)
    new.write({"src/cart.py": CART})
    new.lore.remember(FACT, citations=CITE)
    assert new.verdicts() == ["valid"]
    new.edit("src/cart.py", "= 50", "= 80")
    assert new.verdicts() == ["stale"]


def test_memories_follow_a_repository_to_its_first_remote_only(unnamed, tmp_path):
    unnamed.lore.remember(FACT, citations=CITE)
    before = unnamed.lore.list()
    unnamed.git("remote", "add", "origin", f"https://example.com/{tmp_path.name}/first")
    assert unnamed.open(repo=f"{tmp_path.name}/given").list() == []
    assert unnamed.open().list() == before
    assert unnamed.open().status().former_name is None
    unnamed.git("remote", "set-url", "origin", f"https://example.com/{tmp_path.name}/second")
    assert unnamed.open().list() == []


def test_after_a_rename_status_suggests_a_move(repo):
    repo.lore.remember(FACT, citations=CITE)
    old = repo.lore.repo
    repo.git("remote", "set-url", "origin", f"https://{old}-renamed")
    assert f"lorebus move {old}" in repo.run("status").stdout
    renamed = repo.open()
    assert [renamed.list(), renamed.move(old), renamed.move(old)] == [[], 1, 1]
    assert [memory.fact for memory in renamed.list(all=True)] == [FACT]
    assert renamed.status().former_name is None


def test_a_folder_that_is_no_repository_can_only_read_a_named_log(repo):
    repo.lore.remember(FACT)
    outside = repo.at(repo.root.parent)
    with pytest.raises(Unavailable, match="is not in a git repository"):
        outside.lore.recall()
    assert [memory.fact for memory in outside.open(repo=repo.lore.repo).list()] == [FACT]


@pytest.mark.parametrize("name", ["", " ", "a\nb", "x" * 2000])
def test_a_name_must_be_printable(repo, name):
    with pytest.raises(Refused, match="printable"):
        repo.open(repo=name)


def test_nothing_is_moved_into_or_out_of_the_users_own_memories(repo):
    for lore, old_name in ((repo.lore, "@user"), (repo.open(repo="@user"), repo.lore.repo)):
        with pytest.raises(Refused, match="your own memories"):
            lore.move(old_name)
