"""Anchors that a release stored still verify, and today's hashes change only on purpose."""

import msgspec
import pytest

from lorebus.domain.citation import Citation
from tests.contract.anchors import FILES, PLACES, SYNCED, captured, checkout
from tests.contract.snapshots import assert_current, released

STORED = [msgspec.json.decode(line, type=Citation) for line in released("anchors.jsonl")]
OF_LINES = [each for each in STORED if each.start]


@pytest.fixture
def sandbox(tmp_path):
    return checkout(tmp_path)


def test_todays_anchors_are_as_saved(tmp_path):
    assert_current("anchors.jsonl", captured(tmp_path))


def test_stored_anchors_are_intact_in_the_same_files(sandbox):
    assert {sandbox.locate(each).status for each in STORED} == {"intact"}


def test_stored_anchors_follow_their_lines(sandbox):
    """The files' checksums differ now, so the other hashes have to match."""
    for path, text in FILES.items():
        sandbox.write(path, f"\n\n{text}".encode())
    assert [str(each) for each in STORED if not sandbox.locate(each).holds] == []
    assert [sandbox.locate(each).place.start - each.start for each in OF_LINES] == [2] * len(
        OF_LINES
    )


def test_stored_anchors_follow_a_renamed_and_reformatted_file(sandbox):
    text = FILES["src/billing.py"].replace("    ", "  ").replace('"half even"', "'half even'")
    sandbox.write("lib/invoices.py", text.encode())
    sandbox.remove("src/billing.py")
    found = [sandbox.locate(each) for each in STORED if each.path == "src/billing.py"]
    assert {(each.place.path, each.holds) for each in found} == {("lib/invoices.py", True)}


def test_stored_anchors_notice_a_change(sandbox):
    for each in STORED:
        if change := PLACES.get(str(each)):
            sandbox.edit(*change)
            assert not sandbox.locate(each).holds, str(each)
            sandbox.write(each.path, FILES[each.path].encode())


def test_stored_anchors_of_a_sync_rule_read_the_new_value(sandbox):
    for path in ("web/client.ts", "deploy/values.yaml"):
        sandbox.edit(path, "2.14.0", "2.15.0")
    assert {sandbox.locate(each).value for each in STORED if str(each) in SYNCED} == {"2.15.0"}
