"""Find cited lines again: in their own file, else as an edit of it, else in another file."""

from collections.abc import Iterable, Sequence
from hashlib import sha256

import msgspec
from msgspec.structs import replace

from lorebus.base.lru import Lru
from lorebus.checkout.anchors import hazards, homes, twins
from lorebus.checkout.anchors.context import (
    BOTH_SIDES,
    LINE_AFTER,
    LINE_BEFORE,
    OUTERMOST_SCOPE,
    SCOPE,
    has_support,
    weight,
)
from lorebus.checkout.anchors.copies import Copies, Copy, copies_in
from lorebus.checkout.anchors.edits import Edit, find_commented_out, find_edit
from lorebus.checkout.anchors.files import renamed_to
from lorebus.checkout.anchors.hashing import short_hash
from lorebus.checkout.anchors.located import COMMENT_EDITED, EDITED, Located, changed, held, missing
from lorebus.checkout.anchors.reading import masked
from lorebus.checkout.anchors.search import Extent, Quest, by_words, search
from lorebus.checkout.anchors.source import Source, Span
from lorebus.checkout.anchors.syntax import stem_of
from lorebus.checkout.anchors.tree import File, Tree
from lorebus.checkout.anchors.values import value_now, view_of
from lorebus.domain.anchor import Anchor, Shape
from lorebus.domain.citation import Citation, Place

AMBIGUOUS = "cannot be told from an identical copy"
MAX_KEPT_BYTES = 4 * 2**20

# By the citation and the content of its file.
_outcomes = Lru[tuple[Located, bool, int]](MAX_KEPT_BYTES)


