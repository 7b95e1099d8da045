"""Tell authors that someone else has forgotten their memory, and bring a forgotten one back.

A home tells its person once and its agents once, since what an agent reads may never be passed on.
"""

import shlex
from collections.abc import Sequence

from msgspec.structs import replace

from lorebus.domain.commands import Renew
from lorebus.domain.decide import decide
from lorebus.domain.events import EventsUndone, MemoryForgotten
from lorebus.domain.expiry import shown_revision
from lorebus.domain.ids import short_id
from lorebus.domain.state import FOLDER_AGENT, MemoryState
from lorebus.errors import Refused
from lorebus.language.secrets import mask_secrets
from lorebus.limits import MAX_UNDONE_PER_EVENT
from lorebus.log.codec import encode
from lorebus.memory.status import history
from lorebus.memory.workspace import Workspace, look_up
from lorebus.node_api.questions.lookup import ListForgotten
from lorebus.results import Forgotten, Revised


async def untold(workspace: Workspace) -> list[Forgotten]:
    folder = workspace.member_folder
    if (membership := folder.membership()) is None:
        return []
    author, told = membership.address.principal, folder.told(_listener(workspace))
    memories = await workspace.view.ask(ListForgotten(workspace.repo, author, tuple(told)))
    return [
        Forgotten(
            id=memory.id,
            fact=mask_secrets(own[-1].fact),
            author=forgetting.author,
            agent=forgetting.agent,
            reason=mask_secrets(forgetting.reason),
            at=forgetting.at,
            event_id=forgetting.event_id,
            undo=f"lorebus forget --undo {shlex.quote(memory.id)}",
        )
        for memory in memories
        if (forgetting := memory.forgetting)
        if (own := [r for r in memory.revisions if r.author == author and r.agent != FOLDER_AGENT])
    ]


def note_told(workspace: Workspace, told: Sequence[Forgotten]) -> None:
    if told:
        workspace.member_folder.note_told(_listener(workspace), [each.event_id for each in told])


def _listener(workspace: Workspace) -> str:
    return "person" if workspace.caller.is_person else "agents"


async def bring_back(workspace: Workspace, memory: MemoryState) -> Revised:
    """Undo each forgetting of a memory, and renew it, since it may have expired meanwhile."""
    if not memory.forgotten:
        raise Refused(f"Memory {short_id(memory.id)} is not forgotten.\nThere is nothing to undo.")
    events = (each.event for each in await history(workspace, memory))
    ids = tuple(each.id for each in events if isinstance(each, MemoryForgotten))
    # With no such event, it may be that only its file is gone.
    if not ids and (await look_up(workspace.unfollowed, memory.id)).memory.forgotten:
        raise Refused(
            f"Memory {short_id(memory.id)} was erased, or a queued write forgets it.\n"
            "See `lorebus team outbox`, or store the fact anew with `lorebus remember`."
        )
    back, stamp = replace(memory, forgotten=False), workspace.stamp(None)
    writes = decide(Renew(revision=shown_revision(back, stamp.at)), back, workspace.stamp(None))
    if ids:
        writes = [EventsUndone(**stamp.fields(), event_ids=ids[-MAX_UNDONE_PER_EVENT:]), *writes]
    published = await workspace.publish([encode(each) for each in writes])
    if workspace.folder:
        await workspace.folder.restore([memory.id])
        if (await look_up(workspace, memory.id)).memory.forgotten:
            raise Refused(
                f"Memory {short_id(memory.id)} cannot have its file back here: no commit has one, "
                "and its cited lines have changed.\nStore the fact anew with `lorebus remember`."
            )
    file = workspace.changed_file(memory.id)
    return Revised("restored", memory.id, queued=published.is_queued, file=file)
