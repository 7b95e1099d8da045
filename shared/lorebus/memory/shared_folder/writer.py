"""Update the shared folder's files with what a caller in this checkout has just published.

Nothing that was only read, used or received from others comes here, so none of it changes a file.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import cast

from msgspec.structs import replace

from lorebus.base.files import keep, kept, rewrite
from lorebus.base.text import as_text
from lorebus.checkout.anchors import shared_value
from lorebus.checkout.anchors.digests import digest_of, find_by_digest
from lorebus.checkout.citations import Parsed
from lorebus.checkout.git import OFFLINE, ask_git, run_git
from lorebus.checkout.history import MAX_VERSIONS
from lorebus.checkout.verifier import Examined, Ruling
from lorebus.checkout.withheld import WithheldLines
from lorebus.domain import events
from lorebus.domain.citation import Citation, Place
from lorebus.domain.events import Event, Receipt
from lorebus.domain.evidence_sets import evidence_of
from lorebus.domain.evolve import begin
from lorebus.domain.expiry import live_revisions
from lorebus.domain.ids import derived_id
from lorebus.domain.state import (
    INSTRUCTION,
    LEARNT,
    REVIEWER,
    SHARED_FOLDER,
    EvidenceSet,
    MemoryState,
    Revision,
)
from lorebus.errors import Unavailable
from lorebus.language.references import references_in
from lorebus.memory.approval import Approvals
from lorebus.memory.shared_folder.memory_file import (
    ANYWHERE,
    BadFile,
    MemoryFile,
    citation_text,
    id_in,
    path_for,
    read_file,
)
from lorebus.memory.shared_folder.reader import text_on_disk
from lorebus.memory.shared_folder.sync import FollowedMemories
from lorebus.memory.workspace import Inspection, Workspace


def changes_files(event: Event) -> bool:
    if event.agent == REVIEWER:  # It also works unasked, in the background.
        return False
    if isinstance(event, events.MemoryVerified):
        return event.cause in ("confirmed", "restated")
    if isinstance(event, events.MemoryCreated):
        return is_for_sharing(event)
    others = events.MemoryErased | events.MemoryMerged | events.ConflictResolved
    return isinstance(event, events.MemoryEvent | others)


def is_for_sharing(said: events.Stating | Revision) -> bool:
    """Whether it is neither a rule of an instruction file, nor one that any clone learns again."""
    return said.origin != INSTRUCTION and LEARNT not in said.tags


class FolderWriter:
    """Make it on the event loop. Its methods read and write files, so call them in a thread."""

    def __init__(self, workspace: Workspace) -> None:
        self._here, self._root = Inspection(workspace), workspace.checkout.root
        # The names are empty where there is no team.
        self._cache, self._own_names = workspace.shared_cache, workspace.member_folder.own_names()
        self._followed, self._now = FollowedMemories(workspace), workspace.now()
        # By memory, the files that give it, the one that is served first.
        self._paths: dict[str, list[str]] = {}
        self._new: set[str] = set()
        # By memory, the file that was written or deleted.
        self.changed: dict[str, str] = {}
        self._approvals = Approvals(workspace, self._here.support)

    def apply(self, published: Sequence[Event], before: Iterable[MemoryState]) -> None:
        """Write the events' effects. `before` are their memories, as this checkout had them."""
        memories = self._know(before)
        try:
            for event in published:
                if isinstance(event, events.MemoryCreated):
                    self._new.add(str(events.memory_id_of(event)))
                    self.write(begin(event, Receipt("", event.at), 0))
                else:
                    self._apply(event, memories)
        finally:
            self._follow()

    def _follow(self) -> None:
        written = {memory_id for memory_id, paths in self._paths.items() if paths}
        self._followed.add(written & self._new, older=False)
        self._followed.add(written, older=True)

    def write(self, memory: MemoryState) -> bool:
        """Write a memory of the log as it holds here, and return whether it does.

        A file vouches for the code as it is now, so a memory that is withheld gets none.
        """
        live = live_revisions(memory, self._now)
        ruling = self._here.verifier.best_ruling(live) if live else None
        if ruling is None or ruling.verdict in ("stale", "elsewhere"):
            return False
        if memory.id not in self._new and self._approvals.awaited_here(memory.id, ruling):
            return False
        revision, evidence = ruling.revision, None
        file = replace(
            MemoryFile.saying(revision),
            notes=revision.notes,
            confirmed=revision.confirmed,
            pinned=memory.pinned,
        )
        if ruling.decisive and ruling.decisive.examination.holds:
            evidence = self._as_it_stands(ruling.decisive.evidence, ruling)
        elif revision.evidence or not ruling.is_served:
            return False
        self._save(memory.id, self._citing(file, evidence, is_new=True), evidence)
        return True

    def write_each(self, logged: Iterable[MemoryState], before: Iterable[MemoryState]) -> list[str]:
        """Write those that hold here as the log has them, and return their ids."""
        self._know(before)
        try:
            return [memory.id for memory in logged if self.write(memory)]
        finally:
            self._follow()

    def restore(
        self, logged: Iterable[MemoryState], before: Iterable[MemoryState], replaced: Sequence[str]
    ) -> None:
        """Put the files of these memories back, after an undo.

        The log has the wordings of every branch, so each file gets the one that it last had here.
        """
        here, followed = self._know(before), self._followed.ids(older_too=True)
        for memory in (each for each in logged if each.id in followed):
            live, now = live_revisions(memory, self._now), here.get(memory.id)
            last = now.revisions[-1].id if now and now.file else kept(self._deleted(memory.id), str)
            likeliest = (r for id in (last, *replaced) for r in live if r.id == id)
            wanted = list(islice(likeliest, 1)) or live
            for path, text in self._committed_versions(memory.id) if wanted else ():
                if any(_says(text, memory, each) for each in wanted):
                    self._put(memory.id, path, text)
                    break
            else:
                self.write(replace(memory, revisions=tuple(reversed(wanted))))

    def _deleted(self, memory_id: str) -> Path:
        """Return the file that names the revision which a deleted file gave."""
        return self._cache / "deleted" / derived_id(memory_id)

    def _know(self, memories: Iterable[MemoryState]) -> dict[str, MemoryState]:
        by_id = {each.id: each for each in memories}
        for memory in by_id.values():
            filed = (each.filed for each in reversed(memory.revisions))
            self._paths[memory.id] = [each.path for each in filed if each]
        return by_id

    def _apply(self, event: Event, memories: dict[str, MemoryState]) -> None:
        memory_id = str(events.memory_id_of(event))
        memory, old = memories.get(memory_id), self._read(memory_id)
        if isinstance(event, events.MemoryCorrected) and (old or is_for_sharing(event)):
            pinned = old.pinned if old else bool(memory and memory.pinned)
            file = replace(MemoryFile.saying(event), notes=event.notes, pinned=pinned)
            self._vouch(memory_id, file, old, event)
        elif isinstance(event, events.MemoryVerified) and memory:
            self._verified(memory, old, event)
        elif isinstance(event, events.MemoryPinned):
            if old and old.pinned != event.pinned:
                self._put(
                    memory_id, self._paths[memory_id][0], replace(old, pinned=event.pinned).text()
                )
        elif isinstance(event, events.ConflictResolved):
            self._resolved(event, memories)
        elif isinstance(event, events.MemoryMerged):
            survivor = memories.get(event.other_memory_id)
            if old and survivor and self._reaches_the_team(survivor):
                self._delete(memory_id, memory)
        elif isinstance(event, events.MemoryForgotten | events.MemoryErased):
            self._delete(memory_id, memory)

    def _resolved(self, event: events.ConflictResolved, memories: dict[str, MemoryState]) -> None:
        """Delete the file of a side that lost, unless it has been corrected since."""
        one = event.memory_id, event.revision_id
        for memory_id, revision_id in (one, (event.other_memory_id, event.other_revision_id)):
            side = memories.get(memory_id)
            if side and side.revision(revision_id) and revision_id not in event.keep:
                self._delete(memory_id, side)

    def _reaches_the_team(self, memory: MemoryState) -> bool:
        if memory.file:
            return bool(self._paths.get(memory.id))
        return not is_for_sharing(memory.revisions[-1]) or self.write(memory)

    def _verified(
        self, memory: MemoryState, old: MemoryFile | None, event: events.MemoryVerified
    ) -> None:
        revision = memory.revision(event.revision_id)
        if revision is None or not (old or is_for_sharing(revision)):
            return
        if old is None and self._own_names and revision.author not in self._own_names:
            return  # Its author's file is on the way, and a second one would stop the pull.
        if old is None and not event.by_person and self._awaits_approval(memory, revision, event):
            return
        base = old or replace(
            MemoryFile.saying(revision),
            notes=revision.notes,
            confirmed=revision.confirmed,
            pinned=memory.pinned,
        )
        file = replace(
            base,
            notes=base.notes or event.notes,
            tags=tuple(dict.fromkeys((*base.tags, *event.tags))),
            sync=base.sync or event.sync,
            forbid=event.forbid or base.forbid,
            confirmed=base.confirmed or event.cause == "confirmed",
        )
        holds = bool(old) and self._here.verifier.rule_on(revision).is_served
        brings_lines = event.citations and (event.cause == "confirmed" or not base.citations)
        if holds and not brings_lines and file.sync == base.sync:
            self._save(memory.id, file, self._evidence_of(revision))
        elif event.citations or not revision.evidence:
            self._vouch(memory.id, file, old, event, holds=holds)

    def _awaits_approval(
        self, memory: MemoryState, revision: Revision, event: events.MemoryVerified
    ) -> bool:
        """Whether it still does. A file counts as approval, and an agent cannot give that."""
        if not self._approvals.has_team:
            return False
        vouched = replace(revision, evidence=evidence_of(event) or revision.evidence)
        return bool(self._approvals.awaited_here(memory.id, self._here.verifier.rule_on(vouched)))

    def _evidence_of(self, revision: Revision) -> EvidenceSet | None:
        anchored, lost = self._here.vouching.anchored(revision)
        return anchored.evidence[0] if anchored.evidence and not lost else None

    def _vouch(
        self,
        memory_id: str,
        file: MemoryFile,
        old: MemoryFile | None,
        event: events.Citing,
        *,
        holds: bool = False,
    ) -> None:
        """Write a file with an event's evidence, so that it differs if it vouches for anything new.

        Two branches that confirm one memory write the same bytes, so they merge.
        """
        citations = tuple(each for each in event.citations if isinstance(each, Citation))
        evidence = self._kept(event, citations) if citations else None
        is_new = old is None or isinstance(event, events.MemoryCorrected)
        file = self._citing(file, evidence, is_new=is_new, old=old)
        if old and (file.fact, file.citations, file.names) == (old.fact, old.citations, old.names):
            if holds:
                file = replace(file, commit=old.commit, checks=old.checks)
            elif not is_new or file == old:
                file = replace(file, checks=old.checks + 1)
        self._save(memory_id, file, evidence)

    def _kept(self, event: events.Citing, citations: tuple[Citation, ...]) -> EvidenceSet:
        """Return an event's evidence, with the anchors that a team's bus was not given."""
        brought = EvidenceSet(
            id=event.id, citations=citations, commit=event.commit, uncommitted=event.uncommitted
        )
        withheld = WithheldLines(self._here.history.checkout).get(event.id)
        return replace(brought, citations=withheld.citations) if withheld else brought

    def _as_it_stands(self, evidence: EvidenceSet, ruling: Ruling) -> EvidenceSet:
        """Capture the places anew, unless they have just been."""
        standing = cast(Examined, ruling.decisive).examination.standing
        if all(each.as_captured for each in standing):
            return evidence
        parsed = Parsed(tuple(each.place for each in standing), ())
        captured = self._here.collector.collect(parsed, sync=ruling.revision.sync)
        return replace(
            evidence,
            citations=captured.citations,
            commit=self._here.history.head,
            uncommitted=captured.uncommitted,
        )

    def _citing(
        self,
        file: MemoryFile,
        evidence: EvidenceSet | None,
        *,
        is_new: bool,
        old: MemoryFile | None = None,
    ) -> MemoryFile:
        if evidence is None:
            return replace(file, citations=(), value="", commit=None, names=self._names(file.fact))
        history, unmoved = self._here.history, {} if is_new or old is None else self._unmoved(old)
        commits = (history.default_base, history.head) if is_new else ()
        cited = (
            unmoved.get(Place(c.path, c.start, c.end))
            or citation_text(c, digest_of(self._here.tree, c))
            for c in evidence.citations
        )
        return replace(
            file,
            citations=tuple(cited),
            value=shared_value(evidence.citations) or "",
            names=(),
            commit=next((each for each in commits if history.is_as_in(each, evidence.paths)), None),
        )

    def _unmoved(self, old: MemoryFile) -> dict[Place | None, str]:
        """Return the citations that are still found, as they are written, by their place now."""
        cited = zip(old.cited, old.citations, strict=True)
        return {find_by_digest(self._here.tree, *each): text for each, text in cited if each[1]}

    def _names(self, fact: str) -> tuple[str, ...]:
        placed = {each.text for each in references_in(fact) if each.is_placed}
        existing = self._here.watch.existing(fact) if self._here.watch else ()
        return tuple(e.text + ANYWHERE * (e.text in placed and not e.in_place) for e in existing)

    def _read(self, memory_id: str) -> MemoryFile | None:
        for path in self._paths.get(memory_id, [])[:1]:
            with suppress(BadFile):
                return read_file(text_on_disk(self._root, path))
        return None

    def _save(self, memory_id: str, file: MemoryFile, evidence: EvidenceSet | None) -> None:
        path, *others = self._paths.get(memory_id) or [path_for(memory_id, file)]
        file = replace(file, id=None if id_in(path) == memory_id else memory_id)
        if file != self._read(memory_id):
            text = file.text()
            if evidence:
                self._here.vouching.note_written(path, text, evidence)
            for other in others:
                self._put(memory_id, other, None)
            self._put(memory_id, path, text)
        self._paths[memory_id] = [path]

    def _delete(self, memory_id: str, memory: MemoryState | None) -> None:
        if memory and memory.file:
            keep(self._deleted(memory_id), memory.revisions[-1].id)
        for path in self._paths.pop(memory_id, ()):
            self._put(memory_id, path, None)

    def _put(self, memory_id: str, path: str, text: str | None) -> None:
        file, self.changed[memory_id] = self._root / path, path
        try:
            if text is None or file.is_symlink():
                file.unlink(missing_ok=True)
            if text is not None:
                rewrite(file, text.encode())
        except OSError as error:
            raise Unavailable(
                f"The log has the change, but {path} could not be written: {error.strerror}.\n"
                "Mend that, then make the change again."
            ) from error

    def _committed_versions(self, memory_id: str) -> Iterator[tuple[str, str]]:
        pattern = f"{SHARED_FOLDER}/*-{memory_id}.md"
        asking = ("log", f"-{MAX_VERSIONS}", "--format=%H", "--name-only", "--diff-filter=AM", "-z")
        parts = (ask_git(self._root, *asking, "--", pattern) or "").replace("\n", "").split("\0")
        for commit, path in zip(parts[::2], parts[1::2], strict=False):
            if path.rpartition("/")[0] == SHARED_FOLDER:
                held = run_git(self._root, *OFFLINE, "cat-file", "blob", f"{commit}:{path}")
                yield path, as_text(held.stdout)


def _says(text: str, memory: MemoryState, revision: Revision) -> bool:
    try:
        file = read_file(text)
    except BadFile:
        return False
    is_same = file.statement() == MemoryFile.saying(revision).statement()
    return is_same and file.pinned == memory.pinned and file.confirmed <= revision.confirmed
