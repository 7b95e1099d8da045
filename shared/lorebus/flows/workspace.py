"""What every flow works with: a repository, its view, the bus, and who is asking."""

import asyncio
import copy
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from lorebus.bus.address import BusAddress
from lorebus.bus.codec import Outgoing, SetAside, Unknown, encode, read_event
from lorebus.domain.commands import Stamp
from lorebus.domain.ids import ID_CHARS
from lorebus.domain.scope import USER_LOG
from lorebus.domain.state import Entry
from lorebus.draft import checked_text
from lorebus.errors import Refused, Unavailable
from lorebus.evidence.anchoring import Tree, WorkTree
from lorebus.evidence.checkout import Checkout, NotARepository
from lorebus.evidence.collect import Collector, NoteTaker
from lorebus.evidence.history import History
from lorebus.evidence.identity import Identity, checked_name, identify
from lorebus.evidence.secrets import mask_secrets
from lorebus.evidence.support import Support
from lorebus.evidence.verifier import Verifier
from lorebus.evidence.withheld import without_untracked
from lorebus.home import Home
from lorebus.limits import MAX_LABEL_CHARS
from lorebus.meaning.support import CosineScorer
from lorebus.saving import write_private
from lorebus.team.seat import Membership, Seat
from lorebus.view.launch import NodeUnreachable
from lorebus.view.questions import Cosines, Deliver, Hello, HowItStands, Lookup, Progress, View

if TYPE_CHECKING:
    from lorebus.bus.link import Bus
    from lorebus.working import WorkingMemory

MAX_KNOWN_USES = 10_000
MIN_ID_CHARS = 4
MAX_ECHOED_CHARS = 80
DELIVERY_WAIT_SECONDS = 1.0


class UnknownMemory(Refused):
    def __init__(self, given: str, repo: str) -> None:
        super().__init__(
            f"No memory of {repo} has the id '{mask_secrets(given)[:MAX_ECHOED_CHARS]}'.\n"
            f"Give at least its first {MIN_ID_CHARS} characters; `lorebus list --all` shows them."
        )


class Inspection:
    """One look at the working tree and its history. It caches, so it serves one operation.

    It is made on the event loop. Its parts block, and are used from a thread.
    """

    def __init__(
        self, workspace: "Workspace", search_seconds: float | None = None, *, has_node: bool = True
    ) -> None:
        checkout = workspace.checkout
        memo = workspace.home.cache / "searches" / checkout.id
        self.tree = WorkTree(checkout.root, search_seconds=search_seconds, memo=memo)
        self.history = History(checkout, workspace.identity.remote)
        collector = NoteTaker if workspace.is_personal else Collector
        self.collector = collector(workspace.repo, self.tree, self.history)
        # No method of ours: that cycle would keep all the files read until a full collection.
        self._cosines = cosines_from(workspace.view if has_node else None)
        self.support = Support(self.tree, self._cosines)
        self.verifier = Verifier(self.tree, self.history, self.collector, self.support)

    def verifier_of(self, tree: Tree) -> Verifier:
        """For another state of the repository than the working tree."""
        return Verifier(tree, self.history, self.collector, Support(tree, self._cosines))


def cosines_from(view: View | None) -> CosineScorer:
    """Made on the event loop, and called from a thread."""
    return partial(_cosines, view, asyncio.get_running_loop())


def _cosines(
    view: View | None, loop: asyncio.AbstractEventLoop, text: str, others: Sequence[str]
) -> list[float] | None:
    if view is None:
        return None
    try:
        return asyncio.run_coroutine_threadsafe(
            view.ask(Cosines(text, tuple(others))), loop
        ).result()
    except Unavailable:
        return None


