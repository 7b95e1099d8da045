"""Find the memories that a fact is near to, and compare a stored revision with them again.

Telling a paraphrase from a contradiction takes heuristics, so the fold cannot do it. The node says
how facts relate, the writer's checkout says which of them hold, and `decide_fact` does the rest.
"""

import asyncio
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from lorebus.checkout.examination import Examination
from lorebus.checkout.history import History
from lorebus.checkout.verifier import Ruling, Verifier
from lorebus.domain.citation import Place
from lorebus.domain.commands import Captured, Neighbour, Recompare
from lorebus.domain.decide import Decision, decide_fact
from lorebus.domain.events import Replaced
from lorebus.domain.state import MemoryState
from lorebus.log.codec import encode
from lorebus.memory.workspace import Inspection, Workspace
from lorebus.node_api.questions import Compare, Comparison, Probe, Related


async def compare(workspace: Workspace, probes: Sequence[Probe]) -> Comparison:
    return await workspace.view.ask(Compare(workspace.repo, workspace.now(), tuple(probes)))


def neighbour_here(related: Related, here: Inspection) -> Neighbour:
    """Return the neighbour with this checkout's verdict on a duplicate. It reads files."""
    neighbour = related.neighbour
    is_served = related.kind == "duplicate" and here.verifier.rule_on(neighbour.revision).is_served
    return replace(neighbour, is_served=is_served)


async def recompare(
    workspace: Workspace,
    here: Inspection,
    probes: Sequence[Probe],
    *,
    published: Collection[str] = (),
) -> list[tuple[Decision, Sequence[Related]]]:
    """Merge each stored revision that restates another, and raise its conflicts if it does not.

    `published` holds the ids of events that need not be sent again.
    """
    comparison = await compare(workspace, probes)

    def decided(probe: Probe, related: Sequence[Related]) -> Decision:
        assert probe.stored
        neighbours = [neighbour_here(each, here) for each in related]
        return decide_fact(Recompare(probe.stored), neighbours, workspace.stamp(here.history))

    decisions = await asyncio.to_thread(lambda: list(map(decided, probes, comparison.related)))
    events = (event for each in decisions for event in each.events if event.id not in published)
    await workspace.publish([encode(event) for event in events])
    return list(zip(decisions, comparison.related, strict=True))


# What new evidence for a revision does to the evidence that it has.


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


def standing_places(
    finding: Examination, given: Sequence[Place]
) -> tuple[list[Place], list[Place]]:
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
