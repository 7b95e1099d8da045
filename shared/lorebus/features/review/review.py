"""Review a change with the memories that held at its base.

Reading is all that it needs. It records the use of what held, and only for a change that is on the
default branch does it tell everyone what that change has settled.
"""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from lorebus.base.files import rewrite
from lorebus.base.text import as_text, exact_encoding
from lorebus.checkout.anchors import Tree
from lorebus.checkout.history import History
from lorebus.draft import Draft
from lorebus.errors import LorebusError, Refused
from lorebus.features.review.change import Change, Target, change_of, lines_of
from lorebus.features.review.findings import each_once
from lorebus.features.review.learning.learn import catch_up, proposals
from lorebus.features.review.memory_review import MemoryReview
from lorebus.features.review.shared_memories import SharedMemories, exported, folder_if_enough
from lorebus.memory import revise
from lorebus.memory.reports import record_omissions
from lorebus.memory.verify import Verification
from lorebus.memory.workspace import Inspection, Workspace, look_up
from lorebus.node_api.questions.lookup import ListMemories
from lorebus.results import Finding, Reviewed

MAX_NOTES = 20

# Gives the names in instruction files that a change from this base to this tree has killed.
DeadReferences = Callable[[History, str, Tree], list[Finding]]

_LEVELS = ("error", "warning", "note")


async def review(
    workspace: Workspace,
    target: Target,
    *,
    memories: Path | None,
    fix: bool,
    dead_references: DeadReferences,
) -> Reviewed:
    """With `memories`, an export or the shared folder, it asks no node and records nothing."""
    memories = memories or await asyncio.to_thread(folder_if_enough, workspace, target)
    here = Inspection(workspace, has_node=memories is None)
    change = await asyncio.to_thread(change_of, target, here.history, here.tree)
    if fix and not (target.staged or await asyncio.to_thread(_is_checked_out, change, here)):
        raise Refused(
            "The working tree does not hold that change, so it cannot be fixed here.\n"
            "Apply it, or check it out."
        )
    if memories is None:
        await catch_up(workspace)
        question = ListMemories(workspace.repo, workspace.now(), dead_rules_too=True)
        entries = await workspace.view.ask(question)
    else:
        entries = await asyncio.to_thread(exported, memories)
    shared = SharedMemories(here, change, target)
    entries = await asyncio.to_thread(shared.over, entries)
    reviewer = _Reviewer(workspace, here, change)
    await asyncio.to_thread(reviewer.memories.check, entries)
    dead = await asyncio.to_thread(dead_references, here.history, change.base, change.after)
    reviewer.memories.findings += dead
    proposed = await asyncio.to_thread(proposals, change, entries)
    if memories is None:
        await reviewer.record()
    result = await asyncio.to_thread(lambda: shared.completed(reviewer.result(proposed, fix=fix)))
    if memories is None:
        await _record_omissions(workspace, result, change.paths)
    return result


async def _record_omissions(workspace: Workspace, result: Reviewed, changed: list[str]) -> None:
    left, fixed = (
        {(each.memory, each.path) for each in findings if each.is_omission}
        for findings in (result.findings, result.fixed)
    )
    with suppress(LorebusError):
        await record_omissions(workspace, left | fixed, changed)
        await record_omissions(workspace, left, [path for _, path in fixed])


class _Reviewer:
    def __init__(self, workspace: Workspace, here: Inspection, change: Change) -> None:
        self._workspace, self._here, self._change = workspace, here, change
        self._verification = Verification(workspace, here)
        self.memories = MemoryReview(workspace, here, change, self._verification)

    async def record(self) -> None:
        corrections = await asyncio.to_thread(lambda: list(self._bumped_facts()))
        with suppress(LorebusError):  # The findings stand, whether or not they can be recorded.
            await self._verification.record()
            for memory_id, fact in corrections:
                memory = (await look_up(self._workspace, memory_id)).memory
                await revise.correct(self._workspace, memory, fact, ())

    def _bumped_facts(self) -> Iterator[tuple[str, str]]:
        """Yield the facts that a merged bump outdated, with the new value in place of the old."""
        history = self._here.history
        is_at_head = self.memories.touched and self._change.head in (None, history.head)
        if not (is_at_head and history.is_on_default):
            return
        # A review edits no file of the shared folder.
        for entry in (each for each in self.memories.touched if not each.memory.file):
            ruling = self._verification.verify(entry)
            is_bumped = ruling.verdict == "stale" and ruling.revision.sync
            if is_bumped and ruling.decisive and (fact := ruling.decisive.examination.suggestion):
                is_ours = history.descends(history.head, ancestor=entry.memory.default_commit)
                if is_ours and history.is_committed(ruling.decisive.examination.paths):
                    yield entry.memory.id, fact

    def result(self, proposed: list[Draft], *, fix: bool) -> Reviewed:
        found = each_once(self.memories.findings)
        findings = sorted(found, key=lambda f: (_LEVELS.index(f.level), f.path, f.line, f.memory))
        fixed = [each for each in findings if fix and _apply_suggestion(self._change, each)]
        mended = {(each.path, each.line, each.suggestion) for each in fixed}
        left = [each for each in findings if (each.path, each.line, each.suggestion) not in mended]
        return Reviewed(
            findings=left + list(self.memories.notes.values())[:MAX_NOTES],
            proposals=proposed,
            fixed=fixed,
            base=self._change.base,
            files=len(self._change.files),
        )


def _is_checked_out(change: Change, here: Inspection) -> bool:
    return change.head is None or here.history.is_as_in(change.head, tuple(change.paths))


def _apply_suggestion(change: Change, finding: Finding) -> bool:
    """Write a suggestion into the working tree, changing no other byte. Return whether it was."""
    # A line that is not as it was reviewed is left alone.
    reviewed = lines_of(change.after, finding.path)[finding.line - 1 : finding.line]
    path = (change.root / finding.path).resolve()
    if finding.suggestion is None or not reviewed or not path.is_relative_to(change.root):
        return False
    try:
        data = path.read_bytes()
        fixed = _with_line(data, finding.line, reviewed[0], finding.suggestion)
        if fixed is not None:
            rewrite(path, fixed)
    except (OSError, UnicodeError):
        return False
    return fixed is not None


def _with_line(data: bytes, number: int, old: str, new: str) -> bytes | None:
    """Return the file with one line replaced, or None if that line is no longer `old`."""
    encoding = exact_encoding(data)
    lines = data.decode(encoding, "surrogateescape").split("\n")
    written = lines[number - 1].lstrip("\ufeff").removesuffix("\r") if number <= len(lines) else ""
    if as_text(written.encode("utf-8", "surrogateescape"), stray="latin-1") != old:
        return None
    if written != old:  # The line is in latin-1, and stays so.
        new = new.encode("latin-1").decode(encoding, "surrogateescape")
    lines[number - 1] = lines[number - 1].replace(written, new, 1)
    return "\n".join(lines).encode(encoding, "surrogateescape")
