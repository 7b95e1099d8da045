"""Follow a checkout's shared folder: keep its overlay for the node, and tell the log what is new.

The log gets what a file says once, so readers never answer each other. A team's bus gets only what
the default branch has. Serving waits for neither: it goes by the overlay, also for a reader who may
not publish.
"""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from lorebus.base.files import for_owner_only, keep, kept
from lorebus.checkout.file_watch import FileWatch
from lorebus.checkout.git import ask_git
from lorebus.checkout.history import History
from lorebus.domain import commands
from lorebus.domain.decide import created, decide
from lorebus.domain.events import Event, MemoryCreated, Receipt, memory_id_of
from lorebus.domain.evolve import begin
from lorebus.domain.ids import derived_id
from lorebus.domain.overlay import Mistake, Overlay
from lorebus.domain.state import FOLDER_AGENT, INSTRUCTION, SHARED_FOLDER, MemoryState, Revision
from lorebus.errors import DiskTrouble, LorebusError
from lorebus.log.codec import encode
from lorebus.log.subjects import repo_key
from lorebus.memory.shared_folder import reader
from lorebus.memory.shared_folder.memory_file import AUTHOR, MemoryFile, id_in
from lorebus.memory.workspace import Workspace
from lorebus.node_api.questions.background import Record
from lorebus.node_api.questions.log import GetRetractions
from lorebus.node_api.questions.lookup import Lookup

# So many new files are published at once and searched for conflicts. More are taken for a clone.
MAX_AWAITED = 25
DELETED = "Its file was deleted from the shared folder."

_ERASED = "This memory was erased. Delete the file."
_IS_A_RULE = "Its id is that of a rule of an instruction file. Give the file another name."
# Marks a memory that is older than its file, and so is served where there is no folder at all.
_OLDER = " older"
_SYNCED, _WATCHED = "synced", "watched"


class _LastSync(msgspec.Struct, frozen=True, kw_only=True):
    # The files whose words the log may lack.
    unlogged: frozenset[str] = frozenset()
    # By file, the other memory of the log that says the same.
    twins: dict[str, str] = {}
    default_tip: str | None = None
    on_default: frozenset[str] = frozenset()


class FollowedMemories:
    """The memories of a home's log that are served only where a file of the folder gives them.

    The log cannot say so: to a teammate on a bus, whose clone has not had the file, each is a
    memory like any other. So the home keeps their ids in a file that is only appended to.
    """

    def __init__(self, workspace: Workspace) -> None:
        identity, folder = workspace.repository.identity, workspace.home.shared
        self.paths = [
            folder / repo_key(name) for name in (identity.name, identity.outgrown) if name
        ]

    def ids(self, *, older_too: bool) -> frozenset[str]:
        lines = []
        for path in self.paths:
            with suppress(OSError):
                lines += path.read_text(encoding="ascii", errors="replace").splitlines()
        kept = (each for each in lines if older_too or not each.endswith(_OLDER))
        return frozenset(each.removesuffix(_OLDER) for each in kept)

    def add(self, ids: Iterable[str], *, older: bool) -> None:
        if not ((ids := set(ids)) and (new := ids - self.ids(older_too=True))):
            return
        path = self.paths[0]
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(path, "ab", buffering=0, opener=for_owner_only) as file:
                file.write("".join(f"{each}{_OLDER * older}\n" for each in sorted(new)).encode())
        except OSError as error:
            raise DiskTrouble(path.parent, error) from error


