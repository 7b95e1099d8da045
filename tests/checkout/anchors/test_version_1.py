"""Anchors as 6473607 stored them, whole and trimmed. It wrote `version_1.json`."""

from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from lorebus.domain.anchor import Context, Origin, uncited_words, without_uncited
from lorebus.domain.citation import Citation
from tests.checkout.anchors.sandbox import BILLING, told

STORED = msgspec.json.decode(Path(__file__).with_name("version_1.json").read_bytes())
WHOLE = msgspec.convert(STORED["citations"], dict[str, Citation])
TRIMMED = {at: replace(each, anchor=without_uncited(each.anchor)) for at, each in WHOLE.items()}
NOTIFY = "    ledger.append(order.reversed())\n"

both = pytest.mark.parametrize("cited", [WHOLE, TRIMMED], ids=["whole", "trimmed"])


@pytest.fixture(autouse=True)
def _files(box):
    for path, text in STORED["files"].items():
        box.write(path, text)


@both
def test_they_hold_and_follow_their_lines(box, cited):
    for at in set(cited) - {"db.py:1"}:
        assert told(box.locate(cited[at])) == ("intact", at, True)
    box.remove("billing.py")
    box.write("money.py", f"import os\n{BILLING}")
    assert told(box.locate(cited["billing.py:3"])) == ("moved", "money.py:4", True)
    box.write("billing.py", f"import os\n{BILLING}")
    assert told(box.locate(cited["billing.py:13"])) == ("moved", "billing.py:14", True)


@both
@pytest.mark.parametrize(
    ("at", "text"),
    [
        ("billing.py:3", BILLING.replace("= 3", "= 4")),
        ("billing.py:3", BILLING.replace("= 3", "= 3 + extra")),
        ("billing.py:3", BILLING.replace("RETRY", "# RETRY")),
        ("billing.py:3", f"{BILLING}RETRY_LIMIT = 9\n"),
        ("billing.py:3", ""),
        ("billing.py:13", BILLING.replace(NOTIFY, "") + f"\n\ndef cancel(order):\n{NOTIFY}"),
        ("billing.py", ""),
        (".nvmrc", "20\n"),
    ],
)
def test_they_fail_where_they_should(box, cited, at, text):
    box.write(cited[at].path, text)
    assert not box.locate(cited[at]).holds


def test_a_whole_one_still_knows_its_file_under_another_name(box):
    box.remove("billing.py")
    box.write("money.py", BILLING.replace("= 3", "= 4"))
    assert told(box.locate(WHOLE["billing.py"])) == ("moved", "money.py", True)
    assert told(box.locate(WHOLE["billing.py:3"])) == ("changed", "money.py:3", False)


def test_a_trimmed_one_has_nothing_of_other_lines():
    assert "swordfish" in uncited_words(WHOLE[".env.local:1"].anchor)
    for anchor in (each.anchor for each in TRIMMED.values()):
        assert (anchor.context, anchor.origin, anchor.sketch) == (Context(), Origin(), ())
        assert (anchor.size, anchor.checksum, uncited_words(anchor)) == (0, 1, ())
        assert not (anchor.shape and (anchor.shape.left or anchor.shape.right))
        assert without_uncited(anchor) == anchor


def test_a_trimmed_one_of_a_line_with_a_secret_has_no_hash_and_is_withheld(box):
    citation = TRIMMED["db.py:1"]
    found = box.locate(citation)
    assert (citation.anchor.shape, citation.anchor.line_hashes) == (None, ())
    assert (found.holds, found.sure, box.locate(WHOLE["db.py:1"]).holds) == (False, False, True)
