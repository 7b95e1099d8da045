"""A repository's state in memory, and what of it is not in its file yet.

Reads are served from here at once; the file follows in batches. A crash loses only what the log
gives again, because the file's position never runs ahead of its rows.
"""

from collections import Counter, OrderedDict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import msgspec

from lorebus.bus.codec import Mark, Message, SetAside, Unknown, decode
from lorebus.domain.ledger import Ledger
from lorebus.domain.retractions import Retractions
from lorebus_services.projector.overlay import Pending, laid_over
from lorebus_services.projector.rows import Commit, Disposition, LogRow, log_row

EVENTS_BETWEEN_PACKINGS = 10_000


class Fold:
    def __init__(
        self,
        repo: str,
        mark: Mark,
        ledger: Ledger,
        counts: Counter[str],
        doomed: list[int],
        types: Counter[str],
    ) -> None:
        # The applied events, by type.
        self.types = types
        self.repo, self.mark, self.counts = repo, mark, counts
        # The positions of erased memories' messages, until they are known to be deleted.
        self.doomed = doomed
        # What the log adds up to, and the same with this machine's queued writes laid over it.
        self.logged = self.ledger = ledger
        self._pending: Sequence[Pending] = ()
        self._overlaid: set[str] = set()
        # A search index only grows. This goes up when revisions have gone, so it must be made anew.
        self.generation = 0
        self._packed_at = mark.position
        self.unsaved = Commit(mark)
        # The memories that the search index has not seen in their present state.
        self.unindexed = OrderedDict.fromkeys(ledger.memories)

    @classmethod
    def empty(cls, repo: str, foresight: Retractions | None = None) -> "Fold":
        return cls(repo, Mark(), Ledger(retractions=foresight), Counter(), [], Counter())

    @property
    def is_outdated(self) -> bool:
        return self.logged.retractions.is_outdated

    @property
    def events(self) -> int:
        return self.counts["applied"] + self.counts["unknown"] + self.counts["undone"]

    def apply(self, messages: Iterable[Message]) -> None:
        """A message at or below the mark changes nothing."""
        rows = [self._apply(each) for each in messages if each.position > self.mark.position]
        changes = self.logged.take_changes()
        self.unindexed.update(dict.fromkeys(changes.memories))
        self.unsaved.extend(Commit(self.mark, rows, changes))
        if changes.has_retractions:
            self.unsaved.retractions = msgspec.json.encode(self.logged.retractions).decode()
        if rows and self.mark.position - self._packed_at >= EVENTS_BETWEEN_PACKINGS:
            self._packed_at, last = self.mark.position, rows[-1]
            seconds = (last.first_recorded_ns or last.recorded_ns) / 10**9
            self.logged.memories.pack_dead(datetime.fromtimestamp(seconds, UTC))
        if rows and self._pending:
            self.lay(self._pending)

    def lay(self, pending: Sequence[Pending]) -> None:
        before, were_overlaid = self.ledger, self._overlaid
        self._pending = pending
        self.ledger, self._overlaid = laid_over(self.logged, pending)
        self.unindexed.update(dict.fromkeys(were_overlaid | self._overlaid))
        if any(_revisions(before, each) - _revisions(self.ledger, each) for each in were_overlaid):
            self._index_anew()

    def wake(self, now: datetime) -> None:
        """Have all that is live at this time indexed, even if the log's clock was ahead."""
        self.unindexed.update(dict.fromkeys(self.ledger.memories.unpack_live(now)))

    def _index_anew(self) -> None:
        self.generation += 1
        self.unindexed = OrderedDict.fromkeys(self.ledger.memories)

    def take_unsaved(self) -> Commit:
        unsaved, self.unsaved = self.unsaved, Commit(self.mark)
        return unsaved

    def put_back(self, unsaved: Commit) -> None:
        unsaved.extend(self.unsaved)
        self.unsaved = unsaved

    def _apply(self, message: Message) -> LogRow:
        event, receipt = decode(message, self.repo), message.receipt
        disposition: Disposition
        if isinstance(event, SetAside):
            disposition = "set-aside"
        elif isinstance(event, Unknown):
            disposition = "erased" if event.about in self.logged.retractions.erased else "unknown"
            self.logged.note_mention([event.about] if event.about else [])
        else:
            disposition = self.logged.apply(event, receipt)
        if disposition == "erased":
            self.doomed.append(message.position)
        self.mark = message.mark
        self.counts[disposition] += 1
        row = log_row(message, receipt.author, event, disposition)
        if disposition == "applied":
            self.types[str(row.type)] += 1
        return row


def _revisions(ledger: Ledger, memory_id: str) -> set[str]:
    memory = ledger.memories.get(memory_id)
    return {each.id for each in memory.revisions} if memory else set()
