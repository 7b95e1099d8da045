"""A repository's state in memory, and what of it is not in its file yet.

Reads are served from here at once; the file follows in batches. A crash loses only what the log
gives again, because the file's position never runs ahead of its rows.
"""

from collections import Counter, OrderedDict
from collections.abc import Iterable

from lorebus.bus.codec import Mark, Message, SetAside, Unknown, decode
from lorebus.domain.ledger import Ledger
from lorebus_services.projector.rows import Commit, Disposition, LogRow, log_row


class Fold:
    def __init__(self, repo: str, mark: Mark, ledger: Ledger, counts: Counter[str]) -> None:
        self.repo, self.mark, self.ledger, self.counts = repo, mark, ledger, counts
        self.unsaved = Commit(mark)
        # The memories that the search index has not seen in their present state.
        self.unindexed = OrderedDict.fromkeys(ledger.memories)

    @classmethod
    def empty(cls, repo: str) -> "Fold":
        return cls(repo, Mark(), Ledger(), Counter())

    @property
    def events(self) -> int:
        return self.counts["applied"] + self.counts["unknown"]

    def apply(self, messages: Iterable[Message]) -> None:
        """A message at or below the mark changes nothing."""
        rows = [self._apply(each) for each in messages if each.position > self.mark.position]
        changes = self.ledger.take_changes()
        self.unindexed.update(dict.fromkeys(changes.memories))
        self.unsaved.extend(Commit(self.mark, rows, changes))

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
            disposition = "unknown"
        else:
            disposition = "applied" if self.ledger.apply(event, receipt) else "repeat"
        self.mark = message.mark
        self.counts[disposition] += 1
        return log_row(message, receipt.author, event, disposition)
