"""The hashes of the short runs of words in a file, from which its sketch is taken."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from hashlib import sha256

from lorebus.base.lru import Lru
from lorebus.checkout.anchors.hashing import hash_pairs, hash_words
from lorebus.checkout.anchors.masking import is_name, is_program
from lorebus.checkout.anchors.reading import masked
from lorebus.checkout.anchors.source import Source

MAX_KEPT_BYTES = 4 * 2**20
# A run is two names, or else so many masks.
RUN_MASKS = 4

_by_content = Lru[Sequence[int]](MAX_KEPT_BYTES)


def pairs_of(source: Source, *, is_masked: bool) -> Sequence[int]:
    """In order, each once. Numbers are left out: a table of them is not rewritten by a bump."""
    key = sha256(source.text.encode(errors="replace")).digest(), is_masked and source.syntax
    pairs = _by_content.get(key)
    if pairs is None:
        hashes = _runs(source) if is_masked else hash_pairs(source.text)
        pairs = array("I", sorted(set(hashes)))
        _by_content.keep(key, pairs)
    return pairs


def count_among(pairs: Sequence[int], sketch: tuple[int, ...]) -> int:
    places = ((bisect_left(pairs, pair), pair) for pair in set(sketch))
    return sum(at < len(pairs) and pairs[at] == pair for at, pair in places)


def _runs(source: Source) -> Iterable[int]:
    masks = masked(source).sequence
    named = [is_program(source.syntax) or is_name(mask) for mask in masks]
    for at in range(len(masks) - 1):
        size = 2 if named[at] and named[at + 1] else RUN_MASKS
        if at + size <= len(masks):
            yield hash_words(masks[at : at + size])
