"""What new evidence for a revision does to the evidence that it has."""

from collections.abc import Sequence

from msgspec.structs import replace

from lorebus.domain.citation import Place
from lorebus.domain.commands import Captured
from lorebus.domain.events import Replaced
from lorebus.domain.state import MemoryState
from lorebus.evidence.findings import Finding
from lorebus.evidence.history import History
from lorebus.evidence.verifier import Ruling, Verifier


def outdated_sets(ruling: Ruling, captured: Captured, verifier: Verifier) -> tuple[Replaced, ...]:
    """The sets that have failed here, and those that cite the very same places."""
    if not captured.citations:
        return ()
    places = {Place(each.path, each.start, each.end) for each in captured.citations}
    outdated = []
    for each in ruling.examined:
        if each.finding.holds:
            gives_way = {located.place for located in each.finding.located} == places
        else:
            is_ours = verifier.belongs(each.evidence, ruling.revision)
            gives_way = is_ours or not each.evidence.anchored
        if gives_way:
            outdated.append(Replaced(each.evidence.id, held=each.finding.holds))
    return tuple(outdated)


def standing_places(finding: Finding, given: Sequence[Place]) -> tuple[list[Place], list[Place]]:
    """Of the old places that are still there and are not given again: which stay, and which go.

    The given places stand in for the lost ones; if none is lost, for the edited ones; and if all
    hold, for them all.
    """
    kept, dropped = [], []
    lost, has_failed = finding.lost, not all(each.holds for each in finding.located)
    for each in finding.located:
        in_file = [place for place in given if place.path == each.place.path]
        is_given = any(
            None in (p.start, each.place.start) or p.overlaps(each.place) for p in in_file
        )
        if each in lost or is_given or (in_file and not each.holds):
            continue
        if lost or (has_failed and each.holds):
            kept.append(each.place)
        elif each.holds:
            dropped.append(each.place)
    return list(dict.fromkeys(kept)), dropped


def for_memory(captured: Captured, memory: MemoryState, history: History) -> Captured:
    """A checkout that is behind the last check on the default branch does not speak for it."""
    if history.descends(captured.default_commit, ancestor=memory.default_commit):
        return captured
    return replace(captured, default_commit=None)
