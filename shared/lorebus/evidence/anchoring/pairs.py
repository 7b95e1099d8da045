"""The hashes of each two words in a row of a file, from which its sketch is taken."""

from array import array
from bisect import bisect_left
from collections.abc import Sequence
from hashlib import sha256

from lorebus.evidence.anchoring.hashing import hash_pairs
from lorebus.evidence.kept import Kept

MAX_KEPT_BYTES = 2**20

_by_content = Kept[Sequence[int]](MAX_KEPT_BYTES)


def pairs_of(text: str) -> Sequence[int]:
    """In order, each once. Numbers are left out: a table of them is not rewritten by a bump."""
    key = sha256(text.encode(errors="replace")).digest()
    pairs = _by_content.get(key)
    if pairs is None:
        pairs = array("I", sorted(set(hash_pairs(text))))
        _by_content.keep(key, pairs)
    return pairs


def count_among(pairs: Sequence[int], sketch: tuple[int, ...]) -> int:
    places = ((bisect_left(pairs, pair), pair) for pair in set(sketch))
    return sum(at < len(pairs) and pairs[at] == pair for at, pair in places)
