"""Code that moves is followed, and an identical line elsewhere is not taken for it."""

import random

import pytest

from lorebus.checkout.anchors import WorkTree, capture, locate, locate_all
from tests.checkout.anchors.sandbox import BILLING, Sandbox, place, told

REFUND = "def refund" + BILLING.partition("def refund")[2]
TWINS = """\
def upload(file):
    check_quota(file)
    timeout = 30
    send_to_bucket(file, timeout)


def download(name):
    check_access(name)
    timeout = 30
    read_from_bucket(name, timeout)
"""


@pytest.mark.parametrize("path", ["money.py", "shop/core/billing.py"])
def test_a_renamed_file_is_followed(box: Sandbox, path: str) -> None:
    citation = box.cite("billing.py:3")
    box.remove("billing.py")
    box.write(path, BILLING)
    assert told(box.locate(citation)) == ("moved", f"{path}:3", True)


@pytest.mark.parametrize(
    ("cited", "cut", "now"), [("12-14", REFUND, "2-4"), ("3", "RETRY_LIMIT = 3\n", "2")]
)
def test_code_cut_and_pasted_is_followed(box: Sandbox, cited: str, cut: str, now: str) -> None:
    citation = box.cite(f"billing.py:{cited}")
    box.edit("billing.py", cut, "")
    box.write("other.py", "import os\n" + cut)
    assert told(box.locate(citation)) == ("moved", f"other.py:{now}", True)
    assert locate(WorkTree(box.root), citation, search=False).status == "missing"


@pytest.mark.parametrize("path", ["README.md", "build/billing.py"])
def test_a_copy_in_prose_or_in_an_ignored_file_is_no_move(box: Sandbox, path: str) -> None:
    citation = box.cite("billing.py:12-14")
    box.write(".gitignore", "build/\n")
    box.write(path, BILLING)
    box.remove("billing.py")
    found = box.locate(citation)
    assert (found.status, found.sure, found.why) == ("missing", True, "file is gone")


def test_a_backup_does_not_keep_an_edited_line_alive(box: Sandbox) -> None:
    citation = box.cite("billing.py:3")
    box.write("billing_old.py", BILLING)
    box.edit("billing.py", "= 3", "= 5")
    assert told(box.locate(citation)) == ("changed", "billing.py:3", False)


def test_an_older_copy_in_another_file_is_not_the_cited_one(box: Sandbox) -> None:
    box.write("legacy.py", BILLING)
    citation = box.cite("billing.py:12-14")
    box.remove("billing.py")
    assert box.locate(citation).status == "missing"
    (box.root / "legacy.py").rename(box.root / "older.py")
    assert box.locate(citation).status == "missing"


def test_a_rename_is_followed_while_the_twin_stays(box: Sandbox) -> None:
    box.write("legacy.py", BILLING)
    citation = box.cite("billing.py:12-14")
    (box.root / "billing.py").rename(box.root / "money.py")
    assert told(box.locate(citation)) == ("moved", "money.py:12-14", True)


def test_a_twin_in_the_file_does_not_stand_in_for_an_edited_line(box: Sandbox) -> None:
    found = box.after("a.py:3", TWINS, TWINS.replace("30", "60", 1))
    assert told(found) == ("changed", "a.py:3", False)


def test_a_twin_that_slides_to_the_cited_line_is_not_the_cited_one(box: Sandbox) -> None:
    assert not box.after("a.py:3", TWINS, TWINS.partition("\n\n\n")[2]).holds


def test_twins_that_swap_places_are_told_apart(box: Sandbox) -> None:
    upload, download = TWINS.split("\n\n\n")
    found = box.after("a.py:3", TWINS, f"{download}\n\n{upload}\n")
    assert told(found) == ("moved", "a.py:9", True)


def test_a_new_twin_does_not_stand_in_either(box: Sandbox) -> None:
    found = box.after("a.py:3", TWINS.partition("\n\n\n")[0], TWINS.replace("30", "60", 1))
    assert told(found) == ("changed", "a.py:3", False)


def test_two_equal_new_homes_leave_it_unsure(box: Sandbox) -> None:
    citation = box.cite("billing.py:12-14")
    box.remove("billing.py")
    box.write("one.py", BILLING)
    box.write("two.py", BILLING)
    found = box.locate(citation)
    assert (found.holds, found.sure) == (False, False)


def test_two_citations_never_land_on_one_line(box: Sandbox) -> None:
    box.write("a.py", "import os\nAPI_LEVEL = 30\n")
    first = box.cite("a.py:2")
    box.remove("a.py")
    box.write("b.py", "import os\nAPI_LEVEL = 30\n")
    second = box.cite("b.py:2")
    found = locate_all(WorkTree(box.root), [first, second])
    assert [told(one) for one in found] == [
        ("missing", "a.py:2", False),
        ("intact", "b.py:2", True),
    ]


def test_twins_are_recorded_alike_once_the_index_takes_over(box: Sandbox) -> None:
    for number in range(30):
        box.write(f"m{number}.py", f"LIMIT_{number // 2} = 1\n")
    places = [place(f"m{number}.py:1") for number in range(30)]
    assert capture(WorkTree(box.root), places) == tuple(box.cite(str(one)) for one in places)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.stress
def test_among_many_twins_only_the_edited_one_fails(box: Sandbox, seed: int) -> None:
    rng = random.Random(seed)
    blocks = [
        f"def handle_{n}(job):\n    retries = 3\n    return step_{n}(job)\n" for n in range(40)
    ]
    box.write("jobs.py", "".join(blocks))
    citations = box.cite_all(*(f"jobs.py:{3 * n + 2}" for n in range(40)))
    order, edited = rng.sample(range(40), 30), set(rng.sample(range(40), 8))
    box.write(
        "jobs.py", "".join(blocks[n].replace("= 3", "= 4" if n in edited else "= 3") for n in order)
    )
    tree = WorkTree(box.root)
    found = {n: locate(tree, citation) for n, citation in enumerate(citations)}
    assert {n: one.place.start for n, one in found.items() if one.holds} == {
        n: 3 * at + 2 for at, n in enumerate(order) if n not in edited
    }


@pytest.mark.parametrize("text", [BILLING, "import os\n\nRETRY_LIMIT = 3\n"])
def test_an_edit_is_found_in_a_renamed_file(box: Sandbox, text: str) -> None:
    box.write("billing.py", text)
    citation = box.cite("billing.py:3")
    box.remove("billing.py")
    box.write("money.py", text.replace("= 3", "= 50"))
    found = box.locate(citation)
    assert (*told(found), found.text) == ("changed", "money.py:3", False, "RETRY_LIMIT = 50")


def test_a_file_that_was_alike_all_along_is_no_rename(box: Sandbox) -> None:
    box.write("staging.py", BILLING.replace("= 3", "= 50"))
    citation = box.cite("billing.py:3")
    box.remove("billing.py")
    assert box.locate(citation).status == "missing"
