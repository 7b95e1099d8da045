"""Read, replay and copy a whole log. The history and team features are built on these.

Reading goes through the view, which has a copy of the log offline too.
"""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from lorebus.domain.events import Event
from lorebus.domain.retractions import Retractions
from lorebus.draft import checked_time
from lorebus.errors import Refused, Unavailable
from lorebus.language.secrets import mask_secrets
from lorebus.log import backup_file
from lorebus.log.append import publish
from lorebus.log.codec import (
    Message,
    Order,
    Outgoing,
    SetAside,
    Unknown,
    decode,
    log_entry,
    survives,
    trimmed_event,
    type_name,
)
from lorebus.log.follow import read_log
from lorebus.log.link import Bus, Interrupted, Link, patiently
from lorebus.memory.workspace import Workspace, look_up
from lorebus.node_api.protocol import Progress
from lorebus.node_api.questions.background import Record
from lorebus.node_api.questions.log import (
    BuildEarlierView,
    Cut,
    GetRetractions,
    LogFilter,
    Logged,
    ReadLog,
    Replay,
    Replayed,
    Unseen,
)
from lorebus.results import LogLine

MAX_POSITION = 2**63 - 1
EVENTS_PER_STEP = 2_000
# The messages that are events, once each.
EVENTS = LogFilter(dispositions=("applied", "undone", "unknown"))


async def replay(
    workspace: Workspace, *, verify: bool, until: datetime | int | None, drop_lost: bool
) -> Replayed:
    """Rebuild the view, check it against its log, or build that of an earlier moment."""
    if drop_lost and (verify or until is not None):
        raise Refused("Only a plain replay can drop the events that were lost.\nAsk for it alone.")
    if until is None:
        return await workspace.view.ask(Replay(workspace.repo, verify, drop_lost))
    if verify:
        raise Refused("The view of an earlier time cannot be verified.\nChoose one of the two.")
    return await workspace.view.ask(BuildEarlierView(workspace.repo, cut_at(until)))


def cut_at(moment: datetime | int) -> Cut:
    if isinstance(moment, datetime):
        return Cut(time=checked_time("time", moment))
    return Cut(position=min(max(moment, 0), MAX_POSITION))


async def lines(workspace: Workspace, wanted: LogFilter, limit: int | None) -> list[LogLine]:
    if limit is not None and limit < 1:
        raise Refused("A limit must be at least 1.\nLeave it out for all.")
    wanted, limit = await checked_filter(workspace, wanted), limit and min(limit, MAX_POSITION)
    page = await workspace.view.ask(ReadLog(workspace.repo, wanted, limit))
    return [_line(each, workspace.repo) for each in page.rows]


async def checked_filter(workspace: Workspace, wanted: LogFilter) -> LogFilter:
    """Return the filter with its ids in full, and its times in UTC."""
    ids = [(await look_up(workspace, each)).memory.id for each in wanted.memory_ids]
    return replace(
        wanted,
        memory_ids=(*ids, *wanted.memory_ids),
        since=checked_time("since", wanted.since),
        until=checked_time("until", wanted.until),
    )


async def pages(workspace: Workspace, wanted: LogFilter) -> AsyncGenerator[list[Logged]]:
    """Yield the view's copy of the log a page at a time, in the order in which events count."""
    after_ns: int | None = 0
    while after_ns is not None:
        page = await workspace.view.ask(ReadLog(workspace.repo, wanted, after_ns=after_ns))
        after_ns = page.next_ns
        if page.rows:
            workspace.caller.progress(
                "Reading the log", min(page.rows[-1].message.position, page.end), page.end
            )
        yield page.rows


def _line(row: Logged, repo: str) -> LogLine:
    message, is_junk = row.message, row.disposition == "set-aside"
    entry = None if is_junk else log_entry(message, repo)
    return LogLine(
        position=message.position,
        recorded_at=message.recorded_at,
        author=message.author,
        subject=message.subject,
        disposition=row.disposition,
        problem=row.problem and mask_secrets(row.problem),
        event=entry.fields if entry else None,
        text=mask_secrets(message.data.decode(errors="replace")) if is_junk else None,
    )


class Original(msgspec.Struct, frozen=True):
    """An event of one log. A copy keeps its id and time, so copying twice is as copying once."""

    event: Event | Unknown
    message: Message

    def copy(self, *, with_author: bool = False) -> Outgoing:
        event, message = self.event, self.message
        author = message.author if with_author else None
        return Outgoing(event.id, type_name(event), message.data, message.dated_ns, author)


def originals_of(messages: Sequence[Message], repo: str) -> list[Original]:
    decoded = ((decode(message, repo), message) for message in messages)
    return [Original(event, m) for event, m in decoded if not isinstance(event, SetAside)]


async def settle_uses(workspace: Workspace, repo: str) -> None:
    """Have the node publish the uses that it holds back, before their log is left behind."""
    with suppress(Unavailable):
        await workspace.view.ask(Record(repo, (), sends_all=True))


async def read_all(bus: Bus, repo: str, progress: Progress) -> list[Original]:
    """Read a stream's events in the order in which they count, without repeats and junk."""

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
        retractions = self._retractions = self._retractions or await view.ask(GetRetractions(repo))
        kept = without_erased(events, retractions)
        unseen = set(await view.ask(Unseen(repo, tuple(each.id for each in kept))))
        return [each for each in kept if each.id in unseen]


def without_erased(copies: Sequence[Outgoing], retractions: Retractions) -> list[Outgoing]:
    if not retractions.tombstones:
        return list(copies)
    return [each for each in copies if survives(each.data, each.first_recorded_ns, retractions)]


async def write_all(workspace: Workspace, bus: Bus, events: Sequence[Outgoing]) -> None:
    """Publish copies, never through the outbox: a copy that was cut short is made again."""
    if bus is workspace.publisher.bus(None):
        events = workspace.member_folder.with_author(events)
    for start in range(0, len(events), EVENTS_PER_STEP):
        workspace.caller.progress("Publishing", start, len(events))
        await publish(bus, workspace.repo, events[start : start + EVENTS_PER_STEP])


async def write_backup(workspace: Workspace, path: Path) -> int:
    """Write the view's events to a backup file, and return how many there were."""
    with backup_file.writing(path, workspace.repo) as writer:
        async for rows in pages(workspace, EVENTS):
            await asyncio.to_thread(writer.add, (_backup_row(each.message) for each in rows))
    return writer.events


def _backup_row(message: Message) -> backup_file.Row:
    event = msgspec.Raw(trimmed_event(message.data).strip())
    return backup_file.Row(message.author, message.dated_ns, event)
