"""Find the memories that a fact is near to, and compare a stored revision with them again.

Telling a paraphrase from a contradiction takes heuristics, so the fold cannot do it. The node says
how facts relate, the writer's checkout says which of them hold, and `decide_fact` does the rest.
"""

import asyncio
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from lorebus.domain.commands import Neighbour, Recompare
from lorebus.domain.decide import Decision, decide_fact
from lorebus.log.codec import encode
from lorebus.memory.workspace import Inspection, Workspace
from lorebus.node_api.questions.search import Compare, Comparison, Probe, Related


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
