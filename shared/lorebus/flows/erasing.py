"""Remove a memory's text from everywhere that lorebus keeps it."""

import asyncio
from contextlib import suppress
from datetime import datetime

from msgspec.structs import asdict

from lorebus.bus.codec import encode
from lorebus.domain.events import MemoryErased
from lorebus.domain.expiry import live_revisions
from lorebus.domain.retractions import fingerprint
from lorebus.domain.state import MemoryState
from lorebus.errors import Unavailable
from lorebus.flows.workspace import MIN_ID_CHARS, Workspace
from lorebus.results import Revised
from lorebus.view.questions import Doomed, Sweep

MAX_FINGERPRINTS = 1_000


async def erase(workspace: Workspace, memory_id: str) -> Revised:
    memory, now = (await workspace.find(memory_id)).memory, workspace.now()
    same = await workspace.view.ask(Doomed(workspace.repo, memory.id))
    twins = [each.id for each in same if each.id != memory.id and _stands(each, now)]
    doomed = [each for each in same if each.id not in twins and not _leads_to(each, twins)]
    tombstones = [encode(_tombstone(workspace, each)) for each in doomed]
    is_queued = await workspace.publish(tombstones)
    await asyncio.to_thread(workspace.seat.outbox.erase, {each.id for each in doomed})
    is_pending = True
    with suppress(Unavailable):  # The node goes on by itself.
        is_pending = (await workspace.view.ask(Sweep(workspace.repo))).pending > 0
    warning = f"Other memories say or said the same, and stay: {', '.join(twins)}."
    return Revised(
        "erased", memory.id, warning if twins else None, is_queued, pending=is_pending or is_queued
    )


async def erased_before(workspace: Workspace, given: str) -> Revised | None:
    """Erasing again is how one sees whether it is done."""
    erasures, start = await workspace.view.ask(Sweep(workspace.repo)), given.strip()
    for memory_id in erasures.memory_ids:
        if memory_id == start or (len(start) >= MIN_ID_CHARS and memory_id.startswith(start)):
            return Revised("erased", memory_id, pending=erasures.pending > 0)
    return None


def _stands(memory: MemoryState, now: datetime) -> bool:
    return bool(live_revisions(memory, now))


def _leads_to(memory: MemoryState, ids: list[str]) -> bool:
    return memory.merged_into is not None and memory.merged_into.memory_id in ids


def _tombstone(workspace: Workspace, memory: MemoryState) -> MemoryErased:
    said = dict.fromkeys(fingerprint(each.fact) for each in memory.revisions)
    stamp = asdict(workspace.stamp(None))
    return MemoryErased(**stamp, memory_id=memory.id, fingerprints=tuple(said)[-MAX_FINGERPRINTS:])
