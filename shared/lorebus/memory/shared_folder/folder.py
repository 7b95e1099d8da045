"""The shared folder during one operation: followed before a read, and updated after a write."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar, cast

from msgspec.structs import replace

from lorebus.checkout.anchors.disk import version_of
from lorebus.checkout.git import run_git
from lorebus.domain.events import MemoryCreated, memory_ids_of
from lorebus.domain.expiry import shown_revision
from lorebus.domain.state import SHARED_FOLDER, MemoryState
from lorebus.errors import Refused, Unavailable
from lorebus.log.codec import Outgoing, SetAside, Unknown, read_event
from lorebus.log.publisher import Published
from lorebus.memory.shared_folder.reader import has_folder
from lorebus.memory.shared_folder.sync import FolderSync
from lorebus.memory.shared_folder.writer import FolderWriter, changes_files, is_for_sharing
from lorebus.memory.workspace import Workspace
from lorebus.node_api.protocol import Question
from lorebus.node_api.questions import InACheckout
from lorebus.node_api.questions.lookup import ListMemories, Lookup
from lorebus.results import Shared

T = TypeVar("T")
_Write = Callable[[FolderWriter, list[MemoryState], list[MemoryState]], object]


class CheckoutFolder:
    """Stands in for the view, and has the node answer with this checkout's folder laid over it."""

    def __init__(self, workspace: Workspace) -> None:
        self.unfollowed, self._sync = workspace, FolderSync(workspace)
        self.changed: dict[str, str] = {}
        self._following: asyncio.Future[None] | None = None

    @property
    def version(self) -> object:
        return version_of(self._sync.overlay_file)

    async def ask(self, question: Question[T]) -> T:
        if getattr(question, "repo", None) == self.unfollowed.repo:
            # It outlives a caller that gives up, or a large folder might never be taken in.
            self._following = self._following or asyncio.ensure_future(self._sync.catch_up())
            await asyncio.shield(self._following)
            if isinstance(question, InACheckout):
                laid = replace(question, overlay=str(self._sync.overlay_file))
                question = cast(Question[T], laid)
        return await self.unfollowed.view.ask(question)

    async def publish(self, outgoing: Sequence[Outgoing]) -> Published:
        workspace = self.unfollowed
        read = (read_event(each.data) for each in outgoing)
        events = [e for e in read if not isinstance(e, Unknown | SetAside) and changes_files(e)]
        if not (events and has_folder(workspace.checkout.root)):
            return await workspace.publish(outgoing)
        known = (each for each in events if not isinstance(each, MemoryCreated))
        before = await self._here(id for each in known for id in memory_ids_of(each))
        published = await workspace.publish(outgoing)
        self._following = None
        writer = FolderWriter(workspace)
        await asyncio.to_thread(writer.apply, events, before)
        self.changed |= writer.changed
        return published

    async def write(self, memory_ids: Iterable[str]) -> None:
        await self._from_the_log(memory_ids, FolderWriter.write_each)

    async def restore(self, memory_ids: Iterable[str], replaced: Sequence[str] = ()) -> None:
        await self._from_the_log(memory_ids, partial(FolderWriter.restore, replaced=replaced))

    async def _from_the_log(self, memory_ids: Iterable[str], write: _Write) -> None:
        workspace, ids = self.unfollowed, tuple(dict.fromkeys(memory_ids))
        if ids and has_folder(workspace.checkout.root):
            logged = await workspace.view.ask(Lookup(workspace.repo, workspace.now(), ids))
            memories = [entries[0].memory for entries in logged if entries]
            writer = FolderWriter(workspace)
            await asyncio.to_thread(write, writer, memories, await self._here(ids))
            self.changed |= writer.changed
            self._following = None

    async def _here(self, memory_ids: Iterable[str]) -> list[MemoryState]:
        workspace, ids = self.unfollowed, tuple(dict.fromkeys(memory_ids))
        question = Lookup(workspace.repo, workspace.now(), ids, is_exact=True)
        return [e.memory for entries in (await self.ask(question) if ids else ()) for e in entries]


async def share(workspace: Workspace) -> Shared:
    """Make the folder, and write into it the live memories that hold here and have no file."""
    await asyncio.to_thread(_make_folder, workspace)
    workspace = workspace.following()
    now, writer = workspace.now(), FolderWriter(workspace)
    memories = [each.memory for each in await workspace.view.ask(ListMemories(workspace.repo, now))]
    due = [m for m in memories if not m.file and is_for_sharing(shown_revision(m, now))]
    written = await asyncio.to_thread(writer.write_each, due, ())
    left = sorted({each.id for each in due}.difference(written))
    return Shared(folder=SHARED_FOLDER, written=written, left_out=left)


def _make_folder(workspace: Workspace) -> None:
    root = workspace.checkout.root
    folder = root / SHARED_FOLDER
    if folder.is_symlink() or folder.parent.is_symlink():
        raise Refused(f"{SHARED_FOLDER} is a link, or lies under one.\nRemove the link.")
    if run_git(root, "check-ignore", "--no-index", "--", f"{SHARED_FOLDER}/a.md").returncode == 0:
        raise Refused(
            f"git ignores {SHARED_FOLDER}, so nobody would get its files.\n"
            f"`git check-ignore -v {SHARED_FOLDER}/a.md` names the rule. Take that out."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):  # Git keeps no empty folder.
            (folder / ".gitkeep").touch(exist_ok=False)
    except OSError as error:
        raise Unavailable(f"Cannot make {folder}: {error.strerror}.\nMend that.") from error
