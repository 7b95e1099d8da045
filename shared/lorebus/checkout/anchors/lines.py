"""Find cited lines again: in their own file, else as an edit of it, else in another file.

Known limits:

* A line that was edited while its file was renamed is missing if too little of the file is left.
* A formatter that changes the words themselves, such as `.5` to `0.5`, makes a change.
* Records that differ only in values look alike, so one can be taken for another.
"""

from collections.abc import Iterable, Sequence
from hashlib import sha256

import msgspec
from msgspec.structs import replace

from lorebus.base.lru import Lru
from lorebus.checkout.anchors import context, copies, hazards
from lorebus.checkout.anchors.context import BOTH_SIDES, LINE_AFTER, LINE_BEFORE, SCOPE
from lorebus.checkout.anchors.copies import DISTINCTIVE_WORDS, Copies, Copy
from lorebus.checkout.anchors.edited_lines import Remnant, find_commented_out, find_edit
from lorebus.checkout.anchors.located import COMMENT_EDITED, EDITED, Located, changed, held, missing
from lorebus.checkout.anchors.search import Extent, SearchPlan, by_words, search
from lorebus.checkout.anchors.source import Source, Span
from lorebus.checkout.anchors.syntax import stem_of
from lorebus.checkout.anchors.tokens import short_hash
from lorebus.checkout.anchors.tree import File, Tree
from lorebus.checkout.anchors.values import value_now, view_of
from lorebus.checkout.anchors.whole_files import renamed_to
from lorebus.domain.anchor import Anchor, Shape
from lorebus.domain.citation import Citation, Place

MAX_FAR_PLACES = 3

AMBIGUOUS = "cannot be told from an identical copy"
MAX_KEPT_BYTES = 4 * 2**20

# By the citation and the content of its file.
_outcomes = Lru[tuple[Located, bool, int]](MAX_KEPT_BYTES)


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
        edit = find_edit(view, self.anchor, self.shape, [copy.code for copy in here.found])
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

    def _is_new_copy(self, copy: Copy, edit: Remnant | None) -> bool:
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
        self, source: Source, edit: Remnant | None, here: Copies
    ) -> tuple[Located, bool]:
        commented = find_commented_out(source, self.anchor, self.shape)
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
