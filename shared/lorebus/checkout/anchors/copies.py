"""Find the copies of cited code in a file, and tell the cited one from its twins.

At capture, each other copy is recorded as a twin, with the parts of the context that it shared.
Later, a copy is taken for the cited one only if no twin could account for it. A copy's comments are
compared too: one that was added is harmless, and one that was edited is not.
"""

import re
from collections.abc import Iterable
from itertools import chain, islice
from typing import Literal, NamedTuple

from lorebus.checkout.anchors.context import (
    BOTH_SIDES,
    has_support,
    likeness,
    may_be_adjacent_twin,
    reading_of,
    weight,
)
from lorebus.checkout.anchors.shapes import ShapeMatch, find_matches
from lorebus.checkout.anchors.source import Source, Span
from lorebus.checkout.anchors.syntax import Syntax, stem_of
from lorebus.checkout.anchors.tokens import short_hash
from lorebus.checkout.anchors.tree import Tree
from lorebus.checkout.anchors.values import view_of
from lorebus.domain.anchor import Anchor, Remarks, Shape, Twins

MAX_KEPT_COMMENTS = 64

CommentChange = Literal["same", "added", "edited"]

_SAME: CommentChange = "same"

MAX_TWIN_FILES = 32
MAX_FILES_TRIED = 150
MAX_LIKENESSES = 16
# From this size on, the same text is not written twice by chance.
DISTINCTIVE_WORDS = 8


class Copy(NamedTuple):
    source: Source
    code: Span
    # The code with the comments that were cited along with it.
    span: Span
    exact: bool
    comments: CommentChange
    likeness: int

    @property
    def score(self) -> int:
        return weight(self.likeness)


class Copies(NamedTuple):
    found: list[Copy]
    crowded: bool


def copies_in(source: Source, anchor: Anchor, shape: Shape, near_line: int) -> Copies:
    view = view_of(source, anchor)

    def copy(match: ShapeMatch) -> Copy:
        span, change = match.span, _SAME
        if not shape.of_comments:
            span, change = with_remarks(view, match.span, anchor.remarks)
        words = range(match.first_word, match.first_word + shape.word_count)
        is_loose_code = not match.exact and not shape.of_comments
        bits = likeness(
            reading_of(view, anchor), span, anchor.context, words if is_loose_code else None
        )
        return Copy(source, match.span, span, match.exact, change, bits)

    matches = find_matches(view, anchor, shape, view.row(near_line))
    return Copies([copy(match) for match in matches.found], matches.crowded)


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
    """Pick the cited copy in its own file; several if they cannot be told apart."""
    twins, found = anchor.twins, copies.found
    is_masked = anchor.is_masked and len(found) <= twins.here
    best = best_of([c for c in found if _beats(c, twins.likeness_here, is_masked=is_masked)])
    if len(best) == 1 or twins.crowded_here or copies.crowded or len(found) <= twins.here:
        return best
    # No copy was lost, so the cited one is there even if its surroundings have changed.
    if len(found) == twins.here + 1 and twins.earlier < len(found):
        in_order = found[twins.earlier]
        if in_order in best or (not best and in_order in best_of(found)):
            return [in_order]
    return best


def may_have_moved_to(copy: Copy, anchor: Anchor, shape: Shape, *, twins_stayed: bool) -> bool:
    """Whether a copy in another file may be the cited code.

    `twins_stayed` says that each old twin is still in its file, so this is none of them.
    """
    twins = anchor.twins
    others = (*twins.likeness_here, *twins.likeness_elsewhere)
    if short_hash(copy.source.path) in twins.files:
        return False
    if not others and not twins.crowded_elsewhere:
        return has_support(copy.likeness, anchor.context) or is_distinctive(copy, shape)
    if not has_support(copy.likeness, anchor.context):
        return False
    if twins.crowded_elsewhere:
        return _beats(copy, others) and copy.likeness & BOTH_SIDES == BOTH_SIDES
    return twins_stayed or _beats(copy, others)


