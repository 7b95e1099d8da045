"""Weigh the edits of one citation's file."""

from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from lorebus.checkout.anchors import COMMENT_EDITED, Located, Span, hazards
from lorebus.checkout.anchors.located import EDITED
from lorebus.checkout.anchors.source import Source
from lorebus.checkout.edits.comparison import FileDiff
from lorebus.checkout.edits.harmless import other_entries, same_code
from lorebus.checkout.edits.suggestion import replaced_values
from lorebus.checkout.edits.surroundings import around_lines, in_whole_file
from lorebus.domain.anchor import Anchor
from lorebus.language.claims import FactWords


class Weighed(msgspec.Struct, frozen=True):
    # It holds if its lines stand, or their edit was harmless.
    located: Located
    # Why the fact needs a look although the lines hold.
    why: str = ""
    diff: str = ""
    # The values that the edit replaced, if that is all that it did.
    replaced: frozenset[tuple[str, str]] | None = None
    # The cited lines as they are now, without comments.
    code: str = ""


def weigh(
    claim: FactWords,
    anchor: Anchor,
    located: Located,
    before: tuple[Source, Span],
    now: Source,
    *,
    surroundings: bool,
    is_same_file: bool,
) -> Weighed:
    """Weigh the cited lines' own edit, and if they hold and it is asked for, the edits around."""
    versions, cited = FileDiff(before[0], now), before[1]
    if located.place.start is None:
        return _whole_file(versions, claim, located)
    span = now.span(located.place)
    if not located.holds:
        if (same := _harmless(versions, cited, span, claim, anchor, located)) is None:
            return _edited(versions, cited, versions.counterpart(cited) or span, claim, located)
        value = anchor.value.text if anchor.value else None
        span, place = same, now.place(same)
        located = replace(located, place=place, holds=True, value=value)
    found = surroundings and around_lines(versions, cited, span, claim, is_same_file=is_same_file)
    if not found:
        return Weighed(located, code=_code(now, span.rows))
    return Weighed(located, found.why, _diff(versions, found.old, found.new, claim))


def _harmless(
    versions: FileDiff,
    cited: Span,
    near: Span,
    claim: FactWords,
    anchor: Anchor,
    located: Located,
) -> Span | None:
    if located.why not in (EDITED, COMMENT_EDITED) or not located.sure:
        return None
    span = same_code(versions, cited, near, claim)
    if span is None and anchor.value is None:
        span = other_entries(versions, cited, claim)
    if span is None or hazards.hazard(versions.new_source, span, anchor):
        return None
    old, new = versions.old_source.outline, versions.new_source.outline
    scopes = list(map(old.name, old.scopes(versions.old.rows(cited)[0])))
    return span if scopes == list(map(new.name, new.scopes(span.first))) else None


def _edited(
    versions: FileDiff, cited: Span, span: Span, claim: FactWords, located: Located
) -> Weighed:
    hunks = versions.hunks_in(cited)
    old = [row for hunk in hunks for row in hunk.old]
    new = [row for hunk in hunks for row in hunk.new]
    if any(hunk not in versions.hunks for hunk in hunks):  # Its neighbours were edited too.
        near = versions.new_source.span(located.place)
        new = [row for row in new if row in near.rows] or new
    if not hunks:  # A comment was edited, or code elsewhere overrules the lines.
        was, now = versions.old_source, versions.new_source
        span = now.span(located.place)
        old, new = _lacking(was, cited, now, span), _lacking(now, span, was, cited)
        new = new or [row for row in versions.added if claim.words_in(versions.new.text(row))]
    replaced = replaced_values(versions, cited) if hunks and located.why == EDITED else None
    return Weighed(
        located,
        diff=_diff(versions, old, new, claim),
        replaced=None if replaced is None else frozenset(replaced),
        code=_code(versions.new_source, span.rows),
    )


def _whole_file(versions: FileDiff, claim: FactWords, located: Located) -> Weighed:
    whole = Span(0, len(versions.old_source.lines) - 1)
    if not located.holds:
        return _edited(versions, whole, Span(0, len(versions.new_source.lines) - 1), claim, located)
    if (found := in_whole_file(versions, claim)) is None:
        return Weighed(located)
    replaced = replaced_values(versions, whole)
    return Weighed(
        located,
        found.why,
        _diff(versions, found.old, found.new, claim),
        None if replaced is None else frozenset(replaced),
        _code(versions.new_source, versions.new.lines),
    )


def _lacking(source: Source, span: Span, other: Source, other_span: Span) -> list[int]:
    """Return the rows of a span whose text the other span does not have."""
    others = {"", *(other.lines[row].strip() for row in other_span.rows)}
    return [row for row in span.rows if source.lines[row].strip() not in others]


def _diff(versions: FileDiff, old: list[int], new: list[int], claim: FactWords) -> str:
    return versions.diff(old, new, lambda line: len(claim.words_in(line)))


def _code(source: Source, rows: Iterable[int]) -> str:
    return "\n".join(source.code.lines[row] for row in rows)