class FolderSync:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._root = workspace, workspace.checkout.root
        self._followed = FollowedMemories(workspace)
        # The home's own log and a team's have each been sent different files.
        cache = workspace.shared_cache / ("team" if workspace.is_shared else "own")
        cache = cache / "read-only" if workspace.is_read_only else cache
        self.overlay_file, self._file = cache / "overlay", cache / _SYNCED

    async def catch_up(self) -> None:
        history = History(self._workspace.checkout, self._workspace.repository.identity.remote)
        record = self._file.with_name(_WATCHED)
        watch = FileWatch(record, history, lambda: reader.paths_on_disk(self._root))
        if await asyncio.to_thread(watch.has_changed):
            # Its own files are watched too. If two syncs race, the next one mends their result.
            own = map(str, (self.overlay_file, *self._followed.paths))
            await asyncio.to_thread(watch.begin, (SHARED_FOLDER, *own))
            if await self._sync(history):
                await asyncio.to_thread(watch.finish, (), awaits_commit=True)

    async def _sync(self, history: History) -> bool:
        """Update the overlay from the folder. Return whether the log could be asked."""
        before, last, overlay = await asyncio.to_thread(self._read)
        unchanged = {id(each) for each in before.files if each.file not in last.unlogged}
        due = [each for each in overlay.files if id(each) not in unchanged]
        now, is_whole = replace(last, unlogged=frozenset(each.file for each in due)), False
        with suppress(LorebusError):
            overlay, now = await self._taken_in(overlay, due, last, history)
            is_whole = True
        await asyncio.to_thread(self._keep, before, overlay, now)
        return is_whole

    def _read(self) -> tuple[Overlay, _LastSync, Overlay]:
        before, last = kept(self.overlay_file, Overlay), kept(self._file, _LastSync)
        known = {each.file: each for each in before.files} if before and last else {}
        return before or Overlay(), last or _LastSync(), reader.on_disk(self._root, known)

    def _keep(self, before: Overlay, overlay: Overlay, now: _LastSync) -> None:
        followed = self._followed.ids(older_too=reader.has_folder(self._root))
        overlay = replace(overlay, followed=followed.union(now.twins.values()))
        keep(self._file, now)
        if overlay != before or not self.overlay_file.exists():
            keep(self.overlay_file, overlay)

    async def _taken_in(
        self, overlay: Overlay, due: list[MemoryState], last: _LastSync, history: History
    ) -> tuple[Overlay, _LastSync]:
        logged = await self._logged([each.id for each in due])
        refused = await self._refused(due, logged)
        due = [each for each in due if each.file not in refused]
        on_default = await asyncio.to_thread(_ids_on_default, history, last)
        events = await asyncio.to_thread(self._arrivals, due, logged, on_default, history)
        events += await self._deletions(on_default, last, history)
        with suppress(LorebusError):  # A member who may not write is served from the overlay.
            logged |= await self._publish(events)
        self._followed.add(on_default.intersection(m.id for m in overlay.files), older=True)
        taken = {each.file: self._as_logged(each, logged.get(each.id)) for each in due}
        files = tuple(taken.get(m.file, m) for m in overlay.files if m.file not in refused)
        stay = {each.file for each in files} - taken.keys()
        said = {m.file: (m.id, logged[m.id].id) for m in due if _same(m, logged.get(m.id))}
        now = _LastSync(
            unlogged=frozenset(taken.keys() - (said.keys() if len(events) <= MAX_AWAITED else ())),
            twins={path: twin for path, twin in last.twins.items() if path in stay}
            | {path: twin for path, (own, twin) in said.items() if twin != own},
            default_tip=history.default_tip,
            on_default=on_default,
        )
        mistakes = (Mistake(path, 1, why) for path, why in refused.items())
        return Overlay(files=files, mistakes=(*overlay.mistakes, *mistakes)), now

    async def _publish(self, events: list[Event]) -> dict[str, MemoryState]:
        """Publish, and return the memories. Many events go to the node, so that no caller waits."""
        workspace = self._workspace
        if len(events) <= MAX_AWAITED:
            await workspace.publish([encode(each) for each in events])
            return await self._logged([str(memory_id_of(each)) for each in events])
        await workspace.publish([encode(events[0])])  # This fails if the caller may not write.
        await workspace.view.ask(Record(workspace.repo, tuple(events[1:])))
        new = (each for each in events if isinstance(each, MemoryCreated))
        return {m.id: m for m in (begin(each, Receipt(AUTHOR, each.at), 0) for each in new)}

    async def _logged(self, ids: Sequence[str]) -> dict[str, MemoryState]:
        """Return for each id the log's memory, which after a merge has another id."""
        workspace = self._workspace
        question = Lookup(workspace.repo, workspace.now(), tuple(ids), is_exact=True)
        found = await workspace.view.ask(question) if ids else []
        return {id: entries[0].memory for id, entries in zip(ids, found, strict=True) if entries}

    async def _refused(
        self, due: list[MemoryState], logged: dict[str, MemoryState]
    ) -> dict[str, str]:
        if not due:
            return {}
        retractions = await self._workspace.view.ask(GetRetractions(self._workspace.repo))
        erased = retractions.erased | {e.event.memory_id for e in retractions.tombstones.values()}
        rules = {m.id for m in logged.values() if m.revisions[0].origin == INSTRUCTION}
        why = dict.fromkeys(rules, _IS_A_RULE) | dict.fromkeys(erased, _ERASED)
        return {each.file: why[each.id] for each in due if each.id in why}

    def _arrivals(
        self,
        due: list[MemoryState],
        logged: dict[str, MemoryState],
        on_default: frozenset[str],
        history: History,
    ) -> list[Event]:
        new = [each for each in due if not _same(each, logged.get(each.id))]
        if self._workspace.is_shared:
            new = [each for each in new if history.is_as_in(history.default_tip, (each.file,))]
        self._followed.add((each.id for each in new if each.id not in logged), older=False)
        may_correct = on_default | self._followed.ids(older_too=True)
        events: list[Event] = []
        for memory in new:
            revision, old = memory.revisions[0], logged.get(memory.id)
            # It names a checkout and has no anchors, so no reader of the log alone will trust it.
            cited = revision.evidence[0].citations if revision.evidence else ()
            captured = commands.Captured(
                citations=cited, notes=revision.notes, checkout=FOLDER_AGENT
            )
            statement = MemoryFile.saying(revision).statement()
            if old is None:
                remember = commands.Remember(
                    statement=statement,
                    captured=captured,
                    pin=memory.pinned,
                    compared=len(new) > MAX_AWAITED,
                )
                events.append(self._creation(created(remember, self._stamp(memory.id, history))))
            elif old.id == memory.id and old.id in may_correct and not old.forgotten:
                correct = commands.Correct(
                    revision=old.revisions[-1],
                    statement=statement,
                    captured=captured,
                    still_held=False,
                )
                events += decide(correct, old, self._stamp(_edit_id(memory), history))
        return events

    def _creation(self, event: MemoryCreated) -> MemoryCreated:
        """Give it an id of its own in a home's log, so that a backup can bring the original.

        On a bus it keeps the memory's, so that it is stored once, however many members send it.
        """
        workspace = self._workspace
        return event if workspace.is_shared else replace(event, id=workspace.stamp(None).id)

    async def _deletions(
        self, on_default: frozenset[str], last: _LastSync, history: History
    ) -> list[Event]:
        """Forget what the default branch has deleted, unless it has given up the whole folder."""
        tip, gone = history.default_tip, sorted(last.on_default - on_default)

        def counts() -> bool:
            is_later = history.descends(tip, ancestor=last.default_tip)
            return is_later and history.tree(str(tip)).exists(SHARED_FOLDER)

        if not (gone and bool(await asyncio.to_thread(counts))):
            return []
        logged = await self._logged(gone)
        forget = commands.Forget(reason=DELETED)
        return [
            event
            for id, memory in logged.items()
            if memory.id == id and memory.revisions[0].origin != INSTRUCTION
            for event in decide(forget, memory, self._stamp(derived_id("deleted", id), history))
        ]

    def _stamp(self, event_id: str, history: History) -> commands.Stamp:
        return replace(
            self._workspace.stamp(history), id=event_id, agent=FOLDER_AGENT, session=None
        )

    def _as_logged(self, memory: MemoryState, logged: MemoryState | None) -> MemoryState:
        """Name its revision as the log does, so that uses and conflicts are that revision's."""
        revision = memory.revisions[0]
        if same := _same(memory, logged):
            revision = replace(revision, id=same.id, number=same.number, created_at=same.created_at)
            if same.agent != FOLDER_AGENT:
                revision = replace(revision, author=same.author, agent=same.agent)
        else:
            number = len(logged.revisions) + 1 if logged else 1
            revision = replace(revision, id=_edit_id(memory), number=number)
            if not revision.created_at.timestamp():
                revision = replace(revision, created_at=self._workspace.now())
        revision = replace(revision, renewed_at=revision.created_at)
        return replace(memory, revisions=(revision,), ordinal=logged.ordinal if logged else 0)