def is_distinctive(copy: Copy, shape: Shape) -> bool:
    """Whether the text alone identifies it: it is long, or it defines a name for the whole file."""
    is_top_level = not copy.source.lines[copy.code.first][:1].isspace()
    return shape.word_count >= DISTINCTIVE_WORDS or (is_top_level and shape.word_count > 1)


def _beats(copy: Copy, others: tuple[int, ...], *, is_masked: bool = False) -> bool:
    return all(
        copy.score > weight(r) and not may_be_adjacent_twin(copy.likeness, r, is_masked=is_masked)
        for r in others
    )


def best_of(copies: list[Copy]) -> list[Copy]:
    def rank(copy: Copy) -> tuple[int, bool, bool]:
        return copy.score, copy.comments == "same", copy.exact

    top = max(map(rank, copies), default=None)
    return [copy for copy in copies if rank(copy) == top]


def _twins_elsewhere(
    tree: Tree, path: str, anchor: Anchor, shape: Shape
) -> tuple[dict[str, set[int]], bool]:
    """Return the likenesses of the copies in each other file, and whether there may be more."""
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


def remarks_of(source: Source, span: Span, code: Span) -> Remarks:
    comments = _comments(source, span.rows)
    if not comments:
        return Remarks()
    each = tuple((len(text), short_hash(text)) for text in comments)
    return Remarks(
        whole=short_hash("".join(comments)),
        above=sum(map(len, _comments(source, range(span.first, code.first)))),
        below=sum(map(len, _comments(source, range(code.last + 1, span.last + 1)))),
        each=each if len(each) <= MAX_KEPT_COMMENTS else (),
    )


def with_remarks(source: Source, code: Span, remarks: Remarks) -> tuple[Span, CommentChange]:
    """Widen matched code to the comments that were cited with it, and compare them all."""
    first = _reach(source, code.first, -1, remarks.above)
    span = Span(first, _reach(source, code.last, 1, remarks.below))
    comments = _comments(source, span.rows)
    if short_hash("".join(comments)) == remarks.whole:
        return span, "same"
    if not remarks.whole:
        return span, "added"
    # A formatter may put a comment from the end of a line on the next one.
    lacking = sum(size for size, _ in remarks.each) - sum(map(len, comments))
    longer = Span(span.first, _reach(source, span.last, 1, lacking))
    if short_hash("".join(_comments(source, longer.rows))) == remarks.whole:
        return longer, "same"
    # An added comment may have pushed the cited ones further out.
    first = _reach(source, code.first, -1, remarks.above and 2**31)
    wide = Span(first, _reach(source, code.last, 1, remarks.below and 2**31))
    survive = _all_survive(remarks, _comments(source, wide.rows), source.syntax)
    return span, "added" if survive else "edited"


def _comments(source: Source, rows: range) -> list[str]:
    texts = ("".join(source.comment_at.get(row, "").split()) for row in rows)
    return [text for text in texts if text]


def _reach(source: Source, row: int, step: int, chars: int) -> int:
    """Return the row at which so many characters of comment have gone by, short of any code."""
    reached = row
    while chars > 0 and 0 <= (row := row + step) < len(source.lines):
        if source.code.lines[row].strip():
            break
        if row in source.comment_at:
            reached, chars = row, chars - len("".join(source.comment_at[row].split()))
    return reached


def _all_survive(remarks: Remarks, comments: list[str], syntax: Syntax) -> bool:
    """Whether each old comment is still there, in order, at most with another one after it."""
    rest = iter(comments)
    return bool(remarks.each) and all(
        any(
            short_hash(text[:size]) == kept and _is_own_comment(text[size:], syntax)
            for text in rest
        )
        for size, kept in remarks.each
    )


def _is_own_comment(added: str, syntax: Syntax) -> bool:
    """Whether added text is a comment of its own, and does not turn `3` into `3-10`."""
    return not added or any(re.match(each, added) for each in syntax.comments)
