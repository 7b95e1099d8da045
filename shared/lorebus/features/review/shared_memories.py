"""Judge a change by the shared folder of its base, so that it cannot switch off what it breaks.

The change's own files count only to add a rule, or to show that it has seen to an outdated memory.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from lorebus.checkout.anchors import CommitTree, WorkTree
from lorebus.checkout.git import ask_git
from lorebus.checkout.history import History
from lorebus.domain.overlay import Overlay
from lorebus.domain.state import SHARED_FOLDER, Entry, MemoryState
from lorebus.errors import Refused
from lorebus.features.review.change import Change, Target, change_of
from lorebus.memory.export_format import read_export
from lorebus.memory.shared_folder import reader
from lorebus.memory.workspace import Inspection, Workspace
from lorebus.results import Finding, Reviewed


def folder_if_enough(workspace: Workspace, target: Target) -> Path | None:
    """Return the folder if the base has one and this home has no log, as in CI. It runs git."""
    if workspace.home.store.exists() or workspace.is_shared:
        return None
    root = workspace.checkout.root
    change = change_of(target, History(workspace.checkout, None), WorkTree(root))
    trees = change.before, change.after
    return root / SHARED_FOLDER if any(each.exists(SHARED_FOLDER) for each in trees) else None


def exported(path: Path) -> list[Entry]:
    """Read an export of version 0.1. The folder stands for none, since it is read in any case."""
    if path.parts[-2:] == Path(SHARED_FOLDER).parts:
        return []
    if path.is_dir():
        raise Refused(
            f"{path} is a folder.\nName {SHARED_FOLDER}, or a file from `lorebus export`."
        )
    return read_export(path)


class SharedMemories:
    """Its methods read files and run git, so call them in a thread."""

    def __init__(self, here: Inspection, change: Change, target: Target) -> None:
        self._here, self._change, self._target = here, change, target

    def over(self, entries: Sequence[Entry]) -> list[Entry]:
        """Return these memories, with the base's in place of any that have the same ids."""
        known = self._at_fork.by_id.keys() | self._at_tip.by_id.keys()
        others = [each for each in entries if each.memory.id not in known]
        return others + [Entry(self._with_older(each)) for each in self._at_tip.given.values()]

    def completed(self, reviewed: Reviewed) -> Reviewed:
        """Add the mistakes in the change's files, and say which file to update for a memory."""
        mistakes = (
            Finding(
                rule="memory-unreadable",
                level="error",
                memory="",
                path=each.path,
                line=each.line,
                message=each.message,
                fact="",
            )
            for each in self._changed.mistakes
        )
        findings = (told for each in reviewed.findings for told in self._with_file(each))
        return replace(reviewed, findings=[*mistakes, *findings])

    def _with_file(self, finding: Finding) -> Iterator[Finding]:
        memory = self._at_tip.by_id.get(finding.memory)
        if memory is None or finding.rule != "memory-outdated":
            yield finding
        elif not self._is_seen_to(memory):
            said = f"That updates {memory.file}, which belongs in this change."
            yield replace(finding, message=f"{finding.message} {said}")

    def _is_seen_to(self, memory: MemoryState) -> bool:
        """Whether the change deletes its file, or leaves one that holds."""
        if now := self._changed.by_id.get(memory.id):
            verifier = self._here.verifier_of(self._change.after)
            return verifier.best_ruling(now.revisions[::-1]).is_served
        return memory.file in self._change.paths and not self._change.after.exists(memory.file)

    def _with_older(self, memory: MemoryState) -> MemoryState:
        """Add the file as it was where the change began, for code that its base has left behind."""
        older = self._at_fork.given.get(memory.id)
        if older is None or _keys(older) == _keys(memory):
            return older or memory
        return replace(memory, revisions=older.revisions + memory.revisions)

    @cached_property
    def _at_fork(self) -> Overlay:
        return reader.in_commit(self._here.history.tree(self._change.base))

    @cached_property
    def _at_tip(self) -> Overlay:
        """The folder of the branch that the change is for, which may have moved on since."""
        history, target = self._here.history, self._target
        is_of_a_branch = not (target.staged or target.range or target.patch is not None)
        named = target.base or (history.default_tip if is_of_a_branch else None)
        tip = self._id_of(f"{named}^{{commit}}") if named else None
        if tip is None or tip == self._change.base:
            return self._at_fork
        folders = {self._id_of(f"{each}:{SHARED_FOLDER}") for each in (tip, self._change.base)}
        return reader.in_commit(history.tree(tip)) if len(folders) > 1 else self._at_fork

    def _id_of(self, name: str) -> str | None:
        asking = ("rev-parse", "--verify", "--quiet", "--end-of-options", name)
        return ask_git(self._change.root, *asking)

    @cached_property
    def _changed(self) -> Overlay:
        paths = [each for each in self._change.paths if each.startswith(f"{SHARED_FOLDER}/")]
        if not paths:
            return Overlay()
        if isinstance(after := self._change.after, CommitTree):
            return reader.in_commit(after, paths)
        return reader.on_disk(after.root, {}, paths)


def _keys(memory: MemoryState) -> list[str]:
    return [each.filed.key for each in memory.revisions if each.filed]
