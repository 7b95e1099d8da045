"""The comments among cited code: one that was added is harmless, one that was edited is not."""

import re
from typing import Literal

from lorebus.checkout.anchors.hashing import short_hash
from lorebus.checkout.anchors.source import Source, Span
from lorebus.checkout.anchors.syntax import Syntax
from lorebus.domain.anchor import Remarks

MAX_KEPT_COMMENTS = 64

Fate = Literal["same", "added", "edited"]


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


def with_remarks(source: Source, code: Span, remarks: Remarks) -> tuple[Span, Fate]:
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
    """The row at which so many characters of comment have gone by, short of any code."""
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
    """Without the language's own marker it goes on with the old words: `3` has become `3-10`."""
    return not added or any(re.match(each, added) for each in syntax.comments)
