"""Compare the memories that their writers could not: over plain NATS, or with the view away.

There is no checkout here to show that a merge is safe, so this only raises conflicts. Nothing
records that it was done. A later node does it again, and finds the same conflict ids.
"""

from datetime import datetime
from typing import cast

from lorebus.domain.commands import Stamp
from lorebus.domain.decide import decide_pair
from lorebus.domain.events import Event
from lorebus.domain.state import RevisionRef
from lorebus.view.conflicting import conflicts_with
from lorebus.view.questions import Probe, Progress, Relate, Related
from lorebus_services.projector.projector import Projector

# Before one answer. The rest wait for the next questions.
MAX_COMPARED = 32


async def overdue_conflicts(
    projector: Projector, repo: str, now: datetime, progress: Progress
) -> list[Event]:
    sides = projector.take_uncompared(repo, now, MAX_COMPARED)
    if not sides:
        return []
    probes = tuple(Probe.of(memory.id, revision) for memory, revision in sides)
    found = cast(list[list[Related]], await projector.answer(Relate(repo, now, probes), progress))
    stamp = Stamp(id="", at=now, repo=repo, agent="node")
    return [
        decide_pair(command, stamp)
        for (memory, revision), related in zip(sides, found, strict=True)
        for command in conflicts_with(RevisionRef(memory.id, revision.id), related)
    ]
