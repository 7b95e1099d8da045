"""Show and tend the writes that have not reached a team's bus."""

import asyncio
import time

from lorebus.domain.events import Stating, memory_id_of
from lorebus.errors import Refused
from lorebus.flows.joining import membership_of
from lorebus.flows.workspace import Workspace
from lorebus.results import OutboxStatus, OutboxWrite
from lorebus.team.outbox import Queued
from lorebus.team.publisher import DELIVERY_WAIT_SECONDS
from lorebus.view.questions import Deliver

POLL_SECONDS = 0.1


async def outbox(
    workspace: Workspace, *, retry: bool, discard: bool, wait_seconds: float
) -> OutboxStatus:
    membership_of(workspace)
    box, deadline = workspace.seat.outbox, time.monotonic() + wait_seconds
    if retry and discard:
        raise Refused("Refused writes are either sent again or discarded.\nChoose one.")
    if retry or discard:
        await asyncio.to_thread(box.retry_refused if retry else box.discard_refused)
    while not box.is_empty:
        await workspace.view.ask(Deliver(workspace.repo, DELIVERY_WAIT_SECONDS))
        if time.monotonic() >= deadline:
            break
        await asyncio.sleep(POLL_SECONDS)
    refused = await asyncio.to_thread(box.show_refused)
    return OutboxStatus(list(map(_shown, box.asked_for())), list(map(_shown, refused)))


def _shown(row: Queued) -> OutboxWrite:
    event = row.decoded
    return OutboxWrite(
        id=row.id,
        type=row.type,
        memory_id=memory_id_of(event) if event else next(iter(row.memory_ids), None),
        fact=event.fact
        if isinstance(event, Stating)
        else row.words or getattr(event, "wording", None),
        queued_at=row.queued_at,
        refusal=row.refusal,
    )
