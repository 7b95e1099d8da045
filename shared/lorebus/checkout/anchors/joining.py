"""Tell lines that a formatter joined to the cited ones from an edit that added to them.

What now runs on from a match must be what followed it, or `x = a` would be found in `x = a + b`.
A side is recorded as a hash of its nearest masks, and in a program also token by token.
"""

from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from lorebus.checkout.anchors.hashing import hash_words, short_hash, words_of
from lorebus.checkout.anchors.masking import is_program
from lorebus.checkout.anchors.reading import masked
from lorebus.checkout.anchors.source import Layer, Source
from lorebus.checkout.anchors.tokens import QUOTED, Token
from lorebus.domain.anchor import Shape

NEIGHBOUR_TOKENS = 4
# A mask of free text has two bits, so it takes several to be sure of it.
NEIGHBOUR_MASKS = 8

_BRACKETS = frozenset("{}[],")

Side = tuple[int, ...]


def masked_neighbours(
    source: Source, layer: Layer, words: range, tokens: list[Token], first: int, end: int
) -> tuple[Side, Side]:
    """The left and the right of `tokens[first:end]`, which has the `words`."""
    before, after = masked(source).beside(layer, words)
    left, right = _hash_of_run(before), _hash_of_run(after)
    if not is_program(layer.syntax):
        return (left,), (right,)
    return (
        (left, *_hashes(source, layer, tokens[:first][::-1], words.start - 1, -1)),
        (right, *_hashes(source, layer, tokens[end:], words.stop, 1)),
    )


def masks_may_agree(
    source: Source, layer: Layer, words: range, shape: Shape, *, left: bool, right: bool
) -> bool:
    """A quick way to turn down the many candidates that are only part of a longer line."""
    reading = masked(source)

    def fits(run: Iterator[str], position: int, kept: Side) -> bool:
        mask = reading.mask_at(layer, position)
        is_next = is_program(layer.syntax) and (not mask or _hash(mask) in kept[1:])
        return is_next or (_hash_of_run(run),) == kept[:1]

    before, after = reading.beside(layer, words)
    left_fits = not left or fits(before, words.start - 1, shape.left)
    return left_fits and (not right or fits(after, words.stop, shape.right))


def masks_agree(
    source: Source,
    layer: Layer,
    words: range,
    shape: Shape,
    tokens: list[Token],
    first: int,
    end: int,
) -> bool:
    before = [tokens[at - 1] for at in takewhile(lambda at: tokens[at].joined, range(first, 0, -1))]
    after = list(takewhile(lambda token: token.joined, tokens[end:]))
    reading = masked(source)
    runs = reading.beside(layer, words)

    def agrees(joined: list[Token], edge: Token, position: int, step: int, kept: Side) -> bool:
        if not joined:
            return True
        is_in_string = edge.text.startswith(QUOTED) and joined[0].text.startswith(QUOTED)
        if is_program(layer.syntax) and not is_in_string:
            now = _hashes(source, layer, joined, position, step)
            return kept[1 : len(now) + 1] == now
        count = sum(bool(words_of(token.text)) for token in joined)
        if not count:
            return layer.syntax.sort == "data" and _BRACKETS.issuperset(t.text for t in joined)
        # A word without a mask could be anything. To the left, a chunk ends with such words.
        masks = [reading.mask_at(layer, position + step * at) for at in range(count)]
        is_known = masks[0] if step > 0 else any(masks)
        return bool(is_known) and (_hash_of_run(runs[step > 0]),) == kept[:1]

    return agrees(before, tokens[first], words.start - 1, -1, shape.left) and agrees(
        after, tokens[end - 1], words.stop, 1, shape.right
    )


def _hash_of_run(masks: Iterator[str]) -> int:
    return hash_words(islice(masks, NEIGHBOUR_MASKS))


def _hashes(
    source: Source, layer: Layer, tokens: Sequence[Token], position: int, step: int
) -> Side:
    """Punctuation as it is, a word by its mask, and a string as one token whatever it holds."""
    texts: list[str] = []
    for token in tokens:
        text = token.text
        if words_of(text):
            text, position = masked(source).mask_at(layer, position), position + step
        if not token.text.startswith(QUOTED):
            texts.append(text)
        elif texts[-1:] != [QUOTED]:
            texts.append(QUOTED)
        if len(texts) == NEIGHBOUR_TOKENS:
            break
    return tuple(map(_hash, texts))


def _hash(text: str) -> int:
    return short_hash(text) & 0xFFF
