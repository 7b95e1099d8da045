"""Lay queued writes over the log's state. They enter the view itself only through the log."""

from collections.abc import Sequence

import msgspec

from lorebus.domain.events import Event, Receipt
from lorebus.domain.ledger import Ledger
from lorebus.log.codec import SetAside, Unknown, read_event
from lorebus.log.outbox import Queued


class Pending(msgspec.Struct, frozen=True):
    event: Event
    receipt: Receipt
    incidental: bool


def pending_of(rows: Sequence[Queued], author: str) -> list[Pending]:
    read = ((read_event(bytes(row.event)), row) for row in rows)
    return [
        Pending(event, Receipt(author, row.queued_at), row.incidental)
        for event, row in read
        if not isinstance(event, Unknown | SetAside)
    ]


def laid_over(logged: Ledger, pending: Sequence[Pending]) -> tuple[Ledger, set[str]]:
    """The state as it will be, and the memories in which that differs."""
    pending = [each for each in pending if each.event.id not in logged.event_ids]
    ledger, changed = logged.fork() if pending else logged, set[str]()
    for each in pending:
        ledger.apply(each.event, each.receipt)
        touched = ledger.take_changes().memories
        changed.update(touched)
        ledger.queued.update(() if each.incidental else touched)
    return ledger, changed
