"""Finding cited lines by their digest alone, as a shallow clone must."""

import pytest

from lorebus.checkout.anchors import WorkTree
from lorebus.checkout.anchors.digests import digest_of, find_by_digest
from lorebus.domain.citation import Citation

CALL = "def pay(total):\n    charge(total, 'EUR')\n    log(total)\n"
TWINS = "def a():\n    wait = 30\n\ndef b():\n    wait = 30\n"


def digest(folder, text, line):
    (folder / "a.py").write_text(text)
    return digest_of(WorkTree(folder), Citation("a.py", line, line))


@pytest.mark.parametrize(
    ("before", "line", "after", "found"),
    [
        (CALL, 2, f"import os\n\n{CALL}", "a.py:4"),
        (CALL, 2, CALL.replace("total, 'EUR'", '\n  total,\n  "EUR",\n'), "a.py:2-5"),
        (CALL, 2, CALL.replace("EUR", "eur"), None),
        (CALL, 2, CALL.replace("total, 'EUR'", "'EUR', total"), None),
        (CALL, 2, CALL.replace("    charge", "    # charge"), None),
        (CALL, 2, CALL.replace("    charge", "    if False:\n        charge"), None),
        (CALL, 2, CALL.replace("'EUR')", "'EUR') or retry()"), None),
        ("MAX = 5\n", 1, "MAX = -5\n", None),
        ("MAX = 5\n", 1, "MAX = 5\nMAX = 6\n", None),
        (TWINS, 5, f"\n{TWINS}", "a.py:6"),
        (TWINS, 2, TWINS.replace("30", "60", 1), None),
        (TWINS, 2, TWINS.partition("\n\n")[2], None),
    ],
)
def test_lines_are_found_after_a_move_or_a_new_layout_only(tmp_path, before, line, after, found):
    text = digest(tmp_path, before, line)
    (tmp_path / "a.py").write_text(after)
    place = find_by_digest(WorkTree(tmp_path), Citation("a.py", line, line), text)
    assert (place and str(place)) == found


def test_a_digest_gives_away_neither_a_short_secret_nor_another_line(tmp_path):
    guesses = [f"hunter{number}!x" for number in range(200)]
    cited = {digest(tmp_path, f'password = "{each}"\n', 1) for each in guesses}
    beside = {digest(tmp_path, f'pin = "{each}"\nMAX = 5\n', 2) for each in guesses}
    assert (len(cited), len(beside)) == (16, 1)


def test_a_committed_digest_keeps_its_meaning(tmp_path):
    assert digest(tmp_path, "MAX_ITEMS = 50\n", 1) == "2-c92bc4e7bb94"
