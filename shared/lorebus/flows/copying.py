"""Copy events from one log to another. They keep their ids and times, so twice is as once."""

from collections.abc import Sequence
from contextlib import aclosing

import msgspec

from lorebus.bus.codec import Message, Outgoing, SetAside, Unknown, decode
from lorebus.bus.follow import read_log
from lorebus.bus.link import Bus, Interrupted, Link
from lorebus.bus.publish import publish
from lorebus.bus.retry import patiently
from lorebus.domain.events import Event, type_of
from lorebus.errors import Unavailable
from lorebus.flows.workspace import Workspace
from lorebus.view.questions import Progress, Unseen

EVENTS_PER_STEP = 2_000


class Original(msgspec.Struct, frozen=True):
    event: Event | Unknown
    message: Message

    def copy(self, *, with_author: bool = False) -> Outgoing:
        event, message = self.event, self.message
        kind = event.type if isinstance(event, Unknown) else type_of(event)
        author = message.receipt.author if with_author else None
        return Outgoing(event.id, kind, message.data, message.dated_ns, author)


def originals_of(messages: Sequence[Message], repo: str) -> list[Original]:
    decoded = ((decode(message, repo), message) for message in messages)
    return [Original(event, m) for event, m in decoded if not isinstance(event, SetAside)]


async def read_all(bus: Bus, repo: str, progress: Progress) -> list[Original]:
    """Without repeats, and without what is set aside."""

    async def attempt(link: Link) -> list[Original]:
        found: dict[str, Original] = {}
        async with aclosing(read_log(link, repo)) as batches:
            async for messages, end in batches:
                for each in originals_of(messages, repo):
                    found.setdefault(each.event.id, each)
                progress("Reading the log", min(len(found), end), end)
        return list(found.values())

    try:
        return await patiently(bus, attempt)
    except Interrupted as error:
        raise Unavailable(f"Cannot read the log: {error}.\nSee `lorebus status`.") from error


async def lacking(workspace: Workspace, events: Sequence[Outgoing]) -> list[Outgoing]:
    unseen = set(await workspace.view.ask(Unseen(workspace.repo, tuple(e.id for e in events))))
    return [each for each in events if each.id in unseen]


async def write_all(workspace: Workspace, bus: Bus, events: Sequence[Outgoing]) -> None:
    """Never through the outbox: a copy that was cut short is simply made again."""
    for start in range(0, len(events), EVENTS_PER_STEP):
        workspace.progress("Publishing", start, len(events))
        await publish(bus, workspace.repo, events[start : start + EVENTS_PER_STEP])
