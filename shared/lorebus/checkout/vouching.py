"""Give a memory from the shared folder its anchors, as of the moment when its file vouched for it.

A file holds only digests. The anchors are captured from the first of these that has all the lines:

1. The commit that the file names, if this history contains it.
2. The commit that last changed the file, and then the other versions of the cited files.
3. The files as they are now, wherever the lines have moved.

That depends on nothing but the files and git's history, so every clone comes to the same verdict.
Until its file is committed, a memory has the anchors that were captured when it was written.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lorebus.base.files import keep, kept
from lorebus.base.lru import Lru
from lorebus.base.text import as_text
from lorebus.checkout.anchors import File, Located, Tree, capture
from lorebus.checkout.anchors.digests import (
    find_bumped,
    find_by_digest,
    find_elsewhere,
    has_words_of,
)
from lorebus.checkout.anchors.disk import NoData
from lorebus.checkout.baseline import note_capture
from lorebus.checkout.git import OFFLINE, GitTimedOut, run_git
from lorebus.checkout.history import LOG_SECONDS, History
from lorebus.domain.citation import Place
from lorebus.domain.ids import derived_id
from lorebus.domain.state import EvidenceSet, Filed, Revision, Sighting
from lorebus.errors import Refused
from lorebus.language.references import references_in
from lorebus.language.support import says_together

# The cache sizes its values flatly, so with their anchors they take some ten times this.
MAX_KEPT_BYTES = 2**19
MAX_IDLE_COMMITS = 10

UNMATCHED = "its lines do not match their digest, and git's history here has none that do"


class Vouched(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a file vouched for. With `why`, some of its lines could not be found."""

    evidence: EvidenceSet | None = None
    commit: str | None = None
    why: str = ""
    found: Sequence[Place | None] = ()


class _Note(msgspec.Struct, frozen=True):
    # All that the result depends on.
    state: str
    vouched: Vouched


_notes = Lru[Vouched](MAX_KEPT_BYTES)


def vouching_key(text: str) -> str:
    """Name what a file vouches for. A pin or a new layout vouches for nothing."""
    return derived_id("".join(re.sub(r"(?m)^pinned:.*|[\"'\ufeff]", "", text).split()))


