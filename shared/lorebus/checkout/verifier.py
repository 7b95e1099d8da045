"""Decide which revision of a memory, if any, holds in this checkout.

A revision has sets of evidence. It is valid if one set is intact here, and no current set that was
once true here has been edited since. A checkout is served the newest revision that is valid in it.
One that cites no code is stale once a path, identifier or command that it names is gone.

To add a verdict, put it in `Verdict`, and in `SERVED` if it is served. Imported rules get theirs in
`features/imports/instructions/serving.py`. mypy names no place that lacks a verdict, so search for
the one that is most like it. It needs a colour in `cli/render.py`, a badge in
`console/templates/parts.html` and a row in `docs/verification.md`.
"""

from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

from lorebus.checkout.anchors import Located, Tree
from lorebus.checkout.collector import Collector
from lorebus.checkout.conventions import is_forbidden_name
from lorebus.checkout.examination import Examination, Held, Support, was_true_here
from lorebus.checkout.fact_check import check_fact
from lorebus.checkout.history import History
from lorebus.checkout.references import Watch, WatchedNames
from lorebus.checkout.vouching import Vouching
from lorebus.checkout.withheld import WithheldLines
from lorebus.domain.citation import Place
from lorebus.domain.commands import Captured
from lorebus.domain.evidence_sets import predecessors
from lorebus.domain.state import INSTRUCTION, EvidenceSet, Revision
from lorebus.errors import Refused
from lorebus.language.secrets import find_secret
from lorebus.language.support import says_together

Verdict = Literal["valid", "stale", "elsewhere", "suspect", "uncited"]
SERVED: tuple[Verdict, ...] = ("valid", "uncited")


class Examined(msgspec.Struct, frozen=True):
    """A set of evidence, with what this checkout shows of it."""

    evidence: EvidenceSet
    examination: Examination
    # The anchors that this checkout gave to a set that came without any.
    anchored: Captured | None = None


class Ruling(msgspec.Struct, frozen=True):
    """The verdict on one revision in this checkout, with its grounds."""

    revision: Revision
    verdict: Verdict
    # The set that decided it.
    decisive: Examined | None = None
    why: str = ""
    examined: Sequence[Examined] = ()
    # Of a revision that cites no code: what has become of the names in its words.
    names: WatchedNames = WatchedNames()

    @property
    def is_served(self) -> bool:
        return self.verdict in SERVED

    @property
    def cited(self) -> list[Held]:
        """The citations of the set that decided, and if that holds, of the others that do."""
        if self.decisive is None:
            return []
        holding = (each for each in self.examined if each.examination.holds)
        found: dict[Place, Held] = {}
        for each in (
            (self.decisive, *holding) if self.decisive.examination.holds else [self.decisive]
        ):
            for pair in zip(each.evidence.citations, each.examination.located, strict=True):
                found.setdefault(pair[1].place, pair)
        return list(found.values())


