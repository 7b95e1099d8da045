"""A repository's ledger at a position of its log, and what of that is not in its file yet.

Reads are served from here at once; the file follows in batches. A crash loses only what the log
gives again, because the file's position never runs ahead of its rows.

Events that the stream has lost count as before. They are folded in their place, and noted as lost.
Nothing here does I/O.
"""

from collections import Counter, OrderedDict, deque
from collections.abc import Iterable, Sequence
from datetime import datetime

import msgspec
from msgspec.structs import replace

from lorebus.domain.events import Event, MemoryCreated, Receipt
from lorebus.domain.ledger import Ledger
from lorebus.domain.retractions import Retractions
from lorebus.log.codec import Mark, Message, Order, SetAside, Unknown, decode, read_event, time_of
from lorebus.log.outbox import Queued
from lorebus_services.projector.rows import (
    IN_HISTORY,
    KEPT,
    Amendment,
    Commit,
    Disposition,
    HeldEvent,
    LogRow,
    StoredEvent,
    log_row,
)

EVENTS_BETWEEN_PACKINGS = 10_000


class Fold:
    def __init__(
        self, repo: str, ledger: Ledger, mark: Mark, stream_ns: int = 0, last_ns: int = 0
    ) -> None:
        self.repo, self.mark, self.unsaved = repo, mark, Commit(mark)
        # What the log adds up to, and the same with this machine's queued writes laid over it.
        self.logged = self.ledger = ledger
        self._queued: Sequence[tuple[Event, Receipt, bool]] = ()
        self._overlaid: set[str] = set()
        # All messages by disposition, and the applied events by type.
        self.counts, self.types = Counter[str](), Counter[str]()
        # The positions of erased memories' messages, until they are known to be deleted.
        self.to_delete: list[int] = []
        # The ids of the events that the stream has lost, and how many it was given back.
        self.lost, self.restored = set[str](), 0
        # How far the order has come: in the stream, and with the lost events.
        self._order, self._last_ns = Order(mark.position, stream_ns), last_ns
        # Only during a replay: the restored events that came after their place had been passed.
        self.late: list[HeldEvent] | None = None
        self._due: deque[HeldEvent] = deque()
        self._brought_forward: set[int] = set()
        self._since_packing = 0
        # The memories that the search index has not seen in their present state.
        self.unindexed = OrderedDict.fromkeys(ledger.memories)
        # The revisions that have gone since the search index last looked, or may come back changed.
        self.dropped: list[str] = []
        # Whether the bytes of its file still hold erased events.
        self.holds_erased = False

    @classmethod
    def empty(cls, repo: str, known: Retractions | None = None) -> "Fold":
        return cls(repo, Ledger(retractions=known), Mark())

    @property
    def erasures(self) -> int:
        return len(self.logged.retractions.tombstones)

    @property
    def is_outdated(self) -> bool:
        return self.logged.retractions.is_outdated

    @property
    def events(self) -> int:
        return self.counts["applied"] + self.counts["unknown"] + self.counts["undone"]

    @property
    def in_stream(self) -> int:
        """How many of its messages the stream must have. Those of erased memories may be gone."""
        return self.counts.total() - self.counts["erased"] - len(self.lost)

    def expect(self, events: Iterable[HeldEvent]) -> None:
        """Take lost and late events, each to be folded when the stream reaches its place."""
        self._due = deque(sorted(events, key=lambda each: each.message.order_ns or 0))
        self._brought_forward = {each.message.position for each in self._due if not each.lost}

    def apply(self, messages: Iterable[Message]) -> list[LogRow]:
        """Fold what the stream delivers. A message at or below the mark changes nothing."""
        rows: list[LogRow | None] = []
        position, recorded_ns = self.mark.position, self.mark.recorded_ns
        for message in messages:
            if message.position > position:
                position, recorded_ns = message.position, message.recorded_ns
                order_ns = self._order.of(message)
                while self._due and (self._due[0].message.order_ns or 0) <= order_ns:
                    rows.append(self._apply_held(self._due.popleft()))
                if position not in self._brought_forward:
                    rows.append(self._apply_delivered(message, order_ns))
        self.mark = Mark(position, recorded_ns)
        return self._note(rows)

    def apply_due(self, most: int) -> list[LogRow] | None:
        """Fold some of the expected events that come after the stream's end. None once all are."""
        due = [self._due.popleft() for _ in range(min(most, len(self._due)))]
        return self.apply_held(due) if due else None

    def apply_held(self, events: Iterable[HeldEvent]) -> list[LogRow]:
        """Fold events from a view's file, in the order given. The mark stays."""
        return self._note([self._apply_held(each) for each in events])

    def apply_logged(self, messages: Iterable[Message]) -> list[LogRow]:
        """Fold part of a view's log, in the order given, for the view of an earlier moment."""
        rows: list[LogRow | None] = []
        for message in messages:
            self.mark = max(self.mark, message.mark, key=lambda each: each.position)
            rows.append(self._apply(message, decode(message, self.repo), message.order_ns or 0))
        return self._note(rows)

    def _note(self, made: list[LogRow | None]) -> list[LogRow]:
        rows = [each for each in made if each is not None]
        changes = self.logged.take_changes()
        self.unindexed.update(dict.fromkeys(changes.memories))
        self.unsaved.extend(Commit(self.mark, rows, changes))
        if changes.has_retractions or self.is_outdated:
            self.unsaved.retractions = msgspec.json.encode(self.logged.retractions).decode()
        if rows and self._since_packing >= EVENTS_BETWEEN_PACKINGS:
            self._since_packing, last = 0, rows[-1]
            self.logged.memories.pack_dead(time_of(last.first_recorded_ns or last.recorded_ns))
        self._since_packing += len(rows)
        if rows and self._queued:
            self._lay_queued()
        return rows

    def overlay(self, rows: Sequence[Queued], author: str) -> None:
        """Show an outbox's writes in `ledger`. They enter the view itself only through the log."""
        self._queued = [
            (event, Receipt(author, row.queued_at), row.incidental)
            for row in rows
            if not isinstance(event := read_event(bytes(row.event)), Unknown | SetAside)
        ]
        self._lay_queued()

    def _lay_queued(self) -> None:
        before, were_overlaid = self.ledger, self._overlaid
        waiting = [each for each in self._queued if each[0].id not in self.logged.event_ids]
        ledger, overlaid = self.logged.fork() if waiting else self.logged, set[str]()
        for event, receipt, is_incidental in waiting:
            ledger.apply(event, receipt)
            touched = ledger.take_changes().memories
            overlaid.update(touched)
            ledger.queued.update(() if is_incidental else touched)
        self.ledger, self._overlaid = ledger, overlaid
        self.unindexed.update(dict.fromkeys(were_overlaid | overlaid))
        for each in were_overlaid:
            if (revision_ids := _revisions(before, each)) - _revisions(ledger, each):
                self.dropped += revision_ids

    def amend(self, amendment: Amendment) -> None:
        """Take on what its file has been amended by."""
        ledger, part = self.logged, amendment.part
        for old in ledger.amend(amendment.memory_ids, part):
            if part.memories.get(old.id) != old:
                self.dropped += (each.id for each in old.revisions)
        self.unindexed.update(dict.fromkeys(part.memories))
        for row, disposition in amendment.changed:
            self.counts[row.disposition] -= 1
            self.counts[disposition] += not (row.lost and disposition == "erased")
            self.types[row.type] += (disposition == "applied") - (row.disposition == "applied")
            if disposition == "erased":
                self._note_erased(row)
        self.to_delete.sort()
        if amendment.activity:
            ledger.activity.spans = amendment.activity.spans
        self._lay_queued()

    def _note_erased(self, row: StoredEvent) -> None:
        self.holds_erased = True
        if row.disposition in IN_HISTORY:
            self.logged.event_ids.discard(row.id)
        if row.lost:
            self.lost.discard(row.id)
        else:
            self.to_delete.append(row.message.position)

    def unpack_live(self, now: datetime) -> None:
        """Have all that is live at this time indexed, even if the log's clock was ahead."""
        self.unindexed.update(dict.fromkeys(self.ledger.memories.unpack_live(now)))

    def take_unsaved(self, *, live_too: bool = True) -> Commit:
        """Return what to write. In a file that nobody reads yet, live memories can wait."""
        unsaved, self.unsaved = self.unsaved, Commit(self.mark)
        waiting = unsaved.changes.memories
        unsaved.packed = self.logged.memories.packed_among(waiting)
        if not live_too:
            unsaved.changes.memories = {each: waiting.pop(each) for each in unsaved.packed}
            self.unsaved.changes.memories = waiting
        return unsaved

    def put_back(self, unsaved: Commit) -> None:
        unsaved.extend(self.unsaved)
        self.unsaved = unsaved

    def _apply_delivered(self, message: Message, order_ns: int) -> LogRow:
        event = decode(message, self.repo)
        if not (message.order_ns or self.lost):  # No event is out of its place.
            return self._apply(message, event, order_ns)
        is_late = order_ns <= self._last_ns and bool(message.order_ns) and self._is_new(event)
        row = self._apply(message, event, order_ns)
        row.restored = bool(message.order_ns) and row.disposition != "repeat"
        self.restored += row.restored
        if is_late and row.id and self.late is not None:
            row.order_ns = order_ns
            self.late.append(HeldEvent(row.id, (), False, replace(message, order_ns=order_ns)))
        elif self.late is None and ((is_late and row.id) or row.id in self.lost):
            self.logged.retractions.require_replay()
        return row

    def _is_new(self, event: Event | Unknown | SetAside) -> bool:
        """Whether its ids are free. Claiming an earlier place takes over no event or memory."""
        if isinstance(event, MemoryCreated):
            known = self.logged.memories.get(event.memory_id or event.id)
            if known and not known.is_a_stand_in:
                return False
        return not isinstance(event, SetAside) and event.id not in self.logged.event_ids

    def _apply_held(self, held: HeldEvent) -> LogRow | None:
        message = held.message
        row = self._apply(message, decode(message, self.repo), message.order_ns or 0, held.lost)
        if held.lost and row.disposition not in KEPT:
            self.counts[row.disposition] -= 1
            return None
        row.lost = held.lost
        row.restored = message.position in self._brought_forward and not held.lost
        self.restored += row.restored
        if held.lost:
            self.lost.add(held.id)
        return row

    def _apply(
        self, message: Message, event: Event | Unknown | SetAside, order_ns: int, lost: bool = False
    ) -> LogRow:
        self._last_ns = max(order_ns, self._last_ns + 1)
        receipt = Receipt(message.author, message.recorded_at, self._last_ns)
        disposition: Disposition
        if isinstance(event, SetAside):
            disposition = "set-aside"
        elif isinstance(event, Unknown):
            disposition = "erased" if event.about in self.logged.retractions.erased else "unknown"
            self.logged.note_mention([event.about] if event.about else [])
        else:
            disposition = self.logged.apply(event, receipt)
        if disposition == "erased" and not lost:
            self.to_delete.append(message.position)
        self.counts[disposition] += 1
        row = log_row(message, receipt.author, event, disposition)
        row.order_ns = self._last_ns
        if disposition == "applied":
            self.types[str(row.type)] += 1
        return row


def _revisions(ledger: Ledger, memory_id: str) -> set[str]:
    memory = ledger.memories.get(memory_id)
    return {each.id for each in memory.revisions} if memory else set()
