"""Remove a memory's text from everywhere that lorebus keeps it."""

import asyncio
from contextlib import suppress
from datetime import datetime

from lorebus.checkout.withheld import WithheldLines
from lorebus.domain.events import MemoryErased
from lorebus.domain.expiry import live_revisions
from lorebus.domain.ids import text_key
from lorebus.domain.retractions import fingerprint
from lorebus.domain.state import MemoryState
from lorebus.errors import Unavailable
from lorebus.limits import MAX_FINGERPRINTS
from lorebus.log.codec import encode
from lorebus.memory.workspace import MIN_ID_CHARS, Workspace
from lorebus.node_api.questions.log import CompleteErasures, FindErasable
from lorebus.results import Revised

_STILL_IN_GIT = "{file} is deleted. If it was ever committed, git's history still has it."


async def erase_from_log(workspace: Workspace, memory: MemoryState) -> Revised:
    same = await workspace.view.ask(FindErasable(workspace.repo, memory.id))
    to_erase, spared = _divided(same or [memory], memory, workspace.now())
    staying = [each.id for each in spared if not each.merged_into]
    tombstones = [encode(_tombstone(workspace, each.id, memory, spared)) for each in to_erase]
    is_queued = (await workspace.publish(tombstones)).is_queued
    await asyncio.to_thread(workspace.member_folder.outbox.erase, {each.id for each in to_erase})
    if history := workspace.repository.history():
        WithheldLines(history.checkout).erase({each.id for each in to_erase})
    is_pending = True
    with suppress(Unavailable):  # The node goes on by itself.
        is_pending = (await workspace.view.ask(CompleteErasures(workspace.repo))).pending > 0
    warnings = [f"Other memories say or said the same, and stay: {', '.join(staying)}."] * bool(
        staying
    )
    warnings += [_STILL_IN_GIT.format(file=memory.file)] * bool(memory.file)
    return Revised(
        "erased",
        memory.id,
        " ".join(warnings) or None,
        is_queued,
        pending=is_pending or is_queued,
    )


async def erased_before(workspace: Workspace, given: str) -> Revised | None:
    """Return the state of an earlier erasure of this id. Erasing again is how one asks."""
    erasures, start = await workspace.view.ask(CompleteErasures(workspace.repo)), given.strip()
    for memory_id in erasures.memory_ids:
        if memory_id == start or (len(start) >= MIN_ID_CHARS and memory_id.startswith(start)):
            return Revised("erased", memory_id, pending=erasures.pending > 0)
    return None


def _divided(
    same: list[MemoryState], memory: MemoryState, now: datetime
) -> tuple[list[MemoryState], list[MemoryState]]:
    """Divide the memories into those to erase and those to spare.

    Another memory in the same words stays while it is live, with all that was merged into it.
    """
    by_id, said = {each.id: each for each in same}, _texts(memory)

    def must_go(each: MemoryState) -> bool:
        survivor = each
        while survivor.merged_into and survivor.merged_into.memory_id in by_id:
            survivor = by_id[survivor.merged_into.memory_id]
        is_dead_copy = not live_revisions(survivor, now) and not said.isdisjoint(_texts(each))
        return survivor.id == memory.id or is_dead_copy

    return [each for each in same if must_go(each)], [e for e in same if not must_go(e)]


def _texts(memory: MemoryState) -> set[str]:
    return {text_key(each.fact, ()) for each in memory.revisions}


def _tombstone(
    workspace: Workspace, memory_id: str, asked: MemoryState, spared: list[MemoryState]
) -> MemoryErased:
    said = sorted({fingerprint(each.fact) for each in asked.revisions})
    return MemoryErased(
        **workspace.stamp(None).fields(),
        memory_id=memory_id,
        fingerprints=tuple(said[:MAX_FINGERPRINTS]),
        spared=tuple(each.id for each in spared),
    )
