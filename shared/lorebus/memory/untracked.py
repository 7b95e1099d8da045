"""Give a team the cited lines of an untracked file once they are committed, and not before."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress

from lorebus.checkout.citations import Parsed
from lorebus.checkout.examination import examine
from lorebus.checkout.withheld import WithheldLines, WithheldSet
from lorebus.domain.commands import ShareAnchor
from lorebus.domain.decide import decide
from lorebus.domain.events import Event
from lorebus.domain.state import MemoryState
from lorebus.errors import LorebusError, Refused
from lorebus.log.codec import encode
from lorebus.memory.workspace import Inspection, Workspace
from lorebus.node_api.questions.lookup import Lookup


async def share_committed(workspace: Workspace) -> None:
    """Publish the anchors whose lines HEAD now has. What fails is tried again at the next call."""
    history = workspace.repository.history()
    if history is None or not (lines := WithheldLines(history.checkout)).is_due(history):
        return
    here, waiting = Inspection(workspace), list(lines)
    with suppress(LorebusError):
        ids = tuple(each.memory_id for each in waiting)
        found = await workspace.view.ask(Lookup(workspace.repo, workspace.now(), ids))
        for withheld, entries in zip(waiting, found, strict=True):
            if not entries:  # Its event may still be on its way.
                continue
            memory = entries[0].memory
            events = await asyncio.to_thread(list, _anchoring(workspace, here, memory, withheld))
            await workspace.publish([encode(each) for each in events])
            if events or not _is_awaited(memory, withheld):
                lines.remove(withheld)
        lines.note_tried(history)


def _is_awaited(memory: MemoryState, withheld: WithheldSet) -> bool:
    sets = (evidence for revision in memory.revisions for evidence in revision.evidence)
    return not memory.forgotten and any(e.id == withheld.evidence_id for e in sets)


def _anchoring(
    workspace: Workspace, here: Inspection, memory: MemoryState, withheld: WithheldSet
) -> Iterator[Event]:
    """Yield the event that anchors a set, from HEAD's files and never from the earlier lines."""
    if here.history.head is None or memory.forgotten:
        return
    tree = here.history.tree(here.history.head)
    for revision in memory.revisions:
        if any(each.id == withheld.evidence_id for each in revision.evidence):
            finding = examine(tree, withheld.citations, revision.fact)
            places = Parsed(tuple(each.place for each in finding.located), ())
            with suppress(Refused):
                if finding.holds:
                    captured = here.collector.collect(places, sync=revision.sync, tree=tree)
                    share = ShareAnchor(
                        revision=revision, evidence_id=withheld.evidence_id, captured=captured
                    )
                    yield from decide(share, memory, workspace.stamp(here.history))
