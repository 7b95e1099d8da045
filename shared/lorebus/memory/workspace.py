"""What every operation works with: who is calling, their repository, the view and the publisher."""

import asyncio
import copy
import os
import secrets
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import msgspec

from lorebus.base.home import Home
from lorebus.checkout.anchors import Tree, WorkTree
from lorebus.checkout.collector import Collector, NoteCollector
from lorebus.checkout.examination import Support
from lorebus.checkout.history import History
from lorebus.checkout.references import Memo, Watch
from lorebus.checkout.repository import Repository, identify
from lorebus.checkout.verifier import Ruling, Verifier
from lorebus.checkout.vouching import Vouching
from lorebus.checkout.withheld import without_untracked
from lorebus.checkout.worktrees import Checkout, NotARepository
from lorebus.domain.commands import Captured, Stamp
from lorebus.domain.events import Event
from lorebus.domain.ids import ID_CHARS
from lorebus.domain.state import SHARED_FOLDER, Entry, MemoryState, Revision
from lorebus.draft import checked_text
from lorebus.errors import Refused, Unavailable
from lorebus.language.secrets import mask_secrets
from lorebus.limits import MAX_LABEL_CHARS
from lorebus.log.codec import Outgoing, SetAside, Unknown, encode, read_event
from lorebus.log.membership import MemberFolder
from lorebus.log.publisher import Published, Publisher
from lorebus.log.subjects import repo_key
from lorebus.node_api.protocol import Progress, View
from lorebus.node_api.questions.lookup import Lookup
from lorebus.node_api.questions.search import Cosines, Found, Search
from lorebus.results import Finding

if TYPE_CHECKING:
    from lorebus.log.link import Bus
    from lorebus.working import WorkingMemory

MAX_KNOWN_USES = 10_000
MIN_ID_CHARS = 4
MAX_ECHOED_CHARS = 80


class FileRules(Protocol):
    """The rules that were imported from instruction files. Each holds while its file gives it."""

    async def search(self, search: Search) -> Found:
        """Return the view's answer, less the rules that this reader has no use for."""

    async def sync_instruction_rules(self) -> None:
        """Bring the rules level with their files, however long that takes."""

    async def outdated(self) -> list[Finding]:
        """Return the dead references in the files that this agent loads by itself."""

    def ruling(self, memory: MemoryState, live: Sequence[Revision]) -> Ruling | None:
        """Return the verdict on a rule, or None for a memory that is verified like any other."""


class SharedFolder(View, Protocol):
    """A checkout's shared folder. As a view, it answers as that folder says."""

    unfollowed: "Workspace"
    # By memory, the file that this operation has written or deleted.
    changed: dict[str, str]

    @property
    def version(self) -> object:
        """Once it has answered a question: a value that changes whenever its files have."""

    async def publish(self, outgoing: Sequence[Outgoing]) -> Published:
        """Publish a caller's writes, and then write the files that they change."""

    async def write(self, memory_ids: Iterable[str]) -> None:
        """Give these memories files, as the log has them."""

    async def restore(self, memory_ids: Iterable[str], replaced: Sequence[str] = ()) -> None:
        """After an undo, put back the files that these memories had.

        `replaced` are the revisions whose corrections were undone.
        """


@dataclass(frozen=True)
class Caller:
    """Who is calling: the agent and session that events record, and their clock."""

    agent: str
    session: str | None
    clock: Callable[[], datetime]
    # Is told how far long work is.
    progress: Progress
    # A person is at work, whose confirmations and pins approve a memory.
    is_person: bool = False
    # The fingerprints of the memories that were shown, if a write must apply to one of those.
    seen: frozenset[str] | None = None
    _recorded_uses: set[str] = field(default_factory=set)

    def acting_as(self, agent: str, session: str | None) -> "Caller":
        """Return the same caller under other names, which are checked. It is then no person."""
        return replace(
            self,
            is_person=False,
            agent=checked_text("agent's name", agent, MAX_LABEL_CHARS) or "unknown",
            session=checked_text("session", session or "", MAX_LABEL_CHARS) or None,
        )

    def is_first_use(self, event_id: str) -> bool:
        """Return whether this use is news. One that is recorded again would change nothing."""
        if event_id in self._recorded_uses:
            return False
        if len(self._recorded_uses) >= MAX_KNOWN_USES:
            self._recorded_uses.clear()
        self._recorded_uses.add(event_id)
        return True