class Vouching:
    """Serves one operation. `folder` is where this checkout keeps what it has worked out."""

    def __init__(self, tree: Tree, history: History, folder: Path) -> None:
        self._tree, self._history, self._folder = tree, history, folder

    def anchored(self, revision: Revision) -> tuple[Revision, list[Located]]:
        """Return a revision with its anchors, or else with what has become of each citation."""
        filed = revision.filed
        if filed is None or revision.sighting or any(e.anchored for e in revision.evidence):
            return revision, []
        if not revision.evidence:
            return self._with_sighting(revision, filed), []
        vouched = self._noted(revision, filed)
        if vouched.evidence:
            return replace(revision, evidence=(vouched.evidence,)), []
        cited = zip(revision.evidence[0].citations, vouched.found, strict=True)
        return revision, [
            self._located(Place(c.path, c.start, c.end), p, vouched) for c, p in cited
        ]

    def is_in_place(self, revision: Revision) -> bool:
        """Whether its digests show, with no anchors, that no lines have left their files."""
        if revision.filed is None or not revision.evidence:
            return False
        cited = zip(revision.evidence[0].citations, revision.filed.digests, strict=True)
        return all(has_words_of(self._tree, *each) for each in cited)

    def note_written(self, path: str, text: str, evidence: EvidenceSet) -> None:
        """Keep the anchors of a file that this checkout writes."""
        note = _Note(vouching_key(text), Vouched(evidence=evidence))
        keep(self._folder / f"{derived_id(path)}.written", note)

    def _located(self, cited: Place, found: Place | None, vouched: Vouched) -> Located:
        if found:
            return Located(place=found, status="intact" if found == cited else "moved", holds=True)
        hidden = "" if self._tree.exists(cited.path) else self._tree.out_of_sight(cited.path)
        why = hidden or vouched.why
        return Located(
            place=cited, status="missing", holds=False, why=why, out_of_sight=bool(hidden)
        )

    def _with_sighting(self, revision: Revision, filed: Filed) -> Revision:
        if not references_in(revision.fact):
            return revision
        history = self._history
        # The file came with this checkout's code, so this checkout once had its names.
        seen = Sighting(
            at=revision.created_at,
            branch=history.branch,
            commit=self._noted(revision, filed).commit or history.head,
            checkout=history.checkout.id,
            names=filed.names or None,
        )
        return replace(revision, sighting=seen)

    def _noted(self, revision: Revision, filed: Filed) -> Vouched:
        """Look once for each version of the file: git writes it anew when a merge brings it."""
        for state in self._states(revision, filed):
            if vouched := _notes.get((self._folder, state)):
                return vouched
        states = list(self._states(revision, filed))
        file = self._folder / f"{derived_id(filed.path)}.{'committed' if filed.at else 'here'}"
        if (note := kept(file, _Note)) is None or note.state not in states:
            vouched = self._look(revision, filed)
            in_a_commit, on_the_disk, not_found = states
            state = in_a_commit if vouched.commit else not_found if vouched.why else on_the_disk
            note = _Note(state, vouched)
            keep(file, note)
        _notes.keep((self._folder, note.state), note.vouched)
        return note.vouched

    def _states(self, revision: Revision, filed: Filed) -> Iterator[str]:
        """Yield what a result depends on: found in a commit, found on the disk, and not found."""
        state = f"{filed.path} {filed.key} {filed.version} {filed.at} {self._history.is_shallow}"
        yield state
        yield (state := f"{state} {self._history.head}")
        files = (self._tree.file(path) for each in revision.evidence for path in each.paths)
        stamps = [each.stamp if type(each) is File else None for each in files]
        yield f"{state} {stamps} {self._tree.budget.seconds is None}"

    def _look(self, revision: Revision, filed: Filed) -> Vouched:
        if not revision.evidence:
            return Vouched(commit=self._last_change(filed))
        search = _Search(self._tree, self._history, revision, filed)
        is_named = search.has_digests and self._history.contains(filed.commit)
        if is_named and (vouched := search.at(str(filed.commit))):
            return vouched
        commit = self._last_change(filed)
        if commit and (vouched := search.at(commit)):
            return vouched
        is_settled = filed.at or (commit and self._history.is_committed(search.paths))
        if not is_settled and (vouched := self._written(filed) or search.now(far=False)):
            return vouched
        for each in self._other_versions(search.paths, commit) if search.has_digests else ():
            if vouched := search.at(each):
                return vouched if commit else replace(vouched, commit=None)
        return search.now(far=True) or search.failure()

    def _written(self, filed: Filed) -> Vouched | None:
        note = kept(self._folder / f"{derived_id(filed.path)}.written", _Note)
        return note.vouched if note and note.state == filed.key else None

    def _other_versions(self, paths: tuple[str, ...], commit: str | None) -> list[str]:
        """List those after the commit, oldest first, and then the earlier ones, newest first."""
        later = self._history.edits(paths, since=commit) if commit else []
        return list(dict.fromkeys([*reversed(later), *self._history.edits(paths, since=None)]))

    def _last_change(self, filed: Filed) -> str | None:
        """Return the commit since which the file has said this. None if it is not committed."""
        root, found = self._history.checkout.root, None
        tip = filed.at if self._history.knows(filed.at or None) else self._history.head
        for _ in range(MAX_IDLE_COMMITS if tip else 0):
            held = run_git(root, *OFFLINE, "cat-file", "blob", f"{tip}:{filed.path}")
            if held.returncode or vouching_key(as_text(held.stdout)) != filed.key:
                break
            asking = ("--literal-pathspecs", "rev-list", "-1", str(tip), "--", filed.path)
            try:
                found = os.fsdecode(run_git(root, *asking, timeout_seconds=LOG_SECONDS).stdout)
            except GitTimedOut:
                return self._history.head
            found = found.strip()
            tip = f"{found}^"
        return found or None