class Pursuit:
    """One citation's way through a tree. It keeps clear of the places that are `taken`."""

    def __init__(
        self, tree: Tree, citation: Citation, anchor: Anchor, shape: Shape, taken: Sequence[Place]
    ) -> None:
        self.tree, self.citation, self.anchor, self.shape = tree, citation, anchor, shape
        self.old = Place(citation.path, citation.start, citation.end)
        self._taken = taken
        self._copies_left = 0

    def run(self, gone: str, *, may_search: bool) -> Located:
        """`gone` is what to say if the file has no text."""
        verdict, is_final = self._as_last_time(gone)
        if is_final or not may_search:
            return verdict
        sift = by_words(self.tree, self.old.path, self.anchor.words.split())
        found = search(self.tree, Quest(self.citation, sift, self._in_other_files), verdict)
        is_gone = found.status == "missing" and found.sure
        return (self._edit_in_renamed_file() if is_gone else None) or found

    def _as_last_time(self, gone: str) -> tuple[Located, bool]:
        """A file that was edited once is met again by every recall, until that is committed."""
        file = self.tree.file(self.old.path)
        # For a sync rule it also matters whether git ignores the file.
        if type(file) is not File or self._taken or self.anchor.value:
            return self._at_home(gone)
        key = sha256(
            msgspec.msgpack.encode((self.citation, file.checksum, len(file.data)))
        ).digest()
        if (outcome := _outcomes.get(key)) is None:
            verdict, is_final = self._at_home(gone)
            outcome = replace(verdict, tree=None), is_final, self._copies_left
            _outcomes.keep(key, outcome)
        verdict, is_final, self._copies_left = outcome
        return replace(verdict, tree=self.tree), is_final

    def _at_home(self, gone: str) -> tuple[Located, bool]:
        source = self.tree.source(self.old)
        return self._in_own_file(source) if source else (missing(self.old, gone), False)

    def _edit_in_renamed_file(self) -> Located | None:
        """An unedited copy there does not count: the search has turned it down already."""
        path = renamed_to(self.tree, self.old.path, self.anchor)
        source = self.tree.source(Place(path)) if path else None
        verdict = self._in_own_file(source)[0] if source else None
        is_edit = verdict and verdict.status == "changed" and verdict.sure and not verdict.holds
        return verdict if is_edit else None

    def _in_own_file(self, source: Source) -> tuple[Located, bool]:
        copies = copies_in(source, self.anchor, self.shape, self.old.start or 1)
        self._copies_left = len(copies.found)
        if unmoved := self._free(self._unmoved(source, copies)):
            return self._verdict(unmoved[0]), True
        chosen = self._free(twins.choose_here(copies, self.anchor))
        if len(chosen) == 1 and self._is_settled(chosen[0]):
            return self._verdict(chosen[0]), True
        view = view_of(source, self.anchor)
        edit = find_edit(view, self.anchor, self.shape, [copy.code for copy in copies.found])
        if chosen and not self._is_outdone(chosen[0], edit):
            return self._among(chosen), True
        return self._without_a_copy(view, edit, copies)

    def _unmoved(self, source: Source, copies: Copies) -> list[Copy]:
        """The copy on the cited lines, if the file shows that no twin can have come there."""
        anchor = self.anchor
        if anchor.trimmed:
            is_as_it_was = len(copies.found) == anchor.twins.here + 1
        elif anchor.is_masked and anchor.size:
            view = view_of(source, anchor)
            is_as_it_was = (
                len(view.lines) == anchor.size and masked(view).checksum == anchor.checksum
            )
        else:
            return []
        places = ((c, source.place(self._with_blank_edges(source, c.span))) for c in copies.found)
        return [copy for copy, place in places if place == self.old] if is_as_it_was else []

    def _is_settled(self, copy: Copy) -> bool:
        return copy.likeness & BOTH_SIDES == BOTH_SIDES and bool(copy.likeness & SCOPE)

    def _is_outdone(self, copy: Copy, edit: Edit | None) -> bool:
        """Whether the copy is a newcomer, and the cited lines were edited or deleted."""
        is_long = self.shape.word_count >= twins.DISTINCTIVE_WORDS
        if is_long and copy.likeness & SCOPE and copy.likeness & (LINE_BEFORE | LINE_AFTER):
            return False
        if copy.exact and all(copy.likeness & sign for sign in (LINE_BEFORE, LINE_AFTER, SCOPE)):
            return False  # It stands among its old neighbours, whatever was put in beside it.
        if edit and edit.is_in_place and not edit.span.overlaps(copy.code):
            return weight(edit.likeness) > copy.score
        return not self._belongs(copy) and not twins.is_distinctive(copy, self.shape)

    def _belongs(self, copy: Copy) -> bool:
        context = self.anchor.context
        if has_support(copy.likeness, context) or not (context.before or context.after):
            return True
        if copy.source.syntax.sort == "data":
            return bool(copy.likeness & SCOPE)  # Keys may stand in any order.
        # Joined to its neighbours, it has lost its lines and its inner scope but not its tokens.
        return not copy.exact and bool(context.scopes and copy.likeness & OUTERMOST_SCOPE)

    def _without_a_copy(
        self, source: Source, edit: Edit | None, copies: Copies
    ) -> tuple[Located, bool]:
        commented = find_commented_out(source, self.anchor, self.shape)
        if commented and not (edit and edit.is_in_place and not edit.span.overlaps(commented)):
            return changed(self.tree, source.place(commented), "commented out"), True
        if edit and (edit.is_in_place or hazards.in_conflict(source, edit.span)):
            why = "merge conflict" if hazards.in_conflict(source, edit.span) else EDITED
            return changed(self.tree, source.place(edit.span), why), True
        if source.is_excerpt:
            return missing(self.old, "file is too large to search", sure=False), True
        if copies.found and (copies.crowded or len(copies.found) > self.anchor.twins.here > 0):
            return missing(self.old, AMBIGUOUS, sure=False), False
        if edit:
            return changed(self.tree, source.place(edit.span), EDITED), False
        return missing(self.old, "lines are gone"), False

    def _in_other_files(self, paths: Iterable[str], extent: Extent) -> Located | None:
        anchor, line = self.anchor, self.old.start or 1
        found = {path: twins.copies_at(self.tree, path, anchor, self.shape, line) for path in paths}
        holders = {short_hash(path) for path, copies in found.items() if copies}
        stayed = extent == "hint" or (extent == "all" and holders.issuperset(anchor.twins.files))
        fitting = [
            copy
            for path, copies in found.items()
            for copy in self._of_one_file(copies, twins_stayed=stayed or self._is_renamed(path))
        ]
        best = twins.best_of(self._free(fitting))
        namesakes = [c for c in best if stem_of(c.source.path) == stem_of(self.old.path)]
        return self._among(namesakes or best) if best else None

    def _is_renamed(self, path: str) -> bool:
        """Whether it is the cited file in another folder or with another ending."""
        is_namesake = stem_of(path) == stem_of(self.old.path) and not self.anchor.twins.has_namesake
        return is_namesake and not self.tree.exists(self.old.path)

    def _of_one_file(self, copies: list[Copy], *, twins_stayed: bool) -> list[Copy]:
        if self._copies_left < self.anchor.twins.here:
            # The twins from the cited file may have come along, so choose as if it were that file.
            copies = twins.choose_here(Copies(copies, crowded=False), self.anchor)
        return [
            copy
            for copy in copies
            if twins.may_have_moved_to(copy, self.anchor, self.shape, twins_stayed=twins_stayed)
        ]

    def _free(self, copies: list[Copy]) -> list[Copy]:
        places = [(copy, copy.source.place(copy.span)) for copy in copies]
        return [copy for copy, at in places if not any(map(at.overlaps, self._taken))]

    def _among(self, copies: list[Copy]) -> Located:
        """Of copies that nothing tells apart, one that has not moved is the cited one."""
        verdicts = [self._verdict(copy) for copy in copies]
        decided = [v for v in verdicts if v.place == self.old or v.why == "merge conflict"]
        if decided or len(verdicts) == 1:
            return (decided or verdicts)[0]
        return changed(self.tree, verdicts[0].place, AMBIGUOUS, sure=False)

    def _verdict(self, copy: Copy) -> Located:
        source, anchor = copy.source, self.anchor
        place = source.place(self._with_blank_edges(source, copy.span))
        value = value_now(source, copy.span, anchor)
        if why := self._objection(copy, value):
            return replace(changed(self.tree, place, why), value=self._kept(source, why, value))
        is_news = anchor.value and value != anchor.value.text
        if is_news and self.tree.is_ignored(source.path):
            return missing(self.old, "is ignored by git")
        if copy.comments == "added":
            why = "a comment was added"
            return Located(
                place=place, status="changed", holds=True, why=why, value=value, tree=self.tree
            )
        return held(self.tree, self.old, place, value)

    def _kept(self, source: Source, why: str, value: str | None) -> str | None:
        """An edited comment leaves the value readable, which a review needs."""
        is_readable = value and why == COMMENT_EDITED and not self.tree.is_ignored(source.path)
        return value if is_readable else None

    def _objection(self, copy: Copy, value: str | None) -> str:
        if why := hazards.hazard(copy.source, copy.code, self.anchor):
            return why
        if homes.has_left(self.anchor, self.tree.source(self.old), copy, self.shape):
            return "moved to another scope"
        is_news = copy.exact and not self.anchor.continued
        if is_news and hazards.is_continued(copy.source, copy.code):
            return "continued on the next line"
        if copy.comments == "edited":
            return COMMENT_EDITED
        if copy.exact and hazards.nesting(copy.source, copy.code) != self.shape.nesting:
            return "nested differently"
        return EDITED if self.anchor.value and value is None else ""

    def _with_blank_edges(self, source: Source, span: Span) -> Span:
        first, last = span.first - self.anchor.blank_above, span.last + self.anchor.blank_below
        return source.clamp(first, last)
