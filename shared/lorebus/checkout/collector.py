"""Turn citations as people and agents write them into evidence that can be stored."""

from collections.abc import Sequence

from lorebus import limits
from lorebus.checkout.anchors import Tree, WorkTree, capture, shared_value
from lorebus.checkout.baseline import note_capture
from lorebus.checkout.citations import Parsed, parse_citations
from lorebus.checkout.examination import examine
from lorebus.checkout.history import History
from lorebus.checkout.worktrees import Worktrees
from lorebus.domain.citation import Citation, Place
from lorebus.domain.commands import Captured
from lorebus.errors import Refused
from lorebus.language.refusals import refuse_broken_text, refuse_secret
from lorebus.language.secrets import mask_secrets


class Collector:
    def __init__(self, repo: str, tree: WorkTree, history: History) -> None:
        self._repo, self._tree, self._history = repo, tree, history

    def parse(self, given: str | Sequence[str], *, subfolder: str | None = None) -> Parsed:
        checkout = self._history.checkout
        worktrees = Worktrees(checkout)
        refuse_broken_text("citation", "".join(given))
        try:
            parsed = parse_citations(
                given,
                root=str(checkout.root),
                repo=self._repo,
                files=self._tree,
                subfolder=checkout.subfolder if subfolder is None else subfolder,
                is_beside=worktrees.has,
            )
        except Refused as refusal:  # It quotes the citation.
            raise Refused(mask_secrets(str(refusal))) from None
        _refuse_excess(parsed)
        for text in (*parsed.notes, *(place.path for place in parsed.places)):
            refuse_secret("citation", text)
        return worktrees.kept_here(parsed)

    def collect(self, parsed: Parsed, *, sync: bool, tree: Tree | None = None) -> Captured:
        """Capture from the working tree, or from the commit whose tree is given."""
        if not parsed.places:
            return Captured(notes=parsed.notes)
        citations = capture(tree or self._tree, parsed.places, sync=sync)
        uncommitted = tree is None and not self._history.is_committed(_paths(parsed.places))
        if tree is None:
            note_capture(self._tree, self._history.head, citations, uncommitted=uncommitted)
        return Captured(
            citations=citations,
            notes=parsed.notes,
            checkout=None if tree else self._history.checkout.id,
            uncommitted=uncommitted,
            default_commit=self._default_commit(citations, is_here=tree is None),
        )

    def _default_commit(self, citations: tuple[Citation, ...], *, is_here: bool) -> str | None:
        """Return the default branch's commit if the lines hold there too, as most do."""
        base = self._history.default_base
        if base is None or (is_here and self._history.is_as_in(base, _paths(citations))):
            return base
        there = examine(self._history.tree(base), citations, "", search=False)
        same_value = there.value == shared_value(citations)
        return base if there.holds and same_value else None


class NoteCollector(Collector):
    """Takes every citation for a note: personal memories have no code to be checked against."""

    def parse(self, given: str | Sequence[str], *, subfolder: str | None = None) -> Parsed:
        texts = [given] if isinstance(given, str) else given
        parsed = Parsed((), tuple(filter(None, map(str.strip, texts))))
        _refuse_excess(parsed)
        for note in parsed.notes:
            refuse_broken_text("citation", note)
            refuse_secret("citation", note)
        return parsed


def with_notes(parsed: Parsed, notes: Sequence[str]) -> Parsed:
    joined = Parsed(parsed.places, tuple(dict.fromkeys((*parsed.notes, *notes))))
    _refuse_excess(joined)
    return joined


def _paths(places: Sequence[Place]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(place.path for place in places))


def _refuse_excess(parsed: Parsed) -> None:
    if len(parsed.places) > limits.MAX_CITATIONS:
        raise Refused(
            f"This cites {len(parsed.places):,} places; the limit is {limits.MAX_CITATIONS}.\n"
            "Cite the few that show the fact best."
        )
    if len(parsed.notes) > limits.MAX_NOTES or any(
        len(note) > limits.MAX_NOTE_CHARS for note in parsed.notes
    ):
        raise Refused(
            f"Evidence that is not code is limited to {limits.MAX_NOTES} notes of "
            f"{limits.MAX_NOTE_CHARS:,} characters.\nQuote only the words that matter."
        )