class _Search:
    """Looks for all the lines of one file's citations in one state of the repository."""

    def __init__(self, tree: Tree, history: History, revision: Revision, filed: Filed) -> None:
        self._disk, self._history, self._filed = tree, history, filed
        self._now = history.tree(filed.at) if filed.at else tree
        self._sync = revision.sync or says_together(revision.fact)
        self.paths = revision.evidence[0].paths
        places = (Place(c.path, c.start, c.end) for c in revision.evidence[0].citations)
        self._cited = list(zip(places, filed.digests, strict=True))
        # Lines without one were cited by hand, as they stood when the file was edited.
        self.has_digests = all(digest or not place.start for place, digest in self._cited)
        self._found: list[Place | None] = []
        self._why = ""

    def at(self, commit: str) -> Vouched | None:
        history = self._history
        tree = self._disk if history.is_as_in(commit, self.paths) else history.tree(commit)
        if evidence := self._captured(tree, self._in_place(tree), commit):
            if tree is self._disk:
                note_capture(tree, commit, evidence.citations, uncommitted=False)
            return Vouched(evidence=evidence, commit=commit)
        return None

    def now(self, *, far: bool) -> Vouched | None:
        tree, history, restored = self._now, self._history, dict[str, str]()
        self._found = self._in_place(tree)
        for number, (place, digest) in enumerate(self._cited):
            if far and digest and not self._found[number]:
                value = self._filed.value
                if bumped := value and find_bumped(_Edited(tree, restored), place, digest, value):
                    self._found[number], restored[place.path] = bumped
                else:
                    self._found[number] = find_elsewhere(tree, place, digest)
        commit = self._filed.at or history.head
        evidence = self._captured(
            _Edited(tree, restored) if restored else tree, self._found, commit
        )
        if evidence and not (restored or self._filed.at):
            evidence = replace(evidence, uncommitted=not history.is_committed(evidence.paths))
            note_capture(tree, history.head, evidence.citations, uncommitted=evidence.uncommitted)
        return Vouched(evidence=evidence) if evidence else None

    def failure(self) -> Vouched:
        if all(self._found):  # They cannot be cited, and the refusal names which.
            return Vouched(why=self._why, found=[None] * len(self._found))
        lost = next(p for (p, _), found in zip(self._cited, self._found, strict=True) if not found)
        why = UNMATCHED if self._now.exists(lost.path) else NoData.ABSENT.value
        return Vouched(why=why, found=self._found)

    def _in_place(self, tree: Tree) -> list[Place | None]:
        def find(place: Place, digest: str) -> Place | None:
            if digest:
                return find_by_digest(tree, place, digest)
            return place if place.path == "." or tree.exists(place.path) else None

        return [find(*each) for each in self._cited]

    def _captured(
        self, tree: Tree, found: list[Place | None], commit: str | None
    ) -> EvidenceSet | None:
        if not all(found):
            return None
        try:
            citations = capture(tree, list(filter(None, found)), sync=self._sync)
        except Refused as refusal:
            self._why = str(refusal).partition("\n")[0].removesuffix(".")
            return None
        evidence_id = derived_id(self._filed.key, str(commit))
        return EvidenceSet(id=evidence_id, citations=citations, commit=commit)


class _Edited(Tree):
    """A tree in which some files have another text."""

    def __init__(self, tree: Tree, texts: dict[str, str]) -> None:
        super().__init__(tree.root, tree.budget, None)
        self._tree, self._texts = tree, texts

    def exists(self, path: str) -> bool:
        return self._tree.exists(path)

    def read(self, path: str, max_bytes: int) -> bytes | NoData:
        with suppress(KeyError):
            return self._texts[path].encode(errors="replace")
        return self._tree.read(path, max_bytes)

    def entries(self, folder: str) -> list[str] | None:
        return self._tree.entries(folder)

    def list_paths(self) -> list[str]:
        return self._tree.paths

    def is_ignored(self, path: str) -> bool:
        return self._tree.is_ignored(path)