class Verifier:
    def __init__(
        self,
        tree: Tree,
        history: History,
        collector: Collector,
        support: Support,
        watch: Watch | None = None,
        vouching: Vouching | None = None,
    ) -> None:
        self._vouching = vouching
        self._tree, self._history, self._watch = tree, history, watch
        self._collector, self.support = collector, support

    def best_ruling(self, newest_first: Sequence[Revision]) -> Ruling:
        """Rule on the revision to serve; failing that, on the one to list as needing review."""
        rulings = []
        for revision in newest_first:
            rulings.append(self.rule_on(revision))
            if rulings[-1].is_served and not rulings[-1].names.awaited:
                return rulings[-1]
        # One that names what has not come here yet gives way only to an older one that is served.
        return next((each for each in rulings if each.is_served), None) or min(
            rulings, key=lambda ruling: ruling.verdict == "elsewhere"
        )

    def rule_on(self, revision: Revision) -> Ruling:
        """Give one revision its verdict in this checkout."""
        if kind := secret_in(revision):
            return Ruling(revision, "suspect", why=f"its words hold what looks like {kind}")
        if revision.filed and self._vouching:
            revision, located = self._vouching.anchored(revision)
            if located:
                return _without_anchors(revision, located)
        if not revision.evidence:
            return self._by_its_names(revision)
        current = [self._examine(each, revision) for each in revision.current_evidence]
        verdict, decisive = self._weigh(revision, current)
        ruling = Ruling(revision, verdict, decisive, decisive.examination.why, current)
        if verdict == "valid" and (why := self.support.doubt(revision, ruling.cited)):
            return replace(ruling, verdict="suspect", why=why)
        return ruling

    def belongs(self, evidence: EvidenceSet, revision: Revision) -> bool:
        """Return whether this set was once true in this checkout's history."""
        if revision.filed:  # Its file came with the code.
            return True
        return evidence.anchored and was_true_here(self._history, evidence, revision.fact)

    def _by_its_names(self, revision: Revision) -> Ruling:
        # An episode tells of what was, so it may name what is gone.
        if self._watch is None or revision.sighting is None or revision.kind == "episodic":
            return Ruling(revision, "uncited")
        names = self._watch.standing(revision.fact, revision.sighting)
        if revision.forbid:
            lost = (e for e in names.lost if not is_forbidden_name(revision.forbid, e.text))
            names = names._replace(lost=tuple(lost))
        return Ruling(revision, "stale" if names.lost else "uncited", why=names.why, names=names)

    def _weigh(self, revision: Revision, current: list[Examined]) -> tuple[Verdict, Examined]:
        holding = [each for each in current if each.examination.holds]
        failing = [each for each in current if not each.examination.holds]
        for failed in (each for each in failing if not each.examination.out_of_sight):
            earlier = self._earlier_that_hold(failed, revision)
            # Code that a set was confirmed away from has come back, or has not left here yet.
            came_back = any(not each.evidence.held_when_replaced for each in earlier)
            contradicts = not came_back and (earlier or failed.examination.changed)
            if contradicts and self.belongs(failed.evidence, revision):
                return "stale", failed
            holding += earlier
        if holding:
            return "valid", holding[0]
        return self._without_evidence(revision, failing)

    def _earlier_that_hold(self, failed: Examined, revision: Revision) -> list[Examined]:
        earlier = predecessors(revision.evidence, failed.evidence)
        examined = (self._examine(each, revision) for each in earlier)
        return [each for each in examined if each.examination.holds]

    def _without_evidence(
        self, revision: Revision, failing: list[Examined]
    ) -> tuple[Verdict, Examined]:
        in_sight = [each for each in failing if not each.examination.out_of_sight]
        for failed in in_sight:
            if self.belongs(failed.evidence, revision):
                return "stale", failed
        for failed in in_sight:
            for earlier in predecessors(revision.evidence, failed.evidence):
                if self.belongs(earlier, revision):
                    return "stale", self._examine(earlier, revision)
        first = failing[0].evidence
        is_ours = first.commit is None or self._history.knows(first.commit)
        is_unreadable = is_ours and not (first.anchored or first.is_withheld)
        return "suspect" if is_unreadable else "elsewhere", failing[0]

    def _examine(self, evidence: EvidenceSet, revision: Revision) -> Examined:
        if revision.origin == INSTRUCTION:  # After its own lines come the files that it names.
            evidence = replace(evidence, citations=evidence.citations[:1])
        if evidence.is_withheld:
            if not (kept := WithheldLines(self._history.checkout).get(evidence.id)):
                return Examined(evidence, _nowhere(evidence, "its lines are not committed yet"))
            evidence = replace(evidence, citations=kept.citations[: len(evidence.citations)])
        if evidence.anchored:
            return Examined(evidence, check_fact(self._tree, self._history, evidence, revision))
        try:
            captured = self._anchor(evidence, revision)
        except Refused as refusal:
            return Examined(evidence, _nowhere(evidence, str(refusal).partition("\n")[0]))
        evidence = replace(
            evidence,
            citations=captured.citations,
            commit=evidence.commit if captured.checkout is None else self._history.head,
            checkout=captured.checkout,
            uncommitted=captured.uncommitted,
            default_commit=captured.default_commit,
        )
        return Examined(
            evidence, check_fact(self._tree, self._history, evidence, revision), captured
        )

    def _anchor(self, evidence: EvidenceSet, revision: Revision) -> Captured:
        """Capture a set that has no anchors: at its commit if that is here, else on disk."""
        parsed = self._collector.parse([str(each) for each in evidence.citations], subfolder="")
        if not parsed.places:
            raise Refused("Its citations name no file.")
        commit = evidence.commit if self._history.knows(evidence.commit) else None
        tree = self._history.tree(commit) if commit and not evidence.uncommitted else None
        return self._collector.collect(
            parsed, sync=revision.sync or says_together(revision.fact), tree=tree
        )


def secret_in(revision: Revision) -> str | None:
    """Name the kind of secret in a revision, which another program may have published."""
    words = (revision.subject, revision.fact, revision.reason, *revision.notes, *revision.tags)
    return find_secret("\n".join((*words, revision.forbid)))


def _without_anchors(revision: Revision, located: list[Located]) -> Ruling:
    """Rule on a shared memory whose lines were not all found by their digests."""
    lost = next(each for each in located if not each.holds)
    why = lost.why if lost.why.startswith(lost.place.path) else f"{lost.place}: {lost.why}"
    examined = Examined(revision.evidence[0], Examination(located, why))
    verdict: Verdict = "elsewhere" if examined.examination.out_of_sight else "stale"
    return Ruling(revision, verdict, examined, why, [examined])


def _nowhere(evidence: EvidenceSet, why: str) -> Examination:
    places = (Place(each.path, each.start, each.end) for each in evidence.citations)
    return Examination([Located(place=p, status="missing", holds=False) for p in places], why)
