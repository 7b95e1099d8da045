"""Compare the memories that their writers could not: over plain NATS, or with the view away.

There is no checkout here to show that a merge is safe, so this only raises conflicts. Nothing
records that it was done. A later node does it again, and finds the same conflict ids.
"""

from datetime import datetime
from typing import cast

from lorebus.domain.commands import Recompare, Stamp
from lorebus.domain.decide import decide_fact
from lorebus.domain.events import Event
from lorebus.domain.state import RevisionRef
from lorebus.view.questions import Compare, Comparison, Probe, Progress
from lorebus_services.projector.projector import Projector

# Before one answer. The rest wait for the next questions.
MAX_COMPARED = 32


async def overdue_conflicts(
    projector: Projector, repo: str, now: datetime, progress: Progress
) -> list[Event]:
    sides = projector.take_uncompared(repo, now, MAX_COMPARED)
    if not sides:
        return []
    probes = tuple(Probe.of_stored(memory.id, revision) for memory, revision in sides)
    comparison = cast(Comparison, await projector.answer(Compare(repo, now, probes), progress))
    stamp = Stamp(id="", at=now, repo=repo, agent="node")
    decisions = (
        decide_fact(
            Recompare(RevisionRef(memory.id, revision.id)), [e.neighbour for e in near], stamp
        )
        for (memory, revision), near in zip(sides, comparison.related, strict=True)
    )
    return [event for each in decisions for event in each.events]
