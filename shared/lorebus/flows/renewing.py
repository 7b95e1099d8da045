"""Bring back the expired memories that still hold."""

import asyncio

from lorebus.bus.codec import encode
from lorebus.domain.commands import Renew
from lorebus.domain.decide import decide
from lorebus.domain.expiry import status
from lorebus.flows.comparing import compare
from lorebus.flows.verifying import Verification
from lorebus.flows.workspace import Inspection, Workspace
from lorebus.results import Renewed
from lorebus.view.questions import Everything, Probe


async def renew(workspace: Workspace, *, dry_run: bool) -> Renewed:
    """One that a live memory has since restated or contradicted stays expired."""
    here = Inspection(workspace)
    verification = Verification(workspace, here)
    now = verification.now
    known = await workspace.view.ask(Everything(workspace.repo, now, live_only=False))
    expired = [each for each in known if status(each.memory, now) == "expired"]
    rulings = await asyncio.to_thread(lambda: [verification.judge(each) for each in expired])
    probes = [Probe.of(each.revision, each.revision.places) for each in rulings]
    related = (await compare(workspace, probes)).related
    said: set[str] = set()
    holding, left = [], []
    for entry, ruling, rivals in reversed(list(zip(expired, rulings, related, strict=True))):
        if ruling.is_served and not rivals and ruling.revision.text_key not in said:
            said.add(ruling.revision.text_key)
            holding.append((entry, ruling))
        else:
            left.append((entry, ruling))
    events = [
        encode(event)
        for entry, ruling in ([] if dry_run else holding)
        for event in decide(
            Renew(revision=ruling.revision), entry.memory, workspace.stamp(here.history)
        )
    ]
    queued = (await workspace.publish(events)).is_queued
    return Renewed(
        ids=[entry.memory.id for entry, _ in holding],
        left=await asyncio.to_thread(lambda: [verification.present(*each) for each in left]),
        dry_run=dry_run,
        queued=queued,
    )