@dataclass(frozen=True)
class Workspace:
    """One caller in one repository. It only joins its parts, and `replace` makes a variant."""

    caller: Caller
    repository: Repository
    publisher: Publisher
    view: View
    home: Home
    # Gives the rules of instruction files, which are a feature built on this package.
    file_rules: Callable[["Workspace", "Inspection"], FileRules]
    # The same for the shared folder, and that of the operation in hand.
    open_folder: Callable[["Workspace"], SharedFolder]
    folder: SharedFolder | None = None
    is_read_only: bool = False

    @property
    def repo(self) -> str:
        return self.repository.identity.name

    @property
    def checkout(self) -> Checkout:
        return self.repository.checkout

    @property
    def member_folder(self) -> MemberFolder:
        return MemberFolder(self.home, self.repo)

    @property
    def is_shared(self) -> bool:
        """Whether what is stored here goes to a team's bus."""
        return self.member_folder.membership() is not None

    @property
    def bus(self) -> "Bus":
        """The bus that holds the repository's log."""
        return self.publisher.bus(self.member_folder.membership())

    @cached_property
    def working(self) -> "WorkingMemory":
        from lorebus.working import WorkingMemory

        who = self.caller
        return WorkingMemory(
            self.home, self.repo, agent=who.agent, session=who.session, clock=who.clock
        )

    @property
    def shared_cache(self) -> Path:
        """Where this checkout keeps what it has worked out from its shared folder."""
        return self.home.shared_cache / repo_key(self.repo) / self.checkout.id

    @property
    def unfollowed(self) -> "Workspace":
        """The variant that sees the log as it is, and writes no file."""
        return replace(self, view=self.folder.unfollowed.view, folder=None) if self.folder else self

    def changed_file(self, memory_id: str | None) -> str:
        return self.folder.changed.get(memory_id or "", "") if self.folder else ""

    def following(self) -> "Workspace":
        """Return the variant for one operation, which looks at the shared folder once."""
        plain, repository = self.unfollowed, self.repository
        try:
            root = None if repository.is_personal else plain.checkout.root
        except NotARepository:
            return plain
        names = filter(None, (repository.identity.name, repository.identity.outgrown))
        records = [self.home.shared / repo_key(name) for name in names]
        if root is None or not any(map(os.path.exists, (root / SHARED_FOLDER, *records))):
            return plain
        if repository.given_name and identify(plain.checkout, home=self.home).name != self.repo:
            return plain  # The folder is another repository's.
        folder = self.open_folder(plain)
        return replace(plain, view=folder, folder=folder)

    def now(self) -> datetime:
        return self.caller.clock()

    def acting_as(self, agent: str, session: str | None) -> "Workspace":
        return replace(self, caller=self.caller.acting_as(agent, session))

    def read_only(self) -> "Workspace":
        """Return a variant that publishes nothing, not even an edit of an instruction file."""
        home = copy.copy(self.home)
        # Use a separate cache, or what was only looked at would be marked as already published.
        home.cache = home.cache / self.caller.agent
        return replace(self, home=home, publisher=self.publisher.refusing(), is_read_only=True)

    def personal(self) -> "Workspace":
        """Return the same caller, with the user's own memories."""
        return replace(self.unfollowed, repository=self.repository.personal())

    def in_worktree(self, root: Path) -> "Workspace":
        """Return the same caller, in another worktree of the repository."""
        return replace(self.unfollowed, repository=self.repository.in_worktree(root)).following()

    def stamp(self, history: History | None) -> Stamp:
        """Return a fresh id, with who writes, where and when."""
        history = None if self.repository.is_personal else history
        return Stamp(
            id=secrets.token_hex(ID_CHARS // 2),
            at=self.now(),
            repo=self.repo,
            agent=self.caller.agent,
            session=self.caller.session,
            branch=history.branch if history else None,
            commit=history.head if history else None,
        )

    def note_author(self) -> None:
        """Have what follows written under git's `user.name`, also what the node publishes."""
        self.member_folder.note_author(self.repository.author)

    async def publish(self, events: Sequence[Outgoing]) -> Published:
        self.note_author()
        if events and self.folder:
            return await self.folder.publish(events)
        if events and self.is_shared:
            events = await asyncio.to_thread(self.for_the_team, events)
        return await self.publisher.publish(self.repo, events)

    def as_published(self, event: Event) -> Event:
        """Return the event as its log may have it: a team gets no lines of untracked files."""
        history = self.repository.history() if self.is_shared else None
        return without_untracked(event, history) if history else event

    def for_the_team(self, events: Sequence[Outgoing]) -> list[Outgoing]:
        """Apply `as_published` to events that are encoded already. It runs git."""
        shown = list(events)
        for number, each in enumerate(events):
            event = read_event(each.data)
            if not isinstance(event, Unknown | SetAside):
                less = self.as_published(event)
                data = each.data if less is event else encode(less).data
                shown[number] = msgspec.structs.replace(each, data=data)
        return shown


class UnknownMemory(Refused):
    def __init__(self, given: str, repo: str) -> None:
        super().__init__(
            f"No memory of {repo} has the id '{mask_secrets(given)[:MAX_ECHOED_CHARS]}'.\n"
            f"Give at least its first {MIN_ID_CHARS} characters; `lorebus list --all` shows them."
        )


async def look_up(workspace: Workspace, given: str) -> Entry:
    """Return the memory with this id, or the only one whose id starts so."""
    start = given.strip().encode(errors="replace").decode()
    question = Lookup(workspace.repo, workspace.now(), (start, start.lower()))
    exact, lower = await workspace.view.ask(question)
    matches = exact or lower
    if len(start) < MIN_ID_CHARS:
        matches = [each for each in matches if each.memory.id == start]
    if not matches:
        raise UnknownMemory(start, workspace.repo)
    if len(matches) > 1:
        ids = ", ".join(each.memory.id for each in matches)
        raise Refused(f"Several memories start with '{start}': {ids}.\nGive more of the id.")
    return matches[0]


class Inspection:
    """One look at the working tree and its history. It caches, so it serves one operation.

    Make it on the event loop. Its parts read files and run git, so use them from a thread.
    """

    def __init__(
        self, workspace: Workspace, search_seconds: float | None = None, *, has_node: bool = True
    ) -> None:
        repository, checkout = workspace.repository, workspace.checkout
        memo = workspace.home.cache / "searches" / checkout.id
        self.tree = WorkTree(checkout.root, search_seconds=search_seconds, memo=memo)
        self.history = History(checkout, repository.identity.remote)
        collector = NoteCollector if repository.is_personal else Collector
        self.collector = collector(workspace.repo, self.tree, self.history)
        # No method of ours: that cycle would keep all the files read until a full collection.
        view = workspace.view if has_node else None
        self._cosines = partial(_cosines, view, asyncio.get_running_loop())
        self.support = Support(self.tree, self._cosines)
        names = Memo(workspace.home.cache / "names" / checkout.id)
        self.watch = None if repository.is_personal else Watch(self.tree, self.history, names)
        self.vouching = Vouching(self.tree, self.history, workspace.shared_cache / "anchors")
        self.verifier = Verifier(
            self.tree, self.history, self.collector, self.support, self.watch, self.vouching
        )

    def expect(self, entries: Iterable[Entry]) -> None:
        """Name the memories that may be verified, so that git is asked about them all at once."""
        sets = (each for entry in entries for each in entry.memory.revisions[-1].evidence)
        self.history.expect((e.commit, path) for e in sets if e.commit for path in e.paths)

    def with_names(self, captured: Captured, fact: str, *, is_rule: bool = False) -> Captured:
        """Add the names in the fact that exist here, unless it cites code and is no file's rule."""
        if (captured.citations and not is_rule) or self.watch is None:
            return captured
        names = self.watch.existing(fact)
        checkout = self.history.checkout.id if names else captured.checkout
        return msgspec.structs.replace(captured, names=names, checkout=checkout)

    def verifier_of(self, tree: Tree) -> Verifier:
        """Return a verifier for another state of the repository than the working tree."""
        watch = self.watch and Watch(tree, self.history, self.watch.memo)
        support = Support(tree, self._cosines)
        return Verifier(tree, self.history, self.collector, support, watch, self.vouching)


def _cosines(
    view: View | None, loop: asyncio.AbstractEventLoop, text: str, others: Sequence[str]
) -> list[float] | None:
    """Ask the node, from a thread, how near in meaning a text is to some others."""
    with suppress(Unavailable):
        if view:
            asking = view.ask(Cosines(text, tuple(others)))
            return asyncio.run_coroutine_threadsafe(asking, loop).result()
    return None