class Workspace:
    def __init__(
        self,
        folder: Path,
        *,
        repo: str | None,
        agent: str,
        session: str | None,
        home: Home,
        view: View,
        clock: Callable[[], datetime],
        progress: Progress,
    ) -> None:
        self.home, self.view = home, view
        self.act_as(agent, session)
        self.now, self.progress = clock, progress
        self.given_name = None if repo is None else checked_name(repo)
        self._uses: set[str] = set()
        self._folder = folder
        # The copies that act as other agents share these.
        self._buses: dict[Membership | None, Bus] = {}

    def act_as(self, agent: str, session: str | None) -> None:
        self.agent = checked_text("agent's name", agent, MAX_LABEL_CHARS) or "unknown"
        self.session = checked_text("session", session or "", MAX_LABEL_CHARS) or None
        vars(self).pop("working", None)

    def is_first_use(self, event_id: str) -> bool:
        """Only a shortcut: a use that is recorded again has the same id, and changes nothing."""
        if event_id in self._uses:
            return False
        if len(self._uses) >= MAX_KNOWN_USES:
            self._uses.clear()
        self._uses.add(event_id)
        return True

    @property
    def is_personal(self) -> bool:
        return self.given_name == USER_LOG

    @property
    def is_shared(self) -> bool:
        """Whether what is stored here goes to a team's bus."""
        return self.seat.membership() is not None

    def personal(self) -> "Workspace":
        """The same asker, with the user's own memories."""
        other = copy.copy(self)
        other.given_name = USER_LOG
        for cached in ("checkout", "identity"):
            vars(other).pop(cached, None)
        return other

    def in_worktree(self, root: Path) -> "Workspace":
        """The same asker, in another worktree of the repository."""
        other = copy.copy(self)
        other._folder, other.identity = root, self.identity
        vars(other).pop("checkout", None)
        return other

    def has_personal(self) -> bool:
        """Whoever never stored a preference pays nothing for them."""
        return self.home.personal_mark.exists()

    @cached_property
    def working(self) -> "WorkingMemory":
        from lorebus.working import WorkingMemory

        return WorkingMemory(
            self.home, self.repo, agent=self.agent, session=self.session, clock=self.now
        )

    @cached_property
    def checkout(self) -> Checkout:
        if self.is_personal:  # These cite nothing, so nothing is ever read there.
            nowhere = self.home.run
            return Checkout(root=nowhere, subfolder="", git_dir=nowhere, common_dir=nowhere)
        return Checkout.around(self._folder)

    @cached_property
    def identity(self) -> Identity:
        """With a name given, what needs only the log works outside a checkout too."""
        if self.is_personal:
            return Identity(USER_LOG, None)
        try:
            return identify(self.checkout, self.given_name, self.home)
        except NotARepository:
            if self.given_name is None:
                raise
            return Identity(self.given_name, None)

    @property
    def repo(self) -> str:
        return self.identity.name

    def history(self) -> History | None:
        try:
            return History(self.checkout, self.identity.remote)
        except NotARepository:
            return None

    def stamp(self, history: History | None) -> Stamp:
        history = None if self.is_personal else history
        return Stamp(
            id=secrets.token_hex(ID_CHARS // 2),
            at=self.now(),
            repo=self.repo,
            agent=self.agent,
            session=self.session,
            branch=history.branch if history else None,
            commit=history.head if history else None,
        )

    async def find(self, given: str) -> Entry:
        """The memory with this id, or the only one whose id starts so."""
        start = given.strip().encode(errors="replace").decode()
        exact, lower = await self.view.ask(Lookup(self.repo, self.now(), (start, start.lower())))
        matches = exact or lower
        if len(start) < MIN_ID_CHARS:
            matches = [each for each in matches if each.memory.id == start]
        if not matches:
            raise UnknownMemory(start, self.repo)
        if len(matches) > 1:
            ids = ", ".join(each.memory.id for each in matches)
            raise Refused(f"Several memories start with '{start}': {ids}.\nGive more of the id.")
        return matches[0]

    @property
    def seat(self) -> Seat:
        return Seat(self.home, self.repo)

    @property
    def bus(self) -> "Bus":
        """The team's, if the repository has joined one."""
        return self.bus_of(self.seat.membership())

    def bus_of(self, membership: Membership | None) -> "Bus":
        if membership not in self._buses:
            from lorebus.bus.link import Bus  # nats takes 150 ms to import, and reads need none.

            bus = Bus.at(membership.address) if membership else Bus(self.local_address)
            self._buses[membership] = bus
        return self._buses[membership]

    async def publish(self, events: Sequence[Outgoing]) -> bool:
        """Return whether they wait in the outbox. If not, the stream has acknowledged them."""
        if not events:
            return False
        if membership := self.seat.membership():
            events = await asyncio.to_thread(self.for_the_team, events)
            return await self._send_to_team(self.bus_of(membership), events)
        from lorebus.bus.publish import publish

        self.prepare_to_write()
        await publish(self.bus_of(None), self.repo, events)
        return False

    def for_the_team(self, events: Sequence[Outgoing]) -> list[Outgoing]:
        """The events without the cited lines of untracked files. It runs git."""
        history, shown = self.history(), list(events)
        for number, each in enumerate(events):
            event = read_event(each.data)
            if history is None or isinstance(event, Unknown | SetAside):
                continue
            if (less := without_untracked(event, history)) is not event:
                shown[number] = replace(each, data=encode(less).data)
        return shown

    async def settle_relays(self, repo: str) -> None:
        """Have the node publish the uses that it holds back, before their log is left behind."""
        with suppress(Unavailable):
            await self.view.ask(HowItStands(repo))

    def prepare_to_write(self) -> None:
        if self.is_personal and not self.has_personal():
            self.home.prepare()
            write_private(self.home.personal_mark, b"")

    async def _send_to_team(self, bus: "Bus", events: Sequence[Outgoing]) -> bool:
        from lorebus.team.sending import is_still_queued, send_or_queue

        if not await send_or_queue(self.seat, bus, events):
            return False
        with suppress(Unavailable):  # The next node to run finds the outbox by itself.
            await self.view.ask(Deliver(self.repo, DELIVERY_WAIT_SECONDS))
        return is_still_queued(self.seat, events)

    async def close(self) -> None:
        for bus in self._buses.values():
            await bus.close()

    async def local_address(self) -> BusAddress:
        """With the node out of reach, its server may well be where it was."""
        try:
            return (await self.view.ask(Hello())).bus
        except NodeUnreachable:
            if saved := BusAddress.saved_in(self.home):
                return saved
            raise
