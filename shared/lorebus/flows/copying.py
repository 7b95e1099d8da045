"""Copy events from one log to another. They keep their ids and times, so twice is as once."""

from collections.abc import Sequence
from contextlib import aclosing, suppress

import msgspec

from lorebus.bus.codec import Message, Outgoing, SetAside, Unknown, decode, read_event, type_name
from lorebus.bus.follow import read_log
from lorebus.bus.link import Bus, Interrupted, Link
from lorebus.bus.order import Order
from lorebus.bus.publish import publish
from lorebus.bus.retry import patiently
from lorebus.domain.events import Event
from lorebus.domain.retractions import Retractions
from lorebus.errors import Unavailable
from lorebus.flows.workspace import Workspace
from lorebus.view.questions import HowItStands, Progress, Tombstones, Unseen

EVENTS_PER_STEP = 2_000


class Original(msgspec.Struct, frozen=True):
    event: Event | Unknown
    message: Message

    def copy(self, *, with_author: bool = False) -> Outgoing:
        event, message = self.event, self.message
        author = message.receipt.author if with_author else None
        return Outgoing(event.id, type_name(event), message.data, message.dated_ns, author)


def originals_of(messages: Sequence[Message], repo: str) -> list[Original]:
    decoded = ((decode(message, repo), message) for message in messages)
    return [Original(event, m) for event, m in decoded if not isinstance(event, SetAside)]


async def settle_uses(workspace: Workspace, repo: str) -> None:
    """Have the node publish the uses that it holds back, before their log is left behind."""
    with suppress(Unavailable):
        await workspace.view.ask(HowItStands(repo))


async def read_all(bus: Bus, repo: str, progress: Progress) -> list[Original]:
    """In the order in which they count, without repeats and what is set aside."""

    async def attempt(link: Link) -> list[Original]:
        found, order = dict[str, tuple[int, Original]](), Order()
        async with aclosing(read_log(link, repo)) as batches:
            async for messages, end in batches:
                for each in originals_of(messages, repo):
                    found.setdefault(each.event.id, (order.of(each.message), each))
                progress("Reading the log", min(len(found), end), end)
        return [each for _, each in sorted(found.values(), key=lambda pair: pair[0])]

    try:
        return await patiently(bus, attempt)
    except Interrupted as error:
        raise Unavailable(f"Cannot read the log: {error}.\nSee `lorebus status`.") from error


class Lacking:
    """Picks out, of events in their order, those that the log lacks and has not erased."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._retractions: Retractions | None = None

    async def of(self, events: Sequence[Outgoing]) -> list[Outgoing]:
        view, repo = self._workspace.view, self._workspace.repo
        retractions = self._retractions = self._retractions or await view.ask(Tombstones(repo))
        kept = [each for each in events if not is_erased(each, retractions)]
        unseen = set(await view.ask(Unseen(repo, tuple(each.id for each in kept))))
        return [each for each in kept if each.id in unseen]


def is_erased(copy: Outgoing, retractions: Retractions) -> bool:
    event = read_event(copy.data) if retractions.tombstones else None
    if isinstance(event, Unknown):
        return event.about in retractions.erased
    return not isinstance(event, SetAside | None) and retractions.erases(event, event.at)


async def write_all(workspace: Workspace, bus: Bus, events: Sequence[Outgoing]) -> None:
    """Never through the outbox: a copy that was cut short is simply made again."""
    for start in range(0, len(events), EVENTS_PER_STEP):
        workspace.caller.progress("Publishing", start, len(events))
        await publish(bus, workspace.repo, events[start : start + EVENTS_PER_STEP])
