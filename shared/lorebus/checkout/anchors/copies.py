"""The copies of cited code in a file, each with how much of the context it shares."""

from typing import NamedTuple

from lorebus.checkout.anchors.context import likeness, weight
from lorebus.checkout.anchors.reading import reading_of
from lorebus.checkout.anchors.remarks import Fate, with_remarks
from lorebus.checkout.anchors.shapes import Match, find_matches
from lorebus.checkout.anchors.source import Source, Span
from lorebus.checkout.anchors.values import view_of
from lorebus.domain.anchor import Anchor, Shape

_SAME: Fate = "same"


class Copy(NamedTuple):
    source: Source
    code: Span
    # The code with the comments that were cited along with it.
    span: Span
    exact: bool
    comments: Fate
    likeness: int

    @property
    def score(self) -> int:
        return weight(self.likeness)


class Copies(NamedTuple):
    found: list[Copy]
    crowded: bool


def copies_in(source: Source, anchor: Anchor, shape: Shape, near_line: int) -> Copies:
    view = view_of(source, anchor)

    def copy(match: Match) -> Copy:
        span, fate = match.span, _SAME
        if not shape.of_comments:
            span, fate = with_remarks(view, match.span, anchor.remarks)
        words = range(match.first_word, match.first_word + shape.word_count)
        is_loose_code = not match.exact and not shape.of_comments
        bits = likeness(
            reading_of(view, anchor), span, anchor.context, words if is_loose_code else None
        )
        return Copy(source, match.span, span, match.exact, fate, bits)

    matches = find_matches(view, anchor, shape, view.row(near_line))
    return Copies([copy(match) for match in matches.found], matches.crowded)
