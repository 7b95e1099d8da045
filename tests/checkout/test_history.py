"""Refs that are read from files, and answers that are kept, agree with git as it is now."""

import pytest

from lorebus.checkout import refs
from lorebus.checkout.history import History
from lorebus.checkout.worktrees import Checkout


def now(repo):
    return History(Checkout.around(repo.root), None)


@pytest.mark.parametrize("max_bytes", [refs.MAX_REF_FILE_BYTES, 0], ids=["files", "git"])
def test_the_default_branch_is_followed_through_packing_and_fetching(repo, monkeypatch, max_bytes):
    monkeypatch.setattr(refs, "MAX_REF_FILE_BYTES", max_bytes)
    first, second = repo.commit(), repo.commit()
    assert (now(repo).default_tip, now(repo).has_remote_refs) == (second, False)
    repo.git("update-ref", "refs/remotes/origin/trunk", first)
    repo.git("pack-refs", "--all")
    assert (now(repo).head, now(repo).default_tip) == (second, None)
    repo.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk")
    assert now(repo).default_tip == first
    repo.git("update-ref", "refs/remotes/origin/trunk", second)
    assert now(repo).default_tip == second


def test_a_linked_worktree_has_its_own_head(repo):
    base = repo.commit({"a.py": "A = 1\n"})
    linked = repo.worktree("feature")
    tip = linked.commit({"a.py": "A = 2\n"})
    assert (now(linked).head, now(linked).default_base, now(repo).head) == (tip, base, base)
    assert now(linked).is_committed(("a.py",))
    assert not now(linked).is_as_in(base, ("a.py",))


def test_refs_in_a_reftable_are_left_to_git(tmp_path):
    (tmp_path / "reftable").mkdir()
    assert refs.Refs(tmp_path).may_have("refs/remotes")
    with pytest.raises(refs.AskGit):
        refs.Refs(tmp_path).commit_of("refs/heads/main")


def test_each_edit_and_commit_is_seen(repo):
    repo.commit({"src/a.py": "A = 1\n"})
    assert now(repo).is_committed(("src/a.py", "src"))
    repo.write({"src/a.py": "A = 2\n"})
    assert not now(repo).is_committed(("src/a.py",))
    repo.commit()
    assert now(repo).is_committed(("src/a.py",))


def test_a_kept_fork_point_does_not_outlast_a_graft(repo):
    base = repo.commit()
    linked = repo.worktree("feature")
    tip, main = linked.commit(), repo.commit()
    assert now(linked).default_base == base
    repo.git("replace", "--graft", tip, main)
    assert now(linked).default_base == main
