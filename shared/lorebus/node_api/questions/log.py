"""Questions that read the log, build a view from it again, or find what to erase from it."""

from datetime import datetime

import msgspec

from lorebus.domain.retractions import Retractions
from lorebus.domain.state import MemoryState
from lorebus.log.codec import Message
from lorebus.node_api.protocol import Question

# The problem of a message that is set aside because the view holds its event in other words.
ALTERED = "it differs from the event with its id that this view holds"


class Unseen(Question[list[str]], frozen=True, tag="unseen"):
    """Those of these event ids that the log lacks."""

    repo: str
    event_ids: tuple[str, ...]


class GetEventOrders(Question[dict[str, tuple[int, bool]]], frozen=True, tag="orders"):
    """For those of these events that the view has: the `order_ns`, and whether it is lost."""

    repo: str
    event_ids: tuple[str, ...]


class ReadHistory(Question[list[Message]], frozen=True, tag="history"):
    """The events of one memory, and of those merged into it."""

    repo: str
    memory_id: str


class LogFilter(msgspec.Struct, frozen=True, kw_only=True):
    """Which messages of a log are wanted. An empty field admits all, and any value will do."""

    types: tuple[str, ...] = ()
    authors: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()
    sessions: tuple[str, ...] = ()
    memory_ids: tuple[str, ...] = ()
    dispositions: tuple[str, ...] = ()
    # Any of these stands somewhere in the event.
    hashes: tuple[str, ...] = ()
    since: datetime | None = None
    until: datetime | None = None
    after: int = 0
    through: int | None = None
    # Go by when the server got an event, and not by the earlier time that a copy claims.
    by_arrival: bool = False
    # Only the events that the stream has lost.
    lost: bool = False
    # Leave out uses, briefings, reports and the checks that passed.
    only_changes: bool = False
    # Some of the author's or the agent's name, in any case.
    in_author: str | None = None
    in_agent: str | None = None


class Logged(msgspec.Struct, frozen=True, array_like=True):
    message: Message
    disposition: str
    problem: str | None


class LogPage(msgspec.Struct, frozen=True):
    rows: list[Logged]
    # The position of the log's last message.
    end: int
    # For a reading by pages: where the next one starts, if there is one.
    next_ns: int | None = None


class ReadLog(Question[LogPage], frozen=True, tag="read-log"):
    """The view's copy of the log, oldest first. A limit keeps the newest."""

    repo: str
    wanted: LogFilter
    limit: int | None = None
    # Read one page, of the messages whose `order_ns` is greater.
    after_ns: int | None = None


class Cut(msgspec.Struct, frozen=True):
    """An earlier moment: the events recorded by a time, or those up to a position."""

    time: datetime | None = None
    position: int | None = None


class Replayed(msgspec.Struct, frozen=True):
    events: int
    digest: str
    set_aside: int
    # With `verify`: the live view's digest, and whether the two are the same.
    live_digest: str | None = None
    matches: bool | None = None
    # With a cut: the file that holds the earlier view.
    path: str | None = None
    # How many of the events the log has lost. They were taken from the view.
    lost_events: int = 0


class Replay(Question[Replayed], frozen=True, tag="replay"):
    repo: str
    verify: bool = False
    drop_lost: bool = False


class BuildEarlierView(Question[Replayed], frozen=True, tag="rewind"):
    """Build the view of an earlier moment, in a file of its own."""

    repo: str
    cut: Cut


class Snapshots(msgspec.Struct, frozen=True):
    # A DuckDB file for each repository. It may be gone by the time that it is opened.
    paths: dict[str, str]
    # The time for which expiry is to be worked out.
    moment: datetime
    notice: str | None = None


class TakeSnapshots(Question[Snapshots], frozen=True, tag="take-snapshots"):
    """Of one repository, or with none of all that this home may read."""

    repo: str | None
    now: datetime
    cut: Cut | None = None


class FindErasable(Question[list[MemoryState]], frozen=True, tag="doomed"):
    """What must go with a memory: those merged with it, and all others that say the same."""

    repo: str
    memory_id: str


class GetRetractions(Question[Retractions], frozen=True, tag="tombstones"):
    repo: str


class Erasures(msgspec.Struct, frozen=True):
    memory_ids: list[str]
    # Messages of theirs that the stream may still hold.
    pending: int


class CompleteErasures(Question[Erasures], frozen=True, tag="sweep"):
    """Remove now, and not within seconds, all that this machine can of what was erased."""

    repo: str
