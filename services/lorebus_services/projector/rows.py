"""The rows of a view's file, and what one commit writes to it."""

from datetime import datetime
from typing import Literal

import msgspec

from lorebus.domain.events import (
    BriefingGiven,
    Event,
    MemoryVerified,
    Pairing,
    SessionReported,
    Stating,
    memory_id_of,
    type_of,
)
from lorebus.domain.expiry import Activity
from lorebus.domain.ledger import Ledger, Outcome
from lorebus.domain.memory_index import Changes
from lorebus.domain.packing import Packed, bucket_of
from lorebus.domain.retractions import fingerprint
from lorebus.log.codec import Mark, Message, SetAside, Unknown

# Enough to see what is wrong with a message, without letting junk fill the view.
MAX_SET_ASIDE_BYTES = 2_048

Disposition = Outcome | Literal["unknown", "set-aside"]
# The events that a memory's history shows; those that a view must never lose; and those that
# the fold of a part of the log may come to count.
IN_HISTORY = ("applied", "undone")
KEPT = (*IN_HISTORY, "unknown")
FOLDABLE = (*KEPT, "repeat")


class LogRow(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    position: int
    recorded_ns: int
    subject: str
    author: str
    disposition: Disposition
    payload: str = ""
    first_recorded_ns: int | None = None
    problem: str | None = None
    id: str | None = None
    type: str | None = None
    at: datetime | None = None
    agent: str | None = None
    session: str | None = None
    memory_id: str | None = None
    other_memory_id: str | None = None
    branch: str | None = None
    commit: str | None = None
    revision_id: str | None = None
    cause: str | None = None
    holds: bool | None = None
    memory_subject: str | None = None
    fact: str | None = None
    reason: str | None = None
    memory_ids: tuple[str, ...] | None = None
    revision_ids: tuple[str, ...] | None = None
    order_ns: int = 0
    restored: bool = False
    lost: bool = False
    id_bucket: int | None = None
    words: str | None = None


class HeldEvent(msgspec.Struct, frozen=True, gc=False):
    """An event as a view's file holds it."""

    id: str
    memory_ids: tuple[str, ...]
    lost: bool
    message: Message


class Commit(msgspec.Struct):
    mark: Mark
    log: list[LogRow] = []
    changes: Changes = msgspec.field(default_factory=Changes)
    # As JSON, if they changed.
    retractions: str | None = None
    # Those of the changed memories that are packed already.
    packed: dict[str, Packed] = {}

    def extend(self, later: "Commit") -> None:
        self.mark, self.packed = later.mark, {}
        self.log += later.log
        self.retractions = later.retractions or self.retractions
        self.changes.memories |= later.changes.memories
        self.changes.conflicts |= later.changes.conflicts


class StoredEvent(msgspec.Struct, frozen=True, gc=False):
    """An event's row before it is folded again."""

    message: Message
    id: str
    type: str
    disposition: Disposition
    lost: bool
    restored: bool
    day: int

    @property
    def order_ns(self) -> int:
        return self.message.order_ns or 0


class Amendment(msgspec.Struct):
    """What new erasures and undos change in a view."""

    # The memories that were folded again, and what is left of them.
    memory_ids: set[str]
    part: Ledger
    # The rows that get another disposition.
    changed: list[tuple[StoredEvent, Disposition]]
    # When the log had events, if any were erased.
    activity: Activity | None = None


def log_row(
    message: Message, author: str, event: Event | Unknown | SetAside, disposition: Disposition
) -> LogRow:
    data = message.data[:MAX_SET_ASIDE_BYTES] if isinstance(event, SetAside) else message.data
    row = LogRow(
        position=message.position,
        recorded_ns=message.recorded_ns,
        first_recorded_ns=message.first_recorded_ns and message.dated_ns,
        subject=message.subject,
        author=author,
        disposition=disposition,
        payload="" if disposition == "erased" else data.decode(errors="replace"),
    )
    if disposition == "erased":
        return row
    if isinstance(event, SetAside):
        row.problem = event.problem
    elif isinstance(event, Unknown):
        row.id, row.type, row.memory_id = event.id, event.type, event.about
    else:
        row.id, row.type, row.at = event.id, type_of(event), event.at
        row.agent, row.session, row.memory_id = event.agent, event.session, memory_id_of(event)
        row.branch, row.commit, row.id_bucket = event.branch, event.commit, bucket_of(event.id)
        _add_details(row, event)
    return row


def _add_details(row: LogRow, event: Event) -> None:
    if isinstance(event, MemoryVerified):
        row.revision_id, row.cause, row.holds = event.revision_id, event.cause, event.holds
        row.fact = event.wording
    elif isinstance(event, BriefingGiven):
        row.memory_ids, row.revision_ids = event.memory_ids, event.revision_ids
    elif isinstance(event, SessionReported):
        row.memory_ids = tuple(each.memory_id for each in event.used)
        row.revision_ids = tuple(each.revision for each in event.used)
    else:
        row.reason = getattr(event, "reason", None)
        if isinstance(event, Stating):
            row.revision_id, row.memory_subject, row.fact = event.id, event.subject, event.fact
            row.words = fingerprint(event.fact)
        elif isinstance(event, Pairing):
            row.revision_id, row.other_memory_id = event.revision_id, event.other_memory_id
