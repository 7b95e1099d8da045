"""The budget for searches of the whole tree, and what is remembered of them."""

from pathlib import Path

import pytest

from lorebus.base.lru import Lru
from lorebus.checkout.anchors import Located, WorkTree, lines, locate, notes, working_tree
from lorebus.domain.citation import Citation
from tests.checkout.anchors.sandbox import BILLING, Sandbox, told

AMPLE_SECONDS = 60.0


@pytest.fixture
def large(box: Sandbox, monkeypatch: pytest.MonkeyPatch) -> Sandbox:
    monkeypatch.setattr(working_tree, "LARGE_TREE_FILES", 1)
    box.write("far/away/notes.py", "pass\n")
    box.commit()
    return box


def noted(box: Sandbox) -> Path:
    return box.root.parent / "memo"


def recall(box: Sandbox, citation: Citation, seconds: float | None = AMPLE_SECONDS) -> Located:
    return locate(WorkTree(box.root, search_seconds=seconds, memo=noted(box)), citation)


def test_without_time_a_move_is_withheld_but_an_edit_is_still_judged(box: Sandbox) -> None:
    citation = box.cite("billing.py:3")
    box.edit("billing.py", "= 3", "= 5")
    assert recall(box, citation, 0).sure
    box.remove("billing.py")
    box.write("money.py", BILLING)
    found = recall(box, citation, 0)
    assert (found.holds, found.sure, found.why) == (False, False, "search ran out of time")


def test_a_full_search_leaves_a_hint_that_is_checked_again(box: Sandbox) -> None:
    citation = box.cite("billing.py:3")
    (box.root / "billing.py").rename(box.root / "money.py")
    recall(box, citation, None)
    assert told(recall(box, citation, 0)) == ("moved", "money.py:3", True)
    box.edit("money.py", "= 3", "= 5")
    assert not recall(box, citation, 0).holds


@pytest.mark.parametrize("cited", ["billing.py:3", "billing.py"])
def test_a_hint_also_serves_code_that_has_a_twin(box: Sandbox, cited: str) -> None:
    box.write("legacy.py", BILLING)
    citation = box.cite(cited)
    (box.root / "billing.py").rename(box.root / "money.py")
    recall(box, citation, None)
    assert recall(box, citation, 0).place.path == "money.py"


def test_an_ambiguous_find_leaves_no_hint(box: Sandbox) -> None:
    citation = box.cite("billing.py:3")
    (box.root / "billing.py").rename(box.root / "one.py")
    box.write("two.py", BILLING)
    assert [recall(box, citation).holds for _ in range(2)] == [False, False]


@pytest.mark.parametrize("step", ["untracked", "staged", "committed"])
def test_a_large_tree_is_not_listed_to_find_an_ordinary_move(large: Sandbox, step: str) -> None:
    citation = large.cite("billing.py:3")
    (large.root / "billing.py").rename(large.root / "far/money.py")
    if step != "untracked":
        large.commit() if step == "committed" else large.git("add", "--all")
    tree = WorkTree(large.root, search_seconds=AMPLE_SECONDS)
    assert told(locate(tree, citation)) == ("moved", "far/money.py:3", True)
    assert "paths" not in vars(tree)


def test_code_pasted_among_strangers_is_found_without_a_listing(large: Sandbox) -> None:
    citation = large.cite("billing.py:3")
    large.edit("billing.py", "RETRY_LIMIT = 3\n", "")
    large.write("far/away/notes.py", "pass\nRETRY_LIMIT = 3\n")
    tree = WorkTree(large.root, search_seconds=AMPLE_SECONDS)
    assert told(locate(tree, citation)) == ("moved", "far/away/notes.py:2", True)
    assert "paths" not in vars(tree)


def missed(box: Sandbox) -> Citation:
    """A citation that was searched for in vain, just before its code turned up far away."""
    citation = box.cite("billing.py:3")
    box.remove("billing.py")
    assert recall(box, citation).status == "missing"
    box.write("far/away/notes.py", BILLING)
    return citation


def test_a_miss_is_not_remembered_where_searching_is_cheap(box: Sandbox) -> None:
    assert recall(box, missed(box)).status == "moved"


def test_a_miss_is_remembered_in_a_large_tree_for_budgeted_searches(large: Sandbox) -> None:
    citation = missed(large)
    assert recall(large, citation).status == "missing"
    assert recall(large, citation, None).status == "moved"


def test_a_miss_lapses_when_the_index_changes(large: Sandbox) -> None:
    citation = missed(large)
    large.git("add", "--all")
    assert recall(large, citation).status == "moved"


def test_a_miss_lapses_with_time(large: Sandbox, monkeypatch: pytest.MonkeyPatch) -> None:
    citation = missed(large)
    monkeypatch.setattr(notes, "MISS_LAPSES_SECONDS", 0)
    assert recall(large, citation).status == "moved"


def test_a_miss_never_hides_code_that_came_back(large: Sandbox) -> None:
    citation = missed(large)
    large.write("billing.py", "\n" + BILLING)
    assert told(recall(large, citation)) == ("moved", "billing.py:4", True)


def test_a_damaged_or_unwritable_memo_is_harmless(large: Sandbox) -> None:
    citation = missed(large)
    for note in noted(large).iterdir():
        note.write_bytes(b'{"found_at": \xff')
    assert recall(large, citation).status == "moved"
    blocked = WorkTree(large.root, search_seconds=AMPLE_SECONDS, memo=large.root / ".git/HEAD/memo")
    assert locate(blocked, citation).status == "moved"


def test_code_is_not_surely_gone_when_git_cannot_list_the_files(box):
    citation = box.cite("billing.py:8")
    (box.root / "billing.py").rename(box.root / "invoices.py")
    (box.root / ".git/index").write_bytes(b"damaged")
    found = box.locate(citation)
    assert (found.holds, found.sure, found.why) == (False, False, "git could not list the files")


def test_a_file_that_was_found_intact_is_not_examined_by_the_next_process(
    box, tmp_path, monkeypatch
):
    def locate_anew():
        monkeypatch.setattr(lines, "_outcomes", Lru(2**20))
        monkeypatch.setattr(notes, "_intact", Lru(2**20))
        tree = WorkTree(box.root, memo=tmp_path / "memo")
        return locate(tree, citation).holds, bool(tree._sources)

    citation = box.cite("billing.py:3")
    assert [locate_anew(), locate_anew()] == [(True, True), (True, False)]
    box.edit("billing.py", "= 3", "= 4")
    assert [locate_anew(), locate_anew()] == [(False, True), (False, True)]