def sync_afresh(workspace: Workspace) -> None:
    """Have the folder compared with a log that has been given another's events. It runs git.

    That log cannot know which files were deleted before it followed the folder, but git does.
    """
    checkouts = workspace.home.shared_cache / repo_key(workspace.repo)
    for name in (_SYNCED, _WATCHED):
        for file in checkouts.glob(f"*/*/{name}"):
            file.unlink(missing_ok=True)
    if (history := workspace.repository.history()) and reader.has_folder(history.checkout.root):
        ever = ("log", "--format=", "--name-only", "--no-renames", "-z", "--", SHARED_FOLDER)
        paths = filter(None, (ask_git(history.checkout.root, *ever) or "").split("\0"))
        FollowedMemories(workspace).add(map(id_in, paths), older=True)


def _same(memory: MemoryState, logged: MemoryState | None) -> Revision | None:
    """Return the revision of the log that says what a file says, or another memory's same fact."""
    own = memory.revisions[0]
    for each in reversed(logged.revisions if logged else ()):
        is_twin = logged and logged.id != memory.id and each.text_key == own.text_key
        if is_twin or _words(each) == _words(own):
            return each
    return None


def _words(revision: Revision) -> MemoryFile:
    """Return its words, less what restating it may add."""
    return replace(MemoryFile.saying(revision), tags=(), sync=False)


def _edit_id(memory: MemoryState) -> str:
    return derived_id("filed", memory.id, repr(_words(memory.revisions[0])))


def _ids_on_default(history: History, last: _LastSync) -> frozenset[str]:
    if history.default_tip in (None, last.default_tip):
        return last.on_default
    return frozenset(map(id_in, reader.paths_in_commit(history.tree(str(history.default_tip)))))
