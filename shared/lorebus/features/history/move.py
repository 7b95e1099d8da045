"""Copy a repository's memories from an old name to its present one. The old log stays."""

import asyncio
import dataclasses

import msgspec
from msgspec.structs import replace

from lorebus.checkout.repository import keep_name, note_name
from lorebus.domain.ids import USER_LOG
from lorebus.errors import Refused
from lorebus.log.codec import Outgoing
from lorebus.log.membership import MemberFolder, note_former_name
from lorebus.memory.raw_log import Original, read_all, settle_uses, write_all
from lorebus.memory.shared_folder.sync import sync_afresh
from lorebus.memory.workspace import Workspace
from lorebus.working.storage import move_all


async def move(workspace: Workspace, old_name: str) -> int:
    """Return how many events were copied. A clone that kept the old name takes its remote's."""
    identity = workspace.repository.identity
    if old_name == identity.name and identity.offered:
        repository = workspace.repository.named(identity.offered)
        renamed = dataclasses.replace(workspace, repository=repository)
        copied = await move(renamed, old_name)
        keep_name(workspace.checkout, renamed.repo)
        return copied
    if old_name == workspace.repo:
        raise Refused(f"This repository is {old_name} already.\nGive the name that it had before.")
    if USER_LOG in (old_name, workspace.repo):
        raise Refused(
            f"{USER_LOG} names your own memories, which belong to no repository.\n"
            "Give the name that this one had before."
        )
    old_bus = workspace.publisher.bus(MemberFolder(workspace.home, old_name).membership())
    await settle_uses(workspace, old_name)
    originals = await read_all(old_bus, old_name, workspace.caller.progress)
    note_former_name(workspace.home, workspace.repo, old_name)
    events = [_renamed(each, workspace) for each in originals]
    if workspace.is_shared:
        events = await asyncio.to_thread(workspace.for_the_team, events)
    await write_all(workspace, workspace.bus, events)
    await asyncio.to_thread(sync_afresh, workspace)
    move_all(workspace.home, old_name, workspace.repo)
    if workspace.repository.given_name is None:
        note_name(workspace.checkout, workspace.repo, replacing=old_name)
    return len(originals)


def _renamed(original: Original, workspace: Workspace) -> Outgoing:
    fields = msgspec.json.decode(original.message.data, type=dict[str, msgspec.Raw])
    copy = original.copy(with_author=not workspace.is_shared)  # A bus takes only our own name.
    return replace(copy, data=msgspec.json.encode({**fields, "repo": workspace.repo}))
