"""Rebuild the view, check it against its log, or build that of an earlier moment."""

from datetime import datetime

from lorebus.draft import checked_time
from lorebus.errors import Refused
from lorebus.flows.workspace import Workspace
from lorebus.view.questions import Cut, Replay, Replayed, Rewind

MAX_POSITION = 2**63 - 1


async def replay(
    workspace: Workspace, *, verify: bool, until: datetime | int | None, drop_lost: bool
) -> Replayed:
    if drop_lost and (verify or until is not None):
        raise Refused("Only a plain replay can drop the events that were lost.\nAsk for it alone.")
    if until is None:
        return await workspace.view.ask(Replay(workspace.repo, verify, drop_lost))
    if verify:
        raise Refused(
            "An earlier view has no live one to be compared with.\nChoose one of the two."
        )
    return await workspace.view.ask(Rewind(workspace.repo, cut_at(until)))


def cut_at(moment: datetime | int) -> Cut:
    if isinstance(moment, datetime):
        return Cut(time=checked_time("time", moment))
    return Cut(position=min(max(moment, 0), MAX_POSITION))
