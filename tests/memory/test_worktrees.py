"""A path into another worktree means that worktree's file, under the name that everyone has."""

import pytest

from lorebus import Draft, Refused
from tests.support.repos import CITE, FACT

RAISED = FACT.replace("50", "80")


def raised_in(repo, folder):
    repo.git("worktree", "add", "-b", "raise", folder)
    there = repo.at((repo.root / folder).resolve())
    there.edit("src/cart.py", "= 50", "= 80")
    return there


@pytest.mark.parametrize("folder", [".claude/worktrees/w", "../my other tree"])
def test_it_is_captured_and_verified_there(repo, folder):
    there = raised_in(repo, folder)
    said = 'User input: "yes, eighty"'
    stored = repo.lore.remember(RAISED, citations=[f"{folder}/{CITE}", said])
    (memory,) = there.lore.check()
    assert (stored.warning, memory.verdict, memory.notes) == (None, "valid", (said,))
    assert ([each.path for each in memory.citations], repo.facts()) == (["src/cart.py"], [])
    assert repo.facts(paths=[f"{folder}/src/cart.py"]) == [RAISED]
    there.edit("src/cart.py", "= 80", "= 90")
    repo.lore.correct(stored.id, FACT.replace("50", "90"), citations=f"{there.root}/{CITE}")
    there.edit("src/cart.py", "S = 90", "S: int = 90")
    repo.lore.confirm(stored.id, citations=f"{there.root}/{CITE}")
    assert there.facts() == [FACT.replace("50", "90")]
    assert repo.lore.review().files == 0


def test_what_cannot_be_placed_in_one_worktree_is_refused(repo):
    there, clone = raised_in(repo, "w"), repo.clone("clone")
    for citations, words in (
        ([CITE, f"w/{CITE}"], "different worktrees"),
        ("w/", "a whole worktree"),
        ("w/src/gone.py:1", "^src/gone.py:1 does not exist"),
        ("w/.git", "into .git"),
        (f"{clone.root}/{CITE}", "outside the repository"),
    ):
        with pytest.raises(Refused, match=words):
            repo.lore.remember(FACT, citations=citations)
    (row,) = repo.lore.remember_each([Draft(RAISED, citations=f"w/{CITE}")])
    assert f"another worktree, at {there.root}.\nRun this there" in row.error


def test_a_submodule_stays_a_folder(repo):
    library = repo.clone("library")
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", str(library.root), "lib")
    repo.lore.remember(FACT, citations=f"lib/{CITE}")
    assert [(m.verdict, m.citations[0].path) for m in repo.lore.check()] == [
        ("valid", "lib/src/cart.py")
    ]
