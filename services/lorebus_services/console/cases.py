"""A memory together with the code that it cites, checked here where there is a checkout."""

import asyncio
from collections.abc import Sequence
from datetime import datetime

import msgspec

from lorebus.domain.state import Entry, Revision
from lorebus.evidence.verifier import Ruling
from lorebus.flows.presenting import unchecked
from lorebus.flows.recalling import SEARCH_SECONDS
from lorebus.flows.verifying import Verification
from lorebus.flows.workspace import Inspection, Workspace
from lorebus.results import Memory
from lorebus_services.console.exhibits import Exhibit, captured_exhibits, ruled_exhibits

# A memory, and the revision to show if it is not the one that this checkout is served.
Wanted = tuple[Entry, Revision | None]


class Case(msgspec.Struct, frozen=True):
    entry: Entry
    memory: Memory
    exhibits: list[Exhibit]


def as_captured(entry: Entry, revision: Revision, now: datetime) -> Case:
    return Case(entry, unchecked(entry, now, revision), captured_exhibits(revision))


async def checked(workspace: Workspace, wanted: Sequence[Wanted]) -> list[Case]:
    verification = Verification(workspace, here := Inspection(workspace))
    await verification.look_closely([entry for entry, _ in wanted])

    def case(entry: Entry, revision: Revision | None) -> Case:
        ruling = verification.rule_on(revision) if revision else verification.judge(entry)
        return Case(entry, verification.present(entry, ruling), ruled_exhibits(ruling, here.tree))

    return await asyncio.to_thread(lambda: [case(*each) for each in wanted])


async def rulings(workspace: Workspace, entries: list[Entry]) -> dict[str, Ruling]:
    """For a list, which searches no longer than a recall does."""
    verification = Verification(workspace, Inspection(workspace, SEARCH_SECONDS))
    await verification.look_closely(entries)
    return await asyncio.to_thread(lambda: {e.memory.id: verification.judge(e) for e in entries})
