"""Tell the cited code from its copies.

At capture, each other copy is recorded with the parts of the context that it shared. Later, a
copy is taken for the cited one only if none of those twins could account for it.
"""

from collections.abc import Iterable
from itertools import chain, islice

from lorebus.checkout.anchors.context import BOTH_SIDES, has_support, may_be_heir, weight
from lorebus.checkout.anchors.copies import Copies, Copy, copies_in
from lorebus.checkout.anchors.hashing import short_hash
from lorebus.checkout.anchors.source import Source, Span
from lorebus.checkout.anchors.syntax import stem_of
from lorebus.checkout.anchors.tree import Tree
from lorebus.domain.anchor import Anchor, Shape, Twins

MAX_TWIN_FILES = 32
MAX_FILES_TRIED = 150
MAX_LIKENESSES = 16
# From this size on, the same text is not written twice by chance.
DISTINCTIVE_WORDS = 8


def twins_of(tree: Tree, source: Source, span: Span, anchor: Anchor, shape: Shape) -> Twins:
    own = copies_in(source, anchor, shape, source.place(span).start or 1)
    here = [copy for copy in own.found if not _is_within(copy.code, span)]
    elsewhere, crowded = _twins_elsewhere(tree, source.path, anchor, shape)
    return Twins(
        here=len(here),
        earlier=sum(copy.code.first < span.first for copy in here),
        likeness_here=_strongest(copy.likeness for copy in here),
        crowded_here=own.crowded,
        files=tuple(map(short_hash, elsewhere)),
        likeness_elsewhere=_strongest(chain.from_iterable(elsewhere.values())),
        crowded_elsewhere=crowded,
        has_namesake=any(stem_of(path) == stem_of(source.path) for path in elsewhere),
    )


def copies_at(tree: Tree, path: str, anchor: Anchor, shape: Shape, line: int = 1) -> list[Copy]:
    source = tree.candidate(path)
    return copies_in(source, anchor, shape, line).found if source else []


def choose_here(copies: Copies, anchor: Anchor) -> list[Copy]:
    """The cited copy among those in its own file; several if they cannot be told apart."""
    twins, found = anchor.twins, copies.found
    is_masked = anchor.is_masked and len(found) <= twins.here
    best = best_of([c for c in found if beats(c, twins.likeness_here, is_masked=is_masked)])
    if len(best) == 1 or twins.crowded_here or copies.crowded or len(found) <= twins.here:
        return best
    # No copy was lost, so the cited one is there even if its surroundings have changed.
    if len(found) == twins.here + 1 and twins.earlier < len(found):
        in_order = found[twins.earlier]
        if in_order in best or (not best and in_order in best_of(found)):
            return [in_order]
    return best


def may_have_moved_to(copy: Copy, anchor: Anchor, shape: Shape, *, twins_stayed: bool) -> bool:
    """`twins_stayed` says that each old twin is still in its file, so this is none of them."""
    twins = anchor.twins
    rivals = (*twins.likeness_here, *twins.likeness_elsewhere)
    if short_hash(copy.source.path) in twins.files:
        return False
    if not rivals and not twins.crowded_elsewhere:
        return has_support(copy.likeness, anchor.context) or is_distinctive(copy, shape)
    if not has_support(copy.likeness, anchor.context):
        return False
    if twins.crowded_elsewhere:
        return beats(copy, rivals) and copy.likeness & BOTH_SIDES == BOTH_SIDES
    return twins_stayed or beats(copy, rivals)


def is_distinctive(copy: Copy, shape: Shape) -> bool:
    """Whether the text alone identifies it: it is long, or it defines a name for the whole file."""
    is_top_level = not copy.source.lines[copy.code.first][:1].isspace()
    return shape.word_count >= DISTINCTIVE_WORDS or (is_top_level and shape.word_count > 1)


def beats(copy: Copy, rivals: tuple[int, ...], *, is_masked: bool = False) -> bool:
    return all(
        copy.score > weight(r) and not may_be_heir(copy.likeness, r, is_masked=is_masked)
        for r in rivals
    )


def best_of(copies: list[Copy]) -> list[Copy]:
    def rank(copy: Copy) -> tuple[int, bool, bool]:
        return copy.score, copy.comments == "same", copy.exact

    top = max(map(rank, copies), default=None)
    return [copy for copy in copies if rank(copy) == top]


def _twins_elsewhere(
    tree: Tree, path: str, anchor: Anchor, shape: Shape
) -> tuple[dict[str, set[int]], bool]:
    """The likenesses of the copies in each other file, and whether there may be more files."""
    found: dict[str, set[int]] = {}
    if not anchor.words:
        return found, True  # With nothing to search for, any file may have a copy.
    candidates = tree.mentioning(anchor.words.split(), path)
    for other in islice(candidates, MAX_FILES_TRIED):
        if likenesses := {copy.likeness for copy in copies_at(tree, other, anchor, shape)}:
            found[other] = likenesses
        if len(found) == MAX_TWIN_FILES:
            break
    return found, next(candidates, None) is not None


def _is_within(inner: Span, outer: Span) -> bool:
    return outer.first <= inner.first and inner.last <= outer.last


def _strongest(likenesses: Iterable[int]) -> tuple[int, ...]:
    return tuple(sorted(set(likenesses), key=weight)[-MAX_LIKENESSES:])
