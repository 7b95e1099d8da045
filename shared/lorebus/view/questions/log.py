"""Questions that read the log, or build a view from it again."""

from datetime import datetime

import msgspec

from lorebus.bus.codec import Message
from lorebus.view.questions.asking import Question


class Unseen(Question[list[str]], frozen=True, tag="unseen"):
    """Those of these event ids that the log lacks."""

    repo: str
    event_ids: tuple[str, ...]


class History(Question[list[Message]], frozen=True, tag="history"):
    """The events of one memory, and of those merged into it."""

    repo: str
    memory_id: str


class LogFilter(msgspec.Struct, frozen=True, kw_only=True):
    """An empty field admits all. Of a field's values, any one will do."""

    types: tuple[str, ...] = ()
    authors: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()
    sessions: tuple[str, ...] = ()
    memory_ids: tuple[str, ...] = ()
    dispositions: tuple[str, ...] = ()
    since: datetime | None = None
    until: datetime | None = None
    after: int = 0
    through: int | None = None
    # Go by when the server got an event, and not by the earlier time that a copy claims.
    by_arrival: bool = False


class Logged(msgspec.Struct, frozen=True, array_like=True):
    message: Message
    disposition: str
    problem: str | None


class LogPage(msgspec.Struct, frozen=True):
    rows: list[Logged]
    # The position of the log's last message.
    end: int


class ReadLog(Question[LogPage], frozen=True, tag="read-log"):
    """The view's copy of the log, oldest first. A limit keeps the newest."""

    repo: str
    wanted: LogFilter
    limit: int | None = None
    # Read the view of the log that was lost or replaced.
    replaced: bool = False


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


class Replay(Question[Replayed], frozen=True, tag="replay"):
    repo: str
    verify: bool = False


class Rewind(Question[Replayed], frozen=True, tag="rewind"):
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
