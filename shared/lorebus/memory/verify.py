"""Check memories against the working tree, and gather what that gives the log to record."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from lorebus.checkout.baseline import is_unedited
from lorebus.checkout.shared_checks import anchors_to_share, check_to_share, file_check_to_share
from lorebus.checkout.verifier import Ruling
from lorebus.domain.commands import ShareCheck
from lorebus.domain.decide import decide
from lorebus.domain.events import Event, Told
from lorebus.domain.expiry import live_revisions, shown_revision
from lorebus.domain.ids import derived_id
from lorebus.domain.state import INSTRUCTION, Conflict, Entry, MemoryState, Revision
from lorebus.memory.approval import Approvals, how_to_approve
from lorebus.memory.present import checked
from lorebus.memory.reports import is_new_use, new_withheld, reports_of
from lorebus.memory.workspace import FileRules, Inspection, Workspace
from lorebus.node_api.questions.background import Record
from lorebus.node_api.questions.search import Found, Search
from lorebus.results import Memory, Unapproved

_UNTRACKED = "git does not track a file that it cites. Its lines reach the team once you commit it."


def rules_mark(workspace: Workspace) -> Path:
    """Return the file that shows that this repository has imported rules. Each import writes it."""
    return workspace.home.cache / "instructions" / derived_id("rules", workspace.repo)


def _has_rules(entries: Iterable[Entry]) -> bool:
    return any(each.memory.revisions[-1].origin == INSTRUCTION for each in entries)


class Verification:
    """Check memories against a checkout. The plain methods read files: call them in a thread."""

    def __init__(self, workspace: Workspace, here: Inspection) -> None:
        self.now = workspace.now()
        self._workspace, self._here = workspace, here
        self._events: list[Event] = []
        self._used: list[Told] = []
        self.approvals = Approvals(workspace, here.support)
        # The revisions whose words this checkout's own files hold. Those need no approval.
        self._in_files: set[str] = set()

    @cached_property
    def _instructions(self) -> FileRules:
        return self._workspace.file_rules(self._workspace, self._here)

    async def candidates(self, search: Search) -> Found:
        if not rules_mark(self._workspace).exists():
            found = await self._workspace.view.ask(search)
            if not _has_rules(each.entry for each in found.matches):
                self._here.expect(each.entry for each in found.matches)
                return found
        found = await self._instructions.search(search)
        self._here.expect(each.entry for each in found.matches)
        return found

    async def sync_instruction_rules(self, entries: list[Entry]) -> bool:
        """If any entry is an instruction rule, update the rules from their files, and say so."""
        if has_rules := _has_rules(entries):
            await self._instructions.sync_instruction_rules()
        return has_rules

    def verify(self, entry: Entry) -> Ruling:
        live = live_revisions(entry.memory, self.now) or [shown_revision(entry.memory, self.now)]
        if _has_rules([entry]) and (ruling := self._instructions.ruling(entry.memory, live)):
            self._in_files.update([ruling.revision.id] * (ruling.verdict != "elsewhere"))
            return ruling
        ruling = self._here.verifier.best_ruling(live)
        self._share(entry, ruling)
        return ruling

    def is_unedited(self, revision: Revision) -> bool:
        """Whether it cites files, and git shows that none of them has changed since."""
        sets, here = revision.current_evidence, self._here
        return bool(sets) and all(is_unedited(here.tree, here.history, each) for each in sets)

    def rule_on(self, revision: Revision) -> Ruling:
        return self._here.verifier.rule_on(revision)

    def rivals_that_hold(
        self, entry: Entry, served: Ruling, others: Sequence[Entry]
    ) -> list[tuple[Entry, Ruling]]:
        """Return the other sides of the served revision's conflicts that hold here too."""
        by_id, found = {each.memory.id: each for each in (entry, *others)}, []
        for conflict in entry.conflicts:
            sides = [side for side in conflict.sides if side.revision_id != served.revision.id]
            if len(sides) == 1 and (rival := by_id.get(sides[0].memory_id)):
                revision = rival.memory.revision(sides[0].revision_id)
                if revision and (ruling := self._rival_ruling(rival, revision, entry)):
                    found.append((rival, ruling))
        return found

    def present(self, entry: Entry, ruling: Ruling) -> Memory:
        memory = checked(entry, ruling, self.now, self._here)
        return replace(memory, unapproved=self.unapproved(entry, ruling))

    def unapproved(self, entry: Entry, ruling: Ruling) -> Unapproved | None:
        """Say why this reader's agents are not given it unasked, if it waits for a person."""
        if self._needs_none(ruling):
            return None
        return self.approvals.awaited_here(entry.memory.id, ruling)

    def unapproved_for_anyone(self, entry: Entry, ruling: Ruling) -> Unapproved | None:
        if self._needs_none(ruling):
            return None
        return self.approvals.awaited_by_anyone(entry.memory.id, ruling)

    def verdict_on(self, entry: Entry, *, also: Sequence[Conflict] = ()) -> Memory:
        """Verify and present a memory. `also` holds conflicts raised after it was read."""
        own = (c for c in also if any(side.memory_id == entry.memory.id for side in c.sides))
        entry = replace(entry, conflicts=tuple(dict.fromkeys((*entry.conflicts, *own))))
        return self.present(entry, self.verify(entry))

    def warning_about(self, entry: Entry) -> str | None:
        """Return a warning for its writer, if the memory or its cited lines are withheld."""
        ruling = self.verify(entry)
        review = self.present(entry, ruling).review
        if review is None:
            sets = entry.memory.revisions[-1].current_evidence
            awaited = self.unapproved_for_anyone(entry, ruling)
            warnings = [_UNTRACKED] if any(each.is_withheld for each in sets) else []
            return "\n".join(warnings + ([how_to_approve(awaited)] if awaited else [])) or None
        return (
            f"It is stored, but withheld: {review.why}.\n"
            f"Correct it, or if it is true as it stands, confirm it: {review.confirm}"
        )

    def note_use(self, entry: Entry, ruling: Ruling, *, for_task: bool = False) -> None:
        if is_new_use(self._workspace, ruling.revision.id):
            self._used.append(Told.of(entry.memory.id, ruling.revision.id, for_task=for_task))

    async def record(self, withheld: Sequence[Memory] = ()) -> None:
        """Have the node publish the uses and checks, so that the caller waits for no disk."""
        workspace, events = self._workspace, self._events
        if (spared := new_withheld(workspace, withheld)) or self._used:
            used = tuple(self._used)
            events = [
                *events,
                *reports_of(workspace, self._here.history, used=used, withheld=spared),
            ]
        if events:
            await workspace.view.ask(Record(workspace.repo, tuple(events)))

    def _needs_none(self, ruling: Ruling) -> bool:
        """Whether approval is beside the point: it is this checkout's rule, or is not served."""
        return ruling.revision.id in self._in_files or ruling.verdict == "elsewhere"

    def _rival_ruling(self, rival: Entry, revision: Revision, entry: Entry) -> Ruling | None:
        ruling = self.rule_on(revision) if rival is entry else self.verify(rival)
        return ruling if ruling.is_served and ruling.revision.id == revision.id else None

    def _share(self, entry: Entry, ruling: Ruling) -> None:
        if entry.memory.file and entry.logged:
            check = file_check_to_share(entry.logged, ruling, self._here.history, self.now)
            self._decide(check, entry.logged)
        if entry.memory.forgotten or entry.memory.file:  # Each clone anchors a file for itself.
            return
        for anchor, commit in anchors_to_share(ruling):
            if anchor.captured.uncommitted and self._workspace.is_shared:
                continue  # Or any writer could have a teammate's unfinished lines sent.
            stamp = replace(self._workspace.stamp(None), commit=commit)
            self._events += decide(anchor, entry.memory, stamp)
        check = check_to_share(entry.memory, ruling, self._here.history, self._here.collector)
        self._decide(check, entry.memory)

    def _decide(self, check: ShareCheck | None, memory: MemoryState) -> None:
        if check:
            self._events += decide(check, memory, self._workspace.stamp(self._here.history))
