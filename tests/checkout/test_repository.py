import secrets
from datetime import UTC, datetime

import pytest

from lorebus import Refused, Unavailable
from lorebus.base.home import Home
from lorebus.checkout.git_dir import KEPT_NAME
from lorebus.checkout.repository import identify
from lorebus.checkout.worktrees import Checkout
from lorebus.log.address import BusAddress
from lorebus.log.membership import MemberFolder, Membership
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


def test_memories_follow_a_repository_to_its_first_remote(unnamed, tmp_path):
    unnamed.lore.remember(FACT, citations=CITE)
    unnamed.lore.working.save_task("decimals", plan="Move prices to Decimal.")
    before = unnamed.lore.list()
    unnamed.git("remote", "add", "origin", f"https://example.com/{tmp_path.name}/first")
    assert unnamed.open(repo=f"{tmp_path.name}/given").list() == []
    assert unnamed.open().list() == before
    assert unnamed.open().working.task_names() == ["decimals"]
    assert unnamed.open().status().former_name is None
    assert unnamed.ask("status")["repo"].endswith("/first")
    unnamed.git("remote", "set-url", "origin", f"https://example.com/{tmp_path.name}/second")
    assert unnamed.open().list() == before


def fork(repo):
    """As `gh repo fork` does."""
    name = f"example.com/{secrets.token_hex(6)}/fork"
    repo.git("remote", "rename", "origin", "upstream")
    repo.git("remote", "add", "origin", f"https://{name}")
    return name


def test_memories_stay_whatever_becomes_of_the_remotes(repo):
    repo.lore.remember(FACT, citations=CITE)
    fork(repo)
    assert (repo.open().repo, identify(Checkout.around(repo.root)).remote) == (
        repo.lore.repo,
        "upstream",
    )
    for change in ("rename upstream a", "set-url a https://example.com/b", "rm a", "rm origin"):
        repo.git("remote", *change.split())
        assert [memory.fact for memory in repo.open().list()] == [FACT]
    repo.git("config", "lorebus.repo", "acme/configured")
    assert repo.open().repo == "acme/configured"


def test_a_configured_name_is_not_kept(repo):
    name = repo.lore.repo
    repo.git("config", "lorebus.repo", f"{name}-configured")
    repo.open().remember(FACT)
    repo.git("config", "--unset", "lorebus.repo")
    assert repo.ask("status")["repo"] == name


@pytest.mark.parametrize("has_written_since", [False, True])
def test_one_that_kept_no_name_takes_the_latest_that_has_memories(repo, has_written_since):
    repo.lore.remember(FACT)
    (repo.root / ".git" / KEPT_NAME).unlink()
    new = f"{repo.lore.repo}-renamed"
    repo.git("remote", "set-url", "origin", f"https://{new}")
    renamed = repo.open(repo=new)
    renamed.remember("Prices are in cents.") if has_written_since else renamed.recall()
    assert repo.ask("status")["repo"] == (new if has_written_since else repo.lore.repo)


def test_a_fork_stays_in_the_team_of_its_upstream_but_a_fresh_clone_has_its_own_name(repo):
    checkout, home = Checkout.around(repo.root), Home(repo.root.parent / "member")
    name, forked = repo.lore.repo, fork(repo)
    assert identify(checkout, home=home).name == forked
    address = BusAddress(url="nats://127.0.0.1:1", principal="pat", credentials="login.json")
    membership = Membership(repo=name, address=address, joined_at=datetime.now(UTC))
    MemberFolder(home, name).take(membership, {}, may_write=True)
    assert identify(checkout, home=home).name == name


def test_a_move_from_the_kept_name_takes_the_remotes(repo):
    repo.lore.remember(FACT, citations=CITE)
    old = repo.lore.repo
    repo.git("remote", "set-url", "origin", f"https://{old}-renamed")
    assert f"Copied 1 event to {old}-renamed." in repo.run("move", old).stdout
    renamed = repo.open()
    assert (renamed.repo, [each.fact for each in renamed.list()]) == (f"{old}-renamed", [FACT])


def test_after_a_rename_status_suggests_a_move(repo):
    repo.lore.remember(FACT, citations=CITE)
    old = repo.lore.repo
    repo.git("config", "lorebus.repo", f"{old}-renamed")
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


def test_each_repository_writes_under_the_name_that_git_has_there_now(lone_repo, tmp_path):
    other = Repo.create(tmp_path / "other", lone_repo.home, remote=False)
    for repo, name, fact in [
        (lone_repo, "Zoë Test", FACT),
        (other, "At Work", FACT),
        (lone_repo, "Zoe Other", "Deploys are on Fridays."),
    ]:
        repo.git("config", "user.name", name)
        repo.run("remember", fact)
    lone_repo.run("remember", "Answer briefly.", "--scope", "user")
    lone_repo.run("recall", "cart", "--session", "s1")  # The node publishes this use.
    authors = [each.author for each in lone_repo.lore.log()]
    assert authors == ["zoe-test", "zoe-other", "zoe-other"]
    assert lone_repo.lore.status().bus.principal == "zoe-other"
    assert [each.author for each in lone_repo.lore.list(scope="user")] == ["zoe-other"]

    other.git("remote", "add", "origin", "https://example.com/acme/other")
    assert [each["author"] for each in other.ask("list", "--scope=repo")["memories"]] == ["at-work"]
