"""Work out what each memory has to say about a change: its findings, a note, or nothing."""

from collections.abc import Sequence

from msgspec.structs import replace

from lorebus.checkout.verifier import Examined, Ruling
from lorebus.domain.expiry import live_revisions
from lorebus.domain.state import INSTRUCTION, LEARNT, Entry, Revision
from lorebus.features.review.change import Change
from lorebus.features.review.findings import (
    PlaceChange,
    Reporter,
    Where,
    across_submodules,
    place_changes,
)
from lorebus.features.review.forbidden import forbidden_lines
from lorebus.features.review.learning.fresh_evidence import refreshed_evidence
from lorebus.features.review.learning.list_rules import examples_in
from lorebus.features.review.list_findings import list_findings
from lorebus.features.review.touches import Touches
from lorebus.memory.approval import Approvals
from lorebus.memory.verify import Verification
from lorebus.memory.workspace import Inspection, Workspace
from lorebus.results import Finding

_UNAPPROVED = "Its words are left out until a person approves them. `lorebus show` has them."


class MemoryReview:
    """Gathers what the memories say about one change. It reads files, so call it in a thread."""

    def __init__(
        self, workspace: Workspace, here: Inspection, change: Change, verification: Verification
    ) -> None:
        self._change, self._verification = change, verification
        self._at_base = here.verifier_of(change.before)
        self._at_head = here.verifier_of(change.after)
        self._approvals = Approvals(workspace, self._at_base.support)
        self._touches = Touches(change)
        self.findings: list[Finding] = []
        self.notes: dict[str, Finding] = {}
        # The memories that a merged change may have settled something about.
        self.touched: list[Entry] = []

    def check(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            live = live_revisions(entry.memory, self._verification.now)
            if any(map(self._may_speak, live)):
                self._check(entry, self._at_base.best_ruling(live))

    def _may_speak(self, revision: Revision) -> bool:
        touches = self._touches
        if LEARNT in revision.tags and revision.sync:
            return touches.is_cited(revision)
        is_watched = not revision.evidence and touches.may_lose_a_name(revision)
        return revision.is_enforced or is_watched or touches.may_concern(revision)

    def _check(self, entry: Entry, ruling: Ruling) -> None:
        """Gather what one memory has to say. The ruling is that of the change's base."""
        findings, places = self._of_its_places(entry, ruling)
        if LEARNT in ruling.revision.tags and ruling.revision.sync:
            # Nobody wrote it and it mends itself, so it speaks only of a change that breaks it.
            self._report(entry, ruling, [e for e in findings if e.cause or e.level == "error"])
            self.touched += [entry] if self._touches.is_cited(ruling.revision) else []
            return
        ruling, findings = self._as_check_would_say(entry, ruling, findings, places)
        revision = ruling.revision
        findings += self._forbidden(entry, ruling)
        self._report(entry, ruling, findings)
        self.touched += [entry] if findings or self._touches.is_cited(revision) else []
        if ruling.is_served and not findings and self._is_approved(entry, ruling):
            self._note(entry, ruling, places)

    def _of_its_places(
        self, entry: Entry, ruling: Ruling
    ) -> tuple[list[Finding], list[PlaceChange]]:
        change, revision = self._change, ruling.revision
        reporter, places = Reporter(entry.memory.id, revision), []
        findings = list_findings(change, entry.memory.id, ruling)
        if examples_in(revision):  # A learnt list rule has no lines to follow.
            return findings, []
        if revision.sync and ruling.decisive and ruling.decisive.examination.out_of_sight:
            return findings + self._out_of_sight(reporter, ruling.decisive), []
        for each in refreshed_evidence(change, ruling) or _sets_to_follow(ruling):
            cited, located = each.evidence.citations, each.examination.located
            followed = place_changes(change, cited, located, sync=revision.sync)
            if revision.origin != INSTRUCTION:  # A rule follows its line by itself.
                findings += reporter.findings(followed, held=ruling.is_served)
            places += followed
        return findings, places

    def _out_of_sight(self, reporter: Reporter, rule: Examined) -> list[Finding]:
        """Check a sync rule that reaches into a submodule, or say which place was not checked."""
        change, paths = self._change, rule.examination.paths
        touched = [p for p in change.paths if any(f"{e}/".startswith(f"{p}/") for e in paths)]
        if not touched:
            return []
        places = across_submodules(change, rule.evidence.citations, rule.examination.located)
        seen = [each for each in places if not each.after.out_of_sight]
        findings = reporter.findings(seen, held=True)
        changed = [e.where for e in seen if e.is_edited or e.value != e.before.value]
        changed += [(path, 1) for path in touched if path not in paths]
        unseen = (each.after for each in places if each.after.out_of_sight)
        return findings + [reporter.not_checked(at, each) for each in unseen for at in changed[:1]]

    def _as_check_would_say(
        self, entry: Entry, ruling: Ruling, findings: list[Finding], places: Sequence[PlaceChange]
    ) -> tuple[Ruling, list[Finding]]:
        """Call a memory outdated exactly if it no longer holds in the changed code.

        It may hold although its lines were edited, and fail although they were not. Return the
        revision's ruling that counts, which is another if it was corrected along with the code.
        """
        revision, touches = ruling.revision, self._touches
        is_at_risk = touches.is_cited if revision.evidence else touches.may_lose_a_name
        may_fail = ruling.is_served and not findings and revision.origin != INSTRUCTION
        if not (any(map(_is_outdated, findings)) or (may_fail and is_at_risk(revision))):
            return ruling, findings
        after = self._at_head.best_ruling(live_revisions(entry.memory, self._verification.now))
        if after.is_served:
            return after, [each for each in findings if not _is_outdated(each)]
        if findings or after.verdict != "stale" or not self._change.paths:
            return ruling, findings
        where = self._cause_of(after, places)
        return ruling, [Reporter(entry.memory.id, revision).made_stale(where, after.why)]

    def _cause_of(self, stale: Ruling, places: Sequence[PlaceChange]) -> Where:
        for loss in stale.names.lost:
            return self._touches.line_that_lost(loss.text, loss.witness)
        changed = (each.where for each in places if each.after.place.path in self._change.touched)
        return next(changed, (self._change.paths[0], 1))

    def _forbidden(self, entry: Entry, ruling: Ruling) -> list[Finding]:
        """Enforce a convention that held at the base, or whose evidence comes with the change."""
        if ruling.revision.forbid and not ruling.is_served:
            ruling = self._at_head.best_ruling(live_revisions(entry.memory, self._verification.now))
        if not (ruling.revision.forbid and ruling.is_served and self._is_approved(entry, ruling)):
            return []
        return forbidden_lines(self._change, entry.memory.id, ruling.revision)

    def _is_approved(self, entry: Entry, ruling: Ruling) -> bool:
        """Whether its words may be given. Agents read reviews, in pull requests too."""
        return self._approvals.awaited_here(entry.memory.id, ruling) is None

    def _report(self, entry: Entry, ruling: Ruling, findings: Sequence[Finding]) -> None:
        if findings and not self._is_approved(entry, ruling):
            findings = [replace(each, fact=_UNAPPROVED) for each in findings]
        self.findings += findings

    def _note(self, entry: Entry, ruling: Ruling, places: Sequence[PlaceChange]) -> None:
        """Note a memory that the change touches. A convention that it keeps needs no mention."""
        revision = ruling.revision
        where = None if revision.forbid else self._touches.where(revision, places)
        if where or revision.sync:
            self._verification.note_use(entry, ruling)
        if where:
            self.notes[entry.memory.id] = Reporter(entry.memory.id, revision).applies(where)


def _is_outdated(finding: Finding) -> bool:
    return finding.rule == "memory-outdated"


def _sets_to_follow(ruling: Ruling) -> list[Examined]:
    """Return the evidence that held, or what is left of a sync rule that was broken already."""
    decisive = ruling.decisive
    if decisive is None or ruling.verdict == "suspect":
        return []
    if ruling.is_served:
        return [
            decisive,
            *(e for e in ruling.examined if e.examination.holds and e is not decisive),
        ]
    valued = [
        each for each in decisive.examination.located if each.holds and each.value is not None
    ]
    is_rule_here = ruling.verdict == "stale" or len(valued) == len(decisive.examination.located)
    return [decisive] if len(valued) > 1 and is_rule_here else []
