"""Find cited lines again: in their own file, else as an edit of it, else in another file.

Known limits:

* A line that was edited while its file was renamed is missing if too little of the file is left.
* A formatter that changes the words themselves, such as `.5` to `0.5`, makes a change.
* Records that differ only in values look alike, so one can be taken for another.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from hashlib import sha256
from itertools import pairwise
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from lorebus.base.lru import Lru
from lorebus.base.text import pattern
from lorebus.checkout.anchors import context, copies, hazards
from lorebus.checkout.anchors.context import BOTH_SIDES, LINE_AFTER, LINE_BEFORE, SCOPE, Reading
from lorebus.checkout.anchors.copies import DISTINCTIVE_WORDS, Copies, Copy
from lorebus.checkout.anchors.located import COMMENT_EDITED, EDITED, Located, changed, held, missing
from lorebus.checkout.anchors.search import Extent, SearchPlan, by_words, search
from lorebus.checkout.anchors.shapes import layer_of
from lorebus.checkout.anchors.source import Layer, Source, Span, is_informative
from lorebus.checkout.anchors.syntax import stem_of
from lorebus.checkout.anchors.tokens import hash_words, short_hash, words_of
from lorebus.checkout.anchors.tree import File, Tree
from lorebus.checkout.anchors.values import value_now, view_of
from lorebus.checkout.anchors.whole_files import renamed_to
from lorebus.domain.anchor import Anchor, Shape
from lorebus.domain.citation import Citation, Place

# What occurs more often than this says little about where the lines went.
MAX_OCCURRENCES = 20
MAX_REGIONS = 12
MAX_FAR_PLACES = 3
MIN_SIMILARITY = 0.34
CLOSE_SIMILARITY = 0.5
# A region may begin below the name of a definition that has grown.
NAME_SLACK_ROWS = 10

_ASSIGNED_FUNCTION = pattern(r"[^=(]*+=\s*+(?:async\s*+)?(?:function\b|(?:\(.*\)|\w++)[^=]*+=>)")

AMBIGUOUS = "cannot be told from an identical copy"
MAX_KEPT_BYTES = 4 * 2**20

# By the citation and the content of its file.
_outcomes = Lru[tuple[Located, bool, int]](MAX_KEPT_BYTES)


class Edit(NamedTuple):
    """What an edit may have left of the cited lines."""

    span: Span
    # The share of the cited words that it has.
    similarity: float
    likeness: int

    @property
    def is_in_place(self) -> bool:
        """Whether it is surely the cited code, so that a copy elsewhere cannot be."""
        signs = (LINE_BEFORE, LINE_AFTER, SCOPE)
        return self.similarity >= CLOSE_SIMILARITY and all(self.likeness & s for s in signs)


class LineLocator:
    """Locates the lines of one citation in a tree, clear of the places that are `taken`."""

    def __init__(
        self, tree: Tree, citation: Citation, anchor: Anchor, shape: Shape, taken: Sequence[Place]
    ) -> None:
        self.tree, self.citation, self.anchor, self.shape = tree, citation, anchor, shape
        self.old = Place(citation.path, citation.start, citation.end)
        self._taken = taken
        self._copies_left = 0

    def run(self, gone: str, *, may_search: bool) -> Located:
        """Return what became of the lines. `gone` is what to say if the file has no text."""
        result, is_final = self._in_cited_file_cached(gone)
        if is_final or not may_search:
            return result
        shortlist = by_words(self.tree, self.old.path, self.anchor.words.split())
        found = search(
            self.tree, SearchPlan(self.citation, shortlist, self._in_other_files), result
        )
        is_gone = found.status == "missing" and found.sure
        return (self._edit_in_renamed_file() if is_gone else None) or found

    def _in_cited_file_cached(self, gone: str) -> tuple[Located, bool]:
        """Return the result for the cited file, and whether it is final.

        It is cached, since every recall meets an edited file again until that is committed.
        """
        file = self.tree.file(self.old.path)
        # For a sync rule it also matters whether git ignores the file.
        if type(file) is not File or self._taken or self.anchor.value:
            return self._in_cited_file(gone)
        key = sha256(
            msgspec.msgpack.encode((self.citation, file.checksum, len(file.data)))
        ).digest()
        if (outcome := _outcomes.get(key)) is None:
            result, is_final = self._in_cited_file(gone)
            outcome = replace(result, tree=None), is_final, self._copies_left
            _outcomes.keep(key, outcome)
        result, is_final, self._copies_left = outcome
        return replace(result, tree=self.tree), is_final

    def _in_cited_file(self, gone: str) -> tuple[Located, bool]:
        if (source := self.tree.source(self.old)) is None:
            return missing(self.old, gone), False
        result, is_final = self._in_source(source)
        if source.is_excerpt and not result.holds:
            result = self._far_in_huge_file() or result
        return result, is_final

    def _far_in_huge_file(self) -> Located | None:
        """Look where the longest cited line stands word for word, among its old neighbours."""
        longest = max(map(str.strip, self.anchor.text.split("\n")), key=len).removesuffix("…")
        for line in self.tree.lines_with(self.old.path, longest, MAX_FAR_PLACES):
            rows = len(range(self.old.start or 1, self.old.end or 1))
            if source := self.tree.source(Place(self.old.path, line, line + rows)):
                here = copies.copies_in(source, self.anchor, self.shape, line)
                chosen = self._not_taken(copies.choose_here(here, self.anchor))
                if len(chosen) == 1 and self._is_in_place(chosen[0]):
                    return self._result(chosen[0])
        return None

    def _edit_in_renamed_file(self) -> Located | None:
        """Find the lines edited in the renamed file. The search turned down unedited copies."""
        path = renamed_to(self.tree, self.old.path, self.anchor)
        source = self.tree.source(Place(path)) if path else None
        result = self._in_source(source)[0] if source else None
        is_edit = result and result.status == "changed" and result.sure and not result.holds
        return result if is_edit else None

    def _in_source(self, source: Source) -> tuple[Located, bool]:
        here = copies.copies_in(source, self.anchor, self.shape, self.old.start or 1)
        self._copies_left = len(here.found)
        if unmoved := self._not_taken(self._unmoved(source, here)):
            return self._result(unmoved[0]), True
        chosen = self._not_taken(copies.choose_here(here, self.anchor))
        if len(chosen) == 1 and self._is_in_place(chosen[0]):
            return self._result(chosen[0]), True
        view = view_of(source, self.anchor)
        edit = _find_edit(view, self.anchor, self.shape, [copy.code for copy in here.found])
        if chosen and not self._is_new_copy(chosen[0], edit):
            return self._among(chosen), True
        return self._without_a_copy(view, edit, here)

    def _unmoved(self, source: Source, here: Copies) -> list[Copy]:
        """Return the copy on the cited lines, if no twin can have come there."""
        anchor = self.anchor
        if anchor.trimmed:
            is_as_it_was = len(here.found) == anchor.twins.here + 1
        elif anchor.is_masked and anchor.size:
            view = view_of(source, anchor)
            is_as_it_was = (
                len(view.lines) == anchor.size and context.masked(view).checksum == anchor.checksum
            )
        else:
            return []
        places = ((c, source.place(self._with_blank_edges(source, c.span))) for c in here.found)
        return [copy for copy, place in places if place == self.old] if is_as_it_was else []

    def _is_in_place(self, copy: Copy) -> bool:
        return copy.likeness & BOTH_SIDES == BOTH_SIDES and bool(copy.likeness & SCOPE)

    def _is_new_copy(self, copy: Copy, edit: Edit | None) -> bool:
        """Whether the copy was written since, and the cited lines were edited or deleted."""
        is_long = self.shape.word_count >= DISTINCTIVE_WORDS
        if is_long and copy.likeness & SCOPE and copy.likeness & (LINE_BEFORE | LINE_AFTER):
            return False
        if copy.exact and all(copy.likeness & sign for sign in (LINE_BEFORE, LINE_AFTER, SCOPE)):
            return False  # It stands among its old neighbours, whatever was put in beside it.
        if edit and edit.is_in_place and not edit.span.overlaps(copy.code):
            return context.weight(edit.likeness) > copy.score
        return not self._fits_context(copy) and not copies.is_distinctive(copy, self.shape)

    def _fits_context(self, copy: Copy) -> bool:
        kept = self.anchor.context
        if context.has_support(copy.likeness, kept) or not (kept.before or kept.after):
            return True
        if copy.source.syntax.sort == "data":
            return bool(copy.likeness & SCOPE)  # Keys may stand in any order.
        # Joined to its neighbours, it has lost its lines and its inner scope but not its tokens.
        return not copy.exact and bool(kept.scopes and copy.likeness & context.OUTERMOST_SCOPE)

    def _without_a_copy(
        self, source: Source, edit: Edit | None, here: Copies
    ) -> tuple[Located, bool]:
        commented = _find_commented_out(source, self.anchor, self.shape)
        if commented and not (edit and edit.is_in_place and not edit.span.overlaps(commented)):
            return changed(self.tree, source.place(commented), "commented out"), True
        if edit and (edit.is_in_place or hazards.in_conflict(source, edit.span)):
            why = "merge conflict" if hazards.in_conflict(source, edit.span) else EDITED
            return changed(self.tree, source.place(edit.span), why), True
        if source.is_excerpt:
            return missing(self.old, "file is too large to search", sure=False), True
        if here.found and (here.crowded or len(here.found) > self.anchor.twins.here > 0):
            return missing(self.old, AMBIGUOUS, sure=False), False
        if edit:
            return changed(self.tree, source.place(edit.span), EDITED), False
        return missing(self.old, "lines are gone"), False

    def _in_other_files(self, paths: Iterable[str], extent: Extent) -> Located | None:
        anchor, line = self.anchor, self.old.start or 1
        found = {
            path: copies.copies_at(self.tree, path, anchor, self.shape, line) for path in paths
        }
        holders = {short_hash(path) for path, candidates in found.items() if candidates}
        stayed = extent == "hint" or (extent == "all" and holders.issuperset(anchor.twins.files))
        fitting = [
            copy
            for path, candidates in found.items()
            for copy in self._of_one_file(candidates, twins_stayed=stayed or self._is_renamed(path))
        ]
        best = copies.best_of(self._not_taken(fitting))
        namesakes = [c for c in best if stem_of(c.source.path) == stem_of(self.old.path)]
        return self._among(namesakes or best) if best else None

    def _is_renamed(self, path: str) -> bool:
        """Whether it is the cited file in another folder or with another ending."""
        is_namesake = stem_of(path) == stem_of(self.old.path) and not self.anchor.twins.has_namesake
        return is_namesake and not self.tree.exists(self.old.path)

    def _of_one_file(self, candidates: list[Copy], *, twins_stayed: bool) -> list[Copy]:
        if self._copies_left < self.anchor.twins.here:
            # The twins from the cited file may have come along, so choose as if it were that file.
            candidates = copies.choose_here(Copies(candidates, crowded=False), self.anchor)
        return [
            copy
            for copy in candidates
            if copies.may_have_moved_to(copy, self.anchor, self.shape, twins_stayed=twins_stayed)
        ]

    def _not_taken(self, candidates: list[Copy]) -> list[Copy]:
        places = [(copy, copy.source.place(copy.span)) for copy in candidates]
        return [copy for copy, at in places if not any(map(at.overlaps, self._taken))]

    def _among(self, candidates: list[Copy]) -> Located:
        """Decide between equal copies: one that has not moved is the cited one."""
        results = [self._result(copy) for copy in candidates]
        decided = [v for v in results if v.place == self.old or v.why == "merge conflict"]
        if decided or len(results) == 1:
            return (decided or results)[0]
        return changed(self.tree, results[0].place, AMBIGUOUS, sure=False)

    def _result(self, copy: Copy) -> Located:
        source, anchor = copy.source, self.anchor
        place = source.place(self._with_blank_edges(source, copy.span))
        value = value_now(source, copy.span, anchor)
        if why := self._why_changed(copy, value):
            return replace(
                changed(self.tree, place, why), value=self._readable_value(source, why, value)
            )
        is_new = anchor.value and value != anchor.value.text
        if is_new and self.tree.is_ignored(source.path):
            return missing(self.old, "is ignored by git")
        if copy.comments == "added":
            why = "a comment was added"
            return Located(
                place=place, status="changed", holds=True, why=why, value=value, tree=self.tree
            )
        return held(self.tree, self.old, place, value)

    def _readable_value(self, source: Source, why: str, value: str | None) -> str | None:
        """Return the shared value if only a comment was edited, since a review needs it."""
        is_readable = value and why == COMMENT_EDITED and not self.tree.is_ignored(source.path)
        return value if is_readable else None

    def _why_changed(self, copy: Copy, value: str | None) -> str:
        if why := hazards.hazard(copy.source, copy.code, self.anchor):
            return why
        if hazards.has_left_scope(self.anchor, self.tree.source(self.old), copy, self.shape):
            return "moved to another scope"
        is_new = copy.exact and not self.anchor.continued
        if is_new and hazards.is_continued(copy.source, copy.code):
            return "continued on the next line"
        if copy.comments == "edited":
            return COMMENT_EDITED
        if copy.exact and hazards.nesting(copy.source, copy.code) != self.shape.nesting:
            return "nested differently"
        return EDITED if self.anchor.value and value is None else ""

    def _with_blank_edges(self, source: Source, span: Span) -> Span:
        first, last = span.first - self.anchor.blank_above, span.last + self.anchor.blank_below
        return source.clamp(first, last)


def _find_edit(source: Source, anchor: Anchor, shape: Shape, taken: list[Span]) -> Edit | None:
    """Return the likeliest edited region outside those `taken` by unedited copies."""
    layer, words = layer_of(source, shape), set(anchor.words.split())
    reading = context.reading_of(source, anchor)
    spans = [_region(reading, layer, at, anchor, shape) for at in _starts(reading, anchor, shape)]
    edits = [
        Edit(span, _similarity(layer, span, words), context.likeness(reading, span, anchor.context))
        for span in spans
        if span and span not in taken
    ]
    name = _defined(anchor, source)
    likely = [e for e in edits if _is_likely(e, anchor) and not _is_other(e, reading, anchor, name)]
    return max(likely, key=lambda e: 20 * e.similarity + context.weight(e.likeness), default=None)


def _find_commented_out(source: Source, anchor: Anchor, shape: Shape) -> Span | None:
    """Find where a cited line of code now stands in a comment, and nowhere else near."""
    if shape.of_comments or not source.comment_at:
        return None
    cited = set(anchor.line_hashes)
    lost = [h for h in anchor.line_hashes if h not in source.code.rows_by_hash] or cited
    shown = {hash_words(words_of(line)) for line in anchor.text.split("\n")}
    rows = [
        row
        for wanted in {*lost, *(shown - cited if not anchor.remarks.each else ())}
        for row in source.comments.rows_by_hash.get(wanted, ())
        if source.comments.line_words[row] and not source.code.lines[row].strip()
        if shape.rows == 1 or is_informative(source.comments.line_words[row])
    ]
    if not rows:
        return None
    near = [row for row in rows if row < min(rows) + len(anchor.text.split("\n"))]
    return Span(min(near), max(near))


def _starts(reading: Reading, anchor: Anchor, shape: Shape) -> list[int]:
    """Let the cited words and neighbours vote on the filled rows where the lines now begin."""
    layer, votes = layer_of(reading.source, shape), Counter[int]()

    def vote(rows: list[int], offset: int, worth: int) -> None:
        for row in rows if len(rows) <= MAX_OCCURRENCES else ():
            votes[max(0, bisect_left(layer.filled, row) - offset)] += worth * 20 // len(rows)

    for offset, kept in enumerate(anchor.line_hashes):
        vote(layer.rows_by_hash.get(kept, []), offset, 4)
    for word in anchor.words.split():
        positions = layer.positions_of(word)[: MAX_OCCURRENCES + 1]
        vote([layer.row_of(position) for position in positions], 0, 1)
    for kept in anchor.context.before[:1]:
        vote([row + 1 for row in reading.rows_by_hash.get(kept, [])], 0, 4)
    for kept in anchor.context.after[:1]:
        vote(reading.rows_by_hash.get(kept, []), shape.rows, 4)
    return [start for start, _ in votes.most_common(MAX_REGIONS)]


def _region(
    reading: Reading, layer: Layer, start: int, anchor: Anchor, shape: Shape
) -> Span | None:
    """Return as many rows as were cited, less the old neighbours, which are no edit."""
    neighbours = {*anchor.context.before, *anchor.context.after} - set(anchor.line_hashes)
    rows = layer.filled[start : start + shape.rows]
    if rows and anchor.is_masked:
        # Lines that differ only in their values have one hash, so their place has to decide.
        bits = context.likeness(reading, Span(rows[0], rows[-1]), anchor.context)
        neighbours = set() if context.has_every_neighbour(bits, anchor.context) else neighbours
    rows = [row for row in rows if reading.line_hash(row) not in neighbours]
    return Span(rows[0], rows[-1]) if rows else None


def _similarity(layer: Layer, span: Span, words: set[str]) -> float:
    return len(words.intersection(layer.words_in(span))) / len(words) if words else 0.0


def _is_likely(edit: Edit, anchor: Anchor) -> bool:
    if edit.likeness & BOTH_SIDES == BOTH_SIDES:
        return True
    supported = context.has_support(edit.likeness, anchor.context)
    return edit.similarity >= (MIN_SIMILARITY if supported else CLOSE_SIMILARITY)


def _defined(anchor: Anchor, source: Source) -> str:
    """Return the name of the function or class that the cited lines began with, if any."""
    cited = Source(source.path, anchor.text, source.syntax)
    if source.syntax.sort != "code" or not cited.code.filled:
        return ""
    row = cited.outline.decorated(cited.code.filled[0])
    line = cited.code.lines[row]
    return (
        cited.outline.name(row)
        if hazards.DEFINITION.match(line) or _ASSIGNED_FUNCTION.match(line)
        else ""
    )


def _is_other(edit: Edit, reading: Reading, anchor: Anchor, name: str) -> bool:
    """Whether the cited lines were deleted, and these only stand near them or look alike."""
    source, bits = reading.source, edit.likeness
    if name:
        near = source.clamp(edit.span.first - NAME_SLACK_ROWS, edit.span.last)
        if any(source.outline.name(row) == name for row in near.rows):
            return not bits & SCOPE and _has_closed_up(reading, anchor)
        # Under another name, it must be much the same and stand where it stood.
        if edit.similarity < CLOSE_SIMILARITY or not bits & BOTH_SIDES:
            return True
    if bits & BOTH_SIDES == BOTH_SIDES:
        # A bracket that was left between the old neighbours is no edit.
        has_words = any(words_of(source.lines[row]) for row in edit.span.rows)
        return bool(anchor.words) and not has_words
    return _has_closed_up(reading, anchor)


def _has_closed_up(reading: Reading, anchor: Anchor) -> bool:
    """Whether the old neighbours now follow each other. The file's ends count as neighbours."""
    before, after = anchor.context.before[:1], anchor.context.after[:1]
    lines = [(), *((reading.line_hash(row),) for row in reading.informative_rows), ()]
    return bool(before or after) and (before, after) in pairwise(lines)
