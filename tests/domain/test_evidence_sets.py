import msgspec
import pytest

from lorebus.domain.anchor import Anchor, Context, Origin, Shape
from lorebus.domain.citation import Citation
from lorebus.domain.evidence_sets import with_evidence
from lorebus.domain.state import EvidenceSet


def cited(line, **changes):
    parts = {
        "text": "MAX_ITEMS = 50",
        "shape": Shape(word_count=2, left=(1_000, 2_000)),
        "context": Context(before=(3_000, 4_000)),
        "origin": Origin(words="cart total", sketch=(5_000, 6_000)),
    }
    return Citation("src/cart.py", line, line, Anchor(**parts | changes))


def from_the_log(name, *citations):
    data = msgspec.json.encode(EvidenceSet(id=name, citations=citations))
    return msgspec.json.decode(data, type=EvidenceSet)


def test_what_stayed_the_same_when_code_moved_is_held_once():
    moved = cited(9, checksum=7, origin=Origin(words="cart total", sketch=(5_000, 7_000)))
    sets = with_evidence((from_the_log("a", cited(3)),), (from_the_log("b", moved),))
    old, new = (each.citations[0].anchor for each in sets)
    assert new == moved.anchor
    assert new.text is old.text
    assert new.shape is old.shape
    assert new.context is old.context
    assert new.origin.words is old.origin.words


@pytest.mark.parametrize(
    "citations",
    [
        [cited(9), cited(12)],
        [cited(9), cited(12), cited(15, shape=None)],
        [cited(9, context=Context(before=(3_000,)))],
        [cited(9, context=Context(before=(3_000, 4_000, 5_000)))],
        [Citation("src/cart.py")],
    ],
)
def test_sharing_changes_no_value(citations):
    one, other = from_the_log("a", cited(3), cited(6)), from_the_log("b", *citations)
    assert with_evidence((one,), (other,)) == (one, other)
    assert with_evidence((other,), (one,)) == (other, one)
